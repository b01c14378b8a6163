//! Data objects while their server is away, or their reader is slow.

use std::time::Duration;

use ferrisson::codec::LongCodec;
use ferrisson::{Client, Config, Error, Result, TopicStream};
use tokio::time::{sleep, timeout};

use crate::data::{LONG, PATIENCE};
use crate::redis_server::{RedisServer, wait_until};

async fn impatient(server: &RedisServer) -> Result<Client> {
    Client::with_config(Config::new(server.url()).response_timeout(Duration::from_secs(1))).await
}

async fn next_message(stream: &mut TopicStream<LongCodec>) -> i64 {
    loop {
        if let Ok(message) = timeout(PATIENCE, stream.recv()).await.unwrap().unwrap() {
            return message;
        }
    }
}

#[tokio::test]
async fn an_increment_with_no_reply_is_unknown_and_made_once() -> Result<()> {
    let mut server = RedisServer::start();
    let long = impatient(&server).await?.get_atomic_long("visits");
    long.increment_and_get().await?;
    server.freeze();
    let error = long.increment_and_get().await.unwrap_err();
    assert!(matches!(error, Error::OutcomeUnknown { .. }), "{error:?}");
    assert!(error.to_string().contains("\"visits\""), "{error}");
    server.thaw();
    wait_until("it arrives", || {
        server.insist::<i64>(&["GET", "visits"]) > 1
    });
    assert_eq!(long.increment_and_get().await?, 3);
    Ok(())
}

#[tokio::test]
async fn a_change_that_was_never_sent_is_unavailable() -> Result<()> {
    let mut server = RedisServer::start();
    let long = impatient(&server).await?.get_atomic_long("visits");
    server.kill();
    assert!(matches!(long.get().await, Err(Error::Unavailable { .. })));
    assert!(matches!(
        long.increment_and_get().await,
        Err(Error::Unavailable { .. })
    ));
    server.restart();
    assert_eq!(long.increment_and_get().await?, 1);
    Ok(())
}

#[tokio::test]
async fn a_full_server_allows_a_fenced_read_with_the_stored_token() -> Result<()> {
    let server = RedisServer::start();
    let bucket = impatient(&server).await?.get_bucket("balance", LongCodec);
    bucket.set_fenced(&7, 10).await?;
    server.insist::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
    assert_eq!(bucket.get_fenced(10).await?, Some(7));
    let write = bucket.set_fenced(&8, 11).await;
    assert!(matches!(write, Err(Error::Unavailable { .. })), "{write:?}");
    let token = server.insist::<u64>(&["GET", "redisson_bucket_token:{balance}"]);
    assert_eq!(token, 10);
    Ok(())
}

#[tokio::test]
async fn a_stream_reports_a_broken_connection_and_goes_on() -> Result<()> {
    let server = RedisServer::start();
    let topic = Client::connect(server.url())
        .await?
        .get_topic("news", LongCodec);
    let mut stream = topic.subscribe().await?;
    let listeners = || {
        server
            .insist::<(String, u32)>(&["PUBSUB", "NUMSUB", "news"])
            .1
    };
    server.insist::<()>(&["CLIENT", "KILL", "TYPE", "pubsub"]);
    let gap = timeout(PATIENCE, stream.recv()).await.unwrap();
    assert!(
        matches!(gap, Some(Err(Error::Unavailable { .. }))),
        "{gap:?}"
    );
    wait_until("it has subscribed again", || listeners() == 1);
    assert_eq!(topic.publish(&7).await?, 1);
    assert_eq!(next_message(&mut stream).await, 7);
    drop(stream);
    wait_until("it has unsubscribed", || listeners() == 0);
    Ok(())
}

#[tokio::test]
async fn a_refused_subscription_says_why_and_spares_the_others() -> Result<()> {
    harness::needs!(Acl);
    let server = RedisServer::start();
    server.insist::<()>(&["ACL", "SETUSER", "default", "resetchannels", "&open"]);
    let config = Config::new(server.url()).lock_watchdog_timeout(LONG);
    let client = Client::with_config(config).await?;
    let topic = |name| client.get_topic(name, LongCodec);
    let mut stream = topic("open").subscribe().await?;
    let error = topic("closed").subscribe().await.unwrap_err();
    assert!(error.to_string().contains("NOPERM"), "{error}");
    assert!(stream.recv().await.unwrap().is_err());
    // The first may still go to the connection that is being closed.
    let keep_publishing = async {
        loop {
            server.insist::<()>(&["PUBLISH", "open", "7"]);
            sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::select! {
        message = next_message(&mut stream) => assert_eq!(message, 7),
        _ = keep_publishing => {}
    }
    let keyspace = topic("__keyevent@0__:expired").subscribe().await;
    assert!(matches!(keyspace, Err(Error::Unsupported { .. })));
    Ok(())
}

#[tokio::test]
async fn a_reader_that_falls_behind_learns_of_it() -> Result<()> {
    let topic = Client::connect("memory://")
        .await?
        .get_topic("news", LongCodec);
    let mut stream = topic.subscribe().await?;
    for number in 0..17_000 {
        topic.publish(&number).await?;
    }
    for number in 0..16_384 {
        assert_eq!(stream.recv().await.unwrap()?, number);
    }
    topic.publish(&-1).await?;
    assert!(matches!(
        stream.recv().await,
        Some(Err(Error::Unavailable { .. }))
    ));
    assert_eq!(stream.recv().await.unwrap()?, -1);
    Ok(())
}
