//! Java hashes a group's values with its default codec, which is Kryo.

use std::time::Duration;

use ferrisson::codec::KryoCodec;
use ferrisson::{Client, RLock};
use harness::redis_server::RedisServer;

use super::{LONG, only_woken, waiter, woken};
use crate::fleet::Fleet;

const KIND: &str = "groupLock";

fn seats(client: &Client, values: &[&str]) -> RLock {
    let lock = client.get_group_lock("seats", KryoCodec::<String>::new(), values);
    lock.unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn group_locks_exclude_and_wake_each_other_by_value() {
    let (server, properties) = (RedisServer::start(), ["-Dpeer.prefix=shop:"]);
    let mut fleet = Fleet::on(server, &properties, |it| {
        only_woken(it).name_prefix("shop:")
    })
    .await;

    fleet.java.run(&[KIND, "lock", "seats a b", LONG]);
    let beside = seats(&fleet.rust, &["d"]).acquire().await.unwrap();
    let rust = waiter(&seats(&fleet.rust, &["b", "c"]));
    fleet.until_asleep("seats", 1).await;
    assert!(!rust.is_finished());
    fleet.java.run(&[KIND, "unlock", "seats a b"]);
    let guard = woken(rust).await;
    fleet.until_asleep("seats", 0).await;

    assert!(!fleet.java.get::<bool>(&[KIND, "tryLock", "seats a c"]));
    assert!(fleet.java.get::<bool>(&[KIND, "isLocked", "seats c"]));
    fleet.java.start_on("a", &[KIND, "lock", "seats a c", LONG]);
    fleet.until_asleep("seats", 1).await;
    assert!(fleet.java.is_waiting("a"));
    guard.unlock().await.unwrap();
    fleet.java.join("a");
    assert!(!seats(&fleet.rust, &["c"]).try_lock().await.unwrap());
    assert!(
        seats(&fleet.rust, &["a", "c"])
            .force_unlock()
            .await
            .unwrap()
    );

    each_side_takes_over_when_the_other_s_lease_ends(&mut fleet).await;
    beside.unlock().await.unwrap();
}

/// Another value is held meanwhile, so the key itself does not expire.
async fn each_side_takes_over_when_the_other_s_lease_ends(fleet: &mut Fleet) {
    fleet.java.run(&[KIND, "lock", "seats e", "200"]);
    let guard = woken(waiter(&seats(&fleet.rust, &["e"]))).await;
    assert_eq!(fleet.ask::<usize>(&["HLEN", "shop:seats"]), 6);
    guard
        .release_after(Duration::from_millis(200))
        .await
        .unwrap();
    assert!(
        fleet
            .java
            .get::<bool>(&[KIND, "tryLock", "seats e", "30000"])
    );
    assert!(!seats(&fleet.rust, &["e"]).try_lock().await.unwrap());
}
