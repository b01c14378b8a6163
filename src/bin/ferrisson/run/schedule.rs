//! When a command is ended, unless its lock is renewed first.

use std::time::Duration;

use nix::unistd::Pid;

use super::boot_clock::since_boot;
use super::group::Group;
use super::guard::Guard;

/// How often the clock is read. A timer would not do, since it stands still while the machine is suspended.
pub const POLL: Duration = Duration::from_millis(20);
/// The time that killed processes get to disappear.
const KILL_MARGIN: Duration = Duration::from_millis(100);

/// Its times are those of [`since_boot`], so a delay on the way to another process does not move them.
#[derive(Clone, Copy)]
pub struct Schedule {
    pub group: Group,
    pub terminate_at: Duration,
    pub kill_at: Duration,
    /// The longest time from `SIGTERM` to `SIGKILL`.
    pub grace: Duration,
}

impl Schedule {
    pub const BYTES: usize = 32;

    /// One that is overdue if the lock is lost.
    pub fn under(guard: &Guard, group: Group, grace: Duration) -> Self {
        // Read first, so that a stop between the two readings makes the times earlier.
        let now = since_boot();
        let (remaining, term) = (guard.validity())
            .map(|validity| (validity.remaining, validity.term))
            .unwrap_or_default();
        let margin = KILL_MARGIN.min(term / 20);
        // A hold that is renewed on time never gets to its last quarter, however short its term is.
        let notice = grace.saturating_add(margin).min(term / 4);
        Self {
            group,
            terminate_at: (now + remaining).saturating_sub(notice),
            kill_at: (now + remaining).saturating_sub(margin),
            grace,
        }
    }

    pub fn is_due(&self) -> bool {
        since_boot() >= self.terminate_at
    }

    /// Zero once it is time for `SIGKILL`.
    pub fn time_to_kill(&self) -> Duration {
        self.kill_at.saturating_sub(since_boot())
    }

    /// How long to wait before looking at the lock, or for a new schedule, again.
    pub fn next_look(&self) -> Duration {
        let left = self.terminate_at.saturating_sub(since_boot());
        (left / 4).clamp(Duration::from_millis(1), POLL)
    }

    /// Makes it due now, with `SIGKILL` after `grace` at the latest.
    pub fn begin_ending(&mut self, grace: Duration) {
        self.terminate_at = Duration::ZERO;
        self.kill_at = (self.kill_at).min(since_boot().saturating_add(grace.min(self.grace)));
    }

    pub fn to_bytes(self) -> Vec<u8> {
        let nanos = |time: Duration| time.as_nanos().try_into().unwrap_or(u64::MAX);
        let times = [self.terminate_at, self.kill_at, self.grace].map(nanos);
        let numbers = [self.group.0.as_raw() as u64].into_iter().chain(times);
        numbers.flat_map(u64::to_ne_bytes).collect()
    }

    pub fn from_bytes(bytes: &[u8; Self::BYTES]) -> Self {
        let number = |index: usize| u64::from_ne_bytes(bytes.as_chunks().0[index]);
        Self {
            group: Group(Pid::from_raw(number(0) as i32)),
            terminate_at: Duration::from_nanos(number(1)),
            kill_at: Duration::from_nanos(number(2)),
            grace: Duration::from_nanos(number(3)),
        }
    }
}
