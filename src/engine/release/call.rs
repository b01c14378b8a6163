//! The caller's side of a release.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use smallvec::SmallVec;
use tokio::sync::oneshot;

use crate::engine::lock_slot::{HoldRef, LevelHandle, Live, LockSlot};
use crate::engine::state::lock_action::{ReleaseMode, Releaser};
use crate::error::{Error, Result};

pub(crate) struct ReleaseOutcome {
    slot: Arc<LockSlot>,
    outcome: oneshot::Receiver<Result<()>>,
}

impl ReleaseOutcome {
    pub fn new(slot: &Arc<LockSlot>, mode: ReleaseMode) -> (Releaser<Live>, Self) {
        let (caller, outcome) = oneshot::channel();
        let (caller, slot) = (Some(caller), slot.clone());
        (Releaser { mode, caller }, Self { slot, outcome })
    }

    pub async fn wait(self) -> Result<()> {
        (self.outcome.await).unwrap_or_else(|_| Err(Error::closed(&self.slot)))
    }

    /// Waits for each, and reports a loss before any other error.
    pub fn of_all(outcomes: SmallVec<[Result<Self>; 1]>) -> BoxFuture<'static, Result<()>> {
        Box::pin(async move {
            let mut worst = Ok(());
            for outcome in outcomes {
                let outcome = async { outcome?.wait().await }.await;
                if worst.is_ok() || matches!(outcome, Err(Error::Lost { .. })) {
                    worst = outcome;
                }
            }
            worst
        })
    }
}

/// What one acquisition of a lock owns: a level in each of its members.
#[derive(Default)]
pub(crate) struct Levels(pub SmallVec<[LevelHandle; 1]>);

impl Levels {
    pub fn hold_refs(&self) -> impl Iterator<Item = &HoldRef> {
        self.0.iter().map(|level| &level.hold)
    }

    pub fn detach(self) {
        self.0.into_iter().for_each(LevelHandle::detach);
    }

    /// The releases are under way when this returns.
    pub fn release(&mut self, mode: ReleaseMode) -> BoxFuture<'static, Result<()>> {
        let outcomes = self.0.iter_mut().map(|level| {
            let (releaser, outcome) = ReleaseOutcome::new(&level.hold.slot, mode);
            level.release_by(releaser);
            Ok(outcome)
        });
        ReleaseOutcome::of_all(outcomes.collect())
    }
}
