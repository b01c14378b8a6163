//! Queues while connections break and clients stop.

use std::time::Duration;

use ferrisson::codec::LongCodec;
use ferrisson::{Client, Config, Error, RQueue, Result};
use futures_util::FutureExt;
use futures_util::future::try_join_all;
use harness::eventually;
use harness::proxy::Proxy;
use harness::wait::{begun, single_thread_runtime, soon};

use super::LONG;
use crate::redis_server::{RedisServer, wait_for, wait_until};

fn is_blocked(server: &RedisServer, connections: u32) -> bool {
    server.says(
        &["INFO", "clients"],
        &format!("blocked_clients:{connections}\r"),
    )
}

fn stored(server: &RedisServer) -> Vec<i64> {
    server.insist(&["LRANGE", "jobs", "0", "-1"])
}

async fn client_behind_a_proxy(server: &RedisServer) -> Result<(Proxy, Client)> {
    let proxy = Proxy::start(&[server.address()]);
    // Pops and put-backs say this. What a client asks by the clock does not.
    proxy.count_only_replies_with("$2\r\nOK");
    let client = Client::connect(format!("redis://{}", proxy.addresses()[0])).await?;
    Ok((proxy, client))
}

async fn behind_a_proxy(server: &RedisServer) -> Result<(Proxy, RQueue<LongCodec>)> {
    let (proxy, client) = client_behind_a_proxy(server).await?;
    Ok((proxy, client.get_queue("jobs", LongCodec)))
}

#[tokio::test]
async fn a_thousand_takers_share_one_blocked_connection() -> Result<()> {
    harness::needs!(Blmove);
    let server = RedisServer::start();
    let client = Client::connect(server.url()).await?;
    let take = |_| {
        let queue = client.get_queue("jobs", LongCodec);
        tokio::spawn(async move { queue.take().await.unwrap() })
    };
    let takes = Vec::from_iter((0..1000).map(take));
    eventually!(is_blocked(&server, 1));
    client.get_queue("jobs", LongCodec).add_all(0..1000).await?;
    assert_eq!(
        soon(try_join_all(takes)).await.unwrap(),
        Vec::from_iter(0..1000)
    );
    // One blocks, one each is the two runtimes', and one is this test's.
    assert!(server.insist::<String>(&["CLIENT", "LIST"]).lines().count() <= 4);
    Ok(())
}

#[tokio::test]
async fn a_waiter_whose_link_dies_in_silence_swallows_no_item() -> Result<()> {
    harness::needs!(Blmove);
    let server = RedisServer::start();
    let (proxy, queue) = behind_a_proxy(&server).await?;
    let take = begun(queue.take()).await;
    eventually!(is_blocked(&server, 1));
    proxy.black_hole();
    server.insist::<()>(&["RPUSH", "jobs", "7"]);
    assert_eq!(stored(&server), [7]);
    proxy.cut();
    proxy.heal();
    assert_eq!(soon(take).await?, 7);
    Ok(())
}

#[tokio::test]
async fn a_take_rides_out_a_restart_and_gives_up_after_the_outage_timeout() -> Result<()> {
    harness::needs!(Blmove);
    let mut server = RedisServer::start();
    let config = Config::new(server.url()).response_timeout(Duration::from_secs(1));
    let patient = Client::with_config(config.clone())
        .await?
        .get_queue("jobs", LongCodec);
    let impatient = Client::with_config(config.outage_timeout(Duration::from_secs(1))).await?;
    let impatient = impatient.get_queue("jobs", LongCodec);
    let (take, brief_take) = (begun(patient.take()).await, begun(impatient.take()).await);
    eventually!(is_blocked(&server, 2));
    server.kill();
    assert!(matches!(
        soon(brief_take).await,
        Err(Error::Unavailable { .. })
    ));
    assert!(matches!(
        soon(patient.poll()).await,
        Err(Error::Unavailable { .. })
    ));
    server.restart();
    server.insist::<()>(&["RPUSH", "jobs", "7"]);
    assert_eq!(soon(take).await?, 7);
    Ok(())
}

#[tokio::test]
async fn a_pop_with_no_reply_says_so_and_is_not_repeated() -> Result<()> {
    let server = RedisServer::start();
    let (proxy, queue) = behind_a_proxy(&server).await?;
    queue.add_all(0..3).await?;
    assert_eq!(queue.take().await?, 0);
    proxy.drop_reply_after(0);
    assert!(matches!(
        queue.take().await,
        Err(Error::OutcomeUnknown { .. })
    ));
    assert_eq!(stored(&server), [2]);
    Ok(())
}

/// Leaves the queue empty, and returns a `take` that has been given the item 1.
async fn uncollected<'a>(
    server: &RedisServer,
    queue: &'a RQueue<LongCodec>,
) -> Result<impl Future + use<'a>> {
    let (first, second) = (begun(queue.take()).await, begun(queue.take()).await);
    queue.add_all(0..3).await?;
    eventually!(stored(server) == [2]);
    assert_eq!(first.await?, 0);
    // The answer to this shows that the second item has arrived.
    assert_eq!(queue.take().await?, 2);
    Ok(second)
}

#[tokio::test]
async fn an_item_goes_back_once_although_a_reply_is_lost_and_the_server_is_full() -> Result<()> {
    // A put-back writes its ticket, and then pushes.
    for request in 0..2 {
        let server = RedisServer::start();
        let (proxy, queue) = behind_a_proxy(&server).await?;
        let take = uncollected(&server, &queue).await?;
        server.insist::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
        proxy.drop_reply_after(request);
        drop(take);
        eventually!(server.calls("persist") == 3 && stored(&server) == [1]);
        assert_eq!((queue.poll().await?, queue.poll().await?), (Some(1), None));
    }
    Ok(())
}

