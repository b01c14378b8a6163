//! The handle of one lock.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::acquire::{Request, acquire};
use super::engine::Anchor;
use super::guard::LockGuard;
use super::hold::{Hold, LevelHandle};
use super::limits::check_name;
use super::release::{Manner, Parting};
use super::renewal::{Write, confirm};
use super::scope::Caller;
use super::slot::Slot;
use super::tenancy::Tenancy;
use crate::error::{Error, LossReason, Result};
use crate::failure::Failure;
use crate::owner::Owner;

/// A reentrant lock that excludes owners in all processes. Handles of one name and client are
/// interchangeable, and cheap to make and to clone.
///
/// There are three ways to hold it. The first two cannot leak.
///
/// ```
/// # #[tokio::main] async fn main() -> ferrisson::Result<()> {
/// # let client = ferrisson::Client::connect("memory://").await?;
/// let lock = client.get_lock("stock");
///
/// // A guard.
/// let guard = lock.acquire().await?;
/// guard.unlock().await?;
///
/// // A block.
/// let answer = lock.with_lock(async { 6 * 7 }).await?;
///
/// // Redisson's calls, whose owner is the task.
/// lock.lock().await?;
/// lock.unlock().await?;
/// # Ok(()) }
/// ```
///
/// Without a lease, the watchdog renews a hold until it is released. A lease, from 1 ms to 365 days, is
/// never renewed. A `wait` of zero is one attempt, and `Duration::MAX` is no limit.
///
/// # Errors
///
/// Busy is a value, never an error. Any acquisition can fail with:
///
/// - [`Error::Unavailable`] while the backend is away: within `wait` plus the
///   [response timeout](crate::Config::response_timeout), or with no `wait` after the
///   [outage timeout](crate::Config::outage_timeout).
/// - [`Error::Lost`], once, if it would re-enter a watchdog hold that was lost.
/// - [`Error::InvalidArgument`], [`Error::WrongType`], [`Error::Config`] or [`Error::Closed`].
///
/// # Cancel safety
///
/// An acquisition that is dropped leaves no hold behind. An unlock that has been polled is carried out.
#[derive(Clone)]
pub struct RLock {
    pub(super) slot: Arc<Slot>,
    /// Set by [`RLock::owned_by`].
    pub(super) owner: Option<Owner>,
    fenced: bool,
    anchor: Anchor,
}

impl RLock {
    pub(crate) fn new(anchor: Anchor, name: &str, fenced: bool) -> Self {
        Self {
            slot: anchor.slot(name),
            owner: None,
            fenced,
            anchor,
        }
    }

    /// The lock's name.
    pub fn name(&self) -> &str {
        &self.slot.name
    }

    /// The name under which the lock is stored, after the [mapper](crate::Config::name_mapper). Java's
    /// `getRawName()` must give the same.
    pub fn key(&self) -> &str {
        &self.slot.key
    }

    /// A handle whose plain calls act for `owner`, in whatever task they run, like Redisson's
    /// `lockAsync(threadId)`. Its blocks re-enter that owner's hold, and its guards ignore it.
    #[must_use]
    pub fn owned_by(&self, owner: Owner) -> Self {
        Self {
            owner: Some(owner),
            ..self.clone()
        }
    }

    pub(super) fn take(
        &self,
        caller: Caller,
        plain: bool,
        wait: Duration,
        lease: Option<Duration>,
    ) -> impl Future<Output = Result<Option<LevelHandle>>> {
        let fenced = self.fenced;
        acquire(
            &self.slot,
            Request {
                caller,
                lease,
                fenced,
                plain,
                place: None,
            },
            wait,
        )
    }

    fn caller(&self) -> Caller {
        Caller::of(&self.slot, self.owner)
    }
}

/// Unwraps the outcome of a wait without limit, which is never busy.
pub(super) fn granted<T>(lock: &RLock, outcome: Option<T>) -> Result<T> {
    outcome.ok_or_else(|| Error::closed(&lock.slot))
}

/// # Guards
///
/// Each guard is an owner of its own: two always exclude each other, in one task too.
impl RLock {
    /// Waits for the lock.
    pub async fn acquire(&self) -> Result<LockGuard> {
        granted(self, self.guard(Duration::MAX, None).await?)
    }

    /// Waits for the lock, and holds it for `lease` at most.
    pub async fn acquire_with_lease(&self, lease: Duration) -> Result<LockGuard> {
        granted(self, self.guard(Duration::MAX, Some(lease)).await?)
    }

    /// Waits for the lock up to `wait`. `None` if it stays busy.
    pub async fn try_acquire(&self, wait: Duration) -> Result<Option<LockGuard>> {
        self.guard(wait, None).await
    }

    /// Waits for the lock up to `wait`, and holds it for `lease` at most. `None` if it stays busy.
    pub async fn try_acquire_with_lease(
        &self,
        wait: Duration,
        lease: Duration,
    ) -> Result<Option<LockGuard>> {
        self.guard(wait, Some(lease)).await
    }

    async fn guard(&self, wait: Duration, lease: Option<Duration>) -> Result<Option<LockGuard>> {
        let level = self
            .take(Caller::alone(Owner::new()), false, wait, lease)
            .await?;
        Ok(level.map(|level| LockGuard::new(level, self.anchor.clone())))
    }
}

