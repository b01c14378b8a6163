//! Maps and map caches, and what they make of another codec's entries.

use std::collections::HashMap;
use std::time::Duration;

use ferrisson::codec::{ByteArrayCodec, KryoCodec, LongCodec, StringCodec};
use ferrisson::{Client, Error, Result};
use futures_util::TryStreamExt;
use futures_util::future::try_join_all;
use harness::eventually;
use tokio::time::sleep;

use super::{BRIEF, LONG};

pub async fn all(client: &Client) -> Result<()> {
    a_map_keeps_its_entries_apart(client).await?;
    many_entries_go_in_and_out_in_any_form(client).await?;
    computed_values_lose_no_update(client).await?;
    keys_of_another_codec_are_no_miss(client).await?;
    a_map_and_a_cache_refuse_each_others_entries(client).await?;
    entries_expire_and_are_removed(client).await?;
    each_write_keeps_or_ends_the_times_as_in_java(client).await?;
    a_full_cache_drops_what_was_used_least_recently(client).await
}

async fn a_map_keeps_its_entries_apart(client: &Client) -> Result<()> {
    let map = client.get_map("map", StringCodec, LongCodec);
    assert!(map.is_empty().await? && !map.fast_remove("a").await?);
    assert_eq!(
        (map.put("a", &1).await?, map.put("a", &2).await?),
        (None, Some(1))
    );
    assert!(map.fast_put("", &3).await? && !map.fast_put("", &4).await?);
    assert_eq!(map.put_if_absent("a", &9).await?, Some(2));
    assert!(!map.replace("a", &9, &5).await? && map.replace("a", &2, &5).await?);
    assert_eq!(
        (
            map.add_and_get("a", 2).await?,
            map.add_and_get("b", -1).await?
        ),
        (7, -1)
    );
    assert_eq!(
        (map.remove("b").await?, map.get("b").await?),
        (Some(-1), None)
    );
    assert!(map.contains_key("").await? && !map.contains_key("b").await?);
    assert_eq!(map.add_and_get("c", i64::MIN + 1).await?, i64::MIN + 1);
    let overflow = map.add_and_get("c", -2).await;
    assert!(matches!(overflow, Err(Error::WrongType { .. })));
    assert!(map.fast_remove("c").await?);
    let mut entries = map.read_all_entry_set().await?;
    entries.sort();
    assert_eq!(entries, [(String::new(), 4), ("a".to_owned(), 7)]);

    let (many, numbers) = (
        client.get_map("many", LongCodec, LongCodec),
        Vec::from_iter(0..5000),
    );
    many.put_all(&Vec::from_iter(numbers.iter().zip(&numbers)))
        .await?;
    assert_eq!(
        (many.size().await?, many.read_all_entry_set().await?.len()),
        (5000, 5000)
    );
    Ok(())
}

async fn many_entries_go_in_and_out_in_any_form(client: &Client) -> Result<()> {
    let entries = HashMap::<_, _>::from_iter((0..2500).map(|it| (format!("key {it}"), it)));
    let cache = client.get_map_cache("many cached", StringCodec, LongCodec);
    for map in [
        &client.get_map("many forms", StringCodec, LongCodec),
        &cache,
    ] {
        map.put_all(&entries).await?;
        map.put_all([("key 1", 1)]).await?;
        map.put_all(vec![("key 2".to_owned(), 2)]).await?;
        assert_eq!(HashMap::from_iter(map.read_all_entry_set().await?), entries);
        assert_eq!(map.iter().try_collect::<HashMap<_, _>>().await?, entries);
        assert_eq!(map.get_all(entries.keys()).await?.len(), 2500);
        let some = map.get_all(["key 9", "none", "key 3"]).await?;
        assert_eq!(some, [("key 9".into(), 9), ("key 3".into(), 3)]);
        assert_eq!(
            map.read_all_values().await?.iter().sum::<i64>(),
            2499 * 1250
        );
        assert_eq!(map.keys().try_collect::<Vec<_>>().await?.len(), 2500);
        assert!(
            !map.remove_if_equal("key 1", &2).await? && map.remove_if_equal("key 1", &1).await?
        );
        assert_eq!(
            (
                map.put_if_exists("key 1", &5).await?,
                map.put_if_exists("key 2", &5).await?
            ),
            (None, Some(2))
        );
        assert!(
            map.fast_put_if_absent("key 1", &7).await?
                && !map.fast_put_if_absent("key 1", &8).await?
        );
        assert!(map.delete().await? && map.is_empty().await?);
    }
    Ok(())
}

