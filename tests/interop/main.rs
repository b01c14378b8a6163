//! Locks and synchronizers shared with real Redisson and Curator: `cargo test --all-features --test interop`.
//!
//! Needs `redis-server`, ZooKeeper, Maven and a JDK.

#[allow(dead_code)]
#[path = "../support/cluster_servers.rs"]
mod cluster_servers;
#[allow(dead_code)]
#[path = "../support/redis_server.rs"]
mod redis_server;
#[cfg(feature = "zookeeper")]
#[allow(dead_code)]
#[path = "../support/zookeeper_server.rs"]
mod zookeeper_server;

mod cluster;
#[cfg(feature = "cli")]
mod command_line;
#[cfg(feature = "yaml")]
mod config_file;
mod contention;
#[cfg(feature = "zookeeper")]
mod curator;
#[cfg(feature = "zookeeper")]
mod curator_recipes;
mod data;
mod fenced_lock;
mod fleet;
mod lock;
mod peer;
mod red_lock;
mod settings;
mod wake_up;

mod family;

#[cfg(feature = "zookeeper")]
use redis_server::process;
