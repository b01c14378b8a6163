//! Owning what one acquisition has added to a tenancy.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use smallvec::SmallVec;

use crate::engine::acquire::request::Request;
use crate::engine::held::tenant::Tenant;
use crate::engine::release::{Departure, Manner, Parting};
use crate::engine::slot::{Slot, Step};
use crate::engine::state::tenancy::{Level, Stage, Tenancy};
use crate::error::Result;

/// Owns one level, and releases it in the background when dropped. A grant travels to its caller in
/// this form, so none is left behind wherever that caller is cancelled.
pub(crate) struct LevelHandle {
    tenant: Tenant,
    /// `None` once someone else answers for the level.
    serial: Option<u64>,
}

impl LevelHandle {
    pub fn new(slot: &Arc<Slot>, tenancy: &Tenancy, serial: u64) -> Self {
        Self {
            tenant: Tenant::new(slot, tenancy),
            serial: Some(serial),
        }
    }

    pub fn tenant(&self) -> &Tenant {
        &self.tenant
    }

    pub fn is_re_entry(&self) -> bool {
        self.serial.is_some_and(|serial| serial > 1)
    }

    fn level<'a>(&self, step: &'a mut Step<'_>) -> Option<&'a mut Level> {
        step.tenancy(self.tenant.receipt.id)?.level(self.serial?)
    }

    /// False if the level is gone.
    pub fn offer(&self) -> bool {
        self.tenant.slot.update(|step| {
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
        self.tenant.slot.update(|step| {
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
        self.tenant.slot.update(|step| {
            let id = self.tenant.receipt.id;
            step.changed = step.state.tenancy.take_if(|it| it.id() == id).is_some();
        });
        self.tenant.slot.object().forget(self.tenant.receipt.id);
    }

    /// The release is under way when this returns.
    pub fn release(&mut self, manner: Manner) -> Departure {
        let (parting, departure) = Parting::attended(&self.tenant.slot, manner);
        self.leave(parting);
        departure
    }

    fn leave(&mut self, mut parting: Parting) {
        let is_re_entry = self.is_re_entry();
        let Some(serial) = self.serial.take() else {
            return;
        };
        let Tenant { slot, receipt } = &self.tenant;
        slot.update(|step| {
            let tenancy = step.tenancy(receipt.id);
            if tenancy.is_some_and(|tenancy| tenancy.remove(|level| level.serial == serial)) {
                step.settle(parting);
            } else if let Some(&reason) = receipt.loss.get() {
                // Only the first level is sure to have no lender that is still at work.
                if !is_re_entry {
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

/// What one acquisition of a lock owns: a level in each of its members.
#[derive(Default)]
pub(crate) struct Levels(pub SmallVec<[LevelHandle; 1]>);

impl Levels {
    pub fn tenants(&self) -> impl Iterator<Item = &Tenant> {
        self.0.iter().map(LevelHandle::tenant)
    }

    pub fn detach(self) {
        self.0.into_iter().for_each(LevelHandle::detach);
    }

    /// The releases are under way when this returns.
    pub fn release(&mut self, manner: Manner) -> BoxFuture<'static, Result<()>> {
        let departures = self.0.iter_mut().map(|level| Ok(level.release(manner)));
        Departure::of_all(departures.collect())
    }
}
