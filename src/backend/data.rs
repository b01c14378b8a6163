//! What a store must do to carry data objects.

use std::time::Duration;

use super::{Reply, Watch};
use crate::listeners::Callback;

pub(crate) trait Data: Send + Sync {
    /// Runs one atomic access, once. A key of another shape is left alone.
    fn access<'a>(&'a self, key: &'a str, shape: Shape, access: &'a Access) -> Reply<'a, Answer>;

    /// Returns how many clients got the message. All subscriptions of one client count once.
    fn publish<'a>(&'a self, topic: &'a str, message: &'a [u8]) -> Reply<'a, u64>;

    fn subscribe(&self, topic: &str, callback: Callback) -> Watch;
}

#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Shape {
    Value,
    Map,
}

/// A *cell* is a key's value, or one `field` of its map.
pub(crate) enum Access {
    /// Gives the cell's content, if it has any.
    Read {
        field: Option<Vec<u8>>,
        token: Option<u64>,
    },
    /// Answers 1 if it wrote, and gives the former content.
    Write(Write),
    /// Answers the sum.
    Add {
        field: Option<Vec<u8>>,
        amount: i64,
    },
    /// Gives a map's fields, each followed by its value.
    Entries,
    /// Takes fields, each followed by its value.
    PutAll(Vec<Vec<u8>>),
    Size,
    /// Answers whether the key existed.
    Delete,
    /// Answers the milliseconds left, -1 for no limit, or -2 if there is no key.
    TimeToLive,
    /// Answers whether that changed anything.
    Expire(Option<Duration>),
}

#[derive(Default)]
pub(crate) struct Write {
    pub field: Option<Vec<u8>>,
    /// `None` deletes the cell.
    pub value: Option<Vec<u8>>,
    /// For a value. Otherwise it loses its TTL.
    pub ttl: Option<Duration>,
    pub when: When,
    pub token: Option<u64>,
    /// Whether the former content is wanted. If not, an empty one stands for it.
    pub fetch: bool,
}

#[derive(Default)]
pub(crate) enum When {
    #[default]
    Always,
    Absent,
    Present,
    Equal(Vec<u8>),
    EqualOrAbsent(Vec<u8>),
}

impl Access {
    pub fn is_repeatable(&self) -> bool {
        matches!(
            self,
            Self::Read { .. } | Self::Entries | Self::Size | Self::TimeToLive
        )
    }
}

#[derive(Default)]
pub(crate) struct Answer {
    pub number: i64,
    pub contents: Vec<Vec<u8>>,
}

impl Answer {
    /// The number of an access whose token is below one that the key has seen. It changed nothing.
    pub const STALE: i64 = -1;

    pub fn of(number: impl Into<i64>) -> Self {
        Self {
            number: number.into(),
            contents: Vec::new(),
        }
    }
}
