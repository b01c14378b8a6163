//! The commands on hashes and on sets.

use std::collections::BTreeMap;

use indexmap::IndexSet;

use super::keyspace::{
    Content, Outcome, add, count, flag, lacks, list, only_page, optional, parse,
};
use crate::backend::data::RedisValue;

#[derive(Default)]
pub(super) struct Hash(BTreeMap<Vec<u8>, Vec<u8>>);

impl Hash {
    fn contents(&self) -> impl Iterator<Item = &Vec<u8>> {
        self.0.iter().flat_map(|(field, value)| [field, value])
    }
}

impl Content for Hash {
    fn type_name(&self) -> &'static str {
        "hash"
    }

    fn is_absent(&self) -> bool {
        self.0.is_empty()
    }

    fn execute(&mut self, name: &str, arguments: &[&[u8]], _: i64) -> Outcome {
        let (hash, size) = (&mut self.0, arguments.len());
        Ok(match (name, arguments) {
            ("HGET", [field]) => optional(hash.get(*field)),
            ("HMGET", fields) => {
                RedisValue::List(fields.iter().map(|it| optional(hash.get(*it))).collect())
            }
            ("HEXISTS", [field]) => flag(hash.contains_key(*field)),
            ("HLEN", []) => count(hash.len()),
            ("HGETALL", []) => list(self.contents()),
            ("HSCAN", _) => only_page(list(self.contents())),
            ("HRANDFIELD", [most, b"WITHVALUES"]) => {
                list(self.contents().take(2 * parse::<u16>(most)? as usize))
            }
            ("HSETNX", [field, _]) if hash.contains_key(*field) => flag(false),
            ("HSET" | "HMSET" | "HSETNX", [_, _, ..]) if size % 2 == 0 => {
                let (before, pairs) = (hash.len(), arguments.chunks_exact(2));
                hash.extend(pairs.map(|pair| (pair[0].to_vec(), pair[1].to_vec())));
                count(hash.len() - before)
            }
            ("HINCRBY", [field, amount]) => {
                let (sum, digits) = add(hash.get(*field), parse(amount)?)?;
                hash.insert(field.to_vec(), digits);
                sum
            }
            ("HDEL", fields) => count(fields.iter().filter_map(|it| hash.remove(*it)).count()),
            _ => return Err(lacks(name)),
        })
    }
}

#[derive(Default)]
pub(super) struct Set(IndexSet<Vec<u8>>);

impl Content for Set {
    fn type_name(&self) -> &'static str {
        "set"
    }

    fn is_absent(&self) -> bool {
        self.0.is_empty()
    }

    fn execute(&mut self, name: &str, arguments: &[&[u8]], _: i64) -> Outcome {
        let set = &mut self.0;
        let random = fastrand::usize(..set.len().max(1));
        Ok(match (name, arguments) {
            ("SADD", members) => count(members.iter().filter(|it| set.insert(it.to_vec())).count()),
            ("SREM", members) => count(members.iter().filter(|it| set.swap_remove(**it)).count()),
            ("SISMEMBER", [member]) => flag(set.contains(*member)),
            ("SCARD", []) => count(set.len()),
            ("SMEMBERS", []) => list(&*set),
            ("SSCAN", _) => only_page(list(&*set)),
            ("SRANDMEMBER", []) => optional(set.get_index(random)),
            ("SRANDMEMBER", [most]) => list(set.iter().take(parse(most)?)),
            ("SPOP", []) => optional(set.swap_remove_index(random)),
            _ => return Err(lacks(name)),
        })
    }
}
