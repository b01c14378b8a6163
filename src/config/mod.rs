//! A client's settings.

#[cfg(feature = "mysql")]
mod mysql;
mod names;
mod redis;
#[cfg(feature = "tls")]
mod tls;
mod url;
#[cfg(feature = "yaml")]
mod yaml;
#[cfg(feature = "zookeeper")]
mod zookeeper;

use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

#[cfg(feature = "mysql")]
pub(crate) use mysql::MysqlTarget;
pub(crate) use names::NameMapper;
pub use redis::PubSub;
pub(crate) use redis::{Deployment, RedisTarget};
pub(crate) use url::{Address, Login, Target};
#[cfg(feature = "zookeeper")]
pub(crate) use zookeeper::{ZooKeeperTarget, is_znode_path};

use crate::error::{Error, Result};

/// The longest lease, and the longest value of any setting.
pub(crate) const LONGEST: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// The settings of a [`Client`](crate::Client). They are checked when it connects.
///
/// ```
/// use std::time::Duration;
///
/// let config = ferrisson::Config::new("redis://127.0.0.1:6379")
///     .lock_watchdog_timeout(Duration::from_secs(10))
///     .password("p@ss/word");
/// ```
#[derive(Clone)]
#[must_use]
pub struct Config {
    url: String,
    login: Login,
    pub(crate) names: NameMapper,
    redis: redis::RedisSettings,
    #[cfg(feature = "tls")]
    tls: tls::TlsSettings,
    #[cfg(feature = "mysql")]
    mysql: mysql::MysqlSettings,
    timing: Timing,
    /// What a config file leaves to the caller.
    #[cfg(feature = "yaml")]
    demands: Vec<yaml::Demand>,
    #[cfg(feature = "zookeeper")]
    zookeeper: zookeeper::Settings,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Timing {
    pub watchdog_timeout: Duration,
    pub response_timeout: Duration,
    pub outage_timeout: Duration,
    pub max_hold_time: Option<Duration>,
    pub shutdown_grace: Duration,
    pub poll_interval: Option<Duration>,
}

impl Config {
    /// Default settings for the backend at `url`.
    ///
    /// | URL | Backend |
    /// |---|---|
    /// | `redis://[[user]:password@]host[:port][/database]` | One Redis server. User and password may be percent-encoded. |
    /// | `redis-sentinel://[[user]:password@]host[:port][,host…]/primary[/database]` | The primary of that name, which these sentinels watch. |
    /// | `redis-cluster://[[user]:password@]host[:port][,host…]` | A Redis Cluster, by some of its nodes. |
    /// | `redis-replicated://[[user]:password@]host[:port][,host…][/database]` | Whichever of these servers is the primary. |
    /// | `rediss://`, `rediss-sentinel://`, `rediss-cluster://`, `rediss-replicated://` | The same over TLS. Needs the feature `tls`. |
    /// | `mysql://user[:password]@host[:port]/database` | One MySQL or MariaDB server. Needs the feature `mysql`. |
    /// | `zookeeper://[user:password@]host[:port][,host…][/chroot]` | A ZooKeeper ensemble. Needs the feature `zookeeper`. |
    /// | `memory://` | Embedded, and private to one client. |
    /// | `memory://NAME` | Embedded, and shared by the clients of this process that give the same name. |
    pub fn new(url: impl AsRef<str>) -> Self {
        Self {
            url: url.as_ref().to_owned(),
            login: Login::default(),
            names: NameMapper::default(),
            redis: redis::RedisSettings::default(),
            #[cfg(feature = "tls")]
            tls: tls::TlsSettings::default(),
            #[cfg(feature = "mysql")]
            mysql: mysql::MysqlSettings::default(),
            timing: Timing {
                watchdog_timeout: Duration::from_secs(30),
                response_timeout: Duration::from_secs(3),
                outage_timeout: Duration::from_secs(30),
                max_hold_time: None,
                shutdown_grace: Duration::from_secs(2),
                poll_interval: None,
            },
            #[cfg(feature = "yaml")]
            demands: Vec::new(),
            #[cfg(feature = "zookeeper")]
            zookeeper: zookeeper::Settings::default(),
        }
    }

    /// How long a lock with no explicit lease outlives a holder that died. It is renewed every third
    /// of this time. The default is 30 s, the least 30 ms.
    pub fn lock_watchdog_timeout(mut self, timeout: Duration) -> Self {
        self.timing.watchdog_timeout = timeout;
        self
    }

    /// How long to wait for a connection or a reply. The default is 3 s.
    pub fn response_timeout(mut self, timeout: Duration) -> Self {
        self.timing.response_timeout = timeout;
        self
    }

