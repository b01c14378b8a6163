//! The data objects behave alike on Redis, on a cluster and in memory.

mod blocking;
mod collections;
mod faults;
mod keys;
mod maps;
mod queue_faults;
mod queues;
mod servers;
mod streams;
mod topics;
mod values;

use std::time::Duration;

use ferrisson::{Client, Config, Result};
use tokio::time::timeout;

use crate::cluster_servers::ClusterServers;
use crate::redis_server::RedisServer;

pub const LONG: Duration = Duration::from_secs(60);
pub const PATIENCE: Duration = Duration::from_secs(20);
pub const BRIEF: Duration = Duration::from_millis(50);

async fn use_them_all(config: Config) -> Result<()> {
    let client = &Client::with_config(config.response_timeout(PATIENCE)).await?;
    let all = async {
        Box::pin(keys::all(client)).await?;
        Box::pin(maps::all(client)).await?;
        Box::pin(collections::all(client)).await?;
        Box::pin(queues::all(client)).await?;
        Box::pin(streams::all(client)).await?;
        // It ends with a shutdown.
        Box::pin(values::all(client)).await
    };
    timeout(LONG * 2, all).await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn they_work_in_memory() -> Result<()> {
    use_them_all(Config::new("memory://")).await
}

#[tokio::test]
async fn they_work_on_redis() -> Result<()> {
    use_them_all(Config::new(RedisServer::start().url())).await
}

#[tokio::test]
async fn they_work_on_a_cluster() -> Result<()> {
    use_them_all(Config::new(ClusterServers::start().url())).await
}

#[tokio::test]
async fn they_work_under_a_prefix_with_the_permissions_of_the_manual() -> Result<()> {
    harness::needs!(Acl);
    let server = RedisServer::start();
    for page in [
        include_str!("../../../docs/redis.md"),
        include_str!("../../../docs/data.md"),
    ] {
        let command = page
            .lines()
            .find(|line| line.starts_with("ACL SETUSER app"))
            .unwrap();
        server.insist::<()>(&Vec::from_iter(command.split(' ')));
    }
    server.insist::<()>(&["ACL", "SETUSER", "app", "&shop:orders.*", "&shop:*.paid"]);
    let url = format!("redis://app:secret@{}", server.address());
    use_them_all(Config::new(url).name_prefix("shop:")).await?;
    let log = format!("{:?}", server.insist::<redis::Value>(&["ACL", "LOG"]));
    assert!(!log.contains("reason"), "{log}");
    Ok(())
}
