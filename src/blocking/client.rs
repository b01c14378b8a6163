//! The entry point.

use super::executor::{start, wait};
use super::{
    RCountDownLatch, RLock, RPermitExpirableSemaphore, RRateLimiter, RReadWriteLock, RSemaphore,
};
use crate::{Config, MemoryControl, RedLock, Result};

/// The blocking [`crate::Client`].
#[derive(Clone, Debug)]
pub struct Client(crate::Client);

macro_rules! getters {
    ($($method:ident -> $object:ident;)+) => {
        $(
            #[doc = concat!("See [`crate::Client::", stringify!($method), "`].")]
            pub fn $method(&self, name: impl AsRef<str>) -> $object {
                $object(self.0.$method(name))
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
        get_lock -> RLock;
        get_fenced_lock -> RLock;
        get_fair_lock -> RLock;
        get_non_reentrant_lock -> RLock;
        get_read_write_lock -> RReadWriteLock;
        get_semaphore -> RSemaphore;
        get_permit_expirable_semaphore -> RPermitExpirableSemaphore;
        get_count_down_latch -> RCountDownLatch;
        get_rate_limiter -> RRateLimiter;
    }

    /// See [`crate::Client::get_multi_lock`].
    pub fn get_multi_lock(&self, locks: impl IntoIterator<Item = RLock>) -> RLock {
        RLock(self.0.get_multi_lock(locks.into_iter().map(|lock| lock.0)))
    }

    /// Blocks on [`crate::Client::shutdown`].
    pub fn shutdown(&self) {
        wait(self.0.shutdown());
    }
}

delegate!(Client {
    fn id() -> &str;
    fn held_locks() -> Vec<String>;
    fn memory() -> Option<MemoryControl>;
});

forward!(Client {
    fn ping() -> ();
});
