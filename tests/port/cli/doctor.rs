//! `doctor`.

use harness::redis_server::RedisServer;
use serde_json::Value;

use super::{Cli, UNAVAILABLE};

fn finding<'a>(findings: &'a Value, topic: &str) -> (&'a str, &'a str) {
    let found = findings
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["topic"] == topic);
    let found = found.unwrap_or_else(|| panic!("no {topic}: {findings}"));
    (
        found["severity"].as_str().unwrap(),
        found["message"].as_str().unwrap(),
    )
}

#[test]
fn it_says_what_each_setting_means_and_leaves_no_lasting_key() {
    let mut server = RedisServer::start_with(&["--appendonly", "yes", "--appendfsync", "always"]);
    let cli = Cli(server.url());
    let printed = cli.call(&["doctor", "--strict"]).success();
    for topic in [
        "topology",
        "wake-ups",
        "proxy",
        "replicas",
        "eviction",
        "durability",
        "clock",
        "round trip",
        "rate limiters",
    ] {
        assert!(printed.contains(topic), "{printed}");
    }
    for key in server.insist::<Vec<String>>(&["KEYS", "*"]) {
        assert_ne!(server.insist::<i64>(&["PTTL", &key]), -1, "{key}");
    }

    for [setting, value] in [
        ["appendonly", "no"],
        ["maxmemory-policy", "allkeys-random"],
        ["maxmemory", "1gb"],
    ] {
        server.insist::<()>(&["CONFIG", "SET", setting, value]);
    }
    let findings = cli.json(&["doctor"]);
    assert!(
        matches!(finding(&findings, "eviction"), ("warning", it) if it.contains("allkeys-random"))
    );
    assert!(matches!(finding(&findings, "durability"), ("warning", it) if it.contains("restart")));
    assert_eq!(cli.call(&["doctor", "--strict"]).code, 1);

    server.insist::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
    assert_eq!(cli.call(&["doctor"]).code, 1);
    server.kill();
    assert_eq!(cli.call(&["doctor"]).code, UNAVAILABLE);
}

#[test]
fn it_names_the_commands_that_are_refused() {
    let renamed = [("ZADD", "A"), ("TIME", "B"), ("SUBSCRIBE", "C")]
        .map(|(name, new)| ["--rename-command", name, new]);
    let server = RedisServer::start_with(renamed.as_flattened());
    let findings = Cli(server.url()).json(&["doctor"]);
    assert_eq!(
        [
            finding(&findings, "wake-ups").0,
            finding(&findings, "clock").0
        ],
        ["warning"; 2]
    );
    assert!(
        findings.to_string().contains("No rate limiters"),
        "{findings}"
    );
}

#[test]
fn it_knows_a_cluster_and_sentinels() {
    let cluster = harness::cluster_servers::ClusterServers::start();
    let findings = Cli(cluster.url()).json(&["doctor"]);
    assert_eq!(finding(&findings, "permissions").0, "ok");

    let sentinels = harness::sentinel_servers::SentinelServers::start();
    let findings = Cli(sentinels.url()).json(&["doctor"]);
    assert_eq!(finding(&findings, "replicas").0, "ok");
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let lax = ferrisson::Config::new(sentinels.url()).check_lock_synced_replicas(false);
    let findings =
        runtime.block_on(async { ferrisson::Client::with_config(lax).await?.diagnose().await });
    let replicas = findings
        .unwrap()
        .into_iter()
        .find(|it| it.topic == "replicas");
    assert_eq!(replicas.unwrap().severity, ferrisson::Severity::Warning);
}

#[cfg(all(feature = "mysql", feature = "zookeeper"))]
#[test]
fn it_knows_mysql_and_zookeeper() {
    let mysql = harness::mysql_server::MysqlServer::start();
    let zookeeper = harness::zookeeper_server::ZooKeeperServer::start();
    for url in [mysql.url(), zookeeper.url()] {
        let findings = Cli(url).json(&["doctor"]);
        assert_eq!(finding(&findings, "permissions").0, "ok");
    }
}
