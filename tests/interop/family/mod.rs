//! The other locks and the synchronizers, each used by Java and Rust at once.
//!
//! A JVM is dear to start, so each test takes one through several behaviours, on a name each.

mod fair;
mod group;
mod latch;
mod multi;
mod non_reentrant;
mod permits;
mod rate_limiter;
mod read_write;
mod semaphore;
mod variants;

use std::time::Duration;

use ferrisson::{Client, Config, LockGuard, RLock};
use tokio::task::JoinHandle;

use crate::fleet::{Fleet, LONG_LEASE, Servers, soon};

/// [`LONG_LEASE`], for Java.
const LONG: &str = "3600000";
/// The watchdog timeout of a Rust client whose renewals a test waits for.
const BRISK: Duration = Duration::from_secs(3);

/// A lock's waiter asks again after one watchdog timeout. With this one, only a message wakes it in time.
pub fn only_woken(config: Config) -> Config {
    config.lock_watchdog_timeout(LONG_LEASE)
}

/// What depends on both sides using the same channels in the same way.
pub async fn assert_wake_ups_cross(fleet: &mut Fleet<impl Servers>) {
    fair::each_release_wakes_the_other_side(fleet).await;
    read_write::a_java_writer_excludes_and_wakes_rust(fleet).await;
    read_write::a_rust_writer_excludes_and_wakes_java(fleet).await;
    semaphore::each_release_wakes_the_other_side(fleet).await;
    latch::counts_of_both_sides_open_it_for_the_waiters_of_both(fleet).await;
}

async fn brisk_client(fleet: &Fleet) -> Client {
    let config = Config::new(fleet.server.url()).lock_watchdog_timeout(BRISK);
    Client::with_config(config).await.unwrap()
}

fn waiter(lock: &RLock) -> JoinHandle<LockGuard> {
    let lock = lock.clone();
    tokio::spawn(async move { lock.acquire().await.unwrap() })
}

async fn woken<T>(waiter: JoinHandle<T>) -> T {
    soon("the Rust waiter wakes", waiter).await.unwrap()
}
