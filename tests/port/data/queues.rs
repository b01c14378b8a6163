//! Queues and delayed queues.

use std::ops::Range;
use std::time::Duration;

use ferrisson::codec::{ByteArrayCodec, KryoCodec, LongCodec};
use ferrisson::{Client, Error, RQueue, Result};
use futures_util::FutureExt;
use futures_util::future::try_join_all;
use harness::eventually;
use harness::wait::{begun, cancel_after, soon};
use tokio::time::Instant;

use super::{BRIEF, LONG};

pub async fn all(client: &Client) -> Result<()> {
    a_queue_has_two_ends(client).await?;
    takers_are_served_in_order(client).await?;
    a_take_that_is_dropped_at_any_point_loses_nothing(client).await?;
    only_the_last_item_goes_back_with_the_queues_expiry(client).await?;
    a_batch_that_is_dropped_at_any_point_loses_no_item(client).await?;
    a_call_that_waits_keeps_its_place_in_a_batch(client).await?;
    a_wrong_codec_empties_no_queue(client).await?;
    items_arrive_when_they_are_due(client).await?;
    a_waiting_item_can_be_removed(client).await
}

async fn a_queue_has_two_ends(client: &Client) -> Result<()> {
    let queue = client.get_deque("deque", LongCodec);
    assert_eq!(
        (queue.poll().await?, queue.poll_last_for(BRIEF).await?),
        (None, None)
    );
    queue.add_all(1..5).await?;
    queue.offer(&5).await?;
    queue.offer_first(&0).await?;
    assert_eq!(
        (queue.peek().await?, queue.peek_last().await?),
        (Some(0), Some(5))
    );
    assert_eq!(
        try_join_all([queue.poll_last(), queue.poll_last()]).await?,
        [Some(5), Some(4)]
    );
    assert_eq!(
        (
            queue.poll_for(Duration::from_nanos(1)).await?,
            queue.take_last().await?
        ),
        (Some(0), 3)
    );
    let polls = try_join_all((0..3).map(|_| queue.poll())).await?;
    assert_eq!(polls, [Some(1), Some(2), None]);
    Ok(())
}

async fn takers_are_served_in_order(client: &Client) -> Result<()> {
    let queue = client.get_blocking_queue("takers", LongCodec);
    let takes = begun(try_join_all((0..20).map(|_| queue.take()))).await;
    assert_eq!(queue.poll_for(BRIEF).await?, None);
    queue.add_all(0..22).await?;
    assert_eq!(takes.await?, Vec::from_iter(0..20));
    let mut stream = queue.stream();
    assert_eq!(
        (stream.recv().await.unwrap()?, queue.size().await?),
        (20, 1)
    );
    Ok(())
}

async fn a_take_that_is_dropped_at_any_point_loses_nothing(client: &Client) -> Result<()> {
    let queue = client.get_blocking_queue("dropped", LongCodec);
    let neglected = begun(try_join_all([queue.take(), queue.take()])).await;
    queue.add_all(0..3).await?;
    eventually!(queue.size().await? == 1);
    drop(neglected);
    eventually!(queue.size().await? == 3);
    assert_eq!(queue.peek_last().await?, Some(2));

    queue.add_all(3..40).await?;
    let mut taken = Vec::new();
    for steps in (0..3).cycle().take(30) {
        taken.extend(cancel_after(steps, queue.take()).await.transpose()?);
    }
    while let Some(item) = queue.poll_for(BRIEF).await? {
        taken.push(item);
    }
    taken.sort();
    assert_eq!(taken, Vec::from_iter(0..40));
    Ok(())
}

/// A take that has removed the head, and has not returned it. The queue had `items`, and a time to live.
async fn neglected_take<'a>(
    queue: &'a RQueue<LongCodec>,
    items: Range<i64>,
    time_to_live: Duration,
) -> Result<impl Future + use<'a>> {
    // The client's own thread may be so quick that a take ends at its first poll.
    loop {
        queue.delete().await?;
        queue.add_all(items.clone()).await?;
        queue.expire(time_to_live).await?;
        let mut take = Box::pin(queue.take());
        if (&mut take).now_or_never().is_none() {
            eventually!(queue.peek().await? != Some(items.start));
            return Ok(take);
        }
    }
}

async fn only_the_last_item_goes_back_with_the_queues_expiry(client: &Client) -> Result<()> {
    let (queue, life) = (client.get_queue("expiring queue", LongCodec), LONG * 10);
    let left_after_the_drop_of = async |take| {
        drop(take);
        eventually!(queue.peek().await? == Some(0));
        Result::<_>::Ok(queue.remain_time_to_live().await?.unwrap())
    };
    let left = left_after_the_drop_of(neglected_take(&queue, 0..1, life).await?).await?;
    assert!((LONG..life * 2).contains(&left), "{left:?}");

    let take = neglected_take(&queue, 0..1, life).await?;
    queue.offer(&1).await?;
    assert_eq!(left_after_the_drop_of(take).await?, Duration::MAX);

    let take = neglected_take(&queue, 0..2, life).await?;
    assert!(queue.clear_expire().await?);
    assert_eq!(queue.poll_last().await?, Some(1));
    assert_eq!(left_after_the_drop_of(take).await?, Duration::MAX);
    Ok(())
}

