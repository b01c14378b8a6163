//! The slot of a count, and the requests that carry out its decisions.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::backend::{HoldId, Kind};
use crate::engine::slot::{Sends, Slot, StateMachine};
use crate::engine::state::counter::{CounterAction, CounterState, CounterStep, Offer};
use crate::engine::state::queue::WaitQueue;
use crate::engine::state::step::Via;
use crate::engine::state::waiter::{PendingTake, QueueAction};
use crate::engine::waiting::{self, WaiterReply};
use crate::failure::Failure;
use crate::runtime::insist;

pub(crate) type Count = CounterState<WaiterReply<Offered>>;

/// A grant on its way to its caller, which is undone when this is dropped.
pub(crate) struct Offered(Arc<Slot<Count>>, Option<Offer>);

impl Offered {
    /// False if it has been withdrawn.
    pub fn collect(mut self) -> bool {
        let collect = |offer: &Offer| self.0.update(|state, _| state.collect(*offer));
        let collected = self.1.take().filter(collect);
        collected.map(|it| self.0.object().forget(it.id)).is_some()
    }
}

impl Drop for Offered {
    fn drop(&mut self) {
        if let Some(offer) = self.1 {
            self.0.update(|state, step| state.withdraw(step, offer));
        }
    }
}

impl StateMachine for Count {
    type Action = CounterAction<Self::Reply>;
    type Reply = WaiterReply<Offered>;

    fn queue(&mut self) -> &mut WaitQueue<Self::Reply> {
        &mut self.queue
    }

    fn before(&mut self, step: &mut CounterStep<'_, Self::Reply>) {
        self.catch_up(step);
    }

    fn after(&mut self, step: &mut CounterStep<'_, Self::Reply>) -> Option<Instant> {
        self.decide(step)
    }

    fn request_of(action: &Self::Action) -> Option<Sends> {
        match action {
            CounterAction::Queue(QueueAction::Undo(..)) => Some(Sends::BackgroundRelease),
            CounterAction::Queue(QueueAction::Take(..)) => Some(Sends::Request),
            _ => None,
        }
    }

    fn perform(slot: &Arc<Slot<Self>>, action: Self::Action) {
        use CounterAction::*;
        match action {
            Queue(QueueAction::Take(via, pending)) => take(slot, via, pending),
            Queue(QueueAction::Refuse(waiter, refusal)) => waiting::refuse(slot, waiter, refusal),
            Queue(QueueAction::Undo(id, ttl)) => undo(slot, id, ttl),
            Offer(waiter, offer) => {
                waiting::answer(waiter, Ok(Some(Offered(slot.clone(), Some(offer)))))
            }
        }
    }
}

fn take(slot: &Arc<Slot<Count>>, via: Via, take: PendingTake<WaiterReply<Offered>>) {
    slot.start(via, move |slot| async move {
        let outcome = slot.object().take(&slot.key, &take.claim).await;
        waiting::note_refusal(&slot, &take, &outcome);
        slot.update(|state, step| {
            let granted = state.queue.conclude(step, take, outcome);
            granted.map(|granted| state.offer(step, granted))
        });
    });
}

fn undo(slot: &Arc<Slot<Count>>, id: HoldId, ttl: Duration) {
    let mut first_try = Some(slot.first_try());
    slot.start(Via::Background, move |slot| async move {
        let (context, lock) = (slot.context(), &*slot.name);
        // A semaphore's permits never return by themselves.
        let is_semaphore = slot.kind() == Kind::Semaphore;
        let patience = if is_semaphore {
            context.timing.release_patience()
        } else {
            ttl
        };
        let go_on = |failure: &Failure| {
            if first_try.take().is_some() {
                tracing::warn!(lock, cause = %failure, "release failed");
                slot.update(|state, _| state.queue.release_tried());
            }
            true
        };
        let attempt = || slot.object().release(&slot.key, id);
        match insist(&context.background, slot.now() + patience, attempt, go_on).await {
            Ok(_) => slot.update(|state, _| {
                if first_try.is_some() {
                    state.queue.release_tried();
                }
                state.queue.try_soon();
            }),
            Err(cause) if is_semaphore => tracing::warn!(lock, %cause, "release given up"),
            Err(_) => {}
        }
        slot.object().forget(id);
    });
}
