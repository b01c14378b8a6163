//! The slot of a count, and the requests that carry out its decisions.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;

use crate::backend::{Command, HoldId, Kind};
use crate::engine::slot::{Sends, Slot, StateMachine};
use crate::engine::state::counter::{
    CounterAction, CounterState, CounterStep, Offer, Return, Source,
};
use crate::engine::state::queue::WaitQueue;
use crate::engine::state::step::Via;
use crate::engine::state::waiter::{PendingTake, QueueAction};
use crate::engine::waiting::{self, WaiterReply};
use crate::error::Result;
use crate::failure::{Failure, FailureKind};
use crate::runtime::insist;

pub(crate) type Count = CounterState<WaiterReply<Offered>>;

/// A grant on its way to its caller, which is undone when this is dropped.
pub(crate) struct Offered(Arc<Slot<Count>>, Option<Offer>);

impl Offered {
    /// False if it has been withdrawn.
    pub fn collect(mut self) -> bool {
        let Some(offer) = self.1.take() else {
            return false;
        };
        let source = self.0.update(|state, _| state.collect(offer));
        if let Some(Source::Attempt(..)) = source {
            self.0.object().forget(offer.id);
        }
        source.is_some()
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

    fn is_watching(&self) -> bool {
        self.queue.watching
    }

    fn before(&mut self, step: &mut CounterStep<'_, Self::Reply>) {
        self.catch_up(step);
    }

    fn after(&mut self, step: &mut CounterStep<'_, Self::Reply>) -> Option<Instant> {
        self.decide(step)
    }

    fn request_of(action: &Self::Action) -> Option<Sends> {
        match action {
            CounterAction::Queue(QueueAction::Undo(..)) | CounterAction::Return(_) => {
                Some(Sends::BackgroundRelease)
            }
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
            Return(permits) => give_back(slot, permits, None),
            Offer(waiter, offer, source) => {
                if let Source::Release(_) = source {
                    waiting::log_hand_over(slot);
                }
                waiting::answer(waiter, Ok(Some(Offered(slot.clone(), Some(offer)))))
            }
        }
    }
}

fn take(slot: &Arc<Slot<Count>>, via: Via, take: PendingTake<WaiterReply<Offered>>) {
    slot.start(via, move |slot| async move {
        let outcome = slot.object().take(&slot.key, &take.claim).await;
        waiting::log_refusal(&slot, &take, &outcome);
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

/// It is seen through under one request id, also after the caller has been answered.
pub(super) fn give_back(
    slot: &Arc<Slot<Count>>,
    Return {
        permits,
        mut ends_run,
    }: Return,
    mut caller: Option<oneshot::Sender<Result<()>>>,
) {
    let mut first_try = Some(slot.first_try());
    slot.start(Via::Background, move |slot| async move {
        let (context, lock, began) = (slot.context(), &*slot.name, slot.now());
        let (command, request) = (Command::Add(permits.into()), HoldId::next());
        let mut end_first_try = |listeners: Option<i64>| {
            if mem::take(&mut ends_run) {
                slot.update(|state, step| {
                    state.queue.release_tried();
                    let listeners = listeners.and_then(|it| it.try_into().ok());
                    state.queue.released(step.now, listeners.unwrap_or(0));
                });
            }
            first_try.take().is_some()
        };
        let go_on = |failure: &Failure| {
            if end_first_try(None) {
                tracing::warn!(lock, cause = %failure, "release failed");
            }
            let is_on_the_primary = failure.kind == FailureKind::Unreplicated;
            let is_late = slot.now() >= began + context.timing.command_patience();
            if let Some(caller) = caller.take_if(|_| is_on_the_primary || is_late) {
                let _ = caller.send(
                    is_on_the_primary
                        .then_some(())
                        .ok_or_else(|| slot.error(failure)),
                );
            }
            true
        };
        let attempt = || slot.object().command(&slot.key, command, request);
        let deadline = began + context.timing.release_patience();
        let outcome = insist(&context.background, deadline, attempt, go_on).await;
        slot.object().forget(request);
        end_first_try(outcome.as_ref().ok().and_then(|it| it.first().copied()));
        end_permit_holder(&slot);
        match (caller, outcome) {
            (Some(caller), outcome) => {
                drop(caller.send(outcome.map(drop).map_err(|it| slot.error(&it))))
            }
            (None, Err(cause)) => tracing::warn!(lock, %cause, "release given up"),
            (None, Ok(_)) => {}
        }
    });
}

pub(super) fn end_permit_holder(slot: &Slot<Count>) {
    slot.peek(|state| state.permit_holders -= 1);
    slot.changed.notify_waiters();
}
