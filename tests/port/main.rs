//! What a port needs around its locks. It starts its own servers, and needs `redis-server` installed.

#[allow(dead_code)]
#[path = "../support/cluster_servers.rs"]
mod cluster_servers;
#[cfg(feature = "cli")]
#[allow(dead_code)]
#[path = "../support/mysql_server.rs"]
mod mysql_server;
#[allow(dead_code)]
#[path = "../support/redis_server.rs"]
mod redis_server;
#[cfg(feature = "cli")]
#[allow(dead_code)]
#[path = "../support/zookeeper_server.rs"]
mod zookeeper_server;

mod blocking;
#[cfg(feature = "cli")]
mod cli;
mod data;
mod data_faults;
#[cfg(feature = "metrics")]
mod metrics;
mod topics;
#[cfg(feature = "tower")]
mod web;
#[cfg(feature = "yaml")]
mod yaml;

#[cfg(feature = "cli")]
use redis_server::process;
