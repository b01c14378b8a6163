//! The count-down latch.

use std::time::Duration;

use crate::backend::{Command, Kind};
use crate::engine::EngineHandle;
use crate::engine::counter::calls::Counter;
use crate::error::Result;

/// Lets processes wait until others have counted down to zero. A latch that does not exist is open.
///
/// ```
/// # #[tokio::main] async fn main() -> ferrisson::Result<()> {
/// # let client = ferrisson::Client::connect("memory://").await?;
/// let ready = client.get_count_down_latch("ready");
/// ready.try_set_count(1).await?;
/// tokio::try_join!(ready.wait(), ready.count_down())?;
/// # Ok(()) }
/// ```
///
/// A waiter reads the count when it is woken, so it can miss a latch that is set again at once. Errors and
/// cancellation are as for [`RSemaphore`](crate::RSemaphore#errors).
#[derive(Clone, Debug)]
pub struct RCountDownLatch(Counter);

impl RCountDownLatch {
    pub(crate) fn new(engine: &EngineHandle, name: &str) -> Self {
        Self(Counter::new(engine, Kind::Latch, name))
    }

    /// The latch's name.
    pub fn name(&self) -> &str {
        self.0.name()
    }

    /// `trySetCount(count)`: closes an open latch, with a count of at least 1. False if it is closed.
    pub async fn try_set_count(&self, count: u32) -> Result<bool> {
        if count == 0 {
            return Err(self.0.invalid("its count must be at least 1"));
        }
        self.0.yes_or_no(Command::TrySet(count)).await
    }

    /// `countDown()`: does nothing to an open latch.
    pub async fn count_down(&self) -> Result<()> {
        self.0.send(Command::Add(-1))?.await.map(drop)
    }

    /// `getCount()`: zero if the latch is open.
    pub async fn get_count(&self) -> Result<u64> {
        let count = self.0.number(Command::Count).await?;
        Ok(count.try_into().unwrap_or(0))
    }

    /// `await()`: waits until the latch is open.
    pub async fn wait(&self) -> Result<()> {
        self.wait_for(Duration::MAX).await.map(drop)
    }

    /// `await(wait, unit)`: false if the latch stays closed for all of `wait`.
    pub async fn wait_for(&self, wait: Duration) -> Result<bool> {
        self.0.take(1, wait).await
    }

    /// `isExists()`: whether the latch is closed.
    pub async fn is_exists(&self) -> Result<bool> {
        Ok(self.0.time_to_live().await?.is_some())
    }

    /// `delete()`: opens the latch and wakes its waiters. False if it was open.
    pub async fn delete(&self) -> Result<bool> {
        self.0.yes_or_no(Command::Delete).await
    }
}
