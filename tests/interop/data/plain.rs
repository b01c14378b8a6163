//! Buckets, counters, maps and topics, with the plain codecs.

use ferrisson::codec::{ByteArrayCodec, LongCodec, StringCodec};
use ferrisson::{Error, Result};

use crate::fleet::{Fleet, LONG_LEASE, Servers, millis, soon};

pub async fn values(Fleet { java, rust, .. }: &mut Fleet<impl Servers>) -> Result<()> {
    let text = rust.get_bucket("text", StringCodec);
    assert!(java.get::<bool>(&["data", "setIfAbsent", "text", "订单", &millis(LONG_LEASE)]));
    assert!(text.remain_time_to_live().await? > Some(LONG_LEASE / 2));
    assert!(text.compare_and_set(Some("订单"), Some("é")).await?);
    assert!(java.get::<bool>(&["data", "compareAndSet", "text", "é", "paid"]));
    assert_eq!(text.get_fenced(1).await?.unwrap(), "paid");
    text.set_fenced("sent", 1).await?;
    assert_eq!(java.get::<String>(&["data", "get", "text"]), "sent");

    let bytes = rust.get_bucket("bytes", ByteArrayCodec);
    bytes.set(&[0, 255]).await?;
    assert_eq!(
        java.get::<String>(&["data", "swapBytes", "bytes", "fe0a"]),
        "00ff"
    );
    assert_eq!(bytes.get().await?.unwrap(), [254, 10]);

    let long = rust.get_atomic_long("long");
    java.begin(&["data", "increment", "long", "300"]);
    for _ in 0..300 {
        long.increment_and_get().await?;
    }
    java.finish();
    assert_eq!(
        (java.get(&["data", "getLong", "long"]), long.get().await?),
        (600, 600)
    );

    let map = rust.get_map("map", StringCodec, LongCodec);
    map.put("tea", &1).await?;
    assert_eq!(java.get::<i64>(&["data", "put", "map", "tea", "5"]), 1);
    assert_eq!(
        java.get::<i64>(&["data", "addAndGet", "map", "rice", "2"]),
        2
    );
    assert_eq!(
        (map.get("tea").await?, map.add_and_get("rice", 1).await?),
        (Some(5), 3)
    );
    assert_eq!(
        java.get::<String>(&["data", "readAllMap", "map"]),
        "{rice=3, tea=5}"
    );

    #[cfg(feature = "json")]
    {
        let json = rust.get_bucket("json", ferrisson::codec::JsonCodec::new());
        let order = |count| serde_json::json!({ "count": count, "item": "tea" });
        json.set(&order(2)).await?;
        assert_eq!(java.get::<String>(&["data", "doubleOrder", "json"]), "tea");
        assert_eq!(json.get().await?, Some(order(4)));
        assert!(json.compare_and_set(Some(&order(4)), None).await?);
    }

    for (name, value) in [
        ("one", "a"),
        ("short", "paid"),
        ("wide", "订单"),
        ("long text", &"x".repeat(200)),
    ] {
        assert!(java.get::<bool>(&["data", "setWithKryo", name, value]));
        let error = rust.get_bucket(name, StringCodec).get().await.unwrap_err();
        assert!(matches!(error, Error::Decode { .. }), "{error:?}");
        let message = error.to_string();
        assert!(
            message.contains(name) && message.contains("Kryo"),
            "{message}"
        );
    }
    Ok(())
}

pub async fn topic(Fleet { java, rust, .. }: &mut Fleet<impl Servers>) -> Result<()> {
    let mut stream = rust.get_topic("to rust", StringCodec).subscribe().await?;
    java.get::<u64>(&["data", "publish", "to rust", "订单"]);
    assert_eq!(soon("it arrives", stream.recv()).await.unwrap()?, "订单");
    java.run(&["data", "listen", "to java"]);
    rust.get_topic("to java", StringCodec).publish("é").await?;
    assert_eq!(java.get::<String>(&["data", "hear", "to java"]), "é");
    Ok(())
}
