//! Who holds a lock: tasks, threads, chosen ids, and scopes with what they inherit.

mod caller;
mod detached;
mod identity;
mod scope;

pub(crate) use caller::{Caller, LockKey, ScopedLock};
pub(crate) use detached::detached;
pub use identity::Owner;
pub(crate) use scope::OpenScope;
