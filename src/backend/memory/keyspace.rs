//! Redis's keys, and the commands that data objects use on them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use tokio::time::Instant;

use crate::backend::data::{RedisValue, decimal};
use crate::failure::{Failure, FailureKind};

/// A key is in the table of one type at most.
#[derive(Default)]
pub(super) struct Keyspace {
    strings: HashMap<String, Vec<u8>>,
    /// No hash is empty.
    hashes: HashMap<String, BTreeMap<Vec<u8>, Vec<u8>>>,
    expiries: HashMap<String, Instant>,
    by_expiry: BTreeSet<(Instant, String)>,
}

impl Keyspace {
    /// Replies as Redis does. The caller has checked the key's type.
    pub fn execute(
        &mut self,
        name: &str,
        key: &str,
        arguments: &[Vec<u8>],
        now: Instant,
    ) -> Result<RedisValue, Failure> {
        let after = |millis| parse(millis).map(|it| now + Duration::from_millis(it.unsigned_abs()));
        let (exists, hash) = (self.type_of(key).is_some(), self.hashes.get(key));
        let value_of = |field: &Vec<u8>| hash?.get(field);
        Ok(match (name, arguments) {
            ("DEL", []) => self.delete(key).into(),
            ("PTTL", []) => RedisValue::Integer(match self.expiries.get(key) {
                Some(expiry) => (*expiry - now).as_millis() as i64,
                None if exists => -1,
                None => -2,
            }),
            ("PEXPIRE", [millis]) => {
                self.set_expiry(key, exists.then_some(after(millis)?));
                exists.into()
            }
            ("PERSIST", []) => self.set_expiry(key, None).into(),

            ("GET", []) => self.strings.get(key).into(),
            ("SET", [value]) => self.set(key, value, None),
            ("SET", [value, unit, ttl]) if unit == b"PX" => self.set(key, value, Some(after(ttl)?)),
            ("INCRBY", [amount]) => {
                let sum = add(self.strings.get(key), amount)?;
                self.strings.insert(key.to_owned(), decimal(sum));
                RedisValue::Integer(sum)
            }

            ("HGET", [field]) => value_of(field).into(),
            ("HEXISTS", [field]) => value_of(field).is_some().into(),
            ("HLEN", []) => RedisValue::Integer(hash.map_or(0, BTreeMap::len) as i64),
            ("HGETALL", []) => {
                let entries = hash.into_iter().flatten();
                let contents = entries.flat_map(|(field, value)| [field, value]);
                RedisValue::List(contents.cloned().map(RedisValue::Bytes).collect())
            }
            ("HSET", [_, _, ..]) => RedisValue::Integer(self.set_fields(key, arguments)),
            ("HINCRBY", [field, amount]) => {
                let sum = add(value_of(field), amount)?;
                self.set_fields(key, &[field.clone(), decimal(sum)]);
                RedisValue::Integer(sum)
            }
            ("HDEL", [field]) => {
                let removed = self.hashes.get_mut(key).and_then(|it| it.remove(field));
                if self.hashes.get(key).is_some_and(BTreeMap::is_empty) {
                    self.delete(key);
                }
                removed.is_some().into()
            }

            _ => {
                let problem = format!("memory:// lacks this form of {name}");
                return Err(Failure::new(FailureKind::Unsupported, problem));
            }
        })
    }

    /// As `TYPE` names it.
    pub fn type_of(&self, key: &str) -> Option<&'static str> {
        let string = self.strings.get(key).map(|_| "string");
        string.or(self.hashes.get(key).map(|_| "hash"))
    }

    pub fn sweep(&mut self, now: Instant) {
        while let Some((_, key)) = self.by_expiry.first().filter(|first| first.0 <= now) {
            self.delete(&key.clone());
        }
    }

    fn delete(&mut self, key: &str) -> bool {
        self.set_expiry(key, None);
        self.strings.remove(key).is_some() || self.hashes.remove(key).is_some()
    }

    /// Says whether it had one.
    fn set_expiry(&mut self, key: &str, expiry: Option<Instant>) -> bool {
        let former = self.expiries.remove(key);
        if let Some(former) = former {
            self.by_expiry.remove(&(former, key.to_owned()));
        }
        if let Some(expiry) = expiry {
            self.expiries.insert(key.to_owned(), expiry);
            self.by_expiry.insert((expiry, key.to_owned()));
        }
        former.is_some()
    }

    fn set(&mut self, key: &str, value: &[u8], expiry: Option<Instant>) -> RedisValue {
        self.delete(key);
        self.strings.insert(key.to_owned(), value.into());
        self.set_expiry(key, expiry);
        RedisValue::Bytes("OK".into())
    }

    /// Takes fields, each followed by its value. Returns how many are new.
    fn set_fields(&mut self, key: &str, contents: &[Vec<u8>]) -> i64 {
        let hash = self.hashes.entry(key.to_owned()).or_default();
        let (size, pairs) = (hash.len(), contents.chunks_exact(2));
        hash.extend(pairs.map(|pair| (pair[0].clone(), pair[1].clone())));
        (hash.len() - size) as i64
    }
}

fn parse(text: &[u8]) -> Result<i64, Failure> {
    let number = str::from_utf8(text).ok().and_then(|text| text.parse().ok());
    number.ok_or_else(Failure::not_a_number)
}

fn add(stored: Option<&Vec<u8>>, amount: &[u8]) -> Result<i64, Failure> {
    let former = stored.map_or(Ok(0), |text| parse(text))?;
    let sum = former.checked_add(parse(amount)?);
    sum.ok_or_else(Failure::not_a_number)
}
