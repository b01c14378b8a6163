//! The command's process group is gone before its lock can pass on.

use std::fs;
use std::os::unix::process::CommandExt;

use harness::cluster_servers::ClusterServers;
use harness::redis_server::{RedisServer, wait_for, wait_until};
use nix::sys::signal::Signal::{SIGCONT, SIGKILL, SIGSTOP};
use nix::sys::signal::{kill, killpg};
use nix::unistd::Pid;

use super::run::{on_redis, script};
use super::{Cli, LOST, Running};

/// A shell and its child, which both outlive `SIGTERM`.
pub const STUBBORN: &str =
    r#"trap '' TERM; sleep 60 & trap 'echo got-term' TERM; echo "$$ $! inside"; wait; wait"#;

/// The processes of [`STUBBORN`].
pub struct Group([Pid; 2]);

impl Group {
    pub fn of(job: &Running) -> Self {
        job.until_says("inside");
        let said = job.out.text();
        let mut ids = said.split(' ').map(|id| Pid::from_raw(id.parse().unwrap()));
        Self([(); 2].map(|()| ids.next().unwrap()))
    }

    /// A script that prints those of these processes that run. One that only waits to be reaped is gone.
    fn look(&self) -> String {
        let [shell, child] = self.0;
        format!("grep -s '^State:.[^ZX]' /proc/{shell}/status /proc/{child}/status; :")
    }

    /// Waits for the lock, and looks for these processes under it.
    #[track_caller]
    pub fn assert_gone_for_the_next_holder(&self, cli: &Cli, name: &str) {
        let next = cli.call(&["run", name, "--", "sh", "-c", &self.look()]);
        assert_eq!(next.success(), "");
    }

    pub fn until_gone(&self) {
        let is_gone = |id| {
            let status = fs::read_to_string(format!("/proc/{id}/status"));
            status.map_or(true, |status| status.contains("State:\tZ"))
        };
        wait_until("the end of the group", || self.0.iter().all(is_gone));
    }

    /// The other child of `ferrisson`, once it is not `former`.
    fn watcher(&self, job: &mut Running, former: Option<Pid>) -> Pid {
        let id = job.process.child().id();
        wait_for("a watcher", || {
            let children = fs::read_to_string(format!("/proc/{id}/task/{id}/children")).unwrap();
            let mut ids =
                (children.split_whitespace()).map(|id| Pid::from_raw(id.parse().unwrap()));
            let watcher = ids.find(|&id| id != self.0[0] && Some(id) != former);
            watcher.ok_or_else(|| children.clone())
        })
    }
}

const SHORT_WATCHDOG: [&str; 4] = ["--watchdog", "3s", "--kill-after", "1m"];

fn is_locked(server: &RedisServer) -> bool {
    server.insist(&["EXISTS", "job"])
}

#[test]
fn killing_ferrisson_with_its_own_group_ends_the_command_while_the_lock_is_held() {
    let (cli, server) = on_redis();
    let mut command = cli.command(&["run", "job", "--", "sh", "-c", STUBBORN]);
    let mut job = Running::start(command.process_group(0));
    let group = Group::of(&job);
    killpg(Pid::from_raw(job.process.child().id() as i32), SIGKILL).unwrap();
    group.until_gone();
    assert!(is_locked(&server));
    assert!(job.finish().exits(-9, "").contains("got-term"));
}

#[test]
fn a_command_is_watched_from_its_first_instruction() {
    let job = script(&Cli("memory://".into()), &[], "kill -KILL $PPID; sleep 60");
    job.finish().exits(-9, "");
}

#[test]
fn a_watcher_that_is_killed_is_replaced() {
    let (cli, _server) = on_redis();
    let mut job = script(&cli, &SHORT_WATCHDOG, STUBBORN);
    let group = Group::of(&job);
    let first = group.watcher(&mut job, None);
    kill(first, SIGKILL).unwrap();
    group.watcher(&mut job, Some(first));
    assert!(!job.out.text().contains("got-term"));
    job.signal(SIGKILL);
    group.assert_gone_for_the_next_holder(&cli, "job");
    assert!(job.finish().exits(-9, "").contains("got-term"));
}

#[test]
fn a_stopped_watcher_does_not_prolong_the_command() {
    let (cli, _server) = on_redis();
    let mut job = script(&cli, &["--lease", "2s"], STUBBORN);
    let group = Group::of(&job);
    kill(group.watcher(&mut job, None), SIGSTOP).unwrap();
    group.assert_gone_for_the_next_holder(&cli, "job");
    job.finish().exits(LOST, "its lease expired");
}

#[test]
fn the_command_ends_in_time_while_ferrisson_is_stopped() {
    let (cli, _server) = on_redis();
    let mut job = script(&cli, &SHORT_WATCHDOG, STUBBORN);
    let group = Group::of(&job);
    job.signal(SIGSTOP);
    group.assert_gone_for_the_next_holder(&cli, "job");
    job.signal(SIGCONT);
    let said = job.finish().exits(LOST, "no renewal was confirmed");
    assert_eq!(said.matches("got-term").count(), 1, "{said}");
}

