//! Giving up levels: a lower count, a release, or a hand-over to the next local waiter.

pub(crate) mod call;
pub(crate) mod job;
pub(crate) mod pending;
pub(crate) mod scopes;
