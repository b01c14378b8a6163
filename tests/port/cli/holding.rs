//! `run --hold-at-least`.

use std::time::{Duration, Instant};

use harness::redis_server::wait_until;
use harness::zookeeper_server::ZooKeeperServer;
use nix::sys::signal::Signal::{SIGKILL, SIGTERM};

use super::run::{assert_busy, holder, on_redis, script};
use super::{BUSY, Cli};

/// The options of a holder, and of one that it keeps out.
const KINDS: [(&str, &str); 5] = [
    ("--fenced", "--fenced"),
    ("--fair", "--fair"),
    ("--read", "--write"),
    ("--write", "--read"),
    ("--permits=1", "--permits=1"),
];

#[test]
fn each_kind_stays_closed_for_the_time_and_then_opens() {
    for (kind, other) in KINDS {
        let (cli, _server) = on_redis();
        let began = Instant::now();
        script(&cli, &[kind, "--hold-at-least=1s"], "exit 3")
            .finish()
            .exits(3, "");
        // Less than the watchdog timeout, after which it would open anyway.
        script(&cli, &[other, "--wait=20s"], "true")
            .finish()
            .success();
        assert!(began.elapsed() >= Duration::from_secs(1), "{kind}");
    }
}

#[test]
fn the_lock_stays_closed_however_the_command_ends() {
    let (cli, _server) = on_redis();
    for (program, code) in [("true", 0), ("false", 1), ("no-such-program", 127)] {
        cli.call(&["run", program, "--hold-at-least=1h", "--", program])
            .exits(code, "");
        let left = cli.json(&["status", program])["ttl_ms"].as_u64().unwrap();
        assert!((3_500_000..=3_600_000).contains(&left), "{left}");
    }
    let mut job = holder(&cli, &["--hold-at-least=1h", "--lease=2h"]);
    job.signal(SIGTERM);
    job.finish().exits(128 + SIGTERM as i32, "");
    assert_busy(&cli, &[]);
}

#[test]
fn each_kind_outlasts_the_watchdog_of_a_killed_holder() {
    let killed = KINDS.map(|(kind, other)| {
        let (cli, server) = on_redis();
        let mut job = holder(&cli, &[kind, "--hold-at-least=1h", "--watchdog=2s"]);
        let scripts = || server.calls("evalsha") + server.calls("eval");
        let before = scripts();
        wait_until("a renewal", || scripts() > before);
        job.signal(SIGKILL);
        (script(&cli, &[other, "--wait=3s"], "true"), server)
    });
    for (next, _server) in killed {
        next.finish().exits(BUSY, "is busy");
    }
}

#[test]
fn on_zookeeper_a_lock_outlasts_the_program_and_a_permit_keeps_it_running() {
    let server = ZooKeeperServer::start();
    let cli = Cli(format!("{}/locks", server.url()));
    script(&cli, &["--hold-at-least=10s"], "true")
        .finish()
        .success();
    assert_busy(&cli, &[]);

    let cli = Cli(format!("{}/permits", server.url()));
    let job = script(&cli, &["--permits=1", "--hold-at-least=4s"], "exit 3");
    wait_until("its warning", || job.err.text().contains("staying until"));
    assert_busy(&cli, &["--permits=1"]);
    job.finish().exits(3, "");
    script(&cli, &["--permits=1", "--wait=3s"], "true")
        .finish()
        .success();
}

#[test]
fn the_time_counts_from_the_grant() {
    let (cli, server) = on_redis();
    script(&cli, &["--hold-at-least=200ms"], "sleep 0.3")
        .finish()
        .success();
    assert_eq!(server.insist::<u32>(&["DBSIZE"]), 0);
}
