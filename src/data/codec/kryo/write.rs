//! From a value to Kryo's bytes.

use super::class::{self, Body};
use super::value::Value;
use crate::data::codec::CodecError;

pub fn write(value: &Value<'_>) -> Result<Vec<u8>, CodecError> {
    let mut writer = Writer::default();
    writer.value(value)?;
    Ok(writer.bytes)
}

#[derive(Default)]
struct Writer {
    bytes: Vec<u8>,
    /// The classes that were named so far, by name id.
    named: Vec<&'static str>,
}

impl Writer {
    fn value(&mut self, value: &Value<'_>) -> Result<(), CodecError> {
        self.class(value.class());
        self.body(value)
    }

    fn class(&mut self, name: &'static str) {
        if let Some(tag) = class::tag_of(name) {
            return self.bytes.push(tag);
        }
        let id = self.named.iter().position(|it| *it == name);
        self.bytes.push(class::NAMED);
        self.varint(id.unwrap_or(self.named.len()) as u64);
        if id.is_none() {
            self.named.push(name);
            self.ascii(name);
        }
    }

    fn body(&mut self, value: &Value<'_>) -> Result<(), CodecError> {
        match value {
            Value::Null => {}
            Value::Boolean(it) => self.bytes.push((*it).into()),
            Value::Byte(it) => self.bytes.push(it.cast_unsigned()),
            Value::Short(it) => self.bytes.extend(it.to_le_bytes()),
            Value::Integer(it) => self.zigzag((*it).into()),
            Value::Long(it) => self.zigzag(*it),
            // Java has one NaN, where the sign of a computed one depends on the processor.
            Value::Float(it) if it.is_nan() => self.bytes.extend(0x7fc0_0000_u32.to_le_bytes()),
            Value::Double(it) if it.is_nan() => self.bytes.extend((0x7ff8_u64 << 48).to_le_bytes()),
            Value::Float(it) => self.bytes.extend(it.to_le_bytes()),
            Value::Double(it) => self.bytes.extend(it.to_le_bytes()),
            Value::Character => unreachable!("no Rust type is written as a Character"),
            Value::String(text) => self.string(text)?,
            Value::Bytes(bytes) => {
                self.varint(stored_count(bytes.len())?);
                self.bytes.extend_from_slice(bytes);
            }
            Value::Uuid(uuid) => {
                let (high, low) = uuid.as_u64_pair();
                self.bytes
                    .extend([high, low].map(u64::to_le_bytes).as_flattened());
            }
            Value::List(elements) | Value::Set(elements) => self.collection(elements)?,
            Value::Map(items) => {
                self.varint(stored_count(items.len() / 2)?);
                items.iter().try_for_each(|it| self.value(it))?;
            }
        }
        Ok(())
    }

    /// The elements of a Rust collection have one class, apart from nulls.
    fn collection(&mut self, elements: &[Value<'_>]) -> Result<(), CodecError> {
        let class = elements.iter().find(|it| !it.is_null()).map(Value::class);
        self.flagged_count(class.is_some(), elements.len())?;
        let Some(class) = class else {
            // Java would store only the count. A byte for each null keeps any number of them within the reader's limit.
            return elements.iter().try_for_each(|it| self.value(it));
        };
        let has_null = elements.iter().any(Value::is_null);
        let has_markers = has_null && !Body::of(class)?.has_own_null();
        self.class(class);
        self.bytes.push(has_null.into());
        for element in elements {
            if element.is_null() {
                self.bytes
                    .push(if class == class::STRING { 0x80 } else { 0 });
            } else if has_markers {
                self.bytes.push(1);
            }
            self.body(element)?;
        }
        Ok(())
    }

    fn string(&mut self, text: &str) -> Result<(), CodecError> {
        if (2..=32).contains(&text.len()) && text.is_ascii() {
            self.ascii(text);
            return Ok(());
        }
        self.flagged_count(true, text.encode_utf16().count())?;
        if text.bytes().all(|byte| byte < 0xf0) {
            self.bytes.extend_from_slice(text.as_bytes());
            return Ok(());
        }
        // Java gives each half of a surrogate pair three bytes of its own.
        for unit in text.encode_utf16() {
            let bits = |shift: u8| (unit >> shift & 0x3f) as u8;
            match unit {
                ..0x80 => self.bytes.push(unit as u8),
                0x80..0x800 => self.bytes.extend([0xc0 | bits(6), 0x80 | bits(0)]),
                _ => self
                    .bytes
                    .extend([0xe0 | bits(12), 0x80 | bits(6), 0x80 | bits(0)]),
            }
        }
        Ok(())
    }

    fn ascii(&mut self, text: &str) {
        self.bytes.extend_from_slice(text.as_bytes());
        let last = self.bytes.len() - 1;
        self.bytes[last] |= 0x80;
    }

    fn flagged_count(&mut self, flag: bool, count: usize) -> Result<(), CodecError> {
        let number = stored_count(count)?;
        let has_more = number >= 64;
        self.bytes
            .push(u8::from(flag) << 7 | u8::from(has_more) << 6 | number as u8 & 0x3f);
        if has_more {
            self.varint(number >> 6);
        }
        Ok(())
    }

    fn zigzag(&mut self, number: i64) {
        self.varint((number << 1 ^ number >> 63).cast_unsigned());
    }

    fn varint(&mut self, mut number: u64) {
        for _ in 0..8 {
            if number < 0x80 {
                break;
            }
            self.bytes.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.bytes.push(number as u8);
    }
}

fn stored_count(count: usize) -> Result<u64, CodecError> {
    i32::try_from(count + 1).map_err(|_| "the value is too large for Java")?;
    Ok(count as u64 + 1)
}
