//! The group, spin and non-reentrant fair locks, and the calls that only some kinds of lock have.

mod blocking;
mod group;
mod group_format;
mod variants;

use ferrisson::{Client, Config, LockGuard, RLock, Result};
use harness::redis_server::RedisServer;
use harness::timing::{LONG, NO_WAIT};
use tokio::task::JoinHandle;

/// With the usual watchdog timeout, no waiter asks again by itself within a test's patience.
async fn connect(url: &str) -> Result<Client> {
    Client::with_config(Config::new(url).lock_watchdog_timeout(LONG)).await
}

/// `store` must differ between tests.
async fn on_both(store: &str, test: impl AsyncFn(&str) -> Result<()>) -> Result<()> {
    test(&format!("memory://lock-kinds-{store}")).await?;
    test(&RedisServer::start().url()).await
}

async fn is_free(lock: &RLock) -> Result<bool> {
    match lock.try_acquire(NO_WAIT).await? {
        Some(guard) => guard.unlock().await.map(|()| true),
        None => Ok(false),
    }
}

fn waiter(lock: &RLock) -> JoinHandle<LockGuard> {
    let lock = lock.clone();
    tokio::spawn(async move { lock.acquire().await.unwrap() })
}
