//! A waiter on one side is woken by the other side's message. No lease ends, and no watchdog runs, in these tests.

use ferrisson::LockGuard;
use tokio::task::JoinHandle;

use crate::fleet::{Fleet, LONG_LEASE, Servers, millis, soon};

/// A name with a brace gets its channel by another rule.
pub const NAMES: [&str; 3] = ["orders", "{tenant}:orders", "Bestellung 订单 🔒"];

async fn rust_waits_behind_java(
    fleet: &mut Fleet<impl Servers>,
    name: &str,
) -> JoinHandle<LockGuard> {
    fleet.java.run(&["lock", "lock", name, &millis(LONG_LEASE)]);
    let lock = fleet.rust.get_lock(name);
    let waiter = tokio::spawn(async move { lock.acquire_with_lease(LONG_LEASE).await.unwrap() });
    fleet.until_asleep(name, 1).await;
    assert!(!waiter.is_finished());
    waiter
}

async fn java_waits_behind_rust(fleet: &mut Fleet<impl Servers>, name: &str) -> LockGuard {
    let lock = fleet.rust.get_lock(name);
    let guard = lock.acquire_with_lease(LONG_LEASE).await.unwrap();
    fleet
        .java
        .begin(&["lock", "lock", name, &millis(LONG_LEASE)]);
    fleet.until_asleep(name, 1).await;
    guard
}

async fn assert_rust_wakes(waiter: JoinHandle<LockGuard>) {
    let guard = soon("the Rust waiter wakes", waiter).await.unwrap();
    guard.unlock().await.unwrap();
}

fn assert_java_wakes(fleet: &mut Fleet<impl Servers>, name: &str) {
    fleet.java.finish();
    assert_eq!(fleet.java.get::<u32>(&["lock", "getHoldCount", name]), 1);
}

pub async fn assert_each_wakes_the_other(fleet: &mut Fleet<impl Servers>, name: &str) {
    let waiter = rust_waits_behind_java(fleet, name).await;
    fleet.java.run(&["lock", "unlock", name]);
    assert_rust_wakes(waiter).await;
    fleet.until_asleep(name, 0).await;

    let guard = java_waits_behind_rust(fleet, name).await;
    guard.unlock().await.unwrap();
    assert_java_wakes(fleet, name);
    fleet.java.run(&["lock", "unlock", name]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_java_unlock_wakes_a_rust_waiter() {
    let mut fleet = Fleet::start().await;
    for name in NAMES {
        let waiter = rust_waits_behind_java(&mut fleet, name).await;
        fleet.java.run(&["lock", "unlock", name]);
        assert_rust_wakes(waiter).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_java_force_unlock_wakes_a_rust_waiter() {
    let mut fleet = Fleet::start().await;
    let waiter = rust_waits_behind_java(&mut fleet, "orders").await;
    assert!(fleet.java.get::<bool>(&["lock", "forceUnlock", "orders"]));
    assert_rust_wakes(waiter).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rust_unlock_wakes_a_java_waiter() {
    let mut fleet = Fleet::start().await;
    for name in NAMES {
        let guard = java_waits_behind_rust(&mut fleet, name).await;
        guard.unlock().await.unwrap();
        assert_java_wakes(&mut fleet, name);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dropped_guard_wakes_a_java_waiter() {
    let mut fleet = Fleet::start().await;
    drop(java_waits_behind_rust(&mut fleet, "orders").await);
    assert_java_wakes(&mut fleet, "orders");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rust_force_unlock_wakes_a_java_waiter() {
    let mut fleet = Fleet::start().await;
    let _guard = java_waits_behind_rust(&mut fleet, "orders").await;
    assert!(fleet.rust.get_lock("orders").force_unlock().await.unwrap());
    assert_java_wakes(&mut fleet, "orders");
}
