//! TLS settings, which the driver takes as PEM.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use zookeeper_client::TlsOptions;

use crate::config::Tls;

/// rustls has read all of them already. If the driver could not, it would refuse to connect with no authority to trust.
pub(super) fn options(tls: &Tls) -> TlsOptions {
    Tls::ensure_default_provider();
    let pem = |root| {
        format!(
            "-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n",
            BASE64_STANDARD.encode(root)
        )
    };
    let options = TlsOptions::new().with_pem_ca(&String::from_iter(tls.roots.iter().map(pem)));
    let identified = options.and_then(|options| match &tls.identity {
        Some((chain, key)) => options.with_pem_identity(
            &String::from_utf8_lossy(chain),
            &String::from_utf8_lossy(key),
        ),
        None => Ok(options),
    });
    identified.unwrap_or_default()
}
