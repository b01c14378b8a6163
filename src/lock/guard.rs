//! A hold as a value.

use std::fmt;
use std::time::Duration;

use futures_util::future::join_all;

use super::hold::Hold;
use super::rlock::RLock;
use crate::config::SHORTEST;
use crate::engine::HoldRef;
use crate::engine::held::renewal::extend;
use crate::engine::held::validity::Validity;
use crate::engine::limits::checked_lease;
use crate::engine::release::call::Levels;
use crate::engine::state::lock_action::ReleaseMode;
use crate::error::{LossReason, Result};

/// Holds a lock until it is unlocked or dropped.
///
/// Each guard is an owner of its own, as with `tokio::sync::Mutex`, and may move to another task.
/// Dropping it releases the lock in the background. That never panics and needs no runtime, and blocks only if the guard is
/// its [client's](crate::Client) last handle. But only [`unlock`](Self::unlock) says whether the lock was held to the end.
#[must_use = "the lock is released when the guard is dropped"]
pub struct LockGuard {
    // Dropped first, so that a client that stops with this guard still sends its release.
    levels: Levels,
    _lock: RLock,
}

impl LockGuard {
    pub(super) fn new(levels: Levels, lock: RLock) -> Self {
        Self {
            levels,
            _lock: lock,
        }
    }

    /// Releases the lock.
    ///
    /// # Errors
    ///
    /// [`Lost`](crate::Error::Lost) if it was no longer held. [`Unavailable`](crate::Error::Unavailable)
    /// if the backend stays away; the release is then retried in the background.
    ///
    /// # Cancel safety
    ///
    /// The lock is released all the same.
    pub async fn unlock(mut self) -> Result<()> {
        self.levels.release(ReleaseMode::Patient).await
    }

    /// Gives up the lock, but keeps everyone out for `delay` more, whatever becomes of this client. It
    /// returns at once. A delay under 1 ms is an [`unlock`](Self::unlock).
    ///
    /// # Errors
    ///
    /// As for [`unlock`](Self::unlock). A delay over 365 days is
    /// [`InvalidArgument`](crate::Error::InvalidArgument), and the guard is dropped.
    ///
    /// On ZooKeeper, a delay over the servers' `maxSessionTimeout`, 40 s by default, is
    /// [`Unsupported`](crate::Error::Unsupported), since they end nothing later than that after its client.
    /// The lock then stays closed for the delay only if this client runs that long.
    pub async fn release_after(mut self, delay: Duration) -> Result<()> {
        if delay < SHORTEST {
            return self.unlock().await;
        }
        let delay = self.checked(delay)?;
        self.levels.release(ReleaseMode::CoolDown(delay)).await
    }

    /// Makes the hold last at least `lease` from now. It never shortens it.
    ///
    /// # Errors
    ///
    /// [`Lost`](crate::Error::Lost), [`Unavailable`](crate::Error::Unavailable), or
    /// [`InvalidArgument`](crate::Error::InvalidArgument) for a lease under 1 ms or over 365 days.
    pub async fn extend(&self, lease: Duration) -> Result<()> {
        let lease = self.checked(lease)?;
        let writes = Vec::from_iter(self.levels.hold_refs().map(|hold| extend(hold, lease)));
        let written = join_all(writes).await;
        Hold::of_levels(&self.levels).ensure_not_lost()?;
        written.into_iter().collect()
    }

    fn checked(&self, lease: Duration) -> Result<Duration> {
        let mut hold_refs = self.levels.hold_refs();
        hold_refs.try_fold(lease, |lease, hold_ref| {
            checked_lease(&hold_ref.slot, lease)
        })
    }

    /// See [`Hold::is_held`](crate::Hold::is_held).
    pub fn is_held(&self) -> bool {
        self.levels.hold_refs().all(HoldRef::is_held)
    }

    /// How long [`is_held`](Self::is_held) stays true with no further renewal, or `None` if it is false. It
    /// does no I/O.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # #[tokio::main(flavor = "current_thread", start_paused = true)]
    /// # async fn main() -> ferrisson::Result<()> {
    /// # let lock = ferrisson::Client::connect("memory://").await?.get_lock("report");
    /// let guard = lock.acquire_with_lease(Duration::from_secs(60)).await?;
    /// tokio::time::sleep(Duration::from_secs(50)).await;
    /// let validity = guard.validity().unwrap();
    /// assert_eq!(validity.term - validity.remaining, Duration::from_secs(50));
    /// guard.lost().await;
    /// assert_eq!(guard.validity(), None);
    /// # Ok(()) }
    /// ```
    pub fn validity(&self) -> Option<Validity> {
        Hold::of_levels(&self.levels).validity()
    }

    /// See [`Hold::lost`](crate::Hold::lost).
    pub async fn lost(&self) -> LossReason {
        Hold::of_levels(&self.levels).lost().await
    }

    /// The fencing token, if this is a [fenced lock](crate::Client::get_fenced_lock). A resource that
    /// refuses tokens lower than the highest it has seen is safe from a holder that was paused.
    pub fn token(&self) -> Option<u64> {
        Hold::of_levels(&self.levels).token()
    }
}

impl fmt::Debug for LockGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LockGuard")
            .field(&Hold::of_levels(&self.levels))
            .finish()
    }
}
