//! The URLs of Redis, as its clients in many languages write them.

use super::query::{Query, is_weighty};
use super::redis::{Deployment, RedisSettings, RedisTarget};
use super::url::{Address, Login, decoded, invalid, split};
use super::url_tls::{TlsVerification, UrlTls};
use crate::error::Result;

/// Parts of the names of parameters that only tune another client.
const HARMLESS: [&str; 20] = [
    "timeout",
    "pool",
    "retr",
    "conn",
    "idle",
    "keepalive",
    "protocol",
    "clientname",
    "libname",
    "libversion",
    "library",
    "family",
    "decode",
    "encoding",
    "healthcheck",
    "buffer",
    "redirect",
    "lazy",
    "readonly",
    "routeby",
];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Single,
    Socket,
    Sentinel,
    Cluster,
    Replicated,
}

/// The kind, and whether it has TLS.
fn parse_scheme(scheme: &str) -> Option<(Kind, bool)> {
    let (family, kind) = scheme.split_once(['-', '+']).unwrap_or((scheme, ""));
    let secure = match family {
        "unix" if kind.is_empty() => return Some((Kind::Socket, false)),
        "redis" | "valkey" => false,
        "rediss" | "valkeys" => true,
        _ => return None,
    };
    Some(match kind {
        "" => (Kind::Single, secure),
        "ssl" | "tls" => (Kind::Single, true),
        "unix" | "uds" | "socket" => (Kind::Socket, secure),
        "sentinel" => (Kind::Sentinel, secure),
        "cluster" => (Kind::Cluster, secure),
        "replicated" => (Kind::Replicated, secure),
        _ => return None,
    })
}

impl RedisTarget {
    /// `None` if the scheme is not one of Redis's.
    pub(super) fn parse(scheme: &str, rest: &str) -> Option<Result<Self>> {
        parse_scheme(scheme).map(|(kind, secure)| Self::parse_kind(kind, secure, rest))
    }

    fn parse_kind(kind: Kind, secure: bool, rest: &str) -> Result<Self> {
        // Lettuce puts the primary's name there, and redis-rs its switch for certificates.
        let is_fragment = |text: &str| {
            text == "insecure" || kind == Kind::Sentinel && !text.contains(['@', '&', '='])
        };
        let (rest, fragment) = rest
            .rsplit_once('#')
            .filter(|it| is_fragment(it.1))
            .unwrap_or((rest, ""));
        let (rest, mut query) = Query::split(rest)?;
        let (mut login, hosts, path) = match kind {
            Kind::Socket if rest.starts_with('/') => (Login::default(), "", &rest[1..]),
            _ => split(rest)?,
        };
        let in_query = query.take_login()?;
        if in_query.password.is_none() {
            login.take_lone_name_as_password(rest);
        }
        login.replace_with(&in_query);

        let mut hosts = hosts.to_owned();
        for more in query.take_all(&["node", "addr"]) {
            hosts = format!("{hosts},{}", more.value);
        }
        let (deployment, database) = match kind {
            Kind::Single => (Deployment::Single(Address::parse(&hosts, 6379)?), path),
            Kind::Socket => (Deployment::Single(Address::of_socket(&hosts, path)?), ""),
            Kind::Cluster => (
                Deployment::Cluster(Address::parse_list(&hosts, 6379)?),
                path,
            ),
            Kind::Replicated => (
                Deployment::Replicated(Address::parse_list(&hosts, 6379)?),
                path,
            ),
            Kind::Sentinel => {
                let named =
                    query.take_text(&["sentinelmasterid", "sentinelservicename", "mastername"])?;
                let (service, database) = match named.or(decoded(fragment)?) {
                    Some(service) => (Some(service), path),
                    None => {
                        let (service, database) = path.split_once('/').unwrap_or((path, ""));
                        (decoded(service)?, database)
                    }
                };
                let unnamed =
                    || invalid("it must name the primary, as in redis-sentinel://host/mymaster");
                let (sentinels, service) = (
                    Address::parse_list(&hosts, 26379)?,
                    service.ok_or_else(unnamed)?,
                );
                (Deployment::Sentinel { sentinels, service }, database)
            }
        };
        let database = parse_database(database, &mut query)?;
        if kind == Kind::Cluster && database != 0 {
            return Err(invalid("a cluster has only database 0"));
        }

        let mut url_tls = UrlTls::take(&mut query, secure)?;
        if fragment == "insecure" && kind != Kind::Sentinel {
            url_tls.relaxed = Some(("#insecure".into(), TlsVerification::None));
        }
        if kind == Kind::Socket && url_tls.is_on {
            return Err(invalid("a Unix socket has no TLS"));
        }
        let sentinel_login = Login {
            username: query.take_text(&["sentinelusername"])?,
            password: query.take_text(&["sentinelpassword"])?,
        };
        if let Some(prefix) = query.take(&["keyprefix", "prefix"])? {
            return Err(prefix
                .error("is not read: give it to `name_prefix` or --name-prefix, and remove it"));
        }
        query
            .finish(|name| !is_weighty(name) && HARMLESS.iter().any(|part| name.contains(part)))?;
        Ok(Self {
            deployment,
            database,
            login,
            url_tls,
            settings: RedisSettings {
                sentinel_login,
                ..RedisSettings::default()
            },
            #[cfg(feature = "tls")]
            tls: None,
        })
    }
}

fn parse_database(path: &str, query: &mut Query) -> Result<u8> {
    let path = path.strip_suffix('/').unwrap_or(path);
    let number = match query.take(&["db", "database"])? {
        Some(parameter) if !path.is_empty() && path != parameter.value => {
            return Err(parameter.error("names another database than its path"));
        }
        Some(parameter) => parameter.value,
        None if path.is_empty() => return Ok(0),
        None => path.to_owned(),
    };
    (number.parse()).map_err(|_| invalid("its database must be a number from 0 to 255"))
}