async fn a_batch_that_is_dropped_at_any_point_loses_no_item(client: &Client) -> Result<()> {
    let queue = client.get_queue("dropped batch", LongCodec);
    queue.add_all(0..20).await?;
    let mut taken = Vec::new();
    for steps in (0..3).cycle().take(9) {
        let mut batch = client.create_batch();
        let results = [batch.add(queue.poll()), batch.add(queue.poll_last())];
        cancel_after(steps, batch.execute()).await.transpose()?;
        taken.extend(results.into_iter().filter_map(|it| it.get().ok()?));
    }
    while taken.len() < 20 {
        taken.push(soon(queue.take()).await?);
    }
    taken.sort();
    assert_eq!(taken, Vec::from_iter(0..20));
    Ok(())
}

async fn a_call_that_waits_keeps_its_place_in_a_batch(client: &Client) -> Result<()> {
    let queue = client.get_queue("ordered batch", LongCodec);
    queue.add_all(0..4).await?;
    let mut batch = client.create_batch();
    let first = batch.add(queue.poll());
    let second = batch.add(queue.take());
    let third = batch.add(queue.poll_for(LONG));
    let left = batch.add(queue.size());
    batch.add(queue.delete());
    let late = batch.add(queue.take());
    batch.add(queue.offer(&9));
    soon(batch.execute()).await?;
    assert_eq!(
        (first.get()?, second.get()?, third.get()?),
        (Some(0), 1, Some(2))
    );
    assert_eq!((left.get()?, late.get()?), (1, 9));
    Ok(())
}

async fn a_wrong_codec_empties_no_queue(client: &Client) -> Result<()> {
    let (java, text) = (
        client.get_queue("kryo", KryoCodec::<i64>::new()),
        client.get_queue("kryo", LongCodec),
    );
    java.offer(&7).await?;
    for _ in 0..2 {
        let message = text.take().await.unwrap_err().to_string();
        assert!(
            message.contains("stays") && message.contains("KryoCodec"),
            "{message}"
        );
    }
    let mut batch = client.create_batch();
    eventually!(java.size().await? == 1);
    batch.add(text.poll());
    assert!(matches!(batch.execute().await, Err(Error::Decode { .. })));
    assert_eq!(soon(java.take()).await?, 7);

    client
        .get_queue("kryo", ByteArrayCodec)
        .add_all([b"oops", b"1234"])
        .await?;
    assert!(matches!(text.take().await, Err(Error::Decode { bytes, .. }) if bytes == b"oops"));
    assert_eq!(text.take().await?, 1234);
    Ok(())
}

async fn items_arrive_when_they_are_due(client: &Client) -> Result<()> {
    let queue = client.get_blocking_queue("due", LongCodec);
    client
        .get_delayed_queue(&queue)
        .offer(&-1, LONG * 10)
        .await?;
    let start = Instant::now();
    client
        .get_delayed_queue(&queue)
        .offer(&1, BRIEF * 2)
        .await?;
    assert_eq!(queue.take().await?, 1);
    assert!(start.elapsed() >= BRIEF * 2 - Duration::from_millis(1));

    let delayed = client.get_delayed_queue(&queue);
    delayed.destroy();
    let numbers = Vec::from_iter(0..250);
    try_join_all(numbers.iter().map(|it| delayed.offer(it, Duration::ZERO))).await?;
    assert_eq!(
        (queue.poll_for(BRIEF).await?, delayed.size().await?),
        (None, 251)
    );
    client.get_delayed_queue(&queue);
    let mut moved = try_join_all((0..250).map(|_| queue.take())).await?;
    moved.sort();
    assert_eq!((moved, delayed.size().await?), (numbers, 1));
    assert!(delayed.delete().await? && delayed.is_empty().await?);
    Ok(())
}

async fn a_waiting_item_can_be_removed(client: &Client) -> Result<()> {
    let delayed = client.get_delayed_queue(&client.get_queue("unpaid", LongCodec));
    let numbers = Vec::from_iter([0].into_iter().chain(0..1200));
    let mut batch = client.create_batch();
    numbers
        .iter()
        .for_each(|it| drop(batch.add(delayed.offer(it, LONG * 10))));
    batch.execute().await?;
    assert!(delayed.remove(&1199).await? && !delayed.remove(&1199).await?);
    assert!(delayed.remove(&0).await? && delayed.contains(&0).await?);
    assert_eq!(delayed.size().await?, 1199);
    Ok(())
}
