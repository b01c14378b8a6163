//! Topics and lock wake-ups in bursts, in resharding and on a busy server.

use std::net::SocketAddr;
use std::thread;

use ferrisson::codec::{ByteArrayCodec, Codec, LongCodec};
use ferrisson::{Client, Config, Error, PubSub, Result, TopicStream};
use tokio::time::timeout;

use crate::cluster_servers::ClusterServers;
use crate::data::{LONG, PATIENCE};
use crate::redis_server::{RedisServer, wait_until};

const MIB: usize = 1 << 20;

async fn next<C: Codec>(stream: &mut TopicStream<C>) -> Result<C::Value> {
    timeout(PATIENCE, stream.recv()).await.unwrap().unwrap()
}

async fn assert_gap<C: Codec>(stream: &mut TopicStream<C>) {
    let error = next(stream).await.err();
    assert!(
        matches!(error, Some(Error::Unavailable { .. })),
        "{error:?}"
    );
}

async fn next_after_gaps(stream: &mut TopicStream<LongCodec>) -> i64 {
    loop {
        if let Ok(message) = next(stream).await {
            return message;
        }
    }
}

fn listeners(server: &RedisServer, topic: &str) -> u32 {
    let (_, count): (String, u32) = server.insist(&["PUBSUB", "NUMSUB", topic]);
    count
}

/// A name in another slot than `name`, on the same primary or on another.
fn neighbour(cluster: &ClusterServers, name: &str, same_primary: bool) -> String {
    let primary = cluster.primary_of(name);
    let mut names = (0..).map(|number| format!("{name}{number}"));
    let found = names.find(|it| (cluster.primary_of(it) == primary) == same_primary);
    found.unwrap()
}

#[tokio::test]
async fn a_burst_that_fits_each_stream_arrives_whole() -> Result<()> {
    let server = RedisServer::start();
    let client = Client::connect(server.url()).await?;
    let mut streams = Vec::new();
    for name in ["a", "b", "c", "d"] {
        streams.push(client.get_topic(name, LongCodec).subscribe().await?);
    }
    let burst = "for n = 1, 16384 do for _, name in ipairs(ARGV) do \
                 redis.call('PUBLISH', name, n) end end";
    let mut eval = redis::cmd("EVAL");
    eval.arg(&[burst, "0", "a", "b", "c", "d"]);
    eval.exec(&mut server.admin()).unwrap();
    for stream in &mut streams {
        for number in 1..=16_384 {
            assert_eq!(next(stream).await?, number);
        }
    }
    Ok(())
}

#[tokio::test]
async fn an_unread_stream_keeps_64_mib() -> Result<()> {
    let server = RedisServer::start();
    let client = Client::with_config(Config::new(server.url()).response_timeout(PATIENCE)).await?;
    let topic = client.get_topic("news", ByteArrayCodec);
    let (mut unread, mut read) = (topic.subscribe().await?, topic.subscribe().await?);
    for number in 0..70 {
        topic.publish(&vec![number; MIB]).await?;
        assert_eq!(next(&mut read).await?[0], number);
    }
    for number in 0..64 {
        assert_eq!(next(&mut unread).await?[0], number);
    }
    assert_gap(&mut unread).await;
    // What was lost has been reported, so a new stream is no reason to report it again.
    let _third = topic.subscribe().await?;
    topic.publish(b"after").await?;
    assert_eq!(next(&mut unread).await?, b"after");
    Ok(())
}

#[tokio::test]
async fn one_message_may_be_larger_than_the_backlog() -> Result<()> {
    let client = Client::connect("memory://").await?;
    let topic = client.get_topic("news", ByteArrayCodec);
    let mut stream = topic.subscribe().await?;
    topic.publish(&vec![0; 65 * MIB]).await?;
    topic.publish(b"no room").await?;
    assert_eq!(next(&mut stream).await?.len(), 65 * MIB);
    assert_gap(&mut stream).await;
    Ok(())
}

