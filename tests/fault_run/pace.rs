//! The durations of a run, and its random choices.

use std::ops::RangeInclusive;
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::support::{PATIENCE, TICK};

/// The watchdog timeout, the ZooKeeper session timeout, and the longest lease that a client asks for.
pub const LEASE: Duration = Duration::from_secs(1);
pub const RESPONSE_TIMEOUT: Duration = Duration::from_millis(500);
/// The default outage timeout, and two response timeouts.
pub const REQUEST_LIFE: Duration = Duration::from_secs(31);

/// How hard a client works.
#[derive(Clone, Copy, Default)]
pub struct Load {
    /// The mean time between two calls of a quick task.
    pub pause: Duration,
    /// Further quick tasks, which have locks enough to meet seldom.
    pub crowd: u32,
}

impl Load {
    pub const LARGEST_CROWD: u32 = 100;

    /// For a backend whose calls cost more.
    pub fn eased(self, cost: u32) -> Self {
        Self {
            pause: self.pause * cost,
            crowd: self.crowd / cost.pow(2),
        }
    }
}

pub fn millis(rng: &mut Rng, range: RangeInclusive<u64>) -> Duration {
    Duration::from_millis(rng.u64(range))
}

pub fn percent(rng: &mut Rng, chance: u32) -> bool {
    rng.u32(..100) < chance
}

/// Half of all faults are short enough for a holder to ride out, and half outlast its lease.
pub fn fault_length(rng: &mut Rng) -> Duration {
    let leases = rng.f64() / 2.0 + if rng.bool() { 0.0 } else { 1.1 };
    LEASE.mul_f64(leases)
}

/// Whether `condition` came true within this many times `PATIENCE`.
pub fn comes_true(patience: u32, mut condition: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + PATIENCE * patience;
    while !condition() {
        if Instant::now() > deadline {
            return false;
        }
        thread::sleep(TICK * 10);
    }
    true
}
