//! What follows from the outcome of an attempt.

use std::time::Duration;

use tokio::time::Instant;

use super::attempts::Sent;
use super::{Actions, WaitQueue, refuse};
use crate::backend::{Attempt, Claim, Kind, Queue};
use crate::engine::state::step::Step;
use crate::engine::state::waiter::{
    Granted, Patience, PendingTake, Recipient, Refusal, Waiter, WaiterId,
};
use crate::failure::Failure;
use crate::runtime::backoff;

/// How often a queue asks for a spin lock.
const SPIN_POLL: Duration = Duration::from_millis(100);

impl<R> WaitQueue<R> {
    /// Takes the outcome of an attempt. What follows from a grant is left to the caller.
    pub fn conclude(
        &mut self,
        step: &mut Step<'_, impl Actions<R>>,
        take: PendingTake<R>,
        outcome: Result<Attempt, Failure>,
    ) -> Option<Granted<R>> {
        let (claim, rules) = (take.claim, step.rules);
        // An attempt that went past the queue says little about it, since the queue may have seen a later state.
        let mut sent = self.attempts.end(claim.id);
        let failure = match outcome {
            Ok(Attempt::Granted(grant)) if step.now < grant.valid_until => {
                if let Some(sent) = sent.as_mut().filter(|_| rules.asks_in_batches()) {
                    self.attempts.granted(*sent);
                    sent.waiter_id =
                        (self.earliest_alike(sent.waiter_id, &claim)).unwrap_or(sent.waiter_id);
                }
                let waiter = self.waiter_after(step, sent, take.recipient, true);
                self.failing_since = None;
                // The grant has taken its entry away.
                (self.abandoned).retain(|entry| Some(entry.0) != sent.map(|it| it.waiter_id));
                match (rules.kind, rules.abilities.queue) {
                    (kind, _) if kind.is_semaphore() && waiter.is_some() => {
                        self.permits_taken(step.now, claim.permits)
                    }
                    // Each new waiter's subscription is a wake-up, which says nothing about this hold.
                    (Kind::Fair, _) => drop(self.attempts.take_wake_ups()),
                    (kind, _) if !kind.is_shared() => self.turns.granted(step.now),
                    // The others all ask at once, without queueing.
                    (kind, Queue::Local) if kind.admits_all() && sent.is_some() => {
                        self.refuse_where(step, |_| Some(Refusal::StartOver));
                    }
                    _ => {}
                }
                return Some(Granted {
                    claim,
                    grant,
                    waiter,
                });
            }
            Ok(Attempt::Busy(left)) => {
                self.failing_since = None;
                let waiter = self.waiter_after(step, sent, take.recipient, false);
                refuse(step, waiter, Refusal::Busy);
                if let Some(sent) = sent {
                    let left = if self.polls {
                        left.min(SPIN_POLL)
                    } else {
                        left
                    };
                    // A lock that expires sends no message, and one that never expires may still be deleted.
                    let sleep = left.min(rules.timing.longest_sleep()) + Duration::from_millis(1);
                    self.refused(sent, claim.permits, step.now + sleep);
                    self.turns.refused();
                }
                return None;
            }
            Ok(Attempt::Granted(_)) => {
                let ttl = claim.ttl;
                let spent = format!("the grant took longer to arrive than its lease of {ttl:?}");
                Failure::transient(spent).with_unknown_outcome()
            }
            Err(failure) => failure,
        };
        let waiter = self.waiter_after(step, sent, take.recipient, !failure.is_transient());
        if failure.maybe_applied {
            self.undo(step, claim.id, claim.ttl);
        }
        if let Some(sent) = sent.filter(|_| failure.is_transient()) {
            let retry = self.ride_out_outage(step, take.asked, &failure);
            self.refused(sent, 0, retry);
            if step.now - take.asked >= claim.ttl / 2 {
                let waiter = self.give_way(step, sent.waiter_id);
                refuse(step, waiter, Refusal::StartOver);
            }
        }
        refuse(step, waiter, Refusal::Failed(failure));
        None
    }

    /// The waiter of an attempt that has ended. It leaves if the outcome is `decisive`, or it cannot wait for another.
    fn waiter_after<A>(
        &mut self,
        step: &Step<'_, A>,
        sent: Option<Sent>,
        recipient: Recipient<R>,
        decisive: bool,
    ) -> Option<Waiter<R>> {
        if let Recipient::Unqueued(waiter) = recipient {
            return Some(waiter);
        }
        let waiter_id = sent?.waiter_id;
        let is_last = self.waiter(waiter_id)?.patience == Patience::LastAttempt;
        (decisive || is_last).then(|| self.leave(step, waiter_id))?
    }

    fn refused(&mut self, sent: Sent, permits: u32, next_try: Instant) {
        let earlier = (self.next_try).filter(|_| self.attempts.hopeless_from() < u64::MAX);
        self.next_try = Some(earlier.map_or(next_try, |it| it.min(next_try)));
        self.attempts.refused(sent, permits);
    }

    /// An attempt that began at `asked` has failed in a way that may pass. It stands for all waiters. Returns when to try again.
    fn ride_out_outage(
        &mut self,
        step: &mut Step<'_, impl Actions<R>>,
        asked: Instant,
        failure: &Failure,
    ) -> Instant {
        let (now, since) = (step.now, *self.failing_since.get_or_insert(asked));
        let (limit, retry) = (
            since + step.rules.timing.outage_timeout,
            now + backoff(now - since),
        );
        if limit <= now {
            self.refuse_where(step, |waiter| {
                let is_overdue = matches!(waiter.patience, Patience::Untimed(end) if end <= now);
                is_overdue.then(|| Refusal::Failed(failure.clone()))
            });
        }
        if now < limit { retry.min(limit) } else { retry }
    }

    /// A lease that is too short for the backend's delay would hold up the whole queue. So its waiter leaves if
    /// another wants a longer one.
    fn give_way<A>(&mut self, step: &Step<'_, A>, waiter_id: WaiterId) -> Option<Waiter<R>> {
        let short = self.waiter(waiter_id)?.request.lease?;
        let mut leases = self.waiters.iter().map(|entry| entry.1.request.lease);
        let blocks = leases.any(|lease| lease.is_none_or(|lease| lease > short));
        drop(leases);
        blocks.then(|| self.leave(step, waiter_id))?
    }

    /// Ends an attempt that was never answered, since the lock could not be passed on.
    pub fn abandon_take(&mut self, step: &mut Step<'_, impl Actions<R>>, take: PendingTake<R>) {
        let sent = self.attempts.end(take.claim.id);
        let out_of_time = self.waiter_after(step, sent, take.recipient, false);
        refuse(step, out_of_time, Refusal::StartOver);
    }

    /// Returns the waiter if it can still use a grant, and otherwise undoes that.
    pub fn recipient_of(
        &mut self,
        step: &mut Step<'_, impl Actions<R>>,
        claim: &Claim,
        waiter: Option<Waiter<R>>,
    ) -> Option<Waiter<R>> {
        if waiter.is_some() && !step.closing {
            return waiter;
        }
        refuse(step, waiter, Refusal::Closed);
        self.undo(step, claim.id, claim.ttl);
        None
    }
}