#[tokio::test]
async fn a_moved_slot_interrupts_only_its_own_topics() -> Result<()> {
    let mut cluster = ClusterServers::start();
    cluster.calm_down();
    let client = Client::connect(cluster.url()).await?;
    let mut others = Vec::new();
    for same_primary in [true, false] {
        let topic = client.get_topic(neighbour(&cluster, "news", same_primary), LongCodec);
        others.push((topic.subscribe().await?, topic));
    }
    let topic = client.get_topic("news", LongCodec);
    let mut stream = topic.subscribe().await?;

    let from = cluster.primary_of("news");
    cluster.move_slot("news");
    let to = cluster.primary_of("news");
    assert_gap(&mut stream).await;
    wait_until("the subscription has moved", || {
        [from, to].map(|node| listeners(cluster.server(node), "news")) == [0, 1]
    });
    for number in 0..3 {
        assert_eq!(topic.publish(&number).await?, 1);
        assert_eq!(next_after_gaps(&mut stream).await, number);
    }
    for (stream, topic) in &mut others {
        assert_eq!(topic.publish(&7).await?, 1);
        assert_eq!(next(stream).await?, 7);
    }
    Ok(())
}

/// The ids of the connections that have subscribed to something.
fn subscribers(server: &RedisServer) -> Vec<String> {
    let list: String = server.insist(&["CLIENT", "LIST", "TYPE", "pubsub"]);
    let ids = list.lines().filter_map(|line| line.split(' ').next());
    ids.map(str::to_owned).collect()
}

