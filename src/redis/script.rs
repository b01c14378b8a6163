//! A batch of operations as one script call, and its reply.

use bytes::Bytes;
use fred::types::Resp3Frame;

use super::connection::Connection;
use super::errors;
use super::operation::{Operation, eval_arguments};
use crate::failure::Failure;

/// A Lua script that runs batches as `lua/lock/batch.lua` describes.
pub(crate) struct Script {
    source: Bytes,
    digest: Bytes,
}

pub(crate) enum Outcome {
    Done(i64),
    Refused(i64),
    /// A key holds this kind of data, which is not the operation's.
    Foreign(String),
}

pub(super) enum BatchReply {
    /// One for each operation.
    Ran(Vec<Resp3Frame>),
    /// The server ran none of it, and said this.
    Refused(String),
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
        let (mut command, mut script) = ("EVALSHA", &self.digest);
        loop {
            return match connection
                .send(command, eval_arguments(script, batch))
                .await?
            {
                Resp3Frame::SimpleError { data, .. }
                    if data.starts_with("NOSCRIPT") && command != "EVAL" =>
                {
                    (command, script) = ("EVAL", &self.source);
                    continue;
                }
                Resp3Frame::SimpleError { data, .. } => Ok(BatchReply::Refused(data.to_string())),
                Resp3Frame::Array { data, .. } if data.len() == batch.len() => {
                    Ok(BatchReply::Ran(data))
                }
                _ => Err(errors::unreadable_reply()),
            };
        }
    }
}

/// Reads one operation's reply, as `lua/lock/common.lua` describes it.
pub(super) fn decode(connection: &Connection, reply: &Resp3Frame) -> Result<Outcome, Failure> {
    let outcome = match reply {
        Resp3Frame::Array { data, .. } => match (data.first().and_then(text), data.get(1)) {
            (Some("refused"), Some(value)) => number(value).map(Outcome::Refused),
            (Some("foreign"), Some(value)) => {
                text(value).map(|data| Outcome::Foreign(data.to_owned()))
            }
            (Some("failed"), Some(value)) => {
                let mut failure = connection.refusal(text(value).unwrap_or("the script failed"));
                // A full or read-only server stops the first write. An ACL may stop a later one.
                failure.maybe_applied = !failure.is_transient();
                return Err(failure);
            }
            _ => None,
        },
        value => number(value).map(Outcome::Done),
    };
    outcome.ok_or_else(errors::unreadable_reply)
}

fn number(frame: &Resp3Frame) -> Option<i64> {
    match frame {
        Resp3Frame::Number { data, .. } => Some(*data),
        _ => text(frame)?.parse().ok(),
    }
}

pub(super) fn text(frame: &Resp3Frame) -> Option<&str> {
    match frame {
        Resp3Frame::BlobString { data, .. } | Resp3Frame::SimpleString { data, .. } => {
            str::from_utf8(data).ok()
        }
        _ => None,
    }
}
