//! From stored JSON to a serde type. What the type asks for decides whether an array is a type wrapper.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{Deserializer, Error as _, IntoDeserializer, Visitor};
use serde::forward_to_deserialize_any;
use serde_json::{Error, Result};

use super::class;
use super::stored::{Shape, Stored, Typed};
use crate::data::codec::format::is_class_name;

impl<'de> IntoDeserializer<'de, Error> for Stored<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// Reads from a string too, as map keys, `"NaN"` and the Longs of many services are stored.
macro_rules! parsed {
    ($($method:ident => $visit:ident),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            let typed = self.typed()?;
            match typed.scalar_text().and_then(|it| it.parse().ok()) {
                Some(value) => visitor.$visit(value),
                None => typed.visit(visitor),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for Stored<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.typed()?.visit(visitor)
    }

    forward_to_deserialize_any!(char str string identifier unit);

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.typed_if(|_, value| value.is_object())?.visit(visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_map(visitor)
    }

    parsed! {
        deserialize_bool => visit_bool, deserialize_f32 => visit_f32, deserialize_f64 => visit_f64,
        deserialize_i8 => visit_i8, deserialize_i16 => visit_i16, deserialize_i32 => visit_i32,
        deserialize_u8 => visit_u8, deserialize_u16 => visit_u16, deserialize_u32 => visit_u32,
        deserialize_u64 => visit_u64, deserialize_i128 => visit_i128, deserialize_u128 => visit_u128
    }

    fn deserialize_i64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let typed = self.typed()?;
        let is_date = typed.class.as_deref() == Some(class::DATE);
        let parse = |text: &str| {
            text.parse()
                .ok()
                .or_else(|| epoch_millis(text).filter(|_| is_date))
        };
        match typed.scalar_text().and_then(parse) {
            Some(number) => visitor.visit_i64(number),
            None => typed.visit(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.is_null() {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        match self.typed()? {
            Typed {
                shape: Shape::Object(_),
                ..
            } => visitor.visit_unit(),
            typed => typed.visit(visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let typed = self.typed_if(|name, value| {
            value.is_array() && is_class_name(name) || name == class::BYTES
        })?;
        match typed.bytes() {
            Some(bytes) => SeqDeserializer::new(bytes.into_iter()).deserialize_any(visitor),
            None => typed.visit(visitor),
        }
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let typed = self.typed()?;
        match typed.bytes() {
            Some(bytes) => visitor.visit_byte_buf(bytes),
            None => typed.visit(visitor),
        }
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_bytes(visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value> {
        let fits = |name: &str, value: Self| {
            is_class_name(name)
                && matches!(value.shape(), Ok(Shape::Array(it)) if it.len() == length)
        };
        self.typed_if(fits)?.visit(visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        length: usize,
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_tuple(length, visitor)
    }

    /// A variant that is named after a class takes the values of that class. Any other is a constant of a Java enum.
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let Typed { class, shape } = self.typed()?;
        let is_for_class =
            |variant: &&str| Some(variant.trim_start_matches("final ")) == class.as_deref();
        let variant = match (variants.iter().copied().find(is_for_class), shape, &class) {
            (Some(variant), ..) => variant,
            (None, Shape::Text(constant), _) => {
                return visitor.visit_enum(constant.into_deserializer());
            }
            (None, _, Some(class)) => return Err(Error::unknown_variant(class, variants)),
            (None, ..) => return self.deserialize_any(visitor),
        };
        let entry = MapDeserializer::new([(variant, self.nested()?)].into_iter());
        visitor.visit_enum(MapAccessDeserializer::new(entry))
    }
}

impl<'de> Typed<'de> {
    fn visit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.shape {
            Shape::Null => visitor.visit_unit(),
            Shape::Boolean(value) => visitor.visit_bool(value),
            // An `f64` would lose digits.
            Shape::Number(text) if self.class.as_deref() == Some(class::BIG_DECIMAL) => {
                visitor.visit_str(text)
            }
            Shape::Number(text) => match (text.parse(), text.parse()) {
                (Ok(number), _) => visitor.visit_i64(number),
                (_, Ok(number)) => visitor.visit_u64(number),
                _ => visitor.visit_f64(text.parse().map_err(Error::custom)?),
            },
            Shape::Text(text) => visitor.visit_string(text),
            Shape::Array(elements) => {
                SeqDeserializer::new(elements.into_iter()).deserialize_any(visitor)
            }
            Shape::Object(entries) => {
                MapDeserializer::new(entries.into_iter()).deserialize_any(visitor)
            }
        }
    }

    fn scalar_text(&self) -> Option<&str> {
        match &self.shape {
            Shape::Number(text) => Some(text),
            Shape::Text(text) => Some(text),
            _ => None,
        }
    }

    fn bytes(&self) -> Option<Vec<u8>> {
        match &self.shape {
            Shape::Text(text) => BASE64_STANDARD.decode(text).ok(),
            _ => None,
        }
    }
}

/// Reads a Date as Jackson 3 writes it: `2023-11-14T22:13:20.000Z`.
fn epoch_millis(text: &str) -> Option<i64> {
    let parts = text
        .strip_suffix('Z')
        .filter(|_| text.len() == 24)?
        .split(['-', 'T', ':', '.']);
    let parts: Option<Vec<_>> = parts
        .map(|it| it.parse::<u16>().ok().map(i64::from))
        .collect();
    let [year, month @ 1..=12, day, hour, minute, second, millis] = parts?[..] else {
        return None;
    };
    // In years that start in March, the leap day comes last, and every five months have 153 days.
    let (year, month) = (year - i64::from(month < 3), (month + 9) % 12);
    let days = year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day;
    const DAYS_TO_1970: i64 = 719_469;
    Some(((((days - DAYS_TO_1970) * 24 + hour) * 60 + minute) * 60 + second) * 1000 + millis)
}
