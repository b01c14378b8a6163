//! Giving up levels: a lower count, a release, or a hand-over to the next local waiter.

mod job;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use smallvec::SmallVec;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};

use crate::backend::HoldId;
use crate::engine::held::hold_ref::HoldRef;
use crate::engine::held::renewal::{Write, confirm};
use crate::engine::limits;
use crate::engine::release::job::ReleaseJob;
use crate::engine::scope::Caller;
use crate::engine::shutdown::InFlight;
use crate::engine::slot::{Slot, Step, Via};
use crate::error::{Error, Result};
use crate::failure::Failure;
use crate::runtime::insist;

#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum ReleaseMode {
    /// The caller waits through an outage.
    Patient,
    /// The caller waits for one attempt.
    Brief,
    /// Like `Patient`, but the lock stays closed for this long.
    CoolDown(Duration),
}

/// The releasing side of a call. Whoever waits, a release is retried for as long as it can matter.
pub(crate) struct PendingRelease {
    pub mode: ReleaseMode,
    pub caller: Option<oneshot::Sender<Result<()>>>,
}

/// The caller's side.
pub(crate) struct ReleaseOutcome {
    slot: Arc<Slot>,
    outcome: oneshot::Receiver<Result<()>>,
}

impl ReleaseOutcome {
    pub async fn wait(self) -> Result<()> {
        self.outcome
            .await
            .unwrap_or_else(|_| Err(Error::closed(&self.slot)))
    }

    /// Waits for each, and reports a loss before any other error.
    pub fn of_all(outcomes: SmallVec<[Result<Self>; 1]>) -> BoxFuture<'static, Result<()>> {
        Box::pin(async move {
            let mut worst = Ok(());
            for outcome in outcomes {
                let outcome = match outcome {
                    Ok(outcome) => outcome.wait().await,
                    Err(error) => Err(error),
                };
                if worst.is_ok() || matches!(outcome, Err(Error::Lost { .. })) {
                    worst = outcome;
                }
            }
            worst
        })
    }
}

impl PendingRelease {
    pub fn attended(slot: &Arc<Slot>, mode: ReleaseMode) -> (Self, ReleaseOutcome) {
        let (caller, outcome) = oneshot::channel();
        let (caller, slot) = (Some(caller), slot.clone());
        (Self { mode, caller }, ReleaseOutcome { slot, outcome })
    }

    pub fn unattended() -> Self {
        Self {
            mode: ReleaseMode::Brief,
            caller: None,
        }
    }

    fn via(&self) -> Via {
        if self.caller.is_some() {
            Via::Caller
        } else {
            Via::Background
        }
    }

    /// Only the first report is heard.
    pub fn report(&mut self, outcome: Result<()>) {
        if let Some(caller) = self.caller.take() {
            let _ = caller.send(outcome);
        }
    }

    /// Lets the caller go unless it waits through an outage, until `patience` at most.
    pub fn failed(&mut self, slot: &Slot, failure: &Failure, patience: Instant) {
        if self.mode == ReleaseMode::Brief || slot.engine.background.now() >= patience {
            self.report(Err(failure.to_error(slot)));
        }
    }
}

/// Counts releases, so that an attempt can wait for those before it instead of finding the lock busy.
#[derive(Default)]
pub(crate) struct Releases {
    begun: u64,
    /// Those whose first try has ended.
    pub tried: u64,
}

impl Releases {
    pub fn under_way(&self) -> bool {
        self.tried < self.begun
    }
}

/// A release that a whole family waits for, until this is dropped.
pub(crate) struct FirstTry(Arc<Slot>);

impl Drop for FirstTry {
    fn drop(&mut self) {
        let root = self.0.root();
        root.releases(|releases| releases.tried += 1);
        root.changed.notify_waiters();
    }
}

impl Slot {
    /// Only for a root.
    fn releases<T>(&self, change: impl FnOnce(&mut Releases) -> T) -> T {
        match &self.family {
            Some(family) => change(&mut family.releases.lock()),
            None => self.peek(|state| change(&mut state.releases)),
        }
    }

    /// `None` for a slot that has no family.
    pub fn count_release(self: &Arc<Self>) -> Option<FirstTry> {
        self.root().family.as_ref()?.releases.lock().begun += 1;
        Some(FirstTry(self.clone()))
    }

