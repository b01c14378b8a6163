//! The rate limiter.

use std::time::Duration;

use crate::backend::{Command, Kind, Rate, RateType};
use crate::config::checked_term;
use crate::engine::EngineHandle;
use crate::engine::counter::calls::Counter;
use crate::error::Result;

/// Gives out at most so many permits in any interval of a set length, in all processes or in each client.
///
/// ```
/// use std::time::Duration;
///
/// # #[tokio::main] async fn main() -> ferrisson::Result<()> {
/// # let client = ferrisson::Client::connect("memory://").await?;
/// let mails = client.get_rate_limiter("mails");
/// mails.try_set_rate(ferrisson::RateType::Overall, 10, Duration::from_secs(60)).await?;
///
/// mails.acquire(10).await?;
/// assert!(!mails.try_acquire(1, Duration::ZERO).await?);
/// # Ok(()) }
/// ```
///
/// To ask before a rate is set, or for more than the rate, is
/// [`InvalidArgument`](crate::Error::InvalidArgument). Other errors and cancellation are as for
/// [`RSemaphore`](crate::RSemaphore#errors).
#[derive(Clone, Debug)]
pub struct RRateLimiter(Counter);

/// The settings of an [`RRateLimiter`].
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct RateLimiterConfig {
    /// Whose acquisitions count together.
    pub rate_type: RateType,
    /// The permits of one interval.
    pub rate: u64,
    /// How long a permit is away.
    pub interval: Duration,
}

impl RRateLimiter {
    pub(crate) fn new(engine: &EngineHandle, name: &str) -> Self {
        Self(Counter::new(engine, Kind::RateLimiter, name))
    }

    /// The limiter's name.
    pub fn name(&self) -> &str {
        self.0.name()
    }

    fn checked(&self, kind: RateType, permits: u32, interval: Duration) -> Result<Rate> {
        if permits == 0 {
            return Err(self.0.invalid("its rate must be at least 1"));
        }
        let interval = checked_term("its interval", interval);
        Ok(Rate {
            kind,
            permits,
            interval: interval.map_err(|problem| self.0.invalid(problem))?,
        })
    }

    /// `trySetRate(type, rate, interval)`: false if the limiter has a rate already.
    pub async fn try_set_rate(
        &self,
        rate_type: RateType,
        rate: u32,
        interval: Duration,
    ) -> Result<bool> {
        let rate = self.checked(rate_type, rate, interval)?;
        self.0.yes_or_no(Command::TrySetRate(rate)).await
    }

    /// `setRate(type, rate, interval)`: also forgets the permits that were given out.
    pub async fn set_rate(&self, rate_type: RateType, rate: u32, interval: Duration) -> Result<()> {
        let rate = self.checked(rate_type, rate, interval)?;
        self.0.ask(Command::SetRate(rate)).await.map(drop)
    }

    /// `acquire(permits)`: waits until there are as many. A client serves its waiters in order.
    pub async fn acquire(&self, permits: u32) -> Result<()> {
        self.try_acquire(permits, Duration::MAX).await.map(drop)
    }

    /// `tryAcquire(permits, wait)`: false if there are too few for all of `wait`. Zero is one attempt.
    pub async fn try_acquire(&self, permits: u32, wait: Duration) -> Result<bool> {
        self.0.take(permits, wait).await
    }

    /// `availablePermits()`: how many could be had now.
    pub async fn available_permits(&self) -> Result<u64> {
        let left = self.0.number(Command::Count).await?;
        Ok(left.try_into().unwrap_or(0))
    }

    /// `getConfig()`: `None` if no rate is set.
    pub async fn get_config(&self) -> Result<Option<RateLimiterConfig>> {
        let [rate, interval, per_client] = self.0.ask(Command::Rate).await?[..] else {
            return Ok(None);
        };
        Ok(Some(RateLimiterConfig {
            rate_type: match per_client {
                0 => RateType::Overall,
                _ => RateType::PerClient,
            },
            rate: rate.try_into().unwrap_or(0),
            interval: Duration::from_millis(interval.try_into().unwrap_or(0)),
        }))
    }

    /// `delete()`: removes the rate and the record of permits. False if there was none.
    pub async fn delete(&self) -> Result<bool> {
        self.0.yes_or_no(Command::Delete).await
    }
}
