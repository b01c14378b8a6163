//! The public view of a hold.

use std::fmt;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, select_all};
use smallvec::SmallVec;

use crate::engine::HoldRef;
use crate::engine::release::call::Levels;
use crate::error::{LossReason, Result};

/// Tells whether a hold is still safe to work under. It neither keeps nor releases the lock.
///
/// [`RLock::current_hold`](crate::RLock::current_hold) gives one. It covers all the re-entries of one
/// outermost acquisition, and may be sent to other tasks.
#[derive(Clone)]
pub struct Hold {
    /// One, or one for each member of a multi-lock.
    parts: SmallVec<[HoldRef; 1]>,
}

impl Hold {
    pub(super) fn of_levels(levels: &Levels) -> Self {
        Self::of(levels.hold_refs().cloned())
    }

    pub(crate) fn of(parts: impl IntoIterator<Item = HoldRef>) -> Self {
        let parts = parts.into_iter().collect();
        Self { parts }
    }

    /// Whether the hold is valid at this instant, by the local clock. It does no I/O, and once false it
    /// stays false.
    pub fn is_held(&self) -> bool {
        self.parts.iter().all(HoldRef::is_held)
    }

    /// See [`LockGuard::validity`](crate::LockGuard::validity).
    pub fn validity(&self) -> Option<crate::Validity> {
        let parts = self.parts.iter().map(HoldRef::validity);
        parts.reduce(|all, part| Some(all?.shortest(part?)))?
    }

    /// Waits until the hold is lost. If it is not renewed in time, that is before another owner can
    /// enter, and needs no word from the backend. It stays pending for ever after a clean release.
    ///
    /// # Cancel safety
    ///
    /// It changes nothing, so it suits `select!`.
    pub async fn lost(&self) -> LossReason {
        self.loss().await
    }

    pub(super) fn loss(&self) -> BoxFuture<'_, LossReason> {
        match &self.parts[..] {
            [only] => Box::pin(only.lost()),
            parts => {
                let first = select_all(parts.iter().map(|part| Box::pin(part.lost())));
                Box::pin(first.map(|first| first.0))
            }
        }
    }

    /// The fencing token, if the hold was taken or re-entered through a
    /// [fenced lock](crate::Client::get_fenced_lock). A multi-lock has one if exactly one member does.
    pub fn token(&self) -> Option<u64> {
        let mut tokens = self.parts.iter().filter_map(|it| it.receipt.token.get());
        tokens.next().filter(|_| tokens.next().is_none()).copied()
    }

    pub(crate) fn ensure_not_lost(&self) -> Result<()> {
        self.parts.iter().try_for_each(HoldRef::ensure_not_lost)
    }
}

impl fmt::Debug for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Hold");
        for part in &self.parts {
            fields.field("name", &part.slot.name);
        }
        fields
            .field("is_held", &self.is_held())
            .field("token", &self.token())
            .finish()
    }
}
