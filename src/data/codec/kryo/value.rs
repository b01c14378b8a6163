//! A Java value, between its bytes and its Rust type.

use std::borrow::Cow;

use uuid::Uuid;

use super::class;

#[derive(Clone)]
pub enum Value<'a> {
    Null,
    Boolean(bool),
    Byte(i8),
    Short(i16),
    Integer(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    /// No Rust type takes it, so only its class is kept.
    Character,
    String(Cow<'a, str>),
    Bytes(&'a [u8]),
    Uuid(Uuid),
    /// Reading gives this for a set too, since either fills any Rust collection.
    List(Vec<Self>),
    Set(Vec<Self>),
    /// Keys and values in turn.
    Map(Vec<Self>),
}

impl Value<'_> {
    /// The class that it is written as.
    pub fn class(&self) -> &'static str {
        match self {
            Self::Null => class::NULL,
            Self::Boolean(_) => class::BOOLEAN,
            Self::Byte(_) => class::BYTE,
            Self::Short(_) => class::SHORT,
            Self::Integer(_) => class::INTEGER,
            Self::Long(_) => class::LONG,
            Self::Float(_) => class::FLOAT,
            Self::Double(_) => class::DOUBLE,
            Self::Character => class::CHARACTER,
            Self::String(_) => class::STRING,
            Self::Bytes(_) => class::BYTES,
            Self::Uuid(_) => class::UUID,
            Self::List(_) => class::LIST,
            Self::Set(_) => class::SET,
            Self::Map(_) => class::MAP,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }
}
