//! Keys by pattern, scripts and batches.

use ferrisson::RedisValue::{Bytes, Integer, List, Nil};
use ferrisson::codec::{LongCodec, StringCodec};
use ferrisson::{Client, Config, Error, Result};
use futures_util::TryStreamExt;
use harness::proxy::Proxy;

use crate::redis_server::RedisServer;

const NONE: [&str; 0] = [];

pub async fn all(client: &Client) -> Result<()> {
    keys_are_found_and_deleted_by_pattern(client).await?;
    a_batch_gives_each_call_its_own_result(client).await?;
    if client.memory().is_some() && !cfg!(feature = "memory-scripts") {
        let refusal = client.get_script().eval("return 1", NONE, NONE).await;
        assert!(matches!(refusal, Err(Error::Unsupported { .. })));
        return Ok(());
    }
    a_script_gets_plain_arguments(client).await?;
    a_script_that_fails_says_where_and_runs_once(client).await
}

async fn keys_are_found_and_deleted_by_pattern(client: &Client) -> Result<()> {
    let mut names = Vec::from_iter((0..1500).map(|it| format!("user:{it}")));
    names.extend(["user*".into(), "other".into()]);
    let counters = Vec::from_iter(names.iter().map(|it| client.get_atomic_long(it)));
    futures_util::future::try_join_all(counters.iter().map(|it| it.set(1))).await?;
    let keys = client.get_keys();
    let found = async |pattern| {
        let mut found: Vec<_> = keys.get_keys_by_pattern(pattern).try_collect().await?;
        found.sort();
        Result::<_>::Ok(found)
    };
    assert_eq!(found("user:[!1]").await?, ["user:1"]);
    assert_eq!(found("user\\*").await?, ["user*"]);
    assert!(matches!(
        found("user[").await,
        Err(Error::InvalidArgument { .. })
    ));
    assert_eq!(keys.count_exists(["user:1", "none", "other"]).await?, 2);
    assert_eq!(keys.delete_by_pattern("user:*").await?, 1500);
    assert_eq!(found("*").await?, ["other", "user*"]);
    assert_eq!(keys.delete(&names).await?, 2);
    Ok(())
}

async fn a_batch_gives_each_call_its_own_result(client: &Client) -> Result<()> {
    let (queue, counter) = (
        client.get_queue("batched", LongCodec),
        client.get_atomic_long("batched"),
    );
    let map = client.get_map("batched map", StringCodec, LongCodec);
    let mut batch = client.create_batch();
    batch.add(queue.add_all([1, 2]));
    let (refused, polled) = (
        batch.add(counter.increment_and_get()),
        batch.add(queue.poll()),
    );
    let (sums, size) = (
        [1, 2].map(|it| batch.add(map.add_and_get("n", it))),
        batch.add(queue.size()),
    );
    assert!(matches!(
        batch.execute().await,
        Err(Error::WrongType { .. })
    ));
    assert!(refused.get().is_err());
    assert_eq!(
        (polled.get()?, size.get()?, sums.map(|it| it.get().unwrap())),
        (Some(1), 1, [1, 3])
    );
    assert!(client.create_batch().add(queue.size()).get().is_err());
    Ok(())
}

async fn a_script_gets_plain_arguments(client: &Client) -> Result<()> {
    const SELL: &str = "
        if tonumber(redis.call('get', KEYS[1])) < tonumber(ARGV[2]) then return 'sold out' end
        if redis.call('sadd', KEYS[2], ARGV[1]) == 0 then return false end
        return redis.call('decrby', KEYS[1], ARGV[2]) -- the stock that is left";
    let script = client.get_script();
    client.get_atomic_long("{sale}stock").set(5).await?;
    let sell = |buyer| script.eval(SELL, ["{sale}stock", "{sale}buyers"], [buyer, "2"]);
    let replies = [
        sell("ann").await?,
        sell("ann").await?,
        sell("']]--").await?,
        sell("eve").await?,
    ];
    assert_eq!(
        replies,
        [Integer(3), Nil, Integer(1), Bytes("sold out".into())]
    );
    assert!(
        client
            .get_set("{sale}buyers", StringCodec)
            .contains("']]--")
            .await?
    );

    let reply = script
        .eval(
            "return {'message', 1.9, {redis.status_reply('OK')}}",
            NONE,
            NONE,
        )
        .await?;
    assert_eq!(
        reply,
        List(vec![
            Bytes("message".into()),
            Integer(1),
            List(vec![Bytes("OK".into())])
        ])
    );
    assert_eq!(script.eval("", NONE, NONE).await?, Nil);
    Ok(())
}

async fn a_script_that_fails_says_where_and_runs_once(client: &Client) -> Result<()> {
    let (script, runs) = (client.get_script(), client.get_atomic_long("runs"));
    let endings = [
        ("return nil + 1", "user_script:2"),
        ("return redis.error_reply('NOSCRIPT no')", "NOSCRIPT no"),
        ("error({err = 'LOADING no'})", "LOADING no"),
    ];
    for (ending, said) in endings {
        let source = format!("redis.call('INCR', KEYS[1])\n{ending}");
        let error = script.eval(&source, ["runs"], NONE).await.unwrap_err();
        assert!(
            matches!(error, Error::OutcomeUnknown { .. }) && error.to_string().contains(said),
            "{error:?}"
        );
        assert_eq!(runs.get_and_delete().await?, 1);
    }
    let unfinished = script.eval("if", NONE, NONE).await;
    assert!(
        matches!(unfinished, Err(Error::InvalidArgument { .. })),
        "{unfinished:?}"
    );
    Ok(())
}

#[tokio::test]
async fn a_script_whose_reply_is_lost_is_not_sent_again() -> Result<()> {
    let server = RedisServer::start();
    let proxy = Proxy::start(&[server.address()]);
    let script = Client::connect(format!("redis://{}", proxy.addresses()[0]))
        .await?
        .get_script();
    let count = || script.eval("return redis.call('INCR', KEYS[1])", ["runs"], NONE);
    count().await?;
    proxy.drop_reply_after(0);
    assert!(matches!(count().await, Err(Error::OutcomeUnknown { .. })));
    assert_eq!(count().await?, Integer(3));
    Ok(())
}

#[tokio::test]
async fn a_pattern_stays_within_a_prefix_and_deletes_keys_that_are_no_text() -> Result<()> {
    let server = RedisServer::start();
    for key in [&b"[a]*:1"[..], b"[a]*:\xff", b"ab:1"] {
        redis::cmd("SET")
            .arg(key)
            .arg(1)
            .exec(&mut server.admin())
            .unwrap();
    }
    let keys = Client::with_config(Config::new(server.url()).name_prefix("[a]*:"))
        .await?
        .get_keys();
    let listed = futures_util::StreamExt::collect::<Vec<_>>(keys.get_keys_by_pattern("*")).await;
    assert_eq!(
        (listed.len(), Vec::from_iter(listed.into_iter().flatten())),
        (2, vec!["1".into()])
    );
    assert_eq!(keys.delete_by_pattern("*").await?, 2);
    assert_eq!(server.insist::<Vec<String>>(&["KEYS", "*"]), ["ab:1"]);

    let shouting =
        Client::with_config(Config::new(server.url()).name_mapper(str::to_uppercase)).await?;
    assert!(matches!(
        shouting.get_keys().delete_by_pattern("*").await,
        Err(Error::Unsupported { .. })
    ));
    Ok(())
}
