//! The caller's side of an acquisition: re-enter, queue or ask, all within one deadline.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::Poll;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};

use super::attempt::Recipient;
use super::hold::LevelHandle;
use super::limits;
use super::line::{Answer, Patience, Ticket, Waiter};
use super::renewal::{Term, Write, confirm};
use super::scope::Caller;
use super::slot::{Slot, Step, Via};
use super::tenancy::{Stage, Standing};
use crate::backend::{Claim, HoldId};
use crate::error::{Error, Result};
use crate::failure::Failure;
use crate::owner::Owner;
use crate::runtime::insist;

#[derive(Clone)]
pub(super) struct Request {
    pub caller: Caller,
    pub lease: Option<Duration>,
    pub fenced: bool,
    pub plain: bool,
    /// Its entry in the server's queue, once it waits.
    pub place: Option<HoldId>,
}

impl Request {
    pub fn claim(&self, slot: &Arc<Slot>) -> Claim {
        let holder: Weak<Slot> = Arc::downgrade(slot);
        Claim {
            id: HoldId::next(),
            ttl: self
                .lease
                .unwrap_or_else(|| slot.engine.watchdog_term(Duration::ZERO)),
            fenced: self.fenced,
            holder,
            place: self.place,
            timeout: slot.engine.timing.response_timeout,
        }
    }
}

/// `None` if the lock stayed busy for all of `wait`.
pub(super) async fn acquire(
    slot: &Arc<Slot>,
    mut request: Request,
    wait: Duration,
) -> Result<Option<LevelHandle>> {
    limits::check_name(slot)?;
    request.lease = request
        .lease
        .map(|lease| limits::checked_lease(slot, lease))
        .transpose()?;
    if request.fenced {
        limits::check_fencing(slot)?;
    }
    let mut call = Call::begin(slot, &request)?;
    if wait > limits::LONGEST_WAIT {
        return call.pursue(&request, None).await;
    }
    let deadline = slot.engine.home.now() + wait;
    let limit = slot.engine.timing.response_timeout;
    let outcome = timeout(wait + limit, call.pursue(&request, Some(deadline))).await;
    outcome.unwrap_or_else(|_| Err(Failure::timed_out(limit).to_error(slot)))
}

/// What an acquisition has left in its slot, to be removed however it ends.
struct Call<'a> {
    slot: &'a Arc<Slot>,
    plain_owner: Option<Owner>,
    ticket: Option<Ticket>,
}

enum Path {
    /// A scope has borrowed the caller's own hold.
    Lent,
    Queued {
        ticket: Ticket,
        waits: bool,
    },
    Asked,
}

impl<'a> Call<'a> {
    fn begin(slot: &'a Arc<Slot>, request: &Request) -> Result<Self> {
        let plain_owner = request.plain.then_some(request.caller.owner);
        if plain_owner.is_some_and(|owner| !slot.peek(|state| state.acquiring.insert(owner))) {
            let name = slot.name.to_string();
            return Err(Error::SharedOwner { name });
        }
        Ok(Self {
            slot,
            plain_owner,
            ticket: None,
        })
    }

