//! The keys and arguments of one operation of a script.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::Write;
use std::ops::Range;
use std::time::Duration;

use bytes::Bytes;
use fred::types::Value;
use smallvec::SmallVec;

use super::message_pack::Packer;
use super::{Outcome, Protocol, Script};
use crate::failure::Failure;
use crate::resp::keys::OwnerField;
use crate::resp::topology::hash_slot;

/// How many bytes of data operations share one argument. A larger operation has one to itself. A value takes 5 bytes or more, so
/// they all fit Lua's stack of 8,000.
const LONGEST_SEQUENCE: usize = 16 << 10;

/// What happens if the primary has done an operation, and the replicas do not acknowledge it.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Replication {
    Ignored,
    /// It fails, with an unknown outcome.
    Required,
    /// As `Required`, for a write that cannot be made to count for only a while.
    Permanent,
    /// As `Permanent`, but it ends in [`Outcome::Unconfirmed`], since a data object needs the replies to undo its commands.
    Reported(DataWrite),
    /// After this time it is answered all the same, and counts for as long as there can be no failover.
    Wanted(Duration),
    /// It is sent again if there is a failover, so it must be harmless at any later time.
    Repeated,
}

/// What a data object does with a write that the replicas do not acknowledge.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum DataWrite {
    /// It leaves it, and tells its caller.
    Final,
    /// It undoes or repeats it, going by a record on the server. To leave time for that, a client that is closing waits for
    /// no replica.
    Undoable,
}

impl Replication {
    /// Whether the reply waits for the replicas.
    pub(crate) fn holds_reply_back(self) -> bool {
        !matches!(self, Self::Ignored | Self::Repeated)
    }

    pub(crate) fn is_permanent(self) -> bool {
        matches!(self, Self::Permanent | Self::Reported(_))
    }

    /// Whether a repeat or an undo relies on a record of the request. Without that it would make or lose permits, or items.
    pub(crate) fn relies_on_a_record(self) -> bool {
        matches!(self, Self::Permanent | Self::Reported(DataWrite::Undoable))
    }

    /// What the caller gets in place of `reply` if the replicas may lack the write.
    pub(crate) fn unconfirmed(
        self,
        reply: Result<Outcome, Failure>,
        cause: &Failure,
    ) -> Result<Outcome, Failure> {
        let cause = cause.clone().with_unknown_outcome();
        match (self, reply) {
            (Self::Reported(_), Ok(Outcome::Data(replies))) => {
                Ok(Outcome::Unconfirmed(Box::new((replies, cause))))
            }
            _ => Err(cause),
        }
    }
}

/// Describes the key that a grant relies on, to judge whether the server could evict it.
#[derive(Clone, Copy)]
pub(crate) enum GrantKey {
    /// It has this TTL.
    Expiring(Duration),
    /// It is a count with no TTL. A reply of two numbers overrides that: the second is its TTL in milliseconds.
    Permanent,
}

