//! The rate limiter.

use std::time::Duration;

use crate::backend::{Command, Kind, Rate, RateType, time_left};
use crate::config::checked_term;
use crate::engine::EngineHandle;
use crate::engine::counter::calls::Counter;
use crate::error::Result;
use crate::failure::Failure;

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
    /// For how long the limiter outlasts its last attempt, if it expires so.
    pub keep_alive: Option<Duration>,
}

/// The answer of [`RRateLimiter::try_acquire_with_rate`].
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[must_use = "the permits may have been refused"]
pub enum RateDecision {
    /// The permits were taken.
    Granted,
    /// None was taken. There are enough after this time, unless others take them first.
    RetryAfter(Duration),
}

impl RRateLimiter {
    pub(crate) fn new(engine: &EngineHandle, name: &str) -> Self {
        Self(Counter::new(engine, Kind::RateLimiter, name))
    }

    /// The limiter's name.
    pub fn name(&self) -> &str {
        self.0.name()
    }

    fn checked(
        &self,
        kind: RateType,
        permits: u32,
        interval: Duration,
        keep_alive: Option<Duration>,
    ) -> Result<Rate> {
        if permits == 0 {
            return Err(self.0.invalid("its rate must be at least 1"));
        }
        let term = |what, time| checked_term(what, time).map_err(|problem| self.0.invalid(problem));
        let interval = term("its interval", interval)?;
        let keep_alive = keep_alive
            .map(|time| term("its keep-alive time", time))
            .transpose()?;
        if keep_alive.is_some_and(|time| time < interval) {
            return Err(self
                .0
                .invalid("its keep-alive time must be at least its interval"));
        }
        Ok(Rate {
            kind,
            permits,
            interval,
            keep_alive,
        })
    }

    /// `trySetRate(type, rate, interval)`: false if the limiter has a rate already.
    pub async fn try_set_rate(
        &self,
        rate_type: RateType,
        rate: u32,
        interval: Duration,
    ) -> Result<bool> {
        let rate = self.checked(rate_type, rate, interval, None)?;
        self.0.yes_or_no(Command::TrySetRate(rate)).await
    }

    /// `trySetRate(type, rate, interval, keepAliveTime)`: the limiter is deleted once nobody has asked for permits for
    /// `keep_alive`, which must be at least the interval.
    pub async fn try_set_rate_with_keep_alive(
        &self,
        rate_type: RateType,
        rate: u32,
        interval: Duration,
        keep_alive: Duration,
    ) -> Result<bool> {
        let rate = self.checked(rate_type, rate, interval, Some(keep_alive))?;
        self.0.yes_or_no(Command::TrySetRate(rate)).await
    }

    /// `updateRate(args)`, keeping the state: the permits in use count against the new rate, unless the type changes. False,
    /// and no change, if no rate is set. A keep-alive time stays, and rises to the interval if it is shorter.
    pub async fn update_rate(
        &self,
        rate_type: RateType,
        rate: u32,
        interval: Duration,
    ) -> Result<bool> {
        let rate = self.checked(rate_type, rate, interval, None)?;
        self.0.yes_or_no(Command::UpdateRate(rate)).await
    }

    /// Like [`update_rate`](Self::update_rate), with a new keep-alive time.
    pub async fn update_rate_with_keep_alive(
        &self,
        rate_type: RateType,
        rate: u32,
        interval: Duration,
        keep_alive: Duration,
    ) -> Result<bool> {
        let rate = self.checked(rate_type, rate, interval, Some(keep_alive))?;
        self.0.yes_or_no(Command::UpdateRate(rate)).await
    }

    /// `setRate(type, rate, interval)`: also forgets the permits that were given out, so prefer
    /// [`update_rate`](Self::update_rate). It ends a keep-alive.
    pub async fn set_rate(&self, rate_type: RateType, rate: u32, interval: Duration) -> Result<()> {
        let rate = self.checked(rate_type, rate, interval, None)?;
        self.0.ask(Command::SetRate(rate)).await.map(drop)
    }

    /// `setRate(type, rate, interval, keepAliveTime)`.
    pub async fn set_rate_with_keep_alive(
        &self,
        rate_type: RateType,
        rate: u32,
        interval: Duration,
        keep_alive: Duration,
    ) -> Result<()> {
        let rate = self.checked(rate_type, rate, interval, Some(keep_alive))?;
        self.0.ask(Command::SetRate(rate)).await.map(drop)
    }

    /// `acquire(permits)`: waits until there are as many. A client asks for its waiters in order, but for several at
    /// once, so one for fewer permits may pass one that cannot be served yet.
    pub async fn acquire(&self, permits: u32) -> Result<()> {
        self.try_acquire(permits, Duration::MAX).await.map(drop)
    }

    /// `tryAcquire(permits, wait)`: false if there are too few for all of `wait`. Zero is one attempt.
    pub async fn try_acquire(&self, permits: u32, wait: Duration) -> Result<bool> {
        self.0.take(permits, wait).await
    }

    /// One attempt, which in the same step gives the limiter this overall rate if it has none. Such a limiter expires one
    /// interval after its last attempt, so there can be one for each user or address.
    ///
    /// # Cancel safety
    ///
    /// A call that is dropped or fails may still take the permits. They return after the interval.
    pub async fn try_acquire_with_rate(
        &self,
        permits: u32,
        rate: u32,
        interval: Duration,
    ) -> Result<RateDecision> {
        let settings = self.checked(RateType::Overall, rate, interval, Some(interval))?;
        if permits > rate {
            return Err(Failure::above_the_rate().to_error(&self.0.slot));
        }
        if permits == 0 {
            return self.0.check_open().map(|()| RateDecision::Granted);
        }
        Ok(
            match self.0.ask(Command::TakeWithRate(permits, settings)).await?[..] {
                [] => RateDecision::Granted,
                [millis, ..] => RateDecision::RetryAfter(time_left(millis)),
            },
        )
    }

    /// `release(permits)`: gives back permits of the latest grants, whoever took them. No more than the rate become free.
    pub async fn release(&self, permits: u32) -> Result<()> {
        if permits == 0 {
            return self.0.check_open();
        }
        self.0.send(Command::Add(permits.into()))?.await.map(drop)
    }

    /// `availablePermits()`: how many could be had now.
    pub async fn available_permits(&self) -> Result<u64> {
        let left = self.0.number(Command::Count).await?;
        Ok(left.try_into().unwrap_or(0))
    }

    /// `getConfig()`: `None` if no rate is set.
    pub async fn get_config(&self) -> Result<Option<RateLimiterConfig>> {
        let [rate, interval, per_client, keep_alive] = self.0.ask(Command::Rate).await?[..] else {
            return Ok(None);
        };
        Ok(Some(RateLimiterConfig {
            rate_type: match per_client {
                0 => RateType::Overall,
                _ => RateType::PerClient,
            },
            rate: rate.try_into().unwrap_or(0),
            interval: Duration::from_millis(interval.try_into().unwrap_or(0)),
            keep_alive: (keep_alive > 0).then(|| time_left(keep_alive)),
        }))
    }

    expiry_methods!(0);

    /// `delete()`: removes the rate and the record of permits. False if there was none.
    pub async fn delete(&self) -> Result<bool> {
        self.0.yes_or_no(Command::Delete).await
    }
}
