//! The requests about a synchronizer that concern no hold.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::PermitId;

/// Each is answered by numbers, where 1 is yes and 0 is no.
#[derive(Clone, Copy)]
pub(crate) enum Command {
    /// The free permits, or a latch's count. The expirable semaphore adds the permits in use.
    Count,
    /// Sets the count, unless the object exists. Answers whether it did.
    TrySet(u32),
    /// As `TrySet`, for a count that expires.
    TrySetFor(u32, Duration),
    /// Adds to the count. A latch that reaches zero is deleted, and never counts below it. A plain semaphore
    /// answers how many clients it has woken. A limiter gets permits back, up to its rate.
    Add(i64),
    /// Answers whether the semaphore exists.
    AddIfExists(u32),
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
    /// Changes the rate and keeps the permits in use, if there is a rate. Answers whether there is.
    UpdateRate(Rate),
    /// Sets the rate unless there is one, and takes permits. Answers nothing if it did, or else the milliseconds until it can.
    TakeWithRate(u32, Rate),
    /// The permits, the interval, whether it is per client, and the keep-alive time or 0. Or nothing if unset. Times are in
    /// milliseconds.
    Rate,
    /// Answers as Redis's `PTTL` does.
    TimeToLive,
    /// Answers whether it changed the time to live.
    Expire(Expiry),
}

impl Command {
    pub fn is_query(self) -> bool {
        matches!(
            self,
            Self::Count | Self::Lease(_) | Self::Rate | Self::TimeToLive
        )
    }
}

/// When a whole object is to go, in milliseconds.
#[derive(Clone, Copy)]
pub(crate) enum Expiry {
    After(u64, When),
    /// Since 1970.
    At(u64),
    Never,
}

/// What a new TTL demands of the present one.
#[derive(Clone, Copy)]
pub(crate) enum When {
    Always,
    Set,
    NotSet,
    Greater,
    Less,
}

impl Expiry {
    /// Whether it applies to an object with no TTL, and the TTLs to which it does.
    pub fn applies_to(self) -> (bool, RangeInclusive<i64>) {
        match self {
            Self::After(_, When::Always) | Self::At(_) => (true, 0..=i64::MAX),
            Self::After(_, When::Set) | Self::Never => (false, 0..=i64::MAX),
            Self::After(_, When::NotSet) => (true, -1..=-1),
            Self::After(millis, When::Greater) => (false, 0..=millis as i64 - 1),
            Self::After(millis, When::Less) => (true, millis as i64 + 1..=i64::MAX),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Rate {
    pub kind: RateType,
    pub permits: u32,
    pub interval: Duration,
    /// For how long the limiter outlasts its last attempt.
    pub keep_alive: Option<Duration>,
}

/// Whose acquisitions a [rate limiter](crate::RRateLimiter) counts together.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum RateType {
    /// Those of all clients.
    Overall,
    /// Those of one client. Each has the whole rate to itself.
    PerClient,
}
