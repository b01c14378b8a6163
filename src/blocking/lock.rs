//! The locks.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Duration;

use super::executor::{start, wait, wait_within};
use crate::engine::limits::LONGEST_WAIT;
use crate::{Hold, LossReason, Owner, Result};

/// The blocking [`crate::RLock`].
#[derive(Clone, Debug)]
pub struct RLock(pub(super) crate::RLock);

forward!(RLock {
    fn lock() -> ();
    fn lock_with_lease(lease: Duration) -> ();
    fn try_lock() -> bool;
    fn try_lock_for(wait: Duration) -> bool;
    fn try_lock_with_lease(wait: Duration, lease: Duration) -> bool;
    fn unlock() -> ();
    fn force_unlock() -> bool;
    fn is_locked() -> bool;
    fn remain_time_to_live() -> Option<Duration>;
    fn hold_count() -> u32;
    fn get_token() -> Option<u64>;
});

delegate!(RLock {
    fn name() -> &str;
    fn key() -> &str;
});

impl RLock {
    /// Blocks on [`crate::RLock::acquire`]. It is [`WouldDeadlock`](crate::Error::WouldDeadlock) if this thread holds the lock.
    pub fn acquire(&self) -> Result<LockGuard> {
        self.guard(Duration::MAX, self.0.acquire()).map(LockGuard)
    }

    /// Blocks on [`crate::RLock::acquire_with_lease`], or fails as [`acquire`](Self::acquire) does.
    pub fn acquire_with_lease(&self, lease: Duration) -> Result<LockGuard> {
        self.guard(Duration::MAX, self.0.acquire_with_lease(lease))
            .map(LockGuard)
    }

    /// Blocks on [`crate::RLock::try_acquire`].
    pub fn try_acquire(&self, wait: Duration) -> Result<Option<LockGuard>> {
        Ok(self.guard(wait, self.0.try_acquire(wait))?.map(LockGuard))
    }

    /// Blocks on [`crate::RLock::try_acquire_with_lease`].
    pub fn try_acquire_with_lease(
        &self,
        wait: Duration,
        lease: Duration,
    ) -> Result<Option<LockGuard>> {
        Ok(self
            .guard(wait, self.0.try_acquire_with_lease(wait, lease))?
            .map(LockGuard))
    }

    fn guard<T: Send>(
        &self,
        limit: Duration,
        acquire: impl Future<Output = Result<T>> + Send,
    ) -> Result<T> {
        wait(async {
            if limit > LONGEST_WAIT {
                self.0.check_guard_can_come(true)?;
            }
            acquire.await
        })
    }

    /// See [`crate::RLock::owned_by`]. Such an owner's holds outlast the thread.
    #[must_use]
    pub fn owned_by(&self, owner: Owner) -> Self {
        Self(self.0.owned_by(owner))
    }

    /// Blocks on [`crate::RLock::is_held_by_current_task`].
    pub fn is_held_by_current_thread(&self) -> Result<bool> {
        wait(self.0.is_held_by_current_task())
    }

    /// See [`crate::RLock::current_hold`].
    pub fn current_hold(&self) -> Option<Hold> {
        wait(async { self.0.current_hold() })
    }

    /// Java's `lock(); try { work(); } finally { unlock(); }`.
    ///
    /// A closure cannot be stopped. If the lock is lost, it runs to its end and the result is
    /// [`Lost`](crate::Error::Lost), so long work should look at [`current_hold`](Self::current_hold). A
    /// release that meets an outage goes on in the background, and the value is returned.
    pub fn with_lock<T>(&self, work: impl FnOnce() -> T) -> Result<T> {
        self.lock()?;
        self.unlock_after(work)
    }

    /// Like [`with_lock`](Self::with_lock), but `None` if the lock stays busy for all of `wait`. With a `lease`
    /// the lock is not renewed.
    pub fn try_with_lock<T>(
        &self,
        wait: Duration,
        lease: Option<Duration>,
        work: impl FnOnce() -> T,
    ) -> Result<Option<T>> {
        (self.enter(wait, lease)?)
            .then(|| self.unlock_after(work))
            .transpose()
    }

    pub(super) fn enter(&self, wait: Duration, lease: Option<Duration>) -> Result<bool> {
        match lease {
            Some(lease) => self.try_lock_with_lease(wait, lease),
            None => self.try_lock_for(wait),
        }
    }

    fn unlock_after<T>(&self, work: impl FnOnce() -> T) -> Result<T> {
        let outcome = catch_unwind(AssertUnwindSafe(work));
        match (outcome, self.unlock()) {
            (Err(panic), _) => resume_unwind(panic),
            (_, Err(error)) if !error.may_pass() => Err(error),
            (Ok(value), _) => Ok(value),
        }
    }
}

/// The blocking [`crate::LockGuard`].
#[derive(Debug)]
#[must_use = "the lock is released when the guard is dropped"]
pub struct LockGuard(crate::LockGuard);

forward!(LockGuard {
    fn extend(lease: Duration) -> ();
});

delegate!(LockGuard {
    fn is_held() -> bool;
    fn validity() -> Option<crate::Validity>;
    fn token() -> Option<u64>;
});

impl LockGuard {
    /// Blocks on [`crate::LockGuard::unlock`].
    pub fn unlock(self) -> Result<()> {
        wait(self.0.unlock())
    }

    /// Blocks on [`crate::LockGuard::release_after`].
    pub fn release_after(self, delay: Duration) -> Result<()> {
        wait(self.0.release_after(delay))
    }

    /// Blocks on [`crate::LockGuard::lost`] for `time` at most. `None` if the lock is still held then.
    pub fn lost_within(&self, time: Duration) -> Option<LossReason> {
        wait_within(time, self.0.lost())
    }
}

impl Hold {
    /// Blocks on [`lost`](Self::lost) for `time` at most. `None` if the hold is not lost by then.
    ///
    /// # Errors
    ///
    /// Only if the thread that serves [`blocking`](crate::blocking) calls cannot be started.
    pub fn blocking_lost_within(&self, time: Duration) -> Result<Option<LossReason>> {
        start().map(|()| wait_within(time, self.lost()))
    }
}

/// The blocking [`crate::RReadWriteLock`].
#[derive(Clone, Debug)]
pub struct RReadWriteLock(pub(super) crate::RReadWriteLock);

delegate!(RReadWriteLock {
    fn name() -> &str;
    fn read_lock() -> RLock, RLock;
    fn write_lock() -> RLock, RLock;
});
