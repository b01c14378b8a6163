//! Settings that must match what the Java side does.

use std::time::Duration;

use harness::redis_server::RedisServer;

use crate::data::assert_names_match;
use crate::fleet::{Fleet, LONG_LEASE, millis, soon, until};
use crate::wake_up::assert_each_wakes_the_other;

#[tokio::test(flavor = "multi_thread")]
async fn a_prefix_gives_the_keys_of_a_java_name_mapper() {
    let java = ["-Dpeer.prefix=shop:"];
    let mut fleet = Fleet::on(RedisServer::start(), &java, |c| c.name_prefix("shop:")).await;
    for name in ["orders", "{tenant}:orders"] {
        fleet.java.run(&["lock", "lock", name]);
        let lock = fleet.rust.get_lock(name);
        assert!(fleet.server.insist::<bool>(&["EXISTS", lock.key()]));
        assert_eq!(lock.key(), format!("shop:{name}"));
        fleet.java.run(&["lock", "unlock", name]);
        assert_each_wakes_the_other(&mut fleet, name).await;
    }
    assert_names_match(&mut fleet).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_poll_interval_finds_the_release_of_a_java_spin_lock() {
    let mut fleet = Fleet::start_with(|c| c.poll_interval(Duration::from_millis(50))).await;
    let spin = ["spinLock", "lock", "orders", &millis(LONG_LEASE)];
    fleet.java.run(&spin);
    let before = fleet.server.calls("evalsha");
    let lock = fleet.rust.get_lock("orders");
    let waiter = tokio::spawn(async move { lock.acquire().await.unwrap() });
    until("the waiter polls", || {
        fleet.server.calls("evalsha") > before + 3
    })
    .await;
    assert!(!waiter.is_finished());
    fleet.java.run(&["spinLock", "unlock", "orders"]);
    let guard = soon("the waiter gets in", waiter).await.unwrap();
    assert_eq!(fleet.server.calls("publish"), 0);

    assert!(!fleet.java.get::<bool>(&["spinLock", "tryLock", "orders"]));
    fleet.java.begin(&spin);
    guard.unlock().await.unwrap();
    fleet.java.finish();
}
