//! Buckets, counters, maps and topics: plain strings, hashes and channels.

use std::sync::LazyLock;
use std::time::Duration;

use futures_util::{FutureExt, TryFutureExt};

use super::call::framed;
use super::session::{Session, wrong_type};
use crate::backend::data::{Access, Answer, Data, Shape, When, Write};
use crate::backend::{Reply, Watch};
use crate::failure::Failure;
use crate::listeners::Callback;
use crate::resp::{Operation, Outcome, Replication, Script, keys, unreadable_reply};

static SCRIPT: LazyLock<Script> = script!["data/cell", "data/whole", "data/topic"];

impl Session {
    fn send(
        &self,
        word: &str,
        key: &str,
        companions: &[String],
        arguments: &[&[u8]],
        wanted: &'static str,
    ) -> impl Future<Output = Result<Answer, Failure>> + use<> {
        let timeout = self.timing.response_timeout;
        let operation = Operation::new(&SCRIPT, key, Replication::Ignored, timeout);
        self.redis
            .run(framed(operation, word, companions, arguments))
            .map(move |outcome| match outcome? {
                Outcome::Data(number, contents) => Ok(Answer { number, contents }),
                Outcome::Foreign(what) if what == "not a number" => Err(Failure::not_a_number()),
                Outcome::Foreign(what) => Err(wrong_type("", &what, wanted)),
                _ => Err(unreadable_reply()),
            })
    }
}

impl Data for Session {
    fn access<'a>(&'a self, key: &'a str, shape: Shape, access: &'a Access) -> Reply<'a, Answer> {
        let (shape, wanted) = match shape {
            Shape::Value => ("string", "a single value"),
            Shape::Map => ("hash", "a map"),
        };
        let send = |word, arguments: &[&[u8]]| -> Reply<'a, Answer> {
            let fence = keys::prefixed("redisson_bucket_token:", key);
            let arguments = [&[shape.as_bytes()], arguments].concat();
            Box::pin(self.send(word, key, &[fence], &arguments, wanted))
        };
        match access {
            Access::Read { field, token } => send("read", &[or_empty(field), &decimal(*token)]),
            Access::Write(write) => {
                let Write { field, value, .. } = write;
                let (when, expected): (&[u8], &[u8]) = match &write.when {
                    When::Always => (b"always", b""),
                    When::Absent => (b"absent", b""),
                    When::Present => (b"present", b""),
                    When::Equal(expected) => (b"equal", expected),
                    When::EqualOrAbsent(expected) => (b"equal or absent", expected),
                };
                let action: &[u8] = if value.is_some() { b"set" } else { b"delete" };
                let (token, ttl) = (decimal(write.token), millis(write.ttl));
                let (field, value) = (or_empty(field), or_empty(value));
                let fetch = if write.fetch { b"1" } else { b"0" };
                send(
                    "write",
                    &[field, &token, action, value, &ttl, when, expected, fetch],
                )
            }
            Access::Add { field, amount } => {
                send("add", &[or_empty(field), &decimal(Some(amount))])
            }
            Access::Entries => send("entries", &[]),
            Access::PutAll(contents) => send(
                "put_all",
                &Vec::from_iter(contents.iter().map(Vec::as_slice)),
            ),
            Access::Size => send("size", &[]),
            Access::Delete => send("delete", &[]),
            Access::TimeToLive => send("time_to_live", &[]),
            Access::Expire(ttl) => send("expire", &[&millis(*ttl)]),
        }
    }

    fn publish<'a>(&'a self, topic: &'a str, message: &'a [u8]) -> Reply<'a, u64> {
        let published = self.send("publish", topic, &[], &[message], "a topic");
        Box::pin(published.map_ok(|answer| answer.number.try_into().unwrap_or(0)))
    }

    fn subscribe(&self, topic: &str, callback: Callback) -> Watch {
        Box::new(self.redis.subscribe_to_topic(topic.to_owned(), callback))
    }
}

fn or_empty(content: &Option<Vec<u8>>) -> &[u8] {
    content.as_deref().unwrap_or_default()
}

fn decimal(number: Option<impl ToString>) -> Vec<u8> {
    number.map(|it| it.to_string()).unwrap_or_default().into()
}

fn millis(time: Option<Duration>) -> Vec<u8> {
    decimal(time.map(|time| time.as_millis()))
}