#[tokio::test]
async fn an_item_does_not_go_back_again_if_the_server_forgets_that_it_has() -> Result<()> {
    let server = RedisServer::start();
    let (proxy, queue) = behind_a_proxy(&server).await?;
    let take = uncollected(&server, &queue).await?;
    proxy.drop_reply_after(1);
    drop(take);
    let pop_and_forget = "return redis.call('LPOP', 'jobs') and redis.call('FLUSHALL') and 1 or 0";
    eventually!(server.insist::<bool>(&["EVAL", pop_and_forget, "0"]));
    eventually!(server.calls("persist") == 3);
    eventually!(matches!(queue.poll().await, Ok(None)));
    assert_eq!(server.calls("lpush"), 1);
    Ok(())
}

#[tokio::test]
async fn a_put_back_that_gets_no_reply_does_not_hold_up_a_poll_for_ever() -> Result<()> {
    harness::needs!(Blmove);
    let server = RedisServer::start();
    let config = Config::new(server.url()).response_timeout(Duration::from_secs(2));
    let queue = (Client::with_config(config).await?).get_queue("jobs", LongCodec);
    let take = uncollected(&server, &queue).await?;
    server.insist::<()>(&["CLIENT", "PAUSE", "600000", "WRITE"]);
    drop(take);
    eventually!(
        server
            .insist::<String>(&["CLIENT", "LIST"])
            .lines()
            .any(|it| it.contains("flags=b") && it.contains("cmd=eval"))
    );
    assert!(matches!(
        soon(queue.poll()).await,
        Err(Error::Unavailable { .. })
    ));
    server.insist::<()>(&["CLIENT", "UNPAUSE"]);
    assert_eq!((soon(queue.take()).await?, queue.poll().await?), (1, None));
    Ok(())
}

#[tokio::test]
async fn a_client_that_ends_right_after_dropping_a_take_puts_its_item_back() -> Result<()> {
    let server = RedisServer::start();
    for shuts_down in [false, true] {
        let client = Client::connect(server.url()).await?;
        let mut stream = client.get_queue("jobs", LongCodec).stream();
        server.insist::<()>(&["DEL", "jobs"]);
        drop(begun(stream.recv()).await);
        server.insist::<()>(&["RPUSH", "jobs", "1", "2"]);
        eventually!(stored(&server) == [2]);
        if shuts_down {
            client.shutdown().await;
            assert!(stream.recv().await.is_none());
        }
        drop((stream, client));
        assert_eq!(stored(&server), [1, 2]);
    }
    Ok(())
}

#[test]
fn a_dropped_batch_puts_its_item_back_although_its_runtime_ends() -> Result<()> {
    let server = RedisServer::start();
    server.insist::<()>(&["RPUSH", "jobs", "1", "2"]);
    let (_proxy, queue) = single_thread_runtime().block_on(async {
        let (proxy, client) = client_behind_a_proxy(&server).await?;
        let queue = client.get_queue("jobs", LongCodec);
        let mut batch = client.create_batch();
        batch.add(queue.poll());
        proxy.black_hole();
        let execution = begun(batch.execute()).await;
        proxy.heal();
        // This blocks the runtime, so it never sees the reply.
        wait_until("the pop", || stored(&server) == [2]);
        drop(execution);
        Result::<_>::Ok((proxy, queue))
    })?;
    wait_until("the put-back", || stored(&server).len() == 2);
    drop(queue);
    assert_eq!(stored(&server), [1, 2]);
    Ok(())
}

#[test]
fn a_blocking_offer_in_async_code_returns_after_a_batch() -> Result<()> {
    let server = RedisServer::start();
    let client = ferrisson::blocking::Client::connect(server.url())?;
    let program = std::thread::spawn(move || {
        single_thread_runtime().block_on(async {
            let queue = client.get_queue("jobs", LongCodec);
            let mut batch = client.create_batch();
            batch.add(queue.as_async().offer(&1));
            batch.add(queue.as_async().offer(&2));
            batch.execute()?;
            queue.offer(&3)
        })
    });
    wait_until("the offer", || program.is_finished());
    program.join().unwrap()?;
    assert_eq!(stored(&server), [1, 2, 3]);
    Ok(())
}

#[tokio::test]
async fn an_offer_on_a_runtime_that_nobody_drives_fails_in_time() -> Result<()> {
    let server = RedisServer::start();
    let config = Config::new(server.url()).response_timeout(Duration::from_secs(1));
    let queue = (Client::with_config(config).await?).get_queue("jobs", LongCodec);
    let offer = harness::wait::off_runtime(move || {
        let runtime = single_thread_runtime();
        runtime.block_on(try_join_all((0..3).map(|_| queue.offer(&1))))?;
        let _entered = runtime.enter();
        let mut offer = std::pin::pin!(queue.offer(&2));
        Ok(wait_for("an answer", || {
            offer.as_mut().now_or_never().ok_or(())
        }))
    });
    let outcome: Result<Result<()>> = offer.await;
    assert!(matches!(
        outcome?,
        Err(Error::OutcomeUnknown { .. } | Error::Unavailable { .. })
    ));
    Ok(())
}

#[tokio::test]
async fn a_shutdown_ends_the_takers() -> Result<()> {
    let server = RedisServer::start();
    for url in [server.url(), "memory://".into()] {
        let client = Client::connect(url).await?;
        let queue = client.get_queue("jobs", LongCodec);
        let mut stream = queue.stream();
        let all = async { tokio::join!(queue.poll_for(LONG), stream.recv(), client.shutdown()) };
        assert!(matches!(
            soon(all).await,
            (Err(Error::Closed { .. }), None, ())
        ));
    }
    Ok(())
}
