//! The identity under which locks are held.

use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::{self, ThreadId};

use tokio::task;

/// An identity under which locks are held and re-entered: the counterpart of a Java thread id.
///
/// The plain calls of an [`RLock`](crate::RLock) use the calling task as their owner.
/// [`RLock::owned_by`](crate::RLock::owned_by) names another one, and [`Owner::scope`] gives a future
/// one of its own. An owner is a key inside one client, and is never stored in the backend.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct Owner(Identity);

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
enum Identity {
    Task(task::Id),
    Thread(ThreadId),
    Unique(u64),
    Chosen(i64),
}

impl Owner {
    /// An owner that differs from every other.
    #[expect(clippy::new_without_default, reason = "no two calls give equal values")]
    pub fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(Identity::Unique(NEXT.fetch_add(1, Ordering::Relaxed)))
    }

    /// The owner with this number, like the `threadId` of Redisson's `lockAsync(threadId)`.
    pub fn from_id(id: i64) -> Self {
        Self(Identity::Chosen(id))
    }

    /// The running task, or the thread where there is none.
    pub(crate) fn of_task() -> Self {
        Self(
            task::try_id().map_or_else(|| Identity::Thread(thread::current().id()), Identity::Task),
        )
    }
}
