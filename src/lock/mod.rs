//! The public handles of locks. The [engine](crate::engine) does their work.

mod block;
mod guard;
mod hold;
mod kinds;
mod read_write;
mod rlock;
mod to_end;

pub use guard::LockGuard;
pub use hold::Hold;
pub use read_write::RReadWriteLock;
pub use rlock::RLock;
pub use to_end::Completed;
