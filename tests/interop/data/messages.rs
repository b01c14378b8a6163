//! Streams and pattern topics.

use std::time::Duration;

use ferrisson::{Result, StreamMessageId};

use super::KRYO;
use crate::fleet::{Fleet, Servers, soon};

pub async fn stream(Fleet { java, rust, .. }: &mut Fleet<impl Servers>) -> Result<()> {
    let sales = rust.get_stream("sales", KRYO, KRYO);
    java.run(&["stream", "createGroup", "sales", "billing"]);
    assert!(!sales.create_group("billing").await?);
    let ours = sales.add([("item", "订单")]).await?;
    let theirs: StreamMessageId = java.get(&["stream", "add", "sales", "item", "tea"]);

    let read: String = java.get(&["stream", "readGroup", "sales", "billing", "java"]);
    assert_eq!(read, format!("{{{ours}={{item=订单}}}}"));
    let read = sales.read_group("billing", "rust", 9).await?;
    assert_eq!((read.len(), read[0].id), (1, theirs));
    assert_eq!(read[0].fields.clone()?, [("item".into(), "tea".into())]);

    java.expect(
        &format!("getStream sales . claim billing heir 0 SECONDS [{theirs}]"),
        format!("{{{theirs}={{item=tea}}}}"),
    );
    let claimed = sales
        .claim("billing", "rust", Duration::ZERO, [ours])
        .await?;
    assert_eq!(claimed[0].fields.clone()?, [("item".into(), "订单".into())]);
    let pending = sales.list_pending("billing", ours, theirs, 9).await?;
    let owners: Vec<_> = pending
        .iter()
        .map(|it| (&*it.consumer, it.delivery_count))
        .collect();
    assert_eq!(owners, [("rust", 2), ("heir", 2)]);

    java.expect(&format!("getStream sales . ack billing [{ours}]"), 1);
    let left = sales
        .auto_claim("billing", "rust", Duration::ZERO, 9)
        .await?;
    assert_eq!((left.len(), left[0].id), (1, theirs));
    assert_eq!(sales.ack("billing", [ours, theirs]).await?, 1);
    java.expect("getStream sales . getPendingInfo billing . getTotal", 0);
    assert_eq!(sales.trim(1).await?, 1);
    java.expect("getStream sales . size", 1);
    Ok(())
}

pub async fn pattern_topic(Fleet { java, rust, .. }: &mut Fleet<impl Servers>) -> Result<()> {
    let mut messages = rust.get_pattern_topic("rust.*", KRYO).subscribe().await?;
    java.run(&["callback", "listenToPattern", "java.*"]);
    // In a cluster, these are on different nodes.
    for ending in ["a", "b", "c", "d"] {
        java.call(&format!("getTopic rust.{ending} . publish 订单"));
        let message = soon("it arrives", messages.recv()).await.unwrap()?;
        assert_eq!(message, (format!("rust.{ending}"), "订单".into()));
        rust.get_topic(format!("java.{ending}"), KRYO)
            .publish("é")
            .await?;
        assert_eq!(
            java.get::<String>(&["callback", "hear"]),
            format!("java.{ending} é")
        );
    }
    Ok(())
}
