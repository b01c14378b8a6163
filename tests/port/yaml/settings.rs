//! What a file's settings do on real servers.

use std::time::Duration;

use ferrisson::{Client, Error};
use harness::redis_server::{RedisServer, wait_until};

use super::{assert_refused, connect, cycle, primary_and_replica, read, single};

#[tokio::test]
async fn the_login_comes_from_the_caller_an_address_the_top_level_or_the_section() {
    harness::needs!(Acl, ());
    let server = RedisServer::start();
    let passwords = [">a@b/%41 ${#", ">007", ">a b@"];
    let user = ["ACL", "SETUSER", "app", "on", "~*", "&*", "+@all"];
    server.insist::<()>(&[&user[..], &passwords].concat());
    server.insist::<()>(&["ACL", "SETUSER", "default", "resetpass", ">other"]);
    let (url, place) = (server.url(), server.address());
    let wrong = single(&url, "  username: app\n  password: secret");
    for config in [
        read(&single(&url, "  username: app\n  password: 'a@b/%41 ${#'")),
        read(&single(&format!("redis://other@{place}"), "")),
        read(&single(
            &format!("redis://app:a+b%40@{place}"),
            "password: x",
        )),
        read(&format!("{wrong}password: 007")),
        read(&wrong).password("007"),
    ] {
        cycle(&connect(config).await).await;
    }
    assert!(!format!("{:?}", read(&wrong)).contains("secret"));
    assert_refused(Client::with_config(read(&wrong)).await, &["WRONGPASS"]);
}

#[tokio::test]
async fn sentinels_get_a_login_only_if_they_ask_and_by_default_the_primarys_password() {
    harness::needs!(Acl, ());
    let primary = RedisServer::start_with(&["--requirepass", "data"]);
    let port = primary.address().port();
    for (rule, more) in [
        ("", ""),
        ("", "  sentinelPassword: unused"),
        ("requirepass data", ""),
        ("requirepass watch", "  sentinelPassword: watch"),
        (
            "user default off\nuser eye on >watch &* +@all",
            "  sentinelUsername: eye\n  sentinelPassword: watch",
        ),
    ] {
        let configuration = format!("sentinel monitor a/b 127.0.0.1 {port} 1\n{rule}\n");
        let sentinel = RedisServer::start_sentinel(&configuration);
        let file = format!(
            "password: data\nsentinelServersConfig:\n  masterName: a/b\n  database: 3\n  \
             sentinelAddresses: ['{}']\n{more}",
            sentinel.url()
        );
        cycle(&connect(read(&file)).await).await;
    }
}

#[tokio::test]
async fn a_grant_waits_for_a_replica_and_fails_for_it_unless_the_check_is_off() {
    let [primary, mut replica] = primary_and_replica();
    let file = |check| {
        read(&format!(
            "masterSlaveServersConfig:\n  masterAddress: {}\n  slaveAddresses: ['{}']\n\
             checkLockSyncedSlaves: {check}\nslavesSyncTimeout: 70",
            primary.url(),
            replica.url()
        ))
    };
    let (checked, unchecked) = (connect(file(true)).await, connect(file(false)).await);
    replica.freeze();
    let error = checked.get_lock("a").try_lock().await.unwrap_err();
    assert!(matches!(error, Error::NotReplicated { .. }), "{error}");
    assert!(error.to_string().contains("within 70ms"), "{error}");
    let waits = primary.calls("wait");
    assert!(unchecked.get_lock("b").try_lock().await.unwrap());
    assert!(primary.calls("wait") > waits);
}

#[tokio::test]
async fn the_sharded_subscription_mode_picks_the_kind_of_channel() {
    harness::needs!(ShardedChannels, ());
    let node = RedisServer::start_with(&["--cluster-enabled", "yes"]);
    node.add_slots(0..16384);
    wait_until("the cluster is up", || {
        node.says(&["CLUSTER", "INFO"], "cluster_state:ok")
    });
    for (mode, sharded) in [("OFF", false), ("\"ON\"", true), ("AUTO", true)] {
        let file = format!(
            "clusterServersConfig:\n  nodeAddresses: ['{}']\n  shardedSubscriptionMode: {mode}",
            node.url()
        );
        node.insist::<()>(&["CONFIG", "RESETSTAT"]);
        cycle(&connect(read(&file)).await).await;
        let used = ["publish", "spublish"].map(|command| node.calls(command) > 0);
        assert_eq!(used, [!sharded, sharded], "{mode}");
    }
}

#[tokio::test]
async fn a_lock_is_in_the_files_database_for_the_files_watchdog_timeout() {
    let server = RedisServer::start();
    let more = "  database: 5\nlockWatchdogTimeout: 3600000";
    let client = connect(read(&single(&server.url(), more))).await;
    let lock = client.get_lock("orders");
    let _guard = lock.acquire().await.unwrap();
    assert!(server.says(&["INFO", "keyspace"], "db5:keys=1"));
    assert!(lock.remain_time_to_live().await.unwrap() > Some(Duration::from_secs(3000)));
}
