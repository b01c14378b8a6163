//! A client's settings.

mod describe;
#[cfg(feature = "mysql")]
mod mysql;
mod names;
mod nat;
mod query;
mod redis;
mod redis_url;
#[cfg(feature = "yaml")]
mod spring;
mod target;
mod timing;
#[cfg(feature = "tls")]
mod tls;
mod url;
mod url_tls;
#[cfg(feature = "yaml")]
mod yaml;
#[cfg(feature = "zookeeper")]
mod zookeeper;

use std::fmt;
use std::time::Duration;

#[cfg(feature = "mysql")]
pub(crate) use mysql::MysqlTarget;
pub(crate) use names::NameMapper;
pub use redis::PubSub;
pub(crate) use redis::{Deployment, RedisSettings, RedisTarget};
pub(crate) use target::Target;
pub(crate) use timing::{LONGEST, SHORTEST, Timing, checked_term, whole_millis};
#[cfg(feature = "tls")]
pub(crate) use tls::Tls;
pub(crate) use url::{Address, Login};
#[cfg(feature = "tls")]
pub use url_tls::TlsVerification;
#[cfg(feature = "zookeeper")]
pub(crate) use zookeeper::{ZooKeeperTarget, is_znode_path};

use crate::error::Result;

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
    pub(crate) trusts_restarts: bool,
    pub(crate) is_lazy: bool,
    /// What a config file leaves to the caller.
    #[cfg(feature = "yaml")]
    demands: Vec<yaml::Demand>,
    /// What was chosen while reading files, by topic.
    origin: Vec<(&'static str, String)>,
    /// Signs that the files may have meant another server.
    doubts: Vec<String>,
    #[cfg(feature = "zookeeper")]
    zookeeper: zookeeper::Settings,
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
    /// | `unix:///path[?db=database]` | One Redis server, on a Unix socket. |
    /// | `mysql://user[:password]@host[:port]/database`, `mariadb://`, `jdbc:mysql://` | One MySQL or MariaDB server. Needs the feature `mysql`. |
    /// | `zookeeper://[user:password@]host[:port][,host…][/chroot]` | A ZooKeeper ensemble, or with `zookeepers://` over TLS. Needs the feature `zookeeper`. |
    /// | `memory://` | Embedded, and private to one client. |
    /// | `memory://NAME` | Embedded, and shared by the clients of this process that give the same name. |
    ///
    /// `valkey` may stand for `redis`. A query may have the parameters of the common clients, such as `?db=2` or `?useSSL=true`.
    /// One that could matter and is not supported is an error.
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
            timing: Timing::default(),
            trusts_restarts: false,
            is_lazy: false,
            #[cfg(feature = "yaml")]
            demands: Vec::new(),
            origin: Vec::new(),
            doubts: Vec::new(),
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

    /// How long to wait for a reply, and for each step of connecting. The default is 3 s. One step of connecting to Redis
    /// takes up to four round trips.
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

    /// For a member of a [`RedLock`](crate::RedLock): says that its server keeps every lock across a restart, as
    /// Redis does with `appendfsync always` on a disk that lasts. If it does not, two owners can hold one lock.
    ///
    /// By default a majority that needs a member that has been up for less than the watchdog timeout counts
    /// only if all members agree.
    pub fn trust_restarts(mut self, trust: bool) -> Self {
        self.trusts_restarts = trust;
        self
    }

    /// With `true`, making the client succeeds while the servers are down, and it connects at its first call. So a wrong password
    /// shows only then. This is Redisson's `lazyInitialization`. A [`RedLock`](crate::RedLock) connects at once all the same,
    /// since it must see that its members are different servers.
    pub fn lazy_initialization(mut self, is_lazy: bool) -> Self {
        self.is_lazy = is_lazy;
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

    /// The [response timeout](Self::response_timeout) that a client gets. It fails if one of the times is out of range.
    pub fn get_response_timeout(&self) -> Result<Duration> {
        Ok(self.timing()?.response_timeout)
    }

    pub(crate) fn target(&self) -> Result<Target> {
        let mut target = Target::parse(&self.url)?;
        #[cfg(feature = "yaml")]
        for demand in &self.demands {
            demand.check(self)?;
        }
        match &mut target {
            #[cfg(feature = "tls")]
            Target::Memory(_) => drop(self.tls.build(&url_tls::UrlTls::default())?),
            #[cfg(not(feature = "tls"))]
            Target::Memory(_) => {}
            #[cfg(feature = "mysql")]
            Target::Mysql(mysql) => mysql.configure(self)?,
            Target::Redis(redis) => redis.configure(self)?,
            #[cfg(feature = "zookeeper")]
            Target::ZooKeeper(zookeeper) => zookeeper.configure(self)?,
        }
        Ok(target)
    }

    pub(crate) fn timing(&self) -> Result<Timing> {
        self.timing.checked()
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
