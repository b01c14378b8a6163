//! Buckets, counters, maps and topics.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::store;
use crate::backend::data::{Access, Answer, Data, Shape, When, Write};
use crate::backend::{Reply, Watch};
use crate::failure::{Failure, FailureKind};
use crate::listeners::{Callback, Listeners, Signal};
use crate::runtime::BackgroundRuntime;

#[derive(Default)]
pub(super) struct Keyspace {
    /// No entry is empty. A single value is the cell with no field.
    cells: HashMap<String, BTreeMap<Option<Vec<u8>>, Vec<u8>>>,
    expiries: HashMap<String, Instant>,
    by_expiry: BTreeSet<(Instant, String)>,
    /// The highest fencing token that each key has seen.
    tokens: HashMap<String, u64>,
    subscriptions: Listeners<Subscription>,
}

#[derive(Clone)]
struct Subscription {
    client_id: Arc<str>,
    background: BackgroundRuntime,
    callback: Callback,
}

impl Keyspace {
    pub fn sweep(&mut self, now: Instant) {
        while let Some((_, key)) = self.by_expiry.first().filter(|first| first.0 <= now) {
            self.delete(&key.clone());
        }
    }

    fn delete(&mut self, key: &str) -> bool {
        self.set_expiry(key, None);
        self.cells.remove(key).is_some()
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

    fn content(&self, key: &str, field: &Option<Vec<u8>>) -> Option<Vec<u8>> {
        self.cells.get(key)?.get(field).cloned()
    }

    fn put(&mut self, key: &str, field: Option<Vec<u8>>, value: Vec<u8>) {
        self.cells
            .entry(key.to_owned())
            .or_default()
            .insert(field, value);
    }

    fn is_stale(&mut self, key: &str, token: Option<u64>) -> bool {
        token.is_some_and(|token| {
            let highest = self.tokens.entry(key.to_owned()).or_default();
            *highest = token.max(*highest);
            token < *highest
        })
    }

    fn write(&mut self, key: &str, write: &Write, now: Instant) -> Answer {
        let former = self.content(key, &write.field);
        let allowed = match &write.when {
            When::Always => true,
            When::Absent => former.is_none(),
            When::Present => former.is_some(),
            When::Equal(expected) => former.as_ref() == Some(expected),
            When::EqualOrAbsent(expected) => former.as_ref().is_none_or(|it| it == expected),
        };
        match (&write.value, self.cells.get_mut(key)) {
            _ if !allowed => {}
            (Some(value), _) => {
                self.put(key, write.field.clone(), value.clone());
                if write.field.is_none() {
                    self.set_expiry(key, write.ttl.map(|ttl| now + ttl));
                }
            }
            (None, Some(cells)) => {
                cells.remove(&write.field);
                if cells.is_empty() {
                    self.delete(key);
                }
            }
            (None, None) => {}
        }
        Answer {
            number: allowed.into(),
            contents: Vec::from_iter(former),
        }
    }

    fn add(&mut self, key: &str, field: &Option<Vec<u8>>, amount: i64) -> Option<i64> {
        let former = match self.content(key, field) {
            Some(text) => str::from_utf8(&text).ok()?.parse().ok()?,
            None => 0,
        };
        let sum = amount.checked_add(former)?;
        self.put(key, field.clone(), sum.to_string().into());
        Some(sum)
    }

    fn access(
        &mut self,
        key: &str,
        shape: Shape,
        access: &Access,
        now: Instant,
    ) -> Result<Answer, Failure> {
        let cells = self.cells.get(key);
        let size = cells.map_or(0, BTreeMap::len);
        if cells.is_some_and(|cells| cells.contains_key(&None) != (shape == Shape::Value)) {
            let problem = "its key holds another kind of data";
            return Err(Failure::new(FailureKind::WrongType, problem));
        }
        Ok(match access {
            Access::Read { token, .. } | Access::Write(Write { token, .. })
                if self.is_stale(key, *token) =>
            {
                Answer::of(Answer::STALE)
            }
            Access::Read { field, .. } => Answer {
                number: 0,
                contents: Vec::from_iter(self.content(key, field)),
            },
            Access::Write(write) => self.write(key, write, now),
            Access::Add { field, amount } => Answer::of(
                self.add(key, field, *amount)
                    .ok_or_else(Failure::not_a_number)?,
            ),
            Access::Entries => {
                let cells = self.cells.get(key).into_iter().flatten();
                let pairs = cells.flat_map(|(field, value)| field.iter().chain([value]));
                Answer {
                    number: 0,
                    contents: pairs.cloned().collect(),
                }
            }
            Access::PutAll(contents) => {
                for pair in contents.chunks_exact(2) {
                    self.put(key, Some(pair[0].clone()), pair[1].clone());
                }
                Answer::default()
            }
            Access::Size => Answer::of(size as i64),
            Access::Delete => Answer::of(self.delete(key)),
            Access::TimeToLive if size == 0 => Answer::of(-2),
            Access::TimeToLive => {
                let left = self.expiries.get(key).map(|expiry| *expiry - now);
                Answer::of(
                    left.as_ref()
                        .map(Duration::as_millis)
                        .map_or(-1, |it| it as i64),
                )
            }
            Access::Expire(_) if size == 0 => Answer::of(false),
            Access::Expire(ttl) => {
                Answer::of(self.set_expiry(key, ttl.map(|ttl| now + ttl)) || ttl.is_some())
            }
        })
    }
}

impl Data for store::Access {
    fn access<'a>(&'a self, key: &'a str, shape: Shape, access: &'a Access) -> Reply<'a, Answer> {
        self.try_request(move |records, now| records.data.access(key, shape, access, now))
    }

    fn publish<'a>(&'a self, topic: &'a str, message: &'a [u8]) -> Reply<'a, u64> {
        self.request(move |records, _| {
            // As on Redis, where a client has one connection for its topics and closes it when it stops.
            let mut clients = HashSet::new();
            for subscription in records.data.subscriptions.of(topic) {
                if !subscription.background.has_stopped() {
                    (subscription.callback)(Signal::Message(message));
                    clients.insert(subscription.client_id);
                }
            }
            clients.len() as u64
        })
    }

    fn subscribe(&self, topic: &str, callback: Callback) -> Watch {
        let subscription = Subscription {
            client_id: self.client_id.clone(),
            background: self.background.clone(),
            callback: callback.clone(),
        };
        let serial = self
            .store
            .with(|records, _| records.data.subscriptions.add(topic, subscription));
        callback(Signal::Confirmed);
        self.until_dropped(topic, move |records, topic| {
            records.data.subscriptions.remove(topic, serial)
        })
    }
}
