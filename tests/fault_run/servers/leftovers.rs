//! What each kind of server still keeps for locks.

use harness::mysql_server::MysqlServer;
use harness::redis_server::RedisServer;
use harness::wait::single_thread_runtime;
use harness::zookeeper_server::ZooKeeperServer;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Opts};
use redis::RedisError;
use zookeeper_client::{Client, Error};

use crate::Result;
use crate::pace::REQUEST_LIFE;

pub fn in_redises(servers: &[RedisServer]) -> Result<Vec<String>> {
    let lists: Result<Vec<_>> = servers.iter().map(in_redis).collect();
    Ok(lists?.concat())
}

pub fn in_redis(server: &RedisServer) -> Result<Vec<String>> {
    let (mut admin, mut left) = (server.admin(), Vec::new());
    let questions = [
        ["KEYS", "*"],
        ["PUBSUB", "CHANNELS"],
        ["PUBSUB", "SHARDCHANNELS"],
    ];
    for [command, argument] in questions {
        let mut names: Vec<String> = redis::cmd(command).arg(argument).query(&mut admin)?;
        // The sentinels talk on a channel of their own.
        names.retain(|name| {
            !name.starts_with("redisson_lock_token:") && name != "__sentinel__:hello"
        });
        names.retain(|name| !is_passing_request(server, name));
        left.extend(
            names
                .iter()
                .map(|name| format!("{name} in {command} {argument}")),
        );
    }
    Ok(left)
}

/// The record that keeps a repeated change from being applied twice outlasts a run's patience.
fn is_passing_request(server: &RedisServer, key: &str) -> bool {
    let expires = |left: i64| left != -1 && left <= REQUEST_LIFE.as_millis() as i64;
    // A cluster's replica refers to its primary, which is searched too.
    let is_copy = |error: RedisError| error.redirect_node().is_some();
    // The second is Redisson's own.
    (key.starts_with("redisson_request:") || key.starts_with("redisson_unlock_latch:"))
        && server.ask(&["PTTL", key]).map_or_else(is_copy, expires)
}

/// Expired records count too, since the clients that sweep them are still running.
pub fn in_mysql(server: &MysqlServer) -> Result<Vec<String>> {
    with_mysql(server, async |admin| {
        let dirty = "SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED";
        admin.query_drop(dirty).await?;
        let select = "SELECT CONCAT('the record of ', name) FROM ferrisson_locks \
            UNION ALL SELECT CONCAT('the gate ', gate) FROM ferrisson_gates \
            UNION ALL SELECT CONCAT('row locks of connection ', trx_mysql_thread_id) \
                FROM information_schema.innodb_trx WHERE trx_rows_locked > 0";
        Ok(admin.query(select).await?)
    })
}

pub fn with_mysql<T>(
    server: &MysqlServer,
    work: impl AsyncFnOnce(&mut Conn) -> Result<T>,
) -> Result<T> {
    single_thread_runtime().block_on(async {
        let options = Opts::from_url(&format!("{}?prefer_socket=false", server.url()))?;
        let mut admin = Conn::new(options).await?;
        let outcome = work(&mut admin).await;
        admin.disconnect().await?;
        outcome
    })
}

pub fn in_zookeeper(server: &ZooKeeperServer) -> Result<Vec<String>> {
    let mut left = single_thread_runtime().block_on(znodes(server))?;
    left.extend(
        server
            .watches()
            .iter()
            .map(|path| format!("a watch on {path}")),
    );
    Ok(left)
}

async fn znodes(server: &ZooKeeperServer) -> Result<Vec<String>> {
    const NAMES: &str = "/ferrisson-names";
    let admin = Client::connect(&server.address().to_string()).await?;
    let names = match admin.list_children(NAMES).await {
        Err(Error::NoNode) => Vec::new(),
        names => names?,
    };
    let mut left = Vec::new();
    for name in names {
        match admin.get_children(&format!("{NAMES}/{name}")).await {
            Err(Error::NoNode) => {}
            // A fault came between a container and its first child. ZooKeeper keeps those.
            Ok((_, stat)) if stat.cversion == 0 => {}
            found => left.push(format!("the znode of {name}, with {:?}", found?.0)),
        }
    }
    Ok(left)
}
