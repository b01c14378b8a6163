//! Java's classes and stores, and what stands in for them.

use std::convert::Infallible;

use ferrisson::{Client, RedLock};
use harness::redis_server::RedisServer;

use super::{assert_refused, connect, cycle, read, single};

#[tokio::test]
async fn a_java_name_mapper_needs_one_from_the_caller() {
    let server = RedisServer::start();
    for mapper in [
        "  nameMapper: !<com.shop.DefaultNameMapper> {}",
        "nameMapper: {class: com.shop.Tenants}",
        "  nameMapper: !!com.shop.Tenants\nnameMapper: !<org.redisson.config.DefaultNameMapper> {}",
    ] {
        let config = read(&single(&server.url(), mapper));
        let parts = ["line 3: nameMapper", "Config::name_mapper"];
        assert_refused(Client::with_config(config.clone()).await, &parts);
        assert_refused(RedLock::with_configs([config.clone()]).await, &parts);
        let client = connect(config.name_prefix("shop:")).await;
        assert_eq!(client.get_lock("orders").key(), "shop:orders");
    }
}

#[tokio::test]
async fn redissons_prefix_mapper_adds_its_prefix_once() {
    let server = RedisServer::start();
    let mapper = "nameMapper: !<org.redisson.config.PrefixNameMapper> {prefix: 'shop:'}";
    let client = connect(read(&single(&server.url(), mapper))).await;
    let (short, long) = (client.get_lock("orders"), client.get_lock("shop:orders"));
    let _guard = short.acquire().await.unwrap();
    assert!(server.insist::<bool>(&["EXISTS", "shop:orders"]));
    assert!(!long.try_lock().await.unwrap());
}

#[tokio::test]
async fn a_java_credentials_resolver_needs_a_login_from_the_caller() {
    let server = RedisServer::start_with(&["--requirepass", "secret"]);
    let more = "credentialsResolver: !<com.shop.Vault> {}\npassword: old-secret";
    let config = read(&single(&server.url(), more));
    let parts = ["line 3: credentialsResolver", "Config::credentials"];
    assert_refused(Client::with_config(config.clone()).await, &parts);
    cycle(&connect(config.clone().password("secret")).await).await;
    let login = || async { Ok::<_, Infallible>((String::new(), "secret".to_owned())) };
    cycle(&connect(config.credentials(login)).await).await;
}

#[cfg(feature = "tls")]
#[tokio::test]
async fn a_tls_address_is_encrypted_and_its_java_stores_need_pem_from_the_caller() {
    harness::needs!(Tls, ());
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let (certificate, key) = (made.cert.pem(), made.signing_key.serialize_pem());
    let pem = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&pem, format!("{certificate}{key}")).unwrap();
    let port = harness::process::Port::reserve().unwrap();
    let (port, pem) = (port.number().to_string(), pem.path().to_str().unwrap());
    let arguments = [
        ["--tls-port", &port],
        ["--tls-cert-file", pem],
        ["--tls-key-file", pem],
        ["--tls-ca-cert-file", pem],
    ];
    let server = RedisServer::start_with(arguments.as_flattened());

    let stores =
        "  sslTruststore: file:ca.jks\nsslKeystore: file:me.jks\nsslKeystorePassword: secret";
    let config = read(&single(&format!("rediss://127.0.0.1:{port}"), stores));
    let parts = ["line 3: sslTruststore", "Config::tls_ca"];
    assert_refused(Client::with_config(config.clone()).await, &parts);
    let config = config.tls_ca(&certificate);
    let parts = ["line 4: sslKeystore", "Config::tls_client_certificate"];
    assert_refused(Client::with_config(config.clone()).await, &parts);
    cycle(&connect(config.tls_client_certificate(certificate, key)).await).await;
    // With no TLS, Java does not open them either.
    cycle(&connect(read(&single(&server.url(), stores))).await).await;
}
