//! What a URL points at.
//!
//! No message here quotes the URL, since a mistyped one may have its password in any part.

use std::fmt;
use std::net::Ipv6Addr;
use std::time::Duration;

use percent_encoding::percent_decode_str;

use crate::error::{Error, Result};

const EXAMPLES: &str = "such as redis://127.0.0.1:6379 or memory://";

pub(crate) enum Target {
    /// With the name under which the store is shared, if it is.
    Memory(Option<String>),
    #[cfg(feature = "mysql")]
    Mysql(super::MysqlTarget),
    Redis(RedisTarget),
    #[cfg(feature = "zookeeper")]
    ZooKeeper(super::ZooKeeperTarget),
}

#[derive(Clone)]
pub(crate) struct RedisTarget {
    pub address: Address,
    pub database: u8,
    pub login: Login,
    pub quarantine: Option<Duration>,
    pub busy_poll: Duration,
}

#[derive(Clone)]
pub(crate) struct Address {
    pub host: String,
    pub port: u16,
}

#[derive(Clone, Default)]
pub(crate) struct Login {
    pub username: Option<String>,
    pub password: Option<String>,
}

impl Target {
    pub fn parse(url: &str) -> Result<Self> {
        let url = url.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        let (scheme, rest) = url
            .split_once("://")
            .ok_or_else(|| invalid(format!("it must begin with a scheme, {EXAMPLES}")))?;
        match scheme.to_ascii_lowercase().as_str() {
            "memory" => Ok(Self::Memory((!rest.is_empty()).then(|| rest.to_owned()))),
            #[cfg(feature = "mysql")]
            "mysql" => super::MysqlTarget::parse(rest).map(Self::Mysql),
            #[cfg(not(feature = "mysql"))]
            "mysql" => Err(Error::Unsupported {
                message: "mysql:// needs the feature `mysql` of ferrisson".to_owned(),
            }),
            "redis" => RedisTarget::parse(rest).map(Self::Redis),
            #[cfg(feature = "zookeeper")]
            "zookeeper" => super::ZooKeeperTarget::parse(rest).map(Self::ZooKeeper),
            #[cfg(not(feature = "zookeeper"))]
            "zookeeper" => Err(Error::Unsupported {
                message: "zookeeper:// needs the feature `zookeeper` of ferrisson".to_owned(),
            }),
            known @ ("rediss" | "redis-sentinel" | "redis-cluster") => Err(Error::Unsupported {
                message: format!("{known}:// is not supported: use redis:// or memory://"),
            }),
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
}

impl RedisTarget {
    fn parse(rest: &str) -> Result<Self> {
        let (mut login, address, database) = split(rest)?;
        // As in Redisson, a login with no colon is a password.
        if rest
            .rsplit_once('@')
            .is_some_and(|(login, _)| !login.contains(':'))
        {
            login.password = login.username.take();
        }
        let address = Address::parse(address, 6379)?;
        let database = match database {
            "" => 0,
            number => number
                .parse()
                .map_err(|_| invalid("its database must be a number from 0 to 255"))?,
        };
        Ok(Self {
            address,
            database,
            login,
            quarantine: None,
            busy_poll: Duration::ZERO,
        })
    }
}

/// Splits what follows the scheme into its login, its hosts, and its path without the first slash.
pub(super) fn split(rest: &str) -> Result<(Login, &str, &str)> {
    // Splitting at the last `@` lets a password contain any character unescaped.
    let (login, place) = rest.rsplit_once('@').unwrap_or(("", rest));
    let (username, password) = login.split_once(':').unwrap_or((login, ""));
    if place.contains(['?', '#']) {
        return Err(invalid(
            "it takes no query or fragment; settings go in `Config`",
        ));
    }
    let (hosts, path) = place.split_once('/').unwrap_or((place, ""));
    let login = Login {
        username: decoded(username)?,
        password: decoded(password)?,
    };
    Ok((login, hosts, path))
}

impl Address {
    pub(super) fn parse(address: &str, default_port: u16) -> Result<Self> {
        let (host, port) = match address.rsplit_once(':') {
            Some((host, port)) if !address.ends_with(']') => {
                let port = port.parse().ok().filter(|&port| port != 0);
                (
                    host,
                    port.ok_or_else(|| invalid("its port must be a number from 1 to 65535"))?,
                )
            }
            _ => (address, default_port),
        };
        let bracketed = host
            .strip_prefix('[')
            .and_then(|host| host.strip_suffix(']'));
        let is_name = host
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        let host = match bracketed {
            Some(ip) if ip.parse::<Ipv6Addr>().is_ok() => ip,
            _ if host.is_empty() => return Err(invalid("it has no host")),
            _ if is_name => host,
            _ => {
                return Err(invalid(
                    "its host must be one name, an IPv4 address, or an IPv6 address in brackets",
                ));
            }
        };
        Ok(Self {
            host: host.to_owned(),
            port,
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') {
            write!(f, "[{host}]:{port}")
        } else {
            write!(f, "{host}:{port}")
        }
    }
}

pub(super) fn decoded(part: &str) -> Result<Option<String>> {
    let text = percent_decode_str(part)
        .decode_utf8()
        .map_err(|_| invalid("a part of it is not UTF-8 once decoded; write % as %25"))?;
    Ok((!text.is_empty()).then(|| text.into_owned()))
}

pub(super) fn invalid(problem: impl fmt::Display) -> Error {
    Error::config(format!("invalid URL: {problem}"))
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
            Self::Redis(target) if target.database == 0 => write!(f, "redis://{}", target.address),
            Self::Redis(target) => write!(f, "redis://{}/{}", target.address, target.database),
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
            ("memory://shop", "memory://shop"),
        ] {
            assert_eq!(Target::parse(url).unwrap().to_string(), expected);
        }
    }

    #[test]
    #[cfg(not(feature = "mysql"))]
    fn without_its_feature_mysql_is_unsupported() {
        let error = Target::parse("mysql://app@db/shop").err().unwrap();
        assert!(matches!(error, Error::Unsupported { .. }));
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
            ("redis://h/secret", "database"),
            ("redis://h?password=secret", "query"),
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
