//! How many renewals may be under way at once.
//!
//! The limit bounds the memory of a client that holds very many locks, and the queue in front of a server. Each server has
//! its own, so that a slow one delays only its own renewals.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const RENEWALS_AT_ONCE: usize = 1024;

#[derive(Default)]
pub(crate) struct RenewalLimits(Mutex<HashMap<u64, Weak<Semaphore>>>);

impl RenewalLimits {
    /// Waits until this server has room for one more, first come, first served.
    pub async fn turn_on(&self, server: u64) -> Option<OwnedSemaphorePermit> {
        self.limit_of(server).acquire_owned().await.ok()
    }

    fn limit_of(&self, server: u64) -> Arc<Semaphore> {
        let mut limits = self.0.lock();
        if let Some(limit) = limits.get(&server).and_then(Weak::upgrade) {
            return limit;
        }
        limits.retain(|_, limit| limit.strong_count() > 0);
        let limit = Arc::new(Semaphore::new(RENEWALS_AT_ONCE));
        limits.insert(server, Arc::downgrade(&limit));
        limit
    }
}
