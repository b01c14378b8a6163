//! The data objects behave alike on Redis, on a cluster and in memory.

use std::time::Duration;

use ferrisson::codec::{ByteArrayCodec, LongCodec, StringCodec};
use ferrisson::{Client, Config, Error, RedLock, Result};
use tokio::time::{sleep, timeout};

use crate::cluster_servers::ClusterServers;
use crate::redis_server::RedisServer;

pub const LONG: Duration = Duration::from_secs(60);
pub const PATIENCE: Duration = Duration::from_secs(20);

async fn a_bucket_writes_on_its_conditions(client: &Client) -> Result<()> {
    let bucket = client.get_bucket("bucket", StringCodec);
    assert_eq!(bucket.get().await?, None);
    assert!(!bucket.set_if_exists("a").await? && !bucket.is_exists().await?);
    assert!(bucket.set_if_absent("").await? && !bucket.set_if_absent("b").await?);
    assert!(!bucket.compare_and_set(None, Some("b")).await?);
    assert!(!bucket.compare_and_set(Some("a"), Some("b")).await?);
    assert!(bucket.compare_and_set(Some(""), Some("订单 ]] \0")).await?);
    assert_eq!(bucket.get_and_set("c").await?.unwrap(), "订单 ]] \0");
    assert!(bucket.set_if_exists("d").await?);
    assert!(bucket.compare_and_set(Some("d"), None).await?);
    assert!(bucket.compare_and_set(None, Some("e")).await?);
    assert_eq!(bucket.get_and_delete().await?.unwrap(), "e");
    assert!(!bucket.delete().await?);

    let bytes = client.get_bucket("bytes", ByteArrayCodec);
    let all: Vec<u8> = (0..=255).cycle().take(1 << 20).collect();
    bytes.set(&all).await?;
    assert!(bytes.get().await? == Some(all) && bytes.delete().await?);
    Ok(())
}

async fn a_time_to_live_can_be_set_and_cleared(client: &Client) -> Result<()> {
    let bucket = client.get_bucket("expiring", LongCodec);
    assert!(!bucket.expire(LONG).await?);
    assert!(bucket.set_if_absent_with_ttl(&1, LONG).await?);
    assert!((LONG / 2..=LONG).contains(&bucket.remain_time_to_live().await?.unwrap()));
    assert!(bucket.clear_expire().await? && !bucket.clear_expire().await?);
    assert!(bucket.expire(LONG).await?);
    bucket.set(&2).await?;
    assert_eq!(bucket.remain_time_to_live().await?, Some(Duration::MAX));
    for bad in [Duration::ZERO, Duration::MAX] {
        let outcome = bucket.set_with_ttl(&3, bad).await;
        assert!(matches!(outcome, Err(Error::InvalidArgument { .. })));
    }
    assert_eq!(bucket.get().await?, Some(2));
    bucket.set_with_ttl(&4, Duration::from_millis(20)).await?;
    sleep(Duration::from_millis(40)).await;
    assert_eq!(bucket.remain_time_to_live().await?, None);
    Ok(())
}

async fn a_stale_token_neither_reads_nor_writes(client: &Client) -> Result<()> {
    let bucket = client.get_bucket("fenced", StringCodec);
    let is_stale = |outcome| matches!(outcome, Err(Error::StaleToken { .. }));
    assert_eq!(bucket.get_fenced(0).await?, None);
    bucket.set_fenced("nine", 9).await?;
    assert_eq!(bucket.get_fenced(10).await?.unwrap(), "nine");
    assert!(is_stale(bucket.set_fenced("late", 9).await));
    bucket.set_fenced("ten", 10).await?;
    bucket.set_fenced("last", u64::MAX).await?;
    assert!(is_stale(bucket.get_fenced(u64::MAX - 1).await.map(drop)));
    assert_eq!(bucket.get_and_delete().await?.unwrap(), "last");
    assert!(is_stale(bucket.set_fenced("late", 10).await));
    Ok(())
}

