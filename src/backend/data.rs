//! What a store must do to carry data objects: run Redis commands, wait for a key, and deliver messages.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use futures_util::TryFutureExt;
use futures_util::future::BoxFuture;

use super::{Reply, Watch};
use crate::failure::Failure;
use crate::listeners::Callback;
pub(crate) use crate::resp::{
    DataWrite, KnownReplicas, RedisValue, ScanPosition, is_together, keys, together,
    unreadable_reply,
};

/// The member that keeps the sorted sets of a map cache in existence while the whole cache has a TTL.
pub(crate) const CACHE_EXPIRE_TAG: &[u8] = b"redisson__expiretag";

pub(crate) trait Data: Send + Sync {
    /// Runs the commands in order, atomically and once, until one fails or a [check](DataCommand::check) does. Returns the
    /// replies of those that ran, except the checks. `SET` fails for a key of another type.
    ///
    /// On Redis they pass through Lua, which takes about 7,000 arguments a command, and rounds an integer reply
    /// above 2^53. Read such a number back as a string.
    fn run<'a>(&'a self, key: &'a str, commands: &'a [DataCommand]) -> Reply<'a, Vec<RedisValue>>;

    /// Like [`Data::run`], and then waits for the replicas as a grant does, unless there are no replies.
    fn run_replicated<'a>(
        &'a self,
        key: &'a str,
        commands: &'a [DataCommand],
        _write: DataWrite,
    ) -> Reply<'a, Replicated> {
        Box::pin(self.run(key, commands).map_ok(|replies| (replies, None)))
    }

    /// Whether a failover could undo what the key's server does.
    fn replicas_of(&self, _key: &str) -> KnownReplicas {
        KnownReplicas::NoneNow
    }

    /// From now on no [`DataWrite::Undoable`] waits for the replicas.
    fn begin_closing(&self) {}

    /// Sends one command as it is, to the server of its `keys`. The driver would take a reply for pub/sub traffic
    /// if that were a list which begins with a user's text.
    fn send<'a>(
        &'a self,
        keys: &'a [&'a [u8]],
        name: &'static str,
        arguments: &'a [Vec<u8>],
    ) -> Reply<'a, RedisValue>;

    /// Some of the keys that match a pattern, and where to go on.
    fn scan<'a>(
        &'a self,
        pattern: &'a str,
        position: ScanPosition,
    ) -> Reply<'a, (Vec<Vec<u8>>, Option<ScanPosition>)>;

    /// Waits for a few seconds at most, and changes nothing. True if it has seen what is awaited.
    fn wait<'a>(&'a self, key: &'a str, awaited: Awaited) -> BoxFuture<'a, bool>;

    /// Delivers what `PUBLISH` sends to the topic. All subscriptions of one client count as one receiver.
    fn subscribe(&self, topic: &str, callback: Callback) -> Watch;

    fn subscribe_to_pattern(&self, pattern: &str, callback: Callback) -> Watch;
}

/// The replies, and why the replicas may lack the commands' writes, if they may.
pub(crate) type Replicated = (Vec<RedisValue>, Option<Failure>);

pub(crate) enum Awaited {
    /// Any item in a list.
    Item,
    /// An entry of a stream, with an id above this.
    EntryAfter(String),
}

/// A Redis command of the form `NAME key arguments...`, or a procedure of `lua/data`.
#[derive(Clone)]
pub(crate) struct DataCommand {
    pub name: &'static str,
    pub target: Target,
    pub arguments: Vec<Vec<u8>>,
    pub condition: Option<Condition>,
}

/// The keys of a command. All those of one request must be in the same hash slot.
#[derive(Clone)]
pub(crate) enum Target {
    /// The object's own key.
    Own,
    Other(String),
    /// Those of a procedure.
    Several(Arc<[String]>),
}

/// What a check demands of a reply. The ranges are for integers, and the others for a string or nil.
#[derive(Clone)]
pub(crate) enum Condition {
    Absent,
    Present,
    Equal(Vec<u8>),
    EqualOrAbsent(Vec<u8>),
    /// It is absent, or a decimal number no higher than this.
    AtMost(u64),
    Within(RangeInclusive<i64>),
    Outside(RangeInclusive<i64>),
}

/// A command on the object's key.
pub(crate) fn command(name: &'static str, arguments: impl Into<Vec<Vec<u8>>>) -> DataCommand {
    DataCommand {
        name,
        target: Target::Own,
        arguments: arguments.into(),
        condition: None,
    }
}

pub(crate) fn procedure(
    name: &'static str,
    keys: Arc<[String]>,
    arguments: impl Into<Vec<Vec<u8>>>,
) -> DataCommand {
    DataCommand {
        target: Target::Several(keys),
        ..command(name, arguments)
    }
}

/// A number as an argument.
pub(crate) fn decimal(number: impl ToString) -> Vec<u8> {
    number.to_string().into()
}

/// What two indexes select of `length` items, as in `LRANGE`: both are included, and a negative one counts from the end.
pub(crate) fn index_range(from: i64, to: i64, length: usize) -> Range<usize> {
    let length = length as i64;
    let place = |index: i64| if index < 0 { index + length } else { index };
    let start = place(from).clamp(0, length);
    start as usize..place(to).saturating_add(1).clamp(start, length) as usize
}

/// The value and the idle time in a map cache's entry, as a 64-bit little-endian server packs them.
pub(crate) fn unpack_cached(stored: &[u8]) -> Option<(&[u8], i64)> {
    let (idle, rest) = stored.split_first_chunk()?;
    let (length, value) = rest.split_first_chunk()?;
    let idle = f64::from_le_bytes(*idle);
    let is_packed =
        u64::from_le_bytes(*length) == value.len() as u64 && idle >= 0.0 && idle.fract() == 0.0;
    is_packed.then_some((value, idle as i64))
}

impl Condition {
    /// That the reply is still this.
    pub fn is(content: Option<Vec<u8>>) -> Self {
        content.map_or(Self::Absent, Self::Equal)
    }
}

impl DataCommand {
    /// The bytes of its arguments and its condition.
    pub fn size(&self) -> usize {
        let expected = match &self.condition {
            Some(Condition::Equal(expected)) => expected.len(),
            _ => 0,
        };
        expected + self.arguments.iter().map(Vec::len).sum::<usize>()
    }

    pub fn on(mut self, key: impl Into<String>) -> Self {
        self.target = Target::Other(key.into());
        self
    }

    /// Makes it a check: the commands after it run only if its reply meets the condition.
    pub fn check(mut self, condition: Condition) -> Self {
        self.condition = Some(condition);
        self
    }
}
