//! Which servers to use.

use std::env::{self, VarError};
use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ArgMatches, value_parser};
use ferrisson::{Client, Config, RedLock, TlsVerification};

use crate::failure::{Exit, Failure, Result};

const URL_VARIABLE: &str = "FERRISSON_URL";
/// Far more than any PEM file has.
const MOST_BYTES: u64 = 1 << 20;

pub struct Servers {
    /// Several make a quorum.
    pub configs: Vec<Config>,
    pub name_prefix: String,
}

impl Servers {
    pub fn arguments() -> impl IntoIterator<Item = Arg> {
        let option = |name, value| {
            let option = Arg::new(name).long(name).value_name(value);
            option.help_heading("Servers")
        };
        let path = |name| option(name, "FILE").value_parser(value_parser!(PathBuf));
        [
            option("url", "URL").action(ArgAction::Append).help(
                "Such as redis://host, mysql://user@host/db or zookeeper://host. Repeat it for a quorum \
                 [default: the URLs in FERRISSON_URL]",
            ),
            option("config", "FILE")
                .action(ArgAction::Append)
                .value_parser(value_parser!(PathBuf))
                .help("Redisson's YAML file, or Spring's application.yml or .properties, in place of a URL"),
            option("profile", "NAME").action(ArgAction::Append).help("A Spring profile. Repeat it, or use commas [default: the file's active ones]"),
            option("spring-prefix", "PREFIX").help("Where Spring's file has the Redis keys, such as app.lock.redis"),
            option("name-prefix", "TEXT")
                .help("What the services' name mapper puts before each name"),
            path("tls-ca").help("The certificates to trust, in PEM, in place of the system's"),
            path("tls-cert").requires("tls-key").help("The client's certificate, in PEM"),
            path("tls-key").requires("tls-cert").help("Its private key, in PEM"),
            option("tls-server-name", "NAME").help("The name in the servers' certificates, if the URL has another"),
            option("tls-verification", "MODE").value_parser(["strict", "ca-only", "none"]).help("How far to check the servers' certificates [default: strict]"),
            option("nat-map", "FROM=TO").action(ArgAction::Append).help("Connects to TO where a cluster or a sentinel announces FROM. Repeat it for each"),
            Arg::new("allow-eviction")
                .long("allow-eviction")
                .action(ArgAction::SetTrue)
                .help_heading("Servers")
                .help("Takes locks on a full Redis too, which may evict one and grant it again"),
        ]
    }

    /// From the arguments before and after the subcommand.
    pub fn chosen(places: [&ArgMatches; 2]) -> Result<Self> {
        let urls: Vec<&String> = values(places, "url");
        let files: Vec<&PathBuf> = values(places, "config");
        let is_given = |name| !values::<String>(places, name).is_empty();
        if files.is_empty() && (is_given("profile") || is_given("spring-prefix")) {
            return Err(Exit::Usage.because("--profile and --spring-prefix need --config"));
        }
        let configs: Vec<Config> = match (urls.is_empty(), files.is_empty()) {
            (true, true) => from_environment()?,
            (false, true) => urls.into_iter().map(Config::new).collect(),
            (true, false) => {
                (files.into_iter().map(|path| from_file(path, places))).collect::<Result<_>>()?
            }
            (false, false) => return Err(Exit::Usage.because("give --url or --config, not both")),
        };
        let prefix: Option<&String> = values(places, "name-prefix").pop();
        let configs = configs
            .into_iter()
            .map(|it| with_options(it, places))
            .collect::<Result<_>>()?;
        Ok(Self {
            configs,
            name_prefix: prefix.cloned().unwrap_or_default(),
        })
    }

    pub fn configured(mut self, change: impl Fn(Config) -> Config) -> Self {
        self.configs = self.configs.into_iter().map(change).collect();
        self
    }

    pub async fn connect(&self) -> Result<Client> {
        Ok(match &self.configs[..] {
            [only] => Client::with_config(only.clone()).await?,
            members => RedLock::with_configs(members.to_vec()).await?,
        })
    }

    /// Also sends the last releases and closes the sessions, which an exit would cut short.
    pub async fn with_client<T>(&self, work: impl AsyncFnOnce(&Client) -> Result<T>) -> Result<T> {
        let client = self.connect().await?;
        let outcome = work(&client).await;
        client.shutdown().await;
        outcome
    }
}

fn with_options(mut config: Config, places: [&ArgMatches; 2]) -> Result<Config> {
    let text = |name| values::<String>(places, name).pop();
    let file = |name| {
        values::<PathBuf>(places, name)
            .pop()
            .map(|path| read(path))
            .transpose()
    };
    if let Some(prefix) = text("name-prefix") {
        config = config.name_prefix(prefix);
    }
    if places.iter().any(|place| place.get_flag("allow-eviction")) {
        config = config.allow_eviction(true);
    }
    if let Some(pem) = file("tls-ca")? {
        config = config.tls_ca(pem);
    }
    if let Some((chain, key)) = file("tls-cert")?.zip(file("tls-key")?) {
        config = config.tls_client_certificate(chain, key);
    }
    if let Some(name) = text("tls-server-name") {
        config = config.tls_server_name(name);
    }
    if let Some(mode) = text("tls-verification") {
        config = config.tls_verification(match &**mode {
            "none" => TlsVerification::None,
            "ca-only" => TlsVerification::CaOnly,
            _ => TlsVerification::Strict,
        });
    }
    let pairs: Option<Vec<_>> = values::<String>(places, "nat-map")
        .into_iter()
        .map(|it| it.split_once('='))
        .collect();
    match pairs {
        None => {
            Err(Exit::Usage
                .because("--nat-map takes FROM=TO, such as 172.18.0.2:6379=127.0.0.1:7001"))
        }
        Some(pairs) if pairs.is_empty() => Ok(config),
        Some(pairs) => Ok(config.nat_map(pairs)),
    }
}

fn values<'a, T: Clone + Send + Sync + 'static>(
    places: [&'a ArgMatches; 2],
    name: &str,
) -> Vec<&'a T> {
    let given = places.into_iter().filter_map(|place| place.get_many(name));
    given.flatten().collect()
}

/// Commas belong to a URL that lists hosts, so spaces part the members of a quorum.
fn from_environment() -> Result<Vec<Config>> {
    let urls = match env::var(URL_VARIABLE) {
        Err(VarError::NotUnicode(_)) => {
            return Err(Exit::Config.because(format!("{URL_VARIABLE} is not UTF-8")));
        }
        urls => urls.unwrap_or_default(),
    };
    if urls.trim().is_empty() {
        let advice = format!("no server is named: give --url or --config, or set {URL_VARIABLE}");
        return Err(Exit::Usage.because(advice));
    }
    Ok(urls.split_whitespace().map(Config::new).collect())
}

fn from_file(path: &Path, places: [&ArgMatches; 2]) -> Result<Config> {
    let profiles = Vec::from_iter(values(places, "profile").into_iter().map(String::as_str));
    Ok(match values::<String>(places, "spring-prefix").pop() {
        Some(prefix) => Config::from_spring_prefix(path, &profiles, prefix),
        None if profiles.is_empty() => Config::from_file(path),
        None => Config::from_spring(path, &profiles),
    }?)
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let outcome = File::open(path).and_then(|file| file.take(MOST_BYTES).read_to_end(&mut bytes));
    outcome.map(|_| bytes).map_err(|error| about(path, error))
}

fn about(path: &Path, cause: impl Display) -> Failure {
    Exit::Config.because(format!("{}: {cause}", path.display()))
}
