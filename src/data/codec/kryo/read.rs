//! From Kryo's bytes to a value.

use std::borrow::Cow;
use std::collections::BTreeMap;

use uuid::Uuid;

use super::class::{self, Body, Layout};
use super::input::Input;
use super::serialized::Stream;
use super::value::Value;
use crate::data::codec::{CodecError, deeper};

pub fn read(bytes: &[u8]) -> Result<Value<'_>, CodecError> {
    let mut reader = Reader {
        input: Input::new(bytes),
        named: Vec::new(),
        streams: BTreeMap::new(),
    };
    let value = reader.value(0)?;
    // Java ignores these, and so reads an entry of a map cache as null.
    if !reader.input.rest().is_empty() {
        return Err("bytes follow the end of the Kryo value".into());
    }
    Ok(value)
}

/// The class of a well-formed scalar, or of any value that starts by naming its class.
pub fn class_of(bytes: &[u8]) -> Option<Cow<'static, str>> {
    if let [class::NAMED, 0, rest @ ..] = bytes {
        let name = Input::new(rest).string().ok()??;
        let is_allowed = |it: char| it.is_alphanumeric() || "._$[;".contains(it);
        return (!name.is_empty() && name.chars().all(is_allowed)).then_some(name.into());
    }
    let class = class::with_tag(*bytes.first()?)?;
    read(bytes).is_ok().then_some(class.into())
}

struct Reader<'a> {
    input: Input<'a>,
    /// The classes that were named so far, by name id.
    named: Vec<Body>,
    /// Each class of view has a stream of its own, here by name id.
    streams: BTreeMap<usize, Stream<'a>>,
}

#[derive(Clone, Copy)]
struct Class {
    body: Body,
    /// Unused for a class with a tag.
    name_id: usize,
}

impl<'a> Reader<'a> {
    fn value(&mut self, depth: usize) -> Result<Value<'a>, CodecError> {
        let class = self.class()?;
        self.body(class, depth)
    }

    fn class(&mut self) -> Result<Class, CodecError> {
        let tag = self.input.byte()?;
        if tag != class::NAMED {
            return Ok(Class {
                body: Body::Tagged(tag),
                name_id: 0,
            });
        }
        let name_id = usize::try_from(self.input.varint()?)?;
        if name_id == self.named.len() {
            let name = self.input.string()?.ok_or("a class has no name")?;
            self.named.push(Body::of(&name)?);
        }
        let body = *self.named.get(name_id).ok_or("a class has no name")?;
        Ok(Class { body, name_id })
    }

    fn body(&mut self, class: Class, depth: usize) -> Result<Value<'a>, CodecError> {
        let input = &mut self.input;
        Ok(match class.body {
            Body::Tagged(tag) => scalar(tag, input)?,
            Body::Bytes => match input.count()? {
                Some(length) => Value::Bytes(input.take(length)?),
                None => Value::Null,
            },
            Body::Uuid => {
                let high = u64::from_le_bytes(input.array()?);
                let low = u64::from_le_bytes(input.array()?);
                Value::Uuid(Uuid::from_u64_pair(high, low))
            }
            Body::Elements(layout) => self.collection(layout, deeper(depth)?)?,
            Body::Entries(layout) => self.map(layout, deeper(depth)?)?,
            Body::Serialized => self
                .streams
                .entry(class.name_id)
                .or_default()
                .read(input, depth)?,
        })
    }

    fn collection(&mut self, layout: Layout, depth: usize) -> Result<Value<'a>, CodecError> {
        let (has_one_class, count) = match layout {
            Layout::Fixed(count) => (false, Some(count.into())),
            _ => self.input.flagged_count()?,
        };
        let Some(count) = count else {
            return Ok(Value::Null);
        };
        self.skip_comparator(layout, depth)?;
        if !has_one_class || count == 0 {
            return self.repeat(count, |it| it.value(depth)).map(Value::List);
        }
        let class = self.class()?;
        let has_null_byte = class.body != Body::Tagged(0) && layout != Layout::Immutable;
        let has_markers = has_null_byte && self.input.boolean()? && !class.body.has_own_null();
        let element = |reader: &mut Self| {
            if has_markers && !reader.input.boolean()? {
                return Ok(Value::Null);
            }
            reader.body(class, depth)
        };
        self.repeat(count, element).map(Value::List)
    }

    fn map(&mut self, layout: Layout, depth: usize) -> Result<Value<'a>, CodecError> {
        let count = match layout {
            Layout::Fixed(count) => Some(count.into()),
            _ => self.input.count()?,
        };
        let Some(count) = count else {
            return Ok(Value::Null);
        };
        self.skip_comparator(layout, depth)?;
        self.repeat(count * 2, |it| it.value(depth)).map(Value::Map)
    }

    fn skip_comparator(&mut self, layout: Layout, depth: usize) -> Result<(), CodecError> {
        if layout == Layout::Sorted {
            self.value(depth)?;
        }
        Ok(())
    }

    fn repeat(
        &mut self,
        count: usize,
        read: impl Fn(&mut Self) -> Result<Value<'a>, CodecError>,
    ) -> Result<Vec<Value<'a>>, CodecError> {
        self.input.allow(count)?;
        let mut values = Vec::with_capacity(count);
        for _ in 0..count {
            values.push(read(self)?);
        }
        Ok(values)
    }
}

fn scalar<'a>(tag: u8, input: &mut Input<'a>) -> Result<Value<'a>, CodecError> {
    Ok(match class::with_tag(tag) {
        Some(class::NULL) => Value::Null,
        Some(class::BOOLEAN) => Value::Boolean(input.boolean()?),
        Some(class::BYTE) => Value::Byte(input.byte()?.cast_signed()),
        Some(class::SHORT) => Value::Short(i16::from_le_bytes(input.array()?)),
        Some(class::INTEGER) => Value::Integer(input.zigzag()?.try_into()?),
        Some(class::LONG) => Value::Long(input.zigzag()?),
        Some(class::FLOAT) => Value::Float(f32::from_le_bytes(input.array()?)),
        Some(class::DOUBLE) => Value::Double(f64::from_le_bytes(input.array()?)),
        Some(class::CHARACTER) => input.take(2).map(|_| Value::Character)?,
        Some(class::STRING) => input
            .string()?
            .map_or(Value::Null, |it| Value::String(it.into())),
        _ => return Err(format!("{tag:#04x} is no tag of Redisson's default Kryo5Codec").into()),
    })
}
