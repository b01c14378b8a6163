//! One end of a queue, as one client uses it.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::ticket::Records;
use crate::backend::data::{Condition, DataCommand, command, decimal};
use crate::data::object::Object;

#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub(in crate::data) enum End {
    Head,
    Tail,
}

pub(super) struct QueueEnd {
    pub object: Arc<Object>,
    pub end: End,
    pub records: Records,
    /// When the queue was due to expire, if the last pop that found items took them all. The server has forgotten it then.
    expiry: Mutex<Option<Instant>>,
}

impl QueueEnd {
    pub fn new(object: Arc<Object>, end: End, client_id: &str) -> Arc<Self> {
        Arc::new(Self {
            records: Records::new(&object.key, end, client_id),
            expiry: Mutex::default(),
            object,
            end,
        })
    }

    /// Takes the reply to a `PTTL` just before a pop that found items.
    pub fn note_pop(&self, time_to_live: i64, took_all: bool) {
        let left = u64::try_from(time_to_live).ok().filter(|_| took_all);
        let clock = &self.object.engine.background;
        *self.expiry.lock() =
            left.and_then(|it| clock.now().checked_add(Duration::from_millis(it)));
    }

    /// What follows a put-back of so many items: a queue that has no others gets its expiry again.
    pub fn restore_expiry(&self, items: usize) -> Vec<DataCommand> {
        let now = self.object.engine.background.now();
        // One that has passed would delete what others offer at this moment.
        let Some(expiry) = self.expiry.lock().filter(|it| *it > now) else {
            return Vec::new();
        };
        let left = expiry - now;
        vec![
            command("LLEN", []).check(Condition::Within(0..=items as i64)),
            command("PEXPIRE", [decimal(left.as_millis() + 1)]),
        ]
    }
}
