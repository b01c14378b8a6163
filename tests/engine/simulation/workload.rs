//! What the callers of a schedule do, all through the public API.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use futures_util::future::{BoxFuture, join};
use tokio::time::{Instant, sleep};

use super::World;
use super::checker::{Access, Call};
use super::network::around;
use super::polling::{Interruption, interrupt};
use crate::{Client, Owner, RLock, Result};

pub(super) const PERMITS: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Subject {
    Lock,
    Fenced,
    OtherLock,
    Multi,
    Fair,
    Read,
    Write,
    Permits,
    Semaphore,
}

impl Subject {
    fn names(self) -> &'static [&'static str] {
        match self {
            Self::Lock | Self::Fenced => &["a"],
            Self::OtherLock => &["b"],
            Self::Multi => &["a", "b"],
            Self::Fair => &["fair"],
            Self::Read | Self::Write => &["rw"],
            Self::Permits | Self::Semaphore => &["permits"],
        }
    }

    fn lock(self, client: &Client) -> RLock {
        let name = self.names()[0];
        match self {
            Self::Fenced => client.get_fenced_lock(name),
            Self::Multi => client.get_multi_lock(self.names().iter().map(|it| client.get_lock(it))),
            Self::Fair => client.get_fair_lock(name),
            Self::Read => client.get_read_write_lock(name).read_lock(),
            Self::Write => client.get_read_write_lock(name).write_lock(),
            _ => client.get_lock(name),
        }
    }
}

/// The objects of one schedule. They are few, so that its callers meet.
#[derive(Clone, Copy)]
pub(super) struct Theme {
    subjects: &'static [Subject],
    /// Most callers that have a lease have this one, so that the lock can pass between them locally.
    lease: Duration,
    /// Whether callers are quick, and so follow each other within one run.
    pub is_hot: bool,
}

impl Theme {
    pub fn draw(random: &mut Rng) -> Self {
        use Subject::*;
        let themes: [&[_]; 8] = [
            &[Lock],
            &[Lock, Fenced],
            &[Lock, OtherLock, Multi, Multi],
            &[Fair],
            &[Read, Write],
            &[Read, Read, Write],
            &[Permits],
            &[Semaphore],
        ];
        Self {
            subjects: random.choice(themes).unwrap(),
            lease: around(random, &[100, 2000]),
            is_hot: random.bool(),
        }
    }

    pub async fn prepare(self, client: &Client) -> Result<()> {
        if let [Subject::Permits | Subject::Semaphore] = self.subjects {
            // On `memory://` both kinds keep their count in one place.
            let semaphore = client.get_semaphore("permits");
            assert!(semaphore.try_set_permits(PERMITS).await?);
        }
        Ok(())
    }

