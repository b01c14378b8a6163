//! What is read from a file, and what is refused, with no server.

use ferrisson::Config;

use super::{assert_refused, read, single};

const SINGLE: &str = include_str!("redisson-3.52.0/single.yaml");
const CACHE: &str = "redis://cache:6379";

#[track_caller]
fn assert_means(file: &str, expected: Config) {
    assert_eq!(format!("{:?}", read(file)), format!("{expected:?}"));
}

#[track_caller]
fn assert_bad(file: impl AsRef<[u8]>, parts: &[&str]) {
    assert_refused(Config::from_yaml(file), parts);
}

fn as_written(url: &str) -> Config {
    Config::new(url)
        .lock_watchdog_timeout(std::time::Duration::from_secs(45))
        .response_timeout(std::time::Duration::from_secs(7))
}

#[test]
fn what_redisson_3_writes_for_each_deployment_is_read() {
    for (file, url) in [
        (SINGLE, "redis://127.0.0.1:7001/2"),
        (
            include_str!("redisson-3.52.0/masterSlave.yaml"),
            "redis://127.0.0.1:7001/2",
        ),
        (
            include_str!("redisson-3.52.0/replicated.yaml"),
            "redis-replicated://127.0.0.1:7001,127.0.0.1:7002/2",
        ),
        (
            include_str!("redisson-3.52.0/sentinel.yaml"),
            "redis-sentinel://127.0.0.1:7001,127.0.0.1:7002/locks/2",
        ),
        (
            include_str!("redisson-3.52.0/cluster.yaml"),
            "redis-cluster://127.0.0.1:7001,127.0.0.1:7002",
        ),
    ] {
        assert_means(file, as_written(url));
    }
}

#[test]
fn a_file_as_people_save_it_means_the_same() {
    for file in [
        SINGLE.replace('\n', "\r\n"),
        format!("\u{feff}{SINGLE}"),
        format!("\u{feff}# Größe ${{FERRISSON_UNSET}}\r\n{SINGLE}\n\n---\n"),
        SINGLE.replace('\n', "  # why: because\n\n"),
        SINGLE.replace('"', "'").replace("45000", "45_000"),
        SINGLE.replace("!<", "!!").replace("> {}", " {}"),
        SINGLE.trim_end().replace("7000", "\"7000\""),
    ] {
        assert_means(&file, as_written("redis://127.0.0.1:7001/2"));
    }
}

#[test]
fn brackets_anchors_nulls_and_repeated_keys_are_read_as_in_java() {
    let file = "\
codec: &common {database: 1, clientName: null}
clusterServersConfig:
replicatedServersConfig:
  database: 2
  database: 3
  <<: *common
  nameMapper: {class: org.redisson.api.DefaultNameMapper}
  password: ~
  nodeAddresses: [
    \"valkey://a:1\",
    'redis://[::1]:2/3'
  ]
";
    assert_means(file, Config::new("redis-replicated://a:1,[::1]:2/3"));
    let merged = single(CACHE, "  <<: [{database: 4}, {database: 5}]");
    assert_means(&merged, Config::new("redis://cache/4"));
}

