//! What a decision knows of the world, and how it says what to do.

use std::time::Duration;

use smallvec::SmallVec;
use tokio::time::Instant;

use crate::backend::{Abilities, Kind, Queue};
use crate::config::{Timing, whole_millis};

/// One atomic change of a name's state.
pub(crate) struct Step<'a, A> {
    pub rules: &'a Rules,
    /// No step has an earlier time than the one before it.
    pub now: Instant,
    pub closing: bool,
    /// When the backend last said that its server may have lost holds.
    pub rechecked_at: Option<Instant>,
    /// Whether to wake those who wait for a level to come or go.
    pub changed: bool,
    /// What to do afterwards, in this order.
    pub actions: SmallVec<[A; 2]>,
}

impl<A> Step<'_, A> {
    pub fn push(&mut self, action: impl Into<A>) {
        self.actions.push(action.into());
    }

    /// Until when a grant waits for its caller to be polled.
    pub fn offer_end(&self) -> Instant {
        self.now + self.rules.timing.renewal_period()
    }

    pub fn outage_end(&self) -> Instant {
        self.now + self.rules.timing.outage_timeout
    }
}

/// What is fixed for one kind of object in one client.
pub(crate) struct Rules {
    pub kind: Kind,
    pub abilities: Abilities,
    pub timing: Timing,
    pub epoch: Instant,
}

impl Rules {
    /// Whether a queue may ask for several of its waiters at once.
    pub fn asks_in_batches(&self) -> bool {
        let is_counted = self.kind.is_semaphore() || self.kind == Kind::RateLimiter;
        is_counted && self.abilities.queue == Queue::Local
    }

    /// Puts a time on a grid, so that the timer wakes once for many names.
    pub fn round_down(&self, time: Instant, grid: Duration) -> Instant {
        let excess = (time - self.epoch).as_nanos() % grid.as_nanos().max(1);
        time - Duration::from_nanos(excess.try_into().unwrap_or(0))
    }

    /// The TTL that the watchdog gives a hold of this age.
    pub fn watchdog_term(&self, age: Duration) -> Duration {
        let most = self.timing.max_hold_time.unwrap_or(Duration::MAX);
        whole_millis(self.timing.watchdog_timeout.min(most.saturating_sub(age)))
    }
}

/// On which runtime a request is made.
#[derive(Clone, Copy)]
pub(crate) enum Via {
    /// The present one, which is faster. It is only for a request that its caller awaits, since nothing else says
    /// that this runtime keeps running.
    Caller,
    Background,
}
