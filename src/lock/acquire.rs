//! The caller's side of an acquisition: re-enter, queue or ask, all within one deadline.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::Poll;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};

use super::attempt::Recipient;
use super::level::LevelHandle;
use super::limits;
use super::line::{Answer, Patience, Ticket, Waiter};
use super::renewal::{Term, Write, confirm};
use super::scope::Caller;
use super::sides::Route;
use super::slot::{Slot, Step, Via};
use super::tenancy::{Stage, Standing};
use crate::backend::{Claim, HoldId, Queue};
use crate::error::{Error, Result};
use crate::failure::Failure;
use crate::owner::Owner;
use crate::runtime::{backoff, insist};

#[derive(Clone)]
pub(super) struct Request {
    pub caller: Caller,
    pub lease: Option<Duration>,
    pub fenced: bool,
    pub plain: bool,
    pub reentrant: bool,
    pub permits: u32,
    pub began: Instant,
    /// Names it once it is in the line.
    pub place: Option<HoldId>,
    /// For a reader, the write hold that its owner has.
    pub under: Option<HoldId>,
}

impl Request {
    pub fn new(slot: &Slot, caller: Caller, lease: Option<Duration>) -> Self {
        Self {
            caller,
            lease,
            fenced: false,
            plain: false,
            reentrant: true,
            permits: 1,
            began: slot.engine.home.now(),
            place: None,
            under: None,
        }
    }

    pub fn claim(&self, slot: &Arc<Slot>, now: Instant) -> Claim {
        let holder: Weak<Slot> = Arc::downgrade(slot);
        Claim {
            id: HoldId::next(),
            ttl: self
                .lease
                .unwrap_or_else(|| slot.engine.watchdog_term(Duration::ZERO)),
            fenced: self.fenced,
            holder,
            place: self.place,
            waited: now - self.began,
            permits: self.permits,
            under: self.under,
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
    limits::check_request(slot, &mut request)?;
    let _mark = Acquiring::mark(slot, &request)?;
    obtain(slot, &request, wait, true).await
}

/// For a request that has been checked. Unless it is to `collect` the level, that is only offered.
pub(super) async fn obtain(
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
    if wait > limits::LONGEST_WAIT {
        return call.pursue(request, None).await;
    }
    let deadline = slot.engine.home.now() + wait;
    let limit = slot.engine.timing.response_timeout;
    let outcome = timeout(wait + limit, call.pursue(request, Some(deadline))).await;
    outcome.unwrap_or_else(|_| Err(Failure::timed_out(limit).to_error(slot)))
}

/// Says that an owner is in a plain acquisition.
pub(super) struct Acquiring<'a>(&'a Slot, Owner);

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
        self.0.peek(|state| state.acquiring.remove(&self.1));
    }
}

/// An acquisition, which leaves the line however it ends.
struct Call<'a> {
    slot: &'a Arc<Slot>,
    collect: bool,
    ticket: Option<Ticket>,
}

/// When a caller may ask past the line.
#[derive(Clone, Copy, Eq, PartialEq)]
enum Haste {
    /// It has no time to wait.
    Hurried,
    /// If holders do not exclude each other, and it overtakes nobody by that.
    Eager,
    /// It has just done so in vain.
    Refused,
}

enum Path {
    /// A scope has borrowed the caller's own hold.
    Lent,
    /// The hold that it wanted to enter is gone.
    Astray,
    Queued {
        ticket: Ticket,
        waits: bool,
    },
    /// A refusal is not final.
    Tried {
        under_write_hold: bool,
    },
    Asked,
}