    /// Waits until the releases that have begun, such as those of dropped guards, have been tried.
    pub async fn after_releases(&self) {
        let root = self.root();
        let Some(begun) = root.releases(|it| it.under_way().then_some(it.begun)) else {
            return;
        };
        let tried = root.when(|| root.releases(|it| it.tried >= begun) || self.engine.is_closing());
        // A release may be stuck on a runtime that is blocked, and the caller has a deadline to keep.
        let _ = Box::pin(timeout(self.engine.timing.response_timeout / 2, tried)).await;
    }

    pub async fn prepare_query(&self) -> Result<()> {
        self.after_releases().await;
        limits::check_open(self)
    }
}

impl Step<'_> {
    /// Releases the caller's latest plain level.
    pub fn unlock(&mut self, caller: &Caller, pending_release: PendingRelease) -> Result<()> {
        let released = self.state.hold_state.as_mut().is_some_and(|hold_state| {
            let latest = hold_state.latest_plain(caller.owner);
            latest.is_some_and(|serial| hold_state.remove(|level| level.serial == serial))
        });
        let outcome = if released {
            self.settle(pending_release);
            Ok(())
        } else if let Some(reason) = self.unlock_lost_hold(caller.owner) {
            Err(self.slot.lost_error(reason))
        } else if self.engine.is_closing() {
            Err(Error::closed(self.slot))
        } else {
            Err(Error::NotHeld {
                name: self.slot.name.to_string(),
            })
        };
        self.entrust_to_scope(caller);
        outcome
    }

    /// Tells the backend that levels have been removed from the hold.
    pub fn settle(&mut self, pending_release: PendingRelease) {
        self.changed = true;
        let Some(hold_state) = &self.state.hold_state else {
            return;
        };
        let outage_until = self.now + self.engine.timing.outage_timeout;
        let (hold, ttl) = (HoldRef::new(self.slot, hold_state), hold_state.longest_ttl);
        if !hold_state.levels.is_empty() {
            return self.start(pending_release.via(), move |slot| {
                recount(slot, hold, pending_release, outage_until)
            });
        }
        let mut job = ReleaseJob::new(hold.receipt.id, ttl, self.now, pending_release);
        job.holder = Some((hold.receipt, hold_state.valid_until));
        job.patience = outage_until.min(hold_state.valid_until);
        self.state.hold_state = None;

        let queue = &mut self.state.queue;
        let hands_over = self.slot.abilities().hands_over
            && !matches!(job.pending_release.mode, ReleaseMode::CoolDown(_))
            && queue.turns.may_hand_over(self.now)
            && !self.engine.is_closing();
        let first = if hands_over {
            queue.serve_first()
        } else {
            None
        };
        let successor = first.map(|(ticket, it)| (ticket, it.claim(self.slot, self.now)));
        self.begin_release(&mut job);
        match successor {
            Some((ticket, claim)) => self.start(job.pending_release.via(), move |slot| {
                job.hand_over(slot, ticket, claim)
            }),
            None => self.start(job.pending_release.via(), |slot| job.release(slot)),
        }
    }

    /// Releases an id that nobody holds, but that the backend may keep for `ttl`.
    pub fn undo(&mut self, id: HoldId, ttl: Duration) {
        let mut job = ReleaseJob::new(id, ttl, self.now, PendingRelease::unattended());
        self.begin_release(&mut job);
        self.start(Via::Background, |slot| job.release(slot));
    }

    fn begin_release(&mut self, job: &mut ReleaseJob) {
        self.state.releases.begun += 1;
        job.in_family = self.slot.count_release();
    }
}

async fn recount(
    slot: InFlight,
    hold: HoldRef,
    mut pending_release: PendingRelease,
    patience: Instant,
) {
    let write = Write {
        count: true,
        ..Write::CHECK
    };
    let go_on = |failure: &Failure| {
        pending_release.failed(&slot, failure, patience);
        true
    };
    let written = insist(
        &slot.engine.background,
        patience,
        || confirm(&hold, write),
        go_on,
    )
    .await;
    pending_release.report(
        hold.ensure_not_lost()
            .and(written.map_err(|failure| failure.to_error(&*slot))),
    );
}
