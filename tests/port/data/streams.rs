//! Streams and their consumer groups.

use std::time::Duration;

use ferrisson::codec::{LongCodec, StringCodec};
use ferrisson::{Client, Error, Result, StreamMessage, StreamMessageId};
use tokio::time::sleep;

use super::{BRIEF, LONG};

const MIN: StreamMessageId = StreamMessageId::MIN;
const MAX: StreamMessageId = StreamMessageId::MAX;

pub async fn all(client: &Client) -> Result<()> {
    a_stream_is_read_by_id(client).await?;
    a_reader_waits_for_a_message(client).await?;
    a_group_remembers_what_is_not_acknowledged(client).await
}

fn numbers(messages: Vec<StreamMessage<String, i64>>) -> Vec<i64> {
    messages
        .iter()
        .flat_map(|it| it.fields.as_ref().unwrap())
        .map(|it| it.1)
        .collect()
}

async fn a_stream_is_read_by_id(client: &Client) -> Result<()> {
    let (stream, first) = (
        client.get_stream("log", StringCodec, LongCodec),
        "5-1".parse()?,
    );
    stream.add_with_id(first, [("n", 1)]).await?;
    let second = stream.add([("n", 2), ("m", 3)]).await?;
    stream.add_and_trim([("n", 4)], 100).await?;
    let refusals = [
        stream.add_with_id(first, [("n", 0)]).await,
        stream.add([("n", 0); 0]).await.map(drop),
        stream.read(MIN, 0).await.map(drop),
    ];
    for outcome in refusals {
        assert!(
            matches!(outcome, Err(Error::InvalidArgument { .. })),
            "{outcome:?}"
        );
    }
    assert_eq!(numbers(stream.range(9, first, second).await?), [1, 2, 3]);
    assert_eq!(numbers(stream.range_reversed(1, MAX, MIN).await?), [4]);
    assert_eq!(numbers(stream.read(first, 1).await?), [2, 3]);
    assert_eq!(
        (
            stream.remove([second, MAX]).await?,
            stream.trim(1).await?,
            stream.size().await?
        ),
        (1, 1, 1)
    );

    let bad = client
        .get_stream("log", StringCodec, StringCodec)
        .add([("n", "tea")])
        .await?;
    let read = stream.read(MIN, 9).await?;
    assert!(read[0].fields.is_ok() && read[1].id == bad);
    assert!(matches!(read[1].fields, Err(Error::Decode { .. })));
    Ok(())
}

async fn a_reader_waits_for_a_message(client: &Client) -> Result<()> {
    let stream = client.get_stream("awaited", StringCodec, LongCodec);
    stream.create_group("g").await?;
    assert!(stream.read_for(MIN, 1, BRIEF).await?.is_empty());
    assert!(stream.read_group_for("g", "a", 1, BRIEF).await?.is_empty());
    let add = async {
        for number in [1, 2] {
            sleep(BRIEF).await;
            stream.add([("n", number)]).await?;
        }
        Ok(())
    };
    let in_group = |consumer| stream.read_group_for("g", consumer, 1, LONG);
    let (alone, a, b, ()) = tokio::try_join!(
        stream.read_for(MIN, 1, Duration::MAX),
        in_group("a"),
        in_group("b"),
        add
    )?;
    assert_eq!(
        (numbers(alone), numbers(a)[0] + numbers(b)[0]),
        (vec![1], 3)
    );
    Ok(())
}

async fn a_group_remembers_what_is_not_acknowledged(client: &Client) -> Result<()> {
    let stream = client.get_stream("grouped", StringCodec, LongCodec);
    assert!(!stream.remove_group("g").await?);
    let mut ids = Vec::new();
    for number in 0..4 {
        ids.push(stream.add([("n", number)]).await?);
    }
    assert!(matches!(
        stream.read_group("g", "a", 1).await,
        Err(Error::InvalidArgument { .. })
    ));
    assert!(stream.create_group_after("g", MIN).await? && !stream.create_group("g").await?);
    assert_eq!(numbers(stream.read_group("g", "a", 3).await?), [0, 1, 2]);
    assert_eq!(
        (
            stream.ack("g", [ids[0], ids[3]]).await?,
            stream.ack("g", []).await?
        ),
        (1, 0)
    );
    assert_eq!(
        numbers(stream.read_pending("g", "a", ids[1], 9).await?),
        [2]
    );

    assert!(stream.auto_claim("g", "b", LONG, 9).await?.is_empty());
    sleep(BRIEF).await;
    assert_eq!(
        numbers(stream.auto_claim("g", "b", BRIEF / 2, 1).await?),
        [1]
    );
    let pending = stream.list_pending("g", MIN, MAX, 9).await?;
    assert_eq!(
        Vec::from_iter(pending.iter().map(|it| (it.id, &*it.consumer))),
        [(ids[1], "b"), (ids[2], "a")]
    );
    assert!(pending[0].delivery_count == 2 && pending[1].idle_time >= BRIEF / 2);
    assert_eq!(
        numbers(stream.claim("g", "b", Duration::ZERO, [ids[2]]).await?),
        [2]
    );

    stream.remove([ids[1]]).await?;
    assert!(
        stream.read_pending("g", "b", MIN, 1).await?[0]
            .fields
            .clone()?
            .is_empty()
    );
    assert!(stream.remove_consumer("g", "b").await? == 2 && stream.remove_group("g").await?);
    Ok(())
}
