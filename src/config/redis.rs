//! The servers and the settings of a Redis client.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};

use super::nat::NatMapper;
use super::timing::checked;
use super::url::Address;
use super::url_tls::UrlTls;
use super::{Config, LONGEST, Login};
use crate::error::{Error, Result};

type BoxError = Box<dyn std::error::Error + Send + Sync>;
type Credentials = Arc<dyn Fn() -> BoxFuture<'static, Result<Login, BoxError>> + Send + Sync>;

/// Which of Redis's two kinds of channel carries the wake-ups. They do not hear each other, so Java and
/// Rust must use the same. A mismatch delays waiters, and never admits two holders.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
#[non_exhaustive]
pub enum PubSub {
    /// Redisson's rule: sharded on a cluster that has it, which is Redis 7 or later, and otherwise plain.
    #[default]
    Auto,
    /// `PUBLISH` and `SUBSCRIBE`.
    Plain,
    /// `SPUBLISH` and `SSUBSCRIBE`.
    Sharded,
    /// Both at once, for a fleet whose Java services differ.
    Both,
}

#[derive(Clone)]
pub(crate) struct RedisTarget {
    pub deployment: Deployment,
    pub url_tls: UrlTls,
    pub database: u8,
    pub login: Login,
    pub settings: RedisSettings,
    #[cfg(feature = "tls")]
    pub tls: Option<super::Tls>,
}

#[derive(Clone)]
pub(crate) enum Deployment {
    Single(Address),
    Sentinel {
        sentinels: Vec<Address>,
        service: String,
    },
    /// With some of its nodes.
    Cluster(Vec<Address>),
    /// A primary and its replicas, whose roles something else changes.
    Replicated(Vec<Address>),
}

#[derive(Clone)]
pub(crate) struct RedisSettings {
    pub quarantine: Option<Duration>,
    pub busy_poll: Duration,
    /// `None` is every replica that is connected.
    pub acknowledgements: Option<u32>,
    pub checks_replicas: bool,
    pub allows_eviction: bool,
    /// `None` is to find out.
    pub single_server: Option<bool>,
    pub replica_timeout: Duration,
    pub pub_sub: PubSub,
    pub sentinel_login: Login,
    /// Redisson's rule: only a sentinel that asks gets a login, by default with the primary's password.
    pub sentinel_login_on_demand: bool,
    pub credentials: Option<Credentials>,
    pub nat: NatMapper,
    pub ping_interval: Duration,
}

impl Default for RedisSettings {
    fn default() -> Self {
        Self {
            quarantine: None,
            busy_poll: Duration::ZERO,
            acknowledgements: None,
            checks_replicas: true,
            allows_eviction: false,
            single_server: None,
            replica_timeout: Duration::from_secs(1),
            pub_sub: PubSub::Auto,
            sentinel_login: Login::default(),
            sentinel_login_on_demand: true,
            credentials: None,
            nat: NatMapper::default(),
            ping_interval: Duration::from_secs(30),
        }
    }
}

/// # Redis
///
/// Other backends ignore these settings.
impl Config {
    /// How many replicas must acknowledge a grant or a renewal. A grant that they do not is undone, and is
    /// [`Error::NotReplicated`]. Zero turns off all checks of replication.
    ///
    /// By default every connected replica must acknowledge a grant, and a dead replica costs no holder its lock. A
    /// number that is set here also holds when the replicas are gone, and lets any further replicas lag.
    pub fn replica_acknowledgements(mut self, count: u32) -> Self {
        self.redis.acknowledgements = Some(count);
        self
    }

    /// Redisson's `checkLockSyncedSlaves`. With `false`, a grant waits for the replicas as usual, but counts even if
    /// they do not acknowledge it. The default is `true`. [`replica_acknowledgements`](Self::replica_acknowledgements)
    /// takes its place.
    pub fn check_lock_synced_replicas(mut self, check: bool) -> Self {
        self.redis.checks_replicas = check;
        self
    }

    /// With `true`, locks are granted even by a server that is at its memory limit and may evict them. Such a server
    /// can give a lock to two holders, so by default its grants are refused.
    pub fn allow_eviction(mut self, allow: bool) -> Self {
        self.redis.allows_eviction = allow;
        self
    }

    /// Says whether the address leads to one server, or to a proxy that spreads keys over several. By default the
    /// client finds that out, and takes it for a proxy if the server refuses its questions.
    ///
    /// Only on one server can several objects share a script call, which is faster. A wrong `true` gives locks to
    /// two holders. Sentinel and Cluster ignore this setting.
    pub fn single_server(mut self, is_single: bool) -> Self {
        self.redis.single_server = Some(is_single);
        self
    }

    /// How long the replicas have to acknowledge, which is Redisson's `slavesSyncTimeout`. The default is 1 s.
    pub fn replica_timeout(mut self, timeout: Duration) -> Self {
        self.redis.replica_timeout = timeout;
        self
    }

    /// The kind of channel for wake-ups, which is Redisson's `shardedSubscriptionMode`.
    pub fn pub_sub(mut self, kind: PubSub) -> Self {
        self.redis.pub_sub = kind;
        self
    }

    /// How long a connection may be idle before it is pinged, which is Redisson's `pingConnectionInterval`. Keep it below
    /// the idle timeout of any load balancer on the way. The default is 30 s, the least 100 ms.
    pub fn ping_interval(mut self, interval: Duration) -> Self {
        self.redis.ping_interval = interval;
        self
    }

