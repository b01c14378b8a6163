//! What the rest of the client shares with the topology monitor: requests for a check, and the latest result.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use super::discovery::Peers;
use crate::failure::Failure;

pub(crate) struct TopologyChecks {
    pub(super) wanted: Notify,
    pub(super) latest: watch::Sender<Result<(), Failure>>,
    pub(super) peers: Mutex<Arc<Peers>>,
}

impl Default for TopologyChecks {
    fn default() -> Self {
        Self {
            wanted: Notify::new(),
            latest: watch::Sender::new(Ok(())),
            peers: Mutex::default(),
        }
    }
}

impl TopologyChecks {
    /// For when something suggests that the layout has changed.
    pub fn request_now(&self) {
        self.wanted.notify_one();
    }

    pub fn peers(&self) -> Arc<Peers> {
        self.peers.lock().clone()
    }

    pub async fn next(&self) -> Result<(), Failure> {
        let mut latest = self.latest.subscribe();
        self.request_now();
        latest.changed().await.map_err(|_| Failure::stopped())?;
        latest.borrow().clone()
    }

    /// Why the layout has no primary for a key.
    pub fn why_no_primary(&self) -> Failure {
        self.request_now();
        let failure = self.latest.borrow().clone().err();
        failure.unwrap_or_else(|| Failure::transient("no primary is known for its key"))
    }
}
