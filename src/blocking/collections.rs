//! Maps, sets, lists, queues, streams and the Bloom filter.

use std::borrow::Borrow;
use std::ops::{Deref, RangeBounds};
use std::time::Duration;

use super::data::{DataIter, Iter};
use super::executor::wait;
use super::{RCountDownLatch, RLock, RPermitExpirableSemaphore, RReadWriteLock, RSemaphore};
use crate::codec::{Codec, LongCodec};
use crate::{Argument, EntryArgument, PendingEntry, Result, StreamMessage, StreamMessageId};

objects!(RMap<K, V>, RSet<C>, RScoredSortedSet<C>, RList<C>, RDelayedQueue<C>, RBloomFilter<C>, RStream<K, V>);
key_methods!(RMap<K, V>, RSet<C>, RScoredSortedSet<C>, RList<C>, RDelayedQueue<C>, RBloomFilter<C>, RStream<K, V>);

/// Declares a blocking object that also has the methods of another.
macro_rules! extension {
    ($type:ident<$($codec:ident),+>: $base:ident) => {
        #[doc = concat!("The blocking [`crate::", stringify!($type), "`]. It has all the methods of [`", stringify!($base), "`].")]
        #[derive(Clone, Debug)]
        pub struct $type<$($codec),+>(pub(super) crate::$type<$($codec),+>, $base<$($codec),+>);

        impl<$($codec),+> $type<$($codec),+> {
            pub(super) fn new(object: crate::$type<$($codec),+>) -> Self {
                let base = $base(crate::$base::clone(&object));
                Self(object, base)
            }

            /// The async object, whose calls a [batch](super::RBatch) takes.
            pub fn as_async(&self) -> &crate::$type<$($codec),+> {
                &self.0
            }
        }

        impl<$($codec),+> Deref for $type<$($codec),+> {
            type Target = $base<$($codec),+>;

            fn deref(&self) -> &Self::Target {
                &self.1
            }
        }
    };
}

extension!(RMapCache<K, V>: RMap);
extension!(RQueue<C>: RList);

/// Java has a type for each use of a queue.
pub type RDeque<C> = RQueue<C>;

/// Java has a type for each use of a queue.
pub type RBlockingQueue<C> = RQueue<C>;

macro_rules! member_locks {
    ($type:ident<$($codec:ident),+>, $member:ty) => {
        member_locks!($type<$($codec),+>, $member {
            get_lock -> RLock;
            get_fair_lock -> RLock;
            get_read_write_lock -> RReadWriteLock;
            get_semaphore -> RSemaphore;
            get_permit_expirable_semaphore -> RPermitExpirableSemaphore;
            get_count_down_latch -> RCountDownLatch;
        });
    };
    ($type:ident<$($codec:ident),+>, $member:ty { $($method:ident -> $object:ident;)+ }) => {
        impl<$($codec: Codec),+> $type<$($codec),+> {
            $(
                #[doc = concat!("See [`crate::", stringify!($type), "::", stringify!($method), "`].")]
                pub fn $method(&self, key: &$member) -> Result<$object> {
                    self.0.$method(key).map($object)
                }
            )+
        }
    };
}

member_locks!(RMap<K, V>, K::Borrowed);
member_locks!(RSet<C>, C::Borrowed);

forward!(
    RMap < K,
    V > {
        fn get(key: &K::Borrowed) -> Option<V::Value>;
        fn get_all(
            keys: impl IntoIterator<Item: Argument<K::Borrowed>> + Send,
        ) -> Vec<(K::Value, V::Value)>;
        fn contains_key(key: &K::Borrowed) -> bool;
        fn put(key: &K::Borrowed, value: &V::Borrowed) -> Option<V::Value>;
        fn fast_put(key: &K::Borrowed, value: &V::Borrowed) -> bool;
        fn put_if_absent(key: &K::Borrowed, value: &V::Borrowed) -> Option<V::Value>;
        fn fast_put_if_absent(key: &K::Borrowed, value: &V::Borrowed) -> bool;
        fn put_if_exists(key: &K::Borrowed, value: &V::Borrowed) -> Option<V::Value>;
        fn replace(key: &K::Borrowed, expect: &V::Borrowed, update: &V::Borrowed) -> bool;
        fn remove(key: &K::Borrowed) -> Option<V::Value>;
        fn remove_if_equal(key: &K::Borrowed, expect: &V::Borrowed) -> bool;
        fn fast_remove(key: &K::Borrowed) -> bool;
        fn put_all(
            entries: impl IntoIterator<Item: EntryArgument<K::Borrowed, V::Borrowed>> + Send,
        ) -> ();
        fn read_all_entry_set() -> Vec<(K::Value, V::Value)>;
        fn read_all_key_set() -> Vec<K::Value>;
        fn read_all_values() -> Vec<V::Value>;
        fn size() -> u64;
        fn is_empty() -> bool;
    }
);

delegate!(RMap<K, V> {
    fn iter() -> DataIter<(K::Value, V::Value)>, Iter;
    fn keys() -> DataIter<K::Value>, Iter;
    fn values() -> DataIter<V::Value>, Iter;
});

