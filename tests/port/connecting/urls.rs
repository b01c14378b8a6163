//! URLs as people paste them.

use ferrisson::{Client, Config, Error, Result};
use harness::sentinel_servers::SERVICE;

use super::{assert_refused, assert_works};
use crate::redis_server::RedisServer;

#[test]
fn the_spellings_of_other_clients_name_the_same_servers() {
    let mut cases = vec![
        ("valkey://h", "redis://h:6379"),
        ("'redis://h/2/'", "redis://h:6379/2"),
        (
            "redis://h?db=3&protocol=3&socket_timeout=0.5&client_name=shop&decode_responses=True&ssl=false",
            "redis://h:6379/3",
        ),
        ("redis://h/3?database=3&password=a@b&", "redis://h:6379/3"),
        ("redis://u:a?b=c@h?db=1", "redis://h:6379/1"),
        (
            "redis-sentinel://pw@a,b:1/2#main",
            "redis-sentinel://a:26379,b:1/main/2",
        ),
        (
            "redis+sentinel://a/2?sentinelMasterId=main&node=b:1",
            "redis-sentinel://a:26379,b:1/main/2",
        ),
        (
            "valkey-cluster://a:1?addr=b:2&addr=c:3",
            "redis-cluster://a:1,b:2,c:3",
        ),
        ("unix:///run/a@b.sock?db=2", "unix:///run/a@b.sock?db=2"),
        (
            "redis+unix://:pw@/run/redis.sock",
            "unix:///run/redis.sock?db=0",
        ),
    ];
    if cfg!(feature = "tls") {
        cases.extend([
            ("valkeys://h", "rediss://h:6379"),
            ("redis://h?ssl=True", "rediss://h:6379"),
            ("redis://h?ssl_cert_reqs=required", "rediss://h:6379"),
            ("redis://h?verifyServerCertificate=true", "rediss://h:6379"),
            ("rediss://h?ssl_cert_reqs=CERT_REQUIRED", "rediss://h:6379"),
        ]);
    }
    if cfg!(feature = "mysql") {
        cases.extend([
            ("jdbc:mysql://h/db?user=root&useSSL=false&amp;serverTimezone=Asia/Shanghai&allowPublicKeyRetrieval=true", "mysql://h:3306/db"),
            ("mariadb://u@h:1/db?sslMode=PREFERRED&verifyServerCertificate=false", "mysql://h:1/db"),
            ("mysql+pymysql://u:p@h/db?charset=utf8mb4", "mysql://h:3306/db"),
        ]);
    }
    for (url, expected) in cases {
        let shown = format!("{:?}", Config::new(url));
        assert!(shown.contains(&format!("{expected:?}")), "{url}: {shown}");
    }
}

#[tokio::test]
async fn a_parameter_that_could_matter_is_refused_by_name() {
    let mut cases = vec![
        ("redis://h?databse=3", "databse"),
        ("redis://h/1?db=2", "another database"),
        ("redis://h?password=secret&pass=secret2", "contradicts"),
        ("redis://h?keyPrefix=shop", "name_prefix"),
        ("redis://h?startTls=true", "startTls"),
        ("redis://h?ssl=secret", "ssl"),
        ("redis://h/3?password=secret&client_name=app@web", "%40"),
        ("redis://h?sslProtocol=TLSv1.3", "sslProtocol"),
        (
            "redis://h?connection_class=SSLConnection",
            "connection_class",
        ),
        ("rediss://h?ssl=false", "turns off"),
        ("unix://run/redis.sock", "whole path"),
    ];
    if cfg!(all(feature = "tls", feature = "mysql")) {
        cases.extend([
            ("rediss://h?ssl_cert_reqs=none", "ssl_cert_reqs"),
            (
                "rediss://h?ssl_check_hostname=false",
                "TlsVerification::CaOnly",
            ),
            ("rediss://h/#insecure", "--tls-verification"),
            (
                "mysql://u@h/db?useSSL=true&verifyServerCertificate=false",
                "verifyServerCertificate",
            ),
            ("mysql://u:secret@h/db?ssl-ca=/home/me@corp/ca.pem", "%40"),
            ("mysql://u@h/db?port=3307", "port"),
            ("mysql://u@h/db?tlsVersions=TLSv1.3", "tlsVersions"),
            ("mysql://u@h/db?tls=skip-verify", "tls_verification"),
            ("mysql://u@h/db?useSSL=false&sslMode=REQUIRED", "useSSL"),
            (
                "jdbc:mysql://h/db?user=u&trustCertificateKeyStoreUrl=file:a.jks",
                "trustCertificateKeyStoreUrl",
            ),
        ]);
    }
    for (url, part) in cases {
        assert_refused(Config::new(url), &[part]).await;
    }
}

