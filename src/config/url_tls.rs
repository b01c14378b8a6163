//! What a URL says about TLS.

use super::query::Query;
use super::url::{invalid, needs_feature};
use crate::error::Result;

/// How far the client checks a server's certificate.
#[derive(Clone, Copy, Debug, Default, Eq, Ord, PartialEq, PartialOrd)]
#[non_exhaustive]
pub enum TlsVerification {
    /// Not at all, so anyone on the way can pose as the server.
    None,
    /// A trusted authority must have signed it, for any name. Only for Redis.
    CaOnly,
    /// A trusted authority must have signed it for the server's name.
    #[default]
    Strict,
}

#[derive(Clone, Default)]
#[cfg_attr(
    not(feature = "tls"),
    allow(dead_code, reason = "a URL that asks for TLS is then refused")
)]
pub(crate) struct UrlTls {
    pub is_on: bool,
    /// A parameter that asks for a weaker check, which only [`Config`](super::Config) can allow.
    pub(super) relaxed: Option<(String, TlsVerification)>,
    pub(super) ca_file: Option<String>,
    pub(super) certificate_file: Option<String>,
    pub(super) key_file: Option<String>,
    pub(super) server_name: Option<String>,
}

const SWITCHES: [&str; 8] = [
    "ssl",
    "tls",
    "usessl",
    "requiressl",
    "secure",
    "sslmode",
    "tlsmode",
    "sslaccept",
];
const OFF: [&str; 6] = ["false", "0", "no", "off", "disabled", "disable"];
/// They ask for nothing.
const OPTIONAL: [&str; 2] = ["preferred", "prefer"];
const ON: [&str; 11] = [
    "true",
    "1",
    "yes",
    "on",
    "required",
    "require",
    "verifyca",
    "verifyidentity",
    "verifyfull",
    "strict",
    "{\"rejectunauthorized\":true}",
];
const UNVERIFIED: [&str; 4] = [
    "trust",
    "skipverify",
    "acceptinvalidcerts",
    "{\"rejectunauthorized\":false}",
];

/// Parameters that are flags, with the value that asks for a weaker check.
const CHECKS: [(&[&str], bool, TlsVerification); 4] = [
    (
        &[
            "skipverify",
            "insecure",
            "insecureskipverify",
            "trustservercertificate",
        ],
        true,
        TlsVerification::None,
    ),
    (
        &[
            "verifyservercertificate",
            "sslverifycert",
            "rejectunauthorized",
        ],
        false,
        TlsVerification::None,
    ),
    (
        &["disablesslhostnameverification"],
        true,
        TlsVerification::CaOnly,
    ),
    (
        &["sslcheckhostname", "sslverifyidentity"],
        false,
        TlsVerification::CaOnly,
    ),
];

impl UrlTls {
    /// `by_scheme` is whether the scheme asks for TLS.
    pub(super) fn take(query: &mut Query, by_scheme: bool) -> Result<Self> {
        let (mut is_on, mut switched_off, mut relaxed) = (by_scheme, None, Vec::new());
        for switch in query.take_all(&SWITCHES) {
            if switch.is_one_of(&OFF) {
                // JDBC's `requireSSL=false` only refrains from asking.
                switched_off = switched_off
                    .or((!switch.name.eq_ignore_ascii_case("requireSSL")).then_some(switch));
            } else if switch.is_one_of(&UNVERIFIED) {
                is_on = true;
                relaxed.push((switch.name, TlsVerification::None));
            } else if switch.is_one_of(&ON) {
                is_on = true;
            } else if !switch.is_one_of(&OPTIONAL) {
                return Err(switch.error("must be true, false, or a mode such as REQUIRED"));
            }
        }
        let mut demands_check = false;
        for (names, weaker, level) in CHECKS {
            for check in query.take_all(names) {
                // `verifyServerCertificate=true` asks for a check. `insecure=false` only refrains from asking for none.
                demands_check |= check.flag()? && !weaker;
                relaxed.extend((check.flag()? == weaker).then_some((check.name, level)));
            }
        }
        for check in query.take_all(&["sslcertreqs", "verifypeer"]) {
            if check.is_one_of(&["required", "certrequired", "full", "true"]) {
                demands_check = true;
            } else {
                let level = if check.is_one_of(&["ca"]) {
                    TlsVerification::CaOnly
                } else {
                    TlsVerification::None
                };
                relaxed.push((check.name, level));
            }
        }
        let mut tls = Self {
            is_on,
            relaxed: relaxed.into_iter().min_by_key(|it| it.1),
            ca_file: query.take_text(&["sslcacerts", "sslca", "sslrootcert", "serversslcert"])?,
            certificate_file: query.take_text(&["sslcertfile", "sslcert"])?,
            key_file: query.take_text(&["sslkeyfile", "sslkey"])?,
            server_name: query.take_text(&["servername", "sni"])?,
        };
        tls.is_on |= switched_off.is_none()
            && (demands_check || tls.ca_file.is_some() || tls.certificate_file.is_some());
        match switched_off {
            Some(switch) if tls.is_on => {
                Err(switch.error("turns off the TLS that the URL also asks for"))
            }
            _ if tls.certificate_file.is_some() != tls.key_file.is_some() => Err(invalid(
                "its query must name both a certificate's file and its key's, or neither",
            )),
            _ if tls.is_on && cfg!(not(feature = "tls")) => {
                Err(needs_feature("a URL with TLS", "tls"))
            }
            _ => Ok(tls),
        }
    }
}
