//! Map caches.

use std::time::{Duration, Instant};

use ferrisson::Result;

use super::{KRYO, assert_long_ttl, companion, sorted};
use crate::fleet::{Fleet, Java, LONG_LEASE, Servers, until};

const MOMENT: Duration = Duration::from_millis(1);

/// Deadlines and accesses are in whole milliseconds.
async fn until_the_clock_moves() {
    let began = Instant::now();
    until("the clock has moved", || began.elapsed() > 2 * MOMENT).await;
}

pub async fn times(fleet: &mut Fleet<impl Servers>) -> Result<()> {
    let idle_set = companion(fleet, "redisson__idle__set", "timed");
    let Fleet { java, rust, .. } = fleet;
    let cache = rust.get_map_cache("timed", KRYO, KRYO);
    java.call("getMapCache timed . put java 订单 1 HOURS");
    cache.put_with_ttl("rust", "é", LONG_LEASE).await?;
    assert_long_ttl(cache.remain_time_to_live_of("java").await?);
    java.expect_long_ttl("getMapCache timed . remainTimeToLive rust");
    assert_eq!(cache.put("java", "tea").await?.unwrap(), "订单");
    java.expect("getMapCache timed . remainTimeToLive java", -1);
    java.expect("getMapCache timed . put rust tea", "é");
    assert_eq!(
        cache.remain_time_to_live_of("rust").await?,
        Some(Duration::MAX)
    );

    java.call("getMapCache timed . put java-idle tea 0 HOURS 1 HOURS");
    cache
        .put_with_ttl_and_idle("rust-idle", "tea", Duration::ZERO, LONG_LEASE)
        .await?;
    let deadlines = |fleet: &Fleet<_>| -> Vec<f64> {
        let entries: Vec<(Vec<u8>, f64)> =
            fleet.ask(&["ZRANGE", &idle_set, "0", "-1", "WITHSCORES"]);
        entries.into_iter().map(|(_, deadline)| deadline).collect()
    };
    let before = deadlines(fleet);
    until_the_clock_moves().await;
    assert_eq!(cache.get("java-idle").await?.unwrap(), "tea");
    fleet
        .java
        .expect("getMapCache timed . get rust-idle", "tea");
    let after = deadlines(fleet);
    assert!(
        after.len() == 2 && after[0] > before[1],
        "{before:?} {after:?}"
    );

    let java = &mut fleet.java;
    assert_long_ttl(cache.remain_time_to_live_of("rust-idle").await?);
    java.call("getMapCache timed . put java tea 1 MILLISECONDS");
    java.call("getMapCache timed . put java-idle tea 0 HOURS 1 MILLISECONDS");
    cache.put_with_ttl("rust", "tea", MOMENT).await?;
    cache
        .put_with_ttl_and_idle("rust-idle", "tea", Duration::ZERO, MOMENT)
        .await?;
    until_the_clock_moves().await;
    assert_eq!(cache.get_all(["java", "java-idle"]).await?, []);
    java.expect("getMapCache timed . get rust", "null");
    java.expect("getMapCache timed . get rust-idle", "null");
    Ok(())
}

pub async fn events_and_eviction(fleet: &mut Fleet<impl Servers>) -> Result<()> {
    // Java evicts nothing while this key exists.
    let latch = companion(fleet, "redisson__execute_task_once_latch", "heard");
    fleet.ask::<()>(&["SET", &latch, "1"]);
    let Fleet { java, rust, .. } = fleet;
    let hear = |java: &mut Java| java.get::<String>(&["callback", "hear"]);
    java.run(&["callback", "listenToCache", "heard"]);
    let cache = rust.get_map_cache("heard", KRYO, KRYO);
    cache.put("tea", "green").await?;
    assert_eq!(hear(java), "CREATED tea green");
    cache.put("tea", "订单").await?;
    assert_eq!(hear(java), "UPDATED tea 订单 green");
    cache.remove("tea").await?;
    assert_eq!(hear(java), "REMOVED tea 订单");

    java.call("getMapCache heard . put oil olive 0 HOURS 1 MILLISECONDS");
    assert_eq!(hear(java), "CREATED oil olive");
    cache.put_with_ttl("rice", "white", MOMENT).await?;
    assert_eq!(
        sorted(vec![hear(java), hear(java), hear(java)]),
        [
            "CREATED rice white",
            "EXPIRED oil olive",
            "EXPIRED rice white"
        ]
    );
    java.expect("getMapCache heard . isExists", false);
    Ok(())
}

pub async fn max_size(Fleet { java, rust, .. }: &mut Fleet<impl Servers>) -> Result<()> {
    // "a" is used most, and "c" last.
    for (mode, left) in [("LRU", "[c, d]"), ("LFU", "[a, d]")] {
        let of = |call: &str| format!("getMapCache {mode} . {call}");
        let cache = rust.get_map_cache(mode, KRYO, KRYO);
        java.call(&of(&format!("setMaxSize 2 {mode}")));
        assert!(!cache.try_set_max_size(9).await?);
        java.call(&of("put a tea"));
        java.call(&of("put b tea"));
        for _ in 0..3 {
            until_the_clock_moves().await;
            assert!(cache.get("a").await?.is_some());
        }
        until_the_clock_moves().await;
        cache.put("c", "tea").await?;
        java.expect(&of("get b"), "null");
        java.call(&of("put d tea"));
        java.expect(&of("readAllKeySet"), left);
    }
    Ok(())
}

pub async fn whole_expiry(fleet: &mut Fleet<impl Servers>) -> Result<()> {
    // Every key of the cache, with whether it expires.
    let keys = |fleet: &Fleet<_>, name: &str| {
        let sets = ["timeout__set", "idle__set", "map_cache__last_access__set"];
        let sets = sets.map(|it| companion(fleet, &format!("redisson__{it}"), name));
        let others = [name.into(), format!("{{{name}}}:redisson_options")];
        let ttl = |key: &String| fleet.ask::<i64>(&["PTTL", key]).min(0);
        sets.iter().chain(&others).map(ttl).collect::<Vec<_>>()
    };
    let [ours, theirs] = ["by-rust", "by-java"].map(|it| fleet.rust.get_map_cache(it, KRYO, KRYO));
    for cache in [&ours, &theirs] {
        cache.set_max_size(9).await?;
        cache.put("tea", "green").await?;
    }
    assert!(ours.expire(LONG_LEASE).await?);
    fleet.java.expect("getMapCache by-java . expire PT1H", true);
    assert_eq!(
        [keys(fleet, "by-rust"), keys(fleet, "by-java")],
        [[0; 5]; 2]
    );
    fleet
        .java
        .expect_long_ttl("getMapCache by-rust . remainTimeToLive");
    fleet
        .java
        .expect("getMapCache by-rust . readAllMap", "{tea=green}");
    assert_long_ttl(theirs.remain_time_to_live().await?);

    fleet.java.expect("getMapCache by-rust . clearExpire", true);
    assert!(theirs.clear_expire().await?);
    assert_eq!(
        [keys(fleet, "by-rust"), keys(fleet, "by-java")],
        [[-2, -2, -1, -1, -1]; 2]
    );
    assert!(theirs.delete().await?);
    assert_eq!(keys(fleet, "by-java"), [-2; 5]);
    Ok(())
}
