//! Kryo 5, as Redisson sets it up by default. Bytes and Rust types meet in [`value::Value`].

mod class;
mod input;
mod read;
mod serialized;
mod types;
mod value;
mod write;

use std::marker::PhantomData;

pub(super) use read::class_of;
pub use types::KryoValue;

use super::format::Format;
use super::{Codec, CodecError};

/// Redisson's default codec, `Kryo5Codec`, for the types that are a [`KryoValue`].
///
/// Scalars are written byte for byte as Java writes them, so they serve as keys and members. Java's own classes cannot
/// be read: the error names the class.
///
/// ```
/// use ferrisson::codec::{Codec, KryoCodec};
///
/// # fn main() -> Result<(), ferrisson::codec::CodecError> {
/// let codec = KryoCodec::<String>::new();
/// assert_eq!(codec.encode("hello")?, b"\x03hell\xef");
/// assert_eq!(codec.decode(b"\x03hell\xef")?, "hello");
/// # Ok(()) }
/// ```
pub struct KryoCodec<T>(PhantomData<fn() -> T>);

stateless_codec!(KryoCodec);

impl<T: KryoValue> Codec for KryoCodec<T> {
    type Value = T;
    type Borrowed = T::Borrowed;

    fn encode(&self, value: &T::Borrowed) -> Result<Vec<u8>, CodecError> {
        write::write(&T::to_value(value))
    }

    fn decode(&self, bytes: &[u8]) -> Result<T, CodecError> {
        T::from_value(read::read(bytes)?)
    }

    fn is_foreign(&self, bytes: &[u8]) -> bool {
        match Format::of(bytes) {
            Some(Format::Kryo) => {
                class_of(bytes).is_some_and(|it| it != T::CLASS && it != class::NULL)
            }
            // A Long or a Double can look like text.
            Some(_) => bytes.is_empty() || bytes.first().copied() != class::tag_of(T::CLASS),
            None => false,
        }
    }
}
