//! What the data objects and the synchronizers share about the time to live of a whole object.

use std::time::{Duration, SystemTime};

/// About 140,000 years. A deadline is then exact in Lua, and as a score.
const LONGEST_TIME: Duration = Duration::from_millis(1 << 52);

/// The public methods, for a type whose field `$inner` has `expire`, `expire_at`, `clear_expire` and `time_to_live`.
macro_rules! expiry_methods {
    ($inner:tt) => {
        /// `isExists()`.
        pub async fn is_exists(&self) -> Result<bool> {
            Ok(self.remain_time_to_live().await?.is_some())
        }

        /// `expire(ttl)`: deletes it after 1 ms or more. False if it does not exist.
        pub async fn expire(&self, ttl: std::time::Duration) -> Result<bool> {
            self.$inner.expire(ttl, crate::backend::When::Always).await
        }

        /// `expire(instant)`: deletes it when the server's clock shows this time. False if it does not exist.
        pub async fn expire_at(&self, time: std::time::SystemTime) -> Result<bool> {
            self.$inner.expire_at(time).await
        }

        /// `expireIfSet(ttl)`: false unless it has a time to live.
        pub async fn expire_if_set(&self, ttl: std::time::Duration) -> Result<bool> {
            self.$inner.expire(ttl, crate::backend::When::Set).await
        }

        /// `expireIfNotSet(ttl)`: false unless it exists with no time to live.
        pub async fn expire_if_not_set(&self, ttl: std::time::Duration) -> Result<bool> {
            self.$inner.expire(ttl, crate::backend::When::NotSet).await
        }

        /// `expireIfGreater(ttl)`: false unless that makes it live longer.
        pub async fn expire_if_greater(&self, ttl: std::time::Duration) -> Result<bool> {
            self.$inner.expire(ttl, crate::backend::When::Greater).await
        }

        /// `expireIfLess(ttl)`: false unless that makes it expire sooner.
        pub async fn expire_if_less(&self, ttl: std::time::Duration) -> Result<bool> {
            self.$inner.expire(ttl, crate::backend::When::Less).await
        }

        /// `clearExpire()`: false if it had no time to live.
        pub async fn clear_expire(&self) -> Result<bool> {
            self.$inner.clear_expire().await
        }

        /// `remainTimeToLive()`: `None` if it does not exist, and `Duration::MAX` if it never expires.
        pub async fn remain_time_to_live(&self) -> Result<Option<std::time::Duration>> {
            self.$inner.time_to_live().await
        }
    };
}

/// A time as an argument. `what` names it in the error.
pub(crate) fn checked_millis(
    what: &str,
    time: Duration,
    shortest: Duration,
) -> Result<u64, String> {
    if !(shortest..=LONGEST_TIME).contains(&time) {
        return Err(format!(
            "{what} must be between {shortest:?} and 140,000 years, not {time:?}"
        ));
    }
    Ok(time.as_millis() as u64)
}

pub(crate) fn ttl_millis(ttl: Duration) -> Result<u64, String> {
    checked_millis("a time to live", ttl, Duration::from_millis(1))
}

pub(crate) fn millis_since_1970(time: SystemTime) -> Result<u64, String> {
    let since = time.duration_since(SystemTime::UNIX_EPOCH);
    checked_millis(
        "the time since 1970",
        since.unwrap_or_default(),
        Duration::ZERO,
    )
}
