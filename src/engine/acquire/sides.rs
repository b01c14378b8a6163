//! How a caller's holds on the two sides of a read/write lock bear on what it may take.

use std::iter::successors;
use std::sync::Arc;

use crate::backend::{HoldId, Kind};
use crate::engine::lock_slot::{Live, LockSlot};
use crate::engine::slot::ChildKey;
use crate::engine::state::hold::{HoldState, Standing};
use crate::error::{Error, Result};
use crate::owner::{Caller, Owner};

/// Where an acquisition goes.
pub(super) enum Route {
    /// To the slot that was called. A reader names the write hold that it has, if any.
    Direct { under: Option<HoldId> },
    /// To the slot of a read hold that it may enter.
    Reader(Arc<LockSlot>),
    /// Nowhere, until a scope that has borrowed the write hold is done.
    Lent,
}

pub(super) fn route(slot: &Arc<LockSlot>, caller: &Caller) -> Result<Route> {
    let readers = match slot.kind() {
        Kind::Read => return route_reader(slot, caller),
        _ => slot.child(ChildKey::ReadSide),
    };
    match readers.map(|readers| (standing(slot, caller), readers)) {
        Some((Some((Standing::MayEnter, _)), _)) if is_crowded(slot, caller) => Ok(Route::Lent),
        Some((Some((Standing::Stranger, _)) | None, readers))
            if slot_held_by(&readers, caller).is_some() =>
        {
            Err(Error::WouldDeadlock {
                message: format!(
                    "{slot}: this owner holds the read lock, which cannot be upgraded: \
                     unlock that first, or take the write lock before it"
                ),
            })
        }
        _ => Ok(Route::Direct { under: None }),
    }
}

fn route_reader(slot: &LockSlot, caller: &Caller) -> Result<Route> {
    let under = match standing(slot.root(), caller) {
        Some((Standing::Lent, _)) => return Ok(Route::Lent),
        Some((Standing::MayEnter, id)) => Some(id),
        _ => None,
    };
    for child in reader_slots(slot, caller) {
        let checked = child.update(|state, _| state.lost_holds().check(caller));
        checked.map_err(|reason| slot.lost_error(reason))?;
        if let Some((Standing::MayEnter, _)) = standing(&child, caller) {
            return Ok(Route::Reader(child));
        }
    }
    // Its own slot may have nothing but a level that a scope has yet to collect.
    let own = slot.child(ChildKey::Reader(caller.owner));
    if own.is_some_and(|own| standing(&own, caller).is_some()) {
        return Ok(Route::Lent);
    }
    if let Some((id, writer)) = under.zip(slot.parent()) {
        writer.peek(|state| {
            (state.hold.iter_mut()).for_each(|it| it.has_had_reader |= it.id() == id)
        });
    }
    Ok(Route::Direct { under })
}

/// Whether a scope beside the caller is on the other side, under a write hold that both have borrowed.
pub(super) fn is_crowded(slot: &LockSlot, caller: &Caller) -> bool {
    let stands = |wanted| standing(slot.root(), caller).is_some_and(|it| it.0 == wanted);
    match slot.kind() {
        Kind::Read => stands(Standing::Lent),
        Kind::Write if stands(Standing::MayEnter) => {
            let readers = (slot.child(ChildKey::ReadSide)).map(|it| it.with_descendants());
            let foreign_level = |hold: &HoldState<Live>| {
                (hold
                    .held_levels()
                    .find(|it| !caller.inherits_from(it.owner)))
                .map(drop)
            };
            (readers.iter().flatten()).any(|reader| reader.valid_hold(foreign_level).is_some())
        }
        _ => false,
    }
}

fn standing(slot: &LockSlot, caller: &Caller) -> Option<(Standing, HoldId)> {
    slot.valid_hold(|hold| Some((hold.standing(caller), hold.id())))
}

/// The slots in which the caller can have read levels.
pub(crate) fn reader_slots<'a>(
    slot: &'a LockSlot,
    caller: &'a Caller,
) -> impl Iterator<Item = Arc<LockSlot>> {
    (caller.lineage()).filter_map(|owner| slot.child(ChildKey::Reader(owner)))
}

/// The slot of the hold that the caller is in.
pub(crate) fn slot_held_by(slot: &Arc<LockSlot>, caller: &Caller) -> Option<Arc<LockSlot>> {
    let is_held =
        |it: &Arc<LockSlot>| it.valid_hold(|hold| Some(hold.hold_count(caller))) > Some(0);
    match slot.kind() {
        Kind::Read => reader_slots(slot, caller).find(is_held),
        _ => Some(slot.clone()).filter(is_held),
    }
}

/// The slot in which the caller's `unlock()` finds a level, or else learns why not.
pub(crate) fn slot_to_unlock(slot: &Arc<LockSlot>, caller: &Caller) -> Arc<LockSlot> {
    let owner = caller.owner;
    let holds = |it: &Arc<LockSlot>| it.valid_hold(|hold| hold.latest_plain(owner)).is_some();
    let lost = |it: &Arc<LockSlot>| it.update(|state, _| state.lost_holds().has_level_of(owner));
    let find = || {
        (reader_slots(slot, caller).find(holds)).or_else(|| reader_slots(slot, caller).find(lost))
    };
    ((slot.kind() == Kind::Read).then(find).flatten()).unwrap_or_else(|| slot.clone())
}

/// Scopes that wait on either side can now borrow from `owner`, which has got this slot's hold.
pub(super) fn dismiss_heirs_of_relatives(slot: &LockSlot, owner: Owner) {
    let above = successors(slot.parent(), |slot| slot.parent());
    for relative in above.chain(&slot.child(ChildKey::ReadSide)) {
        relative.update(|state, step| state.queue().dismiss_heirs(step, owner));
    }
}
