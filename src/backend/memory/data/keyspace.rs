//! Redis's keys, their expiry, and which type of content runs a command.

use std::collections::{BTreeSet, HashMap};
use std::str::FromStr;
use std::time::SystemTime;

use tokio::time::Instant;

use super::hashes::{Hash, Set};
use super::lists::List;
use super::sorted_sets::SortedSet;
use super::streams::Stream;
use super::strings::Text;
use crate::backend::data::{RedisValue, decimal};
use crate::failure::{Failure, FailureKind};

pub(super) type Outcome = Result<RedisValue, Failure>;

/// The value of a key. A key that is missing is treated as an empty one of the type that a command needs.
pub(super) trait Content: Send {
    /// As `TYPE` names it.
    fn type_name(&self) -> &'static str;
    /// Whether its key has ceased to exist.
    fn is_absent(&self) -> bool;
    /// Replies as Redis does. `now` is in milliseconds since 1970.
    fn execute(&mut self, name: &str, arguments: &[&[u8]], now: i64) -> Outcome;
}

#[derive(Default)]
pub(in crate::backend::memory) struct Keyspace {
    contents: HashMap<String, Box<dyn Content>>,
    expiries: HashMap<String, i64>,
    by_expiry: BTreeSet<(i64, String)>,
    /// The time of the first request on both clocks. Later times follow tokio's, which a test may pause.
    start: Option<(Instant, i64)>,
    /// In milliseconds since 1970.
    pub(super) now: i64,
}

impl Keyspace {
    /// Sets the clock, and removes the keys that have expired.
    pub fn sweep(&mut self, now: Instant) {
        let wall_clock = || {
            SystemTime::UNIX_EPOCH
                .elapsed()
                .unwrap_or_default()
                .as_millis() as i64
        };
        let (start, millis) = *self.start.get_or_insert_with(|| (now, wall_clock()));
        self.now = millis + (now - start).as_millis() as i64;
        while let Some((_, key)) = self.by_expiry.first().filter(|first| first.0 <= self.now) {
            self.delete(&key.clone());
        }
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &String> {
        self.contents.keys()
    }

    pub(super) fn type_of(&self, key: &str) -> Option<&'static str> {
        self.contents.get(key).map(|it| it.type_name())
    }

    /// Runs a command as it would be sent to Redis.
    pub(super) fn send(&mut self, name: &str, arguments: &[&[u8]]) -> Outcome {
        let index = match name {
            "XGROUP" => 1,
            "XREAD" | "XREADGROUP" => arguments.len().saturating_sub(2),
            _ => 0,
        };
        let mut arguments = arguments.to_vec();
        let key = (index < arguments.len()).then(|| arguments.remove(index));
        let key = key.and_then(|it| str::from_utf8(it).ok());
        self.execute(name, key.ok_or_else(|| lacks(name))?, &arguments)
    }

    pub(super) fn execute(&mut self, name: &str, key: &str, arguments: &[&[u8]]) -> Outcome {
        let (found, now) = (self.type_of(key), self.now);
        let after = |time, unit: i64| {
            Ok::<_, Failure>(now.saturating_add(unit.saturating_mul(parse(time)?)))
        };
        match (name, arguments) {
            ("DEL" | "UNLINK", []) => Ok(flag(self.delete(key))),
            ("EXISTS", []) => Ok(flag(found.is_some())),
            ("TYPE", []) => Ok(text(found.unwrap_or("none"))),
            ("PTTL" | "TTL", []) => Ok(RedisValue::Integer(match self.expiries.get(key) {
                Some(expiry) if name == "TTL" => (expiry - now + 500) / 1000,
                Some(expiry) => expiry - now,
                None => found.map_or(-2, |_| -1),
            })),
            ("PEXPIRE", [millis]) => Ok(self.expire(key, after(millis, 1)?)),
            ("EXPIRE", [seconds]) => Ok(self.expire(key, after(seconds, 1000)?)),
            ("PEXPIREAT", [time]) => Ok(self.expire(key, parse(time)?)),
            ("PERSIST", []) => Ok(flag(self.set_expiry(key, None))),
            ("SETEX", [seconds, value]) => self.execute("SET", key, &[value, b"EX", seconds]),
            ("SET", [value, options @ ..]) => {
                let (mut options, mut expiry) = (options.iter(), None);
                while let Some(option) = options.next() {
                    let mut time = || options.next().ok_or_else(|| lacks(name));
                    match &option.to_ascii_uppercase()[..] {
                        b"NX" if found.is_some() => return Ok(RedisValue::Nil),
                        b"XX" if found.is_none() => return Ok(RedisValue::Nil),
                        b"NX" | b"XX" => {}
                        b"KEEPTTL" => expiry = self.expiries.get(key).copied(),
                        b"PX" => expiry = Some(after(time()?, 1)?),
                        b"EX" => expiry = Some(after(time()?, 1000)?),
                        _ => return Err(lacks(name)),
                    }
                }
                (self.contents).insert(key.to_owned(), Box::new(Text(Some(value.to_vec()))));
                self.set_expiry(key, expiry);
                Ok(text("OK"))
            }
            _ => self.execute_on_content(name, key, arguments),
        }
    }

