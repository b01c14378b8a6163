//! Running a future under a lock, and never stopping it.

use std::mem;
use std::time::Duration;

use tokio::time::Instant;

use super::hold::Hold;
use super::rlock::{RLock, Way, granted};
use crate::engine::release::call::Levels;
use crate::engine::state::lock_action::ReleaseMode;
use crate::error::{Error, LossReason, Result};
use crate::owner::detached;
use crate::runtime::BackgroundRuntime;

/// The value of work that has run to its end under a lock.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
#[must_use = "the work's own result is in `value`"]
pub struct Completed<T> {
    /// What the work gave.
    pub value: T,
    /// How the lock was lost before the work ended, if it was. Another owner may then have been inside too.
    pub lost: Option<LossReason>,
}

impl<T> Completed<T> {
    /// Whether the lock was held from the work's start to its end.
    pub fn was_held(&self) -> bool {
        self.lost.is_none()
    }

    /// `held` is the hold's state when the work ended, and `released` the outcome of its release.
    pub(crate) fn new(value: T, held: Result<()>, released: Result<()>) -> Self {
        let reason = |outcome| match outcome {
            Err(Error::Lost { reason, .. }) => Some(reason),
            _ => None,
        };
        // Nobody can tell when it was removed. Any other loss that only the release reports came after the work.
        let lost = reason(held).or(reason(released).filter(|it| *it == LossReason::Removed));
        Self { value, lost }
    }
}

/// # Work that must not stop
///
/// Java's `lock(); try { … } finally { unlock(); }` as it really is. These are reentrant as [blocks](#blocks) are, and release
/// the lock on every exit. But a lost lock does not stop the work: its value comes with that news.
///
/// ```
/// # #[tokio::main] async fn main() -> ferrisson::Result<()> {
/// # let client = ferrisson::Client::connect("memory://").await?;
/// let done = client.get_lock("account:7").run_to_end(async { "debited and credited" }).await?;
/// assert!(done.was_held());
/// # Ok(()) }
/// ```
///
/// An [error](RLock#errors) means that the work has not begun.
impl RLock {
    /// Waits for the lock, and runs `work` to its end. Only dropping this future stops it.
    pub async fn run_to_end<F: Future>(&self, work: F) -> Result<Completed<F::Output>> {
        granted(self, self.try_run_to_end(Duration::MAX, None, work).await?)
    }

    /// Like [`run_to_end`](Self::run_to_end), but `None` if the lock stays busy for all of `wait`. With a `lease` the lock is
    /// not renewed, and the work goes on when that ends.
    pub async fn try_run_to_end<F: Future>(
        &self,
        wait: Duration,
        lease: Option<Duration>,
        work: F,
    ) -> Result<Option<Completed<F::Output>>> {
        // Declared before the scope, so that it is released last however this ends.
        let mut levels;
        let scope = self.block_scope();
        levels = match self.take(Way::Block(&scope), wait, lease).await? {
            Some(levels) => levels,
            None => return Ok(None),
        };
        let value = scope.entry().run(work).await;
        let held = Hold::of_levels(&levels).ensure_not_lost();
        scope.close().await;
        Ok(Some(Completed::new(
            value,
            held,
            levels.release(ReleaseMode::Brief).await,
        )))
    }

    /// Like [`run_to_end`](Self::run_to_end), in a tokio task of its own. Once this has been polled, the wait and the work go
    /// on even if it is dropped, as a handler is when its client hangs up. Until then it re-enters what the caller holds.
    pub async fn spawn_to_end<F>(&self, work: F) -> Result<Completed<F::Output>>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        granted(
            self,
            self.try_spawn_to_end(Duration::MAX, None, work).await?,
        )
    }

    /// Like [`try_run_to_end`](Self::try_run_to_end), in a task of its own as with [`spawn_to_end`](Self::spawn_to_end).
    pub async fn try_spawn_to_end<F>(
        &self,
        wait: Duration,
        lease: Option<Duration>,
        work: F,
    ) -> Result<Option<Completed<F::Output>>>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let lock = self.clone();
        detached(async move { lock.try_run_to_end(wait, lease, work).await }).await?
    }

    /// Runs a scheduled job on one node, as ShedLock does. `None`, at once, if another run has the lock. It never re-enters.
    ///
    /// The lock stays closed for `at_least` from the start, however the job ends, so that a node whose timer is a little late
    /// skips this turn. It opens after `at_most`, even if the job hangs or its process dies.
    pub async fn try_run_job<F: Future>(
        &self,
        at_least: Duration,
        at_most: Duration,
        job: F,
    ) -> Result<Option<Completed<F::Output>>> {
        match self.start_job(at_least, at_most).await? {
            Some(started) => Ok(Some(started.finish(job.await).await)),
            None => Ok(None),
        }
    }

    pub(crate) async fn start_job(
        &self,
        at_least: Duration,
        at_most: Duration,
    ) -> Result<Option<StartedJob>> {
        if at_least > at_most {
            let problem =
                format!("a job cannot hold it for at least {at_least:?} and at most {at_most:?}");
            return Err(Error::invalid(
                format_args!("lock {:?}", self.name()),
                problem,
            ));
        }
        let levels = self.take(Way::Guard, Duration::ZERO, Some(at_most)).await?;
        Ok(levels.zip(self.members().first()).map(|(levels, member)| {
            let clock = member.engine.background.clone();
            StartedJob {
                earliest_end: clock.now() + at_least,
                levels,
                clock,
            }
        }))
    }
}

/// Keeps the lock closed for its least time, also if it is dropped.
pub(crate) struct StartedJob {
    levels: Levels,
    earliest_end: Instant,
    clock: BackgroundRuntime,
}

impl StartedJob {
    pub async fn finish<T>(mut self, value: T) -> Completed<T> {
        let held = Hold::of_levels(&self.levels).ensure_not_lost();
        Completed::new(value, held, self.release().await)
    }

    /// The release is under way when this returns.
    fn release(&mut self) -> impl Future<Output = Result<()>> + use<> {
        let mode = match (self.earliest_end - self.clock.now()).as_millis() as u64 {
            0 => ReleaseMode::Brief,
            millis => ReleaseMode::CoolDown(Duration::from_millis(millis)),
        };
        mem::take(&mut self.levels).release(mode)
    }
}

impl Drop for StartedJob {
    fn drop(&mut self) {
        drop(self.release());
    }
}
