//! From `host`, `url`, `sentinel` and the other keys under one prefix to a config.

use std::time::Duration;

use super::document::Property;
use super::duration;
use super::sources::Sources;
use crate::config::url::split;
use crate::config::{Address, Config, LONGEST, Login, Target, yaml};
use crate::error::{Error, Result};

pub(super) const SERVER_KEYS: [&str; 4] = ["sentinel.nodes", "cluster.nodes", "url", "host"];
const OTHER_KEYS: [&str; 5] = [
    "sentinel.master",
    "port",
    "database",
    "password",
    "username",
];

pub(super) struct Reading {
    pub config: Config,
    /// The prefix or the key that it came from.
    pub keys: String,
    /// Redisson's own file, if it came from one.
    pub file: Option<String>,
    pub warnings: Vec<Error>,
}

#[derive(Clone, Copy)]
pub(super) struct Keys<'a> {
    pub sources: &'a Sources,
    pub prefix: &'a str,
}

/// What `url` gives, or else the keys that it replaces.
struct Endpoint {
    address: Option<Address>,
    secure: bool,
    login: Login,
    database: u64,
}

impl Keys<'_> {
    pub fn get(self, key: &str) -> Result<Option<Property>> {
        let key = format!("{}.{key}", self.prefix);
        if key.ends_with("password")
            && let Some(inner) = self.sources.under(&key)
            && let Some((file, line)) = &inner.place
        {
            // The inner key is a part of the password.
            return Err(Error::config(format!(
                "{file}, line {line}: {key} must be one value, in quotes if it begins with [ or {{"
            )));
        }
        self.sources.get(&key)
    }

    fn text(self, key: &str) -> Result<Option<String>> {
        Ok(self.get(key)?.map(|it| it.value))
    }

    fn raw(self, key: &str) -> Option<Property> {
        self.sources
            .raw_list(&format!("{}.{key}", self.prefix))
            .into_iter()
            .next()
    }

    pub fn names_server(self) -> bool {
        SERVER_KEYS.iter().any(|key| self.raw(key).is_some())
    }

    pub fn first_setting(self) -> Option<Property> {
        SERVER_KEYS
            .iter()
            .chain(&OTHER_KEYS)
            .find_map(|key| self.raw(key))
    }

    pub fn read(self) -> Result<Reading> {
        let mut warnings = Vec::new();
        let mut endpoint = self.endpoint(&mut warnings)?;
        let bundle = self.get("ssl.bundle")?;
        let switches = [self.flag("ssl")?, self.flag("ssl.enabled")?];
        endpoint.secure |=
            switches.contains(&Some(true)) || bundle.is_some() && switches[1].is_none();

        let (mut service, mut sentinel_login) = (None, Login::default());
        let (scheme, hosts) = if let Some(key) =
            self.raw("sentinel.nodes").or(self.raw("sentinel.master"))
        {
            let name = self.text("sentinel.master")?;
            service =
                Some(name.ok_or_else(|| key.error("needs sentinel.master, the primary's name"))?);
            sentinel_login = self.login("sentinel.")?;
            (
                "-sentinel",
                self.nodes("sentinel.nodes", &key, 26379, &mut endpoint.secure)?,
            )
        } else if let Some(key) = self.raw("cluster.nodes") {
            if std::mem::take(&mut endpoint.database) != 0 {
                warnings.push(
                    key.error("names a cluster, so the database is 0 whatever the file says"),
                );
            }
            (
                "-cluster",
                self.nodes("cluster.nodes", &key, 6379, &mut endpoint.secure)?,
            )
        } else {
            (
                "",
                vec![
                    endpoint
                        .address
                        .map_or_else(|| self.host(&mut warnings), Ok)?,
                ],
            )
        };
        let mut config = Config::new(yaml::url(
            endpoint.secure,
            scheme,
            endpoint.login,
            &hosts,
            service,
            endpoint.database,
        ));
        Target::parse(&config.url)?;
        config.redis.sentinel_login = sentinel_login;

        match bundle {
            #[cfg(feature = "tls")]
            Some(bundle) if endpoint.secure => config.demands.push(yaml::Demand {
                is_met: |config| config.tls.ca.is_some() || config.tls.identity.is_some(),
                error: bundle.error("is for Java; give its content as PEM to Config::tls_ca or Config::tls_client_certificate"),
            }),
            Some(bundle) => warnings.push(bundle.error("has no effect, since ssl.enabled is false")),
            None => {}
        }
        warnings.extend(self.unknown_tls_keys());
        if let Some(timeout) = self.duration("timeout")? {
            config = config.response_timeout(timeout);
        }
        if let Some(timeout) = self.duration("connect-timeout")? {
            config
                .origin
                .push(("connect timeout", format!("{timeout:?}, not used")));
        }
        if let Ok(Some(name)) = self.text("client-name") {
            config
                .origin
                .push(("client name", format!("{name}, not used")));
        }
        Ok(Reading {
            config,
            keys: self.prefix.into(),
            file: None,
            warnings,
        })
    }

    fn endpoint(self, warnings: &mut Vec<Error>) -> Result<Endpoint> {
        let database = self.number("database", 0, 255)?;
        let Some(url) = self.get("url")? else {
            return Ok(Endpoint {
                address: None,
                secure: false,
                login: self.login("")?,
                database: database.unwrap_or(0),
            });
        };
        let endpoint = parse_url(&url, url.value.trim(), 6379)?;
        // With no `database`, older versions of Spring use 0.
        if database.unwrap_or(0) != endpoint.database {
            warnings.push(url.error(format!(
                "gives database {}, which is used as in Spring Boot 3.5 and later; older versions use {}, so check where Java's locks are",
                endpoint.database,
                database.unwrap_or(0)
            )));
        }
        Ok(endpoint)
    }

    fn login(self, section: &str) -> Result<Login> {
        Ok(Login {
            username: self.text(&format!("{section}username"))?,
            password: self.text(&format!("{section}password"))?,
        })
    }

    fn host(self, warnings: &mut Vec<Error>) -> Result<Address> {
        let port = self.number("port", 1, 65535)?.unwrap_or(6379) as u16;
        let Some(host) = self.get("host")? else {
            if let Some(nodes) = self.raw("masterreplica.nodes") {
                return Err(nodes.error("is not read, and no other key names a server"));
            }
            if let Some(empty) = self.raw("host").or(self.raw("url")) {
                return Err(empty.error("is empty"));
            }
            warnings.extend(
                self.first_setting()
                    .map(|it| it.error("has no host beside it, so the server is localhost")),
            );
            return Ok(Address {
                host: "localhost".into(),
                port,
            });
        };
        let name = host.value.trim();
        let is_bare_ipv6 = name.contains(':') && !name.starts_with('[');
        let address = if is_bare_ipv6 {
            format!("[{name}]:{port}")
        } else {
            format!("{name}:{port}")
        };
        Address::parse(&address, port).map_err(|_| {
            host.error("must be one name or IP address, with no scheme, port, quotes or comment")
        })
    }

    fn nodes(
        self,
        key: &str,
        heading: &Property,
        port: u16,
        secure: &mut bool,
    ) -> Result<Vec<Address>> {
        let mut addresses = Vec::new();
        for node in self.sources.list(&format!("{}.{key}", self.prefix))? {
            if node.value.contains('@') {
                return Err(node.error("must be host:port, with no login"));
            }
            let scheme = if node.value.contains("://") {
                ""
            } else {
                "redis://"
            };
            let endpoint = parse_url(&node, &format!("{scheme}{}", node.value), port)?;
            *secure |= endpoint.secure;
            addresses.extend(endpoint.address);
        }
        if addresses.is_empty() {
            return Err(heading.error(format!(
                "leaves {key} empty; list some nodes, or remove it to use one server"
            )));
        }
        Ok(addresses)
    }

    fn unknown_tls_keys(self) -> Vec<Error> {
        let start = super::document::relaxed(self.prefix) + ".";
        let is_unknown = |key: &str| {
            (key.starts_with("ssl") || key.starts_with("tls"))
                && !matches!(key, "ssl" | "ssl.enabled" | "ssl.bundle")
        };
        let all = self.sources.documents.iter().flat_map(|it| &it.0);
        let unknown = all.filter(|it| it.0.strip_prefix(&start).is_some_and(is_unknown));
        unknown
            .map(|it| {
                it.1.error("has no effect; only ssl.enabled and ssl.bundle are read")
            })
            .collect()
    }

    fn parsed<T>(
        self,
        key: &str,
        expected: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let parse = |it: Property| {
            parse(it.value.trim()).ok_or_else(|| it.error(format!("must be {expected}")))
        };
        self.get(key)?.map(parse).transpose()
    }

    fn number(self, key: &str, least: u64, most: u64) -> Result<Option<u64>> {
        let parse = |text: &str| text.parse().ok().filter(|it| (least..=most).contains(it));
        self.parsed(key, &format!("a number from {least} to {most}"), parse)
    }

    fn flag(self, key: &str) -> Result<Option<bool>> {
        self.parsed(key, "true or false", |text| {
            match &*text.to_ascii_lowercase() {
                "true" | "on" | "yes" | "1" => Some(true),
                "false" | "off" | "no" | "0" => Some(false),
                _ => None,
            }
        })
    }

    /// Zero or less means no limit to some of Java's clients. Ours always has one, so it keeps its default.
    fn duration(self, key: &str) -> Result<Option<Duration>> {
        let parse =
            |text: &str| duration::millis(text).filter(|it| *it <= LONGEST.as_millis() as f64);
        let millis = self.parsed(
            key,
            "a time such as 1500, 10s or PT1M, with no space, and at most 365 days",
            parse,
        )?;
        Ok(millis
            .filter(|it| *it >= 1.0)
            .map(|it| Duration::from_millis(it.round() as u64)))
    }
}

fn parse_url(property: &Property, url: &str, port: u16) -> Result<Endpoint> {
    let (secure, rest) = match url.split_once("://") {
        Some(("redis" | "valkey", rest)) => (false, rest),
        Some(("rediss" | "valkeys", rest)) => (true, rest),
        _ => return Err(property.error("must begin with redis:// or rediss://")),
    };
    let invalid = |error| property.error(format!("has an {error}"));
    let (mut login, host, path) = split(rest).map_err(invalid)?;
    login.take_lone_name_as_password(rest);
    let database = if path.is_empty() {
        Ok(0)
    } else {
        path.parse::<u8>()
    };
    let database =
        database.map_err(|_| property.error("must end with a database from 0 to 255, or none"))?;
    Ok(Endpoint {
        address: Some(Address::parse(host, port).map_err(invalid)?),
        secure,
        login,
        database: database.into(),
    })
}
