//! Everything that a client knows about one name, and the one way to change it.

use std::fmt;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use parking_lot::{Mutex, MutexGuard};
use smallvec::SmallVec;
use tokio::sync::{Notify, oneshot};
use tokio::time::Instant;

use crate::backend::{Abilities, HoldId, Kind, Listener, Object};
use crate::engine::Engine;
use crate::engine::acquire::Acquirers;
use crate::engine::family::Family;
use crate::engine::held::level::LevelHandle;
use crate::engine::held::lost_hold::LostHold;
use crate::engine::release::Releases;
use crate::engine::shutdown::InFlight;
use crate::engine::state::hold_state::HoldState;
use crate::engine::state::queue::{WaitQueue, WaiterReply};
use crate::error::{Error, LossReason, Result};
use crate::failure::Failure;
use crate::runtime::BackgroundRuntime;

pub(crate) struct Slot {
    pub engine: Arc<Engine>,
    pub kind: Kind,
    pub name: Arc<str>,
    /// What the backend calls it.
    pub key: Arc<str>,
    /// Notified when a level comes or goes, a release has been tried, or the client closes. A root is
    /// notified for its whole family.
    pub changed: Notify,
    pub family: Option<Box<Family>>,
    state: Mutex<State>,
}

#[derive(Default)]
pub(crate) struct State {
    pub hold_state: Option<HoldState>,
    pub lost_holds: Vec<LostHold>,
    pub queue: WaitQueue,
    pub acquiring: Acquirers,
    pub releases: Releases,
    /// How many guards and pending releases have permits of a plain semaphore.
    pub permit_holders: usize,
    /// This slot's entry in the timers.
    pub alarm: Option<Instant>,
}

/// One atomic change of a slot.
pub(crate) struct Step<'a> {
    pub slot: &'a Arc<Slot>,
    pub engine: &'a Arc<Engine>,
    pub state: MutexGuard<'a, State>,
    /// Read under the lock, so no step sees an earlier time than the one before it.
    pub now: Instant,
    /// Whether to notify [`Slot::changed`].
    pub changed: bool,
    pub deferred: SmallVec<[Deferred<'a>; 2]>,
}

/// What is done once the slot is unlocked. That of every lock and unlock needs no allocation.
pub(crate) enum Deferred<'a> {
    Start(Via, BoxFuture<'static, ()>),
    Grant(WaiterReply, LevelHandle),
    Unlocked(oneshot::Sender<Result<()>>),
    Other(Box<dyn FnOnce() + 'a>),
}

impl Deferred<'_> {
    fn run(self, background: &BackgroundRuntime) {
        match self {
            Self::Start(Via::Caller, request) => background.start_boxed(request),
            Self::Start(Via::Background, request) => background.start_in_background(request),
            Self::Grant(answer, level) => drop(answer.send(Ok(Some(level)))),
            Self::Unlocked(caller) => drop(caller.send(Ok(()))),
            Self::Other(action) => action(),
        }
    }
}

/// Where a request is made.
#[derive(Clone, Copy)]
pub(crate) enum Via {
    /// On the present runtime, which is faster. Only for a request that its present caller awaits:
    /// otherwise nothing says that this runtime keeps running.
    Caller,
    Background,
}

impl Slot {
    pub fn new(engine: Arc<Engine>, kind: Kind, name: Arc<str>, key: Arc<str>) -> Self {
        Self {
            engine,
            kind,
            name,
            key,
            changed: Notify::new(),
            family: (kind.is_shared() || kind == Kind::Write).then(Box::default),
            state: Mutex::default(),
        }
    }

    pub fn object(&self) -> &dyn Object {
        self.engine.object(self.kind)
    }

    pub fn abilities(&self) -> &Abilities {
        self.engine.abilities(self.kind)
    }

