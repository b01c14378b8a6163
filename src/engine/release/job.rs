//! The end of one id in the backend: a release, a hand-over or a cool-down, seen through an outage.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::backend::{Attempt, Claim, HoldId, Kind, Pass, Released};
use crate::config::whole_millis;
use crate::engine::acquire::attempt::Recipient;
use crate::engine::limits::SHORTEST_LEASE;
use crate::engine::release::{FirstTry, PendingRelease, ReleaseMode};
use crate::engine::shutdown::InFlight;
use crate::engine::slot::{Deferred, Slot, Step};
use crate::engine::state::hold_state::Receipt;
use crate::engine::state::queue::Ticket;
use crate::error::{LossReason, Result};
use crate::failure::Failure;
use crate::runtime::insist;

pub(crate) struct ReleaseJob {
    id: HoldId,
    /// How long the backend may keep the id. After that there is nothing to retry for.
    ttl: Duration,
    began: Instant,
    pub pending_release: PendingRelease,
    /// Whom to tell if the hold proves to be gone, and until when it should have been there.
    pub holder: Option<(Arc<Receipt>, Instant)>,
    /// When a patient caller gives up.
    pub patience: Instant,
    tried: bool,
    pub in_family: Option<FirstTry>,
    /// Whether a try that failed may have done the work.
    maybe_applied: bool,
}

impl ReleaseJob {
    pub fn new(id: HoldId, ttl: Duration, now: Instant, pending_release: PendingRelease) -> Self {
        Self {
            id,
            ttl,
            began: now,
            pending_release,
            holder: None,
            patience: now,
            tried: false,
            in_family: None,
            maybe_applied: false,
        }
    }

    pub async fn release(mut self, slot: InFlight) {
        if let ReleaseMode::CoolDown(delay) = self.pending_release.mode {
            return Box::pin(self.cool_down(&slot, delay)).await;
        }
        // The first try is apart from the retries, so that their size is not paid for every time.
        match slot.object().release(&slot.key, self.id).await {
            Ok(released) => slot.update(|step| self.finish(step, released)),
            Err(failure) => Box::pin(self.release_after_failure(&slot, failure)).await,
        }
        slot.object().forget(self.id);
    }

    async fn release_after_failure(&mut self, slot: &Arc<Slot>, failure: Failure) {
        let (id, mut first) = (self.id, Some(failure));
        let attempt = || {
            let first = first.take();
            async move {
                first.map_or(Ok(()), Err)?;
                slot.object().release(&slot.key, id).await
            }
        };
        self.see_through(slot, attempt).await;
    }

    /// Passes the lock to an id that nobody holds, which a renewal still on its way cannot prolong.
    async fn cool_down(&mut self, slot: &Arc<Slot>, delay: Duration) {
        let (from, began, id) = (self.id, self.began, HoldId::next());
        let attempt = || async move {
            let spent = whole_millis(slot.engine.background.now() - began);
            let ttl = delay.saturating_sub(spent).max(SHORTEST_LEASE);
            let to = &Claim::new(id, ttl, slot.engine.timing.response_timeout);
            let passed = slot
                .object()
                .pass(
                    &slot.key,
                    Pass {
                        from,
                        to,
                        wake: true,
                        has_holder: false,
                    },
                )
                .await?;
            Ok(passed.map(|_| Released { listeners: 0 }))
        };
        self.see_through(slot, attempt).await;
    }

    pub async fn hand_over(mut self, slot: InFlight, ticket: Ticket, claim: Claim) {
        let pass = Pass {
            from: self.id,
            to: &claim,
            wake: claim.ttl < self.ttl,
            has_holder: true,
        };
        let passed = slot.object().pass(&slot.key, pass).await;
        let failure = slot.update(|step| match passed {
            Ok(Some(grant)) => {
                self.end_first_try(step);
                // The successor is woken last, which makes tokio run it first.
                self.report(step, Ok(()));
                let granted = Ok(Attempt::Granted(grant));
                step.conclude(self.began, &claim, Recipient::First(ticket), granted);
                None
            }
            not_passed => {
                let out_of_time = step.state.queue.served(ticket, false);
                step.dismiss(out_of_time);
                not_passed.map(|_| self.finish(step, None)).err()
            }
        });
        if let Some(failure) = failure {
            Box::pin(self.release_instead(&slot, &claim, failure)).await;
        }
    }

    async fn release_instead(&mut self, slot: &Arc<Slot>, successor: &Claim, failure: Failure) {
        self.maybe_applied = failure.maybe_applied;
        // Any other failure may be the successor's alone.
        if failure.is_transient() {
            self.pending_release.failed(slot, &failure, self.patience);
        }
        let id = self.id;
        self.see_through(slot, || slot.object().release(&slot.key, id))
            .await;
        // Only now can the hand-over no longer arrive late and succeed.
        if failure.maybe_applied {
            slot.update(|step| step.undo(successor.id, successor.ttl));
        }
    }

    async fn see_through<F>(&mut self, slot: &Arc<Slot>, attempt: impl FnMut() -> F)
    where
        F: Future<Output = Result<Option<Released>, Failure>>,
    {
        let futile_from = match slot.kind {
            // Its permits never return by themselves.
            Kind::Semaphore => self.began + slot.engine.timing.release_patience(),
            _ => self.began + self.ttl,
        };
        let go_on = |failure: &Failure| {
            self.maybe_applied |= failure.maybe_applied;
            if !self.tried {
                tracing::warn!(lock = &*slot.name, cause = %failure, "release failed");
                slot.update(|step| self.end_first_try(step));
            }
            self.pending_release.failed(slot, failure, self.patience);
            true
        };
        match insist(&slot.engine.background, futile_from, attempt, go_on).await {
            Ok(released) => slot.update(|step| self.finish(step, released)),
            Err(failure) => {
                if slot.kind == Kind::Semaphore {
                    tracing::warn!(lock = &*slot.name, cause = %failure, "release given up");
                }
                self.pending_release.report(Err(failure.to_error(slot)));
            }
        }
    }

    fn finish(&mut self, step: &mut Step<'_>, released: Option<Released>) {
        self.end_first_try(step);
        step.state.queue.try_soon();
        let mut outcome = Ok(());
        match (released, self.holder.take()) {
            (Some(Released { listeners }), _) => step.state.queue.released(step.now, listeners),
            // Neither this release nor expiry explains its absence.
            (None, Some((receipt, valid_until)))
                if !self.maybe_applied && step.now < valid_until =>
            {
                step.announce_loss(receipt, LossReason::Removed, false);
                outcome = Err(step.slot.lost_error(LossReason::Removed));
            }
            (None, _) => {}
        }
        self.report(step, outcome);
    }

    fn report(&mut self, step: &mut Step<'_>, outcome: Result<()>) {
        match (self.pending_release.caller.take(), outcome) {
            (Some(caller), Ok(())) => step.deferred.push(Deferred::Unlocked(caller)),
            (Some(caller), error) => step.defer(move || drop(caller.send(error))),
            (None, _) => {}
        }
    }

    fn end_first_try(&mut self, step: &mut Step<'_>) {
        if !mem::replace(&mut self.tried, true) {
            step.state.releases.tried += 1;
            step.changed = true;
            if let Some(first_try) = self.in_family.take() {
                step.defer(move || drop(first_try));
            }
        }
    }
}
