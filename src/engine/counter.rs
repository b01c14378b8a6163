//! What the engine offers to the objects that are a count and have no owners.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use smallvec::smallvec;
use tokio::sync::oneshot;

use crate::backend::{Command, HoldId, Kind, PermitId};
use crate::engine::Anchor;
use crate::engine::acquire::acquire;
use crate::engine::acquire::request::Request;
use crate::engine::family::Seat;
use crate::engine::held::level::LevelHandle;
use crate::engine::held::tenant::Tenant;
use crate::engine::limits;
use crate::engine::meter::{self, Stay};
use crate::engine::release::{Departure, FirstTry, Manner, Parting};
use crate::engine::scope::Caller;
use crate::engine::shutdown::Errand;
use crate::engine::slot::{Slot, Step, Via};
use crate::error::{Error, Result};
use crate::failure::{Failure, FailureKind};
use crate::owner::Owner;
use crate::runtime::insist;

/// A semaphore, a latch or a rate limiter of one client.
#[derive(Clone)]
pub(crate) struct Counter {
    slot: Arc<Slot>,
    anchor: Anchor,
}

impl Counter {
    pub fn new(anchor: &Anchor, kind: Kind, name: &str) -> Self {
        let (slot, anchor) = (anchor.slot(kind, name), anchor.clone());
        Self { slot, anchor }
    }

    pub fn name(&self) -> &str {
        &self.slot.name
    }

    pub fn check_open(&self) -> Result<()> {
        limits::check_open(&self.slot)
    }

    pub fn checked_lease(&self, lease: Duration) -> Result<Duration> {
        limits::checked_lease(&self.slot, lease)
    }

    pub fn invalid(&self, problem: impl fmt::Display) -> Error {
        Error::invalid(&self.slot, problem)
    }

    /// Unwraps the outcome of a wait without limit, which is never busy.
    pub fn granted<T>(&self, outcome: Option<T>) -> Result<T> {
        outcome.ok_or_else(|| Error::closed(&self.slot))
    }

    /// `None` if there were too few for all of `wait`.
    pub fn take(
        &self,
        permits: u32,
        wait: Duration,
        lease: Option<Duration>,
    ) -> BoxFuture<'_, Result<Option<Taken>>> {
        Box::pin(async move {
            let request = Request {
                permits,
                ..Request::new(&self.slot, Caller::alone(Owner::new()), lease)
            };
            let level =
                meter::wait(self.slot.kind.noun(), acquire(&self.slot, request, wait)).await?;
            let _anchor = self.anchor.clone();
            Ok(level.map(|level| Taken { level, _anchor }))
        })
    }

    /// Takes permits that the client need not keep track of. None can always be had.
    pub async fn use_up(&self, permits: u32, wait: Duration) -> Result<bool> {
        if permits == 0 {
            return self.check_open().map(|()| true);
        }
        let taken = self.take(permits, wait, None).await?;
        Ok(taken.map(Taken::forget).is_some())
    }

    pub fn ask(&self, command: Command) -> BoxFuture<'_, Result<Vec<i64>>> {
        Box::pin(async move {
            self.slot.prepare_query().await?;
            self.send(command).await
        })
    }

    /// For a command whose answer is one number.
    pub async fn number(&self, command: Command) -> Result<i64> {
        Ok(self.ask(command).await?.first().copied().unwrap_or(0))
    }

    pub async fn yes_or_no(&self, command: Command) -> Result<bool> {
        Ok(self.number(command).await? == 1)
    }

    /// Like [`Counter::ask`], but allowed during a shutdown's grace, as an unlock is.
    pub fn send(&self, command: Command) -> BoxFuture<'_, Result<Vec<i64>>> {
        Box::pin(async move {
            limits::check_object(&self.slot)?;
            let (answer, answered) = oneshot::channel();
            self.start(command, Some(answer));
            let closed = |_| Err(Error::closed(&self.slot));
            answered.await.unwrap_or_else(closed)
        })
    }

    fn start(&self, command: Command, answer: Option<Answer>) {
        let via = answer.as_ref().map_or(Via::Background, |_| Via::Caller);
        self.slot.update(|step| {
            step.state.loans += usize::from(is_release(step.slot, command));
            let first_try = answer.is_none().then(|| step.slot.count_release());
            step.start(via, move |slot| {
                run(slot, command, answer, first_try.flatten())
            });
        });
    }

    /// Keeps count of permits that have been taken, so that a shutdown waits for them.
    pub fn lend(&self, permits: u32) -> Loan {
        self.slot.peek(|state| state.loans += 1);
        let counter = self.clone();
        Loan {
            counter,
            permits,
            _stay: Stay::holding(self.slot.kind.noun()),
        }
    }

    /// The slot in which the watchdog keeps this permit, if it does.
    fn keeper(&self, permit: PermitId) -> Option<Arc<Slot>> {
        self.slot.child(Seat::Permits(permit.hold()?))
    }

    /// Releases a permit that the watchdog keeps, and says whether it was still held. `None` for any other.
    pub fn release_kept(&self, permit: PermitId) -> BoxFuture<'_, Option<Result<bool>>> {
        Box::pin(async move {
            let slot = self.keeper(permit)?;
            let (parting, departure) = Parting::attended(&slot, Manner::Patient);
            slot.update(|step| {
                step.state.tenancy.as_mut()?.levels.clear();
                step.settle(parting);
                Some(())
            })?;
            Some(match departure.outcome().await {
                Err(Error::Lost { .. }) => Ok(false),
                outcome => outcome.map(|()| true),
            })
        })
    }

    /// Ends the renewal of a permit, if the watchdog keeps it.
    pub fn stop_keeping(&self, permit: PermitId) {
        if let Some(slot) = self.keeper(permit) {
            slot.update(|step| step.changed = step.state.tenancy.take().is_some());
        }
    }
}

