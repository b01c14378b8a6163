//! The caller's side of an acquisition, which keeps one deadline through all its tries.

pub(crate) mod attempt;
pub(crate) mod entrance;
pub(crate) mod multi;
pub(crate) mod request;
pub(crate) mod sides;

use std::collections::HashSet;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::Either;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};

use crate::engine::acquire::entrance::{Path, QueueSkipping};
use crate::engine::acquire::request::Request;
use crate::engine::acquire::sides::Route;
use crate::engine::held::level::LevelHandle;
use crate::engine::limits;
use crate::engine::slot::Slot;
use crate::engine::state::queue::{Ticket, WaiterReply};
use crate::error::{Error, Result};
use crate::failure::Failure;
use crate::owner::Owner;
use crate::runtime::backoff;

/// `None` if the lock stayed busy for all of `wait`.
pub(crate) async fn acquire(
    slot: &Arc<Slot>,
    mut request: Request,
    wait: Duration,
) -> Result<Option<LevelHandle>> {
    limits::check_request(slot, &mut request)?;
    let _mark = Acquiring::mark(slot, &request)?;
    obtain(slot, &request, wait, true).await
}

/// For a request that has been checked. Unless it is to `collect` the level, that is only offered.
pub(crate) async fn obtain(
    slot: &Arc<Slot>,
    request: &Request,
    wait: Duration,
    collect: bool,
) -> Result<Option<LevelHandle>> {
    let mut call = Call {
        slot,
        collect,
        ticket: None,
    };
    let timed = wait <= limits::LONGEST_WAIT;
    let deadline = timed.then(|| slot.engine.background.now() + wait);
    let limit = slot.engine.timing.response_timeout;
    let pursuit = pin!(call.pursue(request, deadline));
    let outcome = within(timed.then(|| wait + limit), pursuit).await;
    outcome.unwrap_or_else(|| Err(Failure::timed_out(limit).to_error(slot)))
}

/// The owners that are in a plain acquisition. There is seldom more than one.
#[derive(Default)]
pub(crate) struct Acquirers {
    one: Option<Owner>,
    #[expect(clippy::box_collection, reason = "every slot pays for the size")]
    others: Option<Box<HashSet<Owner>>>,
}

impl Acquirers {
    /// False if it is there already.
    fn insert(&mut self, owner: Owner) -> bool {
        match (self.one, &self.others) {
            (Some(one), _) if one == owner => false,
            (None, None) => self.one.replace(owner).is_none(),
            _ => self.others.get_or_insert_default().insert(owner),
        }
    }

    fn remove(&mut self, owner: Owner) {
        if self.one.take_if(|one| *one == owner).is_none() {
            self.others
                .take_if(|others| others.remove(&owner) && others.is_empty());
        }
    }
}

/// Says that an owner is in a plain acquisition.
pub(crate) struct Acquiring<'a>(&'a Slot, Owner);

impl<'a> Acquiring<'a> {
    pub fn mark(slot: &'a Slot, request: &Request) -> Result<Option<Self>> {
        let owner = request.caller.owner;
        if request.plain && !slot.peek(|state| state.acquiring.insert(owner)) {
            let name = slot.name.to_string();
            return Err(Error::SharedOwner { name });
        }
        Ok(request.plain.then(|| Self(slot, owner)))
    }
}

impl Drop for Acquiring<'_> {
    fn drop(&mut self) {
        self.0.peek(|state| state.acquiring.remove(self.1));
    }
}

/// An acquisition, which leaves the queue however it ends.
struct Call<'a> {
    slot: &'a Arc<Slot>,
    collect: bool,
    ticket: Option<Ticket>,
}

