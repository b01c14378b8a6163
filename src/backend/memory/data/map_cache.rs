//! The procedures of `lua/data/map_cache.lua`.

use super::keyspace::{Keyspace, Outcome, flag, lacks, optional, parse};
use crate::backend::data::RedisValue::{self, Integer};
use crate::backend::data::{CACHE_EXPIRE_TAG, decimal, unpack_cached};
use crate::failure::Failure;

pub(super) struct MapCache<'a> {
    keyspace: &'a mut Keyspace,
    entries: &'a str,
    timeouts: &'a str,
    idles: &'a str,
    accesses: &'a str,
    options: &'a str,
}

struct LiveEntry {
    value: Vec<u8>,
    idle: i64,
    deadline: Option<i64>,
}

impl<'a> MapCache<'a> {
    pub fn open(keyspace: &'a mut Keyspace, keys: &'a [String]) -> Option<Self> {
        let [entries, timeouts, idles, accesses, options] = keys else {
            return None;
        };
        Some(Self {
            keyspace,
            entries,
            timeouts,
            idles,
            accesses,
            options,
        })
    }

    pub fn run(&mut self, name: &str, arguments: &[&[u8]]) -> Outcome {
        let [field, rest @ ..] = arguments else {
            return self.evict();
        };
        let (live, now) = (self.find_live(field)?, self.keyspace.now);
        Ok(match (name, rest, live) {
            ("cache_get", [], Some(live)) => {
                self.set_deadline(self.idles, field, live.idle)?;
                self.note_access(field)?;
                RedisValue::Bytes(live.value)
            }
            ("cache_get" | "cache_peek", [], live) => optional(live.map(|it| it.value)),
            ("cache_ttl", [], live) => {
                Integer(live.map_or(-2, |it| it.deadline.map_or(-1, |end| end - now)))
            }
            ("cache_expire", [ttl, idle], Some(live)) => {
                self.run("cache_put", &[field, &live.value, ttl, idle])?;
                flag(true)
            }
            ("cache_expire", _, None) => flag(false),
            ("cache_remove", [], live) => {
                self.discard(field)?;
                flag(live.is_some())
            }
            ("cache_put", [value, times @ ..], live) => {
                let (ttl, idle) = match (times, &live) {
                    ([ttl, idle], _) => (Some(parse(ttl)?), parse(idle)?),
                    (_, Some(live)) => (None, live.idle),
                    _ => (Some(0), 0),
                };
                let stored = [
                    &(idle as f64).to_le_bytes(),
                    &(value.len() as u64).to_le_bytes(),
                    *value,
                ]
                .concat();
                self.keyspace
                    .execute("HSET", self.entries, &[field, &stored])?;
                if let Some(ttl) = ttl {
                    self.set_deadline(self.timeouts, field, ttl)?;
                }
                self.set_deadline(self.idles, field, idle)?;
                self.make_room(field)?;
                flag(live.is_none())
            }
            _ => return Err(lacks(name)),
        })
    }

    /// The reply to a command, as a number.
    fn number(
        &mut self,
        name: &str,
        key: &str,
        arguments: &[&[u8]],
    ) -> Result<Option<i64>, Failure> {
        Ok(self.keyspace.execute(name, key, arguments)?.as_integer())
    }

    fn find_live(&mut self, field: &[u8]) -> Result<Option<LiveEntry>, Failure> {
        let Some(stored) = self
            .keyspace
            .execute("HGET", self.entries, &[field])?
            .into_bytes()
        else {
            return Ok(None);
        };
        let (value, idle) =
            unpack_cached(&stored).ok_or_else(|| Failure::wrong_type("plain map"))?;
        let ends = [
            self.number("ZSCORE", self.timeouts, &[field])?,
            self.number("ZSCORE", self.idles, &[field])?,
        ];
        let (value, deadline) = (value.to_vec(), ends.into_iter().flatten().min());
        let is_live = deadline.is_none_or(|end| end > self.keyspace.now);
        Ok(is_live.then_some(LiveEntry {
            value,
            idle,
            deadline,
        }))
    }

    fn set_deadline(&mut self, set: &str, field: &[u8], time: i64) -> Outcome {
        match time {
            0 => self.keyspace.execute("ZREM", set, &[field]),
            _ => self
                .keyspace
                .execute("ZADD", set, &[&decimal(self.keyspace.now + time), field]),
        }
    }

    /// Returns the maximum size, if there is one.
    fn note_access(&mut self, field: &[u8]) -> Result<Option<i64>, Failure> {
        let max_size = self
            .number("HGET", self.options, &[b"max-size"])?
            .filter(|it| *it > 0);
        if max_size.is_some() {
            // A paused clock would not tell one access from the next.
            let serial = self.number("HINCRBY", self.options, &[b"accesses", b"1"])?;
            self.keyspace.execute(
                "ZADD",
                self.accesses,
                &[&decimal(serial.unwrap_or(0)), field],
            )?;
        }
        Ok(max_size)
    }

    fn make_room(&mut self, newest: &[u8]) -> Result<(), Failure> {
        let max_size = self.note_access(newest)?.unwrap_or(i64::MAX);
        while self.number("HLEN", self.entries, &[])? > Some(max_size)
            && let Some((oldest, _)) = self
                .keyspace
                .lowest(self.accesses)?
                .filter(|it| it.0 != newest)
        {
            self.discard(&oldest)?;
        }
        Ok(())
    }

    fn discard(&mut self, field: &[u8]) -> Outcome {
        for set in [self.timeouts, self.idles, self.accesses] {
            self.keyspace.execute("ZREM", set, &[field])?;
        }
        self.keyspace.execute("HDEL", self.entries, &[field])
    }

    fn evict(&mut self) -> Outcome {
        let mut waits = Vec::new();
        for set in [self.timeouts, self.idles] {
            while let Some((field, deadline)) = self
                .keyspace
                .lowest(set)?
                .filter(|it| it.0 != CACHE_EXPIRE_TAG)
            {
                if deadline > self.keyspace.now {
                    waits.push(deadline - self.keyspace.now);
                    break;
                }
                self.discard(&field)?;
            }
        }
        Ok(Integer(waits.into_iter().min().unwrap_or(-1)))
    }
}
