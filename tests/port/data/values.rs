//! Buckets, counters and topics.

use std::time::{Duration, SystemTime};

use ferrisson::codec::{ByteArrayCodec, LongCodec, StringCodec};
use ferrisson::{Client, Error, Result};
use tokio::time::sleep;

use super::LONG;

pub async fn all(client: &Client) -> Result<()> {
    a_bucket_writes_on_its_conditions(client).await?;
    a_time_to_live_can_be_set_and_cleared(client).await?;
    a_time_to_live_changes_on_its_conditions(client).await?;
    a_stale_token_neither_reads_nor_writes(client).await?;
    an_atomic_long_counts_exactly(client).await?;
    an_atomic_double_compares_numbers(client).await?;
    contents_that_look_like_pub_sub_traffic_are_only_data(client).await?;
    foreign_data_is_named_and_kept(client).await?;
    a_pattern_hears_each_of_its_topics_once(client).await?;
    each_stream_gets_every_message_in_order(client).await
}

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

async fn a_time_to_live_changes_on_its_conditions(client: &Client) -> Result<()> {
    let (bucket, century) = (
        client.get_bucket("conditional", LongCodec),
        LONG * 60 * 24 * 36_500,
    );
    assert!(!bucket.expire_if_not_set(LONG).await? && !bucket.expire_if_less(LONG).await?);
    bucket.set_and_keep_ttl(&1).await?;
    assert!(!bucket.expire_if_set(LONG).await? && !bucket.expire_if_greater(LONG).await?);
    assert!(bucket.expire_if_less(century).await? && !bucket.expire_if_not_set(LONG).await?);
    assert!(!bucket.expire_if_greater(LONG).await? && !bucket.expire_if_less(century * 2).await?);
    bucket.set_and_keep_ttl(&2).await?;
    assert!((century - LONG..=century).contains(&bucket.remain_time_to_live().await?.unwrap()));
    assert!(bucket.expire_if_set(LONG).await? && bucket.expire_if_greater(LONG * 2).await?);
    assert!(bucket.clear_expire().await? && bucket.expire_if_not_set(LONG).await?);
    assert_eq!(bucket.get().await?, Some(2));
    assert!(bucket.expire_at(SystemTime::UNIX_EPOCH).await? && !bucket.is_exists().await?);
    Ok(())
}

async fn an_atomic_double_compares_numbers(client: &Client) -> Result<()> {
    let (double, text) = (
        client.get_atomic_double("double"),
        client.get_bucket("double", StringCodec),
    );
    assert!(!double.compare_and_set(1.0, 2.0).await? && double.compare_and_set(0.0, 1.0).await?);
    assert_eq!(text.get().await?.unwrap(), "1.0");
    assert_eq!(double.increment_and_get().await?, 2.0);
    assert!(double.compare_and_set(2.0, 1e-7).await?);
    assert_eq!(text.get().await?.unwrap(), "0.0000001");
    assert_eq!(
        (
            double.get_and_set(0.5).await?,
            double.get_and_add(0.25).await?
        ),
        (1e-7, 0.5)
    );
    assert!(matches!(
        double.set(f64::NAN).await,
        Err(Error::InvalidArgument { .. })
    ));
    assert_eq!(
        (double.get_and_delete().await?, double.get().await?),
        (0.75, 0.0)
    );
    text.set("tea").await?;
    assert!(matches!(
        double.add_and_get(1.0).await,
        Err(Error::WrongType { .. })
    ));
    Ok(())
}

async fn a_pattern_hears_each_of_its_topics_once(client: &Client) -> Result<()> {
    let listen = async |pattern| {
        client
            .get_pattern_topic(pattern, LongCodec)
            .subscribe()
            .await
    };
    let (mut all, mut paid) = (listen("orders.*").await?, listen("*.paid").await?);
    let topics = [
        "orders.paid",
        "orders.sent",
        "bills.paid",
        "other",
        "orders.x.paid",
    ];
    for (number, topic) in (0..).zip(topics) {
        client.get_topic(topic, LongCodec).publish(&number).await?;
    }
    for (stream, expected) in [(&mut all, [0, 1, 4]), (&mut paid, [0, 2, 4])] {
        // In a cluster, the messages of different topics travel apart.
        let mut heard = Vec::new();
        for _ in expected {
            heard.push(stream.recv().await.unwrap()?);
        }
        heard.sort_by_key(|it| it.1);
        assert_eq!(heard, expected.map(|it| (topics[it].to_owned(), it as i64)));
    }
    assert!(matches!(
        listen("orders[").await,
        Err(Error::InvalidArgument { .. })
    ));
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

        let list = client.get_queue(word, StringCodec);
        for length in 1..=4 {
            list.offer(word).await?;
            assert_eq!(list.read_all().await?, vec![word; length]);
            let mut batch = client.create_batch();
            let reads = Vec::from_iter((0..length).map(|_| batch.add(list.peek())));
            batch.execute().await?;
            assert!(
                reads
                    .into_iter()
                    .all(|it| it.get().unwrap().unwrap() == word)
            );
        }
        let stream = client.get_stream(format!("stream of {word}"), StringCodec, StringCodec);
        stream.add([(word, "a"), ("b", "c")]).await?;
        let fields = stream
            .read(ferrisson::StreamMessageId::MIN, 1)
            .await?
            .remove(0)
            .fields?;
        assert_eq!(
            fields,
            [(word.into(), "a".into()), ("b".into(), "c".into())]
        );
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
        message.contains("foreign\"") && message.contains("write was made"),
        "{message}"
    );
    assert_eq!(bytes, b"\x03h\xe9");
    assert!(map.delete().await? && map.fast_put("a", "b").await?);
    for outcome in [
        raw.set(b"new").await,
        raw.set_and_keep_ttl(b"new").await,
        raw.set_fenced(b"new", 1).await,
    ] {
        assert!(
            matches!(outcome, Err(Error::WrongType { .. })),
            "{outcome:?}"
        );
    }
    assert!(map.size().await? == 1 && raw.delete().await?);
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
