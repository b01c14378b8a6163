//! The semaphore whose permits have ids and leases. The test in `semaphore.rs` runs these.

use std::time::{Duration, Instant};

use ferrisson::RPermitExpirableSemaphore;

use super::semaphore::until_asleep;
use super::{BRISK, LONG, brisk_client, woken};
use crate::fleet::{Fleet, LONG_LEASE, assert_rest_of, millis, soon, until};

const BRIEF: Duration = Duration::from_millis(200);

async fn with_permits(fleet: &Fleet, name: &str, permits: u32) -> RPermitExpirableSemaphore {
    let semaphore = fleet.rust.get_permit_expirable_semaphore(name);
    assert!(semaphore.try_set_permits(permits).await.unwrap());
    semaphore
}

pub async fn each_side_releases_the_ids_of_the_other_and_wakes_it(fleet: &mut Fleet) {
    let name = "ids";
    let semaphore = with_permits(fleet, name, 2).await;
    let ours = semaphore.acquire_many(2, LONG_LEASE).await.unwrap();

    fleet
        .java
        .start_on("a", &["permits", "acquire", name, LONG]);
    until_asleep(fleet, name, 1).await;
    assert!(fleet.java.is_waiting("a"));
    semaphore.release(&ours[0]).await.unwrap();
    let theirs = fleet.java.join("a");
    until_asleep(fleet, name, 0).await;

    let waiting = semaphore.clone();
    let rust = tokio::spawn(async move { waiting.acquire_guard(1).await.unwrap() });
    until_asleep(fleet, name, 1).await;
    assert!(!rust.is_finished());
    assert!(
        fleet
            .java
            .get::<bool>(&["permits", "tryRelease", name, &ours[1]])
    );
    woken(rust).await.release().await.unwrap();
    semaphore.release(&theirs).await.unwrap();

    assert!(!semaphore.try_release(&ours[1]).await.unwrap());
    assert!(
        !fleet
            .java
            .get::<bool>(&["permits", "tryRelease", name, &theirs])
    );
    assert_eq!(
        fleet
            .java
            .get::<i64>(&["permits", "availablePermits", name]),
        2
    );
    assert_eq!(semaphore.get_permits().await.unwrap(), 2);
}

pub async fn each_side_reads_and_changes_the_leases_of_the_other(fleet: &mut Fleet) {
    let (name, began, shorter) = ("leases", Instant::now(), LONG_LEASE / 2);
    let (semaphore, java) = (with_permits(fleet, name, 3).await, &mut fleet.java);
    let in_rust = async |id| semaphore.get_lease_time(id).await.unwrap().unwrap();

    let ours = semaphore.acquire_with_lease(LONG_LEASE).await.unwrap();
    let left = java.get(&["permits", "getLeaseTime", name, &ours]);
    assert_rest_of(LONG_LEASE, Duration::from_millis(left), began);
    assert!(java.get::<bool>(&["permits", "updateLeaseTime", name, &ours, &millis(shorter)]));
    assert_rest_of(shorter, in_rust(&ours).await, began);

    let theirs: String = java.get(&["permits", "acquire", name, LONG]);
    assert_rest_of(LONG_LEASE, in_rust(&theirs).await, began);
    assert!(semaphore.update_lease_time(&theirs, shorter).await.unwrap());
    let left = java.get(&["permits", "getLeaseTime", name, &theirs]);
    assert_rest_of(shorter, Duration::from_millis(left), began);

    let endless: String = java.get(&["permits", "acquire", name]);
    assert_eq!(in_rust(&endless).await, Duration::MAX);
    assert_eq!(semaphore.acquired_permits().await.unwrap(), 3);
}

pub async fn each_side_reclaims_the_expired_permits_of_the_other(fleet: &mut Fleet) {
    let name = "expiry";
    let semaphore = with_permits(fleet, name, 1).await;
    let theirs: String = fleet
        .java
        .get(&["permits", "acquire", name, &millis(BRIEF)]);
    let taking = soon("Java's permit expires", semaphore.acquire_with_lease(BRIEF));
    let ours = taking.await.unwrap();
    assert!(
        !fleet
            .java
            .get::<bool>(&["permits", "tryRelease", name, &theirs])
    );

    fleet
        .java
        .get::<String>(&["permits", "acquire", name, LONG]);
    assert!(!semaphore.try_release(&ours).await.unwrap());
    assert_eq!(fleet.java.get::<i64>(&["permits", "getPermits", name]), 1);
}

pub async fn java_does_not_reclaim_a_permit_that_the_watchdog_renews(fleet: &mut Fleet) {
    let name = "watchdog";
    let semaphore = brisk_client(fleet)
        .await
        .get_permit_expirable_semaphore(name);
    assert!(
        fleet
            .java
            .get::<bool>(&["permits", "trySetPermits", name, "1"])
    );
    let guard = semaphore.acquire_guard(1).await.unwrap();
    let granted = Instant::now();

    // It wakes at each expiry that it has seen.
    fleet
        .java
        .start_on("a", &["permits", "acquire", name, LONG]);
    tokio::time::sleep_until((granted + BRISK).into()).await;
    until("the first lease is well over", || {
        assert_eq!(
            fleet.java.get::<String>(&["permits", "tryAcquire", name]),
            "null"
        );
        granted.elapsed() > BRISK + BRIEF
    })
    .await;
    assert!(fleet.java.is_waiting("a"));
    guard.release().await.unwrap();
    fleet.java.join("a");
}
