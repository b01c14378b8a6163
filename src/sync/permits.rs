//! The semaphore whose permits have ids and expire.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use crate::backend::{Command, PermitId, time_left};
use crate::engine::EngineHandle;
use crate::engine::limits::checked_lease;
use crate::engine::permits::{Permits, Taken};
use crate::error::{LossReason, Result};
use crate::lock::Hold;

/// Each permit is an entry on the server.
const MOST_AT_ONCE: u32 = 10_000;

/// A number of permits that all processes share, and that come back by themselves if their holder dies.
///
/// A permit either has a lease, or is renewed by the watchdog until it is released or its client stops. It
/// is held through a guard, or by an id that any process may release.
///
/// ```
/// # #[tokio::main] async fn main() -> ferrisson::Result<()> {
/// # let client = ferrisson::Client::connect("memory://").await?;
/// let exports = client.get_permit_expirable_semaphore("exports");
/// exports.try_set_permits(4).await?;
///
/// let guard = exports.acquire_guard(1).await?;
/// let id = exports.acquire_with_lease(std::time::Duration::from_secs(10)).await?;
/// assert_eq!(exports.available_permits().await?, 2);
/// exports.release(&id).await?;
/// guard.release().await?;
/// # Ok(()) }
/// ```
///
/// It takes 1 to 10,000 permits at once, all or none. Errors and cancellation are as for
/// [`RSemaphore`](crate::RSemaphore#errors).
#[derive(Clone, Debug)]
pub struct RPermitExpirableSemaphore(Permits);

impl RPermitExpirableSemaphore {
    pub(crate) fn new(engine: &EngineHandle, name: &str) -> Self {
        Self(Permits::new(engine, name))
    }

    /// The semaphore's name.
    pub fn name(&self) -> &str {
        self.0.name()
    }

    async fn take(
        &self,
        permits: u32,
        wait: Duration,
        lease: Option<Duration>,
    ) -> Result<Option<Taken>> {
        if !(1..=MOST_AT_ONCE).contains(&permits) {
            let problem = format!("it gives 1 to {MOST_AT_ONCE} permits at once, not {permits}");
            return Err(self.0.invalid(problem));
        }
        self.0.take(permits, wait, lease).await
    }

    /// Waits for `permits`, which the watchdog renews until the guard is dropped.
    pub async fn acquire_guard(&self, permits: u32) -> Result<PermitGuard> {
        let guard = self.try_acquire_guard(permits, Duration::MAX).await?;
        self.0.granted(guard)
    }

    /// Like [`acquire_guard`](Self::acquire_guard), but `None` if there are too few for all of `wait`.
    pub async fn try_acquire_guard(
        &self,
        permits: u32,
        wait: Duration,
    ) -> Result<Option<PermitGuard>> {
        Ok(self.take(permits, wait, None).await?.map(PermitGuard))
    }

    /// Like [`try_acquire_guard`](Self::try_acquire_guard), but the permits return after `lease` at the latest.
    pub async fn try_acquire_guard_with_lease(
        &self,
        permits: u32,
        wait: Duration,
        lease: Duration,
    ) -> Result<Option<PermitGuard>> {
        Ok(self
            .take(permits, wait, Some(lease))
            .await?
            .map(PermitGuard))
    }

    /// `acquire()`: waits for a permit, and returns its id. The watchdog renews it.
    pub async fn acquire(&self) -> Result<String> {
        self.0.granted(self.try_acquire(Duration::MAX).await?)
    }

    /// `tryAcquire(wait, unit)`: `None` if there is no permit for all of `wait`. Zero is one attempt.
    pub async fn try_acquire(&self, wait: Duration) -> Result<Option<String>> {
        Ok(self.take(1, wait, None).await?.map(|taken| {
            let id = taken.permit(0).to_string();
            // The watchdog keeps it until it is released by its id.
            taken.level.detach();
            id
        }))
    }

