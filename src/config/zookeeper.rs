//! The URL and the settings of a ZooKeeper client.

use std::fmt;
use std::time::Duration;

use super::query::Query;
use super::url::{Address, decoded, invalid, split};
use super::url_tls::UrlTls;
use super::{Config, Login};
use crate::error::{Error, Result};

/// The driver gives a handshake two fifths of the session timeout that it asks for.
const SHORTEST_SESSION: Duration = Duration::from_millis(500);
/// The protocol counts milliseconds in 31 bits.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(24 * 24 * 60 * 60);

#[derive(Clone)]
pub(crate) struct ZooKeeperTarget {
    pub hosts: Vec<Address>,
    /// Empty, or a path other than `/`.
    pub root: String,
    pub login: Login,
    pub url_tls: UrlTls,
    #[cfg(feature = "tls")]
    pub tls: Option<super::Tls>,
    pub settings: Settings,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Settings {
    session_timeout: Option<Duration>,
    connection_timeout: Option<Duration>,
    pub private_nodes: bool,
}

impl Config {
    /// The session timeout to ask ZooKeeper for, which is how long the locks of a client that died stay
    /// closed. The servers may grant another. The default is the
    /// [watchdog timeout](Self::lock_watchdog_timeout), the least 500 ms.
    pub fn zookeeper_session_timeout(mut self, timeout: Duration) -> Self {
        self.zookeeper.session_timeout = Some(timeout);
        self
    }

    /// How long one ZooKeeper server has to accept a connection, before the next is tried. By default the
    /// servers of the URL share one [response timeout](Self::response_timeout).
    pub fn zookeeper_connection_timeout(mut self, timeout: Duration) -> Self {
        self.zookeeper.connection_timeout = Some(timeout);
        self
    }

    /// Whether the znodes that this client creates are closed to all but its own user and password. By
    /// default they are open to everyone, as Curator's are.
    pub fn zookeeper_private_nodes(mut self, private: bool) -> Self {
        self.zookeeper.private_nodes = private;
        self
    }
}

impl ZooKeeperTarget {
    pub(super) fn parse(secure: bool, rest: &str) -> Result<Self> {
        let (rest, mut query) = Query::split(rest)?;
        let url_tls = UrlTls::take(&mut query, secure)?;
        query.finish(|_| false)?;
        // It cannot be told from a chroot with an `@`, whose end would be taken for the host.
        if rest
            .rsplit_once('@')
            .is_some_and(|(login, _)| login.contains('/'))
        {
            return Err(invalid(
                "write a / in its password as %2F, and an @ in its chroot as %40",
            ));
        }
        let (login, hosts, path) = split(rest)?;
        let root = decoded(path.strip_suffix('/').unwrap_or(path))?;
        let root = root.map_or_else(String::new, |path| format!("/{path}"));
        if !root.is_empty() && !is_znode_path(&root) {
            return Err(invalid("its chroot is not a valid znode path"));
        }
        Ok(Self {
            hosts: Address::parse_list(hosts, 2181)?,
            root,
            login,
            url_tls,
            #[cfg(feature = "tls")]
            tls: None,
            settings: Settings::default(),
        })
    }

    pub(super) fn configure(&mut self, config: &Config) -> Result<()> {
        self.login.replace_with(&config.login);
        self.settings = config.zookeeper;
        #[cfg(feature = "tls")]
        {
            self.tls = config.tls.build(&self.url_tls)?;
            let is_relaxed = |it: &super::Tls| {
                it.verification != super::TlsVerification::Strict || it.server_name.is_some()
            };
            if self.tls.as_ref().is_some_and(is_relaxed) {
                return Err(Error::config(
                    "ZooKeeper's certificates must be for the names in the URL: tls_verification and tls_server_name are not supported",
                ));
            }
        }
        let Login { username, password } = &self.login;
        if username.is_some() != password.is_some() {
            return Err(Error::config(
                "a ZooKeeper login needs both a username and a password",
            ));
        }
        if username.as_ref().is_some_and(|name| name.contains(':')) {
            return Err(Error::config("a ZooKeeper username cannot contain a colon"));
        }
        if self.settings.private_nodes && username.is_none() {
            return Err(Error::config(
                "zookeeper_private_nodes needs a username and a password",
            ));
        }
        let Settings {
            session_timeout,
            connection_timeout,
            ..
        } = self.settings;
        let shortest = Duration::from_millis(1);
        check(
            "zookeeper_session_timeout",
            session_timeout,
            SHORTEST_SESSION,
        )?;
        check("zookeeper_connection_timeout", connection_timeout, shortest)
    }