async fn an_atomic_long_counts_exactly(client: &Client) -> Result<()> {
    let long = client.get_atomic_long("long");
    assert_eq!(long.get().await?, 0);
    assert!(!long.compare_and_set(1, 2).await? && long.compare_and_set(0, 5).await?);
    futures_util::future::try_join_all((0..200).map(|_| long.increment_and_get())).await?;
    assert_eq!(long.get_and_decrement().await?, 205);
    assert_eq!(long.get_and_set(i64::MAX - 2).await?, 204);
    assert_eq!(long.add_and_get(1).await?, i64::MAX - 1);
    assert!(matches!(
        long.add_and_get(2).await,
        Err(Error::WrongType { .. })
    ));
    assert_eq!(long.get_and_add(-1).await?, i64::MAX - 1);
    Ok(())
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

async fn contents_that_look_like_pub_sub_traffic_are_only_data(client: &Client) -> Result<()> {
    let words = [
        "subscribe",
        "unsubscribe",
        "message",
        "smessage",
        "pmessage",
        "data",
        "failed",
    ];
    for word in words {
        let bucket = client.get_bucket(format!("bucket of {word}"), StringCodec);
        bucket.set(word).await?;
        let reads = futures_util::future::try_join_all((0..8).map(|_| bucket.get())).await?;
        assert!(reads.iter().all(|read| read.as_deref() == Some(word)));
        assert_eq!(bucket.get_and_set("next").await?.unwrap(), word);

        let map = client.get_map(format!("map of {word}"), StringCodec, StringCodec);
        map.put_all(&[(word, word), ("other", word)]).await?;
        assert_eq!(map.put_if_absent(word, "new").await?.unwrap(), word);
        let entries = map.read_all_entry_set().await?;
        assert!(entries.len() == 2 && entries.iter().all(|entry| entry.1 == word));
    }
    Ok(())
}

async fn foreign_data_is_named_and_kept(client: &Client) -> Result<()> {
    let raw = client.get_bucket("foreign", ByteArrayCodec);
    raw.set(b"\x03h\xe9").await?;
    let map = client.get_map("foreign", StringCodec, StringCodec);
    assert!(matches!(
        map.put("a", "b").await,
        Err(Error::WrongType { .. })
    ));
    assert!(matches!(map.delete().await, Err(Error::WrongType { .. })));
    let increment = client.get_atomic_long("foreign").increment_and_get().await;
    assert!(matches!(increment, Err(Error::WrongType { .. })));
    let Err(Error::Decode { message, bytes, .. }) = client
        .get_bucket("foreign", StringCodec)
        .get_and_set("new")
        .await
    else {
        panic!("it decodes");
    };
    assert!(
        message.contains("\"foreign\"") && message.contains("write was made"),
        "{message}"
    );
    assert_eq!(bytes, b"\x03h\xe9");
    let unnamed = client.get_atomic_long("").get().await;
    assert!(matches!(unnamed, Err(Error::InvalidArgument { .. })));
    Ok(())
}

async fn each_stream_gets_every_message_in_order(client: &Client) -> Result<()> {
    let topic = client.get_topic("topic", StringCodec);
    assert_eq!(topic.publish("too early").await?, 0);
    let mut streams = [topic.subscribe().await?, topic.subscribe().await?];
    let messages = ["", "007", "QUEUED", "OK", "订单", "subscribe", "message"];
    for message in messages {
        topic.publish(message).await?;
    }
    client
        .get_topic("topic", ByteArrayCodec)
        .publish(b"\xff")
        .await?;
    topic.publish("after").await?;
    for stream in &mut streams {
        for message in messages {
            assert_eq!(stream.recv().await.unwrap()?, message);
        }
        assert!(matches!(
            stream.recv().await,
            Some(Err(Error::Decode { .. }))
        ));
        assert_eq!(stream.recv().await.unwrap()?, "after");
    }
    let (ended, ()) = tokio::join!(streams[0].recv(), client.shutdown());
    assert!(ended.is_none());
    assert!(matches!(
        topic.publish("late").await,
        Err(Error::Closed { .. })
    ));
    Ok(())
}

async fn use_them_all(url: &str) -> Result<()> {
    let client = &Client::with_config(Config::new(url).response_timeout(PATIENCE)).await?;
    let all = async {
        a_bucket_writes_on_its_conditions(client).await?;
        a_time_to_live_can_be_set_and_cleared(client).await?;
        a_stale_token_neither_reads_nor_writes(client).await?;
        an_atomic_long_counts_exactly(client).await?;
        a_map_keeps_its_entries_apart(client).await?;
        contents_that_look_like_pub_sub_traffic_are_only_data(client).await?;
        foreign_data_is_named_and_kept(client).await?;
        each_stream_gets_every_message_in_order(client).await
    };
    timeout(LONG, all).await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn they_work_in_memory() -> Result<()> {
    use_them_all("memory://").await
}

#[tokio::test]
async fn they_work_on_redis() -> Result<()> {
    use_them_all(&RedisServer::start().url()).await
}

#[tokio::test]
async fn they_work_on_a_cluster() -> Result<()> {
    use_them_all(&ClusterServers::start().url()).await
}

#[tokio::test]
async fn they_are_stored_under_the_mapped_name() -> Result<()> {
    let server = RedisServer::start();
    let client = Client::with_config(Config::new(server.url()).name_prefix("shop:")).await?;
    client.get_atomic_long("visits").set(7).await?;
    assert_eq!(
        server.insist::<Vec<String>>(&["KEYS", "*"]),
        ["shop:visits"]
    );
    Ok(())
}

#[tokio::test]
async fn a_map_with_a_mode_is_not_taken_for_a_read_write_lock() -> Result<()> {
    let server = RedisServer::start();
    let client = Client::connect(server.url()).await?;
    let (map, lock) = (
        client.get_map("file", StringCodec, StringCodec),
        client.get_read_write_lock("file"),
    );
    let maps: [&[(&str, &str)]; 3] = [
        &[("mode", "read")],
        &[("mode", "read"), ("size", "1")],
        &[("mode", "write"), ("size", "1")],
    ];
    for entries in maps {
        map.put_all(entries).await?;
        for side in [lock.read_lock(), lock.write_lock()] {
            for outcome in [
                side.try_lock().await,
                side.is_locked().await,
                side.force_unlock().await,
            ] {
                assert!(
                    matches!(outcome, Err(Error::WrongType { .. })),
                    "{entries:?}: {outcome:?}"
                );
            }
        }
        assert_eq!(map.size().await?, entries.len() as u64);
        assert_eq!(map.remain_time_to_live().await?, Some(Duration::MAX));
    }
    Ok(())
}

#[tokio::test]
async fn a_quorum_has_none() -> Result<()> {
    let client = RedLock::connect(["memory://"; 3]).await?;
    let outcome = client.get_atomic_long("visits").get().await;
    assert!(matches!(outcome, Err(Error::Unsupported { .. })));
    Ok(())
}
