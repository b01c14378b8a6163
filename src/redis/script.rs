//! A batch of operations as one script call, and its reply.

use std::time::Duration;

use bytes::Bytes;
use fred::types::{Resp3Frame, Value};

use super::connection::Connection;
use super::errors;
use crate::failure::Failure;

/// A Lua script that runs batches as `lua/lock/batch.lua` describes.
pub(crate) struct Script {
    source: Bytes,
    digest: Bytes,
}

pub(crate) struct Operation {
    key: Bytes,
    /// In the hash slot of `key`.
    companion: Option<Bytes>,
    arguments: Vec<Bytes>,
    pub(super) timeout: Duration,
}

pub(crate) enum Outcome {
    Done(i64),
    Refused(i64),
    /// A key holds this kind of data, which is not the operation's.
    Foreign(String),
}

pub(super) enum BatchReply {
    /// One for each operation.
    Ran(Vec<Result<Outcome, Failure>>),
    /// The server ran none of it, and said this.
    Refused(String),
}

impl Operation {
    pub fn new(key: &str, timeout: Duration) -> Self {
        Self {
            key: Bytes::copy_from_slice(key.as_bytes()),
            companion: None,
            arguments: Vec::with_capacity(6),
            timeout,
        }
    }

    pub fn key(mut self, companion: String) -> Self {
        self.companion = Some(companion.into());
        self
    }

    pub fn word(mut self, word: &'static str) -> Self {
        self.arguments.push(word.into());
        self
    }

    pub fn text(mut self, text: String) -> Self {
        self.arguments.push(text.into());
        self
    }

    pub fn millis(self, time: Duration) -> Self {
        self.text(time.as_millis().to_string())
    }

    pub fn within(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    pub(super) fn hash_slot(&self) -> u16 {
        fred::util::redis_keyslot(&self.key)
    }

    fn keys(&self) -> impl Iterator<Item = &Bytes> + Clone {
        std::iter::once(&self.key).chain(&self.companion)
    }
}

impl Script {
    pub fn new(parts: &[&str]) -> Self {
        let source = parts.join("\n");
        Self {
            digest: sha1_smol::Sha1::from(&source).digest().to_string().into(),
            source: source.into(),
        }
    }

    /// Calls the script by its digest, and sends its text to a server that does not know it.
    pub(super) async fn run(
        &self,
        connection: &Connection,
        batch: &[Operation],
    ) -> Result<BatchReply, Failure> {
        let mut frame = connection
            .send("EVALSHA", arguments(&self.digest, batch))
            .await?;
        if matches!(&frame, Resp3Frame::SimpleError { data, .. } if data.starts_with("NOSCRIPT")) {
            frame = connection
                .send("EVAL", arguments(&self.source, batch))
                .await?;
        }
        match frame {
            Resp3Frame::SimpleError { data, .. } => Ok(BatchReply::Refused(data.to_string())),
            Resp3Frame::Array { data, .. } if data.len() == 2 * batch.len() => Ok(BatchReply::Ran(
                data.chunks_exact(2)
                    .map(|pair| decode(connection, pair))
                    .collect(),
            )),
            _ => Err(errors::unreadable_reply()),
        }
    }
}

fn arguments(script: &Bytes, batch: &[Operation]) -> Vec<Value> {
    let keys = batch.iter().flat_map(Operation::keys);
    let mut values = Vec::with_capacity(2 + 6 * batch.len());
    values.push(Value::Bytes(script.clone()));
    values.push(Value::Integer(keys.clone().count() as i64));
    let rest = keys.chain(batch.iter().flat_map(|operation| &operation.arguments));
    values.extend(rest.cloned().map(Value::Bytes));
    values
}

/// The statuses are those of `lua/lock/common.lua`.
fn decode(connection: &Connection, pair: &[Resp3Frame]) -> Result<Outcome, Failure> {
    let outcome = match pair {
        [status, value] => match number(status) {
            Some(0) => number(value).map(Outcome::Done),
            Some(1) => number(value).map(Outcome::Refused),
            Some(2) => text(value).map(|data| Outcome::Foreign(data.to_owned())),
            Some(3) => {
                let mut failure = connection.refusal(text(value).unwrap_or("the script failed"));
                // A full or read-only server stops the first write. An ACL may stop a later one.
                failure.maybe_applied = !failure.is_transient();
                return Err(failure);
            }
            _ => None,
        },
        _ => None,
    };
    outcome.ok_or_else(errors::unreadable_reply)
}

fn number(frame: &Resp3Frame) -> Option<i64> {
    match frame {
        Resp3Frame::Number { data, .. } => Some(*data),
        _ => text(frame)?.parse().ok(),
    }
}

fn text(frame: &Resp3Frame) -> Option<&str> {
    match frame {
        Resp3Frame::BlobString { data, .. } | Resp3Frame::SimpleString { data, .. } => {
            str::from_utf8(data).ok()
        }
        _ => None,
    }
}
