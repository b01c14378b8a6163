//! Text, decimal numbers and raw bytes.

use super::format::Format;
use super::{Codec, CodecError};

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

    fn is_foreign(&self, bytes: &[u8]) -> bool {
        Format::of(bytes).is_some_and(|format| format != Format::Text)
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

    fn is_foreign(&self, bytes: &[u8]) -> bool {
        StringCodec.is_foreign(bytes)
    }
}

/// The bytes as they are, as Redisson's `ByteArrayCodec`. No bytes are foreign to it.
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