    async fn pursue(
        &mut self,
        request: &Request,
        deadline: Option<Instant>,
    ) -> Result<Option<LevelHandle>> {
        let slot = self.slot;
        let time_left = || deadline.map(|deadline| deadline - slot.engine.home.now());
        loop {
            let hurried = time_left() == Some(Duration::ZERO);
            if hurried {
                slot.after_releases().await;
            }
            let changed = slot.changed.notified();
            let (answer, mut answered) = oneshot::channel();
            let path =
                slot.update(|step| step.enter(request.clone(), answer, deadline, hurried))?;
            let outcome = match path {
                Path::Lent if hurried => return Ok(None),
                Path::Lent => {
                    within(time_left(), changed).await;
                    continue;
                }
                Path::Asked => never_at_once(&mut answered).await,
                Path::Queued { ticket, waits } => {
                    self.ticket = Some(ticket);
                    if waits {
                        tracing::debug!(lock = &*slot.name, "waiting for the lock");
                    }
                    let outcome = match within(time_left(), never_at_once(&mut answered)).await {
                        Some(outcome) => outcome,
                        None => {
                            // Whether the lock is busy or the backend is away, only an attempt can tell.
                            drop(slot.update(|step| step.state.line.time_out(ticket)));
                            answered.await
                        }
                    };
                    self.ticket = None;
                    outcome
                }
            };
            let Ok(outcome) = outcome else { continue };
            match outcome? {
                Some(level) if !level.collect(request) => continue,
                outcome => return Ok(outcome),
            }
        }
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            drop(self.slot.update(|step| step.state.line.leave(ticket)));
        }
        if let Some(owner) = self.plain_owner {
            self.slot.peek(|state| state.acquiring.remove(&owner));
        }
    }
}

async fn within<T>(limit: Option<Duration>, future: impl Future<Output = T>) -> Option<T> {
    match limit {
        Some(limit) => timeout(limit, future).await.ok(),
        None => Some(future.await),
    }
}

/// Is pending at least once, so that two joined calls of one owner meet however fast the backend is.
async fn never_at_once<F: Future + Unpin>(mut future: F) -> F::Output {
    let (mut first, mut early) = (true, None);
    poll_fn(|context| {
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
    .await
}

impl Step<'_> {
    fn enter(
        &mut self,
        request: Request,
        answer: Answer,
        deadline: Option<Instant>,
        hurried: bool,
    ) -> Result<Path> {
        if self.engine.is_closing() {
            return Err(Error::closed(self.slot));
        }
        self.check_lapses(&request.caller)?;
        let outage_until = self.now + self.engine.timing.outage_timeout;
        let standing = self
            .state
            .tenancy
            .as_ref()
            .map(|tenancy| tenancy.standing(&request.caller));
        let patience = deadline.map_or(Patience::Untimed { outage_until }, |_| Patience::Timed);
        let waiter = Waiter {
            request,
            answer,
            patience,
            reservation: None,
        };
        match standing {
            Some(Standing::Lent) => return Ok(Path::Lent),
            Some(Standing::MayEnter) => self.reenter(waiter, deadline.unwrap_or(outage_until)),
            _ if hurried => self.attempt(
                Via::Caller,
                waiter.request.claim(self.slot),
                Recipient::Hurried(waiter),
            ),
            _ => {
                let ticket = self.join_line(waiter);
                self.ask_for_first(Via::Caller);
                let waits = !self.state.line.is_serving(ticket);
                return Ok(Path::Queued { ticket, waits });
            }
        }
        Ok(Path::Asked)
    }

    fn reenter(
        &mut self,
        Waiter {
            request, answer, ..
        }: Waiter,
        deadline: Instant,
    ) {
        let Some(tenancy) = &mut self.state.tenancy else {
            return;
        };
        let serial = tenancy.push(
            request.caller.owner,
            request.lease.is_none(),
            request.plain,
            Stage::Asked,
        );
        let level = LevelHandle::new(self.slot, tenancy, serial);
        let write = Write {
            term: request.lease.map_or(Term::Watchdog, Term::AtLeast),
            count: true,
            fenced: request.fenced,
            timeout: None,
        };
        self.start(Via::Caller, move |slot| async move {
            let wanted = |_: &Failure| !answer.is_closed() && !slot.engine.is_closing();
            let written = insist(
                &slot.engine.home,
                deadline,
                || confirm(level.hold(), write),
                wanted,
            )
            .await;
            // If the hold was lost or the client closes, the caller finds that out by starting over.
            match written {
                Ok(()) if level.offer() => drop(answer.send(Ok(Some(level)))),
                Err(failure) if level.hold().is_held() && !slot.engine.is_closing() => {
                    drop(level);
                    drop(answer.send(Err(failure.to_error(&*slot))));
                }
                _ => drop(level),
            }
        });
    }
}
