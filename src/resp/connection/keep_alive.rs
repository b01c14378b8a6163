//! Keeping an idle connection alive, and knowing when it may have ended unnoticed.
//!
//! A connection lives on its caller's runtime, which may stand still between two calls. It can then neither ping nor see a hang-up.
//! So the client's own thread signals each idle connection, and one that has not reacted is in doubt.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::task::yield_now;

use super::Connection;
use crate::failure::Failure;
use crate::runtime::{BackgroundRuntime, clock};

/// How often idle connections are signalled.
pub(in crate::resp) const SIGNAL_PERIOD: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct Liveness {
    signal: Notify,
    is_unanswered: AtomicBool,
}

impl Connection {
    pub fn quiet_for(&self) -> Duration {
        self.last_reply
            .lock()
            .map_or(Duration::ZERO, |time| clock::now() - time)
    }

    /// For a connection on which nothing is awaited.
    pub fn signal_if_idle(&self) {
        if self.is_open() && self.quiet_for() >= SIGNAL_PERIOD {
            self.liveness.is_unanswered.store(true, Ordering::Relaxed);
            self.liveness.signal.notify_one();
        }
    }

    /// Whether its runtime has stood still, so that the server may have hung up.
    pub fn is_in_doubt(&self) -> bool {
        self.liveness.is_unanswered.load(Ordering::Relaxed)
    }

    /// Whether it has gone without a ping for so long that something on the way may have forgotten it.
    pub fn has_missed_a_ping(&self, interval: Duration) -> bool {
        self.quiet_for() > interval + 3 * SIGNAL_PERIOD
    }

    /// Ends the connection unless a ping is answered within `limit`. An error is an answer too.
    pub async fn check(&self, limit: Duration, background: &BackgroundRuntime) {
        tokio::select! {
            biased;
            _ = self.send("PING", Vec::new()) => {}
            _ = background.pause(limit) => self.close(Failure::timed_out(limit)),
        }
    }

    /// Answers the signals, for ever.
    pub(super) async fn keep_alive(
        &self,
        interval: Duration,
        limit: Duration,
        background: &BackgroundRuntime,
    ) -> Infallible {
        loop {
            self.liveness.signal.notified().await;
            // The runtime looks at its sockets before it comes back here.
            yield_now().await;
            self.liveness.is_unanswered.store(false, Ordering::Relaxed);
            if self.has_missed_a_ping(interval) {
                self.close(Failure::transient("the connection was idle for too long"));
            } else if self.quiet_for() >= interval {
                self.check(limit, background).await;
            }
        }
    }
}
