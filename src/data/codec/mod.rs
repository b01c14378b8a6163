//! How values are stored. To share an object with Java, choose the codec that matches Java's.

pub(super) mod format;
#[cfg(feature = "json")]
mod json;
mod plain;

#[cfg(feature = "json")]
pub use json::JsonCodec;
pub use plain::{ByteArrayCodec, LongCodec, StringCodec};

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

    /// Whether stored bytes are clearly the work of another codec, even if they happen to decode. A collection whose keys
    /// are foreign fails its calls, where each lookup would otherwise miss.
    fn is_foreign(&self, _bytes: &[u8]) -> bool {
        false
    }
}
