//! What the test targets, the benchmark and the examples share: throw-away servers, proxies, child processes,
//! waiting, and command-line flags.

pub mod certificates;
pub mod cluster_servers;
pub mod detours;
pub mod example;
#[cfg(target_os = "linux")]
pub mod fake_system;
pub mod flags;
pub mod http;
pub mod mysql_server;
pub mod outcome;
pub mod peer;
pub mod process;
pub mod proxy;
pub mod redis_server;
pub mod redis_version;
pub mod sentinel_servers;
pub mod sharding_proxy;
mod snapshot;
pub mod timing;
pub mod topology;
pub mod wait;
pub mod zookeeper_server;
