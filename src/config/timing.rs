//! A client's times, those that follow from them, and the range of any time that a backend stores.

use std::ops::RangeInclusive;
use std::time::Duration;

use crate::error::{Error, Result};

pub(crate) const SHORTEST: Duration = Duration::from_millis(1);
/// The longest lease, and the longest value of any setting.
pub(crate) const LONGEST: Duration = Duration::from_secs(365 * 24 * 60 * 60);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Timing {
    pub watchdog_timeout: Duration,
    pub response_timeout: Duration,
    pub outage_timeout: Duration,
    pub max_hold_time: Option<Duration>,
    pub shutdown_grace: Duration,
    pub poll_interval: Option<Duration>,
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            watchdog_timeout: Duration::from_secs(30),
            response_timeout: Duration::from_secs(3),
            outage_timeout: Duration::from_secs(30),
            max_hold_time: None,
            shutdown_grace: Duration::from_secs(2),
            poll_interval: None,
        }
    }
}

impl Timing {
    /// Also rounds them.
    pub(super) fn checked(self) -> Result<Self> {
        let at_least = |millis| Duration::from_millis(millis)..=LONGEST;
        Ok(Self {
            watchdog_timeout: checked(
                "lock_watchdog_timeout",
                self.watchdog_timeout,
                at_least(30),
            )?,
            response_timeout: checked("response_timeout", self.response_timeout, at_least(1))?,
            // For these, anything longer is as good as no limit.
            outage_timeout: self.outage_timeout.min(LONGEST),
            shutdown_grace: self.shutdown_grace.min(LONGEST),
            poll_interval: (self.poll_interval)
                .map(|interval| checked("poll_interval", interval, at_least(1)))
                .transpose()?,
            max_hold_time: (self.max_hold_time)
                .map(|time| checked("max_hold_time", time.min(LONGEST), at_least(30)))
                .transpose()?,
        })
    }

    pub fn renewal_period(&self) -> Duration {
        self.watchdog_timeout / 3
    }

    /// For how long a command that has no owner is retried.
    pub fn command_patience(&self) -> Duration {
        self.outage_timeout.min(Duration::from_secs(10 * 60))
    }

    /// How long a backend remembers such a command.
    pub fn request_life(&self) -> Duration {
        self.command_patience() + 2 * self.response_timeout
    }

    /// For how long the client tries to give back a plain semaphore's permits, which never return by themselves. It
    /// is 10 minutes by default, far longer than a failover.
    pub fn release_patience(&self) -> Duration {
        20 * self.command_patience().max(self.watchdog_timeout)
    }

    /// How long a backend remembers such a release, or the attempt that it undoes.
    pub fn release_life(&self) -> Duration {
        self.release_patience() + self.watchdog_timeout + 2 * self.response_timeout
    }

    /// How long a waiter that hears nothing goes without asking.
    pub fn longest_sleep(&self) -> Duration {
        self.poll_interval
            .unwrap_or(Duration::MAX)
            .min(self.watchdog_timeout)
    }

    /// How long a renewal waits for its reply. A silent connection must be given up while there is
    /// still time to renew over a new one.
    pub fn renewal_timeout(&self) -> Duration {
        let period = self.renewal_period().max(Duration::from_millis(50));
        period.min(self.response_timeout)
    }
}

pub(super) fn checked(
    setting: &str,
    value: Duration,
    range: RangeInclusive<Duration>,
) -> Result<Duration> {
    if range.contains(&value) {
        return Ok(whole_millis(value));
    }
    Err(Error::config(format!(
        "{setting} must be between {:?} and 365 days, not {value:?}",
        range.start()
    )))
}

/// Rounds a lease, a TTL or an interval. The error says what is wrong with `what`.
pub(crate) fn checked_term(what: &str, time: Duration) -> Result<Duration, String> {
    if (SHORTEST..=LONGEST).contains(&time) {
        return Ok(whole_millis(time));
    }
    Err(format!(
        "{what} must be between 1 ms and 365 days, not {time:?}"
    ))
}

/// Backends count in milliseconds. Rounding down never lengthens a lease.
pub(crate) fn whole_millis(time: Duration) -> Duration {
    Duration::new(time.as_secs(), time.subsec_millis() * 1_000_000)
}
