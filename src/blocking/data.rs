//! The data objects other than collections.

use std::time::Duration;

use futures_util::{Stream, StreamExt};

use super::executor::wait;
use crate::{BatchResult, RedisValue, Result, TopicStream};

/// Declares blocking objects, each with the type parameters of its async one.
macro_rules! objects {
    ($($type:ident $(<$($codec:ident),+>)?),+) => {
        $(
            #[doc = concat!("The blocking [`crate::", stringify!($type), "`].")]
            #[derive(Clone, Debug)]
            pub struct $type$(<$($codec),+>)?(pub(super) crate::$type$(<$($codec),+>)?);

            impl$(<$($codec),+>)? $type$(<$($codec),+>)? {
                /// The async object, whose calls a [batch](super::RBatch) takes.
                pub fn as_async(&self) -> &crate::$type$(<$($codec),+>)? {
                    &self.0
                }
            }
        )+
    };
}

/// Adds the methods of everything that has a key.
macro_rules! key_methods {
    ($($type:ident $(<$($codec:ident),+>)?),+) => {
        $(
            delegate!($type$(<$($codec),+>)? {
                fn name() -> &str;
            });

            forward!($type$(<$($codec),+>)? {
                fn is_exists() -> bool;
                fn delete() -> bool;
                fn expire(ttl: Duration) -> bool;
                fn expire_at(time: std::time::SystemTime) -> bool;
                fn expire_if_set(ttl: Duration) -> bool;
                fn expire_if_not_set(ttl: Duration) -> bool;
                fn expire_if_greater(ttl: Duration) -> bool;
                fn expire_if_less(ttl: Duration) -> bool;
                fn clear_expire() -> bool;
                fn remain_time_to_live() -> Option<Duration>;
            });
        )+
    };
}

objects!(
    RBucket<C>,
    RAtomicLong,
    RAtomicDouble,
    RTopic<C>,
    RPatternTopic<C>,
    RKeys,
    RScript
);
key_methods!(RBucket<C>, RAtomicLong, RAtomicDouble);

/// The items of a stream, as an iterator that blocks.
#[derive(Debug)]
pub struct Iter<S>(pub(super) S);

/// The blocking [`crate::DataStream`].
pub type DataIter<T> = Iter<crate::DataStream<T>>;

impl<S: Stream<Item: Send> + Send + Unpin> Iterator for Iter<S> {
    type Item = S::Item;

    fn next(&mut self) -> Option<S::Item> {
        wait(self.0.next())
    }
}

forward!(RBucket<C> {
    fn get() -> Option<C::Value>;
    fn set(value: &C::Borrowed) -> ();
    fn set_with_ttl(value: &C::Borrowed, ttl: Duration) -> ();
    fn set_and_keep_ttl(value: &C::Borrowed) -> ();
    fn set_if_absent(value: &C::Borrowed) -> bool;
    fn set_if_absent_with_ttl(value: &C::Borrowed, ttl: Duration) -> bool;
    fn set_if_exists(value: &C::Borrowed) -> bool;
    fn get_and_set(value: &C::Borrowed) -> Option<C::Value>;
    fn get_and_delete() -> Option<C::Value>;
    fn compare_and_set(expect: Option<&C::Borrowed>, update: Option<&C::Borrowed>) -> bool;
    fn get_fenced(token: u64) -> Option<C::Value>;
    fn set_fenced(value: &C::Borrowed, token: u64) -> ();
});

macro_rules! numbers {
    ($($type:ident $number:ty),+) => {
        $(forward!($type {
            fn get() -> $number;
            fn set(value: $number) -> ();
            fn get_and_set(value: $number) -> $number;
            fn get_and_delete() -> $number;
            fn compare_and_set(expect: $number, update: $number) -> bool;
            fn add_and_get(amount: $number) -> $number;
            fn get_and_add(amount: $number) -> $number;
            fn increment_and_get() -> $number;
            fn decrement_and_get() -> $number;
        });)+
    };
}

numbers!(RAtomicLong i64, RAtomicDouble f64);

forward!(RAtomicLong {
    fn get_and_increment() -> i64;
    fn get_and_decrement() -> i64;
});

delegate!(RTopic<C> {
    fn name() -> &str;
});

forward!(RTopic<C> {
    fn publish(message: &C::Borrowed) -> u64;
    fn subscribe() -> Iter<TopicStream<C>>, Iter;
});

forward!(RPatternTopic<C> {
    fn subscribe() -> DataIter<(String, C::Value)>, Iter;
});

delegate!(RKeys {
    fn get_keys_by_pattern(pattern: impl AsRef<str>) -> DataIter<String>, Iter;
});

forward!(RKeys {
    fn delete_by_pattern(pattern: impl AsRef<str> + Send) -> u64;
    fn delete(names: impl IntoIterator<Item: AsRef<str>> + Send) -> u64;
    fn count_exists(names: impl IntoIterator<Item: AsRef<str>> + Send) -> u64;
});

forward!(RScript {
    fn eval(
        script: &str,
        keys: impl IntoIterator<Item: AsRef<str>> + Send,
        arguments: impl IntoIterator<Item: AsRef<[u8]>> + Send
    ) -> RedisValue;
});

/// The blocking [`crate::RBatch`]. It takes the calls of async objects, such as `bucket.as_async().get()`.
#[derive(Debug)]
#[must_use = "it sends nothing until `execute`"]
pub struct RBatch<'a>(pub(super) crate::RBatch<'a>);

impl<'a> RBatch<'a> {
    /// See [`crate::RBatch::add`].
    pub fn add<T: Send + 'a>(
        &mut self,
        call: impl Future<Output = Result<T>> + Send + 'a,
    ) -> BatchResult<T> {
        self.0.add(call)
    }

    /// Blocks on [`crate::RBatch::execute`].
    pub fn execute(self) -> Result<()> {
        wait(self.0.execute())
    }
}
