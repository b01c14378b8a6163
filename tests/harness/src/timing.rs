//! Every duration that tests depend on. A slower machine needs changes here only.

use std::time::Duration;

use ferrisson::Config;

/// A test that takes longer has hung.
pub const TEST_LIMIT: Duration = Duration::from_secs(90);

/// How long something that should happen at once may take.
pub const PATIENCE: Duration = Duration::from_secs(10);

/// A lease that no test waits out, and the usual watchdog timeout.
///
/// It is far above [`PATIENCE`], so expiry can stand in neither for a release nor for a wake-up.
pub const LONG: Duration = Duration::from_secs(60);

/// The watchdog timeout of tests that watch renewals. A stall of two thirds of it loses the lock.
pub const WATCHDOG: Duration = Duration::from_millis(900);

/// A watchdog timeout that outlasts a failover.
pub const FAILOVER: Duration = Duration::from_secs(15);

/// A lease that leaves time for a few calls before it ends.
pub const LEASE: Duration = Duration::from_millis(600);

/// A lease or a wait that a test only wants to see end.
pub const BRIEF: Duration = Duration::from_millis(150);

/// The response timeout of tests that let replies get overdue.
pub const RESPONSE: Duration = Duration::from_millis(400);

/// How long a test watches for something that must not happen.
pub const GLANCE: Duration = Duration::from_millis(40);

/// What a busy machine may add to a deadline.
pub const SLACK: Duration = Duration::from_secs(2);

/// The pause between two looks at a condition.
pub const TICK: Duration = Duration::from_millis(5);

pub const NO_WAIT: Duration = Duration::ZERO;

/// Sleeps until a lease that began before now must have ended, unless it was renewed.
pub async fn outlast(lease: Duration) {
    tokio::time::sleep(lease + lease / 4).await;
}

pub fn usual(config: Config) -> Config {
    config
}

pub fn brisk(config: Config) -> Config {
    config.lock_watchdog_timeout(WATCHDOG)
}

pub fn impatient(config: Config) -> Config {
    config.response_timeout(RESPONSE)
}

/// Lets the members of a quorum, which a test has only just started, vote as if they had been up for long.
pub fn trusting(config: Config) -> Config {
    config.trust_restarts(true)
}

/// Asserts that a lease or a cool-down of this length was waited out, as far as a server's clock can tell.
#[track_caller]
pub fn assert_not_before(start: tokio::time::Instant, length: Duration) {
    let passed = start.elapsed();
    assert!(passed + TICK >= length, "{passed:?} of {length:?} passed");
}