impl Call<'_> {
    async fn pursue(
        &mut self,
        request: &Request,
        deadline: Option<Instant>,
    ) -> Result<Option<LevelHandle>> {
        let slot = self.slot;
        let time_left = || deadline.map(|deadline| deadline - slot.engine.home.now());
        let is_late = || time_left() == Some(Duration::ZERO);
        let mut next_haste = Haste::Eager;
        loop {
            let mut haste = std::mem::replace(&mut next_haste, Haste::Eager);
            if is_late() {
                haste = Haste::Hurried;
                slot.after_releases().await;
            }
            let changed = slot.root().changed.notified();
            let (answer, mut answered) = oneshot::channel();
            let outcome = match self.enter(request.clone(), answer, deadline, haste)? {
                Path::Lent if haste == Haste::Hurried => return Ok(None),
                Path::Lent => {
                    within(time_left(), changed).await;
                    continue;
                }
                Path::Astray => continue,
                Path::Asked => never_at_once(&mut answered).await,
                Path::Tried { under_write_hold } => {
                    let outcome = never_at_once(&mut answered).await;
                    let in_vain = outcome.as_ref().is_ok_and(|outcome| {
                        (outcome.as_ref()).map_or_else(Error::may_pass, Option::is_none)
                    });
                    if in_vain && under_write_hold && matches!(outcome, Ok(Err(_))) {
                        // In the line it would be behind readers that wait for its own owner.
                        if self.sit_out(request, time_left()).await {
                            continue;
                        }
                    } else if in_vain && !is_late() {
                        next_haste = Haste::Refused;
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
                Some(level) if self.collect && !level.collect(slot, request) => {}
                outcome => return Ok(outcome),
            }
        }
    }

    /// Pauses after a failure that may pass. False if the call should give up instead.
    async fn sit_out(&self, request: &Request, time_left: Option<Duration>) -> bool {
        let engine = &self.slot.engine;
        let outage = engine.home.now() - request.began;
        let left = time_left.unwrap_or(engine.timing.outage_timeout.saturating_sub(outage));
        !left.is_zero() && engine.home.pause(backoff(outage).min(left)).await
    }

    fn enter(
        &self,
        mut request: Request,
        answer: Answer,
        deadline: Option<Instant>,
        haste: Haste,
    ) -> Result<Path> {
        let seat = match self.slot.route(&request.caller)? {
            Route::Lent => return limits::check_open(self.slot).map(|()| Path::Lent),
            Route::Reader(seat) => Some(seat),
            Route::Direct { under } => {
                request.under = under;
                None
            }
        };
        let slot = seat.as_ref().unwrap_or(self.slot);
        slot.update(|step| step.enter(request, answer, deadline, seat.is_none().then_some(haste)))
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            drop(self.slot.update(|step| step.state.line.leave(ticket)));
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
    /// With no `haste` it only re-enters.
    fn enter(
        &mut self,
        request: Request,
        answer: Answer,
        deadline: Option<Instant>,
        haste: Option<Haste>,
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
            listed: false,
        };
        Ok(match (standing, haste) {
            (Some(Standing::Lent | Standing::MayEnter), _) if !waiter.request.reentrant => {
                let name = &self.slot.name;
                let message = format!("non-reentrant lock {name:?} is held by this owner already");
                return Err(Error::WouldDeadlock { message });
            }
            (Some(Standing::Lent), _) => Path::Lent,
            (Some(Standing::MayEnter), _) => {
                self.reenter(waiter, deadline.unwrap_or(outage_until));
                Path::Asked
            }
            (_, None) => Path::Astray,
            (_, Some(Haste::Hurried)) => {
                self.ask_past_line(waiter);
                Path::Asked
            }
            (_, Some(haste)) if self.may_skip_line(&waiter.request, haste) => {
                let under_write_hold = waiter.request.under.is_some();
                self.ask_past_line(waiter);
                Path::Tried { under_write_hold }
            }
            _ => {
                let ticket = self.join_line(waiter);
                let waits = !self.state.line.is_serving(ticket);
                Path::Queued { ticket, waits }
            }
        })
    }

    fn may_skip_line(&self, request: &Request, haste: Haste) -> bool {
        let kind = self.slot.kind;
        let overtakes = self.slot.abilities().queue != Queue::Local
            || !(kind.admits_all() || self.state.line.is_empty());
        kind.is_shared() && haste == Haste::Eager && (request.under.is_some() || !overtakes)
    }

    fn ask_past_line(&mut self, waiter: Waiter) {
        let claim = waiter.request.claim(self.slot, self.now);
        self.attempt(Via::Caller, claim, Recipient::Hurried(waiter));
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
                || confirm(level.tenant(), write),
                wanted,
            )
            .await;
            // If the hold was lost or the client closes, the caller finds that out by starting over.
            match written {
                Ok(()) if level.offer() => drop(answer.send(Ok(Some(level)))),
                Err(failure) if level.tenant().is_held() && !slot.engine.is_closing() => {
                    drop(level);
                    drop(answer.send(Err(failure.to_error(&*slot))));
                }
                _ => drop(level),
            }
        });
    }
}
