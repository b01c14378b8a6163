//! Losing a hold, and remembering that for the plain calls that come later.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::backend::{HoldId, Kind};
use crate::engine::meter;
use crate::engine::scope::Caller;
use crate::engine::slot::{Slot, Step};
use crate::engine::state::tenancy::{Level, Receipt};
use crate::error::{LossReason, Result};
use crate::owner::Owner;

/// How many lost holds a client remembers. Leases that are never unlocked would pile up otherwise.
const REMEMBERED: usize = 1024;

/// The plain levels of a lost tenancy that have not been unlocked.
pub(crate) struct Lapse {
    id: HoldId,
    reason: LossReason,
    levels: Vec<Level>,
    /// Whether an acquisition has failed for it.
    reported: bool,
}

/// Keeps the slots that have lapses, oldest hold first.
#[derive(Default)]
pub(crate) struct LapseIndex(Mutex<BTreeMap<HoldId, Arc<Slot>>>);

impl LapseIndex {
    /// Returns the entry that had to make room.
    fn insert(&self, id: HoldId, slot: Arc<Slot>) -> Option<(HoldId, Arc<Slot>)> {
        let mut index = self.0.lock();
        let oldest = if index.len() < REMEMBERED {
            None
        } else {
            index.pop_first()
        };
        index.insert(id, slot);
        oldest
    }

    pub fn clear(&self) {
        let _entries = mem::take(&mut *self.0.lock());
    }
}

impl Step<'_> {
    /// Runs before every change, so that a reply that comes late never revives a hold.
    pub fn notice_expiry(&mut self) {
        if let Some(tenancy) = &self.state.tenancy
            && tenancy.valid_until <= self.now
        {
            self.lose(tenancy.id(), tenancy.reason_for_expiry());
        }
    }

    /// Ends the tenancy, if it is still this one.
    pub fn lose(&mut self, id: HoldId, reason: LossReason) {
        let Some(tenancy) = self.state.tenancy.take_if(|tenancy| tenancy.id() == id) else {
            return;
        };
        self.changed = true;
        self.state.line.try_soon();
        // A plain lease is often meant to run out.
        let expected =
            reason == LossReason::Expired && tenancy.levels.iter().all(|level| level.plain);
        self.announce_loss(tenancy.receipt.clone(), reason, expected);

        if reason == LossReason::Expired && tenancy.has_had_reader {
            self.clear_remains(id, reason);
        }

        let levels: Vec<Level> = tenancy
            .held_levels()
            .filter(|level| level.plain)
            .copied()
            .collect();
        if levels.is_empty() {
            return;
        }
        self.state.lapses.push(Lapse {
            id,
            reason,
            levels,
            reported: false,
        });
        if let Some((oldest, slot)) = self.engine.lapses.insert(id, self.slot.clone()) {
            self.defer(move || slot.peek(|state| state.lapses.retain(|lapse| lapse.id != oldest)));
        }
    }

    pub fn announce_loss(&mut self, receipt: Arc<Receipt>, reason: LossReason, expected: bool) {
        let _ = receipt.loss.set(reason);
        let (lock, kind) = (&*self.slot.name, self.slot.kind);
        self.defer(move || {
            receipt.loss_noticed.notify_waiters();
            if expected {
                tracing::debug!(lock, "lease ended");
            } else {
                tracing::warn!(lock, %reason, "lock lost");
                meter::lost(kind.noun(), reason);
            }
        });
    }

    /// Fails, once, for a caller that has reason to believe that it holds the lock. A lease that ran its
    /// course is simply over.
    pub fn check_lapses(&mut self, caller: &Caller) -> Result<()> {
        for lapse in &mut self.state.lapses {
            let cut_short = lapse.reason == LossReason::Unconfirmed;
            let believed = lapse
                .levels
                .iter()
                .any(|level| (level.renewed || cut_short) && caller.inherits_from(level.owner));
            if believed && !mem::replace(&mut lapse.reported, true) {
                return Err(self.slot.lost_error(lapse.reason));
            }
        }
        self.edit_lapses(|levels| {
            if !levels.iter().any(|level| level.renewed) {
                levels.retain(|level| level.owner != caller.owner);
            }
        });
        Ok(())
    }

    /// Takes one lost level of `owner`, if it has any.
    pub fn unlock_lapsed(&mut self, owner: Owner) -> Option<LossReason> {
        let (id, reason) = self.state.lapses.iter_mut().rev().find_map(|lapse| {
            let level = lapse
                .levels
                .iter()
                .rposition(|level| level.owner == owner)?;
            lapse.levels.remove(level);
            Some((lapse.id, lapse.reason))
        })?;
        if self.edit_lapses(|_| ()) {
            self.clear_remains(id, reason);
        }
        Some(reason)
    }

    pub fn has_lapsed(&self, owner: Owner) -> bool {
        let mut levels = self.state.lapses.iter().flat_map(|lapse| &lapse.levels);
        levels.any(|level| level.owner == owner)
    }

    pub fn forget_lapses(&mut self, owner: Owner) {
        self.edit_lapses(|levels| levels.retain(|level| level.owner != owner));
    }

    /// Drops the lapses that `edit` leaves empty, and says whether there were any.
    fn edit_lapses(&mut self, edit: impl Fn(&mut Vec<Level>)) -> bool {
        let before = self.state.lapses.len();
        self.state.lapses.retain_mut(|lapse| {
            edit(&mut lapse.levels);
            if lapse.levels.is_empty() {
                self.engine.lapses.0.lock().remove(&lapse.id);
            }
            !lapse.levels.is_empty()
        });
        self.state.lapses.len() < before
    }

    /// For a lost hold whose work has ended. The backend keeps a hold a little longer than its holder
    /// trusts it, and much longer if a renewal arrived but its reply did not.
    pub fn clear_remains(&mut self, id: HoldId, reason: LossReason) {
        // The removal of one permit leaves the others.
        let may_remain = reason != LossReason::Removed || self.slot.kind == Kind::Permits;
        // Nothing else would bring a plain semaphore's permits back.
        if may_remain && (!self.engine.is_closing() || self.slot.kind == Kind::Semaphore) {
            self.undo(id, self.engine.timing.watchdog_timeout);
        }
    }
}
