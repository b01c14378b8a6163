//! TLS with a private CA and client certificates.

use ferrisson::TlsVerification;
use harness::certificates::{Authority, CertificateFiles};

use super::assert_works;
use crate::support::process::Port;
use crate::support::*;

/// What a server needs to speak TLS as 127.0.0.1, on a second port. It asks for a client certificate.
struct Site {
    files: CertificateFiles,
    port: Port,
}

impl Site {
    fn new() -> Outcome<Self> {
        let (files, port) = (CertificateFiles::for_host("127.0.0.1"), Port::reserve()?);
        Ok(Self { files, port })
    }

    fn settings(&self, port: &Port) -> Vec<[String; 2]> {
        let file = |name| [format!("tls-{name}-file"), self.files.path(name)];
        let port = ["tls-port".to_owned(), port.number().to_string()];
        vec![port, file("cert"), file("key"), file("ca-cert")]
    }

    fn serve(&self, more: &[&str]) -> RedisServer {
        let settings = self.settings(&self.port).into_iter();
        let words: Vec<String> = settings
            .flat_map(|[name, value]| [format!("--{name}"), value])
            .collect();
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        RedisServer::start_with(&[&words, more].concat())
    }

    fn url(&self, scheme: &str) -> String {
        format!("{scheme}://127.0.0.1:{}", self.port.number())
    }

    fn trusting(&self, url: String) -> Config {
        Config::new(url).tls_ca(self.files.authority.pem())
    }

    fn identified(&self, url: String) -> Config {
        let (certificate, key) = self.files.authority.issue("client");
        self.trusting(url).tls_client_certificate(certificate, key)
    }
}

#[tokio::test]
async fn a_private_ca_is_trusted_when_given() -> Outcome {
    needs!(Tls);
    let site = Site::new()?;
    let _server = site.serve(&["--tls-auth-clients", "no"]);
    assert_works(site.trusting(site.url("rediss"))).await
}

#[tokio::test]
async fn a_server_that_cannot_prove_its_name_is_a_config_error() -> Outcome {
    needs!(Tls);
    let site = Site::new()?;
    let server = site.serve(&["--tls-auth-clients", "no"]);
    let url = site.url("rediss");
    let doubters = [
        Config::new(&url),
        Config::new(&url).tls_ca(Authority::default().pem()),
        site.trusting(url.replace("127.0.0.1", "localhost")),
    ];
    for config in doubters {
        let result = soon(Client::with_config(config.password("hunter2"))).await;
        let message = assert_fails!(result, Config);
        assert!(message.contains("certificate"), "{message}");
    }
    assert_eq!(server.calls("auth"), 0);

    let misnamed = site.trusting(url.replace("127.0.0.1", "localhost"));
    let message = assert_fails!(Client::with_config(misnamed.clone()).await, Config);
    assert!(message.contains("tls_server_name"), "{message}");
    assert_works(misnamed.clone().tls_server_name("127.0.0.1")).await?;
    assert_works(misnamed.tls_verification(TlsVerification::CaOnly)).await?;
    let stranger = Config::new(format!("{url}?ssl_cert_reqs=none"));
    assert_fails!(
        Client::with_config(stranger.clone().tls_verification(TlsVerification::CaOnly)).await,
        Config
    );
    assert_works(stranger.tls_verification(TlsVerification::None)).await?;
    Ok(())
}

#[tokio::test]
async fn a_client_certificate_is_shown_and_its_key_is_not() -> Outcome {
    needs!(Tls);
    let site = Site::new()?;
    let _server = site.serve(&[]);
    assert_works(site.identified(site.url("rediss"))).await?;

    let anonymous = site.trusting(site.url("rediss"));
    let (certificate, key) = Authority::default().issue("stranger");
    let stranger = anonymous
        .clone()
        .tls_client_certificate(certificate, key.clone());
    let shown = format!("{stranger:?}");
    assert!(
        !shown.contains(key.lines().nth(1).unwrap()) && shown.len() < 2000,
        "{shown}"
    );
    for config in [anonymous, stranger] {
        // The server's alert races with its hang-up, so the kind of error varies.
        assert!(soon(Client::with_config(config)).await.is_err());
    }
    Ok(())
}

#[tokio::test]
async fn pem_that_makes_no_sense_is_a_config_error() -> Outcome {
    needs!(Tls);
    let site = Site::new()?;
    let _server = site.serve(&["--tls-auth-clients", "no"]);
    let config = || site.trusting(site.url("rediss"));
    let (certificate, key) = site.files.authority.issue("client");
    let (_, other_key) = site.files.authority.issue("client");
    let hollow = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    let mistakes = [
        Config::new(site.url("rediss")).tls_ca(""),
        Config::new(site.url("rediss")).tls_ca("ca.pem"),
        Config::new(site.url("rediss")).tls_ca(hollow),
        Config::new(site.url("rediss")).tls_ca(&certificate[..100]),
        config().tls_client_certificate("", key.clone()),
        config().tls_client_certificate(key, certificate.clone()),
        config().tls_client_certificate(certificate, other_key),
    ];
    for (index, mistake) in mistakes.into_iter().enumerate() {
        let result = soon(Client::with_config(mistake)).await;
        assert!(
            matches!(result, Err(Error::Config { .. })),
            "{index}: {result:?}"
        );
    }
    Ok(())
}

#[tokio::test]
async fn certificates_with_a_plain_url_are_a_config_error() -> Outcome {
    needs!(Tls);
    let site = Site::new()?;
    let server = site.serve(&[]);
    let result = Client::with_config(site.trusting(server.url())).await;
    let message = assert_fails!(result, Config);
    assert!(message.contains("rediss"), "{message}");
    Ok(())
}

#[tokio::test]
async fn a_cluster_is_reached_over_tls() -> Outcome {
    needs!(Tls);
    let site = Site::new()?;
    let node = site.serve(&["--cluster-enabled", "yes", "--tls-cluster", "yes"]);
    node.add_slots(0..16384);
    eventually!(node.says(&["CLUSTER", "INFO"], "cluster_state:ok"));
    assert_works(site.identified(site.url("rediss-cluster"))).await
}

#[tokio::test]
async fn sentinels_and_their_primary_are_reached_over_tls() -> Outcome {
    needs!(Tls);
    let (site, port) = (Site::new()?, Port::reserve()?);
    let _primary = site.serve(&[]);
    let mut lines: Vec<String> = site
        .settings(&port)
        .iter()
        .map(|pair| pair.join(" "))
        .collect();
    lines.push("tls-replication yes".to_owned());
    lines.push(format!(
        "sentinel monitor {SERVICE} 127.0.0.1 {} 1",
        site.port.number()
    ));
    let _sentinel = RedisServer::start_sentinel(&lines.join("\n"));
    let url = format!("rediss-sentinel://127.0.0.1:{}/{SERVICE}", port.number());
    assert_works(site.identified(url)).await
}
