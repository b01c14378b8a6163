//! Leader election on each backend.

use std::time::Duration;

use ferrisson::{Client, Config, LossReason, RedLock, Result};
use harness::eventually;
use harness::wait::{begun, soon};

use crate::redis_server::RedisServer;

async fn one_leads_at_a_time(urls: &[String]) -> Result<()> {
    let connect = async || {
        let config = |url| {
            Config::new(url)
                .name_prefix("shop:")
                .lock_watchdog_timeout(Duration::from_secs(6))
        };
        match urls {
            [only] => Client::with_config(config(only)).await,
            _ => RedLock::with_configs(urls.iter().map(config)).await,
        }
    };
    let clients = [connect().await?, connect().await?];
    let [one, other] = clients
        .each_ref()
        .map(|it| it.get_leader_election("scheduler"));
    assert_eq!(other.leader().await?, None);
    let first = one.campaign("host/1: *é").await?;
    assert_eq!(other.leader().await?.unwrap(), "host/1: *é");
    assert!(other.try_campaign("b", Duration::ZERO).await?.is_none());

    let campaign = begun(other.campaign("b")).await;
    first.resign().await?;
    let second = soon(campaign).await?;
    assert!(second.is_leader() && one.leader().await?.unwrap() == "b");

    assert!(clients[0].get_lock("scheduler").force_unlock().await?);
    assert_eq!(soon(second.lost()).await, LossReason::Removed);
    // The deposed leader has not dropped its leadership yet.
    let third = soon(one.campaign("c")).await?;
    eventually!(other.leader().await?.as_deref() == Some("c"));
    drop(third);
    eventually!(other.leader().await?.is_none());
    Ok(())
}

#[tokio::test]
async fn in_memory() -> Result<()> {
    one_leads_at_a_time(&["memory://election".into()]).await
}

#[tokio::test]
async fn on_redis_and_on_a_redlock() -> Result<()> {
    let servers = [(); 4].map(|()| RedisServer::start());
    let urls = servers.each_ref().map(RedisServer::url);
    tokio::try_join!(
        one_leads_at_a_time(&urls[..1]),
        one_leads_at_a_time(&urls[1..])
    )
    .map(drop)
}

#[cfg(feature = "mysql")]
#[tokio::test]
async fn on_mysql() -> Result<()> {
    let server = harness::mysql_server::MysqlServer::start();
    one_leads_at_a_time(&[server.url()]).await
}

#[cfg(feature = "zookeeper")]
#[tokio::test]
async fn on_zookeeper() -> Result<()> {
    let server = harness::zookeeper_server::ZooKeeperServer::start();
    one_leads_at_a_time(&[server.url()]).await
}
