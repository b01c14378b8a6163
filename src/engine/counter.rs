//! What the engine offers to the objects that are a count and have no owners.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use smallvec::smallvec;
use tokio::sync::oneshot;

use crate::backend::{Command, HoldId, Kind, PermitId};
use crate::engine::EngineHandle;
use crate::engine::acquire::acquire;
use crate::engine::acquire::request::Request;
use crate::engine::family::ChildKey;
use crate::engine::held::hold_ref::HoldRef;
use crate::engine::held::level::LevelHandle;
use crate::engine::limits;
use crate::engine::meter::{self, Timed};
use crate::engine::release::{FirstTry, PendingRelease, ReleaseMode, ReleaseOutcome};
use crate::engine::scope::Caller;
use crate::engine::shutdown::InFlight;
use crate::engine::slot::{Slot, Step, Via};
use crate::error::{Error, Result};
use crate::failure::{Failure, FailureKind};
use crate::owner::Owner;
use crate::runtime::insist;

/// A semaphore, a latch or a rate limiter of one client.
#[derive(Clone)]
pub(crate) struct Counter {
    slot: Arc<Slot>,
    engine_handle: EngineHandle,
}

impl Counter {
    pub fn new(engine_handle: &EngineHandle, kind: Kind, name: &str) -> Self {
        let (slot, engine_handle) = (engine_handle.slot(kind, name), engine_handle.clone());
        Self {
            slot,
            engine_handle,
        }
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
            let _engine_handle = self.engine_handle.clone();
            Ok(level.map(|level| Taken {
                level,
                _engine_handle,
            }))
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

    fn start(&self, command: Command, answer: Option<WaiterReply>) {
        let via = answer.as_ref().map_or(Via::Background, |_| Via::Caller);
        self.slot.update(|step| {
            step.state.permit_holders += usize::from(is_release(step.slot, command));
            let first_try = answer.is_none().then(|| step.slot.count_release());
            step.start(via, move |slot| {
                run(slot, command, answer, first_try.flatten())
            });
        });
    }

    /// Keeps count of permits that have been taken, so that a shutdown waits for them.
    pub fn hold_permits(&self, permits: u32) -> HeldPermits {
        self.slot.peek(|state| state.permit_holders += 1);
        let counter = self.clone();
        HeldPermits {
            counter,
            permits,
            _stay: Timed::holding(self.slot.kind.noun()),
        }
    }

    /// The slot in which the watchdog keeps this permit, if it does.
    fn keeper(&self, permit: PermitId) -> Option<Arc<Slot>> {
        self.slot.child(ChildKey::Permits(permit.hold()?))
    }

    /// Releases a permit that the watchdog keeps, and says whether it was still held. `None` for any other.
    pub fn release_kept(&self, permit: PermitId) -> BoxFuture<'_, Option<Result<bool>>> {
        Box::pin(async move {
            let slot = self.keeper(permit)?;
            let (pending_release, outcome) = PendingRelease::attended(&slot, ReleaseMode::Patient);
            slot.update(|step| {
                step.state.hold_state.as_mut()?.levels.clear();
                step.settle(pending_release);
                Some(())
            })?;
            Some(match outcome.wait().await {
                Err(Error::Lost { .. }) => Ok(false),
                outcome => outcome.map(|()| true),
            })
        })
    }

    /// Ends the renewal of a permit, if the watchdog keeps it.
    pub fn stop_keeping(&self, permit: PermitId) {
        if let Some(slot) = self.keeper(permit) {
            slot.update(|step| step.changed = step.state.hold_state.take().is_some());
        }
    }
}

type WaiterReply = oneshot::Sender<Result<Vec<i64>>>;

fn is_release(slot: &Slot, command: Command) -> bool {
    slot.kind == Kind::Semaphore && matches!(command, Command::Add(1..))
}

/// A query is tried once. A change is seen through whoever waits, under one request id. A plain semaphore's release
/// goes on after its caller has been answered.
async fn run(
    slot: InFlight,
    command: Command,
    mut answer: Option<WaiterReply>,
    mut first_try: Option<FirstTry>,
) {
    let (background, timing) = (&slot.engine.background, &slot.engine.timing);
    let is_release = is_release(&slot, command);
    let patience = background.now() + timing.command_patience();
    let deadline = if is_release {
        background.now() + timing.release_patience()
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
            && (is_on_the_primary || background.now() >= patience)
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
    let outcome = insist(background, deadline, attempt, go_on).await;
    slot.object().forget(request);
    drop(first_try);
    if is_release {
        slot.update(end_permit_holder);
    }
    match (answer, outcome) {
        (Some(answer), outcome) => drop(answer.send(outcome.map_err(|it| slot.error(&it)))),
        (None, Err(cause)) => tracing::warn!(lock = &*slot.name, %cause, "release given up"),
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
    _engine_handle: EngineHandle,
}

impl Taken {
    pub fn permit(&self, index: u32) -> PermitId {
        PermitId::of(self.level.hold_ref().receipt.id, index)
    }

    pub fn hold_ref(&self) -> &HoldRef {
        self.level.hold_ref()
    }

    pub fn forget(self) {
        self.level.forget();
    }

    /// Leaves it to the watchdog, until [`Counter::release_kept`].
    pub fn keep(self) {
        self.level.detach();
    }

    pub async fn release(mut self) -> Result<()> {
        ReleaseOutcome::of_all(smallvec![Ok(self.level.release(ReleaseMode::Patient))]).await
    }
}

/// Permits of a plain semaphore, which go back when this is dropped.
pub(crate) struct HeldPermits {
    counter: Counter,
    permits: u32,
    _stay: Timed,
}

impl HeldPermits {
    pub async fn give_back(mut self) -> Result<()> {
        match std::mem::take(&mut self.permits) {
            0 => Ok(()),
            permits => (self.counter.send(Command::Add(permits.into())).await).map(drop),
        }
    }
}

impl Drop for HeldPermits {
    fn drop(&mut self) {
        if self.permits > 0 {
            self.counter.start(Command::Add(self.permits.into()), None);
        }
        self.counter.slot.update(end_permit_holder);
    }
}

fn end_permit_holder(step: &mut Step<'_>) {
    step.state.permit_holders -= 1;
    step.changed = true;
}
