//! What a stream's calls give.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use crate::backend::data::RedisValue;
use crate::data::replies::strings;
use crate::error::Error;

/// The place of a message in its stream. As text it is `millis-sequence`.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct StreamMessageId {
    /// By default, the server's clock when the message was added.
    pub millis: u64,
    /// Counts the messages of one millisecond.
    pub sequence: u64,
}

/// One entry of an [`RStream`](crate::RStream).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StreamMessage<K, V> {
    /// Its id.
    pub id: StreamMessageId,
    /// In the order in which they were added. A pending message that has been removed from the stream has none.
    ///
    /// It is a [`Decode`](Error::Decode) error for a bad message, which thus holds up no other and can be acknowledged.
    pub fields: Result<Vec<(K, V)>, Error>,
}

/// A message that a consumer has read and not acknowledged.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct PendingEntry {
    /// The message's id.
    pub id: StreamMessageId,
    /// Who has it now.
    pub consumer: String,
    /// The time since it was last delivered.
    pub idle_time: Duration,
    /// How often it has been delivered.
    pub delivery_count: u64,
}

/// An id, with each field followed by its value.
pub(super) type Encoded = (StreamMessageId, Vec<Vec<u8>>);

impl StreamMessageId {
    /// Comes before every message.
    pub const MIN: Self = Self::new(0, 0);
    /// No message comes after it.
    pub const MAX: Self = Self::new(u64::MAX, u64::MAX);

    /// The id `millis-sequence`.
    pub const fn new(millis: u64, sequence: u64) -> Self {
        Self { millis, sequence }
    }

    /// The least id above this one.
    pub(super) fn next(self) -> Option<Self> {
        match self.sequence.checked_add(1) {
            Some(sequence) => Some(Self::new(self.millis, sequence)),
            None => Some(Self::new(self.millis.checked_add(1)?, 0)),
        }
    }
}

impl fmt::Display for StreamMessageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.millis, self.sequence)
    }
}

impl FromStr for StreamMessageId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (millis, sequence) = text.split_once('-').unwrap_or((text, "0"));
        match (millis.parse(), sequence.parse()) {
            (Ok(millis), Ok(sequence)) => Ok(Self::new(millis, sequence)),
            _ => Err(Error::invalid(
                format_args!("{text:?}"),
                "a message's id is two numbers, such as 1700000000000-0",
            )),
        }
    }
}

pub(super) fn id(reply: RedisValue) -> Option<StreamMessageId> {
    reply.into_text()?.parse().ok()
}

pub(super) fn count(reply: RedisValue) -> Option<u64> {
    reply.as_integer()?.try_into().ok()
}

/// The reply to `XRANGE` or `XCLAIM`. Before Redis 7, that has nil for a claimed message that has been removed.
pub(super) fn messages(reply: RedisValue) -> Option<Vec<Encoded>> {
    let message = |message: RedisValue| match <[_; 2]>::try_from(message.into_list()?).ok()? {
        [place, RedisValue::Nil] => Some((id(place)?, Vec::new())),
        [place, fields] => Some((id(place)?, strings(fields)?)),
    };
    reply
        .into_list()?
        .into_iter()
        .filter(|it| *it != RedisValue::Nil)
        .map(message)
        .collect()
}

/// The reply to `XREAD` or `XREADGROUP` on one stream.
pub(super) fn messages_read(reply: RedisValue) -> Option<Vec<Encoded>> {
    match reply {
        RedisValue::Nil => Some(Vec::new()),
        reply => messages(reply.into_list()?.pop()?.into_list()?.pop()?),
    }
}

pub(super) fn pending_entries(reply: RedisValue) -> Option<Vec<PendingEntry>> {
    let entry = |entry: RedisValue| {
        let [place, consumer, idle, deliveries] = entry.into_list()?.try_into().ok()?;
        Some(PendingEntry {
            id: id(place)?,
            consumer: String::from_utf8_lossy(&consumer.into_bytes()?).into_owned(),
            // It is negative if the server's clock was set back.
            idle_time: Duration::from_millis(count(idle).unwrap_or(0)),
            delivery_count: count(deliveries)?,
        })
    };
    reply.into_list()?.into_iter().map(entry).collect()
}
