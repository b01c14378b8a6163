//! Load balancers, containers and proxies between the client and its servers.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use ferrisson::codec::LongCodec;
use ferrisson::{Client, Config, Error, Result};
use harness::eventually;
use harness::process::Port;
use harness::proxy::{Protocol, Proxy, Trap};
use harness::sentinel_servers::SERVICE;
use harness::wait::{begun, single_thread_runtime, soon};

use super::assert_works;
use crate::data::LONG;
use crate::redis_server::{RedisServer, wait_until};

/// For how long the load balancer remembers an idle flow.
const MEMORY: Duration = Duration::from_millis(2500);

/// A forgotten flow would leave a call waiting for far longer than the test does.
fn behind_a_load_balancer(server: &RedisServer) -> (Proxy, Config) {
    let proxy = Proxy::start(&[server.address()]);
    proxy.forget_idle_flows(MEMORY);
    let config =
        Config::new(format!("redis://{}", proxy.addresses()[0])).ping_interval(MEMORY / 10);
    (
        proxy,
        config
            .response_timeout(LONG)
            .lock_watchdog_timeout(LONG * 3),
    )
}

#[tokio::test]
async fn idle_connections_outlast_a_load_balancer() -> Result<()> {
    let server = RedisServer::start();
    let (_proxy, config) = behind_a_load_balancer(&server);
    let (client, other) = (
        Client::with_config(config).await?,
        Client::connect(server.url()).await?,
    );
    let (lock, mut messages) = (
        client.get_lock("orders"),
        client.get_topic("news", LongCodec).subscribe().await?,
    );
    let listeners = || {
        server
            .insist::<(String, u32)>(&["PUBSUB", "NUMSUB", "redisson_lock__channel:{orders}"])
            .1
    };
    for number in 0..2 {
        tokio::time::sleep(MEMORY * number * 3 / 2).await;
        let guard = other.get_lock("orders").acquire().await?;
        let waiter = begun(lock.acquire()).await;
        eventually!(listeners() == 1);
        guard.unlock().await?;
        soon(waiter).await?.unlock().await?;
        other
            .get_topic("news", LongCodec)
            .publish(&number.into())
            .await?;
        assert_eq!(soon(messages.recv()).await.unwrap()?, i64::from(number));
    }
    Ok(())
}

#[test]
fn a_runtime_that_stood_still_does_not_use_a_dead_connection() -> Result<()> {
    let (server, runtime) = (RedisServer::start(), single_thread_runtime());
    let (_proxy, config) = behind_a_load_balancer(&server);
    let counters = [config, Config::new(server.url())].map(|it| {
        runtime
            .block_on(Client::with_config(it))
            .unwrap()
            .get_atomic_long("n")
    });
    let count = |index: usize| runtime.block_on(soon(counters[index].increment_and_get()));
    assert_eq!((count(0)?, count(1)?), (1, 2));
    thread::sleep(MEMORY * 3 / 2);
    assert_eq!(count(0)?, 3);
    thread::sleep(MEMORY / 2);
    server.insist::<()>(&["CLIENT", "KILL", "TYPE", "normal"]);
    assert_eq!(count(1)?, 4);
    Ok(())
}

#[tokio::test]
async fn an_announced_address_that_does_not_work_is_named_and_can_be_mapped() -> Result<()> {
    let (server, closed) = (RedisServer::start(), Port::reserve().unwrap());
    let (announced, real) = (format!("127.0.0.1:{}", closed.number()), server.address());
    let sentinel = RedisServer::start_sentinel(&format!(
        "sentinel monitor {SERVICE} 127.0.0.1 {} 1",
        closed.number()
    ));
    let config = Config::new(format!("redis-sentinel://{}/{SERVICE}", sentinel.address()));
    let message = Client::with_config(config.clone())
        .await
        .unwrap_err()
        .to_string();
    let advice = format!("{} announced it as {announced}", sentinel.address());
    assert!(
        message.contains(&advice) && message.contains("nat_map"),
        "{message}"
    );
    assert_works(config.clone().nat_map([(&announced, real.to_string())])).await?;
    assert_works(
        config
            .clone()
            .nat_mapper(move |host, _| (host.into(), real.port())),
    )
    .await?;
    super::assert_refused(config.nat_map([("a b", "c")]), &["nat_map"]).await;
    Ok(())
}

