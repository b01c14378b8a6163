//! Redisson's config file. `redisson-3.52.0` has what `ConfigCommands.java` writes with that version.

mod demands;
mod network;
mod reading;
mod replicated;
mod settings;
mod variables;

use std::time::Duration;

use ferrisson::{Client, Config, Error};
use harness::redis_server::{QUICK_REPLICATION, RedisServer, wait_until};

const PATIENCE: Duration = Duration::from_secs(30);

/// A file for one server, whose third line begins `more`.
fn single(address: &str, more: &str) -> String {
    format!("singleServerConfig:\n  address: {address}\n{more}\n")
}

fn read(file: &str) -> Config {
    Config::from_yaml(file).unwrap_or_else(|error| panic!("{error}\n{file}"))
}

async fn connect(config: Config) -> Client {
    Client::with_config(config).await.unwrap()
}

async fn cycle(client: &Client) {
    let lock = client.get_lock("orders");
    let guard = lock.try_acquire(PATIENCE).await.unwrap().unwrap();
    guard.unlock().await.unwrap();
}

#[track_caller]
pub(crate) fn assert_refused<T: std::fmt::Debug>(outcome: Result<T, Error>, parts: &[&str]) {
    let error = outcome.expect_err(&format!("expected {parts:?}"));
    assert!(matches!(error, Error::Config { .. }), "{error:?}");
    let message = error.to_string();
    let complete = parts.iter().all(|part| message.contains(part));
    assert!(complete, "{parts:?} in {message}");
    assert!(!format!("{error:?}").contains("secret"), "{error:?}");
}

fn primary_and_replica() -> [RedisServer; 2] {
    let servers = [(); 2].map(|()| RedisServer::start_with(&QUICK_REPLICATION));
    follow(&servers[1], &servers[0]);
    servers
}

fn follow(replica: &RedisServer, primary: &RedisServer) {
    let port = primary.address().port().to_string();
    replica.insist::<()>(&["REPLICAOF", "127.0.0.1", &port]);
    wait_until("replication", || primary.feeds(replica));
}
