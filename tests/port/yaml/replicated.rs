//! Finding the primary among listed nodes.

use std::time::{Duration, Instant};

use ferrisson::{Client, Config, Error};
use harness::redis_server::RedisServer;
use tokio::time::{sleep, timeout};

use super::{PATIENCE, connect, cycle, follow, primary_and_replica, read};

fn listing(nodes: &[RedisServer]) -> Config {
    let urls: Vec<String> = nodes.iter().rev().map(RedisServer::url).collect();
    read(&format!(
        "replicatedServersConfig:\n  nodeAddresses: {urls:?}"
    ))
}

fn promote(node: &RedisServer) {
    node.insist::<()>(&["REPLICAOF", "NO", "ONE"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_holder_and_a_waiter_follow_a_swap_of_roles() {
    let nodes = primary_and_replica();
    let (holder, other) = (
        connect(listing(&nodes)).await,
        connect(listing(&nodes)).await,
    );
    let (lock, lease) = (holder.get_lock("orders"), Duration::from_secs(3600));
    let guard = lock.acquire_with_lease(lease).await.unwrap();
    let wanted = other.get_lock("orders");
    let waiter = tokio::spawn(async move { wanted.acquire().await });
    let listens_on = |node: &RedisServer| {
        harness::redis_server::wait_until("the waiter listens", || {
            !node
                .insist::<Vec<String>>(&["PUBSUB", "CHANNELS", "redisson*"])
                .is_empty()
        })
    };
    listens_on(&nodes[0]);

    promote(&nodes[1]);
    follow(&nodes[0], &nodes[1]);
    listens_on(&nodes[1]);
    assert!(guard.is_held() && !waiter.is_finished());
    guard.unlock().await.unwrap();
    let _guard = timeout(PATIENCE, waiter).await.unwrap().unwrap().unwrap();
    assert!(nodes[1].insist::<bool>(&["EXISTS", "orders"]));
}

#[tokio::test]
async fn a_replica_that_replaces_a_dead_primary_is_found() {
    let mut nodes = primary_and_replica();
    let client = connect(listing(&nodes)).await;
    cycle(&client).await;
    nodes[0].kill();
    let error = Client::with_config(listing(&nodes)).await.unwrap_err();
    assert!(matches!(error, Error::Unavailable { .. }), "{error}");
    promote(&nodes[1]);
    cycle(&client).await;
}

#[tokio::test]
async fn no_lock_is_granted_while_two_nodes_are_primaries() {
    let nodes = primary_and_replica();
    let client = connect(listing(&nodes).replica_acknowledgements(0)).await;
    promote(&nodes[1]);
    let says_so = |error: Error| error.to_string().contains("are primaries");
    let deadline = Instant::now() + PATIENCE;
    while !client.ping().await.is_err_and(says_so) {
        assert!(Instant::now() < deadline, "the second primary goes unseen");
        sleep(Duration::from_millis(20)).await;
    }
    assert!(says_so(client.get_lock("a").try_lock().await.unwrap_err()));
    follow(&nodes[0], &nodes[1]);
    cycle(&client).await;
}

#[tokio::test]
async fn neither_a_silent_node_nor_a_second_name_of_the_primary_is_in_the_way() {
    let (primary, mut silent) = (RedisServer::start(), RedisServer::start());
    silent.freeze();
    let (silent, at) = (silent.address(), primary.address());
    let url = format!("redis-replicated://{silent},{at},localhost:{}", at.port());
    cycle(&connect(Config::new(url)).await).await;
}
