//! TLS on MySQL and ZooKeeper.

use ferrisson::{Client, Config, Result, TlsVerification};
use harness::certificates::{Authority, CertificateFiles};
use harness::mysql_server::MysqlServer;
use harness::zookeeper_server::{QUICK, ZooKeeperServer};

use super::{assert_refused, assert_works};

#[tokio::test]
async fn mysql_is_verified_unless_the_config_says_otherwise() -> Result<()> {
    let files = CertificateFiles::for_host("db.example");
    let arguments = files.mysql_arguments();
    let server = MysqlServer::start_with(&[
        &arguments[0],
        &arguments[1],
        &arguments[2],
        "--require-secure-transport=ON",
    ]);
    let config = |query: &str| Config::new(format!("jdbc:{}?{query}", server.url()));
    let trusting = config("useSSL=true").tls_ca(files.authority.pem());
    assert_refused(config(""), &["sslMode=REQUIRED"]).await;
    assert_refused(config("sslMode=REQUIRED"), &["certificate", "tls_ca"]).await;
    assert_refused(trusting.clone(), &["tls_server_name"]).await;
    assert_refused(
        trusting.clone().tls_verification(TlsVerification::CaOnly),
        &["tls_server_name"],
    )
    .await;
    assert_works(trusting.tls_server_name("db.example")).await?;
    let [ca, certificate, key] = ["ca-cert", "cert", "key"].map(|it| files.path(it));
    assert_works(config(&format!(
        "ssl-ca={ca}&ssl-cert={certificate}&ssl-key={key}&serverName=db.example"
    )))
    .await?;
    assert_works(
        config("useSSL=true&verifyServerCertificate=false").tls_verification(TlsVerification::None),
    )
    .await?;
    assert_works(Config::new(format!(
        "mysql://root@localhost/ferrisson?socket={}",
        server.socket().display()
    )))
    .await
}

#[tokio::test]
async fn zookeeper_is_verified_and_sees_the_clients_certificate() -> Result<()> {
    let files = CertificateFiles::for_host("127.0.0.1");
    let options = [
        "-Dzookeeper.serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory".into(),
        "-Dzookeeper.client.portUnification=true".into(),
        "-Dzookeeper.authProvider.x509=org.apache.zookeeper.server.auth.X509AuthenticationProvider"
            .into(),
        "-Dzookeeper.ssl.hostnameVerification=false".into(),
        format!("-Dzookeeper.ssl.keyStore.location={}", files.path("both")),
        format!(
            "-Dzookeeper.ssl.trustStore.location={}",
            files.path("ca-cert")
        ),
    ];
    let server =
        ZooKeeperServer::try_start(&[QUICK, &options.each_ref().map(String::as_str)].concat())
            .unwrap();
    let (certificate, key) = files.authority.issue("client");
    let anonymous =
        Config::new(format!("zookeepers://{}", server.address())).tls_ca(files.authority.pem());
    let config = anonymous
        .clone()
        .tls_client_certificate(certificate, key)
        .response_timeout(crate::data::PATIENCE);
    assert_works(config.clone()).await?;
    for wrong in [anonymous, config.clone().tls_ca(Authority::default().pem())] {
        let message = Client::with_config(wrong).await.unwrap_err().to_string();
        assert!(message.contains("tcp+tls://"), "{message}");
    }
    assert_refused(
        config.tls_verification(TlsVerification::None),
        &["not supported"],
    )
    .await;
    Ok(())
}
