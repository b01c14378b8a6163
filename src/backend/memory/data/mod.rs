//! Runs the commands of data objects as `lua/data/batch.lua` does, and delivers messages.

mod hashes;
mod keyspace;
mod lists;
mod map_cache;
mod procedures;
#[cfg(feature = "memory-scripts")]
mod script;
mod sorted_sets;
mod streams;
mod strings;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
pub(super) use keyspace::Keyspace;
use keyspace::{Outcome, count, refused};
use tokio::time::timeout;

use super::store::{Records, StoreClient};
use crate::backend::data::{
    Awaited, Condition, Data, DataCommand, RedisValue, ScanPosition, Target, decimal,
};
use crate::backend::{Reply, Watch};
use crate::failure::Failure;
use crate::glob::Glob;
use crate::listeners::{Callback, Listeners, Signal};
use crate::runtime::BackgroundRuntime;

const LONGEST_WAIT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(super) struct TopicListener {
    client_id: Arc<str>,
    background: BackgroundRuntime,
    callback: Callback,
}

impl Data for StoreClient {
    fn run<'a>(&'a self, key: &'a str, commands: &'a [DataCommand]) -> Reply<'a, Vec<RedisValue>> {
        self.data_request(move |records| {
            let mut replies = Vec::new();
            for command in commands {
                let reply = records.run(key, command)?;
                let stops = command.name == "sample" && matches!(reply, RedisValue::List(_));
                match &command.condition {
                    None => replies.push(reply),
                    Some(condition) if meets(&reply, condition) => {}
                    Some(_) => break,
                }
                if stops {
                    break;
                }
            }
            Ok(replies)
        })
    }

    fn send<'a>(
        &'a self,
        _: &'a [&'a [u8]],
        name: &'static str,
        arguments: &'a [Vec<u8>],
    ) -> Reply<'a, RedisValue> {
        self.data_request(move |records| match name {
            #[cfg(feature = "memory-scripts")]
            "EVAL" => script::eval(records, &slices(arguments)),
            #[cfg(not(feature = "memory-scripts"))]
            "EVAL" => Err(Failure::new(
                crate::failure::FailureKind::Unsupported,
                "scripts on memory:// need the cargo feature `memory-scripts`",
            )),
            _ => records.send(name, &slices(arguments)),
        })
    }

    fn scan<'a>(
        &'a self,
        pattern: &'a str,
        _: ScanPosition,
    ) -> Reply<'a, (Vec<Vec<u8>>, Option<ScanPosition>)> {
        self.try_request(move |records, _| {
            let glob =
                Glob::parse_as_redis(pattern).map_err(|error| refused(&error.to_string()))?;
            let keys = records.keyspace.keys().filter(|key| glob.matches(key));
            Ok((keys.map(|key| key.as_bytes().into()).collect(), None))
        })
    }

    fn wait<'a>(&'a self, key: &'a str, awaited: Awaited) -> BoxFuture<'a, bool> {
        let is_there = move |records: &mut Records| {
            let reply = match &awaited {
                Awaited::Item => records.keyspace.execute("LINDEX", key, &[b"0"]),
                Awaited::EntryAfter(id) => (records.keyspace).execute(
                    "XREAD",
                    key,
                    &[b"COUNT", b"1", b"STREAMS", id.as_bytes()],
                ),
            };
            !records.unavailable && reply.is_ok_and(|it| it != RedisValue::Nil)
        };
        let until_there = async move {
            loop {
                let changed = self.store.data_changed.notified();
                if self.store.with(|records, _| is_there(records)) {
                    return;
                }
                changed.await;
            }
        };
        Box::pin(async move { timeout(LONGEST_WAIT, until_there).await.is_ok() })
    }

    fn subscribe(&self, topic: &str, callback: Callback) -> Watch {
        self.listen(|records| &mut records.topics, topic, callback)
    }

    fn subscribe_to_pattern(&self, pattern: &str, callback: Callback) -> Watch {
        self.listen(|records| &mut records.patterns, pattern, callback)
    }
}

