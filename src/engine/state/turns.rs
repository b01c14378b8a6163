//! Taking turns with other clients.
//!
//! A client that hands a lock from one local waiter to the next, or takes it again at once, would keep
//! it for ever. So a run of grants is bounded, and then the client stands back.

use std::time::Duration;

use tokio::time::Instant;

pub(super) const LONGEST_RUN: Duration = Duration::from_millis(20);
/// After a run at whose end nobody else was listening.
const LONGEST_QUIET_RUN: Duration = Duration::from_millis(40);
/// How many grants may come with no time between them. It bounds a run under a paused clock.
const MOST_GRANTS: u32 = 2000;
/// Long enough for another client to hear of the release and ask.
pub(super) const FOR_LISTENERS: Duration = Duration::from_millis(5);
/// A gap for clients that poll, which cannot be counted.
const FOR_POLLERS: Duration = Duration::from_millis(1);

/// Grants that have followed each other in this client.
#[derive(Clone, Copy)]
pub(super) struct Run {
    since: Instant,
    /// How long it had lasted at the latest grant, in nanoseconds, and how many grants came at that very time.
    latest: (u32, u32),
}

impl Run {
    pub fn with_grant(run: Option<Self>, now: Instant) -> Self {
        let Self { since, latest } = run.unwrap_or(Self {
            since: now,
            latest: (0, 0),
        });
        let age = (now - since).as_nanos() as u32;
        let earlier = if age == latest.0 { latest.1 } else { 0 };
        let latest = (age, earlier.saturating_add(1));
        Self { since, latest }
    }

    pub fn goes_on(&self, now: Instant, longest: Duration) -> bool {
        now < self.since + longest && self.latest.1 < MOST_GRANTS
    }
}

#[derive(Default)]
pub(crate) struct Turns {
    run: Option<Run>,
    quiet: bool,
    /// How many more of the other clients go first.
    owed: u32,
    /// Whether to stand back at the next wake-up.
    yielding: bool,
    not_before: Option<Instant>,
}

impl Turns {
    pub fn is_active(&self) -> bool {
        self.run.is_some() || self.not_before.is_some()
    }

    pub fn not_before(&self) -> Option<Instant> {
        self.not_before
    }

    pub fn may_hand_over(&self, now: Instant) -> bool {
        let longest = if self.quiet {
            LONGEST_QUIET_RUN
        } else {
            LONGEST_RUN
        };
        self.run.is_some_and(|run| run.goes_on(now, longest))
    }

    pub fn granted(&mut self, now: Instant) {
        *self = Self {
            run: Some(Run::with_grant(self.run, now)),
            quiet: self.quiet,
            ..Self::default()
        };
    }

    /// The lock was set free, and `rivals` other clients heard of it.
    pub fn released(&mut self, now: Instant, rivals: usize, local_waiters: bool) {
        let run_is_over = !self.may_hand_over(now);
        self.quiet = run_is_over && rivals == 0;
        if run_is_over && rivals > 0 {
            self.not_before = Some(now + FOR_LISTENERS);
            self.owed = u32::try_from(rivals - 1).unwrap_or(u32::MAX);
        } else if run_is_over && local_waiters {
            self.not_before = Some(now + FOR_POLLERS);
        }
        if run_is_over || rivals == 0 {
            self.run = None;
        }
    }

    /// Another client has the lock. Letting each of them go first once makes a round robin.
    pub fn refused(&mut self) {
        (self.run, self.quiet) = (None, false);
        if !self.yielding && self.owed > 0 {
            self.owed -= 1;
            self.yielding = true;
        }
    }

    pub fn woken(&mut self, now: Instant) {
        if std::mem::take(&mut self.yielding) {
            self.not_before = Some(now + FOR_LISTENERS);
        }
    }
}
