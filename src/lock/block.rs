//! Running a future under a lock.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use super::hold::Hold;
use super::rlock::{RLock, Way, granted};
use crate::engine::state::lock_action::ReleaseMode;
use crate::error::{Error, LossReason, Result};
use crate::owner::OpenScope;

/// # Blocks
///
/// These stop the future if the lock is lost. For work that must not stop, see [`run_to_end`](Self::run_to_end).
///
/// The future runs in an
/// [`Owner::scope`](crate::Owner::scope), so blocks are reentrant, and two that are joined in one task
/// take turns.
impl RLock {
    /// Waits for the lock, runs `future`, and releases the lock, also on a panic or a drop.
    ///
    /// # Errors
    ///
    /// If the lock is lost, the future is dropped at its current `await` and the result is
    /// [`Error::Lost`]. A future that finished in time gives its value even if the release fails, which
    /// is then retried in the background. See also [`RLock`'s errors](RLock#errors).
    pub async fn with_lock<F: Future>(&self, future: F) -> Result<F::Output> {
        granted(self, self.try_with_lock(Duration::MAX, None, future).await?)
    }

    /// Like [`with_lock`](Self::with_lock), but `None` if the lock stays busy for all of `wait`. With a
    /// `lease` the lock is not renewed, and the future is stopped when that ends.
    pub async fn try_with_lock<F: Future>(
        &self,
        wait: Duration,
        lease: Option<Duration>,
        future: F,
    ) -> Result<Option<F::Output>> {
        // Declared before the scope, so that it is released last however this ends.
        let mut levels;
        let scope = self.block_scope();
        levels = match self.take(Way::Block(&scope), wait, lease).await? {
            Some(levels) => levels,
            None => return Ok(None),
        };
        let outcome = while_held(&Hold::of_levels(&levels), scope.entry().run(future)).await;
        let value = outcome?;
        scope.close().await;
        match levels.release(ReleaseMode::Brief).await {
            // Nobody can tell when it was removed. Any other loss came after the work.
            Err(
                error @ Error::Lost {
                    reason: LossReason::Removed,
                    ..
                },
            ) => Err(error),
            _ => Ok(Some(value)),
        }
    }

    pub(super) fn block_scope(&self) -> OpenScope {
        OpenScope::new(
            self.members()
                .iter()
                .filter_map(|it| Some((it.owner?, it.key()))),
        )
    }
}

/// Polls `future` only while the hold is valid.
async fn while_held<F: Future>(hold: &Hold, future: F) -> Result<F::Output> {
    let (mut future, mut lost) = (pin!(future), hold.loss());
    poll_fn(|context| {
        hold.ensure_not_lost()?;
        if let Poll::Ready(value) = future.as_mut().poll(context) {
            return Poll::Ready(hold.ensure_not_lost().map(|()| value));
        }
        if lost.as_mut().poll(context).is_ready() {
            hold.ensure_not_lost()?;
        }
        Poll::Pending
    })
    .await
}
