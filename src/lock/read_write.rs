//! The handle of a read/write lock.

use super::rlock::RLock;
use crate::backend::Kind;
use crate::engine::EngineHandle;

/// A lock for many readers or one writer. Each side is an [`RLock`].
///
/// ```
/// # #[tokio::main] async fn main() -> ferrisson::Result<()> {
/// # let client = ferrisson::Client::connect("memory://").await?;
/// let prices = client.get_read_write_lock("prices");
/// let one = prices.read_lock().acquire().await?;
/// let two = prices.read_lock().acquire().await?;
/// assert!(!prices.write_lock().try_lock().await?);
/// # Ok(()) }
/// ```
///
/// A writer that waits keeps new readers out, and a write release admits all the readers that wait (on
/// ZooKeeper, those that came before the next writer).
///
/// With plain calls and blocks, the writer may also take the read lock, and keep it when it unlocks the
/// write lock. A reader cannot get the write lock: a try is `false` at once, and a wait with no limit is
/// [`WouldDeadlock`](crate::Error::WouldDeadlock).
/// Guards are owners of their own, and wait for each other as tokio's do.
#[derive(Clone, Debug)]
pub struct RReadWriteLock {
    read: RLock,
    write: RLock,
}

impl RReadWriteLock {
    pub(crate) fn new(engine: &EngineHandle, name: &str) -> Self {
        let side = |kind| RLock::new(engine, kind, name);
        Self {
            read: side(Kind::Read),
            write: side(Kind::Write),
        }
    }

    /// The lock's name.
    pub fn name(&self) -> &str {
        self.write.name()
    }

    /// `readLock()`: the side that owners share.
    pub fn read_lock(&self) -> RLock {
        self.read.clone()
    }

    /// `writeLock()`: the side that excludes all other owners.
    pub fn write_lock(&self) -> RLock {
        self.write.clone()
    }
}
