//! What lets a client put items back into a queue at most once, whatever is lost or repeated on the way.
//!
//! The server has a record with a number that only rises. A client writes a *ticket* there, and a put-back uses that up in
//! the script that pushes the items. A pop writes its ticket in its own script, so a failover undoes both or neither.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::end::{End, QueueEnd};
use crate::backend::data::{Condition, DataCommand, RedisValue, command, decimal, keys};
use crate::failure::{Failure, FailureKind};

/// The records of one client at one end of a queue. Tickets that are in use together have one each.
pub(super) struct Records {
    /// A record's key is this, and then its index.
    key_start: String,
    indexes: Mutex<Indexes>,
}

#[derive(Default)]
struct Indexes {
    count: usize,
    unused: Vec<usize>,
}

pub(super) struct Ticket {
    pub queue: Arc<QueueEnd>,
    index: usize,
    key: String,
    number: u64,
    /// What the record has once this ticket is used, which is the next ticket.
    next: u64,
}

fn new_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl Records {
    pub fn new(queue_key: &str, end: End, client_id: &str) -> Self {
        let start = keys::prefixed("redisson_request:", queue_key);
        let end = if end == End::Head { "head" } else { "tail" };
        // The names `q` and `{q}` have the same start.
        let form = if queue_key.contains('{') {
            "tagged-"
        } else {
            ""
        };
        Self {
            key_start: format!("{start}:{client_id}:{form}{end}:"),
            indexes: Mutex::default(),
        }
    }
}

impl Ticket {
    pub fn new(queue: &Arc<QueueEnd>) -> Self {
        let mut indexes = queue.records.indexes.lock();
        let index = indexes.unused.pop().unwrap_or(indexes.count);
        indexes.count = indexes.count.max(index + 1);
        Self {
            key: format!("{}{index}", queue.records.key_start),
            queue: queue.clone(),
            number: new_number(),
            next: new_number(),
            index,
        }
    }

    /// Writes it, unless the request is so late that the record has a later one.
    pub fn write(&self) -> [DataCommand; 3] {
        [
            self.get().check(Condition::AtMost(self.number)),
            self.ignore_memory_limit(),
            self.set(self.number),
        ]
    }

    /// Uses it up for `push`, if the record has it. [`Ticket::was_honoured`] reads the replies.
    pub fn spend_on(&self, push: DataCommand) -> [DataCommand; 6] {
        [
            self.get(),
            self.ignore_memory_limit(),
            // A repeat must write too, since `WAIT` covers only what its own connection wrote.
            command("PEXPIRE", [self.life()]).on(&self.key),
            self.get().check(Condition::Equal(decimal(self.number))),
            // It comes first, since only it can fail. The ticket is then unspent.
            push,
            self.set(self.next),
        ]
    }

    /// Whether the push has been made, by this request or by an earlier try.
    pub fn was_honoured(&self, replies: &[RedisValue]) -> bool {
        let found = replies.first().and_then(RedisValue::as_integer);
        found.is_some_and(|it| [self.number, self.next].contains(&(it as u64)))
    }

    /// Turns a ticket that has been spent into the one that this left.
    pub fn advance(&mut self) {
        (self.number, self.next) = (self.next, new_number());
    }

    fn get(&self) -> DataCommand {
        command("GET", []).on(&self.key)
    }

    fn set(&self, number: u64) -> DataCommand {
        command("SET", [decimal(number), "PX".into(), self.life()]).on(&self.key)
    }

    /// A full server allows this, and then the writes after it.
    fn ignore_memory_limit(&self) -> DataCommand {
        command("PERSIST", []).on(&self.key)
    }

    fn life(&self) -> Vec<u8> {
        decimal(self.queue.object.engine.timing.release_life().as_millis())
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.queue.records.indexes.lock().unused.push(self.index);
    }
}

/// The name has no hash slot in common with a record, the user may not write one, or the slot is moving.
pub(super) fn rules_out_a_ticket(failure: &Failure) -> bool {
    matches!(failure.kind, FailureKind::BadArgument | FailureKind::Config)
        || failure.to_string().contains("TRYAGAIN")
}
