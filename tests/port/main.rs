//! What a port needs around its locks. It starts its own servers, and needs `redis-server` installed.

mod blocking;
#[cfg(feature = "cli")]
mod cli;
mod codecs;
mod connecting;
mod data;
mod idioms;
mod lock_kinds;
#[cfg(feature = "metrics")]
mod metrics;
#[cfg(feature = "yaml")]
mod spring;
#[cfg(feature = "yaml")]
mod yaml;

use harness::{cluster_servers, redis_server};
