//! How a backend tells the engine that its server may have lost holds.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;

use super::clock;

/// Shared by a client's engine and its backends.
#[derive(Clone)]
pub(crate) struct Recheck(Arc<Requests>);

struct Requests {
    start: Instant,
    /// In nanoseconds after `start`, or 0 before the first.
    latest: AtomicU64,
    made: Notify,
}

impl Recheck {
    pub fn new() -> Self {
        Self(Arc::new(Requests {
            start: clock::now(),
            latest: AtomicU64::new(0),
            made: Notify::new(),
        }))
    }

    /// Makes the engine confirm every hold now, and keep trying until the backend answers. It is for a connection
    /// that has ended, or a primary that has changed. It does nothing in a client that holds nothing.
    pub fn request(&self) {
        let nanos = (clock::now() - self.0.start).as_nanos() as u64;
        self.0.latest.fetch_max(nanos.max(1), Ordering::SeqCst);
        self.0.made.notify_one();
    }

    pub async fn requested(&self) {
        self.0.made.notified().await;
    }

    pub fn latest(&self) -> Option<Instant> {
        let latest = self.0.latest.load(Ordering::SeqCst);
        (latest > 0).then(|| self.0.start + Duration::from_nanos(latest))
    }
}
