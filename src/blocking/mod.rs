//! The locks, synchronizers and data objects for code that has no runtime.
//!
//! ```
//! let client = ferrisson::blocking::Client::connect("memory://")?;
//! let lock = client.get_lock("orders");
//! lock.with_lock(|| println!("only one of us is here"))?;
//!
//! lock.lock()?;
//! lock.unlock()?;
//! # Ok::<(), ferrisson::Error>(())
//! ```
//!
//! Each method blocks on the async one of its name. The owner of the plain calls is the thread, as in Java.
//! When a thread exits, what it still holds without a lease is released.
//!
//! Calls work in `spawn_blocking`, whose threads are reused, so use guards, `with_lock` or [`scope`] there. In async code
//! they block the thread and do not panic. All blocking clients of a process share one thread for their I/O.

/// Adds methods that block on those of the same name in the async type. Its type parameters are codecs.
macro_rules! forward {
    (@methods $type:ident $(fn $method:ident($($name:ident: $argument:ty),* $(,)?) -> $value:ty $(, $wrap:expr)?;)+) => {
        $(
            #[doc = concat!("Blocks on [`crate::", stringify!($type), "::", stringify!($method), "`].")]
            pub fn $method(&self, $($name: $argument),*) -> crate::Result<$value> {
                super::executor::wait(self.0.$method($($name),*))$(.map($wrap))?
            }
        )+
    };
    ($type:ident $(<$($codec:ident),+>)? { $($methods:tt)+ }) => {
        impl$(<$($codec: crate::codec::Codec<Value: Send> + 'static),+>)? $type$(<$($codec),+>)? {
            forward!(@methods $type $($methods)+);
        }
    };
}

/// Adds methods that call those of the same name in the async type, which do not wait.
macro_rules! delegate {
    ($type:ident $(<$($codec:ident),+>)? { $(fn $method:ident($($name:ident: $argument:ty),* $(,)?) -> $value:ty $(, $wrap:expr)?;)+ }) => {
        impl$(<$($codec: crate::codec::Codec + 'static),+>)? $type$(<$($codec),+>)? {
            $(
                #[doc = concat!("See [`crate::", stringify!($type), "::", stringify!($method), "`].")]
                pub fn $method(&self, $($name: $argument),*) -> $value {
                    $($wrap)?(self.0.$method($($name),*))
                }
            )+
        }
    };
}

#[macro_use]
mod data;

mod client;
mod collections;
mod executor;
mod idioms;
mod lock;
mod redlock;
mod sync;

pub use client::Client;
pub use collections::{
    RBlockingQueue, RBloomFilter, RDelayedQueue, RDeque, RList, RMap, RMapCache, RQueue,
    RScoredSortedSet, RSet, RStream,
};
pub use data::{
    DataIter, Iter, RAtomicDouble, RAtomicLong, RBatch, RBucket, RKeys, RPatternTopic, RScript,
    RTopic,
};
pub use executor::scope;
pub use idioms::{DuplicateGuard, LeaderElection, Leadership, Mark};
pub use lock::{LockGuard, RLock, RReadWriteLock};
pub use redlock::RedLock;
pub use sync::{
    PermitGuard, RCountDownLatch, RPermitExpirableSemaphore, RRateLimiter, RSemaphore,
    SemaphoreGuard,
};
