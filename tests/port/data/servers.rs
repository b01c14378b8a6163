//! What the data objects send, and how they fare on unusual servers.

use ferrisson::codec::{KryoCodec, LongCodec, StringCodec};
use ferrisson::{Client, Config, Error, RedLock, Result};
use harness::eventually;
use harness::proxy::Proxy;
use harness::sharding_proxy::ShardingProxy;

use super::LONG;
use crate::cluster_servers::ClusterServers;
use crate::redis_server::{RedisServer, wait_until};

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
        assert_eq!(
            map.remain_time_to_live().await?,
            Some(std::time::Duration::MAX)
        );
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

#[tokio::test]
async fn a_handle_samples_once_and_in_the_same_request() -> Result<()> {
    let server = RedisServer::start();
    server.insist::<()>(&["HSET", "stock", "tea", "1"]);
    let client = Client::connect(server.url()).await?;
    client.get_atomic_long("loads the script").get().await?;
    let (map, before) = (
        client.get_map("stock", StringCodec, LongCodec),
        server.calls("evalsha"),
    );
    for _ in 0..5 {
        map.fast_put("rice", &2).await?;
        assert_eq!(map.get("none").await?, None);
    }
    assert_eq!(server.calls("evalsha") - before, 10);
    assert_eq!(server.calls("hrandfield") + server.calls("hscan"), 1);
    Ok(())
}

#[tokio::test]
async fn a_large_collection_is_never_read_in_one_command() -> Result<()> {
    let server = RedisServer::start();
    let client = Client::connect(server.url()).await?;
    let (map, set) = (
        client.get_map("map", LongCodec, LongCodec),
        client.get_set("set", LongCodec),
    );
    let list = client.get_list("list", LongCodec);
    map.put_all((0..5000).zip(0..)).await?;
    set.add_all(0..5000).await?;
    list.add_all(0..5000).await?;
    let sizes = [
        map.read_all_entry_set().await?.len(),
        set.read_all().await?.len(),
        list.read_all().await?.len(),
    ];
    assert_eq!(sizes, [5000; 3]);
    assert_eq!(
        ["hgetall", "smembers", "lrange"].map(|it| server.calls(it)),
        [0, 0, 5]
    );
    Ok(())
}

#[tokio::test]
async fn a_batch_is_sent_whole_and_in_order_before_any_reply() -> Result<()> {
    let server = RedisServer::start();
    let proxy = Proxy::start(&[server.address()]);
    let config = Config::new(format!("redis://{}", proxy.addresses()[0])).single_server(true);
    let client = Client::with_config(config.response_timeout(LONG)).await?;
    let (list, stream) = (
        client.get_list("list", LongCodec),
        client.get_stream("log", StringCodec, LongCodec),
    );
    let (numbers, script) = (Vec::from_iter(0..700), client.get_script());
    list.size().await?;
    proxy.delay(LONG);
    let mut batch = client.create_batch();
    for number in &numbers {
        match number % 100 {
            7 => drop(batch.add(script.eval(
                "redis.call('RPUSH', KEYS[1], ARGV[1])",
                ["list"],
                [number.to_string()],
            ))),
            _ => drop(batch.add(list.add(number))),
        }
    }
    batch.add(stream.add([("last", 1)]));
    let execution = harness::wait::begun(batch.execute()).await;
    eventually!(server.insist::<bool>(&["EXISTS", "log"]));
    assert_eq!(
        server.insist::<Vec<i64>>(&["LRANGE", "list", "0", "-1"]),
        numbers
    );
    drop(execution);
    Ok(())
}