impl<K: Codec, V: Codec<Value: Borrow<V::Borrowed> + Send>> RMap<K, V> {
    forward! {
        @methods RMap
        fn compute(key: &K::Borrowed, function: impl FnMut(Option<V::Value>) -> Option<V::Value> + Send) -> Option<V::Value>;
        fn compute_if_absent(key: &K::Borrowed, function: impl FnMut() -> Option<V::Value> + Send) -> Option<V::Value>;
        fn compute_if_present(key: &K::Borrowed, function: impl FnMut(V::Value) -> Option<V::Value> + Send) -> Option<V::Value>;
    }
}

impl<K: Codec> RMap<K, LongCodec> {
    /// Blocks on [`crate::RMap::add_and_get`].
    pub fn add_and_get(&self, key: &K::Borrowed, amount: i64) -> Result<i64> {
        wait(self.0.add_and_get(key, amount))
    }
}

forward!(
    RMapCache < K,
    V > {
        fn put_with_ttl(key: &K::Borrowed, value: &V::Borrowed, ttl: Duration) -> Option<V::Value>;
        fn put_with_ttl_and_idle(
            key: &K::Borrowed,
            value: &V::Borrowed,
            ttl: Duration,
            idle: Duration,
        ) -> Option<V::Value>;
        fn fast_put_with_ttl(key: &K::Borrowed, value: &V::Borrowed, ttl: Duration) -> bool;
        fn fast_put_with_ttl_and_idle(
            key: &K::Borrowed,
            value: &V::Borrowed,
            ttl: Duration,
            idle: Duration,
        ) -> bool;
        fn put_if_absent_with_ttl(
            key: &K::Borrowed,
            value: &V::Borrowed,
            ttl: Duration,
        ) -> Option<V::Value>;
        fn put_if_absent_with_ttl_and_idle(
            key: &K::Borrowed,
            value: &V::Borrowed,
            ttl: Duration,
            idle: Duration,
        ) -> Option<V::Value>;
        fn put_all_with_ttl(
            entries: impl IntoIterator<Item: EntryArgument<K::Borrowed, V::Borrowed>> + Send,
            ttl: Duration,
        ) -> ();
        fn expire_entry(key: &K::Borrowed, ttl: Duration, idle: Duration) -> bool;
        fn remain_time_to_live_of(key: &K::Borrowed) -> Option<Duration>;
        fn set_max_size(size: u32) -> ();
        fn try_set_max_size(size: u32) -> bool;
    }
);

forward!(RSet<C> {
    fn add(value: &C::Borrowed) -> bool;
    fn add_all(values: impl IntoIterator<Item: Argument<C::Borrowed>> + Send) -> u64;
    fn remove(value: &C::Borrowed) -> bool;
    fn remove_all(values: impl IntoIterator<Item: Argument<C::Borrowed>> + Send) -> u64;
    fn contains(value: &C::Borrowed) -> bool;
    fn random() -> Option<C::Value>;
    fn remove_random() -> Option<C::Value>;
    fn read_all() -> Vec<C::Value>;
    fn size() -> u64;
    fn is_empty() -> bool;
});

delegate!(RSet<C> {
    fn iter() -> DataIter<C::Value>, Iter;
});

forward!(RScoredSortedSet<C> {
    fn add(score: f64, value: &C::Borrowed) -> bool;
    fn try_add(score: f64, value: &C::Borrowed) -> bool;
    fn add_all(entries: impl IntoIterator<Item = (impl Argument<C::Borrowed>, f64)> + Send) -> u64;
    fn add_score(value: &C::Borrowed, amount: f64) -> f64;
    fn get_score(value: &C::Borrowed) -> Option<f64>;
    fn contains(value: &C::Borrowed) -> bool;
    fn rank(value: &C::Borrowed) -> Option<u64>;
    fn rev_rank(value: &C::Borrowed) -> Option<u64>;
    fn remove(value: &C::Borrowed) -> bool;
    fn remove_range_by_rank(from: i64, to: i64) -> u64;
    fn remove_range_by_score(scores: impl RangeBounds<f64> + Send) -> u64;
    fn first() -> Option<C::Value>;
    fn last() -> Option<C::Value>;
    fn poll_first() -> Option<C::Value>;
    fn poll_last() -> Option<C::Value>;
    fn value_range(from: i64, to: i64) -> Vec<C::Value>;
    fn value_range_reversed(from: i64, to: i64) -> Vec<C::Value>;
    fn value_range_by_score(scores: impl RangeBounds<f64> + Send, offset: usize, count: usize) -> Vec<C::Value>;
    fn entry_range(from: i64, to: i64) -> Vec<(C::Value, f64)>;
    fn entry_range_reversed(from: i64, to: i64) -> Vec<(C::Value, f64)>;
    fn entry_range_by_score(scores: impl RangeBounds<f64> + Send, offset: usize, count: usize) -> Vec<(C::Value, f64)>;
    fn read_all() -> Vec<C::Value>;
    fn count(scores: impl RangeBounds<f64> + Send) -> u64;
    fn size() -> u64;
    fn is_empty() -> bool;
});