    /// How long a call with no time limit keeps trying while the backend is unavailable. The default
    /// is 30 s.
    pub fn outage_timeout(mut self, timeout: Duration) -> Self {
        self.timing.outage_timeout = timeout;
        self
    }

    /// How long the watchdog keeps one hold alive, so that a holder that hangs or never unlocks loses
    /// it in the end. Explicit leases are not cut short. The default is no limit, the least 30 ms.
    pub fn max_hold_time(mut self, time: Duration) -> Self {
        self.timing.max_hold_time = Some(time);
        self
    }

    /// How long [`Client::shutdown`](crate::Client::shutdown) waits for holders to unlock. The default
    /// is 2 s.
    pub fn shutdown_grace(mut self, grace: Duration) -> Self {
        self.timing.shutdown_grace = grace;
        self
    }

    /// Makes waiters ask again at least this often, for locks whose other users send no wake-ups, such as
    /// Redisson's spin lock. By default they poll only where Redis refuses subscriptions, every 100 ms.
    pub fn poll_interval(mut self, interval: Duration) -> Self {
        self.timing.poll_interval = Some(interval);
        self
    }

    /// The user to log in as, in place of the URL's.
    pub fn username(mut self, username: impl Into<String>) -> Self {
        self.login.username = Some(username.into());
        self
    }

    /// The password, in place of the URL's. It needs no escaping.
    pub fn password(mut self, password: impl Into<String>) -> Self {
        self.login.password = Some(password.into());
        self
    }

    pub(crate) fn target(&self) -> Result<Target> {
        let mut target = Target::parse(&self.url)?;
        #[cfg(feature = "yaml")]
        for demand in &self.demands {
            demand.check(self)?;
        }
        #[cfg(feature = "tls")]
        if self.tls.is_set() && !matches!(&target, Target::Redis(redis) if redis.secure) {
            return Err(Error::config(
                "TLS settings need a URL that begins with rediss",
            ));
        }
        match &mut target {
            Target::Memory(_) => {}
            #[cfg(feature = "mysql")]
            Target::Mysql(mysql) => self.complete_mysql(mysql)?,
            Target::Redis(redis) => redis.configure(self)?,
            #[cfg(feature = "zookeeper")]
            Target::ZooKeeper(zookeeper) => zookeeper.configure(self)?,
        }
        Ok(target)
    }

    fn override_login(&self, login: &mut Login) {
        login.replace_with(&self.login);
    }

    pub(crate) fn timing(&self) -> Result<Timing> {
        let at_least = |millis| Duration::from_millis(millis)..=LONGEST;
        let timing = self.timing;
        Ok(Timing {
            watchdog_timeout: checked(
                "lock_watchdog_timeout",
                timing.watchdog_timeout,
                at_least(30),
            )?,
            response_timeout: checked("response_timeout", timing.response_timeout, at_least(1))?,
            // For these, anything longer is as good as no limit.
            outage_timeout: timing.outage_timeout.min(LONGEST),
            shutdown_grace: timing.shutdown_grace.min(LONGEST),
            poll_interval: (timing.poll_interval)
                .map(|interval| checked("poll_interval", interval, at_least(1)))
                .transpose()?,
            max_hold_time: timing
                .max_hold_time
                .map(|time| checked("max_hold_time", time.min(LONGEST), at_least(30)))
                .transpose()?,
        })
    }
}

fn checked(setting: &str, value: Duration, range: RangeInclusive<Duration>) -> Result<Duration> {
    if range.contains(&value) {
        return Ok(whole_millis(value));
    }
    Err(Error::config(format!(
        "{setting} must be between {:?} and 365 days, not {value:?}",
        range.start()
    )))
}

/// Backends count in milliseconds. Rounding down never lengthens a lease.
pub(crate) fn whole_millis(time: Duration) -> Duration {
    Duration::new(time.as_secs(), time.subsec_millis() * 1_000_000)
}

impl Timing {
    pub fn renewal_period(&self) -> Duration {
        self.watchdog_timeout / 3
    }

    /// For how long a command that has no owner is retried.
    pub fn command_patience(&self) -> Duration {
        self.outage_timeout.min(Duration::from_secs(10 * 60))
    }

    /// How long a backend remembers such a command, or an attempt that may have to be undone.
    pub fn request_life(&self) -> Duration {
        self.command_patience().max(self.watchdog_timeout) + 2 * self.response_timeout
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

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A URL that does not parse may have its password anywhere.
        let target =
            Target::parse(&self.url).map_or("(invalid)".into(), |target| target.to_string());
        f.debug_struct("Config")
            .field("url", &target)
            .field("timing", &self.timing)
            .finish_non_exhaustive()
    }
}