#[tokio::test]
async fn any_name_with_one_key_works_in_a_cluster_and_while_its_slot_moves() -> Result<()> {
    let cluster = ClusterServers::start();
    let client = Client::connect(cluster.url()).await?;
    for name in ["a{b", "a}b", "a{}b"] {
        let queue = client.get_queue(name, LongCodec);
        queue.offer(&1).await?;
        assert_eq!(queue.take().await?, 1);
        let cached = client
            .get_map_cache(name, LongCodec, LongCodec)
            .put(&1, &1)
            .await;
        assert!(
            matches!(cached, Err(Error::InvalidArgument { .. })),
            "{cached:?}"
        );
    }
    let split = client
        .get_script()
        .eval("return 1", ["a", "b"], [""; 0])
        .await;
    assert!(split.unwrap_err().to_string().contains("hash tag"));

    let (bucket, queue) = (
        client.get_bucket("{m}bucket", LongCodec),
        client.get_queue("{m}queue", LongCodec),
    );
    let (map, stream) = (
        client.get_map("{m}map", LongCodec, LongCodec),
        client.get_stream("{m}log", LongCodec, LongCodec),
    );
    bucket.set(&0).await?;
    queue.offer(&0).await?;
    let moving = cluster.begin_move("m");
    // One key is on the old node and one is nowhere, in one script call.
    let absent = client.get_bucket("{m}absent", LongCodec);
    let mut batch = client.create_batch();
    let reads = [&bucket, &absent].map(|it| batch.add(it.get()));
    batch.execute().await?;
    assert_eq!(reads.map(|it| it.get().unwrap()), [Some(0), None]);
    for round in 0..2 {
        assert_eq!(
            (bucket.get_and_set(&(round + 1)).await?, queue.poll().await?),
            (Some(round), Some(round))
        );
        queue.offer(&(round + 1)).await?;
        stream.add([(1, 1)]).await?;
        assert_eq!(map.add_and_get(&1, 1).await?, round + 1);
        cluster.move_keys(&moving);
    }
    let idle = client.get_queue("{m}idle", LongCodec);
    let neglected = harness::wait::begun(idle.take()).await;
    idle.offer(&7).await?;
    eventually!(idle.is_empty().await?);
    drop(neglected);
    eventually!(idle.peek().await? == Some(7));
    cluster.finish_move(moving);
    assert_eq!((queue.take().await?, stream.size().await?), (2, 2));
    Ok(())
}

#[tokio::test]
async fn behind_a_proxy_that_refuses_to_block_takers_poll() -> Result<()> {
    let proxy = ShardingProxy::start(&[]);
    let client = Client::connect(proxy.url()).await?;
    let queues =
        Vec::from_iter((0..8).map(|it| client.get_queue(format!("queue {it}"), LongCodec)));
    let takes = tokio::spawn(futures_util::future::try_join_all(
        queues
            .clone()
            .into_iter()
            .map(|it| async move { it.take().await }),
    ));
    eventually!(proxy.shards.iter().map(|it| it.calls("llen")).sum::<u64>() > 24);
    let mut batch = client.create_batch();
    queues.iter().for_each(|it| drop(batch.add(it.offer(&7))));
    batch.execute().await?;
    assert_eq!(harness::wait::soon(takes).await.unwrap()?, [7; 8]);
    Ok(())
}

#[tokio::test]
async fn a_pattern_gives_up_its_connection_with_its_last_stream() -> Result<()> {
    let server = RedisServer::start();
    let client = Client::connect(server.url()).await?;
    let topic = client.get_pattern_topic("a*", KryoCodec::<i64>::new());
    let streams = [topic.subscribe().await?, topic.subscribe().await?];
    let listeners = || {
        server
            .insist::<String>(&["CLIENT", "LIST", "TYPE", "pubsub"])
            .lines()
            .count()
    };
    assert_eq!(listeners(), 1);
    drop(streams);
    wait_until("it has hung up", || listeners() == 0);
    Ok(())
}

