//! Certificates.

use std::fmt::Display;
use std::sync::Arc;

use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};

use super::Config;
use crate::error::{Error, Result};

#[derive(Clone, Default)]
pub(super) struct TlsSettings {
    pub ca: Option<Vec<u8>>,
    /// The chain and its key.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
}

/// # TLS
///
/// For `rediss://` and its kin. With any other URL they are an error, since nothing would be encrypted.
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
}

fn without_mark(pem: impl AsRef<[u8]>) -> Vec<u8> {
    let pem = pem.as_ref();
    pem.strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(pem)
        .to_vec()
}

impl TlsSettings {
    pub fn is_set(&self) -> bool {
        self.ca.is_some() || self.identity.is_some()
    }

    pub fn build(&self) -> Result<Arc<ClientConfig>> {
        let builder = ClientConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()
            .map_err(|error| bad("TLS", error))?
            .with_root_certificates(self.roots()?);
        let Some((chain, key)) = &self.identity else {
            return Ok(Arc::new(builder.with_no_client_auth()));
        };
        let setting = "tls_client_certificate";
        let chain = certificates(setting, chain)?;
        // The parser's error may quote a line of the key.
        let key = PrivateKeyDer::from_pem_slice(key)
            .map_err(|_| bad(setting, "its key is not an unencrypted private key in PEM"))?;
        let config = builder.with_client_auth_cert(chain, key);
        config.map(Arc::new).map_err(|error| bad(setting, error))
    }

    fn roots(&self) -> Result<RootCertStore> {
        let mut roots = RootCertStore::empty();
        if let Some(pem) = &self.ca {
            for certificate in certificates("tls_ca", pem)? {
                roots
                    .add(certificate)
                    .map_err(|error| bad("tls_ca", error))?;
            }
        } else {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
        if roots.is_empty() {
            return Err(bad(
                "TLS",
                "this system trusts no certificate, so set tls_ca",
            ));
        }
        Ok(roots)
    }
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
