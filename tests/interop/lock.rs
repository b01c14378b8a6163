//! Each side respects, sees and can break the other's `RLock`.

use std::time::{Duration, Instant};

use ferrisson::{Error, LossReason};

use crate::fleet::{Fleet, LONG_LEASE, assert_rest_of, millis, soon, until};

const NAME: &str = "orders";
const SHORT_WAIT: Duration = Duration::from_millis(100);

#[tokio::test]
async fn java_excludes_rust_until_its_last_unlock() {
    let mut fleet = Fleet::start().await;
    let lock = fleet.rust.get_lock(NAME);
    fleet.java.run(&["lock", "lock", NAME]);
    fleet.java.run(&["lock", "lock", NAME]);

    for level in [2, 1] {
        assert!(!lock.try_lock().await.unwrap());
        assert!(!lock.try_lock_for(SHORT_WAIT).await.unwrap());
        assert!(!lock.is_held_by_current_task().await.unwrap());
        assert!(matches!(lock.unlock().await, Err(Error::NotHeld { .. })));
        assert_eq!(
            fleet.java.get::<u32>(&["lock", "getHoldCount", NAME]),
            level
        );
        fleet.java.run(&["lock", "unlock", NAME]);
    }
    assert!(lock.try_lock().await.unwrap());
}

#[tokio::test]
async fn rust_excludes_java_until_its_last_unlock() {
    let mut fleet = Fleet::start().await;
    let lock = fleet.rust.get_lock(NAME);
    let java = &mut fleet.java;
    lock.lock().await.unwrap();
    lock.lock().await.unwrap();

    for level in [2, 1] {
        assert!(!java.get::<bool>(&["lock", "tryLock", NAME]));
        assert!(!java.get::<bool>(&["lock", "tryLock", NAME, &millis(SHORT_WAIT)]));
        assert!(!java.get::<bool>(&["lock", "isHeldByCurrentThread", NAME]));
        let exception = java.exception(&["lock", "unlock", NAME]);
        assert!(exception.contains("IllegalMonitorState"), "{exception}");
        assert_eq!(lock.hold_count().await.unwrap(), level);
        lock.unlock().await.unwrap();
    }
    assert!(java.get::<bool>(&["lock", "tryLock", NAME]));
}

#[tokio::test]
async fn rust_sees_that_java_holds_the_lock_and_for_how_long() {
    let mut fleet = Fleet::start().await;
    let lock = fleet.rust.get_lock(NAME);

    let began = Instant::now();
    fleet.java.run(&["lock", "lock", NAME, &millis(LONG_LEASE)]);
    assert!(lock.is_locked().await.unwrap());
    assert_rest_of(
        LONG_LEASE,
        lock.remain_time_to_live().await.unwrap().unwrap(),
        began,
    );

    fleet.java.run(&["lock", "unlock", NAME]);
    assert!(!lock.is_locked().await.unwrap());
    assert_eq!(lock.remain_time_to_live().await.unwrap(), None);
}

#[tokio::test]
async fn java_sees_that_rust_holds_the_lock_and_for_how_long() {
    let mut fleet = Fleet::start().await;
    let lock = fleet.rust.get_lock(NAME);
    let java = &mut fleet.java;

    let began = Instant::now();
    let guard = lock.acquire_with_lease(LONG_LEASE).await.unwrap();
    assert!(java.get::<bool>(&["lock", "isLocked", NAME]));
    let remaining = java.get(&["lock", "remainTimeToLive", NAME]);
    assert_rest_of(LONG_LEASE, Duration::from_millis(remaining), began);

    guard.unlock().await.unwrap();
    assert!(!java.get::<bool>(&["lock", "isLocked", NAME]));
    assert_eq!(java.get::<i64>(&["lock", "remainTimeToLive", NAME]), -2);
}

#[tokio::test]
async fn java_sees_the_watchdog_renew_a_rust_hold() {
    let timeout = Duration::from_secs(6);
    let mut fleet = Fleet::start_with(|config| config.lock_watchdog_timeout(timeout)).await;
    let guard = fleet.rust.get_lock(NAME).acquire().await.unwrap();

    let mut previous = i64::MAX;
    until("the time to live has risen", || {
        let remaining = fleet.java.get(&["lock", "remainTimeToLive", NAME]);
        assert!(remaining > 0, "the lock has expired");
        remaining > std::mem::replace(&mut previous, remaining)
    })
    .await;
    assert!(!fleet.java.get::<bool>(&["lock", "tryLock", NAME]));
    guard.unlock().await.unwrap();
}

#[tokio::test]
async fn rust_can_force_a_java_hold_open() {
    let mut fleet = Fleet::start().await;
    let lock = fleet.rust.get_lock(NAME);
    fleet.java.run(&["lock", "lock", NAME]);

    assert!(lock.force_unlock().await.unwrap());
    assert!(!lock.force_unlock().await.unwrap());
    assert!(!fleet.java.get::<bool>(&["lock", "isLocked", NAME]));

    assert!(lock.try_lock().await.unwrap());
    let exception = fleet.java.exception(&["lock", "unlock", NAME]);
    assert!(exception.contains("IllegalMonitorState"), "{exception}");
    lock.unlock().await.unwrap();
}

#[tokio::test]
async fn java_can_force_a_rust_hold_open_and_its_holder_learns_of_it() {
    let timeout = Duration::from_secs(9);
    let mut fleet = Fleet::start_with(|config| config.lock_watchdog_timeout(timeout)).await;
    let java = &mut fleet.java;
    let guard = fleet.rust.get_lock(NAME).acquire().await.unwrap();

    assert!(java.get::<bool>(&["lock", "forceUnlock", NAME]));
    assert!(java.get::<bool>(&["lock", "tryLock", NAME]));

    let reason = soon("the holder is told", guard.lost()).await;
    assert!(matches!(reason, LossReason::Removed), "{reason:?}");
    assert!(matches!(guard.unlock().await, Err(Error::Lost { .. })));
    assert!(java.get::<bool>(&["lock", "isHeldByCurrentThread", NAME]));
}
