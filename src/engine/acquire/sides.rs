//! How a caller's holds on the two sides of a read/write lock bear on what it may take.

use std::sync::Arc;

use crate::backend::{HoldId, Kind};
use crate::engine::family::ChildKey;
use crate::engine::scope::Caller;
use crate::engine::slot::{Slot, Step};
use crate::engine::state::hold_state::{HoldState, Standing};
use crate::error::{Error, Result};
use crate::owner::Owner;

/// Where an acquisition goes.
pub(crate) enum Route {
    /// To the slot that was called. A reader names the write hold that it has, if any.
    Direct { under: Option<HoldId> },
    /// To the slot of a read hold that it may enter.
    Reader(Arc<Slot>),
    /// Nowhere, until a scope that has borrowed the write hold is done.
    Lent,
}

impl Slot {
    pub fn route(self: &Arc<Self>, caller: &Caller) -> Result<Route> {
        match self.kind {
            Kind::Read => self.route_reader(caller),
            Kind::Write => self.route_writer(caller),
            _ => Ok(Route::Direct { under: None }),
        }
    }

    fn route_reader(&self, caller: &Caller) -> Result<Route> {
        let under = match self.root().standing(caller) {
            Some((Standing::Lent, _)) => return Ok(Route::Lent),
            Some((Standing::MayEnter, id)) => Some(id),
            _ => None,
        };
        for child_slot in self.seats_of(caller) {
            child_slot.update(|step| step.check_lost_holds(caller))?;
            if let Some((Standing::MayEnter, _)) = child_slot.standing(caller) {
                return Ok(Route::Reader(child_slot));
            }
        }
        // Its own child slot may have nothing but a level that a scope has yet to collect.
        let own = self.child(ChildKey::Reader(caller.owner));
        if own.is_some_and(|child_slot| child_slot.standing(caller).is_some()) {
            return Ok(Route::Lent);
        }
        if let Some((id, writer)) = under.zip(self.parent()) {
            writer.update(|step| step.hold_state(id).map(|it| it.has_had_reader = true));
        }
        Ok(Route::Direct { under })
    }

    fn route_writer(&self, caller: &Caller) -> Result<Route> {
        let Some(readers) = self.child(ChildKey::ReadSide) else {
            return Ok(Route::Direct { under: None });
        };
        match self.standing(caller) {
            Some((Standing::MayEnter, _)) if self.is_crowded(caller) => Ok(Route::Lent),
            Some((Standing::Stranger, _)) | None
                if readers.child_slot_held_by(caller).is_some() =>
            {
                Err(Error::WouldDeadlock {
                    message: format!(
                        "{self}: this owner holds the read lock, which cannot be upgraded: \
                         unlock that first, or take the write lock before it"
                    ),
                })
            }
            _ => Ok(Route::Direct { under: None }),
        }
    }

    /// Whether a scope beside the caller is on the other side, under a write hold that both have borrowed.
    pub fn is_crowded(&self, caller: &Caller) -> bool {
        if !matches!(self.kind, Kind::Read | Kind::Write) {
            return false;
        }
        match (self.kind, self.root().standing(caller)) {
            (Kind::Read, Some((Standing::Lent, _))) => true,
            (Kind::Write, Some((Standing::MayEnter, _))) => {
                let readers = self.child(ChildKey::ReadSide);
                let reader_slots = readers.map(|readers| readers.with_descendants());
                let is_foreign = |hold_state: &HoldState| {
                    let mut levels = hold_state.held_levels();
                    levels.find(|it| !caller.inherits_from(it.owner)).map(drop)
                };
                let mut reader_slots = reader_slots.iter().flatten();
                reader_slots.any(|child_slot| child_slot.valid_hold_state(is_foreign).is_some())
            }
            _ => false,
        }
    }

    fn standing(&self, caller: &Caller) -> Option<(Standing, HoldId)> {
        self.valid_hold_state(|hold_state| Some((hold_state.standing(caller), hold_state.id())))
    }

    /// The slots in which the caller can have levels.
    fn seats_of<'a>(&'a self, caller: &'a Caller) -> impl Iterator<Item = Arc<Self>> + 'a {
        let lineage = caller.lineage();
        lineage.filter_map(|owner| self.child(ChildKey::Reader(owner)))
    }

    /// The slot of the hold that the caller is in.
    pub fn child_slot_held_by(self: &Arc<Self>, caller: &Caller) -> Option<Arc<Self>> {
        let is_held = |slot: &Arc<Self>| {
            let count = slot.valid_hold_state(|hold_state| Some(hold_state.hold_count(caller)));
            count.is_some_and(|count| count > 0)
        };
        match self.kind {
            Kind::Read => self.seats_of(caller).find(is_held),
            _ => Some(self.clone()).filter(is_held),
        }
    }

    /// The slot in which the caller's `unlock()` finds a level, or else learns why not.
    pub fn child_slot_to_unlock(self: &Arc<Self>, caller: &Caller) -> Arc<Self> {
        if self.kind != Kind::Read {
            return self.clone();
        }
        let owner = caller.owner;
        let holds = |slot: &Arc<Self>| slot.valid_hold_state(|it| it.latest_plain(owner)).is_some();
        let lost = |slot: &Arc<Self>| slot.update(|step| step.has_lost_hold(owner));
        let child_slot = self.seats_of(caller).find(holds);
        child_slot
            .or_else(|| self.seats_of(caller).find(lost))
            .unwrap_or_else(|| self.clone())
    }
}

impl Step<'_> {
    /// Scopes that queued beside a plain call can now borrow from its owner, which may wait for them.
    pub fn dismiss_heirs(&mut self, owner: Owner) {
        let dismiss = move |step: &mut Step<'_>| {
            let queue = &mut step.state.queue;
            let heirs = queue.remove_all(|waiter| waiter.request.caller.inherits_from(owner));
            step.dismiss(heirs);
        };
        dismiss(self);
        let slot = self.slot;
        if slot.family.is_some() {
            self.defer(move || {
                let above = std::iter::successors(slot.parent(), |slot| slot.parent());
                for relative in above.chain(&slot.child(ChildKey::ReadSide)) {
                    relative.update(dismiss);
                }
            });
        }
    }
}
