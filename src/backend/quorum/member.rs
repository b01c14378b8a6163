//! One backend of a quorum, and whether it is worth asking.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::backend::Backend;
use crate::failure::Failure;
use crate::runtime::{Home, backoff};

/// A member that owes more replies than this is given no new holds, which bounds what piles up for one
/// that is frozen until its first timeout.
const BACKLOG: usize = 4096;

pub(super) struct Member {
    pub index: usize,
    pub url: String,
    pub backend: Box<dyn Backend>,
    /// Why it is taken to be down, from a failure until it answers a ping.
    outage: Mutex<Option<Failure>>,
    outstanding: AtomicUsize,
    /// Notified when it goes down, comes back, or owes nothing.
    changed: Notify,
    home: Home,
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
    pub fn new(index: usize, url: String, backend: Box<dyn Backend>, home: Home) -> Self {
        Self {
            index,
            url,
            backend,
            outage: Mutex::new(None),
            outstanding: AtomicUsize::new(0),
            changed: Notify::new(),
            home,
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
        self.home.start_in_background(self.clone().await_recovery());
    }

    async fn await_recovery(self: Arc<Self>) {
        let since = self.home.now();
        while self.home.pause(backoff(self.home.now() - since)).await {
            match self.backend.ping().await {
                Ok(()) => break,
                Err(failure) => *self.outage.lock() = Some(failure),
            }
        }
        *self.outage.lock() = None;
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

    pub async fn drain(&self) {
        self.until(|| self.is_down() || self.outstanding.load(Ordering::SeqCst) == 0)
            .await;
        if !self.is_down() {
            self.backend.drain().await;
        }
    }
}
