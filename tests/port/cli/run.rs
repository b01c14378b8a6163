//! A command under a lock.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use harness::redis_server::RedisServer;
use nix::sys::signal::Signal::{SIGHUP, SIGTERM, SIGUSR1};

use super::{BUSY, Cli, LOST, PROGRAM, Running, UNAVAILABLE};

pub fn on_redis() -> (Cli, RedisServer) {
    let server = RedisServer::start();
    (Cli(server.url()), server)
}

pub fn script(cli: &Cli, options: &[&str], script: &str) -> Running {
    cli.start(&[&["run", "job"], options, &["--", "sh", "-c", script]].concat())
}

/// Holds "job" until a line is typed.
pub fn holder(cli: &Cli, options: &[&str]) -> Running {
    let job = script(cli, options, "echo inside; read -r _");
    job.until_says("inside");
    job
}

#[track_caller]
pub fn assert_busy(cli: &Cli, options: &[&str]) {
    let refused = script(cli, &[options, &["--wait", "0"]].concat(), "echo ran");
    assert_eq!(refused.finish().exits(BUSY, "\"job\" is busy"), "");
}

#[test]
fn a_script_with_no_interpreter_line_runs() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a $script");
    // Written by another process, since a file that a child of this one inherits open cannot be run.
    let write = r#"echo 'echo "<$1>"; exit 3' > "$0"; chmod +x "$0""#;
    let written = Command::new("sh").args(["-c", write]).arg(&path).status();
    assert!(written.unwrap().success());
    let ended =
        Cli("memory://".into()).call(&["run", "job", "--", path.to_str().unwrap(), "$HOME; *"]);
    assert_eq!(ended.exits(3, ""), "<$HOME; *>\n");
}

#[cfg(target_os = "linux")]
#[test]
fn a_parent_that_ignores_sigchld_gets_the_commands_status() {
    let mut command = Command::new("env");
    command.args(["--ignore-signal=CHLD", PROGRAM, "run", "--url", "memory://"]);
    command.args(["job", "--", "sh", "-c", "exit 3"]);
    Running::start(&mut command).finish().exits(3, "");
}

#[test]
fn the_exit_status_is_the_commands_and_the_lock_is_free_afterwards() {
    let (cli, server) = on_redis();
    for (words, code, complaint) in [
        (&["true"][..], 0, ""),
        (&["sh", "-c", "exit 3"], 3, ""),
        (&["sh", "-c", "kill -KILL $$"], 137, ""),
        // Rust programs ignore this signal, which the command must not inherit.
        (&["sh", "-c", "kill -PIPE $$"], 141, ""),
        (&["no-such-program"], 127, "no-such-program"),
        (&["/"], 126, "cannot run"),
    ] {
        cli.call(&[&["run", "job", "--"], words].concat())
            .exits(code, complaint);
        assert_eq!(server.insist::<u32>(&["DBSIZE"]), 0);
    }
}

#[test]
fn arguments_reach_the_command_as_they_are() {
    let words = ["$HOME; echo *", "", "--wait", "'"];
    let mut command = Cli("memory://".into()).command(&["run", "job", "--", "printf", "<%s>"]);
    command.args(words).arg(OsStr::from_bytes(b"\xff"));
    let printed = Running::start(&mut command).finish().success();
    assert_eq!(printed, "<$HOME; echo *><><--wait><'><\u{fffd}>");
}

#[test]
fn a_second_command_gives_up_or_waits_for_the_first() {
    let (cli, _server) = on_redis();
    let mut first = cli.hold("job");
    for wait in ["0", "50ms"] {
        let second = script(&cli, &["--wait", wait], "echo ran");
        assert_eq!(second.finish().exits(BUSY, "\"job\" is busy"), "");
    }
    let second = script(&cli, &[], "echo ran");
    cli.until_waiters("job", 1);
    assert_eq!(second.out.text(), "");
    first.types("\n");
    first.finish().success();
    assert_eq!(second.finish().success(), "ran\n");
}

#[test]
fn a_fenced_command_gets_a_rising_token_in_place_of_an_inherited_one() {
    let (cli, _server) = on_redis();
    let mut last = 9;
    for _ in 0..2 {
        let mut command = cli.command(&[
            "run",
            "job",
            "--fenced",
            "--",
            "printenv",
            "FERRISSON_TOKEN",
        ]);
        let running = Running::start(command.env("FERRISSON_TOKEN", "9"));
        let token: u64 = running.finish().success().trim_end().parse().unwrap();
        assert!(token > last, "{token} after {last}");
        last = token;
    }
}