impl Call<'_> {
    async fn pursue(
        &mut self,
        request: &Request,
        deadline: Option<Instant>,
    ) -> Result<Option<LevelHandle>> {
        let slot = self.slot;
        let time_left = || deadline.map(|deadline| deadline - slot.engine.background.now());
        let is_late = || time_left() == Some(Duration::ZERO);
        let mut next_skipping = QueueSkipping::Eager;
        loop {
            let mut skipping = std::mem::replace(&mut next_skipping, QueueSkipping::Eager);
            if is_late() {
                skipping = QueueSkipping::Unqueued;
                slot.after_releases().await;
            }
            let changed = slot.root().changed.notified();
            let (answer, mut answered) = oneshot::channel();
            let outcome = match self.enter(request.clone(), answer, deadline, skipping)? {
                Path::Lent if skipping == QueueSkipping::Unqueued => return Ok(None),
                Path::Lent => {
                    within(time_left(), pin!(changed)).await;
                    continue;
                }
                Path::Astray => continue,
                Path::Asked => never_at_once(&mut answered).await,
                Path::Reentering(share) => {
                    let outcome = never_at_once(&mut answered).await;
                    share.detach();
                    outcome
                }
                Path::Tried { under_write_hold } => {
                    let outcome = never_at_once(&mut answered).await;
                    let in_vain = outcome.as_ref().is_ok_and(|outcome| {
                        (outcome.as_ref()).map_or_else(Error::may_pass, Option::is_none)
                    });
                    if in_vain && under_write_hold && matches!(outcome, Ok(Err(_))) {
                        // In the queue it would be behind readers that wait for its own owner.
                        if Box::pin(self.sit_out(request, time_left())).await {
                            continue;
                        }
                    } else if in_vain && !is_late() {
                        next_skipping = QueueSkipping::Refused;
                        continue;
                    }
                    outcome
                }
                Path::Queued { ticket, waits } => {
                    self.ticket = Some(ticket);
                    if waits {
                        tracing::debug!(lock = &*slot.name, "waiting for the lock");
                    }
                    let outcome = match within(time_left(), never_at_once(&mut answered)).await {
                        Some(outcome) => outcome,
                        None => {
                            // Whether the lock is busy or the backend is away, only an attempt can tell.
                            drop(slot.update(|step| step.state.queue.time_out(ticket)));
                            answered.await
                        }
                    };
                    self.ticket = None;
                    outcome
                }
            };
            let Ok(outcome) = outcome else { continue };
            match outcome? {
                Some(level) if self.collect && !level.collect(slot, request) => {}
                outcome => return Ok(outcome),
            }
        }
    }

    /// Pauses after a failure that may pass. False if the call should give up instead.
    async fn sit_out(&self, request: &Request, time_left: Option<Duration>) -> bool {
        let engine = &self.slot.engine;
        let outage = engine.background.now() - request.began;
        let left = time_left.unwrap_or(engine.timing.outage_timeout.saturating_sub(outage));
        !left.is_zero() && engine.background.pause(backoff(outage).min(left)).await
    }

    fn enter(
        &self,
        mut request: Request,
        answer: WaiterReply,
        deadline: Option<Instant>,
        skipping: QueueSkipping,
    ) -> Result<Path> {
        let child_slot = match self.slot.route(&request.caller)? {
            Route::Lent => return limits::check_open(self.slot).map(|()| Path::Lent),
            Route::Reader(child_slot) => Some(child_slot),
            Route::Direct { under } => {
                request.under = under;
                None
            }
        };
        let slot = child_slot.as_ref().unwrap_or(self.slot);
        slot.update(|step| {
            step.enter(
                request,
                answer,
                deadline,
                child_slot.is_none().then_some(skipping),
            )
        })
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            drop(self.slot.update(|step| step.state.queue.leave(ticket)));
        }
    }
}

/// The timer is boxed, since calls without a limit would pay for its size.
fn within<F: Future + Unpin>(
    limit: Option<Duration>,
    future: F,
) -> impl Future<Output = Option<F::Output>> {
    match limit {
        Some(limit) => Either::Left(Box::pin(timeout(limit, future)).map(|outcome| outcome.ok())),
        None => Either::Right(future.map(Some)),
    }
}

/// Is pending at least once, so that two joined calls of one owner meet however fast the backend is.
fn never_at_once<F: Future + Unpin>(mut future: F) -> impl Future<Output = F::Output> + Unpin
where
    F::Output: Unpin,
{
    let (mut first, mut early) = (true, None);
    poll_fn(move |context| {
        let poll = early
            .take()
            .map_or_else(|| Pin::new(&mut future).poll(context), Poll::Ready);
        match (std::mem::take(&mut first), poll) {
            (true, Poll::Ready(value)) => {
                early = Some(value);
                context.waker().wake_by_ref();
                Poll::Pending
            }
            (_, poll) => poll,
        }
    })
}
