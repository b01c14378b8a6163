//! JSON with no type names.

use std::marker::PhantomData;

use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::format::{Format, has_type_names};
use super::{Codec, CodecError};

/// JSON with no type names, as Redisson's `TypedJsonJacksonCodec`.
///
/// Java sorts properties by name and leaves out nulls. Where bytes are compared, as in
/// `compare_and_set` and in a map's keys, declare the fields in that order and skip those that are `None`.
pub struct JsonCodec<T>(PhantomData<fn() -> T>);

stateless_codec!(JsonCodec);

impl<T: Serialize + DeserializeOwned + Sync> Codec for JsonCodec<T> {
    type Value = T;
    type Borrowed = T;

    fn encode(&self, value: &T) -> Result<Vec<u8>, CodecError> {
        Ok(serde_json::to_vec(value)?)
    }

    fn decode(&self, bytes: &[u8]) -> Result<T, CodecError> {
        Ok(serde_json::from_slice(bytes)?)
    }

    fn is_foreign(&self, bytes: &[u8]) -> bool {
        // A type can write Java's names itself, as with `#[serde(tag = "@class")]`.
        let are_ours = || {
            let ours = self.decode(bytes).and_then(|value| self.encode(&value));
            ours.is_ok_and(|ours| has_type_names(&ours))
        };
        is_other_than_json(bytes) || has_type_names(bytes) && !are_ours()
    }
}

/// Whether the bytes are clearly of another format. Damaged JSON is not.
pub(super) fn is_other_than_json(bytes: &[u8]) -> bool {
    match Format::of(bytes) {
        Some(Format::Kryo | Format::JavaSerialization) => true,
        Some(Format::Text) => {
            !matches!(bytes.trim_ascii_start(), [] | [b'{' | b'[' | b'"', ..])
                && serde_json::from_slice::<IgnoredAny>(bytes).is_err()
        }
        Some(Format::Jackson) | None => false,
    }
}
