//! Redis as it runs in production: replicated, sharded, restricted and encrypted.

mod access;
mod acknowledgements;
mod addresses;
mod eviction;
mod failover;
#[cfg(target_os = "linux")]
mod host_names;
mod lost_writes;
mod memory;
mod names;
mod partitions;
mod proxies;
mod pub_sub;
mod queues;
mod readers_in_moves;
mod replica;
mod slots;
#[cfg(feature = "tls")]
mod tls;
mod wall_clock;

pub use failover::kill_primary;
pub use lost_writes::cut_replication;

use crate::support::*;

/// Takes a lock in one client, and sees its release wake a waiter in another.
async fn assert_wakes(holder: &RLock, other: &RLock) -> Outcome {
    let guard = soon(holder.acquire_with_lease(LONG)).await?;
    let next = waiter(other).await;
    guard.unlock().await?;
    gets_in(next).await
}

/// Like [`assert_wakes`], for two new clients with the same settings.
async fn assert_works(config: Config) -> Outcome {
    let a = Client::with_config(config.clone()).await?;
    let b = Client::with_config(config).await?;
    assert_wakes(&a.get_lock(NAME), &b.get_lock(NAME)).await
}
