//! One request for a new hold, and what follows from its outcome.

use std::time::Duration;

use tokio::time::Instant;

use crate::backend::{Attempt, Claim, Grant, Kind, Queue};
use crate::engine::family::ChildKey;
use crate::engine::held::level::LevelHandle;
use crate::engine::held::renewal::RenewalState;
use crate::engine::meter::Timed;
use crate::engine::release::PendingRelease;
use crate::engine::slot::{Step, Via};
use crate::engine::state::hold_state::{HoldState, Stage};
use crate::engine::state::queue::{Ticket, Waiter};
use crate::error::{Error, LossReason};
use crate::failure::Failure;

pub(crate) enum Recipient {
    First(Ticket),
    /// A caller that goes to the server once, without queueing.
    Unqueued(Waiter),
}

impl Step<'_> {
    pub fn attempt(&mut self, via: Via, claim: Claim, recipient: Recipient) {
        let asked = self.now;
        self.start(via, move |slot| async move {
            let outcome = slot.object().take(&slot.key, &claim).await;
            slot.update(|step| step.conclude(asked, &claim, recipient, outcome));
        });
    }

    pub fn conclude(
        &mut self,
        asked: Instant,
        claim: &Claim,
        recipient: Recipient,
        outcome: Result<Attempt, Failure>,
    ) {
        let outcome = match outcome {
            Ok(Attempt::Granted(grant)) if grant.valid_until <= self.now => {
                let spent = format!(
                    "the grant took longer to arrive than its lease of {:?}",
                    claim.ttl
                );
                Err(Failure::transient(spent).with_unknown_outcome())
            }
            outcome => outcome,
        };
        let decisive = match &outcome {
            Ok(attempt) => {
                self.state.queue.backend_answered();
                matches!(attempt, Attempt::Granted(_))
            }
            Err(failure) => !failure.is_transient(),
        };
        // An unqueued attempt says little about the queue, which may have seen a later state.
        let (waiter, ticket) = match recipient {
            Recipient::First(ticket) => (self.state.queue.served(ticket, decisive), Some(ticket)),
            Recipient::Unqueued(waiter) => (Some(waiter), None),
        };
        let refusal = match outcome {
            Ok(Attempt::Granted(grant)) => return self.granted(claim, grant, waiter, ticket),
            Ok(Attempt::Busy(left)) => {
                if let Some(ticket) = ticket {
                    self.attend(ticket, false);
                    self.wait_for_holder(left);
                }
                Ok(None)
            }
            Err(failure) => {
                if failure.maybe_applied {
                    self.undo(claim.id, claim.ttl);
                }
                if let Some(ticket) = ticket.filter(|_| failure.is_transient()) {
                    self.ride_outage(asked, &failure);
                    // A lease that is too short for the backend's delay would hold up the whole queue.
                    if self.now - asked >= claim.ttl / 2 {
                        let hopeless = self.state.queue.give_way(ticket);
                        self.dismiss(hopeless);
                    }
                }
                Err(failure.to_error(self.slot))
            }
        };
        if let Some(waiter) = waiter {
            self.answer(waiter, refusal);
        }
    }

    /// A lock that expires sends no message, and one that never expires may still be deleted.
    fn wait_for_holder(&mut self, left: Duration) {
        let sleep = left.min(self.engine.timing.longest_sleep()) + Duration::from_millis(1);
        self.state.queue.try_at(self.now + sleep);
        self.state.queue.turns.refused();
        let lock = &*self.slot.name;
        self.defer(move || tracing::debug!(lock, holder_ttl = ?left, "waiting for the lock"));
    }

    fn granted(
        &mut self,
        claim: &Claim,
        grant: Grant,
        waiter: Option<Waiter>,
        ticket: Option<Ticket>,
    ) {
        let slot = self.slot;
        if let Some(ticket) = ticket {
            self.state.queue.unlist(ticket);
        }
        if !slot.kind.is_shared() {
            self.state.queue.turns.granted(self.now);
            return self.admit(claim, &grant, waiter);
        }
        let child_slot = slot.child_slot(match &waiter {
            Some(waiter) if slot.kind == Kind::Read => {
                ChildKey::Reader(waiter.request.caller.owner)
            }
            _ => ChildKey::Permits(claim.id),
        });
        let claim = claim.clone();
        self.defer(move || {
            child_slot.update(|step| {
                // Only a call that was cancelled can have taken the same owner's child slot meanwhile.
                if step.state.hold_state.is_some() {
                    step.dismiss(waiter);
                    return step.undo(claim.id, claim.ttl);
                }
                step.admit(&claim, &grant, waiter);
            });
        });
        // The others all ask at once, without queueing.
        if ticket.is_some() && slot.kind.admits_all() && slot.abilities().queue == Queue::Local {
            let others = self.state.queue.remove_all(|_| true);
            self.dismiss(others);
        }
    }

    fn admit(&mut self, claim: &Claim, grant: &Grant, waiter: Option<Waiter>) {
        // The backend found the lock free, so it was forced open. Which of the two grants is the later
        // one cannot be told, so the old one is cleared away and the new one is checked.
        let displaced = self
            .state
            .hold_state
            .as_ref()
            .map(|old| (old.id(), old.longest_ttl));
        if let Some((id, ttl)) = displaced {
            self.lose(id, LossReason::Removed);
            self.undo(id, ttl);
        }
        let waiter = match waiter {
            Some(waiter) if self.engine.is_closing() => {
                self.answer(waiter, Err(Error::closed(self.slot)));
                return self.undo(claim.id, claim.ttl);
            }
            Some(waiter) => waiter,
            None => return self.undo(claim.id, claim.ttl),
        };
        let request = &waiter.request;
        let mut renewal_state = RenewalState::new(grant.sent);
        renewal_state.granted(grant, grant.sent + claim.ttl);
        if request.lease.is_none() {
            renewal_state.renewed(self.engine, claim.ttl, grant);
        }
        // A check of all holds misses one whose grant was still on its way.
        if displaced.is_some() || self.engine.recheck.was_requested_since(grant.sent) {
            renewal_state.confirm_at(self.now);
        }
        let mut hold_state = HoldState::new(claim.id, claim.ttl, grant, renewal_state);
        let kind = self.slot.kind;
        hold_state.shared = kind.is_shared();
        if kind.is_lock() || kind == Kind::Permits && request.lease.is_none() {
            hold_state.timed = Some(Timed::holding(kind.noun()));
        }
        let serial = hold_state.push(
            request.caller.owner,
            request.lease.is_none(),
            request.plain,
            self.offered(),
        );
        let level = LevelHandle::new(self.slot, &hold_state, serial);
        self.state.hold_state = Some(hold_state);
        self.answer(waiter, Ok(Some(level)));
    }

    pub fn offered(&self) -> Stage {
        Stage::Offered(self.now + self.engine.timing.renewal_period())
    }

    /// Runs after every change, so that a caller that is not polled keeps nobody out.
    pub fn withdraw_stale_offers(&mut self) {
        let (now, closing) = (self.now, self.engine.is_closing());
        let stale = |stage| matches!(stage, Stage::Offered(until) if until <= now || closing);
        if self
            .state
            .hold_state
            .as_mut()
            .is_some_and(|hold_state| hold_state.remove(|level| stale(level.stage)))
        {
            self.settle(PendingRelease::unattended());
        }
    }
}
