//! What the end of a scope does to the locks that it has taken.

use std::sync::Arc;

use tokio::sync::oneshot;

use crate::engine::lock_slot::{Live, LockSlot};
use crate::engine::state::lock::LockState;
use crate::engine::state::lock_action::{ReleaseMode, Releaser};
use crate::error::Result;
use crate::owner::{Caller, LockKey, ScopedLock};

/// Tells the caller's scope whether its end concerns this slot. One that lives long may take millions of leases.
pub(crate) fn inform(slot: &Arc<LockSlot>, state: &mut LockState<Live>, caller: &Caller) {
    let Some(scope) = &caller.scope else { return };
    let (key, mut locks) = (LockKey::of(&**slot), scope.locks.lock());
    if (state.hold.as_ref()).is_some_and(|hold| hold.concerns_scope(caller.owner)) {
        locks.insert(key, slot.clone());
    } else if !state.lost_holds().has_level_of(caller.owner) {
        locks.remove(&key);
    }
}

impl ScopedLock for LockSlot {
    fn key(&self) -> LockKey {
        LockKey::of(self.root())
    }

    fn end_scope(self: Arc<Self>, scope: Caller, caller: Option<oneshot::Sender<Result<()>>>) {
        let (owner, mode) = (scope.owner, ReleaseMode::Brief);
        self.update(|state, step| {
            step.changed = true;
            state.lost_holds().forget_levels_of(owner);
            let lender = state.hold.as_mut().and_then(|it| it.return_leases(&scope));
            // A lender that has borrowed too passes the leases on in its turn.
            if let Some(heir) = lender.and_then(|lender| scope.scope_of(lender)) {
                heir.locks.lock().insert(LockKey::of(&*self), self.clone());
            }
            let releaser = Releaser { mode, caller };
            state.release_where(step, releaser, |it| it.is_unlocked_by(owner) && it.renewed)
        });
    }
}
