//! The handle of one lock.

use std::fmt;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures_util::TryFutureExt;
use futures_util::future::{BoxFuture, join_all};
use smallvec::smallvec;

use super::guard::LockGuard;
use super::hold::Hold;
use crate::backend::Kind;
use crate::engine::EngineHandle;
use crate::engine::acquire::call::acquire;
use crate::engine::limits::LONGEST_WAIT;
use crate::engine::member::Member;
use crate::engine::meter::Meter;
use crate::engine::multi::MultiLock;
use crate::engine::release::call::{Levels, ReleaseOutcome};
use crate::error::{Error, Result};
use crate::owner::{Caller, OpenScope, Owner};

/// A lock of any kind, which excludes owners in all processes. Handles of one name, kind and client are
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
/// // A block, which a lost lock stops. With `run_to_end` it would not.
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
///   [outage timeout](crate::Config::outage_timeout). Also if a multi-lock's members keep ending before the
///   last is taken.
/// - [`Error::NotReplicated`] within the same times, while Redis's replicas acknowledge no grant.
/// - [`Error::Lost`], once, if it would re-enter a watchdog hold that was lost.
/// - [`Error::WouldDeadlock`] if it would wait for the caller's own hold.
/// - [`Error::InvalidArgument`], [`Error::WrongType`], [`Error::Unsupported`], [`Error::Config`] or
///   [`Error::Closed`].
///
/// # Cancel safety
///
/// An acquisition that is dropped leaves no hold behind. An unlock that has been polled is carried out.
#[derive(Clone)]
pub struct RLock(Members);

#[derive(Clone)]
enum Members {
    One(Member),
    Many(Arc<MultiLock>),
}

impl RLock {
    pub(crate) fn new(engine: &EngineHandle, kind: Kind, name: &str) -> Self {
        Self(Members::One(Member::new(engine, kind, name, false)))
    }

    pub(crate) fn fenced(engine: &EngineHandle, name: &str) -> Self {
        Self(Members::One(Member::new(engine, Kind::Lock, name, true)))
    }

    pub(super) fn of(member: Member) -> Self {
        Self(Members::One(member))
    }

    pub(crate) fn all_of(locks: impl IntoIterator<Item = Self>) -> Self {
        let members = locks.into_iter().flat_map(|lock| lock.members().to_vec());
        Self(Members::Many(Arc::new(MultiLock::new(members))))
    }

    /// The lock's name. That of a multi-lock lists its members'.
    pub fn name(&self) -> &str {
        match &self.0 {
            Members::One(member) => &member.slot.name,
            Members::Many(group) => &group.name,
        }
    }

    /// The name under which the lock is stored, after the [mapper](crate::Config::name_mapper). Java's
    /// `getRawName()` must give the same.
    pub fn key(&self) -> &str {
        match &self.0 {
            Members::One(member) => &member.slot.key,
            Members::Many(group) => &group.key,
        }
    }

    /// A handle whose plain calls act for `owner`, in whatever task they run, like Redisson's
    /// `lockAsync(threadId)`. Its blocks re-enter that owner's hold, and its guards ignore it.
    #[must_use]
    pub fn owned_by(&self, owner: Owner) -> Self {
        let owned = |member: &Member| Member {
            owner: Some(owner),
            ..member.clone()
        };
        Self(match &self.0 {
            Members::One(member) => Members::One(owned(member)),
            Members::Many(group) => {
                Members::Many(Arc::new(MultiLock::new(group.members.iter().map(owned))))
            }
        })
    }

    pub(super) fn members(&self) -> &[Member] {
        match &self.0 {
            Members::One(member) => std::slice::from_ref(member),
            Members::Many(group) => &group.members,
        }
    }

    fn checked_members(&self) -> Result<&[Member]> {
        if let Members::Many(group) = &self.0 {
            group.check()?;
        }
        Ok(self.members())
    }

    pub(super) fn take<'a>(
        &'a self,
        way: Way<'a>,
        wait: Duration,
        lease: Option<Duration>,
    ) -> BoxFuture<'a, Result<Option<Levels>>> {
        let request = move |member: &Member| match way {
            Way::Guard => member.request(Caller::alone(Owner::new()), false, lease),
            Way::Block(scope) => member.request(scope.caller(member.key()), false, lease),
            Way::Plain => member.request(member.caller(), true, lease),
        };
        match &self.0 {
            Members::One(member) => {
                let level =
                    member
                        .slot
                        .table
                        .meter
                        .wait(acquire(&member.slot, request(member), wait));
                Box::pin(level.map_ok(|level| level.map(|level| Levels(smallvec![level]))))
            }
            Members::Many(group) => {
                let requests = group.members.iter().map(request).collect();
                static METER: LazyLock<Meter> = LazyLock::new(|| Meter::new("multi-lock"));
                Box::pin(METER.wait(group.acquire(requests, wait)))
            }
        }
    }

    /// Fails if a guard would wait for a block around its caller, or with `counts_plain` for any hold of the caller's.
    pub(crate) fn check_guard_can_come(&self, counts_plain: bool) -> Result<()> {
        match self
            .members()
            .iter()
            .find(|it| it.excludes_own_guard(counts_plain))
        {
            Some(member) => Err(Error::WouldDeadlock {
                message: format!(
                    "{}: a guard is an owner of its own, and would wait for ever for the code around it: use `run_to_end` or \
                     `with_lock`, which re-enter",
                    member.slot
                ),
            }),
            None => Ok(()),
        }
    }

    /// Asks all members at once.
    fn ask<T: Send + 'static>(
        &self,
        query: fn(&Member) -> BoxFuture<'_, Result<T>>,
    ) -> BoxFuture<'_, Result<Vec<T>>> {
        Box::pin(async move {
            let answers = join_all(self.checked_members()?.iter().map(query)).await;
            answers.into_iter().collect()
        })
    }
}