#[tokio::test]
async fn a_write_that_stops_between_its_steps_does_not_claim_to_have_changed_nothing() -> Result<()>
{
    let server = RedisServer::start();
    let config = Config::new(server.url()).response_timeout(std::time::Duration::from_secs(1));
    let list = Client::with_config(config)
        .await?
        .get_list("list", StringCodec);
    server.insist::<()>(&["CONFIG", "SET", "maxmemory", "8mb"]);
    let outcome = list.add_all(vec!["x".repeat(1000); 20_000]).await;
    assert!(
        matches!(outcome, Err(Error::OutcomeUnknown { .. })),
        "{outcome:?}"
    );
    assert!((1000..20_000).contains(&list.size().await?));
    Ok(())
}

#[tokio::test]
async fn calls_that_share_a_script_each_get_their_own_outcome() -> Result<()> {
    let server = RedisServer::start();
    let client = Client::with_config(Config::new(server.url()).single_server(true)).await?;
    let list = |name| client.get_list(name, StringCodec);
    let (words, not_a_list) = (list("words"), list("text"));
    let filter = client.get_bloom_filter("seen", StringCodec);
    server.insist::<()>(&["SET", "text", "a string"]);
    filter.try_init(100, 0.01).await?;
    let items = [3, 40_000, 0, 9_000, 9_000, 5].map(|length| "x".repeat(length));

    let mut batch = client.create_batch();
    let refusals = ["a", "b"].map(|it| batch.add(not_a_list.add(it)));
    items.iter().for_each(|it| drop(batch.add(words.add(it))));
    let news = ["a", "a", "b"].map(|it| batch.add(filter.add(it)));
    batch.add(filter.delete());
    let too_late = batch.add(filter.add("c"));
    assert!(batch.execute().await.is_err());

    assert!(
        refusals
            .into_iter()
            .all(|it| matches!(it.get(), Err(Error::WrongType { .. })))
    );
    assert_eq!(words.read_all().await?, items);
    assert_eq!(news.map(|it| it.get().unwrap()), [true, false, true]);
    assert!(matches!(too_late.get(), Err(Error::InvalidArgument { .. })));
    assert!(!server.insist::<bool>(&["EXISTS", "seen"]));
    assert!(server.calls("rpush") < 8);
    Ok(())
}

#[tokio::test]
async fn a_batch_keeps_its_order_if_a_name_has_its_keys_in_several_slots() -> Result<()> {
    let server = RedisServer::start();
    let client = Client::connect(server.url()).await?;
    let delayed = client.get_delayed_queue(&client.get_queue("a}b", LongCodec));
    let mut batch = client.create_batch();
    batch.add(delayed.offer(&7, LONG));
    let size = batch.add(delayed.size());
    batch.execute().await?;
    assert_eq!(size.get()?, 1);
    Ok(())
}

#[tokio::test]
async fn many_short_values_that_leave_together_all_arrive() -> Result<()> {
    let server = RedisServer::start();
    let client = Client::connect(server.url()).await?;
    let list = client.get_list("digits", StringCodec);
    for value in ["", "7"] {
        let mut batch = client.create_batch();
        (0..20).for_each(|_| drop(batch.add(list.add_all([value; 1000]))));
        batch.execute().await?;
    }
    assert_eq!(list.size().await?, 40_000);
    Ok(())
}

#[tokio::test]
async fn a_command_that_fails_stops_the_rest_of_its_call_and_no_other() -> Result<()> {
    let server = RedisServer::start();
    let client = Client::with_config(Config::new(server.url()).single_server(true)).await?;
    let map = |name| client.get_map(name, StringCodec, StringCodec);
    let (prices, not_a_map) = (map("prices"), map("text"));
    server.insist::<()>(&["SET", "text", "a string"]);

    let mut batch = client.create_batch();
    let first = batch.add(prices.put("tea", "3"));
    let refusal = batch.add(not_a_map.put("tea", "4"));
    let second = batch.add(prices.put("tea", "5"));
    assert!(batch.execute().await.is_err());

    assert_eq!((first.get()?, second.get()?), (None, Some("3".into())));
    assert!(matches!(refusal.get(), Err(Error::WrongType { .. })));
    assert_eq!(server.calls("hset"), 2);
    Ok(())
}
