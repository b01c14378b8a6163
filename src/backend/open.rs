//! From a URL's target to its backend.

use super::Backend;
use super::memory::{MemoryBackend, MemoryControl};
#[cfg(feature = "mysql")]
use super::mysql::MysqlBackend;
use super::redis::RedisBackend;
#[cfg(feature = "zookeeper")]
use super::zookeeper::ZooKeeperBackend;
use crate::config::{Target, Timing};
use crate::error::Result;
use crate::runtime::{BackgroundRuntime, Recheck};

/// Only a client that does no I/O can do without a thread.
pub(crate) fn background_for<'a>(
    targets: impl IntoIterator<Item = &'a Target>,
) -> Result<BackgroundRuntime> {
    let mut targets = targets.into_iter();
    if targets.all(|target| matches!(target, Target::Memory(_))) {
        return Ok(BackgroundRuntime::borrowed());
    }
    BackgroundRuntime::on_own_thread()
}

/// Does no I/O: a backend connects at its first request.
pub(crate) fn open(
    target: Target,
    client_id: &str,
    timing: &Timing,
    background: &BackgroundRuntime,
    recheck: &Recheck,
) -> (Box<dyn Backend>, Option<MemoryControl>) {
    let (background, recheck) = (background.clone(), recheck.clone());
    let backend: Box<dyn Backend> = match target {
        Target::Memory(name) => {
            let backend = MemoryBackend::open(name.as_deref(), client_id, background);
            let control = backend.control();
            return (Box::new(backend), Some(control));
        }
        #[cfg(feature = "mysql")]
        Target::Mysql(target) => Box::new(MysqlBackend::new(
            target, client_id, timing, background, recheck,
        )),
        Target::Redis(target) => Box::new(RedisBackend::new(
            target, client_id, timing, background, recheck,
        )),
        #[cfg(feature = "zookeeper")]
        Target::ZooKeeper(target) => {
            Box::new(ZooKeeperBackend::new(target, timing, background, recheck))
        }
    };
    (backend, None)
}
