//! The calls that make a cycle of each of ferrisson's objects. `RedissonBench.java` is their twin.

use std::time::Duration;

use ferrisson::codec::{LongCodec, StringCodec};
use ferrisson::{
    Client, RBucket, RLock, RPermitExpirableSemaphore, RRateLimiter, RReadWriteLock, RSemaphore,
    RateType,
};

use crate::data::{self, BLOOM_ITEMS, BLOOM_PROBABILITY, FilterItems, Items, MapField};
use crate::load::{Lock, Tally};
use crate::object::Object;
use crate::round::Round;
use crate::{Result, cycle};

/// The default watchdog timeout, for those who have no watchdog.
pub const LEASE: Duration = Duration::from_secs(30);
/// Longer than any round, since Redisson may keep a thread waiting for all of one.
const WAIT: Duration = Duration::from_secs(3600);
const RATE: u32 = 1_000_000;
/// The server keeps a record of each grant for this long.
const RATE_INTERVAL: Duration = Duration::from_millis(100);

pub async fn run(client: &Client, round: Round) -> Result<Tally> {
    let (names, permits) = (round.all_names(), round.object.capacity());
    match round.object {
        Object::Lock => cycle::run(round, |name| client.get_lock(name)).await,
        Object::LeasedLock => cycle::run(round, |name| LeasedLock(client.get_lock(name))).await,
        Object::LockedBucket => {
            let named = |name| LockedBucket {
                bucket: client.get_bucket(format!("{name}:count"), LongCodec),
                lock: client.get_lock(name),
            };
            cycle::run(round, named).await
        }
        Object::FairLock => cycle::run(round, |name| client.get_fair_lock(name)).await,
        Object::ReadLock => {
            cycle::run(round, |name| client.get_read_write_lock(name).read_lock()).await
        }
        Object::ReadWrite => cycle::run(round, |name| client.get_read_write_lock(name)).await,
        Object::Semaphore => {
            let named = |name| client.get_semaphore(name);
            for name in names {
                named(name).try_set_permits(permits).await?;
            }
            cycle::run(round, named).await
        }
        Object::Permits => {
            let named = |name| client.get_permit_expirable_semaphore(name);
            for name in names {
                named(name).try_set_permits(permits).await?;
            }
            cycle::run(round, named).await
        }
        Object::RateLimiter => {
            let named = |name| client.get_rate_limiter(name);
            for limiter in names.into_iter().map(named) {
                limiter
                    .try_set_rate(RateType::Overall, RATE, RATE_INTERVAL)
                    .await?;
            }
            cycle::run(round, named).await
        }
        Object::Bucket => cycle::run(round, |name| client.get_bucket(name, StringCodec)).await,
        Object::Map => {
            let named = |name| client.get_map(name, StringCodec, StringCodec);
            cycle::run(round, |name| MapField(named(name), data::new_field())).await
        }
        Object::Queue => cycle::run(round, |name| client.get_queue(name, StringCodec)).await,
        Object::BloomFilter => {
            let named = |name| client.get_bloom_filter(name, LongCodec);
            for name in names {
                named(name).try_init(BLOOM_ITEMS, BLOOM_PROBABILITY).await?;
            }
            cycle::run(round, |name| FilterItems(named(name), Items::new())).await
        }
    }
}

struct LeasedLock(RLock);

impl Lock for LeasedLock {
    async fn around(&self, _: bool, inside: impl Future<Output = ()> + Send) -> Result<()> {
        if !self.0.try_lock_with_lease(WAIT, LEASE).await? {
            return Err("the lock stayed busy".into());
        }
        inside.await;
        Ok(self.0.unlock().await?)
    }
}

struct LockedBucket {
    lock: RLock,
    bucket: RBucket<LongCodec>,
}

impl Lock for LockedBucket {
    async fn around(&self, _: bool, inside: impl Future<Output = ()> + Send) -> Result<()> {
        self.lock.lock().await?;
        let count = self.bucket.get().await?.unwrap_or(0);
        inside.await;
        self.bucket.set(&(count + 1)).await?;
        Ok(self.lock.unlock().await?)
    }
}

impl Lock for RReadWriteLock {
    async fn around(&self, writes: bool, inside: impl Future<Output = ()> + Send) -> Result<()> {
        let side = if writes {
            self.write_lock()
        } else {
            self.read_lock()
        };
        side.around(writes, inside).await
    }
}

impl Lock for RSemaphore {
    async fn around(&self, _: bool, inside: impl Future<Output = ()> + Send) -> Result<()> {
        self.acquire(1).await?;
        inside.await;
        Ok(self.release(1).await?)
    }
}

impl Lock for RPermitExpirableSemaphore {
    async fn around(&self, _: bool, inside: impl Future<Output = ()> + Send) -> Result<()> {
        let id = self.acquire_with_lease(LEASE).await?;
        inside.await;
        Ok(self.release(&id).await?)
    }
}

impl Lock for RRateLimiter {
    async fn around(&self, _: bool, inside: impl Future<Output = ()> + Send) -> Result<()> {
        self.acquire(1).await?;
        inside.await;
        Ok(())
    }
}
