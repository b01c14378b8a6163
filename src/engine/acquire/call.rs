//! The caller's side of an acquisition, from its checks to the level that it collects.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;

use super::attempt::keep_place;
use super::sides::{self, Route};
use crate::backend::{Kind, Queue};
use crate::engine::limits;
use crate::engine::lock_slot::{LevelHandle, Live, LockSlot};
use crate::engine::release::scopes;
use crate::engine::state::hold::Stage;
use crate::engine::state::lock::LockState;
use crate::engine::state::lock_action::Entrance;
use crate::engine::state::waiter::{AcquireRequest, Placement, QueueSkipping, Waiter};
use crate::engine::waiting::{Outcome, Wait, WaiterReply, in_time, within};
use crate::error::{Error, Result};
use crate::owner::Owner;
use crate::runtime::backoff;

/// `None` if the lock stayed busy for all of `wait`.
pub(crate) async fn acquire(
    slot: &Arc<LockSlot>,
    mut request: AcquireRequest,
    wait: Duration,
) -> Outcome<LevelHandle> {
    let _acquiring = Acquiring::begin(slot, &mut request)?;
    match obtain(slot, &request, wait, true).await {
        Err(error) if is_busy_for_reader(slot, &error, wait) => Ok(None),
        outcome => outcome,
    }
}

/// A reader that only tries for the write lock finds it busy, as in Java.
pub(crate) fn is_busy_for_reader(slot: &LockSlot, error: &Error, wait: Duration) -> bool {
    matches!(error, Error::WouldDeadlock { .. })
        && slot.kind() == Kind::Write
        && wait <= limits::LONGEST_WAIT
}

/// Says that an owner is in a plain acquisition.
pub(crate) struct Acquiring<'a>(&'a LockSlot, Owner);

impl<'a> Acquiring<'a> {
    /// Also checks the request.
    pub fn begin(slot: &'a LockSlot, request: &mut AcquireRequest) -> Result<Option<Self>> {
        limits::check_request(slot, request)?;
        let owner = request.caller.owner;
        if request.plain && !slot.peek(|state| state.acquirers().insert(owner)) {
            let name = slot.name.to_string();
            return Err(Error::SharedOwner { name });
        }
        Ok(request.plain.then(|| Self(slot, owner)))
    }
}

impl Drop for Acquiring<'_> {
    fn drop(&mut self) {
        self.0.peek(|state| state.acquirers().remove(self.1));
    }
}

/// For a request that has been checked. Unless it `collects` the level, that is only offered.
pub(crate) async fn obtain(
    slot: &Arc<LockSlot>,
    request: &AcquireRequest,
    limit: Duration,
    collects: bool,
) -> Outcome<LevelHandle> {
    let mut wait = Wait::new(slot, limit);
    let tries = pin!(async {
        loop {
            match try_once(slot, request, &mut wait).await {
                Some(Ok(Some(level))) if collects && !collect(slot, &level, request) => {}
                Some(outcome) => return outcome,
                None => {}
            }
        }
    });
    in_time(slot, limit, tries).await
}

