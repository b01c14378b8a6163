//! The locks and synchronizers for code that has no runtime.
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
//! Calls work in `spawn_blocking`, whose threads are reused, so use guards or `with_lock` there. In async code
//! they block the thread and do not panic. All blocking clients of a process share one thread for their I/O.

/// Adds methods that block on those of the same name in the async type.
macro_rules! forward {
    ($type:ident { $(fn $method:ident($($name:ident: $argument:ty),*) -> $value:ty $(, $wrap:expr)?;)+ }) => {
        impl $type {
            $(
                #[doc = concat!("Blocks on [`crate::", stringify!($type), "::", stringify!($method), "`].")]
                pub fn $method(&self, $($name: $argument),*) -> crate::Result<$value> {
                    super::executor::wait(self.0.$method($($name),*))$(.map($wrap))?
                }
            )+
        }
    };
}

/// Adds methods that call those of the same name in the async type, which do not wait.
macro_rules! delegate {
    ($type:ident { $(fn $method:ident() -> $value:ty $(, $wrap:expr)?;)+ }) => {
        impl $type {
            $(
                #[doc = concat!("See [`crate::", stringify!($type), "::", stringify!($method), "`].")]
                pub fn $method(&self) -> $value {
                    $($wrap)?(self.0.$method())
                }
            )+
        }
    };
}

mod client;
mod executor;
mod lock;
mod sync;

pub use client::Client;
pub use lock::{LockGuard, RLock, RReadWriteLock};
pub use sync::{
    PermitGuard, RCountDownLatch, RPermitExpirableSemaphore, RRateLimiter, RSemaphore,
    SemaphoreGuard,
};
