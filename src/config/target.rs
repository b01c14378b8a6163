//! Which backend a URL points at.

use std::fmt;

use super::RedisTarget;
use super::url::invalid;
use crate::error::Result;

const EXAMPLES: &str = "such as redis://127.0.0.1:6379 or memory://";

#[allow(clippy::large_enum_variant, reason = "a client makes one")]
pub(crate) enum Target {
    /// With the name under which the store is shared, if it is.
    Memory(Option<String>),
    #[cfg(feature = "mysql")]
    Mysql(super::MysqlTarget),
    Redis(RedisTarget),
    #[cfg(feature = "zookeeper")]
    ZooKeeper(super::ZooKeeperTarget),
}

impl Target {
    pub fn parse(url: &str) -> Result<Self> {
        let url = url.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        // An environment file may leave its quotes in.
        let url = ['"', '\'']
            .iter()
            .find_map(|it| url.strip_prefix(*it)?.strip_suffix(*it))
            .unwrap_or(url);
        let (scheme, rest) = url
            .split_once("://")
            .ok_or_else(|| invalid(format!("it must begin with a scheme, {EXAMPLES}")))?;
        let scheme = scheme.to_ascii_lowercase();
        if let Some(redis) = RedisTarget::parse(&scheme, rest) {
            return redis.map(Self::Redis);
        }
        // Such as `jdbc:mysql` and SQLAlchemy's `mysql+pymysql`.
        let database = ["jdbc:", "r2dbc:"]
            .iter()
            .find_map(|it| scheme.strip_prefix(it))
            .unwrap_or(&scheme);
        let is_mysql = matches!(
            database.split('+').next(),
            Some("mysql" | "mysql2" | "mariadb")
        );
        match scheme.as_str() {
            "memory" => Ok(Self::Memory((!rest.is_empty()).then(|| rest.to_owned()))),
            #[cfg(feature = "mysql")]
            _ if is_mysql => super::MysqlTarget::parse(rest).map(Self::Mysql),
            #[cfg(not(feature = "mysql"))]
            _ if is_mysql => Err(super::url::needs_feature("mysql://", "mysql")),
            #[cfg(feature = "zookeeper")]
            "zookeeper" | "zookeepers" => {
                super::ZooKeeperTarget::parse(scheme == "zookeepers", rest).map(Self::ZooKeeper)
            }
            #[cfg(not(feature = "zookeeper"))]
            "zookeeper" | "zookeepers" => {
                Err(super::url::needs_feature("zookeeper://", "zookeeper"))
            }
            other
                if other
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c)) =>
            {
                Err(invalid(format!(
                    "its scheme {other:?} is unknown; use one {EXAMPLES}"
                )))
            }
            _ => Err(invalid(format!("it must begin with a scheme, {EXAMPLES}"))),
        }
    }

    /// Is equal for two clients only if they share their locks.
    pub fn store(&self, client_id: &str) -> String {
        match self {
            Self::Memory(None) => format!("{self} {client_id}"),
            #[cfg(feature = "mysql")]
            Self::Mysql(target) => format!("{self} {}", target.settings.table_prefix),
            _ => self.to_string(),
        }
    }
}

/// The URL without its login.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Memory(name) => write!(
                f,
                "memory://{}",
                name.as_deref().unwrap_or("").escape_debug()
            ),
            #[cfg(feature = "mysql")]
            Self::Mysql(target) => target.fmt(f),
            Self::Redis(target) => target.fmt(f),
            #[cfg(feature = "zookeeper")]
            Self::ZooKeeper(target) => target.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn login(url: &str) -> (Option<String>, Option<String>) {
        match Target::parse(url) {
            Ok(Target::Redis(target)) => (target.login.username, target.login.password),
            _ => panic!("{url} is not a Redis URL"),
        }
    }

    #[test]
    fn urls_as_people_type_them_give_the_same_target() {
        for (url, expected) in [
            ("redis://cache", "redis://cache:6379"),
            ("\u{feff} REDIS://cache:7000/\r\n", "redis://cache:7000"),
            ("redis://u:p@cache/3", "redis://cache:6379/3"),
            ("redis://[::1]", "redis://[::1]:6379"),
            ("redis://[::1]:7000/1", "redis://[::1]:7000/1"),
            (
                "redis-sentinel://a, b:1/main/2",
                "redis-sentinel://a:26379,b:1/main/2",
            ),
            (
                "redis-cluster://a,[::1]:1/",
                "redis-cluster://a:6379,[::1]:1",
            ),
            ("memory://shop", "memory://shop"),
        ] {
            assert_eq!(Target::parse(url).unwrap().to_string(), expected);
        }
    }

    #[test]
    #[cfg(not(feature = "mysql"))]
    fn without_its_feature_mysql_is_unsupported() {
        let error = Target::parse("mysql://app@db/shop").err().unwrap();
        assert!(matches!(error, crate::Error::Unsupported { .. }));
        assert!(error.to_string().contains("feature `mysql`"));
    }

    #[test]
    fn a_password_may_be_escaped_or_not() {
        let some = |text: &str| Some(text.to_owned());
        assert_eq!(
            login("redis://u:a@b/c:d#?@h"),
            (some("u"), some("a@b/c:d#?"))
        );
        assert_eq!(login("redis://:a%40b@h"), (None, some("a@b")));
        assert_eq!(login("redis://secret@h"), (None, some("secret")));
    }

    #[test]
    fn an_error_names_the_part_and_never_the_password() {
        for (url, part) in [
            ("", "scheme"),
            ("u:secret@h://", "scheme"),
            ("http://:secret@h", "scheme"),
            ("redis://:secret@", "host"),
            ("redis://:secret@a,b", "host"),
            ("redis://u:secret", "port"),
            ("redis://:secret@h:0", "port"),
            ("redis-sentinel://:secret@h", "name the primary"),
            ("redis-cluster://:secret@h/1", "database"),
            ("redis://h/secret", "database"),
            ("redis://h?pasword=secret", "pasword"),
            ("redis://h?secret", "name=value"),
            ("redis://:secret%ff@h", "UTF-8"),
        ] {
            let message = Target::parse(url).err().unwrap().to_string();
            assert!(
                message.contains(part) && !message.contains("secret"),
                "{url}: {message}"
            );
        }
    }
}
