//! A file's settings for sockets, certificates, pings and announced addresses.

use ferrisson::{Client, Config};
use harness::process::Port;
use harness::redis_server::RedisServer;

use super::{assert_refused, connect, cycle, read, single};

fn described(config: &Config, topic: &str) -> String {
    let findings = config.describe().unwrap();
    findings
        .into_iter()
        .find(|it| it.topic == topic)
        .unwrap()
        .message
}

#[cfg(feature = "tls")]
#[test]
fn only_a_stated_weaker_mode_weakens_the_check_of_certificates() {
    let authority = rcgen::generate_simple_self_signed(["a".to_owned()])
        .unwrap()
        .cert
        .pem();
    for (more, mode) in [
        ("", "Strict"),
        ("  sslVerificationMode: NONE", "None"),
        ("sslVerificationMode: CA_ONLY", "CaOnly"),
        ("  sslEnableEndpointIdentification: false", "CaOnly"),
        (
            "  sslEnableEndpointIdentification: false\nsslVerificationMode: STRICT",
            "Strict",
        ),
        (
            "  sslVerificationMode: STRICT\nsslVerificationMode: NONE",
            "Strict",
        ),
        ("  sslVerificationMode: ${FERRISSON_UNSET}", "Strict"),
    ] {
        let config = read(&single("rediss://a", more)).tls_ca(&authority);
        assert_eq!(
            described(&config, "tls"),
            format!("yes, verification {mode}"),
            "{more}"
        );
    }
}

#[test]
fn pings_follow_the_file_but_are_never_off() {
    for (text, interval) in [
        ("5000", "5s"),
        ("0", "30s"),
        ("10", "100ms"),
        ("soon", "30s"),
    ] {
        let config = read(&single(
            "redis://a",
            &format!("  pingConnectionInterval: {text}"),
        ));
        assert_eq!(described(&config, "ping interval"), interval);
    }
}

#[tokio::test]
async fn a_lazy_client_is_made_while_its_server_is_down() {
    let mut server = RedisServer::start();
    server.kill();
    let client = connect(read(&single(&server.url(), "lazyInitialization: true"))).await;
    server.restart();
    cycle(&client).await;
}

#[cfg(unix)]
#[tokio::test]
async fn an_address_may_be_a_unix_socket() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("redis.sock").display().to_string();
    let server = RedisServer::start_with(&["--unixsocket", &path]);
    let client = connect(read(&single(
        &format!("redis+uds://{path}"),
        "  database: 2",
    )))
    .await;
    let _guard = client.get_lock("orders").acquire().await.unwrap();
    assert!(server.says(&["INFO", "keyspace"], "db2:keys=1"));
}

#[tokio::test]
async fn announced_addresses_go_through_the_files_table_or_the_callers() {
    let (primary, closed) = (RedisServer::start(), Port::reserve().unwrap());
    let sentinel = RedisServer::start_sentinel(&format!(
        "sentinel monitor main 127.0.0.1 {} 1\n",
        closed.number()
    ));
    let (from, to) = (
        format!("127.0.0.1:{}", closed.number()),
        primary.address().to_string(),
    );
    let file = |more: &str| {
        read(&format!(
            "sentinelServersConfig:\n  masterName: main\n  sentinelAddresses: ['{}']\n  {more}",
            sentinel.url()
        ))
    };
    for key in [
        "natMap:",
        "natMapper: !<org.redisson.api.HostPortNatMapper>\n    hostsPortMap:",
    ] {
        cycle(&connect(file(&format!("{key} {{'{from}': '{to}'}}"))).await).await;
    }
    let config = file("natMapper: !<com.shop.Nat> {}");
    assert_refused(
        Client::with_config(config.clone()).await,
        &["line 4: natMapper", "Config::nat_map"],
    );
    cycle(&connect(config.nat_map([(from, to)])).await).await;
}
