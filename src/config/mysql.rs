//! The URL and the settings of a MySQL or MariaDB server.

use std::fmt;

use percent_encoding::percent_decode_str;

use super::Config;
use super::query::{Query, is_weighty};
use super::url::{Address, Login, invalid, split};
use super::url_tls::UrlTls;
use crate::error::{Error, Result};

/// Leaves room for the rest of a table's name, which may have 64 characters in all.
const LONGEST_PREFIX: usize = 48;

pub(crate) struct MysqlTarget {
    pub address: Address,
    pub database: String,
    pub login: Login,
    /// The path of a Unix socket, which takes the place of the address.
    pub socket: Option<String>,
    pub url_tls: UrlTls,
    #[cfg(feature = "tls")]
    pub tls: Option<super::Tls>,
    pub settings: MysqlSettings,
}

#[derive(Clone)]
pub(crate) struct MysqlSettings {
    pub table_prefix: String,
    pub max_connections: usize,
    /// `None` leaves it to the URL.
    pub clients_use_one_node: Option<bool>,
}

impl Default for MysqlSettings {
    fn default() -> Self {
        Self {
            table_prefix: "ferrisson_".to_owned(),
            max_connections: 24,
            clients_use_one_node: None,
        }
    }
}

impl Config {
    /// What the names of the MySQL tables begin with: up to 48 of `a-z`, `0-9` and `_`. The default is
    /// `ferrisson_`. Clients exclude each other only under the same prefix.
    pub fn mysql_table_prefix(mut self, prefix: impl Into<String>) -> Self {
        self.mysql.table_prefix = prefix.into();
        self
    }

    /// How many connections the client may have to MySQL. The default is 24, the range 3 to 10,000.
    ///
    /// A third of them can serve held locks, and a third the locks that are waited for. More locks than
    /// that still work, but their waiters poll.
    pub fn mysql_max_connections(mut self, limit: usize) -> Self {
        self.mysql.max_connections = limit;
        self
    }

    /// Says that all clients reach one and the same node of a Galera cluster or a multi-primary group. Without
    /// it such a server is refused, since two nodes can grant one lock to two owners.
    ///
    /// It takes the place of `?clients_use_one_node=true` at the end of the URL.
    pub fn mysql_clients_use_one_node(mut self, one_node: bool) -> Self {
        self.mysql.clients_use_one_node = Some(one_node);
        self
    }
}

/// Parameters of JDBC that sound weighty, and weaken nothing here.
const HARMLESS: [&str; 2] = ["allownativepasswords", "defaultauthenticationplugin"];

impl MysqlTarget {
    pub(super) fn parse(rest: &str) -> Result<Self> {
        let (rest, mut query) = Query::split(rest)?;
        let (mut login, address, path) = split(rest)?;
        login.replace_with(&query.take_login()?);
        let one_node = query.take(&["clientsuseonenode"])?;
        let clients_use_one_node = one_node.map(|it| it.flag()).transpose()?;
        let socket = query.take_text(&["socket", "unixsocket", "localsocket", "socketpath"])?;
        let url_tls = UrlTls::take(&mut query, false)?;
        if socket.is_some() && url_tls.is_on {
            return Err(invalid("a Unix socket has no TLS"));
        }
        let versions =
            query.take_all(&["tlsversions", "enabledtlsprotocols", "enabledsslprotocols"]);
        if let Some(list) = versions.iter().find(|it| !it.value.contains("1.2")) {
            return Err(list.error("must allow TLSv1.2, since the client uses 1.2 or 1.3"));
        }
        if let Some(place) = query
            .take_all(&["host", "port", "db", "database", "dbname"])
            .first()
        {
            return Err(place.error("is not read: write it as in mysql://user@host:port/database"));
        }
        // JDBC has hundreds that only tune Java.
        query.finish(|name| !is_weighty(name) || HARMLESS.contains(&name))?;
        let address = if socket.is_some() {
            "127.0.0.1"
        } else {
            address
        };
        let address = Address::parse(address, 3306)?;
        let path = path.strip_suffix('/').unwrap_or(path);
        let database = percent_decode_str(path).decode_utf8().unwrap_or_default();
        if database.is_empty() || path.contains('/') || database.contains(char::is_control) {
            return Err(invalid(
                "it must end with the name of a database, as in mysql://user@host/database",
            ));
        }
        Ok(Self {
            address,
            database: database.into_owned(),
            login,
            socket,
            url_tls,
            #[cfg(feature = "tls")]
            tls: None,
            settings: MysqlSettings {
                clients_use_one_node,
                ..MysqlSettings::default()
            },
        })
    }

