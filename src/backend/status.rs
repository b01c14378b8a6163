//! What a backend can tell about a lock, whoever holds it.

use std::time::Duration;

/// A lock as its backend had it at one moment, from [`Client::lock_status`](crate::Client::lock_status).
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct LockStatus {
    /// The name under which it is stored, after the [mapper](crate::Config::name_mapper).
    pub key: String,
    /// What its holders and waiters show it to be.
    pub kind: LockKind,
    /// Empty if it is free. A writer comes before its own read hold.
    pub holders: Vec<LockHolder>,
    /// `None` if it is free, and on ZooKeeper, which stores no expiry. `Duration::MAX` if it never expires.
    pub time_to_live: Option<Duration>,
    /// Where waiters queue (fair locks, ZooKeeper), how many do. Otherwise how many clients listen for its
    /// release, each with one waiter or more. `None` on MySQL, and where Redis refuses to tell.
    pub waiters: Option<usize>,
}

/// The kinds of lock that a backend can tell apart.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum LockKind {
    /// The ordinary lock, or one that looks the same: a fenced lock, or a fair lock for which nobody waits.
    Ordinary,
    /// A fair lock with a queue.
    Fair,
    /// A read/write lock.
    ReadWrite,
}

/// One hold in a [`LockStatus`].
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct LockHolder {
    /// On Redis and MySQL the [client's id](crate::Client::id), a colon, and a number such as Java's thread
    /// id. On ZooKeeper the name of its node, and the address that Curator writes there. Any client can
    /// store any text, so escape it for a terminal.
    pub owner: String,
    /// How often it has entered. Only Redis stores that.
    pub count: Option<u64>,
    /// Whether it holds the read side of a read/write lock.
    pub is_reader: bool,
}

impl LockStatus {
    /// With nothing known of its waiters.
    pub(super) fn free(key: &str) -> Self {
        Self {
            key: key.to_owned(),
            kind: LockKind::Ordinary,
            holders: Vec::new(),
            time_to_live: None,
            waiters: None,
        }
    }

    /// Whether anyone holds it.
    pub fn is_locked(&self) -> bool {
        !self.holders.is_empty()
    }
}

impl LockHolder {
    pub(super) fn uncounted(owner: String, is_reader: bool) -> Self {
        Self {
            owner,
            count: None,
            is_reader,
        }
    }
}