    /// `acquire(lease, unit)`: waits for a permit, which returns after `lease` unless it is released.
    pub async fn acquire_with_lease(&self, lease: Duration) -> Result<String> {
        let id = self.try_acquire_with_lease(Duration::MAX, lease).await?;
        self.0.granted(id)
    }

    /// `tryAcquire(wait, lease, unit)`: `None` if there is no permit for all of `wait`.
    pub async fn try_acquire_with_lease(
        &self,
        wait: Duration,
        lease: Duration,
    ) -> Result<Option<String>> {
        let ids = self.try_acquire_many(1, wait, lease).await?;
        Ok(ids.and_then(|mut ids| ids.pop()))
    }

    /// `acquire(permits, lease, unit)`: waits for as many, and returns their ids.
    pub async fn acquire_many(&self, permits: u32, lease: Duration) -> Result<Vec<String>> {
        let ids = self.try_acquire_many(permits, Duration::MAX, lease).await?;
        self.0.granted(ids)
    }

    /// `tryAcquire(permits, wait, lease, unit)`: `None` if there are too few for all of `wait`.
    pub async fn try_acquire_many(
        &self,
        permits: u32,
        wait: Duration,
        lease: Duration,
    ) -> Result<Option<Vec<String>>> {
        Ok(self.take(permits, wait, Some(lease)).await?.map(|taken| {
            let ids = (0..permits).map(|index| taken.permit(index).to_string());
            let ids = ids.collect();
            self.0.stop_keeping(taken.permit(0));
            taken.level.detach();
            ids
        }))
    }

    /// `release(id)`: gives a permit back, whoever took it.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::Error::InvalidArgument) if it is not in use.
    pub async fn release(&self, id: &str) -> Result<()> {
        if self.try_release(id).await? {
            return Ok(());
        }
        let start: String = id.chars().take(40).collect();
        let problem = format!("permit {start:?} has expired, was released, or never existed");
        Err(self.0.invalid(problem))
    }

    /// `tryRelease(id)`: false if the permit is not in use.
    pub async fn try_release(&self, id: &str) -> Result<bool> {
        let Some(permit) = PermitId::parse(id) else {
            return self.0.check_open().map(|()| false);
        };
        match self.0.release_kept(permit).await {
            Some(released) => released,
            None => Ok(self.0.give_back(permit).await?),
        }
    }

    /// `release(ids)`: gives 1 to 10,000 permits back in one step.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::Error::InvalidArgument) if one is not in use. Then none is released.
    pub async fn release_many(&self, ids: impl IntoIterator<Item: AsRef<str>>) -> Result<()> {
        if self.try_release_many(ids).await? {
            return Ok(());
        }
        let problem = "none was released, since one of the permits has expired, was released, or never existed";
        Err(self.0.invalid(problem))
    }

    /// `tryRelease(ids)`: false, and no change, if one of the permits is not in use. An id that comes twice counts once.
    pub async fn try_release_many(&self, ids: impl IntoIterator<Item: AsRef<str>>) -> Result<bool> {
        let Some(permits) = parse_all(ids) else {
            return self.0.check_open().map(|()| false);
        };
        let count = permits.len();
        if !(1..=MOST_AT_ONCE as usize).contains(&count) {
            let problem = format!("it takes 1 to {MOST_AT_ONCE} permits back at once, not {count}");
            return Err(self.0.invalid(problem));
        }
        self.0.give_back_all(permits.into_iter().collect()).await
    }

    /// `updateLeaseTime(id, lease, unit)`: makes a permit end `lease` from now. This client's watchdog no
    /// longer renews it, even if this fails. False if it is not in use.
    pub async fn update_lease_time(&self, id: &str, lease: Duration) -> Result<bool> {
        let lease = checked_lease(&self.0.slot, lease)?;
        let Some(permit) = PermitId::parse(id) else {
            return self.0.check_open().map(|()| false);
        };
        self.0.stop_keeping(permit);
        self.0.yes_or_no(Command::SetLease(permit, lease)).await
    }