#[test]
fn variables_come_from_the_environment_or_their_defaults() {
    // Cargo sets the first for the tests that it runs.
    let file = "\
replicatedServersConfig:
  nodeAddresses: [redis://${CARGO_PKG_NAME:-other}:${FERRISSON_UNSET:-7}, ${FERRISSON_UNSET:-redis://b:8}]
  database: ${FERRISSON_UNSET:-\"4\"}
  timeout: ${FERRISSON_UNSET:-null}
  clientName: ${FERRISSON_UNSET}
";
    assert_means(file, Config::new("redis-replicated://ferrisson:7,b:8/4"));
    let unset = single(CACHE, "  password: ${FERRISSON_UNSET}");
    assert_bad(unset, &["line 3: password", "FERRISSON_UNSET", "not set"]);
    let lookalike = single(CACHE, "  password: my${secret}");
    assert_bad(lookalike, &["line 3: password", "not set"]);
}

#[test]
fn a_bad_setting_is_named_with_its_line_and_without_a_password() {
    for (line, problem) in [
        ("  databse: 1", "\"databse\" in singleServerConfig"),
        ("database: 1", "\"database\" at the top level"),
        ("  masterName: a", "\"masterName\" in singleServerConfig"),
        ("lock-watchdog-timeout: 1", "write lockWatchdogTimeout"),
        ("  password:secret: 1", "`key: value`"),
        ("  password: @secret", "needs quotes"),
        ("  password: !secret", "password must be one value"),
        ("  password: {secret}", "password must be one value"),
        ("  password: *secret", "not valid YAML"),
        ("  password: secret: a", "not valid YAML"),
        ("  database: 256", "database must be a number from 0 to 255"),
        ("  timeout: 3s", "timeout must be a number of milliseconds"),
        ("  timeout: 0100", "no leading zero"),
        ("lockWatchdogTimeout: -1", "milliseconds from 30"),
        ("slavesSyncTimeout: 0", "milliseconds from 1"),
        ("checkLockSyncedSlaves: secret", "true or false"),
        ("clusterServersConfig: {}", "beside singleServerConfig"),
        ("commandMapper: !<a.B> {}", "commandMapper renames commands"),
        ("--- a", "second document"),
        ("\0  database: 1", "UTF-8"),
    ] {
        assert_bad(single(CACHE, line), &["line 3: ", problem]);
    }
}

#[test]
fn a_bad_address_is_named_with_its_line_and_without_a_password() {
    for (address, problem) in [
        (":secret@cache:1", "must begin with redis://"),
        ("redis://:secret@cache:x", "port"),
        ("redis://:secret@cache:1/2", "see `database`"),
        ("redis://:secret@a:1,redis://b:1", "several addresses"),
        ("[redis://a:1, redis://b:1]", "one address"),
        ("redis+uds://redis.sock", "whole path"),
    ] {
        assert_bad(single(address, ""), &["line 2: address", problem]);
    }
    for (line, problem) in [
        ("  - rediss://b:1", "all be rediss://"),
        ("  - redis://:secret@b:1", "same login"),
        ("  database: 1", "database must be 0"),
        ("  shardedSubscriptionMode: yes", "AUTO, ON or OFF"),
        ("  - redis+uds:///run/redis", "only singleServerConfig"),
        ("  natMap: {a: 'b:secret'}", "natMap must pair"),
    ] {
        let file = format!("clusterServersConfig:\n  nodeAddresses:\n  - redis://a:1\n{line}");
        assert_bad(file, &["line 4: ", problem]);
    }
}

#[test]
fn what_is_not_a_config_file_is_told_apart() {
    assert_bad("# nothing\n", &["empty"]);
    assert_bad("redisson.yaml", &["content, not its path"]);
    assert_bad("threads: 4", &["names no server", "singleServerConfig"]);
    assert_bad("singleServerConfig: {}", &["line 1", "has no address"]);
    assert_bad("singleServerConfig: a", &["line 1", "indented"]);
    let nameless = "sentinelServersConfig: {sentinelAddresses: redis://a:1}";
    assert_bad(nameless, &["has no masterName"]);
    assert_bad(b"\xff\xfea\0", &["UTF-16"]);
    assert_bad(b"threads: 4\n# Gr\xf6\xdfe", &["line 2", "UTF-8"]);
}

#[test]
fn a_file_that_is_too_large_too_deep_or_too_repetitive_is_refused() {
    let mut largest = single(CACHE, "") + "#";
    largest += &" ".repeat((1 << 20) - largest.len());
    assert_means(&largest, Config::new(CACHE));
    assert_bad(largest + " ", &["1 MiB"]);
    for opening in ["[", "{a: ", "- ", "? "] {
        assert_bad(opening.repeat(50_000), &["line 1", "nested"]);
    }
    let chain = |levels: usize, width: usize| {
        let level = |n| format!("k{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(width));
        "k0: &a0 x\n".to_owned() + &(1..levels).map(level).collect::<String>()
    };
    assert_bad(chain(12, 10), &["aliases"]);
    assert_bad(chain(100, 1), &["nested"]);
    assert_bad("codec: &a [*a]", &["its own anchor"]);
}

#[test]
fn a_file_that_is_cut_short_is_read_or_refused() {
    let file = single(
        "\"redis://${A:-é}:1\"",
        "  <<: &a {b: [!<c> d, ? e]}\nf: *a",
    );
    for end in 0..file.len() {
        if let Err(error) = Config::from_yaml(&file.as_bytes()[..end]) {
            assert!(error.to_string().starts_with("config file"), "{error}");
        }
    }
}
