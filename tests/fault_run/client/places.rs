//! The objects of a run, and their names.

use std::time::Duration;

use ferrisson::{Client, RLock};

use crate::history::Mode;

pub const SLOW_LOCKS: usize = 4;
pub const QUEUES: usize = 2;
/// The tasks of a client that remove items. It never has more items of one queue in hand.
pub const TAKERS: usize = 3;
/// Of each semaphore.
pub const PERMITS: u32 = 3;
/// Of each rate limiter.
pub const RATE: u32 = 6;
pub const INTERVAL: Duration = Duration::from_secs(1);

pub fn name_of(lock: usize) -> String {
    format!("lock-{lock}")
}

pub fn queue_names() -> impl Iterator<Item = String> {
    (0..QUEUES).map(|number| Object::QueueHead.name(number))
}

/// Every fourth lock has no tokens, since that takes other paths.
pub fn lock_of(client: &Client, number: usize, fences: bool) -> RLock {
    if fences && number % 4 != 3 {
        client.get_fenced_lock(name_of(number))
    } else {
        client.get_lock(name_of(number))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Object {
    Lock,
    /// Two of the locks.
    Multi,
    Fair,
    ReadWrite,
    Limiter,
    /// A new one for each use, in the client that is never killed.
    Latch,
    Permits,
    /// A plain semaphore of all clients. A killed client takes permits with it, so each kill begins a new one.
    Semaphore,
    /// A plain semaphore of the client that is never killed.
    PrivateSemaphore,
    /// Where items are offered, some through a delayed queue.
    QueueTail,
    /// Where they are removed.
    QueueHead,
}

impl Object {
    /// In a cluster, all share the slot of a slow lock, so that the faults of servers meet them.
    pub fn name(self, number: usize) -> String {
        let kind = match self {
            Self::Lock | Self::Multi => return name_of(number),
            Self::Fair => "fair",
            Self::Limiter => "limiter",
            Self::Latch => "latch",
            Self::ReadWrite => "read-write",
            Self::Permits => "permits",
            Self::Semaphore => "semaphore",
            Self::PrivateSemaphore => "private-semaphore",
            Self::QueueTail | Self::QueueHead => "queue",
        };
        format!("{{{}}}{kind}-{number}", name_of(number % SLOW_LOCKS))
    }
}

/// Where a holder is, and on what terms.
#[derive(Clone)]
pub struct Place {
    pub name: String,
    pub mode: Mode,
    /// Only a holder with a token uses it.
    pub register: usize,
}

impl Place {
    pub fn new(object: Object, number: usize, mode: Mode) -> Self {
        Self {
            name: object.name(number),
            mode,
            register: number,
        }
    }

    pub fn of_lock(number: usize) -> Self {
        Self::new(Object::Lock, number, Mode::Exclusive)
    }
}