    /// For a plain semaphore, whose permits never return by themselves.
    pub async fn free_permits(self, client: &Client) -> Result<Option<i64>> {
        match self.subjects {
            [Subject::Semaphore] => Ok(Some(
                client.get_semaphore("permits").available_permits().await?,
            )),
            _ => Ok(None),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Style {
    Guard,
    Block,
    Plain,
}

/// One owner, which makes a few calls in turn.
#[derive(Clone)]
pub(super) struct Actor {
    world: Arc<World>,
    client: Client,
    client_number: usize,
    theme: Theme,
    random: Rng,
    owner: Vec<usize>,
    depth: u8,
    is_neglected: bool,
    may_be_dropped: bool,
}

/// A call that the checker watches until this is dropped.
struct Watched(Arc<World>, u64);

impl Drop for Watched {
    fn drop(&mut self) {
        self.0.checker.lock().end(self.1);
    }
}

impl Watched {
    fn holds(&self, token: Option<u64>, validity: impl Fn() -> Option<Duration> + Send + 'static) {
        (self.0.checker.lock()).enter(self.1, token, Box::new(validity));
    }

    /// For a block or a plain call. A short lease may be over before its caller can look.
    fn holds_current(&self, lock: &RLock) {
        let hold = lock.current_hold();
        let token = hold.as_ref().and_then(|hold| hold.token());
        self.holds(token, move || Some(hold.as_ref()?.validity()?.remaining));
    }
}

impl Actor {
    pub fn new(
        world: &Arc<World>,
        client: (&Client, usize),
        number: usize,
        theme: Theme,
        random: Rng,
    ) -> Self {
        Self {
            world: world.clone(),
            client: client.0.clone(),
            client_number: client.1,
            theme,
            random,
            owner: vec![number],
            depth: 0,
            is_neglected: false,
            may_be_dropped: false,
        }
    }

    pub async fn run(mut self) {
        for _ in 0..self.random.u8(1..=3) {
            self.rest(&[0, 0, 5, 300, 8000]).await;
            let subject = *self.random.choice(self.theme.subjects).unwrap();
            let cancels = self.random.u8(..3) == 0;
            let neglect = (self.random.u8(..8) == 0).then(|| self.time(&[50, 12_000]));
            let interruption = match self.random.u8(..3) {
                0 => Interruption::Polled(self.random.u8(1..=5)),
                1 => Interruption::Woken(self.random.u8(1..=5)),
                _ => Interruption::Timed(self.time(&[2, 50, 4000])),
            };
            (self.is_neglected, self.may_be_dropped) = (neglect.is_some(), cancels);
            let mut call = self.call(subject);
            if cancels {
                // A plain lock outlives a cancelled future, but not its scope.
                call = Box::pin(Owner::scope(call));
            }
            interrupt(call, interruption, neglect, cancels).await;
        }
    }

    fn time(&mut self, millis: &[u64]) -> Duration {
        around(&mut self.random, millis)
    }

    /// Takes, works and releases.
    fn call(&mut self, subject: Subject) -> BoxFuture<'_, ()> {
        let styles = [Style::Block, Style::Plain, Style::Guard];
        // A guard is another owner, which would wait for the code around it.
        let style = styles[self.random.usize(..if self.depth == 0 { 3 } else { 2 })];
        let access = match subject {
            Subject::Permits => Access::Permits(self.random.u32(1..=PERMITS)),
            Subject::Semaphore => Access::PlainPermits(self.random.u32(1..=PERMITS)),
            Subject::Read => Access::Read,
            _ => Access::Exclusive,
        };
        // A plain lease that is never unlocked is meant to stay.
        let may_lease = matches!(access, Access::Read | Access::Exclusive)
            && !(style == Style::Plain && self.may_be_dropped);
        let lease = match self.random.u8(..8) {
            0 if may_lease => Some(self.time(&[100, 2000, 12_000])),
            1..4 if may_lease => Some(self.theme.lease),
            _ => None,
        };
        let wait = (self.random.u8(..3) > 0).then(|| self.time(&[0, 4, 200, 5000, 40_000]));
        Box::pin(async move {
            let call = Call {
                client: self.client_number,
                owner: self.owner.clone(),
                names: subject.names(),
                access,
                wait,
                lease,
                is_nested: self.depth > 0,
                is_neglected: self.is_neglected,
                began: Instant::now(),
            };
            let (world, owner) = (self.world.clone(), &self.owner);
            let key = world.checker.lock().begin(call.clone());
            world.checker.lock().note(format_args!(
                "call {key}: {owner:?} in client {} asks for {subject:?} ({access:?}) as {style:?}, \
                 wait {wait:?}, lease {lease:?}",
                self.client_number
            ));
            let mut watched = Some(Watched(world.clone(), key));
            let wait = wait.unwrap_or(Duration::MAX);
            let outcome = match (access, style) {
                (Access::Permits(count), _) => self.permits(count, wait, &mut watched).await,
                (Access::PlainPermits(count), _) => {
                    self.plain_permits(count, wait, &mut watched).await
                }
                (_, Style::Guard) => self.guard(subject, (wait, lease), &mut watched).await,
                (_, Style::Block) => self.block(subject, (wait, lease), &mut watched).await,
                (_, Style::Plain) => self.plain(subject, (wait, lease), &mut watched).await,
            };
            match outcome {
                Ok(true) => {}
                Ok(false) => world.checker.lock().busy(key),
                Err(error) => world.checker.lock().failed(key, &call, &error),
            }
        })
    }

    async fn pause(&mut self) {
        self.rest(&[0, 0, 2, 2, 30, 1500, 25_000]).await;
    }

    async fn rest(&mut self, millis: &[u64]) {
        let is_quick = self.theme.is_hot && self.random.u8(..4) > 0;
        sleep(self.time(if is_quick { &[0, 1] } else { millis })).await;
    }

    /// What a block or a plain call does while it holds.
    async fn work(&mut self, subject: Subject, may_be_dropped: bool) {
        self.pause().await;
        let mut inner = |branch: Option<usize>| {
            let mut actor = self.clone();
            (actor.random, actor.depth) = (self.random.fork(), self.depth + 1);
            actor.may_be_dropped |= may_be_dropped;
            actor.owner.extend(branch);
            async move {
                let reads = subject == Subject::Write && actor.random.bool();
                actor
                    .call(if reads { Subject::Read } else { subject })
                    .await;
            }
        };
        let (alone, first, second) = (inner(None), inner(Some(0)), inner(Some(1)));
        match (self.depth < 2).then(|| self.random.u8(..8)) {
            Some(0 | 1) => alone.await,
            Some(2) => drop(join(Owner::scope(first), Owner::scope(second)).await),
            _ => {}
        }
    }

    async fn block(
        &mut self,
        subject: Subject,
        terms: Terms,
        call: &mut Option<Watched>,
    ) -> Result<bool> {
        let lock = subject.lock(&self.client);
        let work = async {
            let call = call.take().unwrap();
            call.holds_current(&lock);
            self.work(subject, true).await;
        };
        Ok(lock.try_with_lock(terms.0, terms.1, work).await?.is_some())
    }

    async fn plain(
        &mut self,
        subject: Subject,
        terms: Terms,
        call: &mut Option<Watched>,
    ) -> Result<bool> {
        let lock = subject.lock(&self.client);
        let is_locked = match terms {
            (wait, Some(lease)) => lock.try_lock_with_lease(wait, lease).await?,
            (wait, None) => lock.try_lock_for(wait).await?,
        };
        if let Some(call) = call.take_if(|_| is_locked) {
            call.holds_current(&lock);
            self.work(subject, false).await;
            drop(call);
            lock.unlock().await?;
        }
        Ok(is_locked)
    }

    async fn guard(
        &mut self,
        subject: Subject,
        terms: Terms,
        call: &mut Option<Watched>,
    ) -> Result<bool> {
        let lock = subject.lock(&self.client);
        let guard = match terms {
            (wait, Some(lease)) => lock.try_acquire_with_lease(wait, lease).await?,
            (wait, None) => lock.try_acquire(wait).await?,
        };
        let Some(guard) = guard.map(Arc::new) else {
            return Ok(false);
        };
        let (call, seen) = (call.take().unwrap(), guard.clone());
        call.holds(guard.token(), move || Some(seen.validity()?.remaining));
        self.pause().await;
        if self.random.u8(..6) == 0 {
            self.world.checker.lock().may_prolong(&self.owner);
            guard.extend(self.time(&[100, 12_000])).await?;
            self.pause().await;
        }
        drop(call);
        let guard = Arc::into_inner(guard).unwrap();
        match self.random.u8(..5) {
            0 | 1 => drop(guard),
            2 => guard.release_after(self.time(&[50, 2000])).await?,
            _ => guard.unlock().await?,
        }
        Ok(true)
    }

    async fn permits(
        &mut self,
        count: u32,
        wait: Duration,
        call: &mut Option<Watched>,
    ) -> Result<bool> {
        let semaphore = self.client.get_permit_expirable_semaphore("permits");
        let Some(guard) = (semaphore.try_acquire_guard(count, wait).await?).map(Arc::new) else {
            return Ok(false);
        };
        let (call, seen) = (call.take().unwrap(), guard.clone());
        call.holds(None, move || seen.is_held().then_some(Duration::ZERO));
        self.pause().await;
        drop(call);
        if self.random.bool() {
            Arc::into_inner(guard).unwrap().release().await?;
        }
        Ok(true)
    }

    async fn plain_permits(
        &mut self,
        count: u32,
        wait: Duration,
        call: &mut Option<Watched>,
    ) -> Result<bool> {
        let semaphore = self.client.get_semaphore("permits");
        let Some(guard) = semaphore.try_acquire_guard(count, wait).await? else {
            return Ok(false);
        };
        let call = call.take().unwrap();
        call.holds(None, || Some(Duration::ZERO));
        self.pause().await;
        drop(call);
        if self.random.bool() {
            guard.release().await?;
        }
        Ok(true)
    }
}

/// A wait and a lease.
type Terms = (Duration, Option<Duration>);
