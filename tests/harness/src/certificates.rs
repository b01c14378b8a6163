//! A private certificate authority.

use std::fs;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Default for Authority {
    fn default() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        (params.distinguished_name).push(DnType::CommonName, "private CA");
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }
}

impl Authority {
    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// A certificate and its key.
    pub fn issue(&self, host: &str) -> (String, String) {
        let key = KeyPair::generate().unwrap();
        let params = CertificateParams::new([host.to_owned()]).unwrap();
        (
            params.signed_by(&key, &self.0).unwrap().pem(),
            key.serialize_pem(),
        )
    }
}

/// What a server needs to speak TLS under one name.
pub struct CertificateFiles {
    pub authority: Authority,
    folder: TempDir,
}

impl CertificateFiles {
    pub fn for_host(host: &str) -> Self {
        let (authority, folder) = (Authority::default(), TempDir::new().unwrap());
        let (certificate, key) = authority.issue(host);
        let both = format!("{key}{certificate}");
        for (name, text) in [
            ("cert", certificate),
            ("key", key),
            ("both", both),
            ("ca-cert", authority.pem()),
        ] {
            fs::write(folder.path().join(format!("{name}.pem")), text).unwrap();
        }
        Self { authority, folder }
    }

    /// Of `cert`, `key`, `both` or `ca-cert`.
    pub fn path(&self, name: &str) -> String {
        self.folder
            .path()
            .join(format!("{name}.pem"))
            .display()
            .to_string()
    }

    pub fn mysql_arguments(&self) -> [String; 3] {
        [("cert", "cert"), ("key", "key"), ("ca", "ca-cert")]
            .map(|(option, name)| format!("--ssl-{option}={}", self.path(name)))
    }
}