/// `None` if the caller should start over.
async fn try_once(
    slot: &Arc<LockSlot>,
    request: &AcquireRequest,
    wait: &mut Wait<'_, LockState<Live>>,
) -> Option<Outcome<LevelHandle>> {
    let skipping = wait.begin_try().await;
    let (changed, (sender, mut answered)) = (slot.root().changed.notified(), oneshot::channel());
    // A re-entry's level is shared with its request until that is answered. A cancelled call thus removes it at
    // once, and the owner's last unlock releases the lock.
    let (placement, under_write_hold, share) =
        match enter(slot, wait.waiter(request.clone(), sender), skipping) {
            Ok(Entered::Placed(placement, under_write_hold)) => (placement, under_write_hold, None),
            Ok(Entered::Reentering(level)) => (Placement::Asked, false, Some(level)),
            Ok(Entered::Lent) if skipping == QueueSkipping::Always => return Some(Ok(None)),
            Ok(Entered::Lent) => return within(wait.time_left(), pin!(changed)).await.and(None),
            Ok(Entered::Gone) => return None,
            Err(error) => return Some(Err(error)),
        };
    let outcome = wait.outcome(placement, &mut answered).await;
    share.into_iter().for_each(LevelHandle::detach);
    match outcome? {
        // In the queue it would be behind readers that wait for its own owner.
        Err(error) if under_write_hold && placement == Placement::Tried && error.may_pass() => {
            let (context, outage) = (slot.context(), slot.now() - request.began);
            let left =
                (wait.time_left()).unwrap_or(context.timing.outage_timeout.saturating_sub(outage));
            let pause = Box::pin(context.background.pause(backoff(outage).min(left)));
            (left.is_zero() || !pause.await).then_some(Err(error))
        }
        outcome => (!wait.must_queue(placement, &outcome)).then_some(outcome),
    }
}

enum Entered {
    /// The flag is for a reader whose owner has the write lock.
    Placed(Placement, bool),
    Reentering(LevelHandle),
    Lent,
    Gone,
}

fn enter(
    called: &Arc<LockSlot>,
    mut waiter: Waiter<WaiterReply<LevelHandle>>,
    skipping: QueueSkipping,
) -> Result<Entered> {
    let route = sides::route(called, &waiter.request.caller)?;
    let (slot, skipping, under) = match &route {
        Route::Lent => return limits::check_open(called).map(|()| Entered::Lent),
        Route::Reader(slot) => (slot, None, None),
        Route::Direct { under } => (called, Some(skipping), *under),
    };
    waiter.request.under = under;
    let entrance = slot.update(|state, step| {
        let entrance = state.enter(step, waiter, skipping);
        // A waiter that asks at once is listed by its own request.
        if let Entrance::Placed(Placement::Queued { waiter_id, waits }) = entrance
            && (waits || step.rules.abilities.queue == Queue::Reserved)
        {
            keep_place(slot, state, waiter_id, true);
        }
        entrance
    });
    match entrance {
        Entrance::Placed(placement) => Ok(Entered::Placed(placement, under.is_some())),
        Entrance::Reentering(receipt, serial) => {
            Ok(Entered::Reentering(LevelHandle::new(slot, receipt, serial)))
        }
        Entrance::Lent => Ok(Entered::Lent),
        Entrance::Gone => Ok(Entered::Gone),
        Entrance::Lost(reason) => Err(slot.lost_error(reason)),
        Entrance::Closed => Err(Error::closed(slot)),
        Entrance::NotReentrant => Err(Error::WouldDeadlock {
            message: format!(
                "non-reentrant lock {:?} is held by this owner already",
                slot.name
            ),
        }),
    }
}

/// Makes the caller of the slot that was `called` a holder. False if the offer is gone, or has to wait.
pub(crate) fn collect(called: &LockSlot, level: &LevelHandle, request: &AcquireRequest) -> bool {
    let (slot, caller) = (&level.hold.slot, &request.caller);
    let collected = !sides::is_crowded(called, caller)
        && slot.update(|state, step| {
            let found = state.hold(&level.hold.receipt).filter(|_| !step.closing);
            let Some((hold, serial)) = found.zip(level.serial) else {
                return false;
            };
            if !hold.advance(serial, Stage::Held) {
                return false;
            }
            step.changed = true;
            // The client forgets permits that have a lease.
            if slot.kind().is_lock() || request.lease.is_none() {
                (hold.attached).get_or_insert_with(|| slot.table.meter.holds.begin());
            }
            if request.plain {
                state.queue().dismiss_heirs(step, caller.owner);
                scopes::inform(slot, state, caller);
            }
            true
        });
    if collected && request.plain {
        sides::dismiss_heirs_of_relatives(slot, caller.owner);
    }
    collected
}
