//! The dialects of [`JacksonCodec`](super::JacksonCodec), and functions that give a field its Java type.
//!
//! Name a function in `#[serde(serialize_with = "...")]`. Reading needs none of them, and other serde formats write the
//! field as they would without.
//!
//! ```
//! use ferrisson::codec::jackson;
//!
//! #[derive(serde::Serialize, serde::Deserialize)]
//! #[serde(rename = "com.shop.Payment")]
//! struct Payment {
//!     #[serde(serialize_with = "jackson::boxed_long")]
//!     id: i64,
//!     #[serde(serialize_with = "jackson::big_decimal")]
//!     amount: String,
//! }
//! ```

mod class;
pub(super) mod codec;
mod deserialize;
mod node;
mod print;
mod serialize;
mod stored;

use serde::{Serialize, Serializer};

/// Which Java code shares the values. It decides how they are written; every dialect reads all of them.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
#[non_exhaustive]
pub enum Dialect {
    /// `JsonJacksonCodec` of Redisson 4.8.
    #[default]
    Redisson,
    /// `JsonJacksonCodec` of Redisson 3.52, which gives a UUID no type name.
    Redisson3,
    /// `JsonJackson3Codec` of Redisson 4.
    RedissonJackson3,
    /// Spring's `GenericJackson2JsonRedisSerializer`, made with no arguments.
    SpringGeneric,
    /// Spring's `Jackson2JsonRedisSerializer` with default typing `NON_FINAL` as a property: `{"@class":"C",...}`.
    SpringProperty,
    /// Spring's `Jackson2JsonRedisSerializer` with default typing `NON_FINAL` in its default style: `["C",{...}]`.
    SpringWrapper,
}

impl Dialect {
    fn is_redisson(self) -> bool {
        matches!(
            self,
            Self::Redisson | Self::Redisson3 | Self::RedissonJackson3
        )
    }
}

/// Writes an `i64` for a field that Java declares as `Long`, not `long`. An `Option<i64>` is a `Long` without it.
pub fn boxed_long<S: Serializer>(number: &i64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_newtype_struct(class::LONG, number)
}

/// Writes milliseconds since 1970 as a `java.util.Date`. The field is an `i64`, or an `Option` or collection of them.
pub fn date<T: Serialize, S: Serializer>(millis: &T, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_newtype_struct(class::DATE, millis)
}

/// Writes a `java.math.BigDecimal`. The field is a number or its text, or an `Option` or collection of them. A `String`
/// keeps every digit.
pub fn big_decimal<T: Serialize, S: Serializer>(
    number: &T,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.serialize_newtype_struct(class::BIG_DECIMAL, number)
}

/// Writes a field that Java declares as `Object` or as a type parameter, or as a collection or map of those.
pub fn object<T: Serialize, S: Serializer>(value: &T, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_newtype_struct(class::OBJECT, value)
}
