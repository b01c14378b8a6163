//! Giving up levels: a lower count, a release, or a hand-over to the next local waiter.

use std::mem;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};

use super::attempt::Recipient;
use super::hold::Hold;
use super::limits::SHORTEST_LEASE;
use super::line::Ticket;
use super::renewal::{Write, confirm};
use super::scope::Caller;
use super::shutdown::Errand;
use super::slot::{Slot, Step, Via};
use super::tenancy::Receipt;
use crate::backend::{Attempt, Claim, HoldId, Released};
use crate::config::whole_millis;
use crate::error::{Error, LossReason, Result};
use crate::failure::Failure;
use crate::runtime::insist;

#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Manner {
    /// The caller waits through an outage.
    Patient,
    /// The caller waits for one attempt.
    Brief,
    /// Like `Patient`, but the lock stays closed for this long.
    CoolDown(Duration),
}

/// The releasing side of a call. Whoever waits, a release is retried for as long as it can matter.
pub(super) struct Parting {
    manner: Manner,
    caller: Option<oneshot::Sender<Result<()>>>,
}

/// The caller's side.
pub(super) struct Departure {
    slot: Arc<Slot>,
    outcome: oneshot::Receiver<Result<()>>,
}

impl Departure {
    pub async fn outcome(self) -> Result<()> {
        self.outcome
            .await
            .unwrap_or_else(|_| Err(Error::closed(&self.slot)))
    }
}

impl Parting {
    pub fn attended(slot: &Arc<Slot>, manner: Manner) -> (Self, Departure) {
        let (caller, outcome) = oneshot::channel();
        let (caller, slot) = (Some(caller), slot.clone());
        (Self { manner, caller }, Departure { slot, outcome })
    }

