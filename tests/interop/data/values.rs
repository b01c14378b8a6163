//! Bloom filters, single values, keys and scripts.

use ferrisson::Result;
use futures_util::TryStreamExt;

use super::{KRYO, assert_long_ttl, sorted};
use crate::fleet::{Fleet, LONG_LEASE, Servers};

pub async fn bloom_filter(Fleet { java, rust, .. }: &mut Fleet<impl Servers>) -> Result<()> {
    let ours = rust.get_bloom_filter("ours", KRYO);
    let theirs = rust.get_bloom_filter("theirs", KRYO);
    assert!(ours.try_init(1000, 0.0001).await?);
    java.expect("getBloomFilter theirs . tryInit 1000 0.0001", true);
    java.expect("getBloomFilter ours . tryInit 5 0.5", false);
    assert!(!theirs.try_init(5, 0.5).await?);
    for filter in [&ours, &theirs] {
        let of = |call: &str| format!("getBloomFilter {} . {call}", filter.name());
        java.expect(&of("getSize"), ours.get_size().await?);
        java.expect(&of("getHashIterations"), ours.get_hash_iterations().await?);
        java.expect(&of("getExpectedInsertions"), 1000);
        java.expect(&of("getFalseProbability"), "1.0E-4");

        assert!(filter.add("订单").await?);
        java.expect(&of("contains 订单"), true);
        java.expect(&of("add 订单"), false);
        java.expect(&of("add tea"), true);
        assert!(filter.contains("tea").await? && !filter.contains("rice").await?);
        assert_eq!(filter.add_all(["tea", "a", "b"]).await?, 2);
        java.expect(&of("contains [a,b,c]"), 2);
        java.expect(&of("add [b,c,d]"), 2);
        assert_eq!(filter.contains_all(["c", "d", "e"]).await?, 2);

        let many: Vec<_> = (0..300)
            .map(|it| "x".repeat(it % 70) + &it.to_string())
            .collect();
        filter.add_all(&many).await?;
        java.expect(&of(&format!("add [{}]", many.join(","))), 0);
        java.expect(&of("count"), filter.count().await?);
    }
    Ok(())
}

pub async fn atomic_double(Fleet { java, rust, .. }: &mut Fleet<impl Servers>) -> Result<()> {
    let price = rust.get_atomic_double("price");
    price.set(1e-7).await?;
    java.expect("getAtomicDouble price . get", "1.0E-7");
    java.expect("getAtomicDouble price . compareAndSet 1e-7 1", true);
    assert!(price.compare_and_set(1.0, 2.0).await?);
    java.expect("getAtomicDouble price . addAndGet 0.5", 2.5);
    assert_eq!(price.add_and_get(-3.25).await?, -0.75);
    java.expect("getAtomicDouble price . getAndSet 1e21", -0.75);
    assert_eq!(price.get().await?, 1e21);
    Ok(())
}

pub async fn kept_ttl(Fleet { java, rust, .. }: &mut Fleet<impl Servers>) -> Result<()> {
    let state = rust.get_bucket("state", KRYO);
    java.call("getBucket state . set placed PT1H");
    state.set_and_keep_ttl("paid").await?;
    java.expect("getBucket state . get", "paid");
    java.expect_long_ttl("getBucket state . remainTimeToLive");
    state.set_with_ttl("packed", LONG_LEASE).await?;
    java.call("getBucket state . setAndKeepTTL sent");
    assert_eq!(state.get().await?.unwrap(), "sent");
    assert_long_ttl(state.remain_time_to_live().await?);
    Ok(())
}

pub async fn keys(Fleet { java, rust, .. }: &mut Fleet<impl Servers>) -> Result<()> {
    for user in ["ann", "bob", "cy"] {
        java.call(&format!("getBucket cart:{user} . set tea"));
        rust.get_bucket(format!("wish:{user}"), KRYO)
            .set("rice")
            .await?;
    }
    let keys = rust.get_keys();
    let carts: Vec<_> = keys.get_keys_by_pattern("cart:*").try_collect().await?;
    assert_eq!(sorted(carts), ["cart:ann", "cart:bob", "cart:cy"]);
    java.expect(
        "getKeys . getKeysByPattern wish:*",
        "[wish:ann, wish:bob, wish:cy]",
    );
    assert_eq!(keys.delete_by_pattern("cart:*").await?, 3);
    java.expect("getKeys . countExists [cart:ann,wish:ann,wish:bob]", 2);
    java.expect("getKeys . deleteByPattern wish:b*", 1);
    assert_eq!(
        keys.count_exists(["wish:ann", "wish:bob", "wish:cy"])
            .await?,
        2
    );
    Ok(())
}

pub async fn script(Fleet { java, rust, .. }: &mut Fleet<impl Servers>) -> Result<()> {
    const ADD: &str = "return redis.call('INCRBY', KEYS[1], ARGV[1])";
    assert_eq!(java.get::<i64>(&["script", "eval", ADD, "stock", "5"]), 5);
    let left = rust.get_script().eval(ADD, ["stock"], ["-2"]).await?;
    assert_eq!(left.as_integer(), Some(3));
    java.expect("getAtomicLong stock . get", 3);
    Ok(())
}
