//! A command on a terminal, which `script` of util-linux provides.

use std::process::Command;

use harness::redis_server::RedisServer;

use super::ending::{Group, STUBBORN};
use super::{Cli, PROGRAM, Running};

const ASK_TWICE: &str = r#"echo inside; read -r a; echo "first=$a"; read -r b; echo "second=$b""#;

/// In the shell's text, `job` runs `$JOB` under a lock.
fn on_terminal(url: &str, job: &str, shell: &str) -> Running {
    let shell = shell.replace("job", r#""$PROGRAM" run lock -- sh -c "$JOB""#);
    // Tests that were started in the background would pass on an ignored SIGINT.
    let mut command = Command::new("env");
    command.args(["--default-signal", "script"]);
    command.args(["--quiet", "--return", "--command", &shell, "/dev/null"]);
    let variables = [("SHELL", "/bin/sh"), ("PROGRAM", PROGRAM), ("JOB", job)];
    let running = Running::start(command.envs(variables).env("FERRISSON_URL", url));
    running.until_says("inside");
    running
}

#[test]
fn the_command_reads_the_terminal_and_then_its_caller_does() {
    for job in ["job", "job | cat"] {
        let shell = format!(r#"{job}; read -r c; echo "third=$c""#);
        let mut session = on_terminal("memory://", ASK_TWICE, &shell);
        session.types("1\n2\n3\n");
        let screen = session.finish().success();
        for answer in ["first=1", "second=2", "third=3"] {
            assert!(screen.contains(answer), "{screen}");
        }
    }
}

#[test]
fn ctrl_c_ends_the_command_and_frees_the_lock() {
    let server = RedisServer::start();
    let mut session = on_terminal(&server.url(), ASK_TWICE, r#"job; echo "code=$?""#);
    session.types("1\n");
    session.until_says("first=1");
    session.types("\x03");
    assert!(session.finish().success().contains("code=130"));
    assert_eq!(server.insist::<u32>(&["DBSIZE"]), 0);
}

#[test]
fn ctrl_z_returns_to_the_shell_and_fg_to_the_command() {
    let server = RedisServer::start();
    let shell = r#"set -m; job; echo "stopped=$?"; read -r _; fg >/dev/null; echo "code=$?""#;
    let mut session = on_terminal(&server.url(), ASK_TWICE, shell);
    session.types("1\n");
    session.until_says("first=1");
    session.types("\x1a");
    session.until_says("stopped=148");
    assert_eq!(Cli(server.url()).names("*"), ["lock"]);
    session.types("\n2\n");
    let screen = session.finish().success();
    assert!(
        screen.contains("second=2") && screen.contains("code=0"),
        "{screen}"
    );
}

#[test]
fn a_job_that_stays_suspended_is_ended_before_its_lock_passes_on() {
    let server = RedisServer::start();
    let shell = r#"set -m; "$PROGRAM" run lock --watchdog 3s -- sh -c "$JOB"
        echo "stopped=$?"; read -r _; fg >/dev/null; echo "code=$?""#;
    let mut session = on_terminal(&server.url(), STUBBORN, shell);
    let group = Group::of(&session);
    session.types("\x1a");
    session.until_says("stopped=148");
    group.assert_gone_for_the_next_holder(&Cli(server.url()), "lock");
    session.types("\n");
    let screen = session.finish().success();
    assert!(
        screen.contains("got-term") && screen.contains("code=76"),
        "{screen}"
    );
}
