//! The commands on strings, other than `SET`.

use super::keyspace::{Content, Outcome, add, count, flag, lacks, optional, parse, text};
use crate::backend::data::decimal;
use crate::failure::Failure;

pub(super) struct Text(pub Option<Vec<u8>>);

impl Text {
    fn increment(&mut self, amount: i64) -> Outcome {
        let (sum, digits) = add(self.0.as_ref(), amount)?;
        self.0 = Some(digits);
        Ok(sum)
    }

    fn bytes(&self) -> &[u8] {
        self.0.as_deref().unwrap_or_default()
    }

    fn bit(&self, position: usize) -> bool {
        (self.bytes().get(position / 8)).is_some_and(|byte| byte & (0x80 >> (position % 8)) != 0)
    }
}

impl Content for Text {
    fn type_name(&self) -> &'static str {
        "string"
    }

    fn is_absent(&self) -> bool {
        self.0.is_none()
    }

    fn execute(&mut self, name: &str, arguments: &[&[u8]], _: i64) -> Outcome {
        Ok(match (name, arguments) {
            ("GET", []) => optional(self.0.as_ref()),
            ("STRLEN", []) => count(self.bytes().len()),
            ("SETNX", [value]) => {
                let was_absent = self.is_absent();
                self.0.get_or_insert_with(|| value.to_vec());
                flag(was_absent)
            }
            ("APPEND", [more]) => {
                self.0.get_or_insert_default().extend_from_slice(more);
                count(self.bytes().len())
            }
            ("INCR", []) => self.increment(1)?,
            ("DECR", []) => self.increment(-1)?,
            ("INCRBY", [amount]) => self.increment(parse(amount)?)?,
            ("DECRBY", [amount]) => self.increment(parse::<i64>(amount)?.saturating_neg())?,
            ("INCRBYFLOAT", [amount]) => {
                let sum = self.0.as_deref().map_or(Ok(0.0), parse::<f64>)? + parse::<f64>(amount)?;
                let sum = sum
                    .is_finite()
                    .then_some(sum)
                    .ok_or_else(Failure::not_a_number)?;
                text(self.0.insert(decimal(sum)))
            }
            ("GETBIT", [position]) => flag(self.bit(parse::<u32>(position)? as usize)),
            ("SETBIT", [position, value @ (b"0" | b"1")]) => {
                let position = parse::<u32>(position)? as usize;
                let (former, bytes) = (self.bit(position), self.0.get_or_insert_default());
                bytes.resize(bytes.len().max(position / 8 + 1), 0);
                bytes[position / 8] ^= u8::from(former != (*value == b"1")) << (7 - position % 8);
                flag(former)
            }
            ("BITCOUNT", []) => count(self.bytes().iter().map(|it| it.count_ones() as usize).sum()),
            _ => return Err(lacks(name)),
        })
    }
}
