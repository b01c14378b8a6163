//! A batch of operations as one script call, and its reply.

pub(super) mod message_pack;
pub(super) mod operation;

use std::hash::{Hash, Hasher};
use std::ptr;

use bytes::Bytes;
use fred::types::Resp3Frame;
use tokio::time::Instant;

use crate::config::PubSub;
use crate::failure::Failure;
use crate::resp::connection::Connection;
use crate::resp::errors;
use crate::resp::frames::{RedisValue, number, text, value, values};
use operation::{Action, Operation, eval_arguments};

/// A Lua script that runs batches as a `batch.lua` describes, once for each kind of channel.
pub(crate) struct Script {
    variants: [Variant; 3],
    protocol: Protocol,
}

/// How a script takes its arguments and replies.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Protocol {
    /// As `lua/shared/batch.lua`.
    Listed,
    /// As `lua/lock/quick.lua`.
    Packed,
    /// As `lua/data/batch.lua`.
    Data,
}

struct Variant {
    source: Bytes,
    digest: Bytes,
}

pub(crate) enum Outcome {
    Done(i64),
    /// Has the milliseconds for which it will be refused again, unless a message comes, or -1 for no limit.
    Refused(i64),
    /// A key holds this kind of data, which is not the operation's.
    Foreign(String),
    List(Vec<i64>),
    /// The request arrived outside its time window. Has the server's clock, in milliseconds.
    Clock(i64),
    /// Replies of any form, such as those to a data object's commands.
    Data(Vec<RedisValue>),
    /// A grant or a renewal that a failover could lose, so it counts only until there could be one.
    Unreplicated(Box<Outcome>, Instant),
    /// The replies of [`Outcome::Data`], and why a failover could still undo the commands.
    Unconfirmed(Box<(Vec<RedisValue>, Failure)>),
}

impl Outcome {
    /// The script's own reply, and until when it counts if it is [`Outcome::Unreplicated`].
    pub fn with_limit(self) -> (Self, Option<Instant>) {
        match self {
            Self::Unreplicated(outcome, limit) => (*outcome, Some(limit)),
            outcome => (outcome, None),
        }
    }
}

pub(super) enum BatchReply {
    /// A reply for each operation. It is empty if all replies are 0.
    Ran(Vec<Resp3Frame>),
    /// The server ran none of it, and said this.
    Refused(String),
    /// The server does not know the digest.
    NoScript,
}

#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum By {
    Digest,
    Text,
}

impl Script {
    pub fn new(protocol: Protocol, parts: &[&str]) -> Self {
        let beginnings = [
            include_str!("../../../lua/publish/plain.lua"),
            include_str!("../../../lua/publish/sharded.lua"),
            include_str!("../../../lua/publish/both.lua"),
        ];
        let variants = beginnings.map(|beginning| {
            let source = [&[beginning], parts].concat().join("\n");
            Variant {
                digest: sha1_smol::Sha1::from(&source).digest().to_string().into(),
                source: source.into(),
            }
        });
        Self { variants, protocol }
    }

    pub fn id(&'static self) -> usize {
        ptr::from_ref(self).addr()
    }

    fn variant(&self, channels: PubSub) -> &Variant {
        &self.variants[match channels {
            PubSub::Auto | PubSub::Plain => 0,
            PubSub::Sharded => 1,
            PubSub::Both => 2,
        }]
    }
}

/// Each script is one static.
impl PartialEq for Script {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self, other)
    }
}

impl Eq for Script {}

impl Hash for Script {
    fn hash<H: Hasher>(&self, state: &mut H) {
        ptr::hash(self, state);
    }
}

/// Calls the batch's script, or sends its one command.
pub(super) async fn run(
    connection: &Connection,
    batch: &[Operation],
    by: By,
    channels: PubSub,
    asking: bool,
) -> Result<BatchReply, Failure> {
    let Some(first) = batch.first() else {
        return Ok(BatchReply::Ran(Vec::new()));
    };
    let packed = matches!(first.action, Action::Script(it) if it.protocol == Protocol::Packed);
    let (command, arguments) = match first.action {
        Action::Command(name) => (name, first.command_arguments()),
        Action::Script(script) => {
            let variant = script.variant(channels);
            let (command, name) = match by {
                By::Digest => ("EVALSHA", &variant.digest),
                By::Text => ("EVAL", &variant.source),
            };
            (command, eval_arguments(name, batch, script.protocol))
        }
    };
    let reply = if asking {
        Box::pin(connection.send_asking(command, arguments)).await?
    } else {
        connection.send(command, arguments).await?
    };
    match reply {
        Resp3Frame::SimpleError { data, .. }
            if data.starts_with("NOSCRIPT") && command == "EVALSHA" =>
        {
            Ok(BatchReply::NoScript)
        }
        Resp3Frame::SimpleError { data, .. } if errors::ran_nothing(&data) => {
            Ok(BatchReply::Refused(data.to_string()))
        }
        Resp3Frame::SimpleError { data, .. } => {
            Err(connection.refusal(&data).with_unknown_outcome())
        }
        reply if matches!(first.action, Action::Command(_)) => Ok(BatchReply::Ran(vec![reply])),
        Resp3Frame::Array { data, .. } if data.len() == batch.len() => Ok(BatchReply::Ran(data)),
        Resp3Frame::Number { data, .. } if packed && data == batch.len() as i64 => {
            Ok(BatchReply::Ran(Vec::new()))
        }
        _ => Err(errors::unreadable_reply()),
    }
}

/// Reads one operation's reply, as `lua/lock/common.lua` describes it.
pub(super) fn decode(
    connection: &Connection,
    action: Action,
    reply: &Resp3Frame,
) -> Result<Outcome, Failure> {
    let is_one_value = match action {
        Action::Script(script) => {
            script.protocol == Protocol::Data && !matches!(reply, Resp3Frame::Array { .. })
        }
        Action::Command(_) => true,
    };
    let outcome = match reply {
        _ if is_one_value => value(reply).map(|value| Outcome::Data(vec![value])),
        Resp3Frame::Array { data, .. } => match (data.first().and_then(text), data.get(1)) {
            (Some("refused"), Some(value)) => number(value).map(Outcome::Refused),
            (Some("clock"), Some(value)) => number(value).map(Outcome::Clock),
            (Some("foreign"), Some(value)) => {
                text(value).map(|data| Outcome::Foreign(data.to_owned()))
            }
            (Some("list"), _) => {
                let numbers: Option<_> = data[1..].iter().map(number).collect();
                numbers.map(Outcome::List)
            }
            (Some("data"), _) => values(&data[1..]).map(Outcome::Data),
            (Some("failed"), Some(value)) => {
                let message = text(value).unwrap_or("the script failed");
                let failure = connection.refusal(message);
                return Err(errors::inside_a_script(failure, message));
            }
            _ => None,
        },
        value => number(value).map(Outcome::Done),
    };
    outcome.ok_or_else(errors::unreadable_reply)
}
