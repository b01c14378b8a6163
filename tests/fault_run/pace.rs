//! The durations of a run, and its random choices.

use std::ops::RangeInclusive;
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use ferrisson::Config;
use harness::timing::{PATIENCE, TICK};

/// The clients' times are the defaults, divided by this. They have no other setting.
pub const SCALE: u32 = 10;

const fn scaled(seconds: u64) -> Duration {
    Duration::from_millis(seconds * 1000 / SCALE as u64)
}

/// The watchdog timeout, the ZooKeeper session timeout, and the longest lease that a client asks for.
pub const LEASE: Duration = scaled(30);
pub const RESPONSE_TIMEOUT: Duration = scaled(3);
pub const OUTAGE_TIMEOUT: Duration = scaled(30);
pub const REPLICA_TIMEOUT: Duration = scaled(1);
/// Of a plain semaphore's requests, which is the longest.
pub const REQUEST_LIFE: Duration = scaled(637);
/// Outlasts every timeout of a call, and the record of a latch's request.
pub const STALL: Duration = scaled(50);
/// For how long faults in a row can hold up a request, or an item on its way into a queue.
pub const LONGEST_LAG: Duration = scaled(150);
/// After how long a silent primary is replaced: so that a failover is shorter than a lease, and so that it is longer.
pub const DETECTION_TIMES: [Duration; 2] = [scaled(10), scaled(35)];
/// For how long a dead waiter keeps a fair lock closed. No setting changes it.
pub const FAIR_LOCK_PATIENCE: Duration = Duration::from_secs(5);
/// What a client on a busy machine may need to find a server back, and to check its holds there.
pub const RECONNECTION: Duration = Duration::from_millis(1500);

pub fn scale(config: Config) -> Config {
    config
        .lock_watchdog_timeout(LEASE)
        .response_timeout(RESPONSE_TIMEOUT)
        .outage_timeout(OUTAGE_TIMEOUT)
        .replica_timeout(REPLICA_TIMEOUT)
}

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

/// Most faults are short enough for a holder to ride out, and three in ten outlast its lease.
pub fn fault_length(rng: &mut Rng) -> Duration {
    let leases = rng.f64() / 3.0 + if percent(rng, 30) { 1.05 } else { 0.0 };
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
