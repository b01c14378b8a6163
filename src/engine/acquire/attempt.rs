//! The requests of an acquisition: for a new hold, or for one more level.

use std::sync::Arc;

use crate::backend::{Attempt, Kind, Queue};
use crate::engine::held::renewal::confirm;
use crate::engine::lock_slot::{LevelHandle, Live, LockSlot};
use crate::engine::slot::ChildKey;
use crate::engine::state::hold::Stage;
use crate::engine::state::lock::LockState;
use crate::engine::state::lock_action::LockStep;
use crate::engine::state::renewal::HoldWrite;
use crate::engine::state::step::Via;
use crate::engine::state::waiter::{Granted, Patience, PendingTake, Waiter, WaiterId};
use crate::engine::waiting::{WaiterReply, log_refusal, refused_waiter};
use crate::failure::Failure;
use crate::runtime::insist;

type Reply = WaiterReply<LevelHandle>;

pub(crate) fn take(slot: &Arc<LockSlot>, via: Via, mut take: PendingTake<Reply>) {
    take.claim.holder = slot.listener();
    slot.start(via, move |slot| async move {
        let outcome = slot.object().take(&slot.key, &take.claim).await;
        log_refusal(&slot, &take, &outcome);
        slot.update(|state, step| conclude(&slot, state, step, take, outcome));
    });
}

pub(crate) fn conclude(
    slot: &Arc<LockSlot>,
    state: &mut LockState<Live>,
    step: &mut LockStep<'_, Live>,
    take: PendingTake<Reply>,
    outcome: Result<Attempt, Failure>,
) {
    let refused = refused_waiter(&take, &outcome);
    state.conclude(step, take, outcome);
    if let Some(waiter_id) = refused {
        keep_place(slot, state, waiter_id, false);
    }
}

/// Keeps a waiter's entry in the server's queue, where there is one. It runs under the slot's lock, so that entries are
/// made in the waiters' order.
pub(super) fn keep_place(
    slot: &Arc<LockSlot>,
    state: &mut LockState<Live>,
    waiter_id: WaiterId,
    is_new: bool,
) {
    let queue = slot.table.rules.abilities.queue;
    if queue != Queue::Local
        && let Some(waiter) = state.queue().waiter(waiter_id)
        && let (reservation @ None, Some(place)) = (&mut waiter.reply.reservation, waiter.place)
    {
        if queue == Queue::Listed {
            *reservation = (slot.object()).attend(&slot.key, place, is_new, slot.listener());
            waiter.listed |= reservation.is_some();
        } else if is_new {
            *reservation = slot.object().reserve(&slot.key, place);
        }
    }
}

pub(crate) fn admit_in_child(slot: &Arc<LockSlot>, granted: Granted<Reply>) {
    let key = match &granted.waiter {
        Some(waiter) if slot.kind() == Kind::Read => ChildKey::Reader(waiter.request.caller.owner),
        _ => ChildKey::Permits(granted.claim.id),
    };
    (slot.child_in(&slot.table, key)).update(|state, step| state.admit(step, granted));
}

#[expect(clippy::boxed_local, reason = "its caller has it boxed")]
pub(crate) fn reenter(slot: &Arc<LockSlot>, waiter: Waiter<Reply>, level: LevelHandle) {
    let write = HoldWrite {
        ttl: waiter.request.lease,
        count: true,
        fenced: waiter.request.fenced,
        scheduled: false,
    };
    let (sender, deadline) = match waiter.patience {
        Patience::Timed(end) | Patience::Untimed(end) => (waiter.reply.sender, end),
        Patience::LastAttempt => (waiter.reply.sender, slot.now()),
    };
    slot.start(Via::Caller, move |slot| async move {
        let (context, hold) = (slot.context(), &level.hold);
        let wanted = |_: &Failure| !sender.is_closed() && !context.is_closing();
        let written = insist(
            &context.background,
            deadline,
            || confirm(hold, write),
            wanted,
        )
        .await;
        let offer = || {
            slot.update(|state, step| {
                let found = state.hold(&hold.receipt).zip(level.serial);
                found.is_some_and(|(it, serial)| {
                    it.advance(serial, Stage::Offered(step.offer_end()))
                })
            })
        };
        // If the hold was lost or the client closes, the caller finds that out by starting over.
        match written {
            Ok(()) if offer() => drop(sender.send(Ok(Some(level)))),
            Err(failure) if hold.is_held() && !context.is_closing() => {
                drop(level);
                drop(sender.send(Err(failure.to_error(&*slot))));
            }
            _ => drop(level),
        }
    });
}
