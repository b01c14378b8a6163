//! Java takes the members in one order, and Rust in the other.

use ferrisson::RLock;

use super::{LONG, only_woken, waiter, woken};
use crate::contention::assert_no_update_is_lost;
use crate::fleet::Fleet;

#[tokio::test(flavor = "multi_thread")]
async fn multi_locks_in_opposite_orders_neither_deadlock_nor_lose_an_update() {
    let mut fleet = Fleet::start_with(only_woken).await;
    rust_lets_go_of_the_member_that_java_needs_next(&mut fleet).await;

    let lock = multi_lock(&fleet, ["to", "from"]);
    assert_no_update_is_lost(&mut fleet, &lock, ["multiLock", "from to"], 4).await;
}

fn multi_lock(fleet: &Fleet, names: [&str; 2]) -> RLock {
    let members = names.map(|name| fleet.rust.get_lock(name));
    fleet.rust.get_multi_lock(members)
}

/// Nested locks never let go, as Java's multi-lock does after some seconds.
async fn rust_lets_go_of_the_member_that_java_needs_next(fleet: &mut Fleet) {
    fleet.java.run(&["lock", "lock", "a", LONG]);
    let rust = waiter(&multi_lock(fleet, ["b", "a"]));
    fleet.until_asleep("a", 1).await;
    fleet.java.run(&["lock", "lock", "b", LONG]);
    assert!(!rust.is_finished());

    fleet.java.run(&["multiLock", "unlock", "a b"]);
    let guard = woken(rust).await;
    for member in ["a", "b"] {
        assert!(!fleet.java.get::<bool>(&["lock", "tryLock", member]));
    }
    guard.unlock().await.unwrap();
    assert!(fleet.java.get::<bool>(&["multiLock", "tryLock", "a b"]));
}
