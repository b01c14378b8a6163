//! The getters of data objects.

use super::Client;
use crate::data::codec::Codec;
use crate::data::{
    DuplicateGuard, RAtomicDouble, RAtomicLong, RBatch, RBlockingQueue, RBloomFilter, RBucket,
    RDelayedQueue, RDeque, RKeys, RList, RMap, RMapCache, RPatternTopic, RQueue, RScoredSortedSet,
    RScript, RSet, RStream, RTopic,
};

/// # Data objects
///
/// They exist on Redis and `memory://`.
impl Client {
    /// `getBucket(name, codec)`.
    pub fn get_bucket<C: Codec>(&self, name: impl AsRef<str>, codec: C) -> RBucket<C> {
        RBucket::new(&self.data, name.as_ref(), codec)
    }

    /// `getAtomicLong(name)`.
    pub fn get_atomic_long(&self, name: impl AsRef<str>) -> RAtomicLong {
        RAtomicLong::new(&self.data, name.as_ref())
    }

    /// `getAtomicDouble(name)`.
    pub fn get_atomic_double(&self, name: impl AsRef<str>) -> RAtomicDouble {
        RAtomicDouble::new(&self.data, name.as_ref())
    }

    /// `getMap(name, new CompositeCodec(keys, values))`.
    pub fn get_map<K: Codec, V: Codec>(
        &self,
        name: impl AsRef<str>,
        keys: K,
        values: V,
    ) -> RMap<K, V> {
        RMap::new(&self.data, name.as_ref(), keys, values)
    }

    /// `getMapCache(name, new CompositeCodec(keys, values))`. It starts the removal of expired entries in the background.
    pub fn get_map_cache<K: Codec, V: Codec>(
        &self,
        name: impl AsRef<str>,
        keys: K,
        values: V,
    ) -> RMapCache<K, V> {
        RMapCache::new(&self.data, name.as_ref(), keys, values)
    }

    /// `getSet(name, codec)`.
    pub fn get_set<C: Codec>(&self, name: impl AsRef<str>, codec: C) -> RSet<C> {
        RSet::new(&self.data, name.as_ref(), codec)
    }

    /// `getScoredSortedSet(name, codec)`.
    pub fn get_scored_sorted_set<C: Codec>(
        &self,
        name: impl AsRef<str>,
        codec: C,
    ) -> RScoredSortedSet<C> {
        RScoredSortedSet::new(&self.data, name.as_ref(), codec)
    }

    /// `getList(name, codec)`.
    pub fn get_list<C: Codec>(&self, name: impl AsRef<str>, codec: C) -> RList<C> {
        RList::new(&self.data, name.as_ref(), codec)
    }

    /// `getQueue(name, codec)`.
    pub fn get_queue<C: Codec>(&self, name: impl AsRef<str>, codec: C) -> RQueue<C> {
        RQueue::new(&self.data, name.as_ref(), codec)
    }

    /// `getDeque(name, codec)`, which is the same as [`get_queue`](Self::get_queue).
    pub fn get_deque<C: Codec>(&self, name: impl AsRef<str>, codec: C) -> RDeque<C> {
        self.get_queue(name, codec)
    }

    /// `getBlockingQueue(name, codec)` and `getBlockingDeque`, which are the same as [`get_queue`](Self::get_queue).
    pub fn get_blocking_queue<C: Codec>(
        &self,
        name: impl AsRef<str>,
        codec: C,
    ) -> RBlockingQueue<C> {
        self.get_queue(name, codec)
    }

    /// `getDelayedQueue(queue)`. From now on this client moves items to `queue` when they are due, in the background.
    pub fn get_delayed_queue<C: Codec>(&self, queue: &RQueue<C>) -> RDelayedQueue<C> {
        RDelayedQueue::new(&self.data, queue)
    }

    /// `getBloomFilter(name, codec)`.
    pub fn get_bloom_filter<C: Codec>(&self, name: impl AsRef<str>, codec: C) -> RBloomFilter<C> {
        RBloomFilter::new(&self.data, name.as_ref(), codec)
    }

    /// `getStream(name, new CompositeCodec(keys, values))`. The codecs are for the names and the values of fields.
    pub fn get_stream<K: Codec, V: Codec>(
        &self,
        name: impl AsRef<str>,
        keys: K,
        values: V,
    ) -> RStream<K, V> {
        RStream::new(&self.data, name.as_ref(), keys, values)
    }

    /// `getTopic(name, codec)`.
    pub fn get_topic<C: Codec>(&self, name: impl AsRef<str>, codec: C) -> RTopic<C> {
        RTopic::new(&self.data, name.as_ref(), codec)
    }

    /// `getPatternTopic(pattern, codec)`.
    pub fn get_pattern_topic<C: Codec + 'static>(
        &self,
        pattern: impl AsRef<str>,
        codec: C,
    ) -> RPatternTopic<C> {
        RPatternTopic::new(&self.data, pattern.as_ref(), codec)
    }

    /// A guard against the repeats of the request that has this name.
    pub fn get_duplicate_guard(&self, name: impl AsRef<str>) -> DuplicateGuard {
        DuplicateGuard::new(&self.data, name.as_ref())
    }

    /// `getKeys()`.
    pub fn get_keys(&self) -> RKeys {
        RKeys::new(&self.data)
    }

    /// `getScript(StringCodec.INSTANCE)`.
    pub fn get_script(&self) -> RScript {
        RScript::new(&self.data)
    }

    /// `createBatch()`.
    pub fn create_batch<'a>(&self) -> RBatch<'a> {
        RBatch::new()
    }
}
