//! Stored JSON, split one level at a time, and the type names in it.
//!
//! A value stays text until a Rust type asks for it, so that a number keeps all its digits.

use std::fmt;

use serde::de::{self, Error as _, MapAccess};
use serde_json::value::RawValue;
use serde_json::{Deserializer, Error, Result};

use super::class;
use crate::data::codec::deeper;
use crate::data::codec::format::is_class_name;

const CACHED_NULL: &[u8] = b"org.springframework.cache.support.NullValue";

/// One valid JSON value.
#[derive(Clone, Copy)]
pub struct Stored<'a> {
    json: &'a str,
    depth: usize,
}

/// The outermost level of a value.
pub enum Shape<'a> {
    Null,
    Boolean(bool),
    Number(&'a str),
    Text(String),
    Array(Vec<Stored<'a>>),
    Object(Vec<(Stored<'a>, Stored<'a>)>),
}

/// A value without its type name, and that name.
pub struct Typed<'a> {
    pub class: Option<String>,
    pub shape: Shape<'a>,
}

impl<'a> Stored<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let json = if is_spring_null(bytes) {
            "null"
        } else {
            serde_json::from_slice::<&RawValue>(bytes)?.get()
        };
        Ok(Self { json, depth: 0 })
    }

    pub fn is_null(self) -> bool {
        self.json == "null"
    }

    pub fn is_array(self) -> bool {
        self.json.starts_with('[')
    }

    pub fn is_object(self) -> bool {
        self.json.starts_with('{')
    }

    /// The same value, counted as one level deeper.
    pub fn nested(self) -> Result<Self> {
        let depth = deeper(self.depth).map_err(Error::custom)?;
        Ok(Self { depth, ..self })
    }

    /// Takes any array of a class name and a value for a type wrapper.
    pub fn typed(self) -> Result<Typed<'a>> {
        self.typed_if(|name, _| is_class_name(name))
    }

    /// `is_wrapper` decides on an array of a string and a value, since a plain array can look the same.
    pub fn typed_if(self, is_wrapper: impl Fn(&str, Self) -> bool) -> Result<Typed<'a>> {
        let mut shape = self.shape()?;
        let mut class = None;
        match &mut shape {
            Shape::Array(elements) => {
                if let [name, value] = elements[..] {
                    class = name.text().filter(|it| is_wrapper(it, value));
                    if class.is_some() {
                        shape = Self {
                            json: value.json,
                            ..self
                        }
                        .shape()?;
                    }
                }
            }
            Shape::Object(entries) => {
                // Only the first, since a map may have such a key of its own.
                let index = entries
                    .iter()
                    .position(|it| it.0.json.trim_matches('"') == class::PROPERTY);
                class = index.and_then(|it| entries.remove(it).1.text());
            }
            _ => {}
        }
        Ok(Typed { class, shape })
    }

    fn text(self) -> Option<String> {
        self.json
            .starts_with('"')
            .then(|| serde_json::from_str(self.json).ok())?
    }

    pub fn shape(self) -> Result<Shape<'a>> {
        let inner = |raw: &'a RawValue| {
            Self {
                json: raw.get(),
                ..self
            }
            .nested()
        };
        Ok(match self.json.as_bytes().first() {
            Some(b'n') => Shape::Null,
            Some(b't' | b'f') => Shape::Boolean(self.json == "true"),
            Some(b'"') => Shape::Text(serde_json::from_str(self.json)?),
            Some(b'[') => {
                let elements: Vec<&RawValue> = serde_json::from_str(self.json)?;
                Shape::Array(elements.into_iter().map(inner).collect::<Result<_>>()?)
            }
            Some(b'{') => {
                let mut parser = Deserializer::from_str(self.json);
                let entries = de::Deserializer::deserialize_map(&mut parser, InOrder)?;
                let entries = entries
                    .into_iter()
                    .map(|(key, it)| Ok((inner(key)?, inner(it)?)));
                Shape::Object(entries.collect::<Result<_>>()?)
            }
            _ => Shape::Number(self.json),
        })
    }
}

/// Whether this is Spring's null, or its marker for a cached one: in JSON, or in Java serialization as `RedisCache`
/// stores it whatever its serializer.
pub fn is_spring_null(bytes: &[u8]) -> bool {
    let after_name = |before: &[u8]| bytes.strip_prefix(before)?.strip_prefix(CACHED_NULL);
    bytes.is_empty()
        || after_name(br#"{"@class":""#) == Some(br#""}"#)
        || after_name(br#"[""#) == Some(br#"",{}]"#)
        || after_name(b"\xac\xed\x00\x05sr\x00\x2b").is_some()
}

/// Collects an object's entries with their order and their repeats, which no standard map keeps.
struct InOrder;

impl<'a> de::Visitor<'a> for InOrder {
    type Value = Vec<(&'a RawValue, &'a RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> std::result::Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
