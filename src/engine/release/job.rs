//! The requests of a release, which are seen through an outage whoever waits for them.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::backend::{Claim, HoldId, Kind, Pass, Queue, Released};
use crate::config::{SHORTEST, whole_millis};
use crate::engine::acquire::attempt::conclude;
use crate::engine::held::renewal::confirm;
use crate::engine::lock_slot::{HoldRef, LevelHandle, Live, LockSlot};
use crate::engine::slot::{FirstTry, InFlight};
use crate::engine::state::lock::LockState;
use crate::engine::state::lock_action::{LockAction, Release, ReleaseMode, Releaser};
use crate::engine::state::renewal::HoldWrite;
use crate::engine::state::step::Via;
use crate::engine::state::waiter::PendingTake;
use crate::engine::waiting::WaiterReply;
use crate::error::Result;
use crate::failure::Failure;
use crate::runtime::insist;

type Successor = PendingTake<WaiterReply<LevelHandle>>;

impl Releaser<Live> {
    fn via(&self) -> Via {
        (self.caller.as_ref()).map_or(Via::Background, |_| Via::Caller)
    }

    /// Only the first report is heard.
    pub fn report(&mut self, outcome: Result<()>) {
        if let Some(caller) = self.caller.take() {
            let _ = caller.send(outcome);
        }
    }

    /// Lets the caller go unless it waits through an outage, until `patience` at most.
    fn failed(&mut self, slot: &LockSlot, failure: &Failure, patience: Instant) {
        if self.mode == ReleaseMode::Brief || slot.now() >= patience {
            self.report(Err(failure.to_error(slot)));
        }
    }
}

pub(crate) fn recount(
    slot: &Arc<LockSlot>,
    hold: HoldRef,
    mut releaser: Releaser<Live>,
    patience: Instant,
) {
    slot.start(releaser.via(), move |slot| async move {
        let mut write = HoldWrite::CHECK;
        write.count = true;
        let go_on = |failure: &Failure| {
            releaser.failed(&slot, failure, patience);
            true
        };
        let background = &slot.context().background;
        let written = insist(background, patience, || confirm(&hold, write), go_on).await;
        let written = written.map_err(|failure| failure.to_error(&*slot));
        releaser.report(hold.ensure_not_lost().and(written));
    });
}

pub(crate) fn undo(slot: &Arc<LockSlot>, id: HoldId, ttl: Duration) {
    let undo = Release {
        id,
        ttl,
        permits: 0,
        releaser: Releaser::NOBODY,
        holder: None,
    };
    release(slot, undo, None);
}

pub(crate) fn release(slot: &Arc<LockSlot>, release: Release<Live>, successor: Option<Successor>) {
    let (via, mode) = (release.releaser.via(), release.releaser.mode);
    let permits = release.permits;
    let job = |slot: InFlight<_>| ReleaseJob {
        first_try: Some(slot.first_try()),
        began: slot.now(),
        maybe_applied: false,
        release,
        slot,
    };
    match (successor, mode) {
        (Some(successor), _) => {
            // From this thread it could overtake the request that makes the successor's entry.
            let is_listed = slot.table.rules.abilities.queue == Queue::Listed;
            let via = if is_listed { Via::Background } else { via };
            slot.start(via, |slot| job(slot).hand_over(successor));
        }
        (None, ReleaseMode::CoolDown(delay)) => slot.start(via, |slot| job(slot).cool_down(delay)),
        (None, _) => slot.start(via, |slot| job(slot).free()),
    }
    if let Some(semaphore) = slot
        .parent()
        .filter(|_| slot.kind() == Kind::Permits && permits > 0)
    {
        note_release(semaphore, via, permits);
    }
}

/// Tells a semaphore's queue that a release of expirable permits has left.
pub(crate) fn note_release(semaphore: &Arc<LockSlot>, via: Via, permits: u32) {
    semaphore.update(|state, step| {
        state.queue().permits_returned(step.now, permits);
        state.queue().follow_release(step, via);
    });
}

/// The end of one id in the backend.
struct ReleaseJob {
    slot: InFlight<LockState<Live>>,
    release: Release<Live>,
    began: Instant,
    first_try: Option<FirstTry<LockState<Live>>>,
    /// Whether a try that failed may have done the work.
    maybe_applied: bool,
}

