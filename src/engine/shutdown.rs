//! Stopping a client.

use std::ops::Deref;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::engine::Engine;
use crate::engine::slot::{Slot, Via};
use crate::engine::state::hold_state::HoldState;
use crate::error::LossReason;

/// How long the last handle waits for what a backend does after it has answered, such as a quorum's slowest member.
const LONGEST_DRAIN: Duration = Duration::from_millis(100);

/// Counts the requests that are under way.
#[derive(Default)]
pub(crate) struct InFlightRequests {
    all: Count,
    /// Those that need no runtime but the client's own.
    in_background: Count,
}

#[derive(Default)]
struct Count {
    value: AtomicUsize,
    none_left: Notify,
}

impl Count {
    fn add(&self) {
        self.value.fetch_add(1, Ordering::SeqCst);
    }

    fn remove(&self, engine: &Engine) {
        if self.value.fetch_sub(1, Ordering::SeqCst) == 1 && engine.is_closing() {
            self.none_left.notify_one();
        }
    }

    fn is_zero(&self) -> bool {
        self.value.load(Ordering::SeqCst) == 0
    }

    /// For a client that is closing.
    async fn until_zero(&self) {
        while !self.is_zero() {
            self.none_left.notified().await;
        }
    }
}

/// A request's reference to its slot.
pub(crate) struct InFlight(Arc<Slot>, Via);

impl InFlight {
    pub fn new(slot: Arc<Slot>, via: Via) -> Self {
        slot.engine.in_flight.all.add();
        if let Via::Background = via {
            slot.engine.in_flight.in_background.add();
        }
        Self(slot, via)
    }
}

impl Deref for InFlight {
    type Target = Arc<Slot>;

    fn deref(&self) -> &Arc<Slot> {
        &self.0
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        let engine = &self.0.engine;
        if let Via::Background = self.1 {
            engine.in_flight.in_background.remove(engine);
        }
        engine.in_flight.all.remove(engine);
    }
}

impl Engine {
    pub fn shutdown(self: &Arc<Self>) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            self.close(self.timing.shutdown_grace);
            self.background.stopped().await;
        })
    }

    /// Begins the shutdown, unless it has begun.
    pub(crate) fn close(self: &Arc<Self>, grace: Duration) {
        if !self.closing.swap(true, Ordering::SeqCst) {
            let stop = StopOnDrop(self.clone());
            self.background
                .spawn(async move { stop.0.wind_down(grace).await });
        }
    }

    /// Keeps a process from ending before the releases of dropped guards are out. It does not wait for a request on
    /// a caller's runtime, which this very thread may have to drive.
    pub(crate) fn block_for_releases(self: &Arc<Self>) {
        if self.in_flight.in_background.is_zero() || !self.background.runs_on_another_thread() {
            return;
        }
        let (engine, (working, ended)) = (self.clone(), mpsc::channel::<()>());
        self.background.spawn(async move {
            engine.in_flight.in_background.until_zero().await;
            let _ = timeout(LONGEST_DRAIN, engine.backend.drain()).await;
            drop(working);
        });
        let _ = ended.recv_timeout(self.timing.response_timeout);
    }

    async fn wind_down(&self, grace: Duration) {
        let slots = self.slots();
        for slot in &slots {
            // A slot that finds the client closing turns its waiters away.
            slot.update(|step| step.changed = true);
        }
        let all_unlocked = async {
            for slot in &slots {
                slot.until(|state| state.hold_state.is_none() && state.permit_holders == 0)
                    .await;
            }
        };
        let _ = timeout(grace, all_unlocked).await;
        self.abandon_holds();

        let all_sent = async {
            self.in_flight.all.until_zero().await;
            self.backend.drain().await;
        };
        let _ = timeout(self.timing.response_timeout, all_sent).await;
    }

    fn abandon_holds(&self) {
        for slot in self.slots() {
            slot.update(|step| {
                if let Some(id) = step.state.hold_state.as_ref().map(HoldState::id) {
                    step.lose(id, LossReason::Shutdown);
                }
            });
        }
    }
}

/// Stops the client also if there is no runtime left to wind it down on.
struct StopOnDrop(Arc<Engine>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        let engine = &self.0;
        engine.abandon_holds();
        engine.backend.close();
        // These refer to slots, which refer to the engine.
        engine.timers.clear();
        engine.lost_holds.clear();
        engine.background.stop();
    }
}
