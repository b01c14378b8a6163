//! `run --wait` while the servers are away.

use std::net::TcpListener;
use std::time::{Duration, Instant};

use harness::redis_server::wait_until;
use harness::sentinel_servers::SentinelServers;

use super::run::{holder, on_redis, script};
use super::{CONFIG, Cli, Running, UNAVAILABLE};

/// For a wait of 1 s, and the default response timeout of 3 s. A second timeout would make it 7 s.
#[track_caller]
fn assert_gives_up_in_time(start: impl FnOnce(&[&str]) -> Running) {
    let began = Instant::now();
    assert_eq!(
        start(&["--wait=1s"])
            .finish()
            .exits(UNAVAILABLE, "unavailable"),
        ""
    );
    let took = began.elapsed();
    assert!(
        (Duration::from_secs(1)..Duration::from_millis(5500)).contains(&took),
        "{took:?}"
    );
}

#[test]
fn a_server_that_starts_late_is_waited_for() {
    let (cli, mut server) = on_redis();
    server.kill();
    let stand_in = TcpListener::bind(server.address()).unwrap();
    stand_in.set_nonblocking(true).unwrap();
    let job = script(&cli, &["--wait=1m"], "exit 3");
    for _ in 0..3 {
        wait_until("an attempt to connect", || stand_in.accept().is_ok());
    }
    drop(stand_in);
    server.restart();
    job.finish().exits(3, "");
}

#[test]
fn a_failover_is_waited_for() {
    let mut servers = SentinelServers::start();
    let primary = servers.primary();
    servers.server(primary).kill();
    let job = script(&Cli(servers.url()), &["--wait=1m"], "exit 3");
    job.finish().exits(3, "");
}

#[test]
fn a_server_that_is_down_or_silent_ends_the_wait_in_time() {
    let (cli, mut server) = on_redis();
    server.freeze();
    assert_gives_up_in_time(|wait| script(&cli, wait, "echo ran"));
    server.kill();
    assert_gives_up_in_time(|wait| script(&cli, wait, "echo ran"));
}

#[test]
fn a_server_that_answers_no_attempt_ends_the_wait_in_time() {
    harness::needs!(PausedWrites, ());
    let (cli, server) = on_redis();
    let _holder = holder(&cli, &["--permits=1"]);
    server.insist::<()>(&["CLIENT", "PAUSE", "30000", "WRITE"]);
    assert_gives_up_in_time(|wait| script(&cli, &[wait, &["--permits=1"]].concat(), "echo ran"));
}

#[test]
fn a_bad_url_or_login_is_not_waited_for() {
    let (_, server) = on_redis();
    for url in [
        "nonsense".to_owned(),
        format!("redis://nobody:word@{}", server.address()),
    ] {
        script(&Cli(url), &["--wait=1h"], "true")
            .finish()
            .exits(CONFIG, "");
    }
}
