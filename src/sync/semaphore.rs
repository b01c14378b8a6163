//! The semaphore whose permits have no owners.

use std::fmt;
use std::time::Duration;

use crate::backend::{Command, Kind};
use crate::engine::EngineHandle;
use crate::engine::counter::calls::{Counter, HeldPermits};
use crate::error::Result;
use crate::expiry::ttl_millis;

/// A number of permits that all processes share. Anyone may release one, and those of a process that dies
/// are lost. [`RPermitExpirableSemaphore`](crate::RPermitExpirableSemaphore) gets them back.
///
/// ```
/// # #[tokio::main] async fn main() -> ferrisson::Result<()> {
/// # let client = ferrisson::Client::connect("memory://").await?;
/// let seats = client.get_semaphore("seats");
/// seats.try_set_permits(3).await?;
///
/// let guard = seats.acquire_guard(2).await?;
/// assert_eq!(seats.available_permits().await?, 1);
/// guard.release().await?;
/// # Ok(()) }
/// ```
///
/// # Errors
///
/// An acquisition fails as [a lock's does](crate::RLock#errors). A change is retried through an outage and
/// applied once. If it ends in [`Unavailable`](crate::Error::Unavailable), its outcome is unknown.
///
/// # Cancel safety
///
/// An acquisition that is dropped takes nothing. A change that has been polled may still be carried out, and
/// a release is not withdrawn. Permits that are being given back are offered to the server for 10 minutes with default
/// settings, also after their call has failed.
#[derive(Clone, Debug)]
pub struct RSemaphore(Counter);

impl RSemaphore {
    pub(crate) fn new(engine: &EngineHandle, name: &str) -> Self {
        Self(Counter::new(engine, Kind::Semaphore, name))
    }

    /// The semaphore's name.
    pub fn name(&self) -> &str {
        self.0.name()
    }

    /// Waits for `permits`, and gives them back when the guard is dropped.
    pub async fn acquire_guard(&self, permits: u32) -> Result<SemaphoreGuard> {
        let guard = self.try_acquire_guard(permits, Duration::MAX).await?;
        self.0.granted(guard)
    }

    /// Like [`acquire_guard`](Self::acquire_guard), but `None` if there are too few for all of `wait`.
    pub async fn try_acquire_guard(
        &self,
        permits: u32,
        wait: Duration,
    ) -> Result<Option<SemaphoreGuard>> {
        let taken = self.try_acquire(permits, wait).await?;
        Ok(taken.then(|| SemaphoreGuard(self.0.hold_permits(permits))))
    }

    /// `acquire(permits)`: waits until there are as many, and takes them all at once. A client serves its
    /// waiters in order, except that one for fewer permits may pass one that cannot be served yet.
    pub async fn acquire(&self, permits: u32) -> Result<()> {
        self.try_acquire(permits, Duration::MAX).await.map(drop)
    }

    /// `tryAcquire(permits, wait)`: false if there are too few for all of `wait`. Zero is one attempt.
    pub async fn try_acquire(&self, permits: u32, wait: Duration) -> Result<bool> {
        self.0.take(permits, wait).await
    }

    /// `release(permits)`: adds them, whoever took any.
    pub async fn release(&self, permits: u32) -> Result<()> {
        if permits == 0 {
            return self.0.check_open();
        }
        self.0.give_back(permits).await
    }

    /// `releaseIfExists(permits)`: false, and no change, if the semaphore has been deleted or has expired, or for no permits.
    /// [`release`](Self::release) and a guard would make it anew, with no time to live.
    pub async fn release_if_exists(&self, permits: u32) -> Result<bool> {
        if permits == 0 {
            return self.0.check_open().map(|()| false);
        }
        Ok(self.0.send(Command::AddIfExists(permits))?.await? == [1])
    }

    /// `trySetPermits(permits)`: makes the semaphore. False if it exists, also with no permit left.
    pub async fn try_set_permits(&self, permits: u32) -> Result<bool> {
        self.0.yes_or_no(Command::TrySet(permits)).await
    }

    /// `trySetPermits(permits, ttl)`: makes a semaphore that is deleted after `ttl`. False if it exists.
    pub async fn try_set_permits_with_ttl(&self, permits: u32, ttl: Duration) -> Result<bool> {
        let millis = ttl_millis(ttl).map_err(|problem| self.0.invalid(problem))?;
        let command = Command::TrySetFor(permits, Duration::from_millis(millis));
        self.0.yes_or_no(command).await
    }

    /// `addPermits(permits)`: a negative number takes some away, even if they are in use.
    pub async fn add_permits(&self, permits: i32) -> Result<()> {
        if permits > 0 {
            self.0.check_open()?;
            return self.0.give_back(permits.unsigned_abs()).await;
        }
        self.0.reduce(Command::Add(permits.into())).await.map(drop)
    }

    /// `availablePermits()`: zero if the semaphore does not exist, and negative if more were taken away than
    /// were free.
    pub async fn available_permits(&self) -> Result<i64> {
        self.0.number(Command::Count).await
    }

    /// `drainPermits()`: sets the count to zero, and returns what it was.
    pub async fn drain_permits(&self) -> Result<i64> {
        self.0.reduce(Command::Drain).await
    }

    expiry_methods!(0);

    /// `delete()`: false if the semaphore did not exist.
    pub async fn delete(&self) -> Result<bool> {
        Ok(self.0.reduce(Command::Delete).await? == 1)
    }
}

/// Has permits of an [`RSemaphore`]. Dropping it gives them back in the background.
#[must_use = "the permits are released when the guard is dropped"]
pub struct SemaphoreGuard(HeldPermits);

impl SemaphoreGuard {
    /// Gives the permits back, also if it is cancelled.
    pub async fn release(self) -> Result<()> {
        self.0.give_back().await
    }
}

impl fmt::Debug for SemaphoreGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SemaphoreGuard").finish_non_exhaustive()
    }
}