    /// The login for the sentinels. With a bare `requirepass`, the user is `default`. By default a sentinel that asks for a
    /// password gets the primary's, as in Redisson.
    pub fn sentinel_login(
        mut self,
        username: impl Into<String>,
        password: impl Into<String>,
    ) -> Self {
        self.redis.sentinel_login = Login::of(username.into(), password.into());
        self.redis.sentinel_login_on_demand = false;
        self
    }

    /// Asks `provider` for the user and the password of each new connection, in place of a fixed login.
    /// It has one [response timeout](Self::response_timeout), must not block, and may be called on any runtime.
    ///
    /// ```
    /// # async fn fresh_token() -> std::io::Result<String> { Ok(String::new()) }
    /// let config = ferrisson::Config::new("redis://cache").credentials(|| async {
    ///     fresh_token().await.map(|token| ("app".to_owned(), token))
    /// });
    /// ```
    pub fn credentials<F, E>(mut self, provider: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(String, String), E>> + Send + 'static,
        E: Into<Box<dyn std::error::Error + Send + Sync>> + 'static,
    {
        let login = |(username, password)| Login::of(username, password);
        let provide = move || provider().map_ok(login).map_err(E::into).boxed();
        self.redis.credentials = Some(Arc::new(provide));
        self
    }

    /// Lets the caller's runtime poll for replies from a Redis on a loopback address, instead of sleeping.
    ///
    /// It polls only while single requests follow each other within `window`, and only while that proves faster. It
    /// can keep two cores busy. The default is zero, which turns it off. A good value is 300 µs, and the most is 10 ms.
    pub fn busy_poll(mut self, window: Duration) -> Self {
        self.redis.busy_poll = window;
        self
    }

    /// Keeps away from a Redis server until it has been up for this long, by when the locks that it forgot
    /// in a restart have ended. Longer leases are refused. It is off by default.
    ///
    /// It protects only if every client sets it, to the longest lease or watchdog timeout of any of them.
    pub fn restart_quarantine(mut self, time: Duration) -> Self {
        self.redis.quarantine = Some(time);
        self
    }
}

impl Login {
    /// The default user goes unnamed, which also suits a proxy whose `AUTH` takes only a password.
    fn of(username: String, password: String) -> Self {
        Self {
            username: Some(username).filter(|name| !matches!(&**name, "" | "default")),
            password: Some(password),
        }
    }
}

impl RedisTarget {
    pub(super) fn configure(&mut self, config: &Config) -> Result<()> {
        self.login.replace_with(&config.login);
        let mut sentinel_login =
            std::mem::replace(&mut self.settings, config.redis.clone()).sentinel_login;
        let settings = &mut self.settings;
        sentinel_login.replace_with(&settings.sentinel_login);
        settings.sentinel_login = sentinel_login;
        settings.nat.check()?;
        settings.ping_interval = checked(
            "ping_interval",
            settings.ping_interval,
            Duration::from_millis(100)..=LONGEST,
        )?;
        if self.login.username.is_some()
            && self.login.password.is_none()
            && settings.credentials.is_none()
        {
            return Err(Error::config("a username needs a password"));
        }
        if settings.sentinel_login_on_demand && settings.sentinel_login.password.is_none() {
            settings.sentinel_login.password = self.login.password.clone();
        }
        if settings.busy_poll > Duration::from_millis(10) {
            let window = settings.busy_poll;
            return Err(Error::config(format!(
                "busy_poll must be at most 10 ms, not {window:?}"
            )));
        }
        let allowed = Duration::from_millis(1)..=LONGEST;
        settings.replica_timeout = checked("replica_timeout", settings.replica_timeout, allowed)?;
        if let Some(time) = &mut settings.quarantine {
            let setting = "restart_quarantine, which no watchdog timeout may exceed,";
            *time = checked(setting, *time, config.timing.watchdog_timeout..=LONGEST)?;
        }
        #[cfg(feature = "tls")]
        {
            self.tls = config.tls.build(&self.url_tls)?;
        }
        Ok(())
    }

    /// The servers that the URL names.
    pub fn seeds(&self) -> &[Address] {
        match &self.deployment {
            Deployment::Single(address) => std::slice::from_ref(address),
            Deployment::Sentinel { sentinels, .. } => sentinels,
            Deployment::Cluster(nodes) | Deployment::Replicated(nodes) => nodes,
        }
    }

    pub fn is_single(&self) -> bool {
        matches!(self.deployment, Deployment::Single(_))
    }

    pub fn is_cluster(&self) -> bool {
        matches!(self.deployment, Deployment::Cluster(_))
    }

    /// Whether servers that a client can ask decide on a failover. They announce real servers, and no proxies.
    pub fn has_failover_votes(&self) -> bool {
        self.is_cluster() || matches!(self.deployment, Deployment::Sentinel { .. })
    }
}

/// The URL without its login.
impl fmt::Display for RedisTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let family = if self.url_tls.is_on {
            "rediss"
        } else {
            "redis"
        };
        let hosts = Address::list(self.seeds());
        match &self.deployment {
            Deployment::Single(address) if address.is_socket() => {
                return write!(f, "unix://{address}?db={}", self.database);
            }
            Deployment::Single(_) => write!(f, "{family}://{hosts}")?,
            Deployment::Sentinel { service, .. } => {
                write!(f, "{family}-sentinel://{hosts}/{}", service.escape_debug())?;
            }
            Deployment::Cluster(_) => write!(f, "{family}-cluster://{hosts}")?,
            Deployment::Replicated(_) => write!(f, "{family}-replicated://{hosts}")?,
        }
        match self.database {
            0 => Ok(()),
            database => write!(f, "/{database}"),
        }
    }
}
