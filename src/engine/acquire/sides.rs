//! How a caller's holds on the two sides of a read/write lock bear on what it may take.

use std::sync::Arc;

use crate::backend::{HoldId, Kind};
use crate::engine::family::Seat;
use crate::engine::scope::Caller;
use crate::engine::slot::{Slot, Step};
use crate::engine::state::tenancy::{Standing, Tenancy};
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
        for seat in self.seats_of(caller) {
            seat.update(|step| step.check_lapses(caller))?;
            if let Some((Standing::MayEnter, _)) = seat.standing(caller) {
                return Ok(Route::Reader(seat));
            }
        }
        // Its own seat may have nothing but a level that a scope has yet to collect.
        let own = self.child(Seat::Reader(caller.owner));
        if own.is_some_and(|seat| seat.standing(caller).is_some()) {
            return Ok(Route::Lent);
        }
        if let Some((id, writer)) = under.zip(self.parent()) {
            writer.update(|step| step.tenancy(id).map(|it| it.has_had_reader = true));
        }
        Ok(Route::Direct { under })
    }

    fn route_writer(&self, caller: &Caller) -> Result<Route> {
        let Some(readers) = self.child(Seat::ReadSide) else {
            return Ok(Route::Direct { under: None });
        };
        match self.standing(caller) {
            Some((Standing::MayEnter, _)) if self.is_crowded(caller) => Ok(Route::Lent),
            Some((Standing::Stranger, _)) | None if readers.seat_held_by(caller).is_some() => {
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
                let readers = self.child(Seat::ReadSide);
                let seats = readers.map(|readers| readers.with_descendants());
                let is_foreign = |tenancy: &Tenancy| {
                    let mut levels = tenancy.held_levels();
                    levels.find(|it| !caller.inherits_from(it.owner)).map(drop)
                };
                let mut seats = seats.iter().flatten();
                seats.any(|seat| seat.valid_tenancy(is_foreign).is_some())
            }
            _ => false,
        }
    }

    fn standing(&self, caller: &Caller) -> Option<(Standing, HoldId)> {
        self.valid_tenancy(|tenancy| Some((tenancy.standing(caller), tenancy.id())))
    }

    /// The slots in which the caller can have levels.
    fn seats_of<'a>(&'a self, caller: &'a Caller) -> impl Iterator<Item = Arc<Self>> + 'a {
        let lineage = caller.lineage();
        lineage.filter_map(|owner| self.child(Seat::Reader(owner)))
    }

    /// The slot of the hold that the caller is in.
    pub fn seat_held_by(self: &Arc<Self>, caller: &Caller) -> Option<Arc<Self>> {
        let is_held = |slot: &Arc<Self>| {
            let count = slot.valid_tenancy(|tenancy| Some(tenancy.hold_count(caller)));
            count.is_some_and(|count| count > 0)
        };
        match self.kind {
            Kind::Read => self.seats_of(caller).find(is_held),
            _ => Some(self.clone()).filter(is_held),
        }
    }

    /// The slot in which the caller's `unlock()` finds a level, or else learns why not.
    pub fn seat_to_unlock(self: &Arc<Self>, caller: &Caller) -> Arc<Self> {
        if self.kind != Kind::Read {
            return self.clone();
        }
        let owner = caller.owner;
        let holds = |slot: &Arc<Self>| slot.valid_tenancy(|it| it.latest_plain(owner)).is_some();
        let lost = |slot: &Arc<Self>| slot.update(|step| step.has_lapsed(owner));
        let seat = self.seats_of(caller).find(holds);
        seat.or_else(|| self.seats_of(caller).find(lost))
            .unwrap_or_else(|| self.clone())
    }
}

impl Step<'_> {
    /// Scopes that queued beside a plain call can now borrow from its owner, which may wait for them.
    pub fn dismiss_heirs(&mut self, owner: Owner) {
        let dismiss = move |step: &mut Step<'_>| {
            let line = &mut step.state.line;
            let heirs = line.remove_all(|waiter| waiter.request.caller.inherits_from(owner));
            step.dismiss(heirs);
        };
        dismiss(self);
        let slot = self.slot;
        if slot.family.is_some() {
            self.defer(move || {
                let above = std::iter::successors(slot.parent(), |slot| slot.parent());
                for relative in above.chain(&slot.child(Seat::ReadSide)) {
                    relative.update(dismiss);
                }
            });
        }
    }
}
