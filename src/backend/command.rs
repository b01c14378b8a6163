//! The requests about a synchronizer that concern no hold.

use std::time::Duration;

use super::PermitId;

/// Each is answered by numbers, where 1 is yes and 0 is no.
#[derive(Clone, Copy)]
pub(crate) enum Command {
    /// The free permits, or a latch's count. The expirable semaphore adds the permits in use.
    Count,
    /// Sets the count, unless the object exists. Answers whether it did.
    TrySet(u32),
    /// Adds to the count. A latch that reaches zero is deleted, and never counts below it. A plain semaphore
    /// answers how many clients it has woken.
    Add(i64),
    /// Takes all free permits, and answers how many.
    Drain,
    /// Answers whether the object existed.
    Delete,
    /// Sets the sum of the free permits and those in use.
    SetTotal(u32),
    /// Frees a permit, and answers whether it was in use.
    GiveBack(PermitId),
    /// Answers whether the permit is in use.
    SetLease(PermitId, Duration),
    /// The milliseconds that a permit has left, -1 for no limit, or nothing if it is not in use.
    Lease(PermitId),
    /// Starts afresh with this rate.
    SetRate(Rate),
    /// Sets the rate, unless there is one. Answers whether it did.
    TrySetRate(Rate),
    /// The permits, the interval in milliseconds and whether it is per client, or nothing if unset.
    Rate,
}

impl Command {
    pub fn is_query(self) -> bool {
        matches!(self, Self::Count | Self::Lease(_) | Self::Rate)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Rate {
    pub kind: RateType,
    pub permits: u32,
    pub interval: Duration,
}

/// Whose acquisitions a [rate limiter](crate::RRateLimiter) counts together.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum RateType {
    /// Those of all clients.
    Overall,
    /// Those of one client. Each has the whole rate to itself.
    PerClient,
}
