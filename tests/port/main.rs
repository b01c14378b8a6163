//! What a port needs around its locks. It starts its own servers, and needs `redis-server` installed.

#[allow(dead_code)]
#[path = "../support/cluster_servers.rs"]
mod cluster_servers;
#[allow(dead_code)]
#[path = "../support/redis_server.rs"]
mod redis_server;

mod blocking;
mod data;
mod data_faults;
#[cfg(feature = "metrics")]
mod metrics;
#[cfg(feature = "tower")]
mod web;
#[cfg(feature = "yaml")]
mod yaml;
