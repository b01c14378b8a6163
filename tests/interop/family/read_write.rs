//! Readers and writers of both sides on one lock.

use std::mem::replace;
use std::time::Duration;

use harness::redis_server::RedisServer;

use super::{BRISK, LONG, brisk_client, only_woken, waiter, woken};
use crate::contention::assert_no_update_is_lost;
use crate::fleet::{Fleet, LONG_LEASE, Servers, millis, until};

/// No shorter than Rust's, and out of step with it.
const JAVA_WATCHDOG: Duration = BRISK.saturating_add(Duration::from_millis(1100));

#[tokio::test(flavor = "multi_thread")]
async fn readers_of_both_sides_share_a_lock_and_a_writer_of_either_has_it_alone() {
    let watchdog = format!("-Dpeer.watchdog={}", millis(JAVA_WATCHDOG));
    let mut fleet = Fleet::on(RedisServer::start(), &[&watchdog], only_woken).await;
    a_writer_waits_for_the_last_reader_of_either_side(&mut fleet).await;
    a_java_writer_excludes_and_wakes_rust(&mut fleet).await;
    a_rust_writer_excludes_and_wakes_java(&mut fleet).await;
    a_rust_downgrade_wakes_java_readers_and_no_writer(&mut fleet).await;
    a_java_reader_costs_a_rust_reader_nothing(&mut fleet).await;
    a_rust_reader_costs_a_java_reader_nothing(&mut fleet).await;

    let lock = fleet.rust.get_read_write_lock("hot").write_lock();
    assert_no_update_is_lost(&mut fleet, &lock, ["writeLock", "hot"], 15).await;
}

async fn until_asleep(fleet: &Fleet<impl Servers>, name: &str, clients: usize) {
    let channel = format!("redisson_rwlock:{{{name}}}");
    fleet.until_asleep_on(&channel, clients).await;
}

fn time_to_live(fleet: &Fleet, key: &str) -> Duration {
    Duration::from_millis(fleet.ask(&["PTTL", key]))
}

async fn a_writer_waits_for_the_last_reader_of_either_side(fleet: &mut Fleet) {
    let name = "java-reads-last";
    let lock = fleet.rust.get_read_write_lock(name);
    let reader = lock.read_lock().acquire().await.unwrap();
    fleet.java.run(&["readLock", "lock", name, LONG]);
    let writer = waiter(&lock.write_lock());
    reader.unlock().await.unwrap();
    until_asleep(fleet, name, 1).await;
    assert!(!writer.is_finished());
    fleet.java.run(&["readLock", "unlock", name]);
    woken(writer).await.unlock().await.unwrap();

    let name = "rust-reads-last";
    let read = fleet.rust.get_read_write_lock(name).read_lock();
    fleet.java.run(&["readLock", "lock", name, LONG]);
    let reader = woken(waiter(&read)).await;
    fleet.java.start_on("a", &["writeLock", "lock", name, LONG]);
    fleet.java.run(&["readLock", "unlock", name]);
    until_asleep(fleet, name, 1).await;
    assert!(fleet.java.is_waiting("a"));
    assert!(fleet.java.get::<bool>(&["readLock", "isLocked", name]));
    reader.unlock().await.unwrap();
    fleet.java.join("a");
}

pub async fn a_java_writer_excludes_and_wakes_rust(fleet: &mut Fleet<impl Servers>) {
    let name = "java-writes";
    let lock = fleet.rust.get_read_write_lock(name);
    let (read, write) = (lock.read_lock(), lock.write_lock());
    for sides in [vec![&read, &read], vec![&write]] {
        fleet.java.run(&["writeLock", "lock", name, LONG]);
        assert!(write.is_locked().await.unwrap() && !read.is_locked().await.unwrap());
        let waiters = Vec::from_iter(sides.into_iter().map(waiter));
        until_asleep(fleet, name, 1).await;
        assert!(!waiters.iter().any(|waiter| waiter.is_finished()));

        fleet.java.run(&["writeLock", "unlock", name]);
        let mut guards = Vec::new();
        for waiter in waiters {
            guards.push(woken(waiter).await);
        }
        assert!(!fleet.java.get::<bool>(&["writeLock", "tryLock", name]));
    }
}

