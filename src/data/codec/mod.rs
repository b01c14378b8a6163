//! How values are stored. To share an object with Java, choose the codec that matches Java's.

/// `new` and the usual traits for a codec that holds nothing. Deriving them would ask the same traits of `T`.
macro_rules! stateless_codec {
    ($codec:ident) => {
        impl<T> $codec<T> {
            /// The codec of `T`.
            pub const fn new() -> Self {
                Self(std::marker::PhantomData)
            }
        }

        impl<T> std::fmt::Debug for $codec<T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(stringify!($codec))
            }
        }

        copy_and_default!($codec);
    };
}

macro_rules! copy_and_default {
    ($codec:ident) => {
        impl<T> Default for $codec<T> {
            fn default() -> Self {
                Self::new()
            }
        }

        impl<T> Clone for $codec<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $codec<T> {}
    };
}

pub(super) mod format;
#[cfg(feature = "json")]
pub mod jackson;
#[cfg(feature = "json")]
mod json;
mod kryo;
mod plain;

#[cfg(feature = "json")]
pub use jackson::codec::JacksonCodec;
#[cfg(feature = "json")]
pub use json::JsonCodec;
pub use kryo::{KryoCodec, KryoValue};
pub use plain::{ByteArrayCodec, LongCodec, StringCodec};

/// How deeply stored values may nest. Readers recurse, so this bounds their use of the stack.
const MAX_DEPTH: usize = 64;

/// The depth of the values inside one at `depth`.
fn deeper(depth: usize) -> Result<usize, String> {
    if depth >= MAX_DEPTH {
        return Err(format!("values are nested more than {MAX_DEPTH} deep"));
    }
    Ok(depth + 1)
}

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

    /// Whether stored bytes are clearly the work of another codec, or of another Java class than this codec writes,
    /// even if they happen to decode. A collection whose keys are foreign fails its calls, where each lookup would
    /// otherwise miss. A damaged value in the codec's own format is not foreign.
    fn is_foreign(&self, _bytes: &[u8]) -> bool {
        false
    }
}
