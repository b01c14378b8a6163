//! Work that reports a lost lock, jobs, duplicate guards and elections.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Duration;

use super::executor::{wait, wait_within};
use super::{Client, RLock};
use crate::{Completed, LossReason, Result};

impl RLock {
    /// Like [`with_lock`](Self::with_lock), but the value comes back also if the lock was lost. See [`crate::RLock::run_to_end`].
    pub fn run_to_end<T>(&self, work: impl FnOnce() -> T) -> Result<Completed<T>> {
        self.lock()?;
        Ok(self.complete(work))
    }

    /// See [`crate::RLock::try_run_to_end`].
    pub fn try_run_to_end<T>(
        &self,
        wait: Duration,
        lease: Option<Duration>,
        work: impl FnOnce() -> T,
    ) -> Result<Option<Completed<T>>> {
        Ok(self.enter(wait, lease)?.then(|| self.complete(work)))
    }

    /// See [`crate::RLock::try_run_job`].
    pub fn try_run_job<T>(
        &self,
        at_least: Duration,
        at_most: Duration,
        job: impl FnOnce() -> T,
    ) -> Result<Option<Completed<T>>> {
        let Some(started) = wait(self.0.start_job(at_least, at_most))? else {
            return Ok(None);
        };
        let outcome = catch_unwind(AssertUnwindSafe(job));
        let lost = wait(started.finish(())).lost;
        Ok(Some(Completed {
            value: outcome.unwrap_or_else(|panic| resume_unwind(panic)),
            lost,
        }))
    }

    /// For a lock that has just been entered.
    fn complete<T>(&self, work: impl FnOnce() -> T) -> Completed<T> {
        // The work may take the lock anew after a loss, so only the hold of its start can tell.
        let hold = self.current_hold();
        let outcome = catch_unwind(AssertUnwindSafe(work));
        let held = hold.map(|it| it.ensure_not_lost());
        let released = self.unlock();
        let held = held.unwrap_or_else(|| released.clone());
        Completed::new(
            outcome.unwrap_or_else(|panic| resume_unwind(panic)),
            held,
            released,
        )
    }
}

/// The blocking [`crate::DuplicateGuard`].
#[derive(Clone, Debug)]
pub struct DuplicateGuard(crate::DuplicateGuard);

/// The blocking [`crate::Mark`].
#[derive(Debug)]
pub struct Mark(crate::Mark);

forward!(DuplicateGuard {
    fn try_mark(ttl: Duration) -> Option<Mark>, |it| it.map(Mark);
});

impl DuplicateGuard {
    /// See [`crate::DuplicateGuard::try_run`].
    pub fn try_run<T, E>(
        &self,
        ttl: Duration,
        work: impl FnOnce() -> Result<T, E>,
    ) -> Result<Option<Result<T, E>>> {
        Ok((self.try_mark(ttl)?)
            .map(|mark| work().inspect_err(|_| wait(mark.0.give_back_or_log()))))
    }
}

impl Mark {
    /// Blocks on [`crate::Mark::give_back`].
    pub fn give_back(self) -> Result<bool> {
        wait(self.0.give_back())
    }
}

/// The blocking [`crate::LeaderElection`].
#[derive(Clone, Debug)]
pub struct LeaderElection(crate::LeaderElection);

/// The blocking [`crate::Leadership`].
#[derive(Debug)]
#[must_use = "it resigns when it is dropped"]
pub struct Leadership(crate::Leadership);

forward!(LeaderElection {
    fn campaign(id: &str) -> Leadership, Leadership;
    fn try_campaign(id: &str, wait: Duration) -> Option<Leadership>, |it| it.map(Leadership);
    fn leader() -> Option<String>;
});

delegate!(Leadership {
    fn is_leader() -> bool;
    fn token() -> Option<u64>;
});

impl Leadership {
    /// Blocks on [`crate::Leadership::lost`] for `time` at most. `None` if it still leads then.
    pub fn lost_within(&self, time: Duration) -> Option<LossReason> {
        wait_within(time, self.0.lost())
    }

    /// Blocks on [`crate::Leadership::resign`].
    pub fn resign(self) -> Result<()> {
        wait(self.0.resign())
    }
}

delegate!(Client {
    fn get_duplicate_guard(name: impl AsRef<str>) -> DuplicateGuard, DuplicateGuard;
    fn get_leader_election(name: impl AsRef<str>) -> LeaderElection, LeaderElection;
});
