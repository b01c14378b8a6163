//! Runs the commands of data objects as `lua/data/commands.lua` does, and delivers messages.

use std::collections::HashSet;
use std::sync::Arc;

use super::store::StoreClient;
use crate::backend::data::{Condition, Data, DataCommand, KeyType, RedisValue, decimal};
use crate::backend::{Reply, Watch};
use crate::failure::{Failure, FailureKind};
use crate::listeners::{Callback, Signal};
use crate::runtime::BackgroundRuntime;

#[derive(Clone)]
pub(super) struct TopicListener {
    client_id: Arc<str>,
    background: BackgroundRuntime,
    callback: Callback,
}

impl Data for StoreClient {
    fn run<'a>(
        &'a self,
        key: &'a str,
        key_type: Option<KeyType>,
        commands: &'a [DataCommand],
    ) -> Reply<'a, Vec<RedisValue>> {
        self.try_request(move |records, now| {
            let types = key_type.zip(records.keyspace.type_of(key));
            if types.is_some_and(|(wanted, found)| wanted.name != found) {
                let problem = "its key holds another kind of data";
                return Err(Failure::new(FailureKind::WrongType, problem));
            }
            let mut replies = Vec::new();
            for command in commands {
                let key = command.companion.as_deref().unwrap_or(key);
                let reply = match (command.name, &command.arguments[..]) {
                    ("PUBLISH", [message]) => publish(records.topics.of(key), message),
                    (name, arguments) => records.keyspace.execute(name, key, arguments, now)?,
                };
                match &command.condition {
                    None => replies.push(reply),
                    Some(condition) if meets(&reply, condition) => {}
                    Some(_) => break,
                }
            }
            Ok(replies)
        })
    }

    fn subscribe(&self, topic: &str, callback: Callback) -> Watch {
        let listener = TopicListener {
            client_id: self.client_id.clone(),
            background: self.background.clone(),
            callback: callback.clone(),
        };
        let serial = (self.store).with(|records, _| records.topics.add(topic, listener));
        callback(Signal::Confirmed);
        self.until_dropped(topic, move |records, topic| {
            records.topics.remove(topic, serial)
        })
    }
}

fn meets(reply: &RedisValue, condition: &Condition) -> bool {
    let RedisValue::Bytes(reply) = reply else {
        return !matches!(condition, Condition::Present | Condition::Equal(_));
    };
    match condition {
        Condition::Absent => false,
        Condition::Present => true,
        Condition::Equal(expected) | Condition::EqualOrAbsent(expected) => reply == expected,
        Condition::AtMost(limit) => {
            let limit = decimal(limit);
            (reply.len(), reply) <= (limit.len(), &limit)
        }
    }
}

/// Counts as Redis does, where a client has one connection for its topics and closes it when it stops.
fn publish(listeners: Vec<TopicListener>, message: &[u8]) -> RedisValue {
    let mut clients = HashSet::new();
    for listener in listeners {
        if !listener.background.has_stopped() {
            (listener.callback)(Signal::Message(message));
            clients.insert(listener.client_id);
        }
    }
    RedisValue::Integer(clients.len() as i64)
}