    fn execute_on_content(&mut self, name: &str, key: &str, arguments: &[&[u8]]) -> Outcome {
        let empty: Box<dyn Content> = match name.as_bytes() {
            [b'H', ..] => Box::new(Hash::default()),
            [b'L' | b'R', ..] => Box::new(List::default()),
            [b'X', ..] => Box::new(Stream::default()),
            [b'Z', ..] => Box::new(SortedSet::default()),
            [b'S', ..] if !name.starts_with("SET") && name != "STRLEN" => Box::new(Set::default()),
            _ => Box::new(Text(None)),
        };
        let wanted = empty.type_name();
        let content = self.contents.entry(key.to_owned()).or_insert(empty);
        if content.type_name() != wanted {
            return Err(Failure::wrong_type(content.type_name()));
        }
        let outcome = content.execute(name, arguments, self.now);
        if content.is_absent() {
            self.delete(key);
        }
        outcome
    }

    fn delete(&mut self, key: &str) -> bool {
        self.set_expiry(key, None);
        self.contents.remove(key).is_some()
    }

    fn expire(&mut self, key: &str, time: i64) -> RedisValue {
        let exists = self.contents.contains_key(key);
        self.set_expiry(key, exists.then_some(time));
        flag(exists)
    }

    /// Says whether it had one.
    fn set_expiry(&mut self, key: &str, expiry: Option<i64>) -> bool {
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
}

pub(super) fn lacks(name: &str) -> Failure {
    let problem = format!("memory:// lacks this form of {}", name.escape_debug());
    Failure::new(FailureKind::Unsupported, problem)
}

/// For what Redis answers with an error of this text.
pub(super) fn refused(message: &str) -> Failure {
    Failure::new(FailureKind::BadArgument, message)
}

pub(super) fn parse<T: FromStr>(text: &[u8]) -> Result<T, Failure> {
    let number = str::from_utf8(text).ok().and_then(|text| text.parse().ok());
    number.ok_or_else(Failure::not_a_number)
}

/// Adds to a decimal integer, which is zero if it is missing. Returns the sum, and its text.
pub(super) fn add(stored: Option<&Vec<u8>>, amount: i64) -> Result<(RedisValue, Vec<u8>), Failure> {
    let former: i64 = stored.map_or(Ok(0), |text| parse(text))?;
    let sum = former
        .checked_add(amount)
        .ok_or_else(Failure::not_a_number)?;
    Ok((RedisValue::Integer(sum), decimal(sum)))
}

pub(super) fn flag(yes: bool) -> RedisValue {
    RedisValue::Integer(yes.into())
}

pub(super) fn count(number: usize) -> RedisValue {
    RedisValue::Integer(number as i64)
}

pub(super) fn text(content: impl AsRef<[u8]>) -> RedisValue {
    RedisValue::Bytes(content.as_ref().into())
}

pub(super) fn optional(content: Option<impl AsRef<[u8]>>) -> RedisValue {
    content.map_or(RedisValue::Nil, text)
}

pub(super) fn list(contents: impl IntoIterator<Item: AsRef<[u8]>>) -> RedisValue {
    RedisValue::List(contents.into_iter().map(text).collect())
}

/// The reply to a scan that gives everything at once.
pub(super) fn only_page(page: RedisValue) -> RedisValue {
    RedisValue::List(vec![text("0"), page])
}
