//! A quorum shared with Java's `RedissonRedLock` on the same servers.

use ferrisson::RedLock;
use harness::redis_server::RedisServer;

use crate::fleet::{Fleet, LONG_LEASE, soon};

#[tokio::test(flavor = "multi_thread")]
async fn a_java_red_lock_and_a_quorum_exclude_and_wake_each_other() {
    for size in [3, 5] {
        let mut fleet = Fleet::start().await;
        let others: Vec<RedisServer> = (1..size).map(|_| RedisServer::start()).collect();
        let urls: Vec<String> = [&fleet.server]
            .into_iter()
            .chain(&others)
            .map(RedisServer::url)
            .collect();
        let lock = RedLock::connect(&urls).await.unwrap().get_lock("orders");
        let urls = urls.join(" ");
        let java = |method| ["redLock", method, &urls, "orders"];

        let guard = lock.acquire_with_lease(LONG_LEASE).await.unwrap();
        assert!(!fleet.java.get::<bool>(&java("tryLock")));
        fleet.java.begin(&java("lock"));
        guard.unlock().await.unwrap();
        fleet.java.finish();

        assert!(lock.is_locked().await.unwrap());
        assert!(!lock.try_lock().await.unwrap());
        let waiter = tokio::spawn(async move { lock.acquire().await });
        fleet.until_asleep("orders", 1).await;
        assert!(!waiter.is_finished());
        fleet.java.run(&java("unlock"));
        soon("the quorum is won", waiter)
            .await
            .unwrap()
            .unwrap()
            .unlock()
            .await
            .unwrap();
    }
}