/// # Redisson's calls
///
/// The owner of these *plain* calls is the [scope](Owner::scope) or else the tokio task that first polls
/// them, or the thread where there is no task. They are reentrant.
///
/// Futures that share a task share its holds. An acquisition that starts beside a pending one of the same
/// owner fails with [`Error::SharedOwner`], but one that starts later counts as a re-entry.
impl RLock {
    /// `lock()`: waits for the lock. If it is never unlocked, it is renewed until the client stops.
    pub async fn lock(&self) -> Result<()> {
        self.plain(Duration::MAX, None).await.map(drop)
    }

    /// `lock(lease, unit)`: waits for the lock. Unless it is unlocked, it lasts for `lease`, whatever
    /// becomes of its task or client.
    pub async fn lock_with_lease(&self, lease: Duration) -> Result<()> {
        self.plain(Duration::MAX, Some(lease)).await.map(drop)
    }

    /// `tryLock()`: asks once. False if the lock is busy.
    pub async fn try_lock(&self) -> Result<bool> {
        self.plain(Duration::ZERO, None).await
    }

    /// `tryLock(wait, unit)`: false if the lock stays busy for all of `wait`.
    pub async fn try_lock_for(&self, wait: Duration) -> Result<bool> {
        self.plain(wait, None).await
    }

    /// `tryLock(wait, lease, unit)`: false if the lock stays busy for all of `wait`.
    pub async fn try_lock_with_lease(&self, wait: Duration, lease: Duration) -> Result<bool> {
        self.plain(wait, Some(lease)).await
    }

    async fn plain(&self, wait: Duration, lease: Option<Duration>) -> Result<bool> {
        let level = self.take(self.caller(), true, wait, lease).await?;
        Ok(level.map(LevelHandle::detach).is_some())
    }

    /// `unlock()`: undoes the owner's latest plain acquisition.
    ///
    /// # Errors
    ///
    /// [`Error::NotHeld`] if there is none, and [`Error::Lost`] if its hold has ended.
    /// [`Error::Unavailable`] if the backend stays away: the level is given up all the same, and the
    /// release is retried in the background.
    pub async fn unlock(&self) -> Result<()> {
        check_name(&self.slot)?;
        let (caller, (parting, departure)) = (
            self.caller(),
            Parting::attended(&self.slot, Manner::Patient),
        );
        self.slot.update(|step| step.unlock(&caller, parting))?;
        departure.outcome().await
    }

    /// `forceUnlock()`: frees the lock whoever holds it, and says whether anyone did. A holder in another
    /// client finds out at its next renewal.
    ///
    /// # Errors
    ///
    /// It is never sent twice, so after [`Error::Unavailable`] its outcome is unknown.
    pub async fn force_unlock(&self) -> Result<bool> {
        let caller = self.caller();
        self.prepare_query().await?;
        let local = self
            .slot
            .peek(|state| state.tenancy.as_ref().map(Tenancy::id));
        let forced = self.answer(self.anchor.backend.force_unlock(self.key()).await)?;
        self.slot.update(|step| {
            if let Some(id) = local {
                step.lose(id, LossReason::Removed);
            }
            step.forget_lapses(caller.owner);
            step.entrust_to_scope(&caller);
            step.state.line.ring(step.now);
        });
        Ok(forced)
    }

    /// `isLocked()`: whether anyone holds the lock.
    pub async fn is_locked(&self) -> Result<bool> {
        Ok(self.remain_time_to_live().await?.is_some())
    }

    /// `remainTimeToLive()`: `None` if the lock is free, and `Duration::MAX` if it never expires.
    pub async fn remain_time_to_live(&self) -> Result<Option<Duration>> {
        self.prepare_query().await?;
        self.answer(self.anchor.backend.inspect(self.key()).await)
    }

    /// `isHeldByCurrentThread()`: whether [`hold_count`](Self::hold_count) is above zero.
    pub async fn is_held_by_current_task(&self) -> Result<bool> {
        Ok(self.hold_count().await? > 0)
    }

    /// `getHoldCount()`: how often the owner, and the code around its scope, have entered. If they have,
    /// the backend is asked whether the hold still exists.
    pub async fn hold_count(&self) -> Result<u32> {
        let caller = self.caller();
        // A holder may ask during a shutdown's grace, to see whether it should unlock.
        let Some(hold) = self.hold_of(&caller) else {
            return self.check_open().map(|()| 0);
        };
        self.answer(confirm(&hold, Write::CHECK).await)?;
        let count = self
            .slot
            .valid_tenancy(|tenancy| Some(tenancy.hold_count(&caller)));
        Ok(count.map_or(0, |count| count.try_into().unwrap_or(u32::MAX)))
    }

    /// The hold of the owner or the block that calls, unless it has none or has lost it. It does no I/O.
    pub fn current_hold(&self) -> Option<Hold> {
        self.hold_of(&self.caller())
    }

    fn hold_of(&self, caller: &Caller) -> Option<Hold> {
        self.slot.valid_tenancy(|tenancy| {
            (tenancy.hold_count(caller) > 0).then(|| Hold::new(&self.slot, tenancy))
        })
    }

    fn check_open(&self) -> Result<()> {
        check_name(&self.slot)?;
        if self.anchor.is_closing() {
            return Err(Error::closed(&self.slot));
        }
        Ok(())
    }

    async fn prepare_query(&self) -> Result<()> {
        self.slot.after_releases().await;
        self.check_open()
    }

    fn answer<T>(&self, reply: Result<T, Failure>) -> Result<T> {
        reply.map_err(|failure| failure.to_error(&self.slot))
    }
}

impl fmt::Debug for RLock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RLock")
            .field("name", &self.slot.name)
            .field("fenced", &self.fenced)
            .field("owner", &self.owner)
            .finish()
    }
}
