//! Redisson's keys about TLS. Each is honoured, demands a counterpart, or is reported as having no effect.

use super::setting::Setting;
use super::{File, or_warn};
use crate::config::Config;
use crate::config::url_tls::TlsVerification;

const MODES: [(&str, TlsVerification); 3] = [
    ("STRICT", TlsVerification::Strict),
    ("CA_ONLY", TlsVerification::CaOnly),
    ("NONE", TlsVerification::None),
];
const STORES: [&str; 4] = [
    "sslTruststore",
    "sslTrustManagerFactory",
    "sslKeystore",
    "sslKeyManagerFactory",
];

pub(super) fn apply(file: &File, secure: bool, config: Config) -> Config {
    let given = |keys: &[&'static str]| {
        let settings = keys.iter().flat_map(|key| file.both(key));
        Vec::from_iter(settings.filter(|it| it.is_set()))
    };
    let mut tuning = given(&["sslProvider"]);
    // Redisson writes this default into every file that it dumps.
    tuning.retain(|it| it.choice(&[("JDK", ())], "JDK").is_err());
    tuning.extend(given(&["sslProtocols", "sslCiphers"]));
    for setting in tuning {
        warn(
            setting,
            "has no effect: TLS is always 1.2 or 1.3, with the ciphers of rustls",
        );
    }
    let stores = given(&STORES);
    if stores.is_empty() {
        for setting in given(&[
            "sslTruststorePassword",
            "sslKeystorePassword",
            "sslKeystoreType",
        ]) {
            warn(setting, "has no effect, since the file names no store");
        }
    }
    let weaker = verification(file).filter(|it| it.1 != TlsVerification::Strict);
    if !secure {
        for setting in stores.into_iter().chain(weaker.map(|it| it.0)) {
            warn(
                setting,
                "has no effect, since the addresses do not begin with rediss://",
            );
        }
        return config;
    }
    #[cfg(feature = "tls")]
    let config = {
        let mut config = config;
        config.demands.extend(super::demands::of_tls(file));
        if let Some((setting, mode)) = weaker {
            warn(
                setting,
                "weakens the check of the server's certificate, so another host could pose as the server",
            );
            config = config.tls_verification(mode);
        }
        config
    };
    config
}

/// The strictest that the file states. A dump has the older flag beside the mode, so the mode comes first.
fn verification<'a>(file: &File<'a>) -> Option<(Setting<'a>, TlsVerification)> {
    let mode = |it: Setting<'a>| Some((it, or_warn(it.choice(&MODES, "STRICT, CA_ONLY or NONE"))?));
    let flag = |it: Setting<'a>| match or_warn(it.flag())? {
        true => Some((it, TlsVerification::Strict)),
        false => Some((it, TlsVerification::CaOnly)),
    };
    let modes = file
        .both("sslVerificationMode")
        .into_iter()
        .filter_map(mode);
    let flags = file
        .both("sslEnableEndpointIdentification")
        .into_iter()
        .filter_map(flag);
    modes
        .max_by_key(|it| it.1)
        .or_else(|| flags.max_by_key(|it| it.1))
}

fn warn(setting: Setting, problem: &str) {
    tracing::warn!("{}", setting.error(problem));
}
