//! One backend of a quorum, and whether it is worth asking.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::backend::Backend;
use crate::failure::Failure;
use crate::runtime::{BackgroundRuntime, Recheck, backoff};

/// A member that owes more replies than this is given no new holds, which bounds what piles up for one
/// that is frozen until its first timeout.
const BACKLOG: usize = 4096;

pub(crate) struct MemberSetup {
    pub url: String,
    pub backend: Box<dyn Backend>,
    pub trusts_restarts: bool,
    /// The one that its backend was opened with, which no other shares.
    pub recheck: Recheck,
}

pub(super) struct Member {
    pub index: usize,
    pub url: String,
    pub backend: Box<dyn Backend>,
    trusts_restarts: bool,
    /// Requested when one of its connections ends, and when it comes back from an outage.
    recheck: Recheck,
    /// Why it is taken to be down, from a failure until it answers a ping.
    outage: Mutex<Option<Failure>>,
    outstanding: AtomicUsize,
    closed: AtomicBool,
    /// Notified when it goes down, comes back, or owes nothing.
    changed: Notify,
    background: BackgroundRuntime,
}

/// Counts as one reply that a member owes.
pub(super) struct Outstanding(pub Arc<Member>);

impl Drop for Outstanding {
    fn drop(&mut self) {
        if self.0.outstanding.fetch_sub(1, Ordering::SeqCst) == 1 {
            self.0.changed.notify_waiters();
        }
    }
}

impl Member {
    pub fn start(
        index: usize,
        setup: MemberSetup,
        background: BackgroundRuntime,
        engine: Recheck,
    ) -> Arc<Self> {
        let member = Arc::new(Self {
            index,
            url: setup.url,
            backend: setup.backend,
            trusts_restarts: setup.trusts_restarts,
            recheck: setup.recheck,
            outage: Mutex::new(None),
            outstanding: AtomicUsize::new(0),
            closed: AtomicBool::new(false),
            changed: Notify::new(),
            background,
        });
        // A client that borrows its runtime has no connection to lose.
        if !member.background.is_borrowed() {
            member
                .background
                .spawn(member.clone().report_returns(engine));
        }
        member
    }

    /// The latest time at which it may have lost holds by starting.
    pub fn started_at(&self) -> Option<Instant> {
        self.backend.started_at().filter(|_| !self.trusts_restarts)
    }

    pub fn was_interrupted_since(&self, time: Instant) -> bool {
        self.recheck.latest() >= Some(time)
    }

    /// Has the engine confirm its holds once this member answers again. Any sooner, each connection that failed
    /// to open would cause another round of renewals on the other members.
    async fn report_returns(self: Arc<Self>, engine: Recheck) {
        loop {
            self.recheck.requested().await;
            self.until_up().await;
            match self.backend.ping().await {
                _ if self.closed.load(Ordering::SeqCst) => return,
                Ok(()) => engine.request(),
                Err(failure) if failure.is_transient() => {
                    self.failed(&failure);
                    self.recheck.request();
                }
                Err(_) => _ = self.background.pause(backoff(Duration::MAX)).await,
            }
        }
    }

    pub fn begin_request(self: &Arc<Self>) -> Outstanding {
        self.outstanding.fetch_add(1, Ordering::SeqCst);
        Outstanding(self.clone())
    }

    pub fn is_down(&self) -> bool {
        self.outage.lock().is_some()
    }

    pub fn outage(&self) -> Option<Failure> {
        self.outage.lock().clone()
    }

    /// Why not to ask it for a new hold, unless the others are not enough.
    pub fn excuse(&self) -> Option<Failure> {
        let behind = self.outstanding.load(Ordering::Relaxed) > BACKLOG;
        self.outage()
            .or_else(|| behind.then(|| Failure::transient("it is far behind with its replies")))
    }

    pub fn failed(self: &Arc<Self>, failure: &Failure) {
        if !failure.is_transient() || self.outage.lock().replace(failure.clone()).is_some() {
            return;
        }
        tracing::warn!(member = self.url, cause = %failure, "quorum member is down");
        self.changed.notify_waiters();
        self.background
            .start_in_background(self.clone().await_recovery());
    }

    async fn await_recovery(self: Arc<Self>) {
        let (since, mut was_away) = (self.background.now(), false);
        while self
            .background
            .pause(backoff(self.background.now() - since))
            .await
        {
            match self.backend.ping().await {
                Ok(()) => break,
                Err(failure) => (*self.outage.lock(), was_away) = (Some(failure), true),
            }
        }
        *self.outage.lock() = None;
        // One that only refuses writes would fail the check, and so cause the next.
        if was_away {
            self.recheck.request();
        }
        self.changed.notify_waiters();
    }

    async fn until(&self, condition: impl Fn() -> bool) {
        loop {
            let changed = self.changed.notified();
            if condition() {
                return;
            }
            changed.await;
        }
    }

    pub async fn until_up(&self) {
        self.until(|| !self.is_down()).await;
    }

    pub fn close(&self) {
        self.closed.store(true, Ordering::SeqCst);
        self.backend.close();
    }

    pub async fn drain(&self) {
        self.until(|| self.is_down() || self.outstanding.load(Ordering::SeqCst) == 0)
            .await;
        if !self.is_down() {
            self.backend.drain().await;
        }
    }
}
