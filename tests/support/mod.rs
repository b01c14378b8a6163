//! Servers, faults and waiting. Tests import all of it with `use crate::support::*`.

#[macro_use]
mod backends;

mod any;
mod deployment_fixture;
mod env;
pub mod events;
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
mod mysql_tap;
mod probe;
mod quorum_fixture;
mod redis_fixture;
mod resp;
mod runner;
#[cfg(feature = "zookeeper")]
mod zookeeper_fixture;
#[cfg(feature = "zookeeper")]
mod zookeeper_tap;

pub use std::time::Duration;

pub use ferrisson::{Client, Config, Error, LossReason, Owner, RLock};
pub use harness::cluster_servers::ClusterServers;
pub use harness::detours::detour;
#[cfg(target_os = "linux")]
pub use harness::fake_system::FakeSystem;
#[cfg(feature = "mysql")]
pub use harness::mysql_server::MysqlServer;
pub use harness::outcome::{Outcome, all, task};
pub use harness::proxy::{Fault, Proxy};
pub use harness::redis_server::{RedisServer, wait_until};
pub use harness::sentinel_servers::{SERVICE, SentinelServers};
pub use harness::sharding_proxy::ShardingProxy;
pub use harness::timing::*;
pub use harness::topology::Topology;
pub use harness::wait::*;
#[cfg(feature = "zookeeper")]
pub use harness::zookeeper_server::ZooKeeperServer;
pub use harness::{assert_fails, assert_lost, eventually, needs, process};
pub use tokio::time::{Instant, sleep, timeout};

pub use any::{Any, AnyServer};
pub use deployment_fixture::{Alone, Cluster, ClusterAlone, Deployment, Sentinel, SentinelAlone};
pub use env::{Env, NAME, Tune, connect};
pub use fixture::{Fixture, Networked};
pub use kinds::{Kind, Subject};
pub use managed_fixture::Managed;
pub use memory_fixture::Memory;
#[cfg(all(feature = "mysql", feature = "zookeeper"))]
pub use mixed_fixture::Mixed;
#[cfg(feature = "mysql")]
pub use mysql_fixture::{Mysql, MysqlAlone};
pub use probe::*;
pub use quorum_fixture::{RedLock3, RedLock5};
pub use redis_fixture::Redis;
pub use resp::Tap;
pub use runner::{Boxed, Clock, run};
#[cfg(feature = "zookeeper")]
pub use zookeeper_fixture::ZooKeeper;
#[cfg(feature = "zookeeper")]
pub use zookeeper_tap::Operation;