async fn computed_values_lose_no_update(client: &Client) -> Result<()> {
    let cache = client.get_map_cache("computed cache", StringCodec, LongCodec);
    for map in [&client.get_map("computed", StringCodec, LongCodec), &cache] {
        let computed =
            try_join_all((0..10).map(|_| map.compute("n", |it| Some(it.unwrap_or(0) + 1))));
        tokio::try_join!(
            computed,
            try_join_all((0..10).map(|_| map.add_and_get("n", 100)))
        )?;
        assert_eq!(
            map.compute_if_absent("n", || panic!("it is there")).await?,
            Some(1010)
        );
        assert_eq!(
            map.compute_if_present("none", |_| panic!("it is missing"))
                .await?,
            None
        );
        let under_its_lock = map.compute_if_present("n", |_| None);
        assert_eq!(map.get_lock("n")?.with_lock(under_its_lock).await??, None);
        assert!(map.is_empty().await?);
    }
    let lock = client
        .get_map("m", KryoCodec::<String>::new(), LongCodec)
        .get_lock("hello")?;
    assert!(
        lock.name().ends_with("m}:XO2AkC3lfNQNHXhzbtWvow:lock"),
        "{}",
        lock.name()
    );
    Ok(())
}

#[track_caller]
fn assert_names<T: std::fmt::Debug>(outcome: Result<T>, codec: &str) {
    match outcome {
        Err(Error::Decode { message, .. }) => assert!(message.contains(codec), "{message}"),
        other => panic!("{other:?}"),
    }
}

async fn keys_of_another_codec_are_no_miss(client: &Client) -> Result<()> {
    let written: [(&[u8], &str); 4] = [
        (b"\x03te\xe1", "KryoCodec"),
        (b"\x02\x02", "KryoCodec"),
        (b"\"tea\"", "JacksonCodec"),
        (b"\xac\xed\0\x05t\0\x01a", "serialization"),
    ];
    for (key, codec) in written {
        let (raw, map) = (
            client.get_map("keys", ByteArrayCodec, LongCodec),
            client.get_map("keys", StringCodec, LongCodec),
        );
        // An empty map proves nothing, so the handle looks again.
        assert_eq!(map.get("tea").await?, None);
        raw.put(key, &1).await?;
        assert_names(map.get("tea").await, codec);
        assert_names(map.fast_put("tea", &2).await, codec);
        assert_eq!(raw.read_all_key_set().await?, [key]);
        raw.delete().await?;
    }
    client
        .get_set("ids", KryoCodec::<i32>::new())
        .add(&7)
        .await?;
    assert_names(
        client
            .get_set("ids", KryoCodec::<i64>::new())
            .contains(&7)
            .await,
        "type",
    );
    assert_names(
        client.get_set("ids", LongCodec).remove_random().await,
        "KryoCodec",
    );
    assert_eq!(
        client
            .get_set("ids", KryoCodec::<i32>::new())
            .remove_random()
            .await?,
        Some(7)
    );
    client
        .get_scored_sorted_set("ranks", StringCodec)
        .add(1.0, "tea")
        .await?;
    assert_names(
        client
            .get_scored_sorted_set("ranks", KryoCodec::<String>::new())
            .rank("tea")
            .await,
        "StringCodec",
    );

    let quoted = || client.get_set("quoted", StringCodec);
    assert!(quoted().add("\"a\"").await? && quoted().add("\"b\"").await?);
    assert_eq!(quoted().read_all().await?.len(), 2);
    Ok(())
}

