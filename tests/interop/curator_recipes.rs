//! Curator's read/write lock, its semaphore, and the mutex that it builds on that.

use std::fs::{self, File};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use ferrisson::{LockGuard, RLock};
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::sleep;

use crate::curator::{PATH, Pair};
use crate::fleet::{soon, until};

impl Pair {
    /// Waits until the lock's znode, or the one at `below` it, has so many children.
    async fn until_children(&self, below: &str, count: usize) {
        let address = self.server.address().to_string();
        let admin = zookeeper_client::Client::connect(&address).await.unwrap();
        let path = format!("/shop{PATH}{below}");
        soon("the nodes are there", async {
            while admin.list_children(&path).await.unwrap_or_default().len() != count {
                sleep(Duration::from_millis(5)).await;
            }
        })
        .await;
    }

    /// Whether Java gets in at once. It then leaves again.
    fn admits_java(&mut self, object: &str) -> bool {
        let acquired = self.java.get(&[object, "acquire", PATH, "20"]);
        if acquired {
            self.java.run(&[object, "release", PATH]);
        }
        acquired
    }
}

fn wait_for(lock: &RLock) -> JoinHandle<LockGuard> {
    let lock = lock.clone();
    tokio::spawn(async move { lock.acquire().await.unwrap() })
}

