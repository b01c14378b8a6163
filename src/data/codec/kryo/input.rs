//! Stored bytes, read from left to right, and the limit on how much they may become.

use crate::data::codec::CodecError;

/// How many more elements than bytes a value may have. A list of nulls has any length in a few bytes.
const SPARE_ELEMENTS: usize = 4096;

pub struct Input<'a> {
    rest: &'a [u8],
    elements_left: usize,
}

impl<'a> Input<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self {
            rest: bytes,
            elements_left: bytes.len() + SPARE_ELEMENTS,
        }
    }

    /// Call this before allocating. The limit covers the whole value, so nesting does not multiply it.
    pub fn allow(&mut self, elements: usize) -> Result<(), CodecError> {
        let left = self.elements_left.checked_sub(elements);
        self.elements_left = left.ok_or("the value has too many elements for its size")?;
        Ok(())
    }

    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    pub fn take(&mut self, length: usize) -> Result<&'a [u8], CodecError> {
        let taken = self.rest.split_off(..length);
        Ok(taken.ok_or("the Kryo value ends early")?)
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], CodecError> {
        Ok(self.take(N)?.try_into()?)
    }

    pub fn byte(&mut self) -> Result<u8, CodecError> {
        Ok(self.take(1)?[0])
    }

    pub fn boolean(&mut self) -> Result<bool, CodecError> {
        match self.byte()? {
            0 => Ok(false),
            1 => Ok(true),
            _ => Err("a boolean is neither 0 nor 1".into()),
        }
    }

    /// Seven bits a byte, lowest first. A ninth byte carries eight.
    pub fn varint(&mut self) -> Result<u64, CodecError> {
        let mut number = 0;
        for shift in (0..56).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Ok(number | u64::from(self.byte()?) << 56)
    }

    pub fn zigzag(&mut self) -> Result<i64, CodecError> {
        let number = self.varint()?;
        Ok((number >> 1).cast_signed() ^ -(number & 1).cast_signed())
    }

    /// A count is stored plus one, and 0 means null.
    pub fn count(&mut self) -> Result<Option<usize>, CodecError> {
        count(self.varint()?)
    }

    /// A count whose first byte has a flag, a bit for "more follow", and the lowest six bits.
    pub fn flagged_count(&mut self) -> Result<(bool, Option<usize>), CodecError> {
        let first = self.byte()?;
        let high = if first & 0x40 == 0 { 0 } else { self.varint()? };
        let number = high.saturating_mul(64) | u64::from(first & 0x3f);
        Ok((first >= 0x80, count(number)?))
    }

    pub fn string(&mut self) -> Result<Option<String>, CodecError> {
        if self.rest.first().is_some_and(u8::is_ascii) {
            // The top bit marks the last character.
            let length = self.rest.iter().take_while(|it| it.is_ascii()).count() + 1;
            let characters = self.take(length)?.iter().map(|it| char::from(it & 0x7f));
            return Ok(Some(characters.collect()));
        }
        let Some(length) = self.flagged_count()?.1 else {
            return Ok(None);
        };
        if self.rest.get(..length).is_some_and(<[u8]>::is_ascii) {
            return Ok(Some(str::from_utf8(self.take(length)?)?.to_owned()));
        }
        let units: Result<Vec<_>, _> = (0..length).map(|_| self.utf16_unit()).collect();
        Ok(Some(String::from_utf16(&units?)?))
    }

    /// Java gives each UTF-16 unit one to three bytes of UTF-8, so a surrogate pair takes six.
    pub fn utf16_unit(&mut self) -> Result<u16, CodecError> {
        const INVALID: &str = "a string has an invalid character";
        let first = self.byte()?;
        let (bits, more) = match first {
            0x00..=0x7f => (first, 0),
            0xc0..=0xdf => (first & 0x1f, 1),
            0xe0..=0xef => (first & 0x0f, 2),
            _ => return Err(INVALID.into()),
        };
        let append = |unit: u16, byte: &u8| match byte {
            0x80..=0xbf => Ok(unit << 6 | u16::from(byte & 0x3f)),
            _ => Err(INVALID.into()),
        };
        self.take(more)?.iter().try_fold(bits.into(), append)
    }
}

fn count(stored: u64) -> Result<Option<usize>, CodecError> {
    let stored = i32::try_from(stored).map_err(|_| "a count is too large")?;
    Ok(usize::try_from(stored)?.checked_sub(1))
}
