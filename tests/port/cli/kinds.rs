//! `run` under the other locks, and under a permit.

use nix::sys::signal::Signal::SIGKILL;

use super::CONFIG;
use super::run::{assert_busy, holder, on_redis, script};

#[test]
fn readers_share_and_a_writer_is_alone() {
    let (cli, _server) = on_redis();
    let readers = [(); 2].map(|()| holder(&cli, &["--read"]));
    assert_busy(&cli, &["--write"]);
    for mut reader in readers {
        reader.types("\n");
        reader.finish().success();
    }
    let _writer = holder(&cli, &["--write"]);
    assert_busy(&cli, &["--read"]);
    assert_busy(&cli, &["--write"]);
}

#[test]
fn fair_waiters_run_in_order() {
    let (cli, _server) = on_redis();
    let mut current = holder(&cli, &["--fair"]);
    let waiters = [1, 2, 3].map(|place| {
        let waiter = script(&cli, &["--fair"], "echo inside; read -r _");
        assert_eq!(cli.until_waiters("job", place)["kind"], "fair");
        waiter
    });
    for next in waiters {
        current.types("\n");
        current.finish().success();
        next.until_says("inside");
        current = next;
    }
}

#[test]
fn permits_limit_the_commands_and_a_killed_holders_permit_comes_back() {
    let (cli, _server) = on_redis();
    let _first = holder(&cli, &["--permits=2"]);
    let mut second = holder(&cli, &["--permits=2", "--watchdog=2s"]);
    assert_busy(&cli, &["--permits=2"]);
    second.signal(SIGKILL);
    script(&cli, &["--permits=2"], "exit 3")
        .finish()
        .exits(3, "");
    script(&cli, &["--permits=2", "--wait=0"], "true")
        .finish()
        .success();
}

#[test]
fn another_number_of_permits_is_refused_unless_it_resizes() {
    let (cli, _server) = on_redis();
    let _first = holder(&cli, &["--permits=1"]);
    let refused = script(&cli, &["--permits=2", "--wait=1h"], "echo ran").finish();
    assert_eq!(refused.exits(CONFIG, "has 1 permits, not 2"), "");
    let _second = holder(&cli, &["--permits=2", "--resize"]);
    assert_busy(&cli, &["--permits=2"]);
}

#[test]
fn a_waiter_makes_a_semaphore_again_that_the_server_has_lost() {
    let (cli, server) = on_redis();
    let _first = holder(&cli, &["--permits=1"]);
    let waiter = script(&cli, &["--permits=1"], "exit 3");
    harness::redis_server::wait_until("its subscription", || {
        server
            .insist::<Vec<String>>(&["PUBSUB", "CHANNELS"])
            .iter()
            .any(|it| it.contains("job"))
    });
    server.insist::<()>(&["FLUSHALL"]);
    waiter.finish().exits(3, "");
}
