//! When a semaphore's small requests may pass a large one that is first in the queue.
//!
//! If they never could, a request for more permits than exist would block all others. If they always could, they
//! would never leave it enough. So they pass for a while, and are then held back until this client's permits have
//! returned. That repeats until the large request is served.

use std::time::Duration;

use tokio::time::Instant;

use crate::engine::state::waiter::WaiterId;

/// How long small requests pass at least.
const PASSING: Duration = Duration::from_millis(500);
/// How long they are held back at most, the first time. Permits that expire, or that another client releases, are
/// not seen to return.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(32);
/// Time for the last release and the large request's attempt.
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);

#[derive(Default)]
pub(super) struct Overtaking {
    /// The permits that this client has taken and not released.
    in_use: u64,
    passed: Option<Passed>,
}

/// A waiter that others have passed.
struct Passed {
    waiter_id: WaiterId,
    /// The next or the present pause.
    from: Instant,
    until: Option<Instant>,
    longest: Duration,
    /// Whether this client has released any permits meanwhile. If it never does, a longer pause is of no use.
    saw_release: bool,
}

impl Overtaking {
    /// `passed` is the first waiter, if these permits went to another that wants fewer.
    pub fn taken(&mut self, now: Instant, permits: u32, passed: Option<WaiterId>) {
        self.in_use += u64::from(permits);
        let Some(waiter_id) = passed else { return };
        match self.passed.as_mut().filter(|it| it.waiter_id == waiter_id) {
            Some(it) if it.until.is_none() && it.from <= now => {
                (it.from, it.until) = (now, Some(now + it.longest));
            }
            Some(_) => {}
            None => {
                self.passed = Some(Passed {
                    waiter_id,
                    from: now + PASSING,
                    until: None,
                    longest: FIRST_PAUSE,
                    saw_release: false,
                });
            }
        }
    }

    pub fn returned(&mut self, now: Instant, permits: u32) {
        self.in_use = self.in_use.saturating_sub(permits.into());
        let Some(it) = &mut self.passed else { return };
        it.saw_release = true;
        if self.in_use == 0 {
            // As long again, for permits that were taken before the count began.
            let end = now + (now - it.from).max(SHORTEST_PAUSE);
            it.until = it.until.map(|until| until.min(end));
        }
    }

    pub fn catch_up(&mut self, now: Instant) {
        if let Some(it) = &mut self.passed
            && it.until.take_if(|until| *until <= now).is_some()
        {
            if std::mem::take(&mut self.in_use) > 0 && it.saw_release {
                it.longest = LONGEST_PAUSE.min(it.longest * 2);
            }
            it.from = now + (now - it.from).max(PASSING);
        }
    }

    /// Until when nobody may pass this waiter.
    pub fn pause_for(&self, first: WaiterId) -> Option<Instant> {
        self.passed
            .as_ref()
            .filter(|it| it.waiter_id == first)?
            .until
    }
}
