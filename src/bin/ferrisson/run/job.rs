//! The command and its children, as a process group of their own.
//!
//! Towards them this process plays the shell: it lends them the terminal, and stops when they are stopped.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::thread;
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::signal::Signal::{SIGCONT, SIGKILL, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU};
use nix::sys::signal::{Signal, killpg};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{Pid, getpgrp};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::time::{sleep, timeout};

use super::group::Group;
use super::guard::Guard;
use super::launcher;
use super::schedule::Schedule;
use super::signals::{self, Signals};
use super::terminal::Terminal;
use super::watcher::Watcher;
use crate::failure::{Exit, Result};

/// A killed process stays in its group until someone reaps it, which in a container may be nobody.
const LONGEST_DEATH: Duration = Duration::from_secs(1);
const REAPING_PAUSE: Duration = Duration::from_millis(5);

pub struct Job {
    group: Group,
    changes: UnboundedReceiver<nix::Result<WaitStatus>>,
    watcher: Watcher,
    /// The latest that the watcher was sent.
    schedule: Schedule,
    terminal: Option<Terminal>,
    /// In a pipeline another program may need the terminal, so there the command gets it only when it asks.
    wants_terminal: bool,
    /// Whether the command has stopped, and this process is about to.
    is_suspended: bool,
}

/// What ends the supervision of a command. The numbers are exit codes.
pub enum Event {
    Exited(u8),
    Killed(u8),
    /// The lock is lost, or too close to that.
    LockEnding,
}

impl Job {
    /// The command itself begins in [`Self::supervise`].
    pub fn start(
        words: &[&OsString],
        guard: &Guard,
        watcher: Watcher,
        grace: Duration,
    ) -> Result<Self> {
        let group = launcher::spawn(words, guard.token())?;
        let (sender, changes) = unbounded_channel();
        let report = move || {
            loop {
                let change = waitpid(group.0, Some(WaitPidFlag::WUNTRACED));
                let goes_on = matches!(change, Ok(WaitStatus::Stopped(..)));
                if change != Err(Errno::EINTR) && !(sender.send(change).is_ok() && goes_on) {
                    return;
                }
            }
        };
        let reporter = thread::Builder::new().spawn(report);
        reporter.inspect_err(|_| group.signal(SIGKILL))?;
        Ok(Self {
            group,
            changes,
            watcher,
            schedule: Schedule::under(guard, group, grace),
            terminal: Terminal::open(),
            wants_terminal: io::stdin().is_terminal() && io::stdout().is_terminal(),
            is_suspended: false,
        })
    }

    /// Runs the command, passes on signals, and tells the watcher of each renewal.
    pub async fn supervise(&mut self, guard: &Guard, signals: &mut Signals) -> Result<Event> {
        if !self.reschedule(guard)? {
            return Ok(Event::LockEnding);
        }
        if self.wants_terminal {
            self.resume();
        }
        self.group.signal(launcher::START);
        loop {
            tokio::select! {
                biased;
                _ = guard.lost() => return Ok(Event::LockEnding),
                Some(change) = self.changes.recv() => match change {
                    _ if self.watcher.is_ending() => return Ok(Event::LockEnding),
                    Ok(WaitStatus::Stopped(_, signal)) => self.follow_stop(signal),
                    Ok(WaitStatus::Exited(_, code)) => return Ok(Event::Exited(code as u8)),
                    Ok(WaitStatus::Signaled(_, signal, _)) => {
                        return Ok(Event::Killed(128 + signal as u8));
                    }
                    other => {
                        let problem = format!("the command ended with no known status: {other:?}");
                        return Err(Exit::Other.because(problem));
                    }
                },
                signal = signals.next() => self.pass_on(signal, guard),
                () = sleep(self.schedule.next_look()) => {}
            }
            if !self.reschedule(guard)? {
                return Ok(Event::LockEnding);
            }
        }
    }

    /// False if it is time to end the command.
    fn reschedule(&mut self, guard: &Guard) -> Result<bool> {
        let schedule = Schedule::under(guard, self.group, self.schedule.grace);
        // After a removal the former schedule stands, so that the command still gets its SIGTERM.
        if !guard.is_held() {
            return Ok(false);
        }
        self.schedule = schedule;
        self.watcher.send(schedule)?;
        Ok(!schedule.is_due() && !self.watcher.is_ending())
    }

    fn pass_on(&mut self, signal: Signal, guard: &Guard) {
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
            _ => self.group.signal(signal),
        }
    }

    fn follow_stop(&mut self, signal: Signal) {
        let Some(terminal) = &self.terminal else {
            return;
        };
        let had_terminal = terminal.take_back(self.group.0);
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
            self.group.signal(SIGSTOP);
            // The whole group, since the shell may be waiting for a script around this process.
            let _ = killpg(getpgrp(), SIGTSTP);
        }
    }

    fn resume(&mut self) {
        if let Some(terminal) = self.terminal.as_ref().filter(|_| self.wants_terminal) {
            terminal.lend(self.group.0);
        }
        self.is_suspended = false;
        self.group.signal(SIGCONT);
    }

    /// Waits for the rest of the group, for `limit` at most, and while the lock lasts.
    pub async fn let_children_finish(&mut self, guard: &Guard, limit: Duration) {
        let finished = async {
            while self.group_remains() && self.reschedule(guard).unwrap_or(false) {
                sleep(REAPING_PAUSE).await;
            }
        };
        let _ = timeout(limit, finished).await;
    }

    /// Ends every process of the group, after `grace` or on schedule, whichever is sooner.
    pub async fn end(&mut self, grace: Duration) {
        if self.group_remains() {
            self.schedule.begin_ending(grace);
            // SIGTERM is left to the watcher, so that it comes once. Both send SIGKILL, since either may be stopped.
            if self.watcher.send(self.schedule).is_err() && !self.schedule.time_to_kill().is_zero()
            {
                self.group.terminate();
            }
            if !self
                .is_gone_by(|| self.schedule.time_to_kill().is_zero())
                .await
            {
                self.group.signal(SIGKILL);
                let _ = timeout(LONGEST_DEATH, self.is_gone_by(|| false)).await;
            }
        }
        self.watcher.dismiss();
        if let Some(terminal) = &self.terminal {
            terminal.take_back(self.group.0);
        }
    }

    async fn is_gone_by(&self, is_time: impl Fn() -> bool) -> bool {
        while self.group_remains() {
            if is_time() {
                return false;
            }
            sleep(REAPING_PAUSE).await;
        }
        true
    }

    pub fn group_remains(&self) -> bool {
        // The first process of a container inherits the orphans.
        let members = Pid::from_raw(-self.group.0.as_raw());
        let _ = waitpid(members, Some(WaitPidFlag::WNOHANG));
        self.group.exists()
    }
}
