//! The entry point.

use super::executor::{start, wait};
use super::{
    RAtomicDouble, RAtomicLong, RBatch, RBloomFilter, RBucket, RCountDownLatch, RDelayedQueue,
    RKeys, RList, RLock, RMap, RMapCache, RPatternTopic, RPermitExpirableSemaphore, RQueue,
    RRateLimiter, RReadWriteLock, RScoredSortedSet, RScript, RSemaphore, RSet, RStream, RTopic,
};
use crate::codec::Codec;
use crate::{Argument, Config, LockStatus, MemoryControl, RedLock, Result};

/// The blocking [`crate::Client`].
#[derive(Clone, Debug)]
pub struct Client(pub(super) crate::Client);

macro_rules! getters {
    ($($method:ident($($argument:ident: $codec:ident),*) -> $object:ty = $wrap:path;)+) => {
        $(
            #[doc = concat!("See [`crate::Client::", stringify!($method), "`].")]
            pub fn $method<$($codec: Codec + 'static),*>(&self, name: impl AsRef<str>, $($argument: $codec),*) -> $object {
                $wrap(self.0.$method(name, $($argument),*))
            }
        )+
    };
}

impl Client {
    /// Blocks on [`crate::Client::connect`].
    pub fn connect(url: impl AsRef<str>) -> Result<Self> {
        Self::with_config(Config::new(url))
    }

    /// Blocks on [`crate::Client::with_config`].
    pub fn with_config(config: Config) -> Result<Self> {
        start()?;
        wait(crate::Client::with_config(config)).map(Self)
    }

    /// Blocks on [`RedLock::with_configs`].
    pub fn red_lock(configs: impl IntoIterator<Item = Config>) -> Result<Self> {
        start()?;
        let configs: Vec<Config> = configs.into_iter().collect();
        wait(RedLock::with_configs(configs)).map(Self)
    }

    getters! {
        get_lock() -> RLock = RLock;
        get_fenced_lock() -> RLock = RLock;
        get_fair_lock() -> RLock = RLock;
        get_non_reentrant_lock() -> RLock = RLock;
        get_non_reentrant_fair_lock() -> RLock = RLock;
        get_spin_lock() -> RLock = RLock;
        get_read_write_lock() -> RReadWriteLock = RReadWriteLock;
        get_semaphore() -> RSemaphore = RSemaphore;
        get_permit_expirable_semaphore() -> RPermitExpirableSemaphore = RPermitExpirableSemaphore;
        get_count_down_latch() -> RCountDownLatch = RCountDownLatch;
        get_rate_limiter() -> RRateLimiter = RRateLimiter;
        get_bucket(codec: C) -> RBucket<C> = RBucket;
        get_atomic_long() -> RAtomicLong = RAtomicLong;
        get_atomic_double() -> RAtomicDouble = RAtomicDouble;
        get_map(keys: K, values: V) -> RMap<K, V> = RMap;
        get_map_cache(keys: K, values: V) -> RMapCache<K, V> = RMapCache::new;
        get_set(codec: C) -> RSet<C> = RSet;
        get_scored_sorted_set(codec: C) -> RScoredSortedSet<C> = RScoredSortedSet;
        get_list(codec: C) -> RList<C> = RList;
        get_queue(codec: C) -> RQueue<C> = RQueue::new;
        get_deque(codec: C) -> RQueue<C> = RQueue::new;
        get_blocking_queue(codec: C) -> RQueue<C> = RQueue::new;
        get_bloom_filter(codec: C) -> RBloomFilter<C> = RBloomFilter;
        get_stream(keys: K, values: V) -> RStream<K, V> = RStream;
        get_topic(codec: C) -> RTopic<C> = RTopic;
        get_pattern_topic(codec: C) -> RPatternTopic<C> = RPatternTopic;
    }

    /// See [`crate::Client::get_multi_lock`].
    pub fn get_multi_lock(&self, locks: impl IntoIterator<Item = RLock>) -> RLock {
        RLock(self.0.get_multi_lock(locks.into_iter().map(|lock| lock.0)))
    }

    /// See [`crate::Client::get_group_lock`].
    pub fn get_group_lock<C: Codec>(
        &self,
        group: impl AsRef<str>,
        codec: C,
        values: impl IntoIterator<Item: Argument<C::Borrowed>>,
    ) -> Result<RLock> {
        self.0.get_group_lock(group, codec, values).map(RLock)
    }

    /// See [`crate::Client::get_delayed_queue`].
    pub fn get_delayed_queue<C: Codec>(&self, queue: &RQueue<C>) -> RDelayedQueue<C> {
        RDelayedQueue(self.0.get_delayed_queue(&queue.0))
    }

    /// See [`crate::Client::create_batch`].
    pub fn create_batch<'a>(&self) -> RBatch<'a> {
        RBatch(self.0.create_batch())
    }

    /// Blocks on [`crate::Client::shutdown`].
    pub fn shutdown(&self) {
        wait(self.0.shutdown());
    }
}

delegate!(Client {
    fn get_keys() -> RKeys, RKeys;
    fn get_script() -> RScript, RScript;
    fn id() -> &str;
    fn url() -> &str;
    fn held_locks() -> Vec<String>;
    fn memory() -> Option<MemoryControl>;
});

forward!(Client {
    fn ping() -> ();
    fn lock_status(name: impl AsRef<str> + Send) -> LockStatus;
    fn list_locks(pattern: impl AsRef<str> + Send) -> Vec<LockStatus>;
    fn diagnose() -> Vec<crate::Finding>;
});
