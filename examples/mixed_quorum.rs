//! One lock on Redis, MySQL and ZooKeeper, which keeps working while any one of them is down:
//! `cargo run --all-features --example mixed_quorum`. It starts throw-away servers of all three.

use std::process::ExitCode;
use std::time::Duration;

use ferrisson::{Config, RLock, RedLock};
use harness::example::{Result, exit_code};
use harness::mysql_server::MysqlServer;
use harness::redis_server::RedisServer;
use harness::zookeeper_server::{QUICK, ZooKeeperServer};

async fn run() -> Result<()> {
    let mut redis = RedisServer::try_start(&[])?;
    let mut mysql = MysqlServer::try_start(&[])?;
    let mut zookeeper = ZooKeeperServer::try_start(QUICK)?;
    let urls = [redis.url(), mysql.url(), zookeeper.url()];

    // For one watchdog timeout after its start, a member cannot stand in for one that is down.
    let members = urls.map(|url| Config::new(url).lock_watchdog_timeout(Duration::from_secs(2)));

    // Two clients, as two services would have. Each needs 2 of the 3.
    let ours = RedLock::with_configs(members.clone())
        .await?
        .get_lock("orders");
    let theirs = RedLock::with_configs(members).await?.get_lock("orders");
    take_turns("All are up", &ours, &theirs).await?;

    redis.kill();
    take_turns("Redis is down", &ours, &theirs).await?;
    redis.restart();

    mysql.kill();
    take_turns("MySQL is down", &ours, &theirs).await?;
    mysql.restart();

    zookeeper.kill();
    take_turns("ZooKeeper is down", &ours, &theirs).await?;

    redis.kill();
    let refusal = ours.try_lock().await.err();
    println!(
        "Two are down: {}",
        refusal.ok_or("one member of three decided alone")?
    );
    Ok(())
}

async fn take_turns(situation: &str, first: &RLock, second: &RLock) -> Result<()> {
    let guard = first.acquire().await?;
    if second
        .try_acquire(Duration::from_millis(200))
        .await?
        .is_some()
    {
        return Err("both clients had the lock".into());
    }
    guard.unlock().await?;
    second.acquire().await?.unlock().await?;
    println!("{situation}: the second client got the lock only after the first.");
    Ok(())
}

#[tokio::main]
async fn main() -> ExitCode {
    exit_code(run().await)
}
