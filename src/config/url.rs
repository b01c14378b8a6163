//! The parts that the URLs of all backends have.
//!
//! No message here quotes the URL, since a mistyped one may have its password in any part.

use std::fmt;
use std::net::Ipv6Addr;

use percent_encoding::percent_decode_str;

use crate::error::{Error, Result};

/// With port 0, the host is the path of a Unix socket.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) struct Address {
    pub host: String,
    pub port: u16,
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Login {
    pub username: Option<String>,
    pub password: Option<String>,
}

impl Login {
    /// Takes the parts that the other has.
    pub(super) fn replace_with(&mut self, other: &Self) {
        self.username = other.username.clone().or(self.username.take());
        self.password = other.password.clone().or(self.password.take());
    }

    /// As in Redisson, a login with no colon is a password. `rest` is the text that it was [split] from.
    pub(super) fn take_lone_name_as_password(&mut self, rest: &str) {
        if rest.rsplit_once('@').is_some_and(|it| !it.0.contains(':')) {
            self.password = self.username.take();
        }
    }
}

/// Splits what follows the scheme into its login, its hosts, and its path without the first slash.
pub(super) fn split(rest: &str) -> Result<(Login, &str, &str)> {
    // Splitting at the last `@` lets a password contain any character unescaped.
    let (login, place) = rest.rsplit_once('@').unwrap_or(("", rest));
    let (username, password) = login.split_once(':').unwrap_or((login, ""));
    if place.contains(['?', '#']) {
        return Err(invalid("it takes no query or fragment here"));
    }
    let (hosts, path) = place.split_once('/').unwrap_or((place, ""));
    let login = Login {
        username: decoded(username)?,
        password: decoded(password)?,
    };
    Ok((login, hosts, path))
}

impl Address {
    pub(super) fn parse_list(hosts: &str, default_port: u16) -> Result<Vec<Self>> {
        let parse = |host: &str| Self::parse(host.trim(), default_port);
        hosts.split(',').map(parse).collect()
    }

    /// `path` is without its first slash.
    pub(super) fn of_socket(host: &str, path: &str) -> Result<Self> {
        match decoded(path)?
            .filter(|it| matches!(host, "" | "localhost") && !it.contains(char::is_control))
        {
            _ if cfg!(not(unix)) => Err(invalid("this system has no Unix sockets")),
            Some(path) => Ok(Self {
                host: format!("/{path}"),
                port: 0,
            }),
            None => Err(invalid(
                "a socket needs its whole path, as in unix:///run/redis.sock",
            )),
        }
    }

    pub fn is_socket(&self) -> bool {
        self.port == 0 && self.host.starts_with('/')
    }

    pub(super) fn list(addresses: &[Self]) -> String {
        let shown: Vec<String> = addresses.iter().map(Self::to_string).collect();
        shown.join(",")
    }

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
        if self.is_socket() {
            f.write_str(host)
        } else if host.contains(':') {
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

pub(super) fn needs_feature(what: &str, feature: &str) -> Error {
    let message = format!("{what} needs the feature `{feature}` of ferrisson");
    Error::Unsupported { message }
}

pub(super) fn invalid(problem: impl fmt::Display) -> Error {
    Error::config(format!("invalid URL: {problem}"))
}
