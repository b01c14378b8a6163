//! Keeping a runtime awake for a reply that is only microseconds away.
//!
//! With the server on the same machine, waking a core that has gone to sleep can take as long as the rest
//! of the round trip, above all in a virtual machine. That matters only to a chain of requests each of
//! which waits for the last: a loop of locks, or the hand-overs of a hot one. Batches hide the latency.
//!
//! Polling doubles the rate of such a chain on one machine, and cuts it by a quarter on another, where it
//! takes the core from the server. So each pipeline times both ways now and then, and keeps the faster.

use std::mem;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::runtime::Handle;

/// The pause between two looks. Each look also stirs the runtime's other workers.
const STEP: Duration = Duration::from_micros(20);

/// How many requests are timed for a comparison, and how many go before them in a new way.
const TIMED: u32 = 48;
const SETTLING: u32 = 16;
/// The least and the most requests between two trials.
const RESPITE: RangeInclusive<u32> = 128..=8192;

pub(super) struct BusyPoll {
    window: Duration,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// When the latest request left, if it left alone.
    last_lone: Option<Instant>,
    /// Whether the task that polls is running.
    polling: bool,
    choice: Choice,
}

/// Whether polling pays. It counts only the requests of chains.
#[derive(Default)]
struct Choice {
    polls: bool,
    /// The requests since the last change of way, and how many of them are not timed.
    count: u32,
    untimed: u32,
    time: Duration,
    /// During a trial, the time of the way before it.
    to_beat: Option<Duration>,
    respite: u32,
}

impl Choice {
    fn record(&mut self, gap: Duration) {
        self.count += 1;
        if self.count > self.untimed {
            self.time += gap;
        }
        if self.count < self.untimed + TIMED {
            return;
        }
        let time = mem::take(&mut self.time);
        self.count = 0;
        let Some(before) = self.to_beat.take() else {
            (self.polls, self.to_beat, self.untimed) = (!self.polls, Some(time), SETTLING);
            return;
        };
        let (polled, slept) = if self.polls {
            (time, before)
        } else {
            (before, time)
        };
        // It burns a core, so a tie is not enough.
        let pays = polled * 10 < slept * 9;
        let respite = if pays == self.polls {
            0
        } else {
            self.respite * 4
        };
        self.respite = respite.clamp(*RESPITE.start(), *RESPITE.end());
        (self.polls, self.untimed) = (pays, self.respite);
    }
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
        let now = (alone && !self.window.is_zero()).then(Instant::now);
        let last = mem::replace(&mut state.last_lone, now);
        let gap = last.zip(now).map(|(last, now)| now - last);
        let Some(gap) = gap.filter(|&gap| gap < self.window) else {
            return;
        };
        state.choice.record(gap);
        let begins = state.choice.polls && !state.polling;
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
        let is_recent = |sent: Instant| sent.elapsed() < self.window;
        state.polling = state.choice.polls && state.last_lone.is_some_and(is_recent);
        state.polling
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For how many of 100,000 requests it polls, if they take this many microseconds either way.
    fn polled(choice: &mut Choice, polling: u64, sleeping: u64) -> usize {
        let request = |_: &u32| {
            let micros = if choice.polls { polling } else { sleeping };
            choice.record(Duration::from_micros(micros));
            choice.polls
        };
        (0..100_000).filter(request).count()
    }

    #[test]
    fn it_polls_while_that_is_clearly_faster_and_follows_a_change() {
        let mut choice = Choice::default();
        assert!(polled(&mut choice, 50, 110) > 98_000);
        assert!(polled(&mut choice, 70, 50) < 10_000);
        assert!(polled(&mut choice, 49, 50) < 2_000);
        assert!(polled(&mut choice, 50, 110) > 90_000);
    }

    #[tokio::test]
    async fn only_a_chain_of_lone_requests_is_polled_for() {
        let runtime = Handle::current();
        let tasks = || runtime.metrics().num_alive_tasks();
        let (long, off) = (BusyPoll::new(Duration::MAX), BusyPoll::new(Duration::ZERO));
        for alone in [true, false].repeat(1000) {
            long.sent(alone, &runtime);
            off.sent(true, &runtime);
        }
        assert_eq!(tasks(), 0);
        (0..TIMED + 2).for_each(|_| long.sent(true, &runtime));
        assert_eq!(tasks(), 1);
        long.sent(false, &runtime);
        tokio::task::yield_now().await;
        assert_eq!(tasks(), 0);
    }
}
