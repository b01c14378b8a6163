//! The slot of a lock, and the references to its hold that callers keep.

use std::sync::{Arc, OnceLock};

use tokio::sync::{Mutex, Notify, oneshot};

use super::meter::Timed;
use super::slot::Slot;
use super::state::hold::{Attachments, HoldState, Receipt};
use super::state::lock::LockState;
use super::state::lock_action::Releaser;
use super::waiting::WaiterReply;
use crate::error::Result;

/// Expirable permits have one too, since they are held and renewed as a read lock is.
pub(crate) type LockSlot = Slot<LockState<Live>>;

/// The attachments of a running client.
pub(crate) enum Live {}

impl Attachments for Live {
    type Waiter = WaiterReply<LevelHandle>;
    type Releaser = oneshot::Sender<Result<()>>;
    /// Most holds need none.
    type Receipt = OnceLock<Box<HoldSignals>>;
    type Hold = Option<Timed>;
}

#[derive(Default)]
pub(crate) struct HoldSignals {
    pub loss_noticed: Notify,
    /// Held while the re-entry count is written, so that counts arrive in order.
    pub counting: Mutex<()>,
}

impl LockSlot {
    /// Looks at the hold, if there is one and it is still valid.
    pub fn valid_hold<T>(&self, look: impl FnOnce(&HoldState<Live>) -> Option<T>) -> Option<T> {
        self.peek(|state| {
            look(
                state
                    .hold
                    .as_ref()
                    .filter(|it| self.now() < it.valid_until)?,
            )
        })
    }
}

/// A holder's view of its hold.
#[derive(Clone)]
pub(crate) struct HoldRef {
    pub slot: Arc<LockSlot>,
    pub receipt: Arc<Receipt<Live>>,
}

impl HoldRef {
    pub fn new(slot: &Arc<LockSlot>, receipt: Arc<Receipt<Live>>) -> Self {
        let slot = slot.clone();
        Self { slot, receipt }
    }

    pub(super) fn signals(&self) -> &HoldSignals {
        self.receipt.attached.get_or_init(Box::default)
    }
}

/// Owns one level, and releases it in the background when dropped. A grant travels to its caller in
/// this form, so none is left behind wherever that caller is cancelled.
pub(crate) struct LevelHandle {
    pub hold: HoldRef,
    /// `None` once someone else answers for the level.
    pub(super) serial: Option<u64>,
}

impl LevelHandle {
    pub(super) fn new(slot: &Arc<LockSlot>, receipt: Arc<Receipt<Live>>, serial: u64) -> Self {
        let (hold, serial) = (HoldRef::new(slot, receipt), Some(serial));
        Self { hold, serial }
    }

    /// Leaves the level in its slot, for a later call to release.
    pub fn detach(mut self) {
        self.serial = None;
    }

    pub(super) fn release_by(&mut self, releaser: Releaser<Live>) {
        if let Some(serial) = self.serial.take() {
            let HoldRef { slot, receipt } = &self.hold;
            slot.update(|state, step| state.release_level(step, (receipt, serial), releaser));
        }
    }
}

impl Drop for LevelHandle {
    fn drop(&mut self) {
        self.release_by(Releaser::NOBODY);
    }
}
