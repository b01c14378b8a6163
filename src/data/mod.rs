//! The data that ported code keeps under its locks.

/// The methods of everything that has a key.
macro_rules! key_methods {
    () => {
        /// The object's name.
        pub fn name(&self) -> &str {
            &self.handle.name
        }

        /// `isExists()`.
        pub async fn is_exists(&self) -> Result<bool> {
            Ok(self.remain_time_to_live().await?.is_some())
        }

        /// `delete()`: false if it did not exist.
        pub async fn delete(&self) -> Result<bool> {
            self.handle.change(&[command("DEL", [])], is_one).await
        }

        /// `expire(ttl)`: deletes it after 1 ms to 365 days. False if it does not exist.
        pub async fn expire(&self, ttl: Duration) -> Result<bool> {
            let expire = command("PEXPIRE", [self.handle.millis(ttl)?]);
            self.handle.change(&[expire], is_one).await
        }

        /// `clearExpire()`: false if it had no time to live.
        pub async fn clear_expire(&self) -> Result<bool> {
            self.handle.change(&[command("PERSIST", [])], is_one).await
        }

        /// `remainTimeToLive()`: `None` if it does not exist, and `Duration::MAX` if it never expires.
        pub async fn remain_time_to_live(&self) -> Result<Option<Duration>> {
            let millis: i64 = self.handle.read(&[command("PTTL", [])], number).await?;
            Ok((millis >= -1).then(|| crate::backend::time_left(millis)))
        }
    };
}

mod atomic_long;
mod bucket;
pub mod codec;
mod handle;
mod map;
mod replies;
mod topic;

pub use atomic_long::RAtomicLong;
pub use bucket::RBucket;
pub use map::RMap;
pub use topic::{RTopic, TopicStream};
