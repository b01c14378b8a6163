//! Distributed locks for tokio that share their keys with Java's Redisson.
//!
//! ```
//! use std::time::Duration;
//!
//! # #[tokio::main] async fn main() -> ferrisson::Result<()> {
//! // Or "redis://127.0.0.1:6379".
//! let client = ferrisson::Client::connect("memory://").await?;
//! let lock = client.get_lock("orders");
//!
//! if let Some(guard) = lock.try_acquire(Duration::from_secs(3)).await? {
//!     // Only one owner is here, in all processes.
//!     guard.unlock().await?;
//! }
//! # Ok(()) }
//! ```
//!
//! Start at [`Client`]. [`RLock`] shows the three ways to hold a lock.

#![forbid(unsafe_code)]

#[macro_use]
mod expiry;

mod backend;
pub mod blocking;
mod client;
mod config;
mod data;
mod engine;
#[cfg(test)]
#[path = "../tests/engine/mod.rs"]
mod engine_tests;
mod error;
mod failure;
mod finding;
mod glob;
mod java_double;
mod listeners;
mod lock;
mod owner;
mod resp;
mod runtime;
mod sync;
#[cfg(feature = "tower")]
pub mod tower;

pub use backend::{LockHolder, LockKind, LockStatus, MemoryControl, RateType};
pub use client::{Client, LeaderElection, Leadership, RedLock};
#[cfg(feature = "tls")]
pub use config::TlsVerification;
pub use config::{Config, PubSub};
pub use data::{
    Argument, BatchResult, DataStream, DuplicateGuard, EntryArgument, Mark, PendingEntry,
    RAtomicDouble, RAtomicLong, RBatch, RBlockingQueue, RBloomFilter, RBucket, RDelayedQueue,
    RDeque, RKeys, RList, RMap, RMapCache, RPatternTopic, RQueue, RScoredSortedSet, RScript, RSet,
    RStream, RTopic, StreamMessage, StreamMessageId, TopicStream, codec,
};
pub use engine::held::validity::Validity;
pub use error::{Error, LossReason, Result};
pub use finding::{Finding, Severity};
pub use lock::{Completed, Hold, LockGuard, RLock, RReadWriteLock};
pub use owner::Owner;
pub use resp::RedisValue;
pub use sync::{
    PermitGuard, RCountDownLatch, RPermitExpirableSemaphore, RRateLimiter, RSemaphore,
    RateDecision, RateLimiterConfig, SemaphoreGuard,
};

/// Compiles and runs the snippets of the manual.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../README.md")]
    mod readme {}
    #[doc = include_str!("../docs/guarantees.md")]
    mod guarantees {}
    #[cfg(feature = "tower")]
    #[doc = include_str!("../docs/recipes.md")]
    mod recipes {}
    #[doc = include_str!("../docs/objects.md")]
    mod objects {}
    #[doc = include_str!("../docs/data.md")]
    mod data {}
    #[doc = include_str!("../docs/messaging.md")]
    mod messaging {}
    #[cfg(feature = "json")]
    #[doc = include_str!("../docs/codecs.md")]
    mod codecs {}
    #[cfg(feature = "tower")]
    #[doc = include_str!("../docs/services.md")]
    mod services {}
    #[cfg(feature = "tls")]
    #[doc = include_str!("../docs/connecting.md")]
    mod connecting {}
    #[doc = include_str!("../docs/redis.md")]
    mod redis {}
    #[doc = include_str!("../docs/failover.md")]
    mod failover {}
    #[doc = include_str!("../docs/redlock.md")]
    mod redlock {}
    #[doc = include_str!("../docs/command-line.md")]
    mod command_line {}
    #[doc = include_str!("../docs/porting.md")]
    mod porting {}
    #[cfg(feature = "yaml")]
    #[doc = include_str!("../docs/config-file.md")]
    mod config_file {}
    #[cfg(feature = "yaml")]
    #[doc = include_str!("../docs/spring.md")]
    mod spring {}
    #[cfg(feature = "mysql")]
    #[doc = include_str!("../docs/mysql.md")]
    mod mysql {}
    #[cfg(feature = "zookeeper")]
    #[doc = include_str!("../docs/zookeeper.md")]
    mod zookeeper {}
}
