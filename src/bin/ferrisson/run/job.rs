//! The command and its children, as a process group of their own.
//!
//! Towards them this process plays the shell: it lends them the terminal, and stops when they are stopped.

use std::ffi::{CString, OsString};
use std::io::{self, IsTerminal};
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;
use std::{env, thread};

use ferrisson::{LockGuard, LossReason};
use nix::errno::Errno;
use nix::spawn::{PosixSpawnAttr, PosixSpawnFileActions, PosixSpawnFlags, posix_spawnp};
use nix::sys::signal::Signal::{
    SIGCONT, SIGKILL, SIGPIPE, SIGSTOP, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU,
};
use nix::sys::signal::{SigSet, Signal, killpg};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{Pid, getpgrp};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::time::{sleep, timeout};

use super::signals::{self, Signals};
use super::terminal::Terminal;
use crate::failure::{Exit, Result};

const TOKEN_VARIABLE: &str = "FERRISSON_TOKEN";
/// A killed process stays in its group until someone reaps it, which in a container may be nobody.
const LONGEST_DEATH: Duration = Duration::from_secs(1);

pub struct Job {
    /// Also the command's process id.
    group: Pid,
    changes: UnboundedReceiver<nix::Result<WaitStatus>>,
    terminal: Option<Terminal>,
    /// In a pipeline another program may need the terminal, so there the command gets it only when it asks.
    wants_terminal: bool,
    /// Whether the command has stopped, and this process is about to.
    is_suspended: bool,
}

impl Job {
    pub fn start(words: &[&OsString], token: Option<u64>) -> Result<Self> {
        let group = spawn(words, token).map_err(|error| {
            let exit = match error.kind() {
                io::ErrorKind::NotFound => Exit::NotFound,
                _ => Exit::CannotRun,
            };
            exit.because(format!("cannot run {:?}: {error}", words[0]))
        })?;
        let (sender, changes) = unbounded_channel();
        let mut job = Self {
            group,
            changes,
            terminal: Terminal::open(),
            wants_terminal: io::stdin().is_terminal() && io::stdout().is_terminal(),
            is_suspended: false,
        };
        if job.wants_terminal {
            job.resume();
        }
        let report = move || {
            loop {
                let change = waitpid(group, Some(WaitPidFlag::WUNTRACED));
                let goes_on = matches!(change, Ok(WaitStatus::Stopped(..)));
                if change != Err(Errno::EINTR) && !(sender.send(change).is_ok() && goes_on) {
                    return;
                }
            }
        };
        let watcher = thread::Builder::new().spawn(report);
        watcher.inspect_err(|_| job.signal(SIGKILL))?;
        Ok(job)
    }

    /// Passes on signals until the command has ended, and gives its exit code, unless the lock is lost first.
    pub async fn supervise(
        &mut self,
        guard: &LockGuard,
        signals: &mut Signals,
    ) -> std::result::Result<Result<u8>, LossReason> {
        let code = loop {
            tokio::select! {
                biased;
                reason = guard.lost() => return Err(reason),
                Some(change) = self.changes.recv() => match change {
                    Ok(WaitStatus::Stopped(_, signal)) => self.follow_stop(signal),
                    Ok(WaitStatus::Exited(_, code)) => break Ok(code as u8),
                    Ok(WaitStatus::Signaled(_, signal, _)) => break Ok(128 + signal as u8),
                    other => {
                        let problem = format!("the command ended with no known status: {other:?}");
                        break Err(Exit::Other.because(problem));
                    }
                },
                signal = signals.next() => self.pass_on(signal, guard),
            }
        };
        self.take_terminal_back();
        Ok(code)
    }

