//! A hold as a value.

use std::fmt;
use std::time::Duration;

use super::engine::Anchor;
use super::hold::LevelHandle;
use super::limits::{SHORTEST_LEASE, checked_lease};
use super::release::Manner;
use super::renewal::{Write, confirm};
use crate::error::{LossReason, Result};
use crate::runtime::insist;

/// Holds a lock until it is unlocked or dropped.
///
/// Each guard is an owner of its own, as with `tokio::sync::Mutex`, and may move to another task.
/// Dropping it releases the lock in the background. That never blocks or panics and needs no runtime,
/// but only [`unlock`](Self::unlock) says whether the lock was held to the end.
#[must_use = "the lock is released when the guard is dropped"]
pub struct LockGuard {
    // Dropped first, so that a client that stops with this guard still sends its release.
    level: LevelHandle,
    anchor: Anchor,
}

impl LockGuard {
    pub(super) fn new(level: LevelHandle, anchor: Anchor) -> Self {
        Self { level, anchor }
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
        self.level.release(Manner::Patient).outcome().await
    }

    /// Gives up the lock, but keeps everyone out for `delay` more, whatever becomes of this client. It
    /// returns at once. A delay under 1 ms is an [`unlock`](Self::unlock).
    ///
    /// # Errors
    ///
    /// As for [`unlock`](Self::unlock). A delay over 365 days is
    /// [`InvalidArgument`](crate::Error::InvalidArgument), and the guard is dropped.
    pub async fn release_after(mut self, delay: Duration) -> Result<()> {
        if delay < SHORTEST_LEASE {
            return self.unlock().await;
        }
        let delay = checked_lease(&self.level.hold().slot, delay)?;
        self.level.release(Manner::CoolDown(delay)).outcome().await
    }

    /// Makes the hold last at least `lease` from now. It never shortens it.
    ///
    /// # Errors
    ///
    /// [`Lost`](crate::Error::Lost), [`Unavailable`](crate::Error::Unavailable), or
    /// [`InvalidArgument`](crate::Error::InvalidArgument) for a lease under 1 ms or over 365 days.
    pub async fn extend(&self, lease: Duration) -> Result<()> {
        let (hold, engine) = (self.level.hold(), &self.anchor);
        let write = Write::at_least(checked_lease(&hold.slot, lease)?);
        let deadline = engine.home.now() + engine.timing.outage_timeout;
        let written = insist(&engine.home, deadline, || confirm(hold, write), |_| true).await;
        hold.ensure_not_lost()?;
        written.map_err(|failure| failure.to_error(&hold.slot))
    }

    /// See [`Hold::is_held`](crate::Hold::is_held).
    pub fn is_held(&self) -> bool {
        self.level.hold().is_held()
    }

    /// See [`Hold::lost`](crate::Hold::lost).
    pub async fn lost(&self) -> LossReason {
        self.level.hold().lost().await
    }

    /// The fencing token, if this is a [fenced lock](crate::Client::get_fenced_lock). A resource that
    /// refuses tokens lower than the highest it has seen is safe from a holder that was paused.
    pub fn token(&self) -> Option<u64> {
        self.level.hold().token()
    }
}

impl fmt::Debug for LockGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LockGuard").field(self.level.hold()).finish()
    }
}