async fn a_map_and_a_cache_refuse_each_others_entries(client: &Client) -> Result<()> {
    let map = |name| client.get_map(name, StringCodec, StringCodec);
    let cache = |name| client.get_map_cache(name, StringCodec, StringCodec);
    map("a map").put("a", "b").await?;
    cache("a cache").put("a", "b").await?;
    for (wrong, advice) in [
        (map("a cache"), "`get_map_cache`"),
        ((*cache("a map")).clone(), "`get_map`"),
    ] {
        let outcomes = [
            wrong.put("c", "d").await.err(),
            wrong.get("a").await.err(),
            wrong.read_all_values().await.err(),
        ];
        for error in outcomes {
            assert!(
                matches!(&error, Some(Error::WrongType { message, .. }) if message.contains(advice)),
                "{error:?}"
            );
        }
        assert_eq!(wrong.size().await?, 1);
    }
    Ok(())
}

async fn entries_expire_and_are_removed(client: &Client) -> Result<()> {
    let cache = client.get_map_cache("cache", LongCodec, StringCodec);
    cache
        .put_all_with_ttl((0..250).map(|it| (it, "brief")), BRIEF)
        .await?;
    cache
        .put_with_ttl_and_idle(&-1, "idle", LONG, BRIEF)
        .await?;
    cache
        .put_with_ttl_and_idle(&-2, "in use", Duration::ZERO, LONG)
        .await?;
    sleep(BRIEF * 2).await;
    let unread = cache.remain_time_to_live_of(&-2).await?.unwrap();
    assert!(unread <= LONG - BRIEF);
    assert_eq!(cache.read_all_entry_set().await?, [(-2, "in use".into())]);
    assert!(!cache.contains_key(&-1).await? && !cache.fast_remove(&0).await?);
    assert_eq!(cache.put_if_absent(&1, "new").await?, None);
    assert_eq!(cache.remain_time_to_live_of(&1).await?, Some(Duration::MAX));
    drop(cache);
    let stored = client.get_map("cache", LongCodec, ByteArrayCodec);
    eventually!(stored.size().await? == 2);
    Ok(())
}

async fn each_write_keeps_or_ends_the_times_as_in_java(client: &Client) -> Result<()> {
    let cache = client.get_map_cache("times", StringCodec, StringCodec);
    let expires =
        async || cache.remain_time_to_live_of("a").await.unwrap().unwrap() < Duration::MAX;
    assert!(cache.fast_put_with_ttl("a", "1", LONG).await? && !cache.fast_put("a", "2").await?);
    assert!(cache.replace("a", "2", "").await? && expires().await);
    assert!(cache.put("a", "3").await?.unwrap().is_empty() && !expires().await);
    assert!(
        cache
            .put_if_absent_with_ttl("a", "4", BRIEF)
            .await?
            .unwrap()
            == "3"
            && !expires().await
    );
    assert!(cache.expire_entry("a", LONG, Duration::ZERO).await? && expires().await);
    assert!(!cache.expire_entry("b", LONG, LONG).await?);
    assert!(cache.expire(LONG).await? && cache.clear_expire().await?);
    assert_eq!(cache.remove("a").await?.unwrap(), "3");
    assert!(!cache.is_exists().await?);
    Ok(())
}

async fn a_full_cache_drops_what_was_used_least_recently(client: &Client) -> Result<()> {
    let cache = client.get_map_cache("small", LongCodec, LongCodec);
    assert!(cache.try_set_max_size(2).await? && !cache.try_set_max_size(9).await?);
    for key in [1, 2, 2] {
        cache.put_with_ttl(&key, &0, LONG).await?;
        sleep(Duration::from_millis(2)).await;
    }
    assert_eq!(cache.get(&1).await?, Some(0));
    cache.put(&3, &0).await?;
    assert_eq!(cache.get_all([1, 2, 3]).await?, [(1, 0), (3, 0)]);
    Ok(())
}