/// What the server is asked to run.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub(crate) enum Action {
    Script(&'static Script),
    /// A command of its own. The operation's arguments are all that follows its name, so they repeat its keys.
    Command(&'static str),
}

/// An operation's place among those that leave [together](crate::resp::together).
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Grouping {
    Alone,
    WithNext,
    Last,
}

/// All parts share one buffer, since allocation is most of what a small operation costs. Copying is much of the rest.
#[derive(Clone)]
pub(crate) struct Operation {
    text: Vec<u8>,
    /// Where each part ends: first the keys, then the arguments.
    ends: SmallVec<[u32; 4]>,
    keys: u32,
    pub(crate) action: Action,
    pub(crate) grouping: Grouping,
    pub(crate) timeout: Duration,
    pub(crate) replication: Replication,
    pub(crate) grant_key: Option<GrantKey>,
    pub(crate) redirections: u8,
}

impl Operation {
    pub fn new(
        script: &'static Script,
        key: &str,
        replication: Replication,
        timeout: Duration,
    ) -> Self {
        let (action, key) = (Action::Script(script), key.as_bytes());
        Self {
            replication,
            ..Self::sized(action, key, key.len() + 96, timeout)
        }
    }

    /// One that waits for no replica, with room for `more` bytes after its first key.
    pub fn sized(action: Action, key: &[u8], more: usize, timeout: Duration) -> Self {
        let mut operation = Self {
            text: Vec::with_capacity(key.len() + more),
            ends: SmallVec::new(),
            keys: 1,
            action,
            grouping: Grouping::Alone,
            timeout,
            replication: Replication::Ignored,
            grant_key: None,
            redirections: 0,
        };
        operation.bytes(key);
        operation
    }

    pub fn granting(mut self, key: Option<GrantKey>) -> Self {
        self.grant_key = key;
        self
    }

    /// Keys come before arguments, and share one hash slot.
    pub fn key(&mut self, key: impl Display) -> &mut Self {
        self.keys += 1;
        self.argument(key)
    }

    pub fn key_of_bytes(&mut self, key: &[u8]) -> &mut Self {
        self.keys += 1;
        self.bytes(key)
    }

    /// One argument, which `write` makes of MessagePack.
    pub fn packed(&mut self, write: impl FnOnce(&mut Packer<'_>)) -> &mut Self {
        write(&mut Packer(&mut self.text));
        self.bytes(&[])
    }

    pub fn argument(&mut self, argument: impl Display) -> &mut Self {
        // Writing to a buffer cannot fail.
        let _ = write!(self.text, "{argument}");
        self.bytes(&[])
    }

    pub fn bytes(&mut self, argument: &[u8]) -> &mut Self {
        self.text.extend_from_slice(argument);
        self.ends.push(self.text.len() as u32);
        self
    }

    /// One argument, made of these. It is much faster than formatting.
    pub fn joined<const N: usize>(&mut self, pieces: [&str; N]) -> &mut Self {
        for piece in pieces {
            self.text.extend_from_slice(piece.as_bytes());
        }
        self.bytes(&[])
    }

    pub fn field(&mut self, field: OwnerField<'_>) -> &mut Self {
        field.with_pieces(|pieces| self.joined(pieces))
    }

    pub fn millis(&mut self, time: Duration) -> &mut Self {
        self.joined([itoa::Buffer::new().format(time.as_millis() as u64)])
    }

    pub(crate) fn main_key(&self) -> &[u8] {
        &self.text[self.part(0)]
    }

    pub(crate) fn name(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self.main_key())
    }

    /// Whether its reply counts only with recent facts about the primary's replicas and memory.
    pub(crate) fn depends_on_primary(&self) -> bool {
        self.replication.holds_reply_back() || self.grant_key.is_some()
    }

    pub(crate) fn has_keys_in_several_slots(&self) -> bool {
        let slot = |index| hash_slot(&self.text[self.part(index)]);
        (1..self.keys()).any(|index| slot(index) != slot(0))
    }

    pub(crate) fn has_keys_of(&self, other: &Self) -> bool {
        let is_same = |index| self.text[self.part(index)] == other.text[other.part(index)];
        self.keys == other.keys && (0..self.keys()).all(is_same)
    }

    /// What follows the name of an [`Action::Command`].
    pub(crate) fn command_arguments(&self) -> Vec<Value> {
        let argument = |index| Bytes::copy_from_slice(&self.text[self.part(index)]);
        (self.keys()..self.ends.len())
            .map(argument)
            .map(Value::Bytes)
            .collect()
    }

    fn part(&self, index: usize) -> Range<usize> {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        start as usize..self.ends[index] as usize
    }

    fn keys(&self) -> usize {
        self.keys as usize
    }
}

/// What follows `EVAL` or `EVALSHA` for a batch.
pub(crate) fn eval_arguments(
    script: &Bytes,
    batch: &[Operation],
    protocol: Protocol,
) -> Vec<Value> {
    let new_keys = |(place, operation): (usize, &Operation)| match place.checked_sub(1) {
        Some(before) if protocol == Protocol::Data && operation.has_keys_of(&batch[before]) => 0,
        _ => operation.keys(),
    };
    let new_keys: SmallVec<[usize; 64]> = batch.iter().enumerate().map(new_keys).collect();
    let sum = |size: fn(&Operation) -> usize| batch.iter().map(size).sum::<usize>();
    let mut text = Vec::with_capacity(sum(|it| it.text.len() + 5 * it.ends.len()));
    let mut ends = SmallVec::<[usize; 8]>::with_capacity(sum(|it| it.keys()) + 1);
    for (operation, &new_keys) in batch.iter().zip(&new_keys) {
        for index in 0..new_keys {
            text.extend_from_slice(&operation.text[operation.part(index)]);
            ends.push(text.len());
        }
    }
    let (keys, mut start) = (ends.len(), text.len());
    for (operation, &new_keys) in batch.iter().zip(&new_keys) {
        for index in operation.keys()..operation.ends.len() {
            let argument = &operation.text[operation.part(index)];
            match protocol {
                Protocol::Packed => drop(Packer(&mut text).string(argument)),
                Protocol::Listed => {
                    text.extend_from_slice(argument);
                    ends.push(text.len());
                }
                Protocol::Data => {
                    if text.len() > start && text.len() - start + argument.len() > LONGEST_SEQUENCE
                    {
                        start = text.len();
                        ends.push(start);
                    }
                    Packer(&mut text).number(new_keys);
                    text.extend_from_slice(argument);
                }
            }
        }
    }
    ends.extend((protocol != Protocol::Listed).then_some(text.len()));

    let (text, mut start) = (Bytes::from(text), 0);
    let mut values = Vec::with_capacity(2 + ends.len());
    values.extend([Value::Bytes(script.clone()), Value::Integer(keys as i64)]);
    for end in ends {
        values.push(Value::Bytes(text.slice(start..end)));
        start = end;
    }
    values
}
