//! Keeping a runtime awake for a reply that is only microseconds away.
//!
//! With the server on the same machine, waking a core that has gone to sleep can take as long as the rest
//! of the round trip, above all in a virtual machine. That matters only to a chain of requests each of
//! which waits for the last: a loop of locks, or the hand-overs of a hot one. Batches hide the latency.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::runtime::Handle;

/// The pause between two looks. Each look also stirs the runtime's other workers.
const STEP: Duration = Duration::from_micros(10);

pub(super) struct BusyPoll {
    window: Duration,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// When the latest request left, if it left alone.
    last_lone: Option<Instant>,
    polling: bool,
}

impl BusyPoll {
    pub fn new(window: Duration) -> Arc<Self> {
        Arc::new(Self {
            window,
            state: Mutex::default(),
        })
    }

    /// A request leaves, `alone` if no other is under way.
    pub fn sent(self: &Arc<Self>, alone: bool, runtime: &Handle) {
        let mut state = self.state.lock();
        let begins = alone && !state.polling && self.is_recent(&state);
        state.last_lone = alone.then(Instant::now);
        state.polling |= begins;
        drop(state);
        if begins {
            runtime.spawn(self.clone().poll());
        }
    }

    /// A runtime with a task that yields looks at its sockets without sleeping, and runs all else first.
    async fn poll(self: Arc<Self>) {
        while self.goes_on() {
            let began = Instant::now();
            while began.elapsed() < STEP {
                std::hint::spin_loop();
            }
            tokio::task::yield_now().await;
        }
    }

    fn goes_on(&self) -> bool {
        let mut state = self.state.lock();
        state.polling = self.is_recent(&state);
        state.polling
    }

    fn is_recent(&self, state: &State) -> bool {
        state
            .last_lone
            .is_some_and(|sent| sent.elapsed() < self.window)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_a_chain_of_lone_requests_is_polled_for() {
        let runtime = Handle::current();
        let tasks = || runtime.metrics().num_alive_tasks();
        let (long, off) = (BusyPoll::new(Duration::MAX), BusyPoll::new(Duration::ZERO));
        for alone in [true, false, true] {
            long.sent(alone, &runtime);
            off.sent(true, &runtime);
        }
        assert_eq!(tasks(), 0);
        long.sent(true, &runtime);
        long.sent(true, &runtime);
        assert_eq!(tasks(), 1);
        long.sent(false, &runtime);
        tokio::task::yield_now().await;
        assert_eq!(tasks(), 0);
    }
}
