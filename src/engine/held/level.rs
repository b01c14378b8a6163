//! Owning what one acquisition has added to a hold.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use smallvec::SmallVec;

use crate::engine::acquire::request::Request;
use crate::engine::held::hold_ref::HoldRef;
use crate::engine::release::{PendingRelease, ReleaseMode, ReleaseOutcome};
use crate::engine::slot::{Slot, Step};
use crate::engine::state::hold_state::{HoldState, Level, Stage};
use crate::error::Result;

/// Owns one level, and releases it in the background when dropped. A grant travels to its caller in
/// this form, so none is left behind wherever that caller is cancelled.
pub(crate) struct LevelHandle {
    hold_ref: HoldRef,
    /// `None` once someone else answers for the level.
    serial: Option<u64>,
}

impl LevelHandle {
    pub fn new(slot: &Arc<Slot>, hold_state: &HoldState, serial: u64) -> Self {
        Self {
            hold_ref: HoldRef::new(slot, hold_state),
            serial: Some(serial),
        }
    }

    pub fn hold_ref(&self) -> &HoldRef {
        &self.hold_ref
    }

    pub fn is_re_entry(&self) -> bool {
        self.serial.is_some_and(|serial| serial > 1)
    }

    fn level<'a>(&self, step: &'a mut Step<'_>) -> Option<&'a mut Level> {
        step.hold_state(self.hold_ref.receipt.id)?
            .level(self.serial?)
    }

    /// False if the level is gone.
    pub fn offer(&self) -> bool {
        self.hold_ref.slot.update(|step| {
            let stage = step.offered();
            self.level(step).map(|level| level.stage = stage).is_some()
        })
    }

    /// Makes the caller of the slot that was `called` a holder. False if the offer is gone, or has to wait.
    pub fn collect(&self, called: &Slot, request: &Request) -> bool {
        let caller = &request.caller;
        if called.is_crowded(caller) {
            return false;
        }
        self.hold_ref.slot.update(|step| {
            let closing = step.engine.is_closing();
            let Some(level) = self.level(step).filter(|_| !closing) else {
                return false;
            };
            level.stage = Stage::Held;
            step.changed = true;
            if request.plain {
                step.dismiss_heirs(caller.owner);
                step.entrust_to_scope(caller);
            }
            true
        })
    }

    /// Leaves the level in its slot, for a later call to release.
    pub fn detach(mut self) {
        self.serial = None;
    }

    /// Leaves what was granted to the backend, and keeps no record of it.
    pub fn forget(mut self) {
        self.serial = None;
        self.hold_ref.slot.update(|step| {
            let id = self.hold_ref.receipt.id;
            step.changed = step.state.hold_state.take_if(|it| it.id() == id).is_some();
        });
        self.hold_ref.slot.object().forget(self.hold_ref.receipt.id);
    }

    /// The release is under way when this returns.
    pub fn release(&mut self, mode: ReleaseMode) -> ReleaseOutcome {
        let (pending_release, outcome) = PendingRelease::attended(&self.hold_ref.slot, mode);
        self.leave(pending_release);
        outcome
    }

    fn leave(&mut self, mut pending_release: PendingRelease) {
        let is_re_entry = self.is_re_entry();
        let Some(serial) = self.serial.take() else {
            return;
        };
        let HoldRef { slot, receipt } = &self.hold_ref;
        slot.update(|step| {
            let hold_state = step.hold_state(receipt.id);
            if hold_state
                .is_some_and(|hold_state| hold_state.remove(|level| level.serial == serial))
            {
                step.settle(pending_release);
            } else if let Some(&reason) = receipt.loss.get() {
                // Only the first level is sure to have no lender that is still at work.
                if !is_re_entry {
                    step.clear_remains(receipt.id, reason);
                }
                let error = slot.lost_error(reason);
                step.defer(move || pending_release.report(Err(error)));
            }
        });
    }
}

impl Drop for LevelHandle {
    fn drop(&mut self) {
        self.leave(PendingRelease::unattended());
    }
}

/// What one acquisition of a lock owns: a level in each of its members.
#[derive(Default)]
pub(crate) struct Levels(pub SmallVec<[LevelHandle; 1]>);

impl Levels {
    pub fn hold_refs(&self) -> impl Iterator<Item = &HoldRef> {
        self.0.iter().map(LevelHandle::hold_ref)
    }

    pub fn detach(self) {
        self.0.into_iter().for_each(LevelHandle::detach);
    }

    /// The releases are under way when this returns.
    pub fn release(&mut self, mode: ReleaseMode) -> BoxFuture<'static, Result<()>> {
        let outcomes = self.0.iter_mut().map(|level| Ok(level.release(mode)));
        ReleaseOutcome::of_all(outcomes.collect())
    }
}
