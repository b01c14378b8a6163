//! Certificates.

mod verifier;

use std::fmt::Display;
use std::sync::Arc;

use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, RootCertStore};

use verifier::AnyName;

use super::Config;
use super::url_tls::{TlsVerification, UrlTls};
use crate::error::{Error, Result};

#[derive(Clone, Default)]
pub(super) struct TlsSettings {
    pub ca: Option<Vec<u8>>,
    /// The chain and its key.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
    pub verification: Option<TlsVerification>,
    server_name: Option<String>,
}

/// Settings that have been checked, in the forms that the three drivers take.
#[derive(Clone)]
#[cfg_attr(
    not(all(feature = "mysql", feature = "zookeeper")),
    allow(dead_code, reason = "each driver needs only some")
)]
pub(crate) struct Tls {
    pub client: Arc<ClientConfig>,
    pub roots: Vec<CertificateDer<'static>>,
    /// The chain and its key, in PEM.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
    pub verification: TlsVerification,
    pub server_name: Option<String>,
}

/// # TLS
///
/// For a URL that asks for TLS: `rediss://`, `zookeepers://`, or `mysql://` with `?sslMode=REQUIRED`. With any other they are
/// an error, since nothing would be encrypted.
impl Config {
    /// The certificates to trust, as the content of a PEM file, in place of the system's.
    pub fn tls_ca(mut self, pem: impl AsRef<[u8]>) -> Self {
        self.tls.ca = Some(without_mark(pem));
        self
    }

    /// The certificate chain and the private key to show the server, each as the content of a PEM file.
    pub fn tls_client_certificate(
        mut self,
        chain: impl AsRef<[u8]>,
        key: impl AsRef<[u8]>,
    ) -> Self {
        self.tls.identity = Some((without_mark(chain), without_mark(key)));
        self
    }

    /// The name that the servers' certificates must have, if that is not the one in the URL. It is not for ZooKeeper.
    pub fn tls_server_name(mut self, name: impl Into<String>) -> Self {
        self.tls.server_name = Some(name.into());
        self
    }

    /// Redisson's `sslVerificationMode`. The default is [`Strict`](TlsVerification::Strict), which is the only one for
    /// ZooKeeper. A URL that asks for less is refused unless this allows it.
    pub fn tls_verification(mut self, verification: TlsVerification) -> Self {
        self.tls.verification = Some(verification);
        self
    }
}

fn without_mark(pem: impl AsRef<[u8]>) -> Vec<u8> {
    let pem = pem.as_ref();
    pem.strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(pem)
        .to_vec()
}

impl TlsSettings {
    /// `None` for a URL without TLS. These settings take the place of the URL's.
    pub fn build(&self, url: &UrlTls) -> Result<Option<Tls>> {
        if !url.is_on {
            if self.ca.is_some()
                || self.identity.is_some()
                || self.server_name.is_some()
                || self.verification.is_some()
            {
                let problem = "TLS settings need a URL that begins with rediss or zookeepers, or for MySQL has ?sslMode=REQUIRED";
                return Err(Error::config(problem));
            }
            return Ok(None);
        }
        let verification = self.verification.unwrap_or_default();
        if let (Some((parameter, level)), None) = (&url.relaxed, self.verification) {
            return Err(Error::config(format!(
                "{parameter} in the URL weakens the check of the server's certificate. Remove it, or allow that with \
                 `tls_verification(TlsVerification::{level:?})` or --tls-verification"
            )));
        }
        let server_name = self.server_name.clone().or(url.server_name.clone());
        if let Some(name) = &server_name {
            ServerName::try_from(&**name).map_err(|error| bad("tls_server_name", error))?;
        }
        let identity = match (&self.identity, &url.certificate_file, &url.key_file) {
            (None, Some(chain), Some(key)) => Some((read(chain)?, read(key)?)),
            (identity, ..) => identity.clone(),
        };
        let roots = match (&self.ca, &url.ca_file) {
            (Some(pem), _) => certificates("tls_ca", pem)?,
            (None, Some(path)) => certificates(path, &read(path)?)?,
            (None, None) => system_roots(),
        };
        let client = Arc::new(client_config(&roots, identity.as_ref(), verification)?);
        Ok(Some(Tls {
            client,
            roots,
            identity,
            verification,
            server_name,
        }))
    }
}

impl Tls {
    /// For a driver that asks rustls for the provider of the process. That panics if a build has two and none was chosen.
    #[cfg(any(feature = "mysql", feature = "zookeeper"))]
    pub fn ensure_default_provider() {
        let _ = aws_lc_rs::default_provider().install_default();
    }
}

fn client_config(
    certificates_to_trust: &[CertificateDer<'static>],
    identity: Option<&(Vec<u8>, Vec<u8>)>,
    verification: TlsVerification,
) -> Result<ClientConfig> {
    let mut roots = RootCertStore::empty();
    for certificate in certificates_to_trust {
        roots
            .add(certificate.clone())
            .map_err(|error| bad("tls_ca", error))?;
    }
    if roots.is_empty() && verification != TlsVerification::None {
        return Err(bad(
            "TLS",
            "this system trusts no certificate, so set tls_ca",
        ));
    }
    let (provider, roots) = (aws_lc_rs::default_provider(), Arc::new(roots));
    let algorithms = provider.signature_verification_algorithms;
    let builder = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| bad("TLS", error))?;
    let builder = match verification {
        TlsVerification::Strict => builder.with_root_certificates(roots),
        _ => {
            let roots = (verification == TlsVerification::CaOnly).then_some(roots);
            (builder.dangerous())
                .with_custom_certificate_verifier(Arc::new(AnyName { roots, algorithms }))
        }
    };
    let Some((chain, key)) = identity else {
        return Ok(builder.with_no_client_auth());
    };
    let setting = "tls_client_certificate";
    let chain = certificates(setting, chain)?;
    // The parser's error may quote a line of the key.
    let key = PrivateKeyDer::from_pem_slice(key)
        .map_err(|_| bad(setting, "its key is not an unencrypted private key in PEM"))?;
    (builder.with_client_auth_cert(chain, key)).map_err(|error| bad(setting, error))
}

/// Leaves out those that rustls cannot use.
fn system_roots() -> Vec<CertificateDer<'static>> {
    let mut roots = rustls_native_certs::load_native_certs().certs;
    roots.retain(|it| RootCertStore::empty().add(it.clone()).is_ok());
    roots
}

fn read(path: &str) -> Result<Vec<u8>> {
    let content = std::fs::read(path).map(without_mark);
    content.map_err(|error| bad(&format!("the URL's file {path:?}"), error))
}

fn certificates(setting: &str, pem: &[u8]) -> Result<Vec<CertificateDer<'static>>> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
    let problem = "it has no certificate in PEM; give the file's content, not its path";
    let found = found.ok().filter(|found| !found.is_empty());
    found.ok_or_else(|| bad(setting, problem))
}

fn bad(setting: &str, problem: impl Display) -> Error {
    Error::config(format!("{setting}: {problem}"))
}
