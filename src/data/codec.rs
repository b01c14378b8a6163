//! How values are stored. Java must use the matching codec, since its default, Kryo, is for Java alone.

/// Why a value could not be encoded or decoded.
pub type CodecError = Box<dyn std::error::Error + Send + Sync>;

/// Turns values into bytes and back. Comparisons on the server use the bytes.
pub trait Codec: Send + Sync {
    /// What is read.
    type Value;
    /// What is written, such as `str` for `String`.
    type Borrowed: Sync + ?Sized;

    /// The bytes to store.
    fn encode(&self, value: &Self::Borrowed) -> Result<Vec<u8>, CodecError>;

    /// The value of stored bytes.
    fn decode(&self, bytes: &[u8]) -> Result<Self::Value, CodecError>;
}

/// UTF-8 text, as Redisson's `StringCodec`.
#[derive(Clone, Copy, Debug, Default)]
pub struct StringCodec;

impl Codec for StringCodec {
    type Value = String;
    type Borrowed = str;

    fn encode(&self, value: &str) -> Result<Vec<u8>, CodecError> {
        Ok(value.into())
    }

    fn decode(&self, bytes: &[u8]) -> Result<String, CodecError> {
        Ok(str::from_utf8(bytes)?.to_owned())
    }
}

/// A decimal integer, as Redisson's `LongCodec` and `IntegerCodec`.
#[derive(Clone, Copy, Debug, Default)]
pub struct LongCodec;

impl Codec for LongCodec {
    type Value = i64;
    type Borrowed = i64;

    fn encode(&self, value: &i64) -> Result<Vec<u8>, CodecError> {
        Ok(value.to_string().into())
    }

    fn decode(&self, bytes: &[u8]) -> Result<i64, CodecError> {
        Ok(str::from_utf8(bytes)?.parse()?)
    }
}

/// The bytes as they are, as Redisson's `ByteArrayCodec`.
#[derive(Clone, Copy, Debug, Default)]
pub struct ByteArrayCodec;

impl Codec for ByteArrayCodec {
    type Value = Vec<u8>;
    type Borrowed = [u8];

    fn encode(&self, value: &[u8]) -> Result<Vec<u8>, CodecError> {
        Ok(value.into())
    }

    fn decode(&self, bytes: &[u8]) -> Result<Vec<u8>, CodecError> {
        Ok(bytes.into())
    }
}

#[cfg(feature = "json")]
pub use json::JsonCodec;

#[cfg(feature = "json")]
mod json {
    use std::fmt;
    use std::marker::PhantomData;

    use serde::Serialize;
    use serde::de::DeserializeOwned;

    use super::{Codec, CodecError};

    /// JSON with no type names, as Redisson's `TypedJsonJacksonCodec`.
    ///
    /// Java sorts properties by name and leaves out nulls. Where bytes are compared, as in
    /// `compare_and_set` and in a map's keys, declare the fields in that order and skip those that are `None`.
    pub struct JsonCodec<T>(PhantomData<fn() -> T>);

    impl<T> JsonCodec<T> {
        /// The codec of `T`.
        pub const fn new() -> Self {
            Self(PhantomData)
        }
    }

    impl<T: Serialize + DeserializeOwned + Sync> Codec for JsonCodec<T> {
        type Value = T;
        type Borrowed = T;

        fn encode(&self, value: &T) -> Result<Vec<u8>, CodecError> {
            Ok(serde_json::to_vec(value)?)
        }

        fn decode(&self, bytes: &[u8]) -> Result<T, CodecError> {
            Ok(serde_json::from_slice(bytes)?)
        }
    }

    impl<T> Default for JsonCodec<T> {
        fn default() -> Self {
            Self::new()
        }
    }

    impl<T> Clone for JsonCodec<T> {
        fn clone(&self) -> Self {
            *self
        }
    }

    impl<T> Copy for JsonCodec<T> {}

    impl<T> fmt::Debug for JsonCodec<T> {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("JsonCodec")
        }
    }
}