    pub fn session_timeout(&self, watchdog_timeout: Duration) -> Duration {
        let default = watchdog_timeout.clamp(SHORTEST_SESSION, LONGEST_TIMEOUT);
        self.settings.session_timeout.unwrap_or(default)
    }

    pub fn connection_timeout(&self, response_timeout: Duration) -> Duration {
        let share = response_timeout.div_f64(self.hosts.len() as f64);
        self.settings.connection_timeout.unwrap_or(share)
    }
}

fn check(setting: &str, value: Option<Duration>, least: Duration) -> Result<()> {
    match value {
        Some(value) if !(least..=LONGEST_TIMEOUT).contains(&value) => Err(Error::config(format!(
            "{setting} must be between {least:?} and 24 days, not {value:?}"
        ))),
        _ => Ok(()),
    }
}

/// Whether a server can create a znode at `path`. It sees a character beyond U+FFFF as two surrogates,
/// and refuses those.
pub(crate) fn is_znode_path(path: &str) -> bool {
    let allowed = |c| matches!(c, ' '..='~' | '\u{a0}'..='\u{d7ff}' | '\u{f900}'..='\u{ffef}');
    let is_segment = |text: &str| !matches!(text, "" | "." | "..") && text.chars().all(allowed);
    path.strip_prefix('/')
        .is_some_and(|rest| rest.split('/').all(is_segment))
}

/// The URL without its login.
impl fmt::Display for ZooKeeperTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "zookeeper://{}{}", Address::list(&self.hosts), self.root)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_has_several_hosts_and_a_chroot() {
        for (url, expected) in [
            ("zookeeper://a", "zookeeper://a:2181"),
            ("zookeeper://a/x%40y", "zookeeper://a:2181/x@y"),
            ("ZooKeeper://a/", "zookeeper://a:2181"),
            (
                "zookeeper://u:p@a:1, b,[::1]:3/apps/shop/",
                "zookeeper://a:1,b:2181,[::1]:3/apps/shop",
            ),
        ] {
            assert_eq!(Config::new(url).target().unwrap().to_string(), expected);
        }
    }

    #[test]
    fn a_mistake_is_named_and_the_password_is_not() {
        let plain = || Config::new("zookeeper://a");
        for (config, part) in [
            (Config::new("zookeeper://u:secret@"), "host"),
            (Config::new("zookeeper://u:secret@a,,b"), "host"),
            (Config::new("zookeeper://u:secret@a/x/../y"), "chroot"),
            (Config::new("zookeeper://u:secret@a//x"), "chroot"),
            (Config::new("zookeeper://a:1/secret@b"), "%40"),
            (Config::new("zookeeper://secret@a"), "both"),
            (plain().password("secret"), "both"),
            (plain().username("a:b").password("secret"), "colon"),
            (plain().zookeeper_private_nodes(true), "private"),
            (plain().zookeeper_session_timeout(Duration::MAX), "session"),
            (
                plain().zookeeper_connection_timeout(Duration::ZERO),
                "connection",
            ),
        ] {
            let message = config.target().err().unwrap().to_string();
            assert!(
                message.contains(part) && !message.contains("secret"),
                "{message}"
            );
        }
    }
}
