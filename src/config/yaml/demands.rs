//! Settings that name Java's classes and stores, for which the caller has to give a counterpart.

use super::File;
use crate::config::Config;
use crate::error::{Error, Result};

#[derive(Clone)]
pub(in crate::config) struct Demand {
    pub is_met: fn(&Config) -> bool,
    pub error: Error,
}

impl Demand {
    pub fn check(&self, config: &Config) -> Result<()> {
        if (self.is_met)(config) {
            return Ok(());
        }
        Err(self.error.clone())
    }
}

/// Fails for what no caller can make up for.
pub(super) fn refuse_impossible(file: &File) -> Result<()> {
    if let Some(setting) = file.custom("commandMapper", "DefaultCommandMapper")? {
        return Err(setting.error(
            "renames commands, which is not supported; \
             remove it if the server knows them by their usual names",
        ));
    }
    Ok(())
}

pub(super) fn map_names(file: &File, mut config: Config) -> Result<Config> {
    let Some(setting) = file.custom("nameMapper", "DefaultNameMapper")? else {
        return Ok(config);
    };
    if setting.is_class("PrefixNameMapper")? {
        let fields = setting.section()?;
        let prefix = fields.get("prefix").text()?;
        let prefix = prefix.ok_or_else(|| setting.error("has no prefix"))?;
        // Unlike `name_prefix`, Redisson's leaves alone a name that has the prefix already.
        let map =
            move |name: &str| format!("{prefix}{}", name.strip_prefix(&prefix).unwrap_or(name));
        return Ok(config.name_mapper(map));
    }
    config.demands.push(Demand {
        is_met: |config| config.names.is_set(),
        error: setting.error(
            "is a Java class, without which the locks would be on other keys than Java's; \
             give the same mapping to Config::name_prefix or Config::name_mapper",
        ),
    });
    Ok(config)
}

pub(super) fn of_credentials(file: &File) -> Result<Option<Demand>> {
    let setting = file.custom("credentialsResolver", "DefaultCredentialsResolver")?;
    Ok(setting.map(|setting| Demand {
        is_met: |config| config.redis.credentials.is_some() || config.login.password.is_some(),
        error: setting
            .error("is a Java class; give the login to Config::credentials or Config::password"),
    }))
}

#[cfg(feature = "tls")]
pub(super) fn of_tls(file: &File) -> impl Iterator<Item = Demand> {
    let demand = |keys: [&'static str; 2], is_met, method| {
        let mut settings = keys.into_iter().flat_map(|key| file.both(key));
        let setting = settings.find(|setting| setting.is_set())?;
        let problem = format!("is for Java; give its content as PEM to Config::{method}");
        let error = setting.error(problem);
        Some(Demand { is_met, error })
    };
    let trust = demand(
        ["sslTruststore", "sslTrustManagerFactory"],
        (|config| config.tls.ca.is_some()) as fn(&Config) -> bool,
        "tls_ca",
    );
    let identity = demand(
        ["sslKeystore", "sslKeyManagerFactory"],
        |config| config.tls.identity.is_some(),
        "tls_client_certificate",
    );
    trust.into_iter().chain(identity)
}