#[derive(Clone, Copy)]
pub(super) enum Way<'a> {
    Guard,
    Block(&'a OpenScope),
    Plain,
}

/// Unwraps the outcome of a wait without limit, which is never busy.
pub(super) fn granted<T>(lock: &RLock, outcome: Option<T>) -> Result<T> {
    outcome.ok_or_else(|| Error::closed(format_args!("lock {:?}", lock.name())))
}

/// # Guards
///
/// Each guard is an owner of its own: two always exclude each other, in one task too. So inside a block on the same lock, a wait
/// with no limit is [`Error::WouldDeadlock`].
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
        if wait > LONGEST_WAIT {
            self.check_guard_can_come(false)?;
        }
        let levels = self.take(Way::Guard, wait, lease).await?;
        Ok(levels.map(|levels| LockGuard::new(levels, self.clone())))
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
    /// becomes of its task. On Redis and MySQL it also outlasts its client.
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
        Ok(self
            .take(Way::Plain, wait, lease)
            .await?
            .map(Levels::detach)
            .is_some())
    }

    /// `unlock()`: undoes the owner's latest plain acquisition.
    ///
    /// # Errors
    ///
    /// [`Error::NotHeld`] if there is none, and [`Error::Lost`] if its hold has ended.
    /// [`Error::Unavailable`] if the backend stays away: the level is given up all the same, and the
    /// release is retried in the background.
    pub async fn unlock(&self) -> Result<()> {
        match self.checked_members()? {
            [only] => only.unlock()?.wait().await,
            members => ReleaseOutcome::of_all(members.iter().map(Member::unlock).collect()).await,
        }
    }

    /// `forceUnlock()`: frees the lock whoever holds it, and says whether anyone did. A holder in another
    /// client finds out at its next renewal.
    ///
    /// # Errors
    ///
    /// It is never sent twice, so after [`Error::Unavailable`] its outcome is unknown. A quorum fails with
    /// [`Error::OutcomeUnknown`] if it may have removed a hold, and too few members answered to tell.
    pub async fn force_unlock(&self) -> Result<bool> {
        Ok(self.ask(Member::force_unlock).await?.contains(&true))
    }

    /// `isLocked()`: whether anyone holds the lock.
    pub async fn is_locked(&self) -> Result<bool> {
        Ok(self.remain_time_to_live().await?.is_some())
    }

    /// `remainTimeToLive()`: `None` if the lock is free, and `Duration::MAX` if it never expires.
    pub async fn remain_time_to_live(&self) -> Result<Option<Duration>> {
        let times = self.ask(Member::time_to_live).await?;
        Ok(times.into_iter().flatten().max())
    }

    /// `isHeldByCurrentThread()`: whether [`hold_count`](Self::hold_count) is above zero.
    pub async fn is_held_by_current_task(&self) -> Result<bool> {
        Ok(self.hold_count().await? > 0)
    }

    /// `getHoldCount()`: how often the owner, and the code around its scope, have entered. If they have,
    /// the backend is asked whether the hold still exists.
    pub async fn hold_count(&self) -> Result<u32> {
        let least = self.ask(Member::hold_count).await?.into_iter().min();
        Ok(least.map_or(0, |count| count.try_into().unwrap_or(u32::MAX)))
    }

    /// The hold of the owner or the block that calls, unless it has none or has lost it. It does no I/O.
    pub fn current_hold(&self) -> Option<Hold> {
        let members = self.checked_members().ok()?.iter();
        let parts: Option<Vec<_>> = members.map(|it| it.hold_ref(&it.caller())).collect();
        parts.map(Hold::of)
    }
}

impl fmt::Debug for RLock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("RLock");
        fields.field("name", &self.name());
        if let Members::One(member) = &self.0 {
            fields
                .field("kind", &member.slot.kind())
                .field("fenced", &member.fenced)
                .field("owner", &member.owner);
        }
        fields.finish()
    }
}