#[test]
fn signals_are_passed_on_and_the_lock_is_kept_until_the_command_ends() {
    let (cli, server) = on_redis();
    let traps = "trap 'echo got-usr1' USR1; trap 'echo got-term' TERM; echo inside";
    // A signal may end a `read`.
    let wait = "for _ in 1 2 3; do read -r _ && exit 5; done";
    let mut job = script(&cli, &[], &format!("{traps}; {wait}"));
    job.until_says("inside");
    job.signal(SIGUSR1);
    job.signal(SIGTERM);
    assert_eq!(cli.json(&["status", "job"])["locked"], true);
    job.types("\n");
    let said = job.finish().exits(5, "");
    assert!(
        said.contains("got-usr1") && said.contains("got-term"),
        "{said}"
    );

    let mut job = cli.hold("job");
    job.signal(SIGTERM);
    job.finish().exits(128 + SIGTERM as i32, "");
    assert_eq!(server.insist::<u32>(&["DBSIZE"]), 0);
}

#[test]
fn under_nohup_a_hang_up_ends_neither_the_wait_nor_the_command() {
    let (cli, _server) = on_redis();
    let mut first = cli.hold("job");
    let mut command = Command::new("nohup");
    command.args([PROGRAM, "run", "--url", &cli.0, "job", "--"]);
    let mut second = Running::start(command.args(["sh", "-c", "echo inside; read -r _"]));
    cli.until_waiters("job", 1);
    second.signal(SIGHUP);
    first.types("\n");
    second.until_says("inside");
    second.signal(SIGHUP);
    assert_eq!(cli.json(&["status", "job"])["locked"], true);
    second.types("\n");
    second.finish().success();
}

#[test]
fn a_loss_ends_the_command_and_its_children_even_if_they_resist() {
    let (cli, _server) = on_redis();
    let polite = "(trap 'echo child-got-term; exit' TERM; echo polite; sleep 100 & wait) &";
    let deaf = "(trap '' TERM; echo deaf; sleep 100) &";
    let job = script(
        &cli,
        &["--watchdog", "3s"],
        &format!("{polite} {deaf} wait"),
    );
    job.until_says("polite");
    job.until_says("deaf");
    cli.call(&["unlock", "--force", "job"]).success();
    let said = job.finish().exits(LOST, "\"job\" was lost: it was removed");
    assert!(said.contains("child-got-term"), "{said}");
}

#[test]
fn the_end_of_a_lease_is_a_loss() {
    let job = script(
        &Cli("memory://".into()),
        &["--lease", "0.2s"],
        "exec sleep 100",
    );
    job.finish().exits(LOST, "its lease expired");
}

#[test]
fn a_loss_that_only_the_release_finds_is_reported_too() {
    let (cli, server) = on_redis();
    let mut job = cli.hold("job");
    server.insist::<()>(&["DEL", "job"]);
    job.types("\n");
    job.finish().exits(LOST, "was lost");
}

#[test]
fn a_server_that_goes_away_ends_the_holder_and_lets_no_command_start() {
    let (cli, mut server) = on_redis();
    let job = script(&cli, &["--watchdog", "2s"], "echo inside; read -r _");
    job.until_says("inside");
    server.kill();
    assert_eq!(
        script(&cli, &[], "echo ran")
            .finish()
            .exits(UNAVAILABLE, "unavailable"),
        ""
    );
    job.finish().exits(LOST, "no renewal was confirmed");
}

#[test]
fn a_server_that_may_evict_the_lock_runs_a_command_only_if_that_is_allowed() {
    let (cli, server) = on_redis();
    server.insist::<()>(&["CONFIG", "SET", "maxmemory-policy", "allkeys-random"]);
    server.insist::<()>(&["CONFIG", "SET", "maxmemory", "4mb"]);
    let value = "x".repeat(20_000);
    for index in 0..400 {
        server.insist::<()>(&["SET", &index.to_string(), &value]);
    }
    let refused = script(&cli, &["--wait", "0"], "exit 3").finish();
    refused.exits(UNAVAILABLE, "noeviction");
    let allowed = script(&cli, &["--allow-eviction"], "exit 3").finish();
    // The server is free to evict it meanwhile.
    let code = if allowed.err.contains("was removed") {
        LOST
    } else {
        3
    };
    allowed.exits(code, "warning: the server may evict locks");
}