    /// Applies `change` to the state as it is now, and then does whatever the new state calls for.
    pub fn update<T>(self: &Arc<Self>, change: impl FnOnce(&mut Step<'_>) -> T) -> T {
        let state = self.state.lock();
        let mut step = Step {
            slot: self,
            engine: &self.engine,
            state,
            now: self.engine.background.now(),
            changed: false,
            deferred: SmallVec::new(),
        };
        step.notice_expiry();
        let value = change(&mut step);
        step.withdraw_stale_offers();
        step.serve_queue();
        step.set_alarm();

        drop(step.state);
        if step.changed {
            self.changed.notify_waiters();
            if let Some(parent) = self.parent() {
                parent.root().changed.notify_waiters();
            }
        }
        for action in step.deferred {
            action.run(&self.engine.background);
        }
        value
    }

    /// For looking, and for changes that call for nothing.
    pub fn peek<T>(&self, look: impl FnOnce(&mut State) -> T) -> T {
        look(&mut self.state.lock())
    }

    /// Looks at the hold, if there is one and it is still valid.
    pub fn valid_hold_state<T>(&self, look: impl FnOnce(&HoldState) -> Option<T>) -> Option<T> {
        let state = self.state.lock();
        let hold_state = state.hold_state.as_ref()?;
        (self.engine.background.now() < hold_state.valid_until).then(|| look(hold_state))?
    }

    pub fn is_held(&self) -> bool {
        self.valid_hold_state(|hold_state| hold_state.held_levels().next().map(drop))
            .is_some()
    }

    pub async fn until(&self, condition: impl Fn(&State) -> bool) {
        self.when(|| self.peek(|state| condition(state))).await;
    }

    /// Waits for a condition that can come true only with a notice of [`Slot::changed`].
    pub async fn when(&self, condition: impl Fn() -> bool) {
        loop {
            let changed = self.changed.notified();
            if condition() {
                return;
            }
            changed.await;
        }
    }

    /// The error of a call that may be made during a shutdown.
    pub fn error(&self, failure: &Failure) -> Error {
        if failure.is_transient() && self.engine.is_closing() {
            return Error::closed(self);
        }
        failure.to_error(self)
    }

    pub fn lost_error(&self, reason: LossReason) -> Error {
        let name = self.name.to_string();
        Error::Lost { name, reason }
    }
}

impl<'a> Step<'a> {
    /// Runs `action` once the slot is unlocked. Whatever wakes a task or may call back goes here.
    pub fn defer(&mut self, action: impl FnOnce() + 'a) {
        self.deferred.push(Deferred::Other(Box::new(action)));
    }

    /// Starts a request, which a shutdown will wait for. It is first polled once the slot is unlocked.
    pub fn start<F>(&mut self, via: Via, request: impl FnOnce(InFlight) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        // A plain semaphore's permits depend on each request's end, which the caller's runtime may not live to see.
        let via = if self.slot.kind == Kind::Semaphore {
            Via::Background
        } else {
            via
        };
        let request = Box::pin(request(InFlight::new(self.slot.clone(), via)));
        self.deferred.push(Deferred::Start(via, request));
    }

    pub fn hold_state(&mut self, id: HoldId) -> Option<&mut HoldState> {
        self.state
            .hold_state
            .as_mut()
            .filter(|hold_state| hold_state.id() == id)
    }

    /// An alarm that is too early does no harm, so it is only ever moved forward or cleared.
    fn set_alarm(&mut self) {
        let hold_state = self.state.hold_state.as_ref().map(HoldState::next_event);
        let next = hold_state.into_iter().chain(self.next_queue_event()).min();
        let alarm = self.state.alarm;
        let next = next.map(|next| alarm.map_or(next, |alarm| alarm.min(next)));
        let engine = self.engine;
        // A borrowed runtime may be a new one, which has no timer yet.
        if next != alarm || engine.background.is_borrowed() {
            self.state.alarm = next;
            if let Some(call) = engine.reschedule(self.slot, alarm, next) {
                self.defer(move || engine.call_timer(call));
            }
        }
    }
}

impl Listener for Slot {
    fn wake(self: Arc<Self>) {
        self.update(|step| step.state.queue.wake(step.now));
    }

    fn revoke(self: Arc<Self>, id: HoldId) {
        for slot in self.with_descendants() {
            slot.update(|step| step.lose(id, LossReason::Removed));
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if !self.leave_parent() {
            self.engine.forget(self.kind, &self.name);
        }
    }
}

/// As the subject of a message.
impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.kind, self.name)
    }
}
