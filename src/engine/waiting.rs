//! The caller's side of a wait in a slot's queue, which keeps one deadline through all its tries.

use std::future::poll_fn;
use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::Either;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};

use super::limits::LONGEST_WAIT;
use super::slot::{Slot, StateMachine};
use super::state::waiter::{
    AcquireRequest, Patience, PendingTake, Placement, QueueSkipping, Recipient, Refusal, Waiter,
    WaiterId, WaiterState,
};
use crate::backend::{Attempt, Watch};
use crate::error::{Error, Result};
use crate::failure::Failure;

/// A grant, `None` for busy, or an error.
pub(crate) type Outcome<G> = Result<Option<G>>;

pub(crate) struct WaiterReply<G> {
    /// Keeps the waiter's place in the server's queue.
    pub reservation: Option<Watch>,
    /// Dropping it tells the caller to start over.
    pub sender: oneshot::Sender<Outcome<G>>,
}

#[expect(clippy::boxed_local, reason = "its callers have it boxed")]
pub(super) fn answer<G>(waiter: Waiter<WaiterReply<G>>, outcome: Outcome<G>) {
    // The place is given up before the caller hears anything.
    drop((waiter.reply.reservation, waiter.request));
    let _ = waiter.reply.sender.send(outcome);
}

pub(super) fn refuse<M, G>(slot: &Slot<M>, waiter: Waiter<WaiterReply<G>>, refusal: Refusal) {
    match refusal {
        Refusal::Busy => answer(waiter, Ok(None)),
        Refusal::Failed(failure) => answer(waiter, Err(failure.to_error(slot))),
        Refusal::Closed => answer(waiter, Err(Error::closed(slot))),
        Refusal::StartOver => {}
    }
}

/// The waiter that now has to wait, if this attempt was refused.
pub(super) fn refused_waiter<R>(
    take: &PendingTake<R>,
    outcome: &Result<Attempt, Failure>,
) -> Option<WaiterId> {
    match (outcome, &take.recipient) {
        (Ok(Attempt::Busy(_)), Recipient::Queued(waiter_id)) => Some(*waiter_id),
        _ => None,
    }
}

pub(super) fn log_refusal<M, R>(
    slot: &Slot<M>,
    take: &PendingTake<R>,
    outcome: &Result<Attempt, Failure>,
) {
    if let (Some(_), Ok(Attempt::Busy(left))) = (refused_waiter(take, outcome), outcome) {
        tracing::debug!(lock = &*slot.name, holder_ttl = ?left, "waiting for the lock");
    }
}

pub(super) fn log_hand_over<M>(slot: &Slot<M>) {
    tracing::trace!(target: "ferrisson::hand_over", lock = &*slot.name, "handed over locally");
}

/// Gives an acquisition one response timeout beyond its `wait`.
pub(super) fn in_time<'a, M, G>(
    slot: &'a Slot<M>,
    wait: Duration,
    acquisition: Pin<&'a mut impl Future<Output = Outcome<G>>>,
) -> impl Future<Output = Outcome<G>> {
    let limit = slot.context().timing.response_timeout;
    let outcome = within((wait <= LONGEST_WAIT).then(|| wait + limit), acquisition);
    outcome.map(move |it| it.unwrap_or_else(|| Err(Failure::timed_out(limit).to_error(slot))))
}

/// One acquisition, which leaves the queue however it ends.
pub(super) struct Wait<'a, M: StateMachine> {
    slot: &'a Arc<Slot<M>>,
    deadline: Option<Instant>,
    next_skipping: QueueSkipping,
    waiter_id: Option<WaiterId>,
}

impl<'a, G: Unpin, M: StateMachine<Reply = WaiterReply<G>>> Wait<'a, M> {
    pub fn new(slot: &'a Arc<Slot<M>>, wait: Duration) -> Self {
        Self {
            slot,
            deadline: (wait <= LONGEST_WAIT).then(|| slot.now() + wait),
            next_skipping: QueueSkipping::IfShared,
            waiter_id: None,
        }
    }

    pub fn time_left(&self) -> Option<Duration> {
        self.deadline.map(|deadline| deadline - self.slot.now())
    }

    /// Says whether the try may skip the queue.
    pub async fn begin_try(&mut self) -> QueueSkipping {
        if self.time_left() != Some(Duration::ZERO) {
            return mem::replace(&mut self.next_skipping, QueueSkipping::IfShared);
        }
        self.slot.after_releases().await;
        QueueSkipping::Always
    }

    pub fn waiter(
        &self,
        request: AcquireRequest,
        sender: oneshot::Sender<Outcome<G>>,
    ) -> Waiter<M::Reply> {
        let untimed =
            || Patience::Untimed(self.slot.now() + self.slot.context().timing.outage_timeout);
        let reply = WaiterReply {
            reservation: None,
            sender,
        };
        WaiterState::new(
            request,
            reply,
            self.deadline.map_or_else(untimed, Patience::Timed),
        )
    }

    /// `None` if the caller should start over.
    pub async fn outcome(
        &mut self,
        placement: Placement,
        answered: &mut oneshot::Receiver<Outcome<G>>,
    ) -> Option<Outcome<G>> {
        let Placement::Queued { waiter_id, waits } = placement else {
            return never_at_once(answered).await.ok();
        };
        self.waiter_id = Some(waiter_id);
        if waits {
            tracing::debug!(lock = &*self.slot.name, "waiting for the lock");
        }
        let outcome = match within(self.time_left(), never_at_once(&mut *answered)).await {
            Some(outcome) => outcome,
            None => {
                // Whether the lock is busy or the backend is away, only an attempt can tell.
                drop(
                    self.slot
                        .update(|state, step| state.queue().time_out(step, waiter_id)),
                );
                answered.await
            }
        };
        self.waiter_id = None;
        outcome.ok()
    }

    /// Whether a try that went past the queue was in vain, and there is time to join it.
    pub fn must_queue(&mut self, placement: Placement, outcome: &Outcome<G>) -> bool {
        let in_vain = placement == Placement::Tried
            && outcome
                .as_ref()
                .map_or_else(Error::may_pass, Option::is_none)
            && self.time_left() != Some(Duration::ZERO);
        if in_vain {
            self.next_skipping = QueueSkipping::Never;
        }
        in_vain
    }
}

impl<M: StateMachine> Drop for Wait<'_, M> {
    fn drop(&mut self) {
        if let Some(waiter_id) = self.waiter_id {
            drop(
                self.slot
                    .update(|state, step| state.queue().leave(step, waiter_id)),
            );
        }
    }
}

/// The timer is boxed, since calls without a limit would pay for its size.
pub(super) fn within<F: Future + Unpin>(
    limit: Option<Duration>,
    future: F,
) -> impl Future<Output = Option<F::Output>> {
    match limit {
        Some(limit) => Either::Left(Box::pin(timeout(limit, future)).map(|outcome| outcome.ok())),
        None => Either::Right(future.map(Some)),
    }
}

/// Is pending at least once, so that two joined calls of one owner meet however fast the backend is.
fn never_at_once<F: Future<Output: Unpin> + Unpin>(
    mut future: F,
) -> impl Future<Output = F::Output> + Unpin {
    let (mut first, mut early) = (true, None);
    poll_fn(move |context| {
        let poll = (early.take()).map_or_else(|| future.poll_unpin(context), Poll::Ready);
        match (mem::take(&mut first), poll) {
            (true, Poll::Ready(value)) => {
                early = Some(value);
                context.waker().wake_by_ref();
                Poll::Pending
            }
            (_, poll) => poll,
        }
    })
}