    pub(super) fn configure(&mut self, config: &Config) -> Result<()> {
        self.login.replace_with(&config.login);
        if self.login.username.is_none() {
            return Err(Error::config(
                "MySQL needs a user, as in mysql://user:password@host/database",
            ));
        }
        #[cfg(feature = "tls")]
        {
            self.tls = config.tls.build(&self.url_tls)?;
            if (self.tls.as_ref())
                .is_some_and(|it| it.verification == super::TlsVerification::CaOnly)
            {
                return Err(Error::config(
                    "TlsVerification::CaOnly is not supported on MySQL: give the certificate's name to tls_server_name",
                ));
            }
        }
        let MysqlSettings {
            table_prefix: prefix,
            max_connections: limit,
            clients_use_one_node,
        } = &config.mysql;
        // Whether case matters in a table's name depends on the server.
        let allowed = |c| matches!(c, 'a'..='z' | '0'..='9' | '_');
        if prefix.len() > LONGEST_PREFIX || !prefix.chars().all(allowed) {
            return Err(Error::config(format!(
                "mysql_table_prefix must be at most {LONGEST_PREFIX} of a-z, 0-9 and _, not {prefix:?}"
            )));
        }
        if !(3..=10_000).contains(limit) {
            return Err(Error::config(format!(
                "mysql_max_connections must be between 3 and 10,000, not {limit}"
            )));
        }
        self.settings = MysqlSettings {
            clients_use_one_node: clients_use_one_node.or(self.settings.clients_use_one_node),
            ..config.mysql.clone()
        };
        Ok(())
    }
}

/// The URL without its login.
impl fmt::Display for MysqlTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "mysql://{}/{}", self.address, self.database)?;
        (self.socket.as_ref()).map_or(Ok(()), |path| write!(f, "?socket={}", path.escape_debug()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Target;

    fn refusal(config: Config) -> String {
        match config.target() {
            Err(error @ Error::Config { .. }) => error.to_string(),
            _ => panic!("{config:?} is not refused"),
        }
    }

    #[test]
    fn a_url_has_a_default_port_and_may_escape_its_database() {
        for (url, expected) in [
            ("mysql://app:secret@db/shop", "mysql://db:3306/shop"),
            ("MySQL://app@[::1]:7/my%20shop/", "mysql://[::1]:7/my shop"),
        ] {
            assert_eq!(Config::new(url).target().unwrap().to_string(), expected);
        }
    }

    #[test]
    fn a_bad_url_is_refused_by_the_name_of_its_part() {
        for (url, part) in [
            ("mysql://app:secret@db", "database"),
            ("mysql://app:secret@db/a/b", "database"),
            ("mysql://app:secret@db/a%00", "database"),
            ("mysql://app:secret@db/%ff", "database"),
            ("mysql://:secret@db/shop", "user"),
            (
                "mysql://app@db/shop?trustStorePassword=secret",
                "trustStorePassword",
            ),
            ("mysql://app@db/shop?clients_use_one_node=secret", "query"),
        ] {
            let message = refusal(Config::new(url));
            assert!(
                message.contains(part) && !message.contains("secret"),
                "{url}: {message}"
            );
        }
    }

    #[test]
    fn the_setting_for_one_node_takes_the_place_of_the_urls() {
        let one_node = |config: Config| match config.target() {
            Ok(Target::Mysql(target)) => target.settings.clients_use_one_node,
            _ => panic!("{config:?} is refused"),
        };
        let config = Config::new("mysql://app:a?b@db/shop?clients_use_one_node=true");
        assert_eq!(one_node(config.clone()), Some(true));
        assert_eq!(
            one_node(config.mysql_clients_use_one_node(false)),
            Some(false)
        );
        assert_eq!(one_node(Config::new("mysql://app:a?b@db/shop")), None);
    }

    #[test]
    fn settings_out_of_range_are_refused() {
        let config = || Config::new("mysql://app@db/shop");
        for prefix in ["a`b", "a.b", "App_", "é", &"p".repeat(LONGEST_PREFIX + 1)] {
            assert!(refusal(config().mysql_table_prefix(prefix)).contains("mysql_table_prefix"));
        }
        for limit in [0, 2, usize::MAX] {
            assert!(refusal(config().mysql_max_connections(limit)).contains("max_connections"));
        }
    }
}
