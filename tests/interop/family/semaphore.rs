//! One count of permits for both sides.

use std::time::Duration;

use super::{permits, woken};
use crate::fleet::{Fleet, Servers};

#[tokio::test(flavor = "multi_thread")]
async fn java_and_rust_share_the_permits_of_both_semaphores() {
    let mut fleet = Fleet::start().await;
    both_sides_draw_on_one_count(&mut fleet).await;
    each_release_wakes_the_other_side(&mut fleet).await;
    a_negative_count_does_not_upset_a_java_waiter(&mut fleet).await;

    permits::each_side_releases_the_ids_of_the_other_and_wakes_it(&mut fleet).await;
    permits::each_side_reads_and_changes_the_leases_of_the_other(&mut fleet).await;
    permits::each_side_reclaims_the_expired_permits_of_the_other(&mut fleet).await;
    permits::java_does_not_reclaim_a_permit_that_the_watchdog_renews(&mut fleet).await;
}

/// A Rust waiter also polls. That it listens where Java does is what shows that a message reaches it.
pub async fn until_asleep(fleet: &Fleet<impl Servers>, name: &str, clients: usize) {
    let channel = format!("redisson_sc:{{{name}}}");
    fleet.until_asleep_on(&channel, clients).await;
}

async fn both_sides_draw_on_one_count(fleet: &mut Fleet) {
    let name = "count";
    let (seats, java) = (fleet.rust.get_semaphore(name), &mut fleet.java);
    assert!(seats.try_set_permits(5).await.unwrap());
    assert!(!java.get::<bool>(&["semaphore", "trySetPermits", name, "9"]));

    java.run(&["semaphore", "acquire", name, "2"]);
    assert_eq!(seats.available_permits().await.unwrap(), 3);
    assert!(!seats.try_acquire(4, Duration::ZERO).await.unwrap());
    let guard = seats.acquire_guard(2).await.unwrap();
    assert!(!java.get::<bool>(&["semaphore", "tryAcquire", name, "2"]));
    assert!(java.get::<bool>(&["semaphore", "tryAcquire", name, "1"]));

    guard.release().await.unwrap();
    seats.release(3).await.unwrap();
    assert_eq!(java.get::<i64>(&["semaphore", "availablePermits", name]), 5);
}

pub async fn each_release_wakes_the_other_side(fleet: &mut Fleet<impl Servers>) {
    let name = "seats";
    let seats = fleet.rust.get_semaphore(name);
    assert!(
        fleet
            .java
            .get::<bool>(&["semaphore", "trySetPermits", name, "0"])
    );
    assert!(!seats.try_set_permits(9).await.unwrap());

    let waiting = seats.clone();
    let rust = tokio::spawn(async move { waiting.acquire_guard(2).await.unwrap() });
    fleet.java.run(&["semaphore", "release", name, "1"]);
    until_asleep(fleet, name, 1).await;
    assert!(!rust.is_finished());
    fleet.java.run(&["semaphore", "release", name, "1"]);
    let guard = woken(rust).await;
    until_asleep(fleet, name, 0).await;

    for thread in ["a", "b"] {
        fleet
            .java
            .start_on(thread, &["semaphore", "acquire", name, "1"]);
    }
    until_asleep(fleet, name, 1).await;
    assert!(fleet.java.is_waiting("a") && fleet.java.is_waiting("b"));
    drop(guard);
    fleet.java.join("a");
    fleet.java.join("b");
    assert_eq!(seats.available_permits().await.unwrap(), 0);
}

async fn a_negative_count_does_not_upset_a_java_waiter(fleet: &mut Fleet) {
    let name = "negative";
    let seats = fleet.rust.get_semaphore(name);
    fleet
        .java
        .start_on("a", &["semaphore", "acquire", name, "1"]);
    until_asleep(fleet, name, 1).await;
    seats.add_permits(-2).await.unwrap();
    assert_eq!(
        fleet
            .java
            .get::<i64>(&["semaphore", "availablePermits", name]),
        -2
    );
    seats.add_permits(3).await.unwrap();
    fleet.java.join("a");
    assert_eq!(seats.available_permits().await.unwrap(), 0);
}