delegate!(RScoredSortedSet<C> {
    fn iter() -> DataIter<(C::Value, f64)>, Iter;
});

forward!(RList<C> {
    fn add(value: &C::Borrowed) -> ();
    fn add_all(values: impl IntoIterator<Item: Argument<C::Borrowed>> + Send) -> ();
    fn get(index: i64) -> Option<C::Value>;
    fn set(index: i64, value: &C::Borrowed) -> ();
    fn remove(value: &C::Borrowed) -> bool;
    fn index_of(value: &C::Borrowed) -> Option<u64>;
    fn contains(value: &C::Borrowed) -> bool;
    fn range(from: i64, to: i64) -> Vec<C::Value>;
    fn read_all() -> Vec<C::Value>;
    fn trim(from: i64, to: i64) -> ();
    fn size() -> u64;
    fn is_empty() -> bool;
});

delegate!(RList<C> {
    fn iter() -> DataIter<C::Value>, Iter;
});

forward!(RQueue<C> {
    fn offer(value: &C::Borrowed) -> ();
    fn offer_first(value: &C::Borrowed) -> ();
    fn peek() -> Option<C::Value>;
    fn peek_last() -> Option<C::Value>;
    fn poll() -> Option<C::Value>;
    fn poll_last() -> Option<C::Value>;
    fn poll_for(wait: Duration) -> Option<C::Value>;
    fn poll_last_for(wait: Duration) -> Option<C::Value>;
    fn take() -> C::Value;
    fn take_last() -> C::Value;
});

delegate!(RQueue<C> {
    fn stream() -> DataIter<C::Value>, Iter;
});

forward!(RDelayedQueue<C> {
    fn offer(value: &C::Borrowed, delay: Duration) -> ();
    fn remove(value: &C::Borrowed) -> bool;
    fn contains(value: &C::Borrowed) -> bool;
    fn size() -> u64;
    fn is_empty() -> bool;
});

delegate!(RDelayedQueue<C> {
    fn destroy() -> ();
});

forward!(RBloomFilter<C> {
    fn try_init(expected_insertions: u64, false_probability: f64) -> bool;
    fn add(item: &C::Borrowed) -> bool;
    fn add_all(items: impl IntoIterator<Item: Argument<C::Borrowed>> + Send) -> u64;
    fn contains(item: &C::Borrowed) -> bool;
    fn contains_all(items: impl IntoIterator<Item: Argument<C::Borrowed>> + Send) -> u64;
    fn count() -> u64;
    fn get_size() -> u64;
    fn get_hash_iterations() -> u32;
});

type Messages<K, V> = Vec<StreamMessage<<K as Codec>::Value, <V as Codec>::Value>>;

forward!(
    RStream < K,
    V > {
        fn add(
            fields: impl IntoIterator<Item: EntryArgument<K::Borrowed, V::Borrowed>> + Send,
        ) -> StreamMessageId;
        fn add_with_id(
            id: StreamMessageId,
            fields: impl IntoIterator<Item: EntryArgument<K::Borrowed, V::Borrowed>> + Send,
        ) -> ();
        fn add_and_trim(
            fields: impl IntoIterator<Item: EntryArgument<K::Borrowed, V::Borrowed>> + Send,
            size: u32,
        ) -> StreamMessageId;
        fn trim(size: u32) -> u64;
        fn trim_non_strict(size: u32) -> u64;
        fn remove(ids: impl IntoIterator<Item = StreamMessageId> + Send) -> u64;
        fn size() -> u64;
        fn range(count: u32, first: StreamMessageId, last: StreamMessageId) -> Messages<K, V>;
        fn range_reversed(
            count: u32,
            last: StreamMessageId,
            first: StreamMessageId,
        ) -> Messages<K, V>;
        fn read(after: StreamMessageId, count: u32) -> Messages<K, V>;
        fn read_for(after: StreamMessageId, count: u32, wait: Duration) -> Messages<K, V>;
        fn create_group(group: &str) -> bool;
        fn create_group_after(group: &str, after: StreamMessageId) -> bool;
        fn remove_group(group: &str) -> bool;
        fn remove_consumer(group: &str, consumer: &str) -> u64;
        fn read_group(group: &str, consumer: &str, count: u32) -> Messages<K, V>;
        fn read_group_for(
            group: &str,
            consumer: &str,
            count: u32,
            wait: Duration,
        ) -> Messages<K, V>;
        fn read_pending(
            group: &str,
            consumer: &str,
            after: StreamMessageId,
            count: u32,
        ) -> Messages<K, V>;
        fn ack(group: &str, ids: impl IntoIterator<Item = StreamMessageId> + Send) -> u64;
        fn list_pending(
            group: &str,
            first: StreamMessageId,
            last: StreamMessageId,
            count: u32,
        ) -> Vec<PendingEntry>;
        fn claim(
            group: &str,
            consumer: &str,
            idle: Duration,
            ids: impl IntoIterator<Item = StreamMessageId> + Send,
        ) -> Messages<K, V>;
        fn auto_claim(group: &str, consumer: &str, idle: Duration, count: u32) -> Messages<K, V>;
    }
);