#[tokio::test(flavor = "multi_thread")]
async fn readers_of_both_sides_share_and_take_turns_with_writers() {
    let mut pair = Pair::start().await;
    let lock = pair.rust.get_read_write_lock(PATH);
    let (read, write) = (lock.read_lock(), lock.write_lock());

    pair.java.run(&["readLock", "acquire", PATH]);
    let reader = soon("Rust reads too", read.acquire()).await.unwrap();
    assert!(!write.try_lock().await.unwrap());
    let writer = wait_for(&write);
    reader.unlock().await.unwrap();
    pair.until_watched(1).await;
    assert!(!writer.is_finished());
    pair.java.run(&["readLock", "release", PATH]);
    let writer = soon("the Rust writer is woken", writer).await.unwrap();

    assert!(!pair.admits_java("readLock") && !pair.admits_java("writeLock"));
    pair.java.begin(&["readLock", "acquire", PATH]);
    pair.until_children("", 2).await;
    writer.unlock().await.unwrap();
    pair.java.finish();
    pair.java.run(&["readLock", "release", PATH]);

    let reader = read.acquire().await.unwrap();
    assert!(pair.admits_java("readLock") && !pair.admits_java("writeLock"));
    pair.java.begin(&["writeLock", "acquire", PATH]);
    pair.until_children("", 2).await;
    assert!(!read.try_lock().await.unwrap(), "a writer waits");
    reader.unlock().await.unwrap();
    pair.java.finish();

    assert!(write.is_locked().await.unwrap() && !write.try_lock().await.unwrap());
    let readers = [wait_for(&read), wait_for(&read)];
    pair.until_children("", 3).await;
    assert!(!readers.iter().any(JoinHandle::is_finished));
    pair.java.run(&["writeLock", "release", PATH]);
    let readers = futures_util::future::try_join_all(readers);
    soon("the Rust readers are woken", readers).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_downgrade_keeps_the_other_sides_queued_writer_out() {
    let mut pair = Pair::start().await;
    let lock = pair.rust.get_read_write_lock(PATH);
    let (read, write) = (lock.read_lock(), lock.write_lock());

    write.lock().await.unwrap();
    pair.java.begin(&["writeLock", "acquire", PATH]);
    pair.until_watched(1).await;
    soon("Rust downgrades", read.lock()).await.unwrap();
    write.unlock().await.unwrap();
    // Java has looked again, and now watches the read node.
    let watches_reader = || pair.server.watches().iter().any(|it| it.contains("READ"));
    until("Java waits for the reader", watches_reader).await;
    read.unlock().await.unwrap();
    pair.java.finish();

    let writer = wait_for(&write);
    pair.until_watched(1).await;
    pair.java.run(&["readLock", "acquire", PATH]);
    pair.java.run(&["writeLock", "release", PATH]);
    let watches_reader = || pair.server.watches().iter().any(|it| it.contains("READ"));
    until("Rust waits for the reader", watches_reader).await;
    assert!(!writer.is_finished());
    pair.java.run(&["readLock", "release", PATH]);
    let writer = soon("Rust is woken", writer).await.unwrap();
    writer.unlock().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn each_side_of_a_semaphore_mutex_excludes_and_wakes_the_other() {
    let mut pair = Pair::start().await;
    let lock = pair.rust.get_non_reentrant_lock(PATH);

    let guard = lock.acquire().await.unwrap();
    assert!(!pair.admits_java("semaphoreMutex"));
    pair.java.begin(&["semaphoreMutex", "acquire", PATH]);
    pair.until_children("/leases", 2).await;
    guard.unlock().await.unwrap();
    pair.java.finish();

    assert!(lock.is_locked().await.unwrap() && !lock.try_lock().await.unwrap());
    let next = wait_for(&lock);
    pair.until_children("/locks", 1).await;
    assert!(!next.is_finished());
    pair.java.run(&["semaphoreMutex", "release", PATH]);
    let guard = soon("Rust is woken", next).await.unwrap();
    guard.unlock().await.unwrap();
    assert!(pair.admits_java("semaphoreMutex"));
}

#[tokio::test(flavor = "multi_thread")]
async fn both_sides_share_a_semaphores_permits_and_its_maximum() {
    let mut pair = Pair::start().await;
    let permits = pair.rust.get_permit_expirable_semaphore(PATH);
    assert!(permits.try_set_permits(2).await.unwrap());
    assert_eq!(pair.java.get::<i32>(&["semaphore", "getCount", PATH]), 2);

    let guard = permits.acquire_guard(2).await.unwrap();
    assert!(!pair.java.get::<bool>(&["semaphore", "acquire", PATH, "20"]));
    pair.java.begin(&["semaphore", "acquire", PATH]);
    pair.until_children("/leases", 3).await;
    guard.release().await.unwrap();
    pair.java.finish();
    assert_eq!(permits.available_permits().await.unwrap(), 1);

    for step in [&["setCount", PATH, "3"][..], &["returnLease", PATH]] {
        let wanted = permits.get_permits().await.unwrap() as u32;
        let semaphore = permits.clone();
        let waiter = tokio::spawn(async move { semaphore.acquire_guard(wanted).await });
        pair.until_children("/locks", 1).await;
        assert!(!waiter.is_finished());
        pair.java.run(&[&["semaphore"], step].concat());
        let guard = soon("Rust is woken", waiter).await.unwrap().unwrap();
        guard.release().await.unwrap();
    }

    pair.java.run(&["semaphore", "acquire", PATH]);
    let node: String = pair.java.get(&["semaphore", "getNodeName", PATH]);
    let id = node["_c_".len()..][..36].replace('-', "");
    permits.release(&id).await.unwrap();
    assert_eq!(permits.acquired_permits().await.unwrap(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn both_sides_together_never_hold_more_than_the_permits() {
    let mut pair = Pair::start().await;
    let permits = pair.rust.get_permit_expirable_semaphore(PATH);
    permits.set_permits(2).await.unwrap();
    let room = tempfile::tempdir().unwrap();

    let stopped = Arc::new(AtomicBool::new(false));
    let mut tasks = JoinSet::new();
    for wait in [Duration::MAX, Duration::MAX, Duration::ZERO] {
        let (permits, stopped) = (permits.clone(), stopped.clone());
        let seats = ["0", "1"].map(|seat| room.path().join(seat));
        tasks.spawn(async move {
            let mut visits = 0;
            while !stopped.load(SeqCst) {
                let Some(guard) = permits.try_acquire_guard(1, wait).await.unwrap() else {
                    continue;
                };
                let seat = seats.iter().find(|seat| File::create_new(seat).is_ok());
                sleep(Duration::from_millis(5)).await;
                fs::remove_file(seat.expect("a seat is free")).unwrap();
                guard.release().await.unwrap();
                visits += 1;
            }
            visits
        });
    }
    let room = room.path().to_str().unwrap();
    pair.java.run(&["semaphore", "visit", PATH, room, "40"]);
    stopped.store(true, SeqCst);
    let by_rust: u64 = soon("the tasks end", tasks.join_all()).await.iter().sum();
    assert!(by_rust >= 40, "the two sides did not take turns");
}
