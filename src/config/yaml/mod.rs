//! Redisson's config file.

mod demands;
mod keys;
mod nat;
mod servers;
mod setting;
pub(super) mod text;
mod tls;
pub(super) mod tree;
pub(super) mod variables;

use std::fmt::Display;
use std::time::Duration;

pub(super) use demands::Demand;
use keys::{KINDS, Kind};
use servers::Servers;
pub(super) use servers::url;
use setting::{Section, Setting};
use tree::{Content, Node};
use variables::Forms;

use super::{Config, PubSub};
use crate::error::{Error, Result};

/// # Redisson's config file
impl Config {
    /// The settings in the content of a YAML file of Redisson 3 or 4. Other methods then override them.
    ///
    /// `${NAME}`, `${NAME:-default}` and Spring's `${NAME:default}` come from the environment. Settings that
    /// only mean something to the JVM are ignored.
    ///
    /// ```
    /// let file = r#"
    /// singleServerConfig:
    ///   address: "redis://${REDIS_HOST:-127.0.0.1}:6379"
    /// lockWatchdogTimeout: 10000
    /// codec: !<org.redisson.codec.Kryo5Codec> {}
    /// "#;
    /// let config = ferrisson::Config::from_yaml(file)?;
    /// # Ok::<(), ferrisson::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Config`], with the line, for bad YAML, an unknown key, a bad value, a variable that is not
    /// set, or a setting that cannot be honoured. Also for a file over 1 MiB, or with runaway nesting or aliases.
    ///
    /// Where the file names a Java class or store that a method here can stand in for, as
    /// [`name_mapper`](Self::name_mapper) can for a `nameMapper`, connecting fails unless that was called.
    pub fn from_yaml(text: impl AsRef<[u8]>) -> Result<Self> {
        read(text.as_ref(), Forms::All)
    }
}

pub(super) fn read(text: &[u8], forms: Forms) -> Result<Config> {
    let root = tree::parse(&text::prepare(text, forms)?)?;
    let root = root.ok_or_else(|| Error::config("config file: it is empty"))?;
    let file = File::of(&root)?;
    demands::refuse_impossible(&file)?;
    let servers = Servers::read(&file)?;

    let mut config = demands::map_names(&file, Config::new(servers.url))?;
    config.demands.extend(demands::of_credentials(&file)?);
    config = nat::apply(&file, tls::apply(&file, servers.secure, config))?;
    config.redis.sentinel_login = servers.sentinel_login;
    config.redis.sentinel_login_on_demand = true;

    let (top, section) = (file.top, file.section);
    if let Some(timeout) = top.get("lockWatchdogTimeout").millis(30)? {
        config = config.lock_watchdog_timeout(timeout);
    }
    if let Some(timeout) = section.get("timeout").millis(1)? {
        config = config.response_timeout(timeout);
    }
    if let Some(timeout) = top.get("slavesSyncTimeout").millis(1)? {
        config = config.replica_timeout(timeout);
    }
    if let Some(check) = top.get("checkLockSyncedSlaves").flag()? {
        config = config.check_lock_synced_replicas(check);
    }
    // In Java 0 turns the pings off, but a connection that was dropped in silence would then delay a lock.
    let interval = or_warn(section.get("pingConnectionInterval").millis(0));
    if let Some(interval) = interval.filter(|it| !it.is_zero()) {
        config = config.ping_interval(interval.max(Duration::from_millis(100)));
    }
    if let Some(is_lazy) = or_warn(top.get("lazyInitialization").flag()) {
        config = config.lazy_initialization(is_lazy);
    }
    let modes = [
        ("AUTO", PubSub::Auto),
        ("ON", PubSub::Sharded),
        ("OFF", PubSub::Plain),
    ];
    let mode = (section.get("shardedSubscriptionMode")).choice(&modes, "AUTO, ON or OFF")?;
    Ok(config.pub_sub(mode.unwrap_or_default()))
}

/// A file whose keys are all known.
struct File<'a> {
    top: Section<'a>,
    kind: &'static Kind,
    /// The key of the section about the servers.
    heading: Setting<'a>,
    section: Section<'a>,
}

impl<'a> File<'a> {
    fn of(root: &'a Node) -> Result<Self> {
        let Content::Map(entries) = &root.content else {
            let problem =
                "expected keys such as singleServerConfig; give the file's content, not its path";
            return Err(at(root.line, problem));
        };
        let top = Section(entries);
        keys::check_top(top)?;
        let mut kinds = KINDS.iter().filter(|kind| top.get(kind.key).is_set());
        let Some(kind) = kinds.next() else {
            let keys = KINDS.map(|kind| kind.key).join(", ");
            return Err(Error::config(format!(
                "config file: it names no server; it needs one of {keys}"
            )));
        };
        if let Some(second) = kinds.next() {
            let problem = format!("cannot stand beside {}; keep one of them", kind.key);
            return Err(top.get(second.key).error(problem));
        }
        let heading = top.get(kind.key);
        let section = heading.section()?;
        keys::check_section(section, kind)?;
        Ok(Self {
            top,
            kind,
            heading,
            section,
        })
    }

    /// A key in its two places, of which the first counts if it is set.
    fn both(&self, key: &'static str) -> [Setting<'a>; 2] {
        [self.top.get(key), self.section.get(key)]
    }

    /// The setting, if it is an object of another class than Redisson's default.
    fn custom(&self, key: &'static str, default: &str) -> Result<Option<Setting<'a>>> {
        for setting in self.both(key) {
            if setting.is_set() && !setting.is_class(default)? {
                return Ok(Some(setting));
            }
        }
        Ok(None)
    }
}

/// For a setting whose default is safe, so that a bad value need not stop a service.
fn or_warn<T>(value: Result<Option<T>>) -> Option<T> {
    value.unwrap_or_else(|error| {
        tracing::warn!("{error}; the default is used");
        None
    })
}

/// Puts a name in place of the words with which this module's errors begin.
pub(super) fn named(error: Error, name: impl Display) -> Error {
    let message = error.to_string();
    match message.strip_prefix("config file") {
        Some(rest) => Error::config(format!("{name}{rest}")),
        None => error,
    }
}

pub(super) fn at(line: usize, problem: impl Display) -> Error {
    Error::config(format!("config file, line {line}: {problem}"))
}