    fn pass_on(&mut self, signal: Signal, guard: &LockGuard) {
        match signal {
            SIGTSTP if self.is_suspended => {
                signals::submit_to(SIGTSTP);
                // With no shell above it, a process is not stopped, and no SIGCONT comes.
                if self.terminal.as_ref().is_some_and(Terminal::is_ours) {
                    self.pass_on(SIGCONT, guard);
                }
            }
            // Nothing was renewed during a stop. If that lost the lock, the command must not go on.
            SIGCONT if !guard.is_held() => {}
            SIGCONT => self.resume(),
            _ => self.signal(signal),
        }
    }

    fn follow_stop(&mut self, signal: Signal) {
        let Some(terminal) = &self.terminal else {
            return;
        };
        let had_terminal = terminal.take_back(self.group);
        if matches!(signal, SIGTTIN | SIGTTOU) {
            self.wants_terminal = true;
            if terminal.is_ours() {
                return self.resume();
            }
        }
        // Whoever froze a command from outside will thaw only that command.
        if signal != SIGSTOP || had_terminal {
            self.is_suspended = true;
            // None of its children may work on while the lock is not renewed.
            self.signal(SIGSTOP);
            // The whole group, since the shell may be waiting for a script around this process.
            let _ = killpg(getpgrp(), SIGTSTP);
        }
    }

    fn resume(&mut self) {
        if let Some(terminal) = self.terminal.as_ref().filter(|_| self.wants_terminal) {
            terminal.lend(self.group);
        }
        self.is_suspended = false;
        self.signal(SIGCONT);
    }

    /// Ends every process of the group.
    pub async fn end(&self, grace: Duration) {
        self.signal(SIGTERM);
        self.signal(SIGCONT);
        if timeout(grace, self.until_gone()).await.is_err() {
            self.signal(SIGKILL);
            let _ = timeout(LONGEST_DEATH, self.until_gone()).await;
        }
        self.take_terminal_back();
    }

    async fn until_gone(&self) {
        while killpg(self.group, None) != Err(Errno::ESRCH) {
            // The first process of a container inherits the orphans.
            let _ = waitpid(
                Pid::from_raw(-self.group.as_raw()),
                Some(WaitPidFlag::WNOHANG),
            );
            sleep(Duration::from_millis(5)).await;
        }
    }

    fn take_terminal_back(&self) {
        if let Some(terminal) = &self.terminal {
            terminal.take_back(self.group);
        }
    }

    /// It fails if the group has ended, or belongs to another user.
    fn signal(&self, signal: Signal) {
        let _ = killpg(self.group, signal);
    }
}

/// The standard library's `Command` would leave the child with this process's blocked signals.
fn spawn(words: &[&OsString], token: Option<u64>) -> io::Result<Pid> {
    let words = words.iter().map(|word| CString::new(word.as_bytes()));
    let words = words.collect::<std::result::Result<Vec<_>, _>>()?;
    let token = token.map(|token| (TOKEN_VARIABLE.into(), token.to_string().into()));
    let inherited = env::vars_os().filter(|(name, _)| token.is_none() || name != TOKEN_VARIABLE);
    let environment = (inherited.chain(token.clone()))
        .map(|(name, value)| CString::new([name.as_bytes(), b"=", value.as_bytes()].concat()))
        .collect::<std::result::Result<Vec<_>, _>>()?;

    let mut attributes = PosixSpawnAttr::init()?;
    attributes.set_pgroup(Pid::from_raw(0))?;
    attributes.set_sigmask(&SigSet::empty())?;
    // Rust programs ignore it.
    attributes.set_sigdefault(&SIGPIPE.into())?;
    attributes.set_flags(
        PosixSpawnFlags::POSIX_SPAWN_SETPGROUP
            | PosixSpawnFlags::POSIX_SPAWN_SETSIGMASK
            | PosixSpawnFlags::POSIX_SPAWN_SETSIGDEF,
    )?;
    let files = PosixSpawnFileActions::init()?;
    Ok(posix_spawnp(
        &words[0],
        &files,
        &attributes,
        &words,
        &environment,
    )?)
}
