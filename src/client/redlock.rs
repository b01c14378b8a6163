//! The entry point for a quorum.

use std::collections::HashSet;
use std::time::Duration;

use uuid::Uuid;

use crate::backend::{self, MemberSetup, Quorum};
use crate::client::Client;
use crate::config::{Config, NameMapper, Target, Timing};
use crate::engine::{Context, EngineHandle, Site};
use crate::error::{Error, Result};
use crate::runtime::Recheck;

/// Makes a [`Client`] whose locks are held on a majority of independent servers, so that they stay safe
/// and available while a minority is down.
///
/// With Redis servers this is the RedLock algorithm. The members may be of different backends.
///
/// ```
/// # #[tokio::main] async fn main() -> ferrisson::Result<()> {
/// // Or three or five "redis://…".
/// let client = ferrisson::RedLock::connect(["memory://a", "memory://b", "memory://c"]).await?;
/// client.get_lock("orders").with_lock(async { /* … */ }).await?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub struct RedLock;

impl RedLock {
    /// Connects with default settings.
    ///
    /// # Errors
    ///
    /// As for [`with_configs`](Self::with_configs).
    pub async fn connect(urls: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Client> {
        let configs: Vec<Config> = urls.into_iter().map(Config::new).collect();
        Self::with_configs(configs).await
    }

    /// Connects to one member for each `Config`. A majority must answer, and the others join when they can.
    ///
    /// # Errors
    ///
    /// As for [`Client::with_config`]. It is also [`Error::Config`] if there is no member, if one server
    /// is listed twice, or if the members differ in their watchdog timeout, outage timeout, maximum hold
    /// time, poll interval, shutdown grace or name mapper.
    pub async fn with_configs(configs: impl IntoIterator<Item = Config>) -> Result<Client> {
        let configs: Vec<Config> = configs.into_iter().collect();
        let names = common_names(&configs)?;
        let settings = configs
            .iter()
            .map(|config| Ok((config.target()?, config.timing()?)));
        let members: Vec<(Target, Timing)> = settings.collect::<Result<_>>()?;
        let timing = common_timing(&members)?;
        check_listed_once(&members)?;

        let id = Uuid::new_v4().to_string();
        let background = backend::background_for(members.iter().map(|member| &member.0))?;
        let mut stores: Vec<String> = members.iter().map(|it| it.0.store(&id)).collect();
        stores.sort();
        let open = |((target, timing), config): ((Target, Timing), Config)| {
            let recheck = Recheck::new();
            MemberSetup {
                url: target.to_string(),
                backend: backend::open(target, &id, &timing, &background, &recheck).0,
                trusts_restarts: config.trusts_restarts,
                recheck,
            }
        };
        let (members, recheck) = (members.into_iter().zip(configs).map(open), Recheck::new());
        let quorum = Quorum::new(members, &timing, background.clone(), &recheck);
        let (url, store) = (quorum.to_string(), stores.join(" "));
        let (backend, site) = (Box::new(quorum.clone()), Site { url, store });
        let context = Context::new(backend, site, timing, names, background, recheck);
        // Started first, so that the members are closed if the check fails or is cancelled.
        let engine = EngineHandle::start(context);
        quorum.check_members().await?;
        Ok(Client::new(engine, id, None))
    }
}

/// Functions cannot be compared, so they are tried on one name.
fn common_names(configs: &[Config]) -> Result<NameMapper> {
    let keys: HashSet<_> = configs
        .iter()
        .map(|config| config.names.key_of("lock"))
        .collect();
    if keys.len() > 1 {
        return Err(Error::config(
            "the members of a quorum must have the same name prefix or mapper",
        ));
    }
    Ok(configs
        .first()
        .map(|first| first.names.clone())
        .unwrap_or_default())
}

fn common_timing(members: &[(Target, Timing)]) -> Result<Timing> {
    let [(first, timing), ..] = members else {
        return Err(Error::config("a quorum needs at least one member"));
    };
    let of_locks = |timing: &Timing| Timing {
        response_timeout: Duration::ZERO,
        ..*timing
    };
    if let Some((other, _)) = members
        .iter()
        .find(|member| of_locks(&member.1) != of_locks(timing))
    {
        return Err(Error::config(format!(
            "{first} and {other} must have the same lock_watchdog_timeout, outage_timeout, max_hold_time, poll_interval and shutdown_grace"
        )));
    }
    let slowest = members
        .iter()
        .map(|member| member.1.response_timeout)
        .fold(Duration::ZERO, Duration::max);
    Ok(Timing {
        response_timeout: slowest,
        ..*timing
    })
}

/// Catches a repeated URL also while its server is down.
fn check_listed_once(members: &[(Target, Timing)]) -> Result<()> {
    let mut seen = HashSet::new();
    let mut shared = members
        .iter()
        .map(|member| &member.0)
        .filter(|target| !matches!(target, Target::Memory(None)));
    match shared.find(|target| !seen.insert(target.to_string())) {
        Some(target) => Err(Error::config(format!(
            "{target} is listed twice in the quorum"
        ))),
        None => Ok(()),
    }
}