    pub fn unattended() -> Self {
        Self {
            manner: Manner::Brief,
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
    fn failed(&mut self, slot: &Slot, failure: &Failure, patience: Instant) {
        if self.manner == Manner::Brief || slot.engine.home.now() >= patience {
            self.report(Err(failure.to_error(slot)));
        }
    }
}

/// Counts releases, so that an attempt can wait for those before it instead of finding the lock busy.
#[derive(Default)]
pub(super) struct Releases {
    begun: u64,
    /// Those whose first try has ended.
    tried: u64,
}

impl Releases {
    pub fn under_way(&self) -> bool {
        self.tried < self.begun
    }
}

impl Slot {
    /// Waits until the releases that have begun, such as those of dropped guards, have been tried.
    pub async fn after_releases(&self) {
        let begun = self.peek(|state| state.releases.under_way().then_some(state.releases.begun));
        let Some(begun) = begun else { return };
        let tried = self.until(|state| state.releases.tried >= begun || self.engine.is_closing());
        // A release may be stuck on a runtime that is blocked, and the caller has a deadline to keep.
        let _ = timeout(self.engine.timing.response_timeout / 2, tried).await;
    }
}

impl Step<'_> {
    /// Releases the caller's latest plain level.
    pub fn unlock(&mut self, caller: &Caller, parting: Parting) -> Result<()> {
        let released = self.state.tenancy.as_mut().is_some_and(|tenancy| {
            let latest = tenancy
                .held_levels()
                .rfind(|level| level.plain && level.owner == caller.owner);
            latest
                .map(|level| level.serial)
                .is_some_and(|serial| tenancy.remove(|level| level.serial == serial))
        });
        let outcome = if released {
            self.settle(parting);
            Ok(())
        } else if let Some(reason) = self.unlock_lapsed(caller.owner) {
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

    /// Tells the backend that levels have been removed from the tenancy.
    pub fn settle(&mut self, parting: Parting) {
        self.changed = true;
        let Some(tenancy) = &self.state.tenancy else {
            return;
        };
        let outage_until = self.now + self.engine.timing.outage_timeout;
        let (hold, ttl) = (Hold::new(self.slot, tenancy), tenancy.longest_ttl);
        if !tenancy.levels.is_empty() {
            return self.start(parting.via(), move |slot| {
                recount(slot, hold, parting, outage_until)
            });
        }
        let holder = Some((hold.receipt.clone(), tenancy.valid_until));
        let patience = outage_until.min(tenancy.valid_until);
        self.state.tenancy = None;

        let line = &mut self.state.line;
        let hands_over = !matches!(parting.manner, Manner::CoolDown(_))
            && line.turns.may_hand_over(self.now)
            && !self.engine.is_closing();
        let first = if hands_over { line.serve_first() } else { None };
        let successor = first.map(|(ticket, request)| (ticket, request.claim(self.slot)));
        self.release(hold.receipt.id, ttl, holder, parting, patience, successor);
    }

    /// Releases an id that nobody holds, but that the backend may keep for `ttl`.
    pub fn undo(&mut self, id: HoldId, ttl: Duration) {
        self.release(id, ttl, None, Parting::unattended(), self.now, None);
    }

    fn release(
        &mut self,
        id: HoldId,
        ttl: Duration,
        holder: Option<(Arc<Receipt>, Instant)>,
        parting: Parting,
        patience: Instant,
        successor: Option<(Ticket, Claim)>,
    ) {
        self.state.releases.begun += 1;
        let began = self.now;
        self.start(parting.via(), move |slot| {
            let release = Release {
                slot,
                id,
                holder,
                parting,
                began,
                patience,
                futile_from: began + ttl,
                tried: false,
                maybe_applied: false,
            };
            release.run(successor)
        });
    }
}

async fn recount(slot: Errand, hold: Hold, mut parting: Parting, patience: Instant) {
    let write = Write {
        count: true,
        ..Write::CHECK
    };
    let go_on = |failure: &Failure| {
        parting.failed(&slot, failure, patience);
        true
    };
    let written = insist(&slot.engine.home, patience, || confirm(&hold, write), go_on).await;
    parting.report(
        hold.ensure_not_lost()
            .and(written.map_err(|failure| failure.to_error(&*slot))),
    );
}

/// The end of one id in the backend.
struct Release {
    slot: Errand,
    id: HoldId,
    /// Whom to tell if the hold proves to be gone, and until when it should have been there.
    holder: Option<(Arc<Receipt>, Instant)>,
    parting: Parting,
    began: Instant,
    /// When a patient caller gives up.
    patience: Instant,
    /// When the hold will have expired anyway.
    futile_from: Instant,
    tried: bool,
    /// Whether a try that failed may have done the work.
    maybe_applied: bool,
}

impl Release {
    async fn run(mut self, successor: Option<(Ticket, Claim)>) {
        let slot = self.slot.clone();
        let mut doubtful_successor = None;
        if let Some((ticket, claim)) = successor {
            if self.hand_over(ticket, &claim).await {
                return;
            }
            doubtful_successor = self.maybe_applied.then_some(claim);
        }
        let (id, began, manner) = (self.id, self.began, self.parting.manner);
        let cool_down_id = matches!(manner, Manner::CoolDown(_)).then(HoldId::next);
        let attempt = || async {
            let backend = &slot.engine.backend;
            let Some((Manner::CoolDown(delay), to)) = cool_down_id.map(|to| (manner, to)) else {
                return backend.release(&slot.name, id).await;
            };
            // Under a new id, which a renewal that is still on its way cannot prolong.
            let spent = whole_millis(slot.engine.home.now() - began);
            let ttl = delay.saturating_sub(spent).max(SHORTEST_LEASE);
            let claim = Claim {
                id: to,
                ttl,
                fenced: false,
                holder: Weak::<Slot>::new(),
            };
            Ok(backend
                .pass(&slot.name, id, &claim)
                .await?
                .map(|_| Released { listeners: 0 }))
        };
        match insist(&slot.engine.home, self.futile_from, attempt, |failure| {
            self.failed(failure)
        })
        .await
        {
            Ok(released) => slot.update(|step| self.finish(step, released)),
            Err(failure) => self.parting.report(Err(failure.to_error(&slot))),
        }
        // Only now can the hand-over no longer arrive late and succeed.
        if let Some(claim) = doubtful_successor {
            slot.update(|step| step.undo(claim.id, claim.ttl));
        }
    }

    /// False if it failed, so that the hold still has to be released.
    async fn hand_over(&mut self, ticket: Ticket, claim: &Claim) -> bool {
        let slot = self.slot.clone();
        let passed = slot.engine.backend.pass(&slot.name, self.id, claim).await;
        if let Err(failure) = &passed
            && failure.is_transient()
        {
            self.parting.failed(&slot, failure, self.patience);
        }
        slot.update(|step| match passed {
            Ok(Some(grant)) => {
                self.end_first_try(step);
                self.report(step, Ok(()));
                step.conclude(
                    self.began,
                    claim,
                    Recipient::First(ticket),
                    Ok(Attempt::Granted(grant)),
                );
                true
            }
            not_passed => {
                let out_of_time = step.state.line.served(ticket, false);
                step.dismiss(out_of_time);
                match &not_passed {
                    Ok(_) => self.finish(step, None),
                    Err(failure) => self.maybe_applied = failure.maybe_applied,
                }
                not_passed.is_ok()
            }
        })
    }

    /// Always true: only time ends the retries.
    fn failed(&mut self, failure: &Failure) -> bool {
        self.maybe_applied |= failure.maybe_applied;
        if !self.tried {
            tracing::warn!(lock = &*self.slot.name, cause = %failure, "release failed");
            self.slot.clone().update(|step| self.end_first_try(step));
        }
        self.parting.failed(&self.slot, failure, self.patience);
        true
    }

    fn finish(&mut self, step: &mut Step<'_>, released: Option<Released>) {
        self.end_first_try(step);
        step.state.line.try_soon();
        let mut outcome = Ok(());
        match (released, self.holder.take()) {
            (Some(Released { listeners }), _) => step.state.line.released(step.now, listeners),
            // Neither this release nor expiry explains its absence.
            (None, Some((receipt, valid_until)))
                if !self.maybe_applied && step.now < valid_until =>
            {
                step.announce_loss(receipt, LossReason::Removed, false);
                outcome = Err(self.slot.lost_error(LossReason::Removed));
            }
            (None, _) => {}
        }
        self.report(step, outcome);
    }

    fn end_first_try(&mut self, step: &mut Step<'_>) {
        if !mem::replace(&mut self.tried, true) {
            step.state.releases.tried += 1;
            step.changed = true;
        }
    }

    fn report(&mut self, step: &mut Step<'_>, outcome: Result<()>) {
        if let Some(caller) = self.parting.caller.take() {
            step.defer(move || drop(caller.send(outcome)));
        }
    }
}