impl ReleaseJob {
    async fn free(mut self) {
        // The first try is apart from the retries, so that their size is not paid for every time.
        match (self.slot.object().release(&self.slot.key, self.release.id)).await {
            Ok(released) => self.finish(released),
            Err(failure) => Box::pin(self.free_after(Some(failure))).await,
        }
    }

    /// `failure` stands for the first try.
    async fn free_after(&mut self, mut failure: Option<Failure>) {
        let (slot, id) = (&self.slot.clone(), self.release.id);
        let attempt = || {
            let failure = failure.take();
            async move {
                failure.map_or(Ok(()), Err)?;
                slot.object().release(&slot.key, id).await
            }
        };
        self.see_through(attempt).await;
    }

    /// Passes the lock to an id that nobody holds, which a renewal still on its way cannot prolong.
    async fn cool_down(mut self, delay: Duration) {
        let (slot, began) = (&self.slot.clone(), self.began);
        let (from, id) = (self.release.id, HoldId::next());
        let attempt = || async move {
            let ttl = delay.saturating_sub(whole_millis(slot.now() - began));
            let to = &Claim::new(
                id,
                ttl.max(SHORTEST),
                slot.context().timing.response_timeout,
            );
            let pass = Pass {
                from,
                to,
                wake: true,
                has_holder: false,
            };
            let passed = slot.object().pass(&slot.key, pass).await?;
            Ok(passed.map(|_| Released { listeners: 0 }))
        };
        self.see_through(attempt).await;
    }

    async fn hand_over(mut self, mut successor: Successor) {
        successor.claim.holder = self.slot.listener();
        let (id, ttl) = (successor.claim.id, successor.claim.ttl);
        let pass = Pass {
            from: self.release.id,
            to: &successor.claim,
            wake: ttl < self.release.ttl,
            has_holder: true,
        };
        let passed = self.slot.object().hand_over(&self.slot.key, pass).await;
        if let Ok(Some(attempt)) = passed {
            self.first_try = None;
            return self.slot.update(|state, step| {
                state.queue().release_tried();
                // The successor is woken last, which makes tokio run it first.
                step.push(LockAction::Report(self.release.releaser, Ok(())));
                conclude(&self.slot, state, step, successor, Ok(attempt));
            });
        }
        (self.slot).update(|state, step| state.queue().abandon_take(step, successor));
        let Err(failure) = passed else {
            return self.finish(None);
        };
        self.maybe_applied = failure.maybe_applied;
        // Any other failure may be the successor's alone.
        if failure.is_transient() {
            self.tell_of(&failure);
        }
        Box::pin(self.free_after(None)).await;
        // Only now can the hand-over no longer arrive late and succeed.
        if failure.maybe_applied {
            (self.slot).update(|state, step| state.queue().undo(step, id, ttl));
        }
    }

    async fn see_through<F>(&mut self, attempt: impl FnMut() -> F)
    where
        F: Future<Output = Result<Option<Released>, Failure>>,
    {
        let (slot, futile_from) = (self.slot.clone(), self.began + self.release.ttl);
        let go_on = |failure: &Failure| {
            self.maybe_applied |= failure.maybe_applied;
            if self.first_try.take().is_some() {
                tracing::warn!(lock = &*slot.name, cause = %failure, "release failed");
                slot.update(|state, _| state.queue().release_tried());
            }
            self.tell_of(failure);
            true
        };
        match insist(&slot.context().background, futile_from, attempt, go_on).await {
            Ok(released) => self.finish(released),
            Err(failure) => self.release.releaser.report(Err(failure.to_error(&slot))),
        }
    }

    /// A patient caller waits until the hold has ended anyway, or the outage timeout has.
    fn tell_of(&mut self, failure: &Failure) {
        let outage_end = self.began + self.slot.context().timing.outage_timeout;
        let patience = (self.release.holder.as_ref()).map_or(outage_end, |it| outage_end.min(it.1));
        self.release.releaser.failed(&self.slot, failure, patience);
    }

    fn finish(&mut self, released: Option<Released>) {
        let is_first_try = self.first_try.take().is_some();
        let release = Release {
            releaser: mem::replace(&mut self.release.releaser, Releaser::NOBODY),
            holder: self.release.holder.take(),
            ..self.release
        };
        self.slot.update(|state, step| {
            if is_first_try {
                state.queue().release_tried();
            }
            state.released(step, release, released, self.maybe_applied);
        });
    }
}
