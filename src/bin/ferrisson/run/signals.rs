//! Signals as events.
//!
//! They are blocked and waited for, not handled. So what this process was told to ignore, as by `nohup`, is
//! still ignored, by the command too.

use std::{io, thread};

use nix::sys::signal::Signal::{
    SIGALRM, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU, SIGUSR1,
    SIGUSR2, SIGWINCH,
};
use nix::sys::signal::{SigSet, SigmaskHow, Signal, raise};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

const AWAITED: [Signal; 10] = [
    SIGALRM, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2, SIGWINCH,
];

pub struct Signals(UnboundedReceiver<Signal>);

impl Signals {
    /// Any earlier thread must have them blocked. Later ones inherit that.
    pub fn intercept() -> io::Result<Self> {
        let awaited = SigSet::from_iter(AWAITED);
        // Those two would stop the renewals while the command has the terminal, and runs on.
        (awaited | SIGTTIN | SIGTTOU).thread_block()?;
        let (sender, receiver) = unbounded_channel();
        thread::Builder::new().spawn(move || {
            while awaited
                .wait()
                .is_ok_and(|signal| sender.send(signal).is_ok())
            {}
        })?;
        Ok(Self(receiver))
    }

    pub async fn next(&mut self) -> Signal {
        match self.0.recv().await {
            Some(signal) => signal,
            None => std::future::pending().await,
        }
    }

    /// Gives up `work` at a signal that ends or stops a process.
    pub async fn interrupt<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Signal> {
        let interruption = async {
            loop {
                match self.next().await {
                    SIGCONT | SIGWINCH => {}
                    signal => return signal,
                }
            }
        };
        tokio::select! {
            // First the work: an unlock is carried out only if it has been polled.
            biased;
            value = work => Ok(value),
            signal = interruption => Err(signal),
        }
    }
}

/// While `SIGCHLD` is ignored, as a parent may have left it, the system discards a child's status. Any handler
/// ends that, and tokio's stays for good. It needs a runtime.
pub fn keep_exit_statuses() -> io::Result<()> {
    signal(SignalKind::child()).map(drop)
}

/// Lets a signal do to this process what it would have done. Returns if that leaves it running, or once it
/// is continued.
pub fn submit_to(signal: Signal) {
    let only = SigSet::from(signal);
    // These fail only for a signal that does not exist.
    let _ = raise(signal);
    let _ = only.thread_unblock();
    let _ = only.thread_block();
}

/// A thread or a process that `work` starts inherits that, and so is sent no signal but `SIGKILL` and `SIGSTOP`.
pub fn with_signals_blocked<T>(work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let former = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let outcome = work();
    former.thread_set_mask()?;
    outcome
}
