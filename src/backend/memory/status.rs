//! A look at a lock of any kind.

use tokio::time::Instant;

use super::store::Records;
use crate::backend::{Kind, LockHolder, LockKind, LockStatus};

impl Records {
    pub fn held_keys(&self) -> Vec<String> {
        let keys = self.locks.names().chain(self.readers.names());
        keys.map(str::to_owned).collect()
    }

    pub fn status(&self, key: &str, now: Instant) -> LockStatus {
        let mut status = LockStatus::free(key);
        for (table, is_reader) in [(&self.locks, false), (&self.readers, true)] {
            for lease in table.of(key) {
                let holder = LockHolder::uncounted(format!("hold {}", lease.id), is_reader);
                status.holders.push(holder);
                status.time_to_live = status.time_to_live.max(Some(lease.expiry - now));
            }
        }
        status.kind = match self.queues.kinds(key).next() {
            _ if self.readers.count(key) > 0 => LockKind::ReadWrite,
            Some(Kind::Read | Kind::Write) => LockKind::ReadWrite,
            Some(_) => LockKind::Fair,
            None => LockKind::Ordinary,
        };
        status.waiters = Some(match status.kind {
            LockKind::Ordinary => self.listeners.of(key).len(),
            _ => self.queues.kinds(key).count(),
        });
        status
    }
}
