//! Remembering lost holds for the plain calls that come later.

use std::mem;

use super::hold::Level;
use crate::backend::HoldId;
use crate::error::LossReason;
use crate::owner::{Caller, Owner};

/// Oldest first.
#[derive(Default)]
pub(crate) struct LostHolds(Vec<LostHold>);

struct LostHold {
    id: HoldId,
    reason: LossReason,
    /// Its plain levels that have not been unlocked.
    levels: Vec<Level>,
    /// Whether an acquisition has failed for it.
    reported: bool,
}

impl LostHolds {
    pub fn remember(&mut self, id: HoldId, reason: LossReason, levels: Vec<Level>) {
        self.0.push(LostHold {
            id,
            reason,
            levels,
            reported: false,
        });
    }

    pub fn forget(&mut self, id: HoldId) {
        self.0.retain(|hold| hold.id != id);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, id: HoldId) -> bool {
        self.0.iter().any(|hold| hold.id == id)
    }

    pub fn has_level_of(&self, owner: Owner) -> bool {
        let mut levels = self.0.iter().flat_map(|hold| &hold.levels);
        levels.any(|level| level.owner == owner)
    }

    /// Fails, once, for a caller that has reason to believe that it holds the lock. A lease that ran its course is
    /// simply over.
    pub fn check(&mut self, caller: &Caller) -> Result<(), LossReason> {
        for hold in &mut self.0 {
            let cut_short = hold.reason == LossReason::Unconfirmed;
            let is_believed =
                |it: &Level| (it.renewed || cut_short) && caller.inherits_from(it.owner);
            if hold.levels.iter().any(is_believed) && !mem::replace(&mut hold.reported, true) {
                return Err(hold.reason);
            }
        }
        let leases = (self.0.iter_mut()).filter(|hold| !hold.levels.iter().any(|it| it.renewed));
        leases.for_each(|hold| hold.levels.retain(|it| it.owner != caller.owner));
        Ok(())
    }

    /// Takes the latest level of `owner`. Returns why it was lost, and its hold's id if it was the last.
    pub fn unlock(&mut self, owner: Owner) -> Option<(LossReason, Option<HoldId>)> {
        self.0.iter_mut().rev().find_map(|hold| {
            let level = hold.levels.iter().rposition(|it| it.owner == owner)?;
            hold.levels.remove(level);
            Some((hold.reason, hold.levels.is_empty().then_some(hold.id)))
        })
    }

    pub fn forget_levels_of(&mut self, owner: Owner) {
        (self.0.iter_mut()).for_each(|hold| hold.levels.retain(|it| it.owner != owner));
    }

    /// Removes the holds that have no level left.
    pub fn prune(&mut self) -> impl Iterator<Item = HoldId> {
        (self.0.extract_if(.., |hold| hold.levels.is_empty())).map(|hold| hold.id)
    }
}
