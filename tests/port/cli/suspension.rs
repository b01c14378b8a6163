//! A command on a machine that is suspended.

use std::time::Duration;

use harness::fake_system::FakeSystem;
use nix::sys::signal::Signal::{SIGCONT, SIGSTOP};

use super::LOST;
use super::ending::{Group, STUBBORN};
use super::run::{on_redis, script};

const NIGHT: Duration = Duration::from_secs(8 * 3600);

#[test]
fn a_command_that_wakes_without_its_lock_gets_no_grace() {
    FakeSystem::run(async |system| {
        for (nights, is_stopped) in [(1, false), (2, true)] {
            let (cli, _server) = on_redis();
            let mut job = script(&cli, &[], STUBBORN);
            let group = Group::of(&job);
            if is_stopped {
                job.signal(SIGSTOP);
            }
            system.suspend(NIGHT * nights);
            group.until_gone();
            if is_stopped {
                job.signal(SIGCONT);
            }
            let said = job.finish().exits(LOST, "no renewal was confirmed");
            assert!(!said.contains("got-term"), "{said}");
        }
        Ok(())
    });
}
