//! The suite's servers and proxy.

#![allow(dead_code, unused_macros)]

#[path = "../support/cluster_servers.rs"]
mod cluster_servers;
#[path = "../support/detours.rs"]
mod detours;
#[path = "../support/mysql_server.rs"]
mod mysql_server;
#[path = "../support/proxy.rs"]
mod proxy;
#[path = "../support/redis_server.rs"]
mod redis_server;
#[path = "../support/sentinel_servers.rs"]
mod sentinel_servers;
#[path = "../support/timing.rs"]
mod timing;
#[path = "../support/topology.rs"]
mod topology;
#[path = "../support/wait.rs"]
mod wait;
#[path = "../support/zookeeper_server.rs"]
mod zookeeper_server;

pub use cluster_servers::ClusterServers;
pub use detours::detour;
pub use mysql_server::MysqlServer;
pub use proxy::Proxy;
pub use redis_server::{RedisServer, process};
pub use sentinel_servers::SentinelServers;
use timing::GLANCE;
pub use timing::{PATIENCE, SLACK, TICK};
pub use topology::Topology;
use wait::soon;
pub use wait::{cancel_after, single_thread_runtime};
pub use zookeeper_server::ZooKeeperServer;