type Answer = oneshot::Sender<Result<Vec<i64>>>;

fn is_release(slot: &Slot, command: Command) -> bool {
    slot.kind == Kind::Semaphore && matches!(command, Command::Add(1..))
}

/// A query is tried once. A change is seen through whoever waits, under one request id. A plain semaphore's release
/// goes on after its caller has been answered.
async fn run(
    slot: Errand,
    command: Command,
    mut answer: Option<Answer>,
    mut first_try: Option<FirstTry>,
) {
    let (home, timing) = (&slot.engine.home, &slot.engine.timing);
    let is_release = is_release(&slot, command);
    let patience = home.now() + timing.command_patience();
    let deadline = if is_release {
        home.now() + timing.release_patience()
    } else {
        patience
    };
    let (request, mut has_failed) = (HoldId::next(), false);
    let attempt = || slot.object().command(&slot.key, command, request);
    let go_on = |failure: &Failure| {
        first_try = None;
        if is_release && !std::mem::replace(&mut has_failed, true) {
            tracing::warn!(lock = &*slot.name, cause = %failure, "release failed");
        }
        let is_on_the_primary = failure.kind == FailureKind::Unreplicated;
        if is_release
            && (is_on_the_primary || home.now() >= patience)
            && let Some(answer) = answer.take()
        {
            let _ = answer.send(if is_on_the_primary {
                Ok(Vec::new())
            } else {
                Err(slot.error(failure))
            });
        }
        !command.is_query()
    };
    let outcome = insist(home, deadline, attempt, go_on).await;
    slot.object().forget(request);
    drop(first_try);
    if is_release {
        slot.update(end_loan);
    }
    match (answer, outcome) {
        (Some(answer), outcome) => drop(answer.send(outcome.map_err(|it| slot.error(&it)))),
        (None, Err(cause)) => tracing::warn!(lock = &*slot.name, %cause, "release failed"),
        (None, Ok(_)) => {}
    }
}

impl fmt::Debug for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.slot.name.fmt(f)
    }
}

/// A grant of permits, which is undone when this is dropped.
pub(crate) struct Taken {
    // Dropped first, so that a client that stops with it still sends its release.
    level: LevelHandle,
    _anchor: Anchor,
}

impl Taken {
    pub fn permit(&self, index: u32) -> PermitId {
        PermitId::of(self.level.tenant().receipt.id, index)
    }

    pub fn tenant(&self) -> &Tenant {
        self.level.tenant()
    }

    pub fn forget(self) {
        self.level.forget();
    }

    /// Leaves it to the watchdog, until [`Counter::release_kept`].
    pub fn keep(self) {
        self.level.detach();
    }

    pub async fn release(mut self) -> Result<()> {
        Departure::of_all(smallvec![Ok(self.level.release(Manner::Patient))]).await
    }
}

/// Permits of a plain semaphore, which go back when this is dropped.
pub(crate) struct Loan {
    counter: Counter,
    permits: u32,
    _stay: Stay,
}

impl Loan {
    pub async fn repay(mut self) -> Result<()> {
        match std::mem::take(&mut self.permits) {
            0 => Ok(()),
            permits => (self.counter.send(Command::Add(permits.into())).await).map(drop),
        }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        if self.permits > 0 {
            self.counter.start(Command::Add(self.permits.into()), None);
        }
        self.counter.slot.update(end_loan);
    }
}

fn end_loan(step: &mut Step<'_>) {
    step.state.loans -= 1;
    step.changed = true;
}