#[test]
fn the_command_ends_before_a_hold_of_any_kind_passes_on() {
    let kinds = ["--read", "--write", "--fair", "--permits=1"];
    let jobs = kinds.map(|kind| {
        let (cli, server) = on_redis();
        let mut job = script(&cli, &[&SHORT_WATCHDOG[..], &[kind]].concat(), STUBBORN);
        let group = Group::of(&job);
        job.signal(SIGSTOP);
        let next = if kind == "--read" { "--write" } else { kind };
        (script(&cli, &[next], &group.look()), job, server)
    });
    for (next, mut job, _server) in jobs {
        assert_eq!(next.finish().success(), "");
        job.signal(SIGCONT);
        job.finish().exits(LOST, "was lost");
    }
}

#[test]
fn the_command_ends_before_the_lease_of_its_permit() {
    let (cli, _server) = on_redis();
    let job = script(&cli, &["--permits=1", "--lease=2s"], STUBBORN);
    let next = script(&cli, &["--permits=1"], &Group::of(&job).look());
    assert_eq!(next.finish().success(), "");
    job.finish().exits(LOST, "its lease expired");
}

#[test]
fn the_command_ends_before_its_lease() {
    let (cli, _server) = on_redis();
    let job = script(&cli, &["--lease", "2s"], STUBBORN);
    Group::of(&job).assert_gone_for_the_next_holder(&cli, "job");
    let said = job.finish().exits(LOST, "its lease expired");
    assert_eq!(said.matches("got-term").count(), 1, "{said}");
}

#[test]
fn the_command_of_a_holder_that_is_cut_off_ends_in_time_and_the_cause_is_shown() {
    harness::needs!(Acl, ());
    let (cli, server) = on_redis();
    let user = ["ACL", "SETUSER", "holder"];
    server.insist::<()>(&[&user[..], &["on", ">word", "~*", "&*", "+@all"]].concat());
    let holder = Cli(format!("redis://holder:word@{}", server.address()));
    let job = script(&holder, &SHORT_WATCHDOG, STUBBORN);
    let group = Group::of(&job);
    server.insist::<()>(&["ACL", "DELUSER", "holder"]);
    group.assert_gone_for_the_next_holder(&cli, "job");
    let said = job.finish().exits(LOST, "warning: renewal failed");
    assert_eq!(said.matches("got-term").count(), 1, "{said}");
}

#[test]
fn a_lock_that_was_removed_leaves_no_long_grace() {
    let (cli, server) = on_redis();
    let job = script(&cli, &SHORT_WATCHDOG, STUBBORN);
    job.until_says("inside");
    server.insist::<()>(&["DEL", "job"]);
    job.finish().exits(LOST, "it was removed");
}

#[test]
fn a_command_that_is_killed_takes_its_children_with_it() {
    let (cli, _server) = on_redis();
    let job = script(&cli, &["--kill-after", "200ms"], STUBBORN);
    let group = Group::of(&job);
    kill(group.0[0], SIGKILL).unwrap();
    group.assert_gone_for_the_next_holder(&cli, "job");
    job.finish().exits(137, "");
}

#[test]
fn a_validity_shorter_than_the_grace_ends_nothing_while_it_is_renewed() {
    let (cli, server) = on_redis();
    let mut job = script(&cli, &["--watchdog", "1.5s"], "echo inside; read -r _");
    job.until_says("inside");
    let before = server.calls("pexpire");
    wait_until("four renewals", || server.calls("pexpire") >= before + 4);
    job.types("\n");
    job.finish().success();
}

#[test]
fn a_dead_replica_ends_no_command() {
    let mut cluster = ClusterServers::start();
    let (primary, replica) = (cluster.primary_of("job"), cluster.replica_of("job"));
    cluster.server(replica).kill();
    let mut job = script(&Cli(cluster.url()), &[], "echo inside; read -r _");
    job.until_says("inside");
    // The hold is valid only briefly now, and is confirmed again and again.
    let primary = cluster.server(primary);
    let before = primary.calls("pexpire");
    wait_until("six renewals", || primary.calls("pexpire") >= before + 6);
    job.types("\n");
    job.finish().success();
}

#[test]
fn children_that_a_command_leaves_may_finish_and_are_then_ended() {
    let (cli, _server) = on_redis();
    let finishing = script(
        &cli,
        &["--kill-after", "1m"],
        "(sleep 0.2; echo last line) &",
    );
    assert_eq!(finishing.finish().success(), "last line\n");

    let leaving = r#"trap '' TERM; sleep 60 & echo "$$ $! inside"; exit 3"#;
    let job = script(&cli, &["--kill-after", "200ms"], leaving);
    Group::of(&job).assert_gone_for_the_next_holder(&cli, "job");
    job.finish().exits(3, "setsid");
}