pub async fn a_rust_writer_excludes_and_wakes_java(fleet: &mut Fleet<impl Servers>) {
    let name = "rust-writes";
    let write = fleet.rust.get_read_write_lock(name).write_lock();
    for (side, threads) in [("readLock", &["a", "b"][..]), ("writeLock", &["a"])] {
        let guard = woken(waiter(&write)).await;
        assert!(fleet.java.get::<bool>(&["writeLock", "isLocked", name]));
        assert!(!fleet.java.get::<bool>(&["readLock", "isLocked", name]));
        for thread in threads {
            fleet.java.start_on(thread, &[side, "lock", name, LONG]);
        }
        until_asleep(fleet, name, 1).await;
        assert!(threads.iter().all(|thread| fleet.java.is_waiting(thread)));

        guard.unlock().await.unwrap();
        for thread in threads {
            fleet.java.join(thread);
        }
        assert!(!write.try_lock().await.unwrap());
        for thread in threads {
            fleet.java.run_on(thread, &[side, "unlock", name]);
        }
    }
}

async fn a_rust_downgrade_wakes_java_readers_and_no_writer(fleet: &mut Fleet) {
    let name = "downgrade";
    let lock = fleet.rust.get_read_write_lock(name);
    // Not both at once: Redisson's waiters share one semaphore, on which a writer can take a reader's wake-up.
    for (side, threads) in [("readLock", &["a", "b"][..]), ("writeLock", &["c"])] {
        lock.write_lock().lock().await.unwrap();
        for thread in threads {
            fleet.java.start_on(thread, &[side, "lock", name, LONG]);
        }
        lock.read_lock().lock().await.unwrap();
        until_asleep(fleet, name, 1).await;
        assert!(threads.iter().all(|thread| fleet.java.is_waiting(thread)));

        lock.write_lock().unlock().await.unwrap();
        if side == "writeLock" {
            fleet.until_quiet().await;
            assert!(fleet.java.is_waiting("c"));
        } else {
            for reader in threads {
                fleet.java.join(reader);
                fleet.java.run_on(reader, &[side, "unlock", name]);
            }
        }
        lock.read_lock().unlock().await.unwrap();
    }
    fleet.java.join("c");
}

async fn a_java_reader_costs_a_rust_reader_nothing(fleet: &mut Fleet) {
    let name = "java-renews";
    let lock = brisk_client(fleet).await.get_read_write_lock(name);
    let guard = lock
        .read_lock()
        .acquire_with_lease(LONG_LEASE)
        .await
        .unwrap();
    fleet.java.run(&["readLock", "lock", name]);

    let is_cut = || time_to_live(fleet, name) <= JAVA_WATCHDOG;
    until("Java's renewal has cut the lock's TTL", is_cut).await;
    until("Rust has restored it", || !is_cut()).await;

    fleet.java.run(&["readLock", "unlock", name]);
    assert!(time_to_live(fleet, name) > LONG_LEASE / 2);
    assert!(!fleet.java.get::<bool>(&["writeLock", "tryLock", name]));
    guard.unlock().await.unwrap();
    assert!(!fleet.java.get::<bool>(&["readLock", "isLocked", name]));
}

async fn a_rust_reader_costs_a_java_reader_nothing(fleet: &mut Fleet) {
    let name = "rust-renews";
    let client = brisk_client(fleet).await;
    let lock = client.get_read_write_lock(name);
    let guard = lock.read_lock().acquire().await.unwrap();
    let holds: Vec<String> = fleet
        .server
        .insist(&["KEYS", &format!("{{{name}}}:{}:*", client.id())]);
    fleet.java.run(&["readLock", "lock", name, LONG]);

    let mut before = Duration::MAX;
    until("Rust has renewed its hold", || {
        let left = time_to_live(fleet, &holds[0]);
        left > replace(&mut before, left)
    })
    .await;
    assert!(time_to_live(fleet, name) > LONG_LEASE / 2);
    guard.unlock().await.unwrap();
    assert!(time_to_live(fleet, name) > LONG_LEASE / 2);

    // The release of the longest hold makes Rust look for the others, and drop those that it takes for dead.
    let longest = lock.read_lock().acquire_with_lease(LONG_LEASE * 2).await;
    longest.unwrap().unlock().await.unwrap();
    assert!((LONG_LEASE / 2..=LONG_LEASE).contains(&time_to_live(fleet, name)));
    assert!(!lock.write_lock().try_lock().await.unwrap());
    fleet.java.run(&["readLock", "unlock", name]);
    assert!(!lock.read_lock().is_locked().await.unwrap());
}
