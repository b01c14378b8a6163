//! Losing a hold, and remembering that for the plain calls that come later.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::backend::{HoldId, Kind};
use crate::engine::meter;
use crate::engine::scope::Caller;
use crate::engine::slot::{Slot, Step};
use crate::engine::state::hold_state::{Level, Receipt};
use crate::error::{LossReason, Result};
use crate::owner::Owner;

/// How many lost holds a client remembers. Leases that are never unlocked would pile up otherwise.
const REMEMBERED: usize = 1024;

/// The plain levels of a lost hold that have not been unlocked.
pub(crate) struct LostHold {
    id: HoldId,
    reason: LossReason,
    levels: Vec<Level>,
    /// Whether an acquisition has failed for it.
    reported: bool,
}

/// Keeps the slots that have lost holds, oldest hold first.
#[derive(Default)]
pub(crate) struct LostHoldIndex(Mutex<BTreeMap<HoldId, Arc<Slot>>>);

impl LostHoldIndex {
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
        if let Some(hold_state) = &self.state.hold_state
            && hold_state.valid_until <= self.now
        {
            self.lose(hold_state.id(), hold_state.reason_for_expiry());
        }
    }

    /// Ends the hold, if it is still this one.
    pub fn lose(&mut self, id: HoldId, reason: LossReason) {
        let Some(hold_state) = self
            .state
            .hold_state
            .take_if(|hold_state| hold_state.id() == id)
        else {
            return;
        };
        self.changed = true;
        self.state.queue.try_soon();
        // A plain lease is often meant to run out.
        let expected =
            reason == LossReason::Expired && hold_state.levels.iter().all(|level| level.plain);
        self.announce_loss(hold_state.receipt.clone(), reason, expected);

        if reason == LossReason::Expired && hold_state.has_had_reader {
            self.clear_remains(id, reason);
        }

        let levels: Vec<Level> = hold_state
            .held_levels()
            .filter(|level| level.plain)
            .copied()
            .collect();
        if levels.is_empty() {
            return;
        }
        self.state.lost_holds.push(LostHold {
            id,
            reason,
            levels,
            reported: false,
        });
        if let Some((oldest, slot)) = self.engine.lost_holds.insert(id, self.slot.clone()) {
            self.defer(move || {
                slot.peek(|state| state.lost_holds.retain(|lost_hold| lost_hold.id != oldest))
            });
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
    pub fn check_lost_holds(&mut self, caller: &Caller) -> Result<()> {
        for lost_hold in &mut self.state.lost_holds {
            let cut_short = lost_hold.reason == LossReason::Unconfirmed;
            let believed = lost_hold
                .levels
                .iter()
                .any(|level| (level.renewed || cut_short) && caller.inherits_from(level.owner));
            if believed && !mem::replace(&mut lost_hold.reported, true) {
                return Err(self.slot.lost_error(lost_hold.reason));
            }
        }
        self.edit_lost_holds(|levels| {
            if !levels.iter().any(|level| level.renewed) {
                levels.retain(|level| level.owner != caller.owner);
            }
        });
        Ok(())
    }

    /// Takes one lost level of `owner`, if it has any.
    pub fn unlock_lost_hold(&mut self, owner: Owner) -> Option<LossReason> {
        let (id, reason) = self
            .state
            .lost_holds
            .iter_mut()
            .rev()
            .find_map(|lost_hold| {
                let level = lost_hold
                    .levels
                    .iter()
                    .rposition(|level| level.owner == owner)?;
                lost_hold.levels.remove(level);
                Some((lost_hold.id, lost_hold.reason))
            })?;
        if self.edit_lost_holds(|_| ()) {
            self.clear_remains(id, reason);
        }
        Some(reason)
    }

    pub fn has_lost_hold(&self, owner: Owner) -> bool {
        let mut levels = self
            .state
            .lost_holds
            .iter()
            .flat_map(|lost_hold| &lost_hold.levels);
        levels.any(|level| level.owner == owner)
    }

    pub fn forget_lost_holds(&mut self, owner: Owner) {
        self.edit_lost_holds(|levels| levels.retain(|level| level.owner != owner));
    }

    /// Drops the lost holds that `edit` leaves empty, and says whether there were any.
    fn edit_lost_holds(&mut self, edit: impl Fn(&mut Vec<Level>)) -> bool {
        let before = self.state.lost_holds.len();
        self.state.lost_holds.retain_mut(|lost_hold| {
            edit(&mut lost_hold.levels);
            if lost_hold.levels.is_empty() {
                self.engine.lost_holds.0.lock().remove(&lost_hold.id);
            }
            !lost_hold.levels.is_empty()
        });
        self.state.lost_holds.len() < before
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
