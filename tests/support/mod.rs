//! Servers, faults and waiting. Tests import all of it with `use crate::support::*`.

#[macro_use]
mod backends;
#[macro_use]
mod outcome;
#[macro_use]
mod wait;

mod any;
#[allow(dead_code)]
mod cluster_servers;
mod deployment_fixture;
mod detours;
mod env;
pub mod events;
#[cfg(target_os = "linux")]
mod fake_system;
mod fixture;
mod fragile;
mod holder;
mod kinds;
mod managed_fixture;
mod memory_fixture;
#[cfg(all(feature = "mysql", feature = "zookeeper"))]
mod mixed_fixture;
#[cfg(feature = "mysql")]
mod mysql_fixture;
#[cfg(feature = "mysql")]
#[allow(dead_code)]
mod mysql_server;
#[cfg(feature = "mysql")]
mod mysql_tap;
mod probe;
mod proxy;
mod quorum_fixture;
mod redis_fixture;
// Other targets include this file too, and use other parts of it.
#[allow(dead_code)]
mod redis_server;
mod resp;
mod runner;
#[allow(dead_code)]
mod sentinel_servers;
mod sharding_proxy;
mod timing;
mod topology;
#[cfg(feature = "zookeeper")]
mod zookeeper_fixture;
#[cfg(feature = "zookeeper")]
#[allow(dead_code)]
mod zookeeper_server;
#[cfg(feature = "zookeeper")]
mod zookeeper_tap;

pub use std::time::Duration;

pub use ferrisson::{Client, Config, Error, LossReason, Owner, RLock};
pub use tokio::time::{Instant, sleep, timeout};

pub use any::{Any, AnyServer};
pub use cluster_servers::ClusterServers;
pub use deployment_fixture::{Alone, Cluster, ClusterAlone, Deployment, Sentinel, SentinelAlone};
pub use detours::detour;
pub use env::{Env, NAME, Tune, connect};
#[cfg(target_os = "linux")]
pub use fake_system::FakeSystem;
pub use fixture::{Fixture, Networked};
pub use kinds::{Kind, Subject};
pub use managed_fixture::Managed;
pub use memory_fixture::Memory;
#[cfg(all(feature = "mysql", feature = "zookeeper"))]
pub use mixed_fixture::Mixed;
#[cfg(feature = "mysql")]
pub use mysql_fixture::{Mysql, MysqlAlone};
#[cfg(feature = "mysql")]
pub use mysql_server::MysqlServer;
pub use outcome::{Outcome, all, task};
pub use probe::*;
pub use proxy::{Fault, Proxy};
pub use quorum_fixture::{RedLock3, RedLock5};
pub use redis_fixture::Redis;
pub use redis_server::{RedisServer, process, wait_until};
pub use resp::Tap;
pub use runner::{Boxed, Clock, run};
pub use sentinel_servers::{SERVICE, SentinelServers};
pub use sharding_proxy::ShardingProxy;
pub use timing::*;
pub use topology::Topology;
pub use wait::*;
#[cfg(feature = "zookeeper")]
pub use zookeeper_fixture::ZooKeeper;
#[cfg(feature = "zookeeper")]
pub use zookeeper_server::ZooKeeperServer;
#[cfg(feature = "zookeeper")]
pub use zookeeper_tap::Operation;
