//! What the Redis keys mean.

use super::{EMBEDDED, Project, YML};

#[test]
fn sentinel_beats_cluster_which_beats_url_which_beats_host() {
    let mut keys = String::from("timeout: 4000ms");
    for (more, url) in [
        ("port: 1", "redis://localhost:1"),
        ("host: '::1'\ndatabase: 2", "redis://[::1]:1/2"),
        ("url: redis://b/8", "redis://b:6379/8"),
        ("cluster.nodes: c:3", "redis-cluster://c:3"),
        (
            "sentinel: {master: main, nodes: [d, 'e:5']}",
            "redis-sentinel://d:26379,e:5/main/8",
        ),
    ] {
        keys = format!("{keys}\n{more}");
        Project::redis(&keys).assert_reads("", &[&format!("url {url}"), "timeout 4s"]);
    }
}

#[test]
fn a_url_replaces_the_login_and_the_database_beside_it() {
    let project = Project::redis("url: redis://a:1\npassword: secret\nusername: b\ndatabase: 2");
    project.assert_reads(
        "",
        &["url redis://a:1", "login user default, with no password"],
    );
    let project = Project::redis("url: redis://shop:secret@a:1\nsentinel: {master: m, nodes: b}");
    project.assert_reads("", &["login user shop, with a password"]);
}

#[cfg(feature = "tls")]
#[test]
fn any_demand_for_tls_is_kept() {
    let authority = rcgen::generate_simple_self_signed(["a".to_owned()])
        .unwrap()
        .cert
        .pem();
    for keys in [
        "ssl: true",
        "ssl.enabled: on",
        "url: rediss://a\nssl.enabled: false",
        "ssl.bundle: mine",
    ] {
        let config = Project::redis(&format!("host: a\n{keys}"))
            .read("")
            .unwrap();
        super::assert_rows(
            &config.tls_ca(&authority),
            &["url rediss://a:6379", "tls yes, verification Strict"],
        );
    }
    let config = Project::redis("host: a\nssl.bundle: mine")
        .read("")
        .unwrap();
    super::assert_refused(config.describe(), &["line 3", "ssl.bundle", "tls_ca"]);
}

#[test]
fn a_time_has_any_of_springs_forms() {
    for (text, time) in [
        ("250", "250ms"),
        ("2H", "7200s"),
        ("5000us", "5ms"),
        ("PT1M0.5S", "60.5s"),
        ("P1D", "86400s"),
        ("0", "3s"),
    ] {
        Project::redis(&format!("host: a\ntimeout: {text}"))
            .assert_reads("", &[&format!("timeout {time}")]);
    }
}

#[test]
fn an_embedded_config_hides_every_other_key() {
    let rows = [
        "url redis://locks:6400/11",
        "timeout 1.2s",
        "watchdog 15s",
        "login user default, with no password",
    ];
    Project::yml(EMBEDDED).assert_reads("", &rows);
}

#[test]
fn a_referenced_file_hides_every_other_key_and_has_redissons_variables() {
    let main = "a.db: 1\nspring.redis: {host: ignored, password: secret, redisson.file: 'classpath:redis/own.yaml'}";
    let project = |database| {
        let own = format!(
            "sentinelServersConfig:\n  masterName: m\n  sentinelAddresses: ['redis://a:1']\n  database: {database}\nlockWatchdogTimeout: 20000"
        );
        Project::new(&[(YML, main), ("redis/own.yaml", &own)])
    };
    let rows = [
        "url redis-sentinel://a:1/m/12",
        "watchdog 20s",
        "login user default, with no password",
    ];
    project("${FERRISSON_UNSET:-12}").assert_reads("", &rows);
    for database in ["${FERRISSON_UNSET:12}", "${a.db}"] {
        super::assert_refused(project(database).read(""), &["own.yaml, line 4: database"]);
    }
}
