//! Queues, and delayed queues.

use std::time::Duration;

use ferrisson::codec::KryoCodec;
use ferrisson::{RQueue, Result};

use super::{KRYO, companion, request, sorted};
use crate::fleet::{Fleet, Java, LONG_LEASE, Servers, soon};

const SHORT_DELAY: Duration = Duration::from_millis(50);

pub async fn both_ends(Fleet { java, rust, .. }: &mut Fleet<impl Servers>) -> Result<()> {
    let deque = rust.get_deque("deque", KRYO);
    deque.offer("c").await?;
    java.expect("getQueue deque . offer d", true);
    java.call("getDeque deque . addFirst b");
    deque.offer_first("a").await?;
    java.expect("getQueue deque . poll", "a");
    assert_eq!(deque.poll_last().await?.unwrap(), "d");
    java.expect("getDeque deque . pollLast", "c");
    assert_eq!(deque.poll().await?.unwrap(), "b");
    Ok(())
}

pub async fn takers(Fleet { java, rust, .. }: &mut Fleet<impl Servers>) -> Result<()> {
    let jobs = rust.get_blocking_queue("jobs", KRYO);
    for round in 0..20 {
        let items = [format!("java{round}"), format!("rust{round}")];
        java.start_on("taker", &request("getBlockingQueue jobs . take"));
        let queue = jobs.clone();
        let taker = tokio::spawn(async move { queue.take().await });
        jobs.offer(&items[1]).await?;
        java.call(&format!("getBlockingQueue jobs . put {}", items[0]));
        let ours = soon("Rust has an item", taker).await.unwrap()?;
        assert_eq!(sorted(vec![ours, java.join("taker")]), items);
    }
    assert!(jobs.is_empty().await?);
    Ok(())
}

/// After `destroy`, a handle still offers, and leaves the moving to the other language.
pub async fn one_mover(fleet: &mut Fleet<impl Servers>) -> Result<()> {
    let due = fleet.rust.get_blocking_queue("due", KRYO);
    let delayed = fleet.rust.get_delayed_queue(&due);
    delayed.destroy();
    fleet.until_quiet().await;
    delayed.offer("missed", Duration::ZERO).await?;
    delayed.offer("late", LONG_LEASE).await?;
    assert_eq!(delayed.size().await?, 2);
    fleet
        .java
        .expect("getDelayedQueue due . contains late", true);
    fleet.java.expect("getBlockingQueue due . take", "missed");

    // Java never polls, and its timer is now set for the late item.
    fleet.until_quiet().await;
    delayed.offer("订单", SHORT_DELAY).await?;
    delayed.offer("later", LONG_LEASE).await?;
    fleet.java.expect("getBlockingQueue due . take", "订单");

    fleet.java.call("getDelayedQueue due . destroy");
    let channel = companion(fleet, "redisson_delay_queue_channel", "due");
    fleet.until_asleep_on(&channel, 0).await;
    let Fleet { java, rust, .. } = fleet;
    java.call("getDelayedQueue due . offer missed 0 SECONDS");
    assert_eq!((delayed.size().await?, due.size().await?), (3, 0));
    let delayed = rust.get_delayed_queue(&due);
    assert_eq!(soon("Rust catches up", due.take()).await?, "missed");
    java.call("getDelayedQueue due . offer 订单 50 MILLISECONDS");
    assert_eq!(soon("Rust moves it", due.take()).await?, "订单");

    java.call("getDelayedQueue due . offer paid 1 HOURS");
    assert!(delayed.remove("paid").await?);
    java.expect("getDelayedQueue due . remove late", true);
    java.expect("getDelayedQueue due . readAll", "[later]");
    assert!(due.is_empty().await?);
    let timeouts = companion(fleet, "redisson_delay_queue_timeout", "due");
    assert_eq!(fleet.ask::<u64>(&["ZCARD", &timeouts]), 1);
    Ok(())
}

pub async fn two_movers(Fleet { java, rust, .. }: &mut Fleet<impl Servers>) -> Result<()> {
    let due = rust.get_blocking_queue("raced", KRYO);
    let delayed = rust.get_delayed_queue(&due);
    let mut offered = Vec::new();
    for round in 0..60 {
        let [ours, theirs] = [format!("rust{round}"), format!("java{round}")];
        delayed.offer(&ours, SHORT_DELAY).await?;
        java.call(&format!(
            "getDelayedQueue raced . offer {theirs} 50 MILLISECONDS"
        ));
        offered.extend([ours, theirs]);
    }
    assert_eq!(
        sorted(take_in_turns(java, &due, 60).await?),
        sorted(offered)
    );
    assert_eq!((delayed.size().await?, due.size().await?), (0, 0));
    Ok(())
}

async fn take_in_turns(
    java: &mut Java,
    queue: &RQueue<KryoCodec<String>>,
    turns: usize,
) -> Result<Vec<String>> {
    let mut taken = Vec::new();
    for _ in 0..turns {
        taken.push(soon("an item is due", queue.take()).await?);
        taken.push(java.call(&format!("getBlockingQueue {} . take", queue.name())));
    }
    Ok(taken)
}
