//! The synchronizers.

use std::time::Duration;

use super::executor::wait;
use crate::{RateDecision, RateLimiterConfig, RateType, Result};

macro_rules! synchronizers {
    ($($type:ident),+) => {
        $(
            #[doc = concat!("The blocking [`crate::", stringify!($type), "`].")]
            #[derive(Clone, Debug)]
            pub struct $type(pub(super) crate::$type);
        )+
    };
}

synchronizers!(
    RSemaphore,
    RPermitExpirableSemaphore,
    RCountDownLatch,
    RRateLimiter
);

key_methods!(RSemaphore, RPermitExpirableSemaphore, RRateLimiter);

forward!(RSemaphore {
    fn acquire_guard(permits: u32) -> SemaphoreGuard, SemaphoreGuard;
    fn try_acquire_guard(permits: u32, wait: Duration) -> Option<SemaphoreGuard>, |it| it.map(SemaphoreGuard);
    fn acquire(permits: u32) -> ();
    fn try_acquire(permits: u32, wait: Duration) -> bool;
    fn release(permits: u32) -> ();
    fn try_set_permits(permits: u32) -> bool;
    fn add_permits(permits: i32) -> ();
    fn available_permits() -> i64;
    fn release_if_exists(permits: u32) -> bool;
    fn try_set_permits_with_ttl(permits: u32, ttl: Duration) -> bool;
    fn drain_permits() -> i64;
});

forward!(RPermitExpirableSemaphore {
    fn acquire_guard(permits: u32) -> PermitGuard, PermitGuard;
    fn try_acquire_guard(permits: u32, wait: Duration) -> Option<PermitGuard>, |it| it.map(PermitGuard);
    fn try_acquire_guard_with_lease(permits: u32, wait: Duration, lease: Duration) -> Option<PermitGuard>, |it| it.map(PermitGuard);
    fn acquire() -> String;
    fn try_acquire(wait: Duration) -> Option<String>;
    fn acquire_with_lease(lease: Duration) -> String;
    fn try_acquire_with_lease(wait: Duration, lease: Duration) -> Option<String>;
    fn acquire_many(permits: u32, lease: Duration) -> Vec<String>;
    fn try_acquire_many(permits: u32, wait: Duration, lease: Duration) -> Option<Vec<String>>;
    fn release(id: &str) -> ();
    fn try_release(id: &str) -> bool;
    fn release_many(ids: impl IntoIterator<Item: AsRef<str>> + Send) -> ();
    fn try_release_many(ids: impl IntoIterator<Item: AsRef<str>> + Send) -> bool;
    fn update_lease_time(id: &str, lease: Duration) -> bool;
    fn get_lease_time(id: &str) -> Option<Duration>;
    fn available_permits() -> i64;
    fn acquired_permits() -> i64;
    fn get_permits() -> i64;
    fn try_set_permits(permits: u32) -> bool;
    fn set_permits(permits: u32) -> ();
    fn add_permits(permits: i32) -> ();
});

delegate!(RCountDownLatch {
    fn name() -> &str;
});

forward!(RCountDownLatch {
    fn is_exists() -> bool;
    fn delete() -> bool;
    fn try_set_count(count: u32) -> bool;
    fn count_down() -> ();
    fn get_count() -> u64;
    fn wait() -> ();
    fn wait_for(wait: Duration) -> bool;
});

forward!(RRateLimiter {
    fn try_set_rate(rate_type: RateType, rate: u32, interval: Duration) -> bool;
    fn set_rate(rate_type: RateType, rate: u32, interval: Duration) -> ();
    fn acquire(permits: u32) -> ();
    fn try_acquire(permits: u32, wait: Duration) -> bool;
    fn update_rate(rate_type: RateType, rate: u32, interval: Duration) -> bool;
    fn try_set_rate_with_keep_alive(rate_type: RateType, rate: u32, interval: Duration, keep_alive: Duration) -> bool;
    fn set_rate_with_keep_alive(rate_type: RateType, rate: u32, interval: Duration, keep_alive: Duration) -> ();
    fn update_rate_with_keep_alive(rate_type: RateType, rate: u32, interval: Duration, keep_alive: Duration) -> bool;
    fn try_acquire_with_rate(permits: u32, rate: u32, interval: Duration) -> RateDecision;
    fn release(permits: u32) -> ();
    fn available_permits() -> u64;
    fn get_config() -> Option<RateLimiterConfig>;
});

/// The blocking [`crate::SemaphoreGuard`].
#[derive(Debug)]
#[must_use = "the permits are released when the guard is dropped"]
pub struct SemaphoreGuard(crate::SemaphoreGuard);

impl SemaphoreGuard {
    /// Blocks on [`crate::SemaphoreGuard::release`].
    pub fn release(self) -> Result<()> {
        wait(self.0.release())
    }
}

/// The blocking [`crate::PermitGuard`].
#[derive(Debug)]
#[must_use = "the permits are released when the guard is dropped"]
pub struct PermitGuard(crate::PermitGuard);

impl PermitGuard {
    /// Blocks on [`crate::PermitGuard::release`].
    pub fn release(self) -> Result<()> {
        wait(self.0.release())
    }

    /// Blocks on [`crate::PermitGuard::lost`] for `time` at most. `None` if the permits are still held then.
    pub fn lost_within(&self, time: Duration) -> Option<crate::LossReason> {
        super::executor::wait_within(time, self.0.lost())
    }

    /// Blocks on [`crate::PermitGuard::release_after`].
    pub fn release_after(self, delay: Duration) -> Result<()> {
        wait(self.0.release_after(delay))
    }

    /// Blocks on [`crate::PermitGuard::extend`].
    pub fn extend(&self, lease: Duration) -> Result<()> {
        wait(self.0.extend(lease))
    }

    /// See [`crate::PermitGuard::validity`].
    pub fn validity(&self) -> Option<crate::Validity> {
        self.0.validity()
    }

    /// See [`crate::PermitGuard::is_held`].
    pub fn is_held(&self) -> bool {
        self.0.is_held()
    }
}
