//! A process that turns into the command when it is told to, so that the watcher can learn its id first.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::{CommandExt, parent_id};
use std::process::{self, Command};
use std::thread;

use nix::errno::Errno;
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::Pid;

use super::group::Group;
use super::schedule::POLL;
use super::subprocess;
use crate::failure::{Exit, Result};

pub const ROLE: &str = "--internal-launch";
/// A signal that is never passed on to the command.
pub const START: Signal = Signal::SIGVTALRM;

const TOKEN_VARIABLE: &str = "FERRISSON_TOKEN";

pub fn spawn(words: &[&OsString], token: Option<u64>) -> Result<Group> {
    let launcher = subprocess::spawn(ROLE, |command| {
        let token = token.map(|token| (TOKEN_VARIABLE, token.to_string()));
        let parent = process::id().to_string();
        command.arg(parent).args(words).envs(token)
    });
    let cannot_run = |error| Exit::CannotRun.because(format!("cannot run {:?}: {error}", words[0]));
    let id = launcher.map_err(cannot_run)?.id();
    Ok(Group(Pid::from_raw(id as i32)))
}

/// The launcher's process. Returns only if the command cannot be run.
pub fn main(mut arguments: impl Iterator<Item = OsString>) -> Result<u8> {
    let parent = (arguments.next()).and_then(|id| id.to_str()?.parse::<u32>().ok());
    let (Some(parent), Some(program)) = (parent, arguments.next()) else {
        return Err(Exit::Usage.because(format!("{ROLE} is only for `ferrisson run` itself")));
    };
    thread::Builder::new().spawn(move || {
        while parent_id() == parent {
            thread::sleep(POLL);
        }
        process::exit(Exit::Other as i32);
    })?;
    // These fail only for a signal that does not exist.
    let _ = SigSet::from(START).wait();
    let _ = SigSet::all().thread_unblock();

    let arguments: Vec<_> = arguments.collect();
    let error = Command::new(&program).args(&arguments).exec();
    // Not every C library gives a script with no `#!` line to the shell. The words stay data there.
    if error.raw_os_error() == Some(Errno::ENOEXEC as i32) {
        let mut shell = Command::new("/bin/sh");
        let _ = shell
            .args(["-c", r#"exec "$0" "$@""#])
            .arg(&program)
            .args(arguments)
            .exec();
    }
    let exit = match error.kind() {
        ErrorKind::NotFound => Exit::NotFound,
        _ => Exit::CannotRun,
    };
    Err(exit.because(format!("cannot run {program:?}: {error}")))
}