/// How many channels of either kind a node has for a lock.
fn channels_of(cluster: &mut ClusterServers, node: SocketAddr, lock: &str) -> usize {
    let (server, pattern) = (cluster.server(node), format!("*{{{lock}}}"));
    let list = |kind| server.insist::<Vec<String>>(&["PUBSUB", kind, &pattern]);
    list("CHANNELS").len() + list("SHARDCHANNELS").len()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_moved_slot_leaves_the_waiters_of_other_slots_subscribed() -> Result<()> {
    harness::needs!(ShardedChannels);
    let mut cluster = ClusterServers::start();
    cluster.calm_down();
    for (kind, channels) in [(PubSub::Auto, 1), (PubSub::Plain, 1), (PubSub::Both, 2)] {
        let moved = format!("{kind:?}");
        let (stays, from) = (
            neighbour(&cluster, &moved, true),
            cluster.primary_of(&moved),
        );
        wait_until("earlier waiters have gone", || {
            subscribers(cluster.server(from)).is_empty()
        });
        let connect = || Client::with_config(Config::new(cluster.url()).pub_sub(kind));
        let (holder, rival) = (connect().await?, connect().await?);
        let mut waiters = Vec::new();
        for name in [&moved, &stays] {
            let guard = holder.get_lock(name).acquire_with_lease(LONG * 10).await?;
            let lock = rival.get_lock(name);
            waiters.push((guard, tokio::spawn(async move { lock.acquire().await })));
            wait_until("it waits", || {
                channels_of(&mut cluster, from, name) == channels
            });
        }
        let before = subscribers(cluster.server(from));

        cluster.move_slot(&moved);
        let to = cluster.primary_of(&moved);
        wait_until("only one subscription has moved", || {
            let places = [(from, &moved), (to, &moved), (from, &stays)];
            places.map(|(node, name)| channels_of(&mut cluster, node, name))
                == [0, channels, channels]
        });
        assert_eq!(subscribers(cluster.server(from)), before, "{kind:?}");
        for (guard, waiter) in waiters {
            guard.unlock().await?;
            let guard = timeout(PATIENCE, waiter).await.unwrap().unwrap()?;
            guard.unlock().await?;
        }
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_channel_that_a_node_drops_unseen_returns_on_the_same_connection() -> Result<()> {
    harness::needs!(ShardedChannels);
    let mut cluster = ClusterServers::start();
    cluster.calm_down();
    let (holder, rival) = (
        Client::connect(cluster.url()).await?,
        Client::connect(cluster.url()).await?,
    );
    let node = cluster.primary_of("dropped");
    let names = ["dropped".to_owned(), neighbour(&cluster, "dropped", true)];
    let start_waiting = async |name: &str| -> Result<_> {
        let guard = holder.get_lock(name).acquire_with_lease(LONG * 10).await?;
        let lock = rival.get_lock(name);
        Ok((guard, tokio::spawn(async move { lock.acquire().await })))
    };
    let (guard, waiter) = start_waiting(&names[0]).await?;
    wait_until("it waits", || {
        channels_of(&mut cluster, node, &names[0]) == 1
    });
    let server = cluster.server(node);
    let before = subscribers(server);
    let slot: u16 = server.insist(&["CLUSTER", "KEYSLOT", &names[0]]);
    let mut both = redis::pipe();
    for change in ["DELSLOTS", "ADDSLOTS"] {
        both.cmd("CLUSTER").arg(change).arg(slot);
    }
    both.exec(&mut server.admin()).unwrap();

    let _second = start_waiting(&names[1]).await?;
    wait_until("both wait", || {
        (names.iter()).all(|name| channels_of(&mut cluster, node, name) == 1)
    });
    assert_eq!(subscribers(cluster.server(node)), before);
    guard.unlock().await?;
    let guard = timeout(PATIENCE, waiter).await.unwrap().unwrap()?;
    guard.unlock().await
}

#[tokio::test]
async fn a_busy_server_is_unavailable_to_a_subscriber() -> Result<()> {
    let server = RedisServer::start_with(&["--lua-time-limit", "10"]);
    let client = Client::connect(server.url()).await?;
    // With its connection open, the client first hears of it in reply to SUBSCRIBE.
    let earlier = client.get_topic("earlier", LongCodec);
    let mut open = earlier.subscribe().await?;
    // After this round trip, no ping of that connection is left to meet the script first.
    earlier.publish(&1).await?;
    assert_eq!(next(&mut open).await?, 1);
    let mut admin = server.admin();
    let script = thread::spawn(move || {
        let a_minute = "local start = redis.call('TIME')[1] \
                        while redis.call('TIME')[1] - start < 60 do end";
        redis::cmd("EVAL").arg(a_minute).arg(0).exec(&mut admin)
    });
    wait_until("the server is busy", || {
        (server.ask::<()>(&["PING"])).is_err_and(|error| error.code() == Some("BUSY"))
    });
    let topic = client.get_topic("news", LongCodec);
    let error = topic.subscribe().await.unwrap_err();
    assert!(matches!(error, Error::Unavailable { .. }), "{error:?}");
    assert!(error.to_string().contains("BUSY"), "{error}");

    server.insist::<()>(&["SCRIPT", "KILL"]);
    script.join().unwrap().unwrap_err();
    let mut stream = topic.subscribe().await?;
    topic.publish(&7).await?;
    assert_eq!(next(&mut stream).await?, 7);
    Ok(())
}

async fn publish_counts_clients(url: &str, await_hang_up: impl Fn()) -> Result<()> {
    let (a, b) = (Client::connect(url).await?, Client::connect(url).await?);
    let topic = a.get_topic("news", LongCodec);
    let _streams = [topic.subscribe().await?, topic.subscribe().await?];
    assert_eq!(topic.publish(&1).await?, 1);
    let mut other = b.get_topic("news", LongCodec).subscribe().await?;
    assert_eq!(topic.publish(&2).await?, 2);
    assert_eq!(next(&mut other).await?, 2);
    b.shutdown().await;
    await_hang_up();
    assert_eq!(topic.publish(&3).await?, 1);
    while let Some(item) = other.recv().await {
        assert!(item.is_err(), "{item:?} came after the shutdown");
    }
    Ok(())
}

#[tokio::test]
async fn publish_counts_clients_in_memory() -> Result<()> {
    publish_counts_clients("memory://publish-counts", || {}).await
}

#[tokio::test]
async fn publish_counts_clients_on_redis() -> Result<()> {
    let server = RedisServer::start();
    let await_hang_up = || wait_until("it has hung up", || listeners(&server, "news") == 1);
    publish_counts_clients(&server.url(), await_hang_up).await
}
