//! A holder's view of its tenancy.

use std::fmt;
use std::sync::Arc;

use super::acquire::Request;
use super::release::{Departure, Manner, Parting};
use super::slot::{Slot, Step};
use super::tenancy::{Receipt, Stage, Tenancy};
use crate::error::{LossReason, Result};

/// Tells whether a hold is still safe to work under. It neither keeps nor releases the lock.
///
/// [`RLock::current_hold`](crate::RLock::current_hold) gives one. It covers all the re-entries of one
/// outermost acquisition, and may be sent to other tasks.
#[derive(Clone)]
pub struct Hold {
    pub(super) slot: Arc<Slot>,
    pub(super) receipt: Arc<Receipt>,
}

impl Hold {
    pub(super) fn new(slot: &Arc<Slot>, tenancy: &Tenancy) -> Self {
        Self {
            slot: slot.clone(),
            receipt: tenancy.receipt.clone(),
        }
    }

    /// Whether the hold is valid at this instant, by the local clock. It does no I/O, and once false it
    /// stays false.
    pub fn is_held(&self) -> bool {
        self.valid_until().is_some()
    }

    /// Waits until the hold is lost. If it is not renewed in time, that is before another owner can
    /// enter, and needs no word from the backend. It stays pending for ever after a clean release.
    ///
    /// # Cancel safety
    ///
    /// It changes nothing, so it suits `select!`.
    pub async fn lost(&self) -> LossReason {
        loop {
            let noticed = self.receipt.loss_noticed.notified();
            let valid_until = self.valid_until();
            if valid_until.is_none() {
                self.slot.update(|_| ());
            }
            if let Some(reason) = self.receipt.loss.get() {
                return *reason;
            }
            // A timer of its own keeps the warning on time if the client's thread is behind.
            match valid_until {
                Some(end) => {
                    drop(tokio::time::timeout(end - self.slot.engine.home.now(), noticed).await)
                }
                None => noticed.await,
            }
        }
    }

    /// The fencing token, if the hold was taken or re-entered through a
    /// [fenced lock](crate::Client::get_fenced_lock).
    pub fn token(&self) -> Option<u64> {
        self.receipt.token.get().copied()
    }

    fn valid_until(&self) -> Option<tokio::time::Instant> {
        self.slot.valid_tenancy(|tenancy| {
            (tenancy.id() == self.receipt.id).then_some(tenancy.valid_until)
        })
    }

    pub(super) fn ensure_not_lost(&self) -> Result<()> {
        if !self.is_held() {
            self.slot.update(|_| ());
        }
        self.receipt
            .loss
            .get()
            .map_or(Ok(()), |reason| Err(self.slot.lost_error(*reason)))
    }
}

impl fmt::Debug for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hold")
            .field("name", &self.slot.name)
            .field("is_held", &self.is_held())
            .field("token", &self.token())
            .finish()
    }
}

/// Owns one level, and releases it in the background when dropped. A grant travels to its caller in
/// this form, so none is left behind wherever that caller is cancelled.
pub(super) struct LevelHandle {
    hold: Hold,
    /// `None` once someone else answers for the level.
    serial: Option<u64>,
}

impl LevelHandle {
    pub fn new(slot: &Arc<Slot>, tenancy: &Tenancy, serial: u64) -> Self {
        Self {
            hold: Hold::new(slot, tenancy),
            serial: Some(serial),
        }
    }

    pub fn hold(&self) -> &Hold {
        &self.hold
    }

    /// False if the level is gone.
    fn set_stage(&self, step: &mut Step<'_>, stage: Stage) -> bool {
        let tenancy = step.tenancy(self.hold.receipt.id);
        let level = tenancy
            .zip(self.serial)
            .and_then(|(tenancy, serial)| tenancy.level(serial));
        level.map(|level| level.stage = stage).is_some()
    }

    pub fn offer(&self) -> bool {
        self.hold
            .slot
            .update(|step| self.set_stage(step, step.offered()))
    }

    /// Makes the caller a holder. False if the offer is gone.
    pub fn collect(&self, request: &Request) -> bool {
        let caller = &request.caller;
        self.hold.slot.update(|step| {
            if step.engine.is_closing() || !self.set_stage(step, Stage::Held) {
                return false;
            }
            step.changed = true;
            if request.plain {
                // Scopes that queued beside this call can now borrow from it, and it may wait for them.
                let heirs = step
                    .state
                    .line
                    .remove_all(|waiter| waiter.request.caller.inherits_from(caller.owner));
                step.dismiss(heirs);
                step.entrust_to_scope(caller);
            }
            true
        })
    }

    /// Leaves a plain level to its owner's `unlock()`.
    pub fn detach(mut self) {
        self.serial = None;
    }

    /// The release is under way when this returns.
    pub fn release(&mut self, manner: Manner) -> Departure {
        let (parting, departure) = Parting::attended(&self.hold.slot, manner);
        self.leave(parting);
        departure
    }

    fn leave(&mut self, mut parting: Parting) {
        let Some(serial) = self.serial.take() else {
            return;
        };
        let Hold { slot, receipt } = &self.hold;
        slot.update(|step| {
            let tenancy = step.tenancy(receipt.id);
            if tenancy.is_some_and(|tenancy| tenancy.remove(|level| level.serial == serial)) {
                step.settle(parting);
            } else if let Some(&reason) = receipt.loss.get() {
                // Only the first level is sure to have no lender that is still at work.
                if serial == 1 {
                    step.clear_remains(receipt.id, reason);
                }
                let error = slot.lost_error(reason);
                step.defer(move || parting.report(Err(error)));
            }
        });
    }
}

impl Drop for LevelHandle {
    fn drop(&mut self) {
        self.leave(Parting::unattended());
    }
}
