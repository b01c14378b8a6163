//! Stopping a client.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::sync::Notify;
use tokio::time::timeout;

use super::engine::Engine;
use super::slot::Slot;
use super::tenancy::Tenancy;
use crate::error::LossReason;

/// Counts the requests that are under way.
#[derive(Default)]
pub(super) struct Errands {
    count: AtomicUsize,
    none_left: Notify,
}

/// A request's reference to its slot.
pub(super) struct Errand(Arc<Slot>);

impl Errand {
    pub fn new(slot: Arc<Slot>) -> Self {
        slot.engine.errands.count.fetch_add(1, Ordering::SeqCst);
        Self(slot)
    }
}

impl Deref for Errand {
    type Target = Arc<Slot>;

    fn deref(&self) -> &Arc<Slot> {
        &self.0
    }
}

impl Drop for Errand {
    fn drop(&mut self) {
        let engine = &self.0.engine;
        if engine.errands.count.fetch_sub(1, Ordering::SeqCst) == 1 && engine.is_closing() {
            engine.errands.none_left.notify_one();
        }
    }
}

impl Engine {
    pub fn shutdown(self: &Arc<Self>) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            self.close(self.timing.shutdown_grace);
            self.home.stopped().await;
        })
    }

    /// Begins the shutdown, unless it has begun.
    pub(super) fn close(self: &Arc<Self>, grace: Duration) {
        if !self.closing.swap(true, Ordering::SeqCst) {
            let stop = StopOnDrop(self.clone());
            self.home
                .spawn(async move { stop.0.wind_down(grace).await });
        }
    }

    async fn wind_down(&self, grace: Duration) {
        let slots = self.slots();
        for slot in &slots {
            // A slot that finds the client closing turns its waiters away.
            slot.update(|step| step.changed = true);
        }
        let all_unlocked = async {
            for slot in &slots {
                slot.until(|state| state.tenancy.is_none() && state.loans == 0)
                    .await;
            }
        };
        let _ = timeout(grace, all_unlocked).await;
        self.abandon_holds();

        let all_sent = async {
            while self.errands.count.load(Ordering::SeqCst) > 0 {
                self.errands.none_left.notified().await;
            }
            self.backend.drain().await;
        };
        let _ = timeout(self.timing.response_timeout, all_sent).await;
    }

    fn abandon_holds(&self) {
        for slot in self.slots() {
            slot.update(|step| {
                if let Some(id) = step.state.tenancy.as_ref().map(Tenancy::id) {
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
        engine.timetable.clear();
        engine.lapses.clear();
        engine.home.stop();
    }
}
