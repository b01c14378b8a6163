//! Spring's variables, and what only looks like a variable. Cargo sets `CARGO_PKG_NAME` for its tests.

use ferrisson::Config;
use harness::redis_server::RedisServer;

use super::{assert_refused, connect, read, single};

/// The prefix is on line 4.
fn prefixed(url: &str, prefix: &str) -> String {
    let mapper = "nameMapper: !<org.redisson.config.PrefixNameMapper>";
    single(url, &format!("{mapper}\n  prefix: {prefix}"))
}

#[tokio::test]
async fn a_prefix_with_springs_variables_leads_to_javas_key() {
    let server = RedisServer::start();
    for (prefix, key) in [
        ("${FERRISSON_UNSET:dev}-", "dev-orders"),
        ("${CARGO_PKG_NAME:dev}-", "ferrisson-orders"),
        ("${cargo.pkg-name:dev}-", "ferrisson-orders"),
        ("a${FERRISSON_UNSET:}-", "a-orders"),
        ("'${FERRISSON_UNSET:a:-b:}'", "a:-b:orders"),
        ("${FERRISSON_UNSET:${FERRISSON_UNSET:a}b}c", "abcorders"),
        ("${FERRISSON_UNSET:-${CARGO_PKG_NAME}}-", "ferrisson-orders"),
        ("${CARGO_PKG_NAME:${FERRISSON_UNSET}}-", "ferrisson-orders"),
        ("${FERRISSON_UNSET:{a}}", "{a}orders"),
        ("${CARGO_PKG_NAME:{a}}-", "ferrisson-orders"),
        ("'{${FERRISSON_UNSET:a}}$'", "{a}$orders"),
    ] {
        let client = connect(read(&prefixed(&server.url(), prefix))).await;
        let guard = client.get_lock("orders").acquire().await.unwrap();
        let keys: Vec<String> = server.insist(&["KEYS", "*"]);
        assert_eq!(keys, [key], "{prefix}");
        guard.unlock().await.unwrap();
    }
}

#[test]
fn springs_variables_work_inside_brackets() {
    let nodes = "[redis://${FERRISSON_UNSET:a}:${FERRISSON_UNSET:${FERRISSON_UNSET:7}}]";
    let config = read(&format!("clusterServersConfig: {{nodeAddresses: {nodes}}}"));
    let expected = Config::new("redis-cluster://a:7");
    assert_eq!(format!("{config:?}"), format!("{expected:?}"));
}

#[test]
fn what_cannot_be_resolved_is_refused() {
    let deep = "${FERRISSON_UNSET:".repeat(10_000) + &"}".repeat(10_000);
    for (prefix, problem) in [
        ("${secret", "not a variable"),
        ("${}", "not a variable"),
        ("${ secret }", "not a variable"),
        ("${my-secret}", "not a variable"),
        ("${FERRISSON_UNSET:secret", "not a variable"),
        ("${FERRISSON_UNSET:-secret #}", "not a variable"),
        ("${FERRISSON_UNSET:${}}", "not a variable"),
        ("${A${CARGO_PKG_NAME}}", "not a variable"),
        ("${FERRISSON_UNSET:$}{secret}", "not a variable"),
        ("${FERRISSON_UNSET:${FERRISSON_INNER}}", "FERRISSON_INNER"),
        ("${ferrisson.unset:secret}", "FERRISSON_UNSET"),
        (&deep, "nested"),
    ] {
        let outcome = Config::from_yaml(prefixed("redis://cache", prefix));
        assert_refused(outcome, &["line 4: prefix", problem]);
    }
}
