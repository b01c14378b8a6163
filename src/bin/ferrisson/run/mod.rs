//! `run`: a command under a lock.

#[path = "../../../runtime/boot_clock.rs"]
mod boot_clock;
mod group;
mod job;
mod launcher;
mod schedule;
mod signals;
mod subprocess;
mod terminal;
mod watcher;

use std::env;
use std::ffi::OsString;
use std::time::{Duration, Instant};

use clap::{Arg, ArgMatches, Command, value_parser};
use ferrisson::{Client, Error, LockGuard, LossReason, RLock};
use job::{Event, Job};
use signals::Signals;
pub use signals::with_signals_blocked;
use tokio::time::timeout;
use watcher::Watcher;

use crate::failure::{self, Exit, Result};
use crate::servers::Servers;
use crate::{duration, flag, name_argument, output, value};

/// The grace of a command whose lock another may have already.
const GRACE_WITHOUT_LOCK: Duration = Duration::from_millis(200);

pub fn command() -> Command {
    let words = Arg::new("command").value_name("COMMAND");
    let words = words.value_parser(value_parser!(OsString)).num_args(1..);
    Command::new("run")
        .about("Run a command under a lock, and end it before the lock can pass on")
        .args([
            name_argument(),
            (words.last(true).required(true)).help("A program and its arguments, with no shell"),
            duration::option(
                "wait",
                "Give up after this time; 0 asks once [default: no limit]",
            ),
            duration::option(
                "lease",
                "Hold the lock this long at most [default: renew it]",
            ),
            duration::option(
                "watchdog",
                "How long a renewed lock outlives this process [default: 30s]",
            )
            .conflicts_with("lease"),
            duration::option(
                "kill-after",
                "The longest time from SIGTERM to SIGKILL, which comes before the lock runs out",
            )
            .default_value("2s"),
            flag(
                "fenced",
                "Give the command a fencing token, in FERRISSON_TOKEN",
            ),
        ])
        .after_help(failure::EXIT_CODES)
}

/// Does the work of a process that `run` has started, if this is one.
pub fn as_subprocess() -> Option<Result<u8>> {
    let mut arguments = env::args_os().skip(1);
    match arguments.next()?.to_str()? {
        launcher::ROLE => Some(launcher::main(arguments)),
        watcher::ROLE => Some(watcher::main()),
        _ => None,
    }
}

/// Returns the command's exit code.
pub fn run(mut servers: Servers, arguments: &ArgMatches) -> Result<u8> {
    if let Some(&timeout) = arguments.get_one("watchdog") {
        servers = servers.configured(|config| config.lock_watchdog_timeout(timeout));
    }
    let mut signals = Signals::intercept()?;
    let watcher = Watcher::start()?;
    crate::runtime()?.block_on(async {
        let (client, guard) = acquire(&servers, arguments, &mut signals).await?;
        let outcome = run_under(guard, watcher, arguments, &mut signals).await;
        client.shutdown().await;
        outcome
    })
}

/// A signal takes effect only once this process has left the queue, where it would hold up others. If the
/// process survives that, because it was only stopped or ignores the signal, it queues again.
async fn acquire(
    servers: &Servers,
    arguments: &ArgMatches,
    signals: &mut Signals,
) -> Result<(Client, LockGuard)> {
    let (name, began) = (value::<String>(arguments, "name"), Instant::now());
    let wait = arguments.get_one::<Duration>("wait");
    loop {
        let client = match signals.interrupt(servers.connect()).await {
            Ok(client) => client?,
            Err(signal) => {
                signals::submit_to(signal);
                continue;
            }
        };
        let lock = if arguments.get_flag("fenced") {
            client.get_fenced_lock(name)
        } else {
            client.get_lock(name)
        };
        let left = wait.map_or(Duration::MAX, |wait| wait.saturating_sub(began.elapsed()));
        let attempt = take(&lock, left, arguments.get_one("lease").copied());
        let outcome = match signals.interrupt(attempt).await {
            Ok(Ok(Some(guard))) => return Ok((client, guard)),
            Ok(Ok(None)) => Ok(Exit::Busy.because(format!("lock {name:?} is busy"))),
            Ok(Err(error)) => Ok(error.into()),
            Err(signal) => Err(signal),
        };
        client.shutdown().await;
        match outcome {
            Ok(failure) => return Err(failure),
            Err(signal) => signals::submit_to(signal),
        }
    }
}

async fn take(
    lock: &RLock,
    wait: Duration,
    lease: Option<Duration>,
) -> ferrisson::Result<Option<LockGuard>> {
    match lease {
        Some(lease) => lock.try_acquire_with_lease(wait, lease).await,
        None => lock.try_acquire(wait).await,
    }
}

async fn run_under(
    guard: LockGuard,
    watcher: Watcher,
    arguments: &ArgMatches,
    signals: &mut Signals,
) -> Result<u8> {
    let words: Vec<&OsString> = arguments
        .get_many("command")
        .into_iter()
        .flatten()
        .collect();
    let grace = *value(arguments, "kill-after");
    let mut job = Job::start(&words, &guard, watcher, grace)?;
    let code = match job.supervise(&guard, signals).await {
        Ok(Event::Exited(code)) => {
            // Such as the `tee` of a process substitution, which has yet to write its last lines.
            let _ = signals
                .interrupt(job.let_children_finish(&guard, grace))
                .await;
            if job.group_remains() {
                output::complain(
                    "warning: ending the processes that the command has left running; start them with `setsid` if they should outlive the lock",
                );
            }
            job.end(grace).await;
            code
        }
        // It had no chance to end its children.
        Ok(Event::Killed(code)) => {
            job.end(grace).await;
            code
        }
        Ok(Event::LockEnding) => {
            let longest = if guard.is_held() {
                grace
            } else {
                GRACE_WITHOUT_LOCK
            };
            job.end(longest).await;
            let reason = reason_for_loss(&guard, arguments.contains_id("lease")).await;
            let name: &String = value(arguments, "name");
            return Err(Exit::Lost.because(format!("lock {name:?} was lost: {reason}")));
        }
        Err(failure) => {
            job.end(grace).await;
            return Err(failure);
        }
    };
    match signals.interrupt(guard.unlock()).await {
        Ok(Err(error @ Error::Lost { .. })) => return Err(error.into()),
        // The work was done under the lock, which will expire.
        Ok(Err(error)) => output::complain(error),
        Ok(Ok(())) | Err(_) => {}
    }
    Ok(code)
}

/// The command was ended ahead of the loss. Only the end of its validity shows whether a lease has run its course.
async fn reason_for_loss(guard: &LockGuard, is_leased: bool) -> LossReason {
    let validity = guard.validity().filter(|_| is_leased);
    let patience = validity.map_or(Duration::ZERO, |it| it.remaining + schedule::POLL);
    let reason = timeout(patience, guard.lost()).await;
    reason.unwrap_or(LossReason::Unconfirmed)
}
