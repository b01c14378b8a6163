//! `run`: a command under a lock.

mod acquire;
#[path = "../../../runtime/boot_clock.rs"]
mod boot_clock;
mod group;
mod guard;
mod job;
mod launcher;
mod options;
mod schedule;
mod signals;
mod subprocess;
mod terminal;
mod watcher;

use std::env;
use std::time::Duration;

use acquire::{Grant, acquire};
use clap::ArgMatches;
use ferrisson::{Error, LossReason};
use guard::Guard;
use job::{Event, Job};
use options::Options;
pub use options::command;
use signals::Signals;
pub use signals::with_signals_blocked;
use tokio::time::{sleep, timeout};
use watcher::Watcher;

use crate::failure::{Exit, Result};
use crate::output;
use crate::servers::Servers;

/// The grace of a command whose lock another may have already.
const GRACE_WITHOUT_LOCK: Duration = Duration::from_millis(200);
/// Lets the client free a hold whose delay has just ended. One that it leaves behind lasts as long as its session.
const TIME_TO_FREE: Duration = Duration::from_millis(500);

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
    let options = Options::of(arguments)?;
    if let Some(timeout) = options.watchdog {
        servers = servers.configured(|config| config.lock_watchdog_timeout(timeout));
    }
    let mut signals = Signals::intercept()?;
    crate::runtime()?.block_on(async {
        signals::keep_exit_statuses()?;
        let watcher = Watcher::start()?;
        let (client, grant) = acquire(&servers, &options, &mut signals).await?;
        let outcome = run_under(&grant.guard, watcher, &options, &mut signals).await;
        let release = release(grant, options.hold_at_least);
        let outcome = match outcome {
            Ok(code) => (signals.interrupt(release).await.unwrap_or(Ok(()))).map(|()| code),
            Err(failure) => {
                // The servers may be away, so this only begins the release. The shutdown waits for it briefly.
                let _ = timeout(Duration::ZERO, release).await;
                Err(failure)
            }
        };
        client.shutdown().await;
        outcome
    })
}

/// Returns once the command's group is gone.
async fn run_under(
    guard: &Guard,
    watcher: Watcher,
    options: &Options<'_>,
    signals: &mut Signals,
) -> Result<u8> {
    let grace = options.kill_after;
    let mut job = Job::start(&options.words, guard, watcher, grace)?;
    match job.supervise(guard, signals).await {
        Ok(Event::Exited(code)) => {
            // Such as the `tee` of a process substitution, which has yet to write its last lines.
            let _ = signals
                .interrupt(job.let_children_finish(guard, grace))
                .await;
            if job.group_remains() {
                output::complain(
                    "warning: ending the processes that the command has left running; start them with `setsid` if they should outlive the lock",
                );
            }
            job.end(grace).await;
            Ok(code)
        }
        // It had no chance to end its children.
        Ok(Event::Killed(code)) => {
            job.end(grace).await;
            Ok(code)
        }
        Ok(Event::LockEnding) => {
            let longest = if guard.is_held() {
                grace
            } else {
                GRACE_WITHOUT_LOCK
            };
            job.end(longest).await;
            let reason = reason_for_loss(guard, options.lease.is_some()).await;
            Err(Exit::Lost.because(format!("{} was lost: {reason}", options.subject())))
        }
        Err(failure) => {
            job.end(grace).await;
            Err(failure)
        }
    }
}

/// Leaves the rest of `hold_at_least` to the servers. It fails only if the lock was lost.
async fn release(grant: Grant, hold_at_least: Duration) -> Result<()> {
    let rest = || hold_at_least.saturating_sub(grant.time.elapsed());
    match grant.guard.release_after(rest()).await {
        Ok(()) => {}
        Err(error @ Error::Lost { .. }) => return Err(error.into()),
        // ZooKeeper keeps a lock that long only for a client that runs.
        Err(error @ Error::Unsupported { .. }) => {
            output::complain(format_args!(
                "warning: staying until --hold-at-least is over: {error}"
            ));
            sleep(rest() + TIME_TO_FREE).await;
        }
        // The work was done under the lock, which will expire.
        Err(error) => output::complain(error),
    }
    Ok(())
}

/// The command was ended ahead of the loss. Only the end of its validity shows whether a lease has run its course.
async fn reason_for_loss(guard: &Guard, is_leased: bool) -> LossReason {
    let validity = guard.validity().filter(|_| is_leased);
    let patience = validity.map_or(Duration::ZERO, |it| it.remaining + schedule::POLL);
    let reason = timeout(patience, guard.lost()).await;
    reason.unwrap_or(LossReason::Unconfirmed)
}
