//! `run`: a command under a lock.

mod job;
mod signals;
mod terminal;

use std::ffi::OsString;
use std::time::{Duration, Instant};

use clap::{Arg, ArgMatches, Command, value_parser};
use ferrisson::{Client, Error, LockGuard, RLock};
use job::Job;
use signals::Signals;

use crate::failure::{self, Exit, Result};
use crate::servers::Servers;
use crate::{duration, flag, name_argument, output, value};

pub fn command() -> Command {
    let words = Arg::new("command").value_name("COMMAND");
    let words = words.value_parser(value_parser!(OsString)).num_args(1..);
    Command::new("run")
        .about("Run a command under a lock, and end it if the lock is lost")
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
                "After a loss, the time from SIGTERM to SIGKILL",
            )
            .default_value("2s"),
            flag(
                "fenced",
                "Give the command a fencing token, in FERRISSON_TOKEN",
            ),
        ])
        .after_help(failure::EXIT_CODES)
}

/// Returns the command's exit code.
pub fn run(mut servers: Servers, arguments: &ArgMatches) -> Result<u8> {
    if let Some(&timeout) = arguments.get_one("watchdog") {
        servers = servers.configured(|config| config.lock_watchdog_timeout(timeout));
    }
    let mut signals = Signals::intercept()?;
    crate::runtime()?.block_on(async {
        let (client, guard) = acquire(&servers, arguments, &mut signals).await?;
        let outcome = run_under(guard, arguments, &mut signals).await;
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

async fn run_under(guard: LockGuard, arguments: &ArgMatches, signals: &mut Signals) -> Result<u8> {
    let words: Vec<&OsString> = arguments
        .get_many("command")
        .into_iter()
        .flatten()
        .collect();
    let mut job = Job::start(&words, guard.token())?;
    let loss = match job.supervise(&guard, signals).await {
        Err(reason) => {
            let name: &String = value(arguments, "name");
            Exit::Lost.because(format!("lock {name:?} was lost: {reason}"))
        }
        Ok(code) => match signals.interrupt(guard.unlock()).await {
            Ok(Err(error @ Error::Lost { .. })) => error.into(),
            // The work was done under the lock, which will expire.
            Ok(Err(error)) => {
                output::complain(error);
                return code;
            }
            Ok(Ok(())) | Err(_) => return code,
        },
    };
    job.end(*value(arguments, "kill-after")).await;
    Err(loss)
}
