//! The config files that Redisson writes.

use std::time::Duration;

use ferrisson::{Client, Config};
use harness::redis_server::RedisServer;

use crate::fleet::Java;

#[tokio::test]
async fn what_redisson_writes_for_each_deployment_leads_to_javas_locks() {
    let server = RedisServer::start();
    let user = ["app", "on", ">p@ss: #1", "~*", "&*", "+@all"];
    server.insist::<()>(&[&["ACL", "SETUSER"], &user[..]].concat());
    let port = server.address().port();
    let monitor = format!("sentinel monitor locks 127.0.0.1 {port} 1\n");
    let sentinel = RedisServer::start_sentinel(&monitor);
    let mut java = Java::start_with(&server.url(), &["-Dpeer.database=2"]);

    let (data, watch) = (server.address(), sentinel.address());
    for (deployment, address, url) in [
        ("single", data, format!("redis://{data}/2")),
        ("masterSlave", data, format!("redis://{data}/2")),
        (
            "replicated",
            data,
            format!("redis-replicated://{data},{data}/2"),
        ),
        (
            "sentinel",
            watch,
            format!("redis-sentinel://{watch},{watch}/locks/2"),
        ),
        ("cluster", data, format!("redis-cluster://{data},{data}")),
    ] {
        let address = format!("redis://{address}");
        let file: String = java.get(&["config", "toYAML", deployment, &address, &address]);
        let config = Config::from_yaml(file.replace('\t', "\n")).unwrap();
        let expected = Config::new(url)
            .lock_watchdog_timeout(Duration::from_secs(45))
            .response_timeout(Duration::from_secs(7));
        assert_eq!(format!("{config:?}"), format!("{expected:?}"));
        if deployment == "cluster" {
            continue;
        }
        let lock = Client::with_config(config)
            .await
            .unwrap()
            .get_lock(deployment);
        let guard = lock.acquire().await.unwrap();
        assert!(server.says(&["CLIENT", "LIST"], "user=app"));
        assert!(!java.get::<bool>(&["lock", "tryLock", deployment]));
        guard.unlock().await.unwrap();
        assert!(java.get::<bool>(&["lock", "tryLock", deployment]));
    }
}
