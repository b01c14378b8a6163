//! Keeping a client running, and stopping it.

use std::mem;
use std::ops::Deref;
use std::sync::atomic::Ordering;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use tokio::time::timeout;

use super::context::Context;
use super::tables::Engine;
use crate::error::LossReason;

/// How long the last handle waits for what a backend does after it has answered, such as a quorum's slowest member.
const LONGEST_DRAIN: Duration = Duration::from_millis(100);

/// Keeps a client running. Its own tasks refer to the engine directly, so they do not.
#[derive(Clone)]
pub(crate) struct EngineHandle(Arc<CloseOnDrop>);

impl Deref for EngineHandle {
    type Target = Arc<Engine>;

    fn deref(&self) -> &Arc<Engine> {
        &self.0.0
    }
}

impl EngineHandle {
    pub fn start(context: Context) -> Self {
        Self(Arc::new(CloseOnDrop(Engine::new(context))))
    }

    pub fn begin_shutdown(&self) {
        close(self, self.timing.shutdown_grace);
    }
}

/// Work on the client's own runtime that a shutdown, and the drop of the last handle, wait for.
pub(crate) struct PendingWork(Arc<Engine>);

impl PendingWork {
    pub fn new(engine: &Arc<Engine>) -> Self {
        engine.in_flight.add();
        engine.in_background.add();
        Self(engine.clone())
    }
}

impl Drop for PendingWork {
    fn drop(&mut self) {
        self.0.in_background.remove(&self.0);
        self.0.in_flight.remove(&self.0);
    }
}

struct CloseOnDrop(Arc<Engine>);

impl Drop for CloseOnDrop {
    /// Keeps a process from ending before the releases of dropped guards are out. It does not wait for a request on
    /// a caller's runtime, which this very thread may have to drive.
    fn drop(&mut self) {
        let (engine, (working, ended)) = (self.0.clone(), mpsc::channel::<()>());
        // Nothing is left that could unlock.
        close(&engine, Duration::ZERO);
        if engine.in_background.is_zero() || !engine.background.runs_on_another_thread() {
            return;
        }
        self.0.background.spawn(async move {
            engine.in_background.until_zero().await;
            let _ = timeout(LONGEST_DRAIN, engine.backend.drain()).await;
            drop(working);
        });
        let _ = ended.recv_timeout(self.0.timing.response_timeout);
    }
}

/// Begins the shutdown, unless it has begun.
fn close(engine: &Arc<Engine>, grace: Duration) {
    if !engine.closing.swap(true, Ordering::SeqCst) {
        let stop = StopOnDrop(engine.clone());
        (engine.background).spawn(async move { wind_down(&stop.0, grace).await });
    }
}

async fn wind_down(engine: &Engine, grace: Duration) {
    // It wakes jobs, which run on the runtime that wakes them. The drop of the last handle may be blocking the caller's.
    if let Some(store) = engine.backend.data() {
        store.begin_closing();
    }
    let (locks, counters) = (engine.lock_slots(), engine.counter_slots());
    // A slot that finds the client closing turns its waiters away.
    (locks.iter()).for_each(|slot| slot.update(|_, step| step.changed = true));
    (counters.iter()).for_each(|slot| slot.update(|_, step| step.changed = true));
    let all_given_back = async {
        for slot in &locks {
            slot.until(|| slot.peek(|it| it.hold.is_none())).await;
        }
        for slot in &counters {
            slot.until(|| slot.peek(|it| it.permit_holders == 0)).await;
        }
    };
    let _ = timeout(grace, all_given_back).await;
    abandon_holds(engine);

    let all_sent = async {
        engine.in_flight.until_zero().await;
        engine.backend.drain().await;
    };
    let _ = timeout(engine.timing.response_timeout, all_sent).await;
}

fn abandon_holds(engine: &Engine) {
    for slot in engine.lock_slots() {
        slot.update(|state, step| {
            let id = state.hold.as_ref().map(|hold| hold.id());
            id.map(|id| state.lose(step, id, LossReason::Shutdown))
        });
    }
}

/// Stops the client also if there is no runtime left to wind it down on.
struct StopOnDrop(Arc<Engine>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        let engine = &self.0;
        abandon_holds(engine);
        engine.backend.close();
        // These refer to slots, which refer to them in turn.
        engine.timers.clear();
        let _lost_holds = mem::take(&mut *engine.lost_holds.lock());
        engine.background.stop();
    }
}