    /// `getLeaseTime(id)`: `None` if the permit is not in use, and `Duration::MAX` if it never expires.
    pub async fn get_lease_time(&self, id: &str) -> Result<Option<Duration>> {
        let Some(permit) = PermitId::parse(id) else {
            return self.0.check_open().map(|()| None);
        };
        let left = self.0.ask(Command::Lease(permit)).await?;
        Ok(left.first().copied().map(time_left))
    }

    /// `availablePermits()`: negative if more were taken away than were free.
    pub async fn available_permits(&self) -> Result<i64> {
        self.0.number(Command::Count).await
    }

    /// `acquiredPermits()`: how many are in use.
    pub async fn acquired_permits(&self) -> Result<i64> {
        Ok(self.0.ask(Command::Count).await?.iter().skip(1).sum())
    }

    /// `getPermits()`: the free permits and those in use.
    pub async fn get_permits(&self) -> Result<i64> {
        Ok(self.0.ask(Command::Count).await?.iter().sum())
    }

    /// `trySetPermits(permits)`: makes the semaphore. False if it exists.
    pub async fn try_set_permits(&self, permits: u32) -> Result<bool> {
        self.0.yes_or_no(Command::TrySet(permits)).await
    }

    /// `setPermits(permits)`: sets the sum of the free permits and those in use.
    pub async fn set_permits(&self, permits: u32) -> Result<()> {
        self.0.ask(Command::SetTotal(permits)).await.map(drop)
    }

    /// `addPermits(permits)`: a negative number takes some away.
    pub async fn add_permits(&self, permits: i32) -> Result<()> {
        self.0.ask(Command::Add(permits.into())).await.map(drop)
    }

    expiry_methods!(0);

    /// `delete()`: removes the semaphore and the permits in use. False if it did not exist.
    pub async fn delete(&self) -> Result<bool> {
        self.0.yes_or_no(Command::Delete).await
    }
}

fn parse_all(ids: impl IntoIterator<Item: AsRef<str>>) -> Option<BTreeSet<PermitId>> {
    ids.into_iter()
        .map(|id| PermitId::parse(id.as_ref()))
        .collect()
}

/// Has permits of an [`RPermitExpirableSemaphore`]. Dropping it gives them back in the background.
#[must_use = "the permits are released when the guard is dropped"]
pub struct PermitGuard(Taken);

impl PermitGuard {
    fn hold(&self) -> Hold {
        Hold::of([self.0.level.hold.clone()])
    }

    /// Gives the permits back. It fails as [`LockGuard::unlock`](crate::LockGuard::unlock) does.
    pub async fn release(self) -> Result<()> {
        self.0.release().await
    }

    /// See [`LockGuard::release_after`](crate::LockGuard::release_after). On ZooKeeper any delay is
    /// [`Unsupported`](crate::Error::Unsupported): the permits stay in use for it only if this client runs that long.
    pub async fn release_after(self, delay: Duration) -> Result<()> {
        self.0.release_after(delay).await
    }

    /// See [`LockGuard::extend`](crate::LockGuard::extend).
    pub async fn extend(&self, lease: Duration) -> Result<()> {
        self.0.extend(lease).await
    }

    /// See [`LockGuard::validity`](crate::LockGuard::validity).
    pub fn validity(&self) -> Option<crate::Validity> {
        self.hold().validity()
    }

    /// See [`Hold::is_held`](crate::Hold::is_held).
    pub fn is_held(&self) -> bool {
        self.hold().is_held()
    }

    /// See [`Hold::lost`](crate::Hold::lost).
    pub async fn lost(&self) -> LossReason {
        self.hold().lost().await
    }
}

impl fmt::Debug for PermitGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PermitGuard").field(&self.hold()).finish()
    }
}
