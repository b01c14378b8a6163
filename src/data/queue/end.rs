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
    /// When the queue was due to expire at the last pop that found an item. The server forgets that with the last item.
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

    /// Takes the reply to a `PTTL` just before a pop.
    pub fn note_time_to_live(&self, millis: i64) {
        let left = u64::try_from(millis).ok().map(Duration::from_millis);
        let clock = &self.object.engine.background;
        *self.expiry.lock() = left.and_then(|it| clock.now().checked_add(it));
    }

    /// What follows a put-back of so many items: a queue that has no others gets its expiry again.
    pub fn restore_expiry(&self, items: usize) -> Vec<DataCommand> {
        let Some(expiry) = *self.expiry.lock() else {
            return Vec::new();
        };
        let left = expiry - self.object.engine.background.now();
        vec![
            command("LLEN", []).check(Condition::Within(0..=items as i64)),
            command("PEXPIRE", [decimal(left.as_millis() + 1)]),
        ]
    }
}
