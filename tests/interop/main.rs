//! Locks and synchronizers shared with real Redisson and Curator: `cargo test --all-features --test interop`.
//!
//! Needs `redis-server`, ZooKeeper, Maven and a JDK.

mod cluster;
mod codecs;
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
mod red_lock;
mod settings;
mod wake_up;

mod family;
