//! A second process, which ends the command on schedule even if this one is killed or stopped.
//!
//! The two share a socket. Schedules go to the watcher, and it sends back `READY`, and later perhaps `ENDING`.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::Duration;

use nix::sys::signal::Signal::SIGKILL;

use super::schedule::{POLL, Schedule};
use super::subprocess;
use crate::failure::{Exit, Result};

pub const ROLE: &str = "--internal-watch";

/// Not the program's name, so that `pkill ferrisson` and `killall ferrisson` spare it.
const NAME: &str = "lock-watcher";
const READY: u8 = b'r';
/// Sent before the first signal, so it is there to be read by the time that the command has ended.
const ENDING: u8 = b'e';
const LONGEST_START: Duration = Duration::from_secs(10);

/// Dropping it ends the command, as the death of this process does.
pub struct Watcher {
    process: Child,
    socket: UnixStream,
    is_ending: bool,
}

impl Watcher {
    /// Returns once it runs.
    pub fn start() -> Result<Self> {
        let start = || -> io::Result<Self> {
            let mut watcher = Self::spawn(&[])?;
            watcher.socket.set_nonblocking(false)?;
            watcher.socket.set_read_timeout(Some(LONGEST_START))?;
            watcher.socket.read_exact(&mut [READY])?;
            watcher.socket.set_nonblocking(true)?;
            Ok(watcher)
        };
        start().map_err(|error| Exit::Other.because(format!("cannot start {NAME}: {error}")))
    }

    /// `first` is sent beforehand, so that the watcher has it whenever this process dies.
    fn spawn(first: &[u8]) -> io::Result<Self> {
        let (mut socket, theirs) = UnixStream::pair()?;
        socket.write_all(first)?;
        socket.set_nonblocking(true)?;
        let process = subprocess::spawn(ROLE, |command| {
            let command = command.arg0(NAME).stdin(OwnedFd::from(theirs));
            command.stdout(Stdio::null()).stderr(Stdio::null())
        })?;
        Ok(Self {
            process,
            socket,
            is_ending: false,
        })
    }

    /// Replaces a watcher that has died or no longer reads, unless it has begun to end the command.
    pub fn send(&mut self, schedule: Schedule) -> Result<()> {
        let bytes = schedule.to_bytes();
        if self.socket.write_all(&bytes).is_ok() || self.is_ending() {
            return Ok(());
        }
        self.dismiss();
        let failure = |error| Exit::Other.because(format!("cannot replace {NAME}: {error}"));
        *self = Self::spawn(&bytes).map_err(failure)?;
        Ok(())
    }

    /// Whether it has begun to end the command.
    pub fn is_ending(&mut self) -> bool {
        let mut said = Vec::new();
        let _ = self.socket.read_to_end(&mut said);
        self.is_ending |= said.contains(&ENDING);
        self.is_ending
    }

    /// Leaves the command's group alone.
    pub fn dismiss(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// The watcher's process.
pub fn main() -> Result<u8> {
    #[cfg(target_os = "linux")]
    if let Ok(name) = std::ffi::CString::new(NAME) {
        let _ = nix::sys::prctl::set_name(&name);
    }
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    // `ferrisson` may have died since it sent a schedule, which then still counts.
    let _ = socket.write_all(&[READY]);
    socket.set_nonblocking(false)?;
    let mut first = [0; Schedule::BYTES];
    socket.read_exact(&mut first)?;
    socket.set_nonblocking(true)?;
    let mut schedule = Schedule::from_bytes(&first);
    let mut inbox = Inbox {
        socket,
        unread: Vec::new(),
        is_closed: false,
    };

    loop {
        schedule = inbox.latest().unwrap_or(schedule);
        if inbox.is_closed || schedule.is_due() {
            break;
        }
        sleep(schedule.next_look());
    }
    // The id of a group that has ended may be given to another, so it is not used from then on.
    let group = schedule.group;
    if !group.exists() {
        return Ok(0);
    }
    let _ = inbox.socket.write_all(&[ENDING]);
    schedule.begin_ending(schedule.grace);
    if !schedule.time_to_kill().is_zero() {
        group.terminate();
    }
    while group.exists() {
        if let Some(later) = inbox.latest() {
            schedule.kill_at = schedule.kill_at.min(later.kill_at);
        }
        if schedule.time_to_kill().is_zero() {
            group.signal(SIGKILL);
            break;
        }
        sleep(schedule.time_to_kill().min(POLL));
    }
    Ok(0)
}

struct Inbox {
    socket: UnixStream,
    unread: Vec<u8>,
    is_closed: bool,
}

impl Inbox {
    /// The last of the schedules that have arrived since the previous call.
    fn latest(&mut self) -> Option<Schedule> {
        let outcome = self.socket.read_to_end(&mut self.unread);
        self.is_closed = !outcome.is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
        let (schedules, partial) = self.unread.as_chunks();
        let latest = schedules.last().map(Schedule::from_bytes);
        self.unread = partial.to_vec();
        latest
    }
}