/// One node that serves all slots.
fn cluster_of_one(arguments: &[&str]) -> RedisServer {
    let node = RedisServer::start_with(&[&["--cluster-enabled", "yes"], arguments].concat());
    let slots = Vec::from_iter((0..16384).map(|it| it.to_string()));
    node.insist::<()>(&Vec::from_iter(
        ["CLUSTER", "ADDSLOTS"]
            .into_iter()
            .chain(slots.iter().map(String::as_str)),
    ));
    wait_until("the cluster is up", || {
        node.says(&["CLUSTER", "INFO"], "cluster_state:ok")
    });
    node
}

#[tokio::test]
async fn a_cluster_in_containers_is_reached_through_its_table() -> Result<()> {
    let node = cluster_of_one(&["--cluster-announce-ip", "127.0.0.2"]);
    let config = Config::new(format!("redis-cluster://{}", node.address()));
    assert_works(config.nat_map([("127.0.0.2", "127.0.0.1")])).await
}

#[tokio::test]
async fn a_cluster_that_is_down_has_changed_nothing_and_costs_few_connections() -> Result<()> {
    let node = cluster_of_one(&[]);
    let config = Config::new(format!("redis-cluster://{}", node.address()));
    let bucket = Client::with_config(config.response_timeout(Duration::from_secs(2)))
        .await?
        .get_bucket("b", LongCodec);
    bucket.set(&1).await?;
    let mut admin = node.admin();
    let mut connections = || {
        let stats: String = redis::cmd("INFO").arg("stats").query(&mut admin).unwrap();
        let count = stats
            .lines()
            .find_map(|it| it.strip_prefix("total_connections_received:"));
        count.unwrap().parse::<u32>().unwrap()
    };
    node.insist::<()>(&["CLUSTER", "DELSLOTS", "0"]);
    eventually!(node.says(&["CLUSTER", "INFO"], "cluster_state:fail"));
    let before = connections();
    let error = bucket.set(&2).await.unwrap_err();
    assert!(
        matches!(error, Error::Unavailable { .. }) && error.to_string().contains("CLUSTERDOWN"),
        "{error:?}"
    );
    assert!(connections() - before <= 2);
    node.insist::<()>(&["CLUSTER", "ADDSLOTS", "0"]);
    eventually!(bucket.get().await.is_ok_and(|it| it == Some(1)));
    Ok(())
}

#[tokio::test]
async fn a_refusal_of_scripts_is_final_and_names_the_cure() -> Result<()> {
    struct Refusing(&'static str);
    impl Protocol for Refusing {
        fn next_request(&self, input: &mut Vec<u8>) -> Option<(Vec<u8>, Option<Trap>)> {
            Some((
                Some(std::mem::take(input)).filter(|it| !it.is_empty())?,
                None,
            ))
        }

        fn replace_reply(&self, reply: &[u8]) -> Option<Vec<u8>> {
            reply
                .starts_with(b"-NOSCRIPT")
                .then(|| format!("-{}\r\n", self.0).into())
        }
    }
    let server = RedisServer::start();
    let refusals = [
        "ERR bad lua script for redis cluster, all the keys that the script uses should be passed using the KEYS array",
        "ERR command eval not support for normal user",
        "unsupported command 'evalsha'",
    ];
    for refusal in refusals {
        let proxy = Proxy::speaking(&[server.address()], Arc::new(Refusing(refusal)));
        let client = Client::connect(format!("redis://{}", proxy.addresses()[0])).await?;
        let error = soon(client.get_lock("orders").lock()).await.unwrap_err();
        assert!(
            matches!(error, Error::Config { .. }) && error.to_string().contains("Locks need Lua"),
            "{error:?}"
        );
    }
    Ok(())
}
