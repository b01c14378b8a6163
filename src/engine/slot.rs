//! The state of one name under its lock, and the one way to change it.
//!
//! An object with several holders at once has a *family* of slots. The common one has the queue and never a hold, and
//! each hold has a child. The common slot of a read lock is in turn a child of the write lock's.

use std::collections::HashMap;
use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, MutexGuard};
use smallvec::SmallVec;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

use super::context::Context;
use super::release::pending::PendingReleases;
use super::state::queue::WaitQueue;
use super::state::step::{Step, Via};
use super::table::Table;
use crate::backend::{HoldId, Kind, Listener, Object, Watch};
use crate::error::{Error, LossReason};
use crate::failure::Failure;
use crate::owner::Owner;
use crate::runtime::{AlarmKey, AlarmTarget};

/// The state of a slot, and what carries out its decisions.
pub(crate) trait StateMachine: Default + Send + 'static {
    type Action;
    /// The way to answer a waiter.
    type Reply;

    fn queue(&mut self) -> &mut WaitQueue<Self::Reply>;
    /// Whether the client should be subscribed to releases.
    fn is_watching(&self) -> bool;
    /// Runs before every event.
    fn before(&mut self, step: &mut Step<'_, Self::Action>);
    /// Runs after every event. Returns when to run again if no other comes.
    fn after(&mut self, step: &mut Step<'_, Self::Action>) -> Option<Instant>;
    fn on_alarm(&mut self, _step: &mut Step<'_, Self::Action>) {}
    fn on_revoked(&mut self, _step: &mut Step<'_, Self::Action>, _id: HoldId) {}
    /// What the action will send, if anything. It must then call [`Slot::start`] once.
    fn request_of(action: &Self::Action) -> Option<Sends>;
    /// Runs once the slot is unlocked, so it may wake tasks and call back.
    fn perform(slot: &Arc<Slot<Self>>, action: Self::Action);
}

#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Sends {
    Request,
    /// Its job must take [`Slot::first_try`].
    Release,
    /// Likewise, and no caller waits for it.
    BackgroundRelease,
}

pub(crate) struct Slot<M> {
    pub table: Arc<Table<Self>>,
    pub name: Arc<str>,
    /// What the backend calls it.
    pub key: Arc<str>,
    /// Notified when a level comes or goes, or the client closes. A root is
    /// notified for its whole family.
    pub changed: Notify,
    family: Option<Box<Family<Self>>>,
    /// In a root, those of its whole family.
    releases: PendingReleases,
    inner: Mutex<Inner<M>>,
}

#[derive(Default)]
struct Inner<M> {
    state: M,
    watch: Option<Watch>,
    alarm: Option<AlarmKey>,
}

struct Family<S> {
    parent: Option<(Arc<S>, ChildKey)>,
    /// No slot is dropped while this is locked.
    children: Mutex<HashMap<ChildKey, Weak<S>>>,
}

/// What a child is to its parent.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub(crate) enum ChildKey {
    ReadSide,
    /// A read hold, by who took it.
    Reader(Owner),
    Permits(HoldId),
}

impl<M: StateMachine> Slot<M> {
    /// Finds or makes the slot of a name.
    pub fn named(table: &Arc<Table<Self>>, name: &str) -> Arc<Self> {
        if let Some(slot) = table.slots.get(name).and_then(|slot| slot.upgrade()) {
            return slot;
        }
        let name = Arc::from(name);
        let key = table.context.slot_key(table.rules.kind, &name);
        let mut entry = table.slots.entry(name.clone()).or_default();
        (entry.upgrade()).unwrap_or_else(|| Self::insert(&mut entry, table, (name, key), None))
    }

    /// Finds or makes a child, of the kind that `table` has.
    pub fn child_in(self: &Arc<Self>, table: &Arc<Table<Self>>, key: ChildKey) -> Arc<Self> {
        let Some(family) = &self.family else {
            return self.clone();
        };
        let mut children = family.children.lock();
        let entry = children.entry(key).or_default();
        entry.upgrade().unwrap_or_else(|| {
            let names = (self.name.clone(), self.key.clone());
            Self::insert(entry, table, names, Some((self.clone(), key)))
        })
    }

    fn insert(
        entry: &mut Weak<Self>,
        table: &Arc<Table<Self>>,
        (name, key): (Arc<str>, Arc<str>),
        parent: Option<(Arc<Self>, ChildKey)>,
    ) -> Arc<Self> {
        let has_family = matches!(table.rules.kind, Kind::Write | Kind::Read | Kind::Permits);
        let children = Mutex::default();
        let slot = Arc::new(Self {
            table: table.clone(),
            name,
            key,
            changed: Notify::new(),
            family: has_family.then(|| Box::new(Family { parent, children })),
            releases: Default::default(),
            inner: Mutex::default(),
        });
        *entry = Arc::downgrade(&slot);
        slot
    }

    /// Applies `event` to the state as it is now, and then does whatever the new state calls for.
    pub fn update<T>(
        self: &Arc<Self>,
        event: impl FnOnce(&mut M, &mut Step<'_, M::Action>) -> T,
    ) -> T {
        let mut inner = self.inner.lock();
        let mut step = self.new_step();
        inner.state.before(&mut step);
        let value = event(&mut inner.state, &mut step);
        self.finish_step(inner, &mut step);
        value
    }

    /// It is large, and this way it is made in place.
    #[inline(always)]
    fn new_step(&self) -> Step<'_, M::Action> {
        let context = self.context();
        Step {
            rules: &self.table.rules,
            now: context.background.now(),
            closing: context.is_closing(),
            rechecked_at: context.recheck.latest(),
            changed: false,
            actions: SmallVec::new(),
        }
    }

    fn finish_step(
        self: &Arc<Self>,
        mut inner: MutexGuard<'_, Inner<M>>,
        step: &mut Step<'_, M::Action>,
    ) {
        let (context, alarm) = (self.context(), inner.alarm.map(|key| key.0));
        // An alarm that is too early does no harm, so it is never put off.
        let next = (inner.state.after(step)).map(|next| alarm.map_or(next, |it| it.min(next)));
        // A borrowed runtime may be a new one, which has no timer yet.
        let must_reschedule = next != alarm || context.background.is_borrowed();
        let timer_call =
            must_reschedule.then(|| context.timers.reschedule(&mut inner.alarm, next, self));
        let watching = inner.state.is_watching();
        if watching != inner.watch.is_some() {
            inner.watch = watching.then(|| self.object().watch(&self.key, self.listener()));
        }
        // Whoever sees the new state must also wait for the requests that follow from it.
        let mut is_pending = false;
        for sends in step.actions.iter().filter_map(M::request_of) {
            self.count(sends);
            is_pending |= sends == Sends::BackgroundRelease;
        }
        if is_pending {
            context.in_background.add();
        }
        drop(inner);

        if step.closing {
            self.releases.wake_all();
        }
        if step.changed {
            self.changed.notify_waiters();
            if let Some(parent) = self.parent() {
                parent.root().changed.notify_waiters();
            }
        }
        (step.actions.drain(..)).for_each(|action| M::perform(self, action));
        if is_pending {
            context.in_background.remove(context);
        }
        if let Some(call) = timer_call.flatten() {
            context.timers.call(call);
        }
    }

    pub fn listener(self: &Arc<Self>) -> Weak<dyn Listener> {
        Arc::<Self>::downgrade(self)
    }

    /// Starts a request that has been [counted](Self::count).
    pub fn start<F>(self: &Arc<Self>, via: Via, request: impl FnOnce(InFlight<M>) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        // A semaphore's permits depend on the request's end, which the caller's runtime may not live to see.
        let via = if self.kind() == Kind::Semaphore {
            Via::Background
        } else {
            via
        };
        let (context, request) = (
            self.context(),
            Box::pin(request(InFlight(self.clone(), via))),
        );
        match via {
            Via::Caller => context.background.start_boxed(request),
            Via::Background => {
                context.in_background.add();
                context.background.start_in_background(request);
            }
        }
    }
}

impl<M> Slot<M> {
    pub fn context(&self) -> &Context {
        &self.table.context
    }

    pub fn kind(&self) -> Kind {
        self.table.rules.kind
    }

    pub fn object(&self) -> &dyn Object {
        self.table.object()
    }

    pub fn now(&self) -> Instant {
        self.context().background.now()
    }

    /// For looking, and for changes that call for nothing.
    pub fn peek<T>(&self, look: impl FnOnce(&mut M) -> T) -> T {
        look(&mut self.inner.lock().state)
    }

    pub fn parent(&self) -> Option<&Arc<Self>> {
        Some(&self.family.as_ref()?.parent.as_ref()?.0)
    }

    pub fn root(&self) -> &Self {
        self.parent().map_or(self, |parent| parent.root())
    }

    pub fn child(&self, key: ChildKey) -> Option<Arc<Self>> {
        self.family.as_ref()?.children.lock().get(&key)?.upgrade()
    }

    /// This slot, its children and theirs.
    pub fn with_descendants(self: &Arc<Self>) -> Vec<Arc<Self>> {
        let (mut slots, mut next) = (vec![self.clone()], 0);
        while let Some(slot) = slots.get(next).cloned() {
            if let Some(family) = &slot.family {
                slots.extend(family.children.lock().values().filter_map(Weak::upgrade));
            }
            next += 1;
        }
        slots
    }

    /// Waits for a condition that can come true only with a notice of [`Slot::changed`].
    pub async fn until(&self, condition: impl Fn() -> bool) {
        loop {
            let changed = self.changed.notified();
            if condition() {
                return;
            }
            changed.await;
        }
    }

    /// Makes a shutdown wait for a request that is about to start.
    pub fn count(&self, sends: Sends) {
        self.context().in_flight.add();
        if sends != Sends::Request {
            self.root().releases.begin();
        }
    }

    /// For a release that has been counted.
    pub fn first_try(self: &Arc<Self>) -> FirstTry<M> {
        FirstTry(self.clone())
    }

    /// Waits until the releases that have begun, such as those of dropped guards, have been tried.
    pub async fn after_releases(&self) {
        let (tried, context) = (self.root().releases.until_tried(), self.context());
        if let Some(tried) = tried.filter(|_| !context.is_closing()) {
            // A release may be stuck on a runtime that is blocked, and the caller has a deadline to keep.
            let _ = Box::pin(timeout(context.timing.response_timeout / 2, tried)).await;
        }
    }

    /// The error of a call that may be made during a shutdown.
    pub fn error(&self, failure: &Failure) -> Error {
        if failure.is_transient() && self.context().is_closing() {
            return Error::closed(self);
        }
        failure.to_error(self)
    }

    pub fn lost_error(&self, reason: LossReason) -> Error {
        let name = self.name.to_string();
        Error::Lost { name, reason }
    }
}

impl<M: StateMachine> AlarmTarget for Slot<M> {
    fn on_alarm(self: Arc<Self>, key: AlarmKey) {
        let mut inner = self.inner.lock();
        inner.alarm.take_if(|alarm| *alarm == key);
        let mut step = self.new_step();
        inner.state.before(&mut step);
        inner.state.on_alarm(&mut step);
        self.finish_step(inner, &mut step);
    }
}

impl<M: StateMachine> Listener for Slot<M> {
    fn wake(self: Arc<Self>) {
        self.update(|state, step| state.queue().wake(step.now));
    }

    fn revoke(self: Arc<Self>, id: HoldId) {
        for slot in self.with_descendants() {
            slot.update(|state, step| state.on_revoked(step, id));
        }
    }
}

/// Forgets the name, unless it has a new slot already.
impl<M> Drop for Slot<M> {
    fn drop(&mut self) {
        let Some((parent, key)) = self.family.as_ref().and_then(|it| it.parent.as_ref()) else {
            (self.table.slots).remove_if(&self.name, |_, slot| slot.strong_count() == 0);
            return;
        };
        if let Some(mut children) = parent.family.as_ref().map(|it| it.children.lock())
            && children.get(key).is_some_and(|it| it.strong_count() == 0)
        {
            children.remove(key);
        }
    }
}

/// As the subject of a message.
impl<M> fmt::Display for Slot<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.kind(), self.name)
    }
}

/// A request's reference to its slot.
pub(crate) struct InFlight<M>(Arc<Slot<M>>, Via);

impl<M> Deref for InFlight<M> {
    type Target = Arc<Slot<M>>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<M> Drop for InFlight<M> {
    fn drop(&mut self) {
        let context = self.0.context();
        if let Via::Background = self.1 {
            context.in_background.remove(context);
        }
        context.in_flight.remove(context);
    }
}

/// A release that [`Slot::after_releases`] waits for, until this is dropped.
pub(crate) struct FirstTry<M>(Arc<Slot<M>>);

impl<M> Drop for FirstTry<M> {
    fn drop(&mut self) {
        self.0.root().releases.tried();
    }
}
