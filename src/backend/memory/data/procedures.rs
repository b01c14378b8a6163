//! The procedures of `lua/data`, which that folder describes. Nobody else reads this store, so no events are sent.

use super::keyspace::{Keyspace, Outcome, count, flag, lacks, list, parse};
use super::map_cache::MapCache;
use crate::backend::data::RedisValue::{self, Integer};
use crate::backend::data::decimal;
use crate::failure::Failure;

/// The length of a delayed item's id.
const ID_LENGTH: usize = 8;

impl Keyspace {
    pub(super) fn run_procedure(
        &mut self,
        name: &str,
        keys: &[String],
        arguments: &[&[u8]],
    ) -> Outcome {
        match (name, keys, arguments) {
            ("set_keeping_ttl", [key], [value]) => self.set_string(key, &[value, b"KEEPTTL"]),
            ("sample", [key], [collection, ..]) => self.sample(key, collection),
            ("bloom", [bits, config], [command, size, hashes, positions @ ..]) => {
                if self.execute("HMGET", config, &[b"size", b"hashIterations"])?
                    != list([size, hashes])
                {
                    return Ok(Integer(-1));
                }
                let mut present = 0;
                for item in positions.chunks(parse(hashes)?) {
                    let mut all = true;
                    for position in item {
                        let former = match *command {
                            b"SETBIT" => self.execute("SETBIT", bits, &[position, b"1"])?,
                            _ => self.execute("GETBIT", bits, &[position])?,
                        };
                        all &= former == flag(true);
                    }
                    present += usize::from(all);
                }
                Ok(count(present))
            }
            ("delayed_offer", [entries, timeouts, _], [_, delay, id, value]) => {
                let (entry, due) = ([*id, *value].concat(), self.now + parse::<i64>(delay)?);
                self.execute("ZADD", timeouts, &[&decimal(due), &entry])?;
                self.execute("RPUSH", entries, &[&entry])
            }
            ("delayed_move", [entries, timeouts, target], []) => {
                while let Some((entry, due)) = self.lowest(timeouts)? {
                    if due > self.now {
                        return Ok(Integer(due - self.now));
                    }
                    self.execute(
                        "RPUSH",
                        target,
                        &[entry.get(ID_LENGTH..).unwrap_or_default()],
                    )?;
                    self.remove_delayed(entries, timeouts, &entry)?;
                }
                Ok(Integer(-1))
            }
            ("delayed_find", [entries, timeouts, _], [value, _, action]) => {
                let all = self.execute("LRANGE", entries, &[b"0", b"-1"])?.into_list();
                let mut all = all.into_iter().flatten().filter_map(RedisValue::into_bytes);
                let Some(entry) = all.find(|it| it.get(ID_LENGTH..) == Some(value)) else {
                    return Ok(Integer(0));
                };
                if action == b"remove" {
                    self.remove_delayed(entries, timeouts, &entry)?;
                }
                Ok(Integer(-1))
            }
            _ => MapCache::open(self, keys)
                .ok_or_else(|| lacks(name))?
                .run(name, arguments),
        }
    }

    /// A `SET` that spares a key of another type.
    pub(super) fn set_string(&mut self, key: &str, arguments: &[&[u8]]) -> Outcome {
        self.execute("STRLEN", key, &[])?;
        self.execute("SET", key, arguments)
    }

    /// The first member of a sorted set, and its score.
    pub(super) fn lowest(&mut self, key: &str) -> Result<Option<(Vec<u8>, i64)>, Failure> {
        let first = self
            .execute("ZRANGE", key, &[b"0", b"0", b"WITHSCORES"])?
            .into_list();
        let mut parts = first.into_iter().flatten();
        Ok((parts.next().and_then(RedisValue::into_bytes))
            .zip(parts.next().and_then(|it| it.as_integer())))
    }

    fn remove_delayed(&mut self, entries: &str, timeouts: &str, entry: &[u8]) -> Outcome {
        self.execute("ZREM", timeouts, &[entry])?;
        self.execute("LREM", entries, &[b"1", entry])
    }

    /// A second request costs nothing here, so every sample goes to the client.
    fn sample(&mut self, key: &str, collection: &[u8]) -> Outcome {
        let sample = match collection {
            b"set" => self.execute("SRANDMEMBER", key, &[b"3"])?,
            b"sorted set" => self.execute("ZRANGE", key, &[b"0", b"2"])?,
            _ => self.execute("HRANDFIELD", key, &[b"3", b"WITHVALUES"])?,
        };
        Ok(if sample == list([""; 0]) {
            Integer(0)
        } else {
            sample
        })
    }
}
