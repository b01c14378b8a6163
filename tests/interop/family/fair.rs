//! One queue for Java's and Rust's waiters.

use super::{LONG, only_woken, waiter, woken};
use crate::contention::assert_no_update_is_lost;
use crate::fleet::{Fleet, Servers, until};

#[tokio::test(flavor = "multi_thread")]
async fn a_fair_lock_serves_java_and_rust_in_the_order_of_their_arrival() {
    let mut fleet = Fleet::start_with(only_woken).await;
    each_release_wakes_the_other_side(&mut fleet).await;
    waiters_of_both_sides_keep_their_order(&mut fleet).await;
    neither_side_overtakes_the_waiter_of_a_free_lock(&mut fleet).await;
    a_rust_waiter_that_gives_up_leaves_its_place_to_java(&mut fleet).await;

    let lock = fleet.rust.get_fair_lock("hot");
    assert_no_update_is_lost(&mut fleet, &lock, ["fairLock", "hot"], 15).await;
}

fn queue(fleet: &Fleet<impl Servers>, name: &str) -> Vec<String> {
    let key = format!("redisson_lock_queue:{{{name}}}");
    fleet.ask(&["LRANGE", &key, "0", "-1"])
}

async fn until_queued(fleet: &Fleet<impl Servers>, name: &str, waiters: usize) {
    until("the queue has that length", || {
        queue(fleet, name).len() == waiters
    })
    .await;
}

async fn until_the_only_waiter_sleeps(fleet: &Fleet<impl Servers>, name: &str) {
    until_queued(fleet, name, 1).await;
    let channel = format!(
        "redisson_lock__channel:{{{name}}}:{}",
        queue(fleet, name)[0]
    );
    fleet.until_asleep_on(&channel, 1).await;
}

pub async fn each_release_wakes_the_other_side(fleet: &mut Fleet<impl Servers>) {
    let name = "fair-wake";
    fleet.java.run(&["fairLock", "lock", name, LONG]);
    let rust = waiter(&fleet.rust.get_fair_lock(name));
    until_the_only_waiter_sleeps(fleet, name).await;
    assert!(!rust.is_finished());
    fleet.java.run(&["fairLock", "unlock", name]);
    let guard = woken(rust).await;

    fleet.java.start_on("a", &["fairLock", "lock", name, LONG]);
    until_the_only_waiter_sleeps(fleet, name).await;
    assert!(fleet.java.is_waiting("a"));
    guard.unlock().await.unwrap();
    fleet.java.join("a");
    fleet.java.run_on("a", &["fairLock", "unlock", name]);
}

async fn waiters_of_both_sides_keep_their_order(fleet: &mut Fleet) {
    let name = "order";
    let lock = fleet.rust.get_fair_lock(name);
    // The first release has a waiter in its own client, to which the ordinary lock would pass.
    let arrivals = ["a", "rust", "rust", "b", "c", "rust", "d"];
    let first = lock.acquire().await.unwrap();
    let mut tasks = Vec::new();
    for (ahead, arrival) in arrivals.into_iter().enumerate() {
        match arrival {
            "rust" => tasks.push(waiter(&lock)),
            thread => fleet
                .java
                .start_on(thread, &["fairLock", "lock", name, LONG]),
        }
        until_queued(fleet, name, ahead + 1).await;
    }
    let entries = queue(fleet, name);

    first.unlock().await.unwrap();
    // Nobody unlocks out of turn, so one that got in too early would leave the rightful one waiting.
    for (turn, arrival) in arrivals.into_iter().enumerate() {
        if arrival == "rust" {
            let guard = woken(tasks.remove(0)).await;
            assert_eq!(queue(fleet, name), entries[turn + 1..]);
            guard.unlock().await.unwrap();
        } else {
            fleet.java.join(arrival);
            assert_eq!(queue(fleet, name), entries[turn + 1..]);
            fleet.java.run_on(arrival, &["fairLock", "unlock", name]);
        }
    }
}

/// Deleting the hash frees the lock with no message, so its waiter sleeps on.
async fn neither_side_overtakes_the_waiter_of_a_free_lock(fleet: &mut Fleet) {
    let name = "behind-rust";
    fleet.java.run(&["fairLock", "lock", name, LONG]);
    let rust = waiter(&fleet.rust.get_fair_lock(name));
    until_the_only_waiter_sleeps(fleet, name).await;
    assert!(fleet.ask::<bool>(&["DEL", name]));
    assert!(!fleet.java.get::<bool>(&["fairLock", "tryLock", name]));
    fleet.java.run(&["fairLock", "unlock", name]);
    woken(rust).await.unlock().await.unwrap();

    let name = "behind-java";
    fleet.java.run(&["fairLock", "lock", name, LONG]);
    fleet.java.start_on("a", &["fairLock", "lock", name, LONG]);
    until_the_only_waiter_sleeps(fleet, name).await;
    assert!(fleet.ask::<bool>(&["DEL", name]));
    assert!(!fleet.rust.get_fair_lock(name).try_lock().await.unwrap());
    // That attempt has told the waiter of the free lock.
    fleet.java.join("a");
}

async fn a_rust_waiter_that_gives_up_leaves_its_place_to_java(fleet: &mut Fleet) {
    let name = "gives-up";
    fleet.java.run(&["fairLock", "lock", name, LONG]);
    let rust = waiter(&fleet.rust.get_fair_lock(name));
    until_queued(fleet, name, 1).await;
    fleet.java.start_on("a", &["fairLock", "lock", name, LONG]);
    until_queued(fleet, name, 2).await;

    rust.abort();
    until_the_only_waiter_sleeps(fleet, name).await;
    fleet.java.run(&["fairLock", "unlock", name]);
    fleet.java.join("a");
}
