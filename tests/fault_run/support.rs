//! The suite's servers and proxy.

#![allow(dead_code, unused_macros)]

#[path = "../support/cluster_servers.rs"]
mod cluster_servers;
#[path = "../support/detours.rs"]
mod detours;
#[path = "../support/mysql_server.rs"]
mod mysql_server;
#[path = "../interop/peer.rs"]
mod peer;
#[path = "../support/proxy.rs"]
mod proxy;
#[path = "../support/redis_server.rs"]
pub mod redis_server;
#[path = "../support/sentinel_servers.rs"]
mod sentinel_servers;
#[path = "../support/sharding_proxy.rs"]
mod sharding_proxy;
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
pub use peer::class_path;
pub use proxy::Proxy;
pub use redis_server::{RedisServer, process, wait_until};
pub use sentinel_servers::{SERVICE, SentinelServers};
pub use sharding_proxy::ShardingProxy;
use timing::GLANCE;
pub use timing::{PATIENCE, SLACK, TICK};
pub use topology::Topology;
use wait::soon;
pub use wait::{cancel_after, single_thread_runtime};
pub use zookeeper_server::ZooKeeperServer;