#[tokio::test]
async fn a_unix_socket_carries_locks_and_messages() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("redis.sock").display().to_string();
    let server = RedisServer::start_with(&["--unixsocket", &path]);
    let client = Client::connect(format!("unix://{path}?db=2")).await?;
    let topic = client.get_topic("news", ferrisson::codec::LongCodec);
    let (_guard, mut messages) = (
        client.get_lock("orders").acquire().await?,
        topic.subscribe().await?,
    );
    topic.publish(&7).await?;
    assert_eq!(messages.recv().await.unwrap()?, 7);
    assert!(server.says(&["INFO", "keyspace"], "db2:keys=1"));
    let missing = Client::connect(format!("unix://{path}.none"))
        .await
        .unwrap_err();
    assert!(
        missing
            .to_string()
            .contains("redis.sock.none: No such file"),
        "{missing}"
    );
    Ok(())
}

#[tokio::test]
async fn a_server_with_only_a_password_takes_the_user_default_and_no_other() -> Result<()> {
    struct OnlyAPassword;
    impl harness::proxy::Protocol for OnlyAPassword {
        /// One argument too many gets the words that a user gets before Redis 6.
        fn next_request(
            &self,
            input: &mut Vec<u8>,
        ) -> Option<(Vec<u8>, Option<harness::proxy::Trap>)> {
            let request = Some(std::mem::take(input)).filter(|it| !it.is_empty())?;
            let has_user = request.starts_with(b"*3\r\n$4\r\nAUTH");
            Some((
                if has_user {
                    b"AUTH\r\n".to_vec()
                } else {
                    request
                },
                None,
            ))
        }
    }
    let server = RedisServer::start();
    server.insist::<()>(&["CONFIG", "SET", "requirepass", "secret"]);
    let proxy =
        harness::proxy::Proxy::speaking(&[server.address()], std::sync::Arc::new(OnlyAPassword));
    let config = |login| Config::new(format!("redis://{login}{}", proxy.addresses()[0]));
    assert_works(config("default:secret@")).await?;
    assert_refused(config("h:secret@"), &["drop the user"]).await;
    assert_refused(config(":secret2@"), &["Check the user and the password"]).await;
    assert_refused(config(""), &["Put the password in the URL"]).await;
    Ok(())
}

#[tokio::test]
async fn a_sentinel_that_asks_gets_the_primarys_password() -> Result<()> {
    let primary = RedisServer::start();
    let watch = format!(
        "sentinel monitor {SERVICE} 127.0.0.1 {} 1\nsentinel auth-pass {SERVICE} secret",
        primary.address().port()
    );
    primary.insist::<()>(&["CONFIG", "SET", "requirepass", "secret"]);
    for (settings, query) in [
        ("", ""),
        ("requirepass secret", ""),
        ("requirepass other", "?sentinelPassword=other"),
    ] {
        let sentinel = RedisServer::start_sentinel(&format!("{settings}\n{watch}"));
        assert_works(Config::new(format!(
            "redis-sentinel://:secret@{}/{SERVICE}{query}",
            sentinel.address()
        )))
        .await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_lazy_client_starts_while_its_server_is_down() -> Result<()> {
    let mut server = RedisServer::start();
    server.kill();
    let error = Client::connect(server.url()).await.unwrap_err();
    let cause = format!("cannot connect to {}: Connection refused", server.address());
    assert!(
        matches!(error, Error::Unavailable { .. }) && error.to_string().ends_with(&cause),
        "{error}"
    );
    let client = Client::with_config(Config::new(server.url()).lazy_initialization(true)).await?;
    server.restart();
    client.get_lock("orders").with_lock(async {}).await
}

#[tokio::test]
async fn a_server_that_echoes_the_login_shows_no_password() {
    let server = RedisServer::start_with(&["--rename-command", "AUTH", ""]);
    let url = format!("redis://:secret@{}", server.address());
    assert_refused(Config::new(url), &["unknown command"]).await;
}

#[test]
fn a_lone_name_is_the_user_if_the_query_has_the_password() {
    let rows = Config::new("redis://app@h?password=secret")
        .describe()
        .unwrap();
    assert!(
        rows.iter()
            .any(|it| it.message == "user app, with a password")
    );
}
