//! JSON with Java's type names.

use std::fmt;
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Dialect;
use super::print::print;
use super::serialize::node_of;
use super::stored::{Shape, Stored, is_spring_null};
use crate::data::codec::json::is_other_than_json;
use crate::data::codec::{Codec, CodecError};

/// JSON with Java's type names, as Redisson's `JsonJacksonCodec` and Spring's Jackson serializers write it.
///
/// Reading needs nothing but serde. To write a struct, name its Java class with `#[serde(rename)]`, and put `final `
/// before the name of a final class or a record. The [`jackson`](super) module has the dialects, and the Java types
/// that a field's Rust type does not imply.
///
/// ```
/// use ferrisson::codec::{Codec, JacksonCodec};
///
/// #[derive(serde::Serialize, serde::Deserialize)]
/// #[serde(rename = "com.shop.Order")]
/// struct Order {
///     id: i64,
/// }
///
/// # fn main() -> Result<(), ferrisson::codec::CodecError> {
/// let bytes = JacksonCodec::new().encode(&Order { id: 7 })?;
/// assert_eq!(bytes, br#"{"@class":"com.shop.Order","id":7}"#);
/// # Ok(()) }
/// ```
pub struct JacksonCodec<T> {
    dialect: Dialect,
    value: PhantomData<fn() -> T>,
}

impl<T> JacksonCodec<T> {
    /// The codec of `T` in [`Dialect::Redisson`].
    pub const fn new() -> Self {
        Self::with_dialect(Dialect::Redisson)
    }

    /// The codec of `T` that writes this dialect.
    pub const fn with_dialect(dialect: Dialect) -> Self {
        Self {
            dialect,
            value: PhantomData,
        }
    }
}

copy_and_default!(JacksonCodec);

impl<T> fmt::Debug for JacksonCodec<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("JacksonCodec").field(&self.dialect).finish()
    }
}

impl<T: Serialize + DeserializeOwned + Sync> Codec for JacksonCodec<T> {
    type Value = T;
    type Borrowed = T;

    fn encode(&self, value: &T) -> Result<Vec<u8>, CodecError> {
        Ok(print(node_of(value)?, self.dialect)?.into())
    }

    fn decode(&self, bytes: &[u8]) -> Result<T, CodecError> {
        Ok(T::deserialize(Stored::parse(bytes)?)?)
    }

    fn is_foreign(&self, bytes: &[u8]) -> bool {
        let is_written_otherwise = || {
            let ours = self.decode(bytes).and_then(|value| self.encode(&value));
            ours.is_ok_and(|ours| ours != bytes && !are_of_one_class(&ours, bytes))
        };
        !is_spring_null(bytes) && (is_other_than_json(bytes) || is_written_otherwise())
    }
}

/// Whether both are objects or collections with the same type name. Equal ones can differ in order, unlike scalars.
fn are_of_one_class(a: &[u8], b: &[u8]) -> bool {
    let class = |bytes| {
        let typed = Stored::parse(bytes).and_then(Stored::typed).ok()?;
        matches!(typed.shape, Shape::Array(_) | Shape::Object(_)).then_some(typed.class)
    };
    class(a).is_some_and(|it| Some(it) == class(b))
}
