//! The commands on lists.

use std::collections::VecDeque;
use std::ops::Range;

use super::keyspace::{Content, Outcome, count, lacks, list, optional, parse, refused, text};
use crate::backend::data::index_range;
use crate::failure::Failure;

#[derive(Default)]
pub(super) struct List(VecDeque<Vec<u8>>);

pub(super) fn parse_range(from: &[u8], to: &[u8], length: usize) -> Result<Range<usize>, Failure> {
    Ok(index_range(parse(from)?, parse(to)?, length))
}

impl Content for List {
    fn type_name(&self) -> &'static str {
        "list"
    }

    fn is_absent(&self) -> bool {
        self.0.is_empty()
    }

    fn execute(&mut self, name: &str, arguments: &[&[u8]], _: i64) -> Outcome {
        let (length, items) = (self.0.len(), &mut self.0);
        Ok(match (name, arguments) {
            ("LLEN", []) => count(length),
            ("RPUSH", more) => {
                items.extend(more.iter().map(|it| it.to_vec()));
                count(items.len())
            }
            ("LPUSH", more) => {
                more.iter().for_each(|it| items.push_front(it.to_vec()));
                count(items.len())
            }
            ("LPOP", []) => optional(items.pop_front()),
            ("RPOP", []) => optional(items.pop_back()),
            ("LINDEX", [index]) => optional(items.range(parse_range(index, index, length)?).next()),
            ("LRANGE", [from, to]) => list(items.range(parse_range(from, to, length)?)),
            ("LSET", [index, value]) => {
                let item = items.range_mut(parse_range(index, index, length)?).next();
                *item.ok_or_else(|| refused("ERR index out of range"))? = value.to_vec();
                text("OK")
            }
            ("LTRIM", [from, to]) => {
                let kept = parse_range(from, to, length)?;
                items.truncate(kept.end);
                items.drain(..kept.start);
                text("OK")
            }
            ("LREM", [b"1", value]) => {
                let index = items.iter().position(|it| it == value);
                count(
                    index
                        .and_then(|index| items.remove(index))
                        .into_iter()
                        .count(),
                )
            }
            _ => return Err(lacks(name)),
        })
    }
}
