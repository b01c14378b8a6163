//! The URL and the settings of a MySQL or MariaDB server.

use std::fmt;

use percent_encoding::percent_decode_str;

use super::Config;
use super::url::{Address, Login, invalid, split};
use crate::error::{Error, Result};

/// Leaves room for the rest of a table's name, which may have 64 characters in all.
const LONGEST_PREFIX: usize = 48;

pub(crate) struct MysqlTarget {
    pub address: Address,
    pub database: String,
    pub login: Login,
    pub settings: MysqlSettings,
}

#[derive(Clone)]
pub(crate) struct MysqlSettings {
    pub table_prefix: String,
    pub max_connections: usize,
}

impl Default for MysqlSettings {
    fn default() -> Self {
        Self {
            table_prefix: "ferrisson_".to_owned(),
            max_connections: 24,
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
}

impl MysqlTarget {
    pub(super) fn parse(rest: &str) -> Result<Self> {
        let (login, address, path) = split(rest)?;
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
            settings: MysqlSettings::default(),
        })
    }

    pub(super) fn configure(&mut self, config: &Config) -> Result<()> {
        self.login.replace_with(&config.login);
        if self.login.username.is_none() {
            return Err(Error::config(
                "MySQL needs a user, as in mysql://user:password@host/database",
            ));
        }
        let MysqlSettings {
            table_prefix: prefix,
            max_connections: limit,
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
        self.settings = config.mysql.clone();
        Ok(())
    }
}

/// The URL without its login.
impl fmt::Display for MysqlTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "mysql://{}/{}", self.address, self.database)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
            ("mysql://app@db/shop?password=secret", "query"),
        ] {
            let message = refusal(Config::new(url));
            assert!(
                message.contains(part) && !message.contains("secret"),
                "{url}: {message}"
            );
        }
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