impl StoreClient {
    fn data_request<'a, T>(
        &'a self,
        operation: impl FnOnce(&mut Records) -> Result<T, Failure> + Send + 'a,
    ) -> Reply<'a, T> {
        self.try_request(|records, _| {
            // Those that wake cannot look before the store is unlocked.
            self.store.data_changed.notify_waiters();
            operation(records)
        })
    }

    fn listen(
        &self,
        table: fn(&mut Records) -> &mut Listeners<TopicListener>,
        topic: &str,
        callback: Callback,
    ) -> Watch {
        let listener = TopicListener {
            client_id: self.client_id.clone(),
            background: self.background.clone(),
            callback: callback.clone(),
        };
        let serial = (self.store).with(|records, _| table(records).add(topic, listener));
        callback(Signal::Confirmed);
        self.until_dropped(topic, move |records, topic| {
            table(records).remove(topic, serial)
        })
    }
}

impl Records {
    fn run(&mut self, own_key: &str, command: &DataCommand) -> Outcome {
        let (name, arguments) = (command.name, slices(&command.arguments));
        let key = match &command.target {
            Target::Own => own_key,
            Target::Other(key) => key,
            Target::Several(keys) => {
                if let ("delayed_offer", [channel, ..]) = (name, &arguments[..]) {
                    self.publish(channel, b"");
                }
                return self.keyspace.run_procedure(name, keys, &arguments);
            }
        };
        match (name, &arguments[..]) {
            ("PUBLISH", [message]) => Ok(self.publish(key.as_bytes(), message)),
            ("SET", _) => self.keyspace.set_string(key, &arguments),
            _ => self.keyspace.execute(name, key, &arguments),
        }
    }

    fn send(&mut self, name: &str, arguments: &[&[u8]]) -> Outcome {
        match (name, arguments) {
            ("PUBLISH", [channel, message]) => Ok(self.publish(channel, message)),
            _ => self.keyspace.send(name, arguments),
        }
    }

    /// Counts as Redis does. A client has one connection for its topics and one for each pattern, and closes them when it stops.
    fn publish(&self, channel: &[u8], message: &[u8]) -> RedisValue {
        let channel = String::from_utf8_lossy(channel);
        let matches =
            |pattern: &&String| Glob::parse_as_redis(pattern).is_ok_and(|it| it.matches(&channel));
        let by_pattern = self
            .patterns
            .topics()
            .filter(matches)
            .map(|it| self.patterns.of(it));
        let mut connections = HashSet::new();
        for (index, listeners) in by_pattern.chain([self.topics.of(&channel)]).enumerate() {
            for listener in listeners
                .into_iter()
                .filter(|it| !it.background.has_stopped())
            {
                (listener.callback)(Signal::Message(&channel, message));
                connections.insert((index, listener.client_id));
            }
        }
        count(connections.len())
    }
}

fn slices(arguments: &[Vec<u8>]) -> Vec<&[u8]> {
    arguments.iter().map(Vec::as_slice).collect()
}

fn meets(reply: &RedisValue, condition: &Condition) -> bool {
    use RedisValue::{Bytes, Integer, Nil};
    match (condition, reply) {
        (Condition::Absent | Condition::EqualOrAbsent(_) | Condition::AtMost(_), Nil) => true,
        (Condition::Present, reply) => *reply != Nil,
        (Condition::Equal(expected) | Condition::EqualOrAbsent(expected), Bytes(reply)) => {
            reply == expected
        }
        (Condition::AtMost(limit), Bytes(reply)) => {
            let limit = decimal(limit);
            (reply.len(), reply) <= (limit.len(), &limit)
        }
        (Condition::Within(range), Integer(reply)) => range.contains(reply),
        (Condition::Outside(range), Integer(reply)) => !range.contains(reply),
        _ => false,
    }
}
