//! One request for a new hold, and what follows from its outcome.

use std::time::Duration;

use tokio::time::Instant;

use crate::backend::{Attempt, Claim, Grant, Kind, Queue};
use crate::engine::family::Seat;
use crate::engine::held::level::LevelHandle;
use crate::engine::held::renewal::Upkeep;
use crate::engine::meter::Stay;
use crate::engine::release::Parting;
use crate::engine::slot::{Step, Via};
use crate::engine::state::line::{Ticket, Waiter};
use crate::engine::state::tenancy::{Stage, Tenancy};
use crate::error::{Error, LossReason};
use crate::failure::Failure;

pub(crate) enum Recipient {
    First(Ticket),
    /// A caller that asks past the line, once.
    Hurried(Waiter),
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
                self.state.line.backend_answered();
                matches!(attempt, Attempt::Granted(_))
            }
            Err(failure) => !failure.is_transient(),
        };
        // A hurried attempt says little about the line, which may have seen a later state.
        let (waiter, ticket) = match recipient {
            Recipient::First(ticket) => (self.state.line.served(ticket, decisive), Some(ticket)),
            Recipient::Hurried(waiter) => (Some(waiter), None),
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
                    // A lease that is too short for the backend's delay would hold up the whole line.
                    if self.now - asked >= claim.ttl / 2 {
                        let hopeless = self.state.line.give_way(ticket);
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
        self.state.line.try_at(self.now + sleep);
        self.state.line.turns.refused();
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
            self.state.line.unlist(ticket);
        }
        if !slot.kind.is_shared() {
            self.state.line.turns.granted(self.now);
            return self.admit(claim, &grant, waiter);
        }
        let seat = slot.seat(match &waiter {
            Some(waiter) if slot.kind == Kind::Read => Seat::Reader(waiter.request.caller.owner),
            _ => Seat::Permits(claim.id),
        });
        let claim = claim.clone();
        self.defer(move || {
            seat.update(|step| {
                // Only a call that was cancelled can have taken the same owner's seat meanwhile.
                if step.state.tenancy.is_some() {
                    step.dismiss(waiter);
                    return step.undo(claim.id, claim.ttl);
                }
                step.admit(&claim, &grant, waiter);
            });
        });
        // The others ask all at once, past the line.
        if ticket.is_some() && slot.kind.admits_all() && slot.abilities().queue == Queue::Local {
            let others = self.state.line.remove_all(|_| true);
            self.dismiss(others);
        }
    }

    fn admit(&mut self, claim: &Claim, grant: &Grant, waiter: Option<Waiter>) {
        // The backend found the lock free, so it was forced open. Which of the two grants is the later
        // one cannot be told, so the old one is cleared away and the new one is checked.
        let displaced = self
            .state
            .tenancy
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
        let mut upkeep = Upkeep::new(grant.sent);
        upkeep.granted(grant, grant.sent + claim.ttl);
        if request.lease.is_none() {
            upkeep.renewed(self.engine, claim.ttl, grant);
        }
        // A check of all holds misses one whose grant was still on its way.
        if displaced.is_some() || self.engine.recheck.was_requested_since(grant.sent) {
            upkeep.confirm_at(self.now);
        }
        let mut tenancy = Tenancy::new(claim.id, claim.ttl, grant, upkeep);
        let kind = self.slot.kind;
        tenancy.shared = kind.is_shared();
        if kind.is_lock() || kind == Kind::Permits && request.lease.is_none() {
            tenancy.stay = Some(Stay::holding(kind.noun()));
        }
        let serial = tenancy.push(
            request.caller.owner,
            request.lease.is_none(),
            request.plain,
            self.offered(),
        );
        let level = LevelHandle::new(self.slot, &tenancy, serial);
        self.state.tenancy = Some(tenancy);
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
            .tenancy
            .as_mut()
            .is_some_and(|tenancy| tenancy.remove(|level| stale(level.stage)))
        {
            self.settle(Parting::unattended());
        }
    }
}
