//! The plain semaphore, the latch and the rate limiter: counts that have no owners.

pub(crate) mod calls;
pub(crate) mod slot;
