//! What a lock's state can decide.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::hold::{Attachments, Receipt};
use super::renewal::HoldWrite;
use super::step::Step;
use super::waiter::{Granted, PendingTake, Placement, QueueAction, Waiter};
use crate::backend::HoldId;
use crate::error::LossReason;

pub(crate) type LockStep<'a, T> = Step<'a, LockAction<T>>;

pub(crate) enum LockAction<T: Attachments> {
    Queue(QueueAction<T::Waiter>),
    /// Give a waiter its level, by its serial number.
    Offer(Waiter<T::Waiter>, Arc<Receipt<T>>, u64),
    /// Answer a caller that has released, and give its local successor the first level of a new hold.
    HandOver(Releaser<T>, Waiter<T::Waiter>, Arc<Receipt<T>>, u64),
    /// Find the state that is to keep a shared hold, and [admit](super::lock::LockState::admit) it there.
    AdmitApart(Box<Granted<T::Waiter>>),
    /// Have the backend confirm a new level, and then offer it.
    Reenter(Waiter<T::Waiter>, Arc<Receipt<T>>, u64),
    /// With the hold's age if that is suspicious.
    Renew(Arc<Receipt<T>>, HoldWrite, Option<Duration>),
    /// Store a lower re-entry count, trying until this time.
    Recount(Arc<Receipt<T>>, Releaser<T>, Instant),
    /// With the attempt of the waiter to which the lock is to pass, if it is not to be freed.
    Release(Release<T>, Option<Box<PendingTake<T::Waiter>>>),
    /// Answer a caller that has released.
    Report(Releaser<T>, Result<(), LossReason>),
    /// Tell the holders. The flag says that a plain lease has run out, as it is often meant to.
    AnnounceLoss(Arc<Receipt<T>>, LossReason, bool),
    /// A lost hold is now remembered, or no longer.
    LostHoldChanged(HoldId),
}

impl<T: Attachments> From<QueueAction<T::Waiter>> for LockAction<T> {
    fn from(action: QueueAction<T::Waiter>) -> Self {
        Self::Queue(action)
    }
}

/// What became of an acquisition.
pub(crate) enum Entrance<T: Attachments> {
    Placed(Placement),
    /// With the new level's serial number.
    Reentering(Arc<Receipt<T>>, u64),
    /// A scope has borrowed the caller's own hold.
    Lent,
    /// The hold that it wanted to re-enter is gone.
    Gone,
    /// It believes that it holds the lock.
    Lost(LossReason),
    NotReentrant,
    Closed,
}

#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum ReleaseMode {
    /// The caller waits through an outage.
    Patient,
    /// The caller waits for one attempt.
    Brief,
    /// Like `Patient`, but the lock stays closed for this long.
    CoolDown(Duration),
}

/// Who gives up a level. Whether or not it waits, a release is retried for as long as it can matter.
pub(crate) struct Releaser<T: Attachments> {
    pub mode: ReleaseMode,
    pub caller: Option<T::Releaser>,
}

impl<T: Attachments> Releaser<T> {
    pub const NOBODY: Self = Self {
        mode: ReleaseMode::Brief,
        caller: None,
    };
}

/// The end of one id in the backend.
pub(crate) struct Release<T: Attachments> {
    pub id: HoldId,
    /// How long the backend may keep the id. After that there is nothing to retry for.
    pub ttl: Duration,
    pub permits: u32,
    pub releaser: Releaser<T>,
    /// Whom to tell if the hold proves to be gone, and until when it should have been there.
    pub holder: Option<(Arc<Receipt<T>>, Instant)>,
}
