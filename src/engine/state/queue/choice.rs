//! Which waiter goes next, where it need not be the first: in a semaphore or a limiter.

use tokio::time::Instant;

use super::{Actions, WaitQueue};
use crate::backend::Claim;
use crate::engine::state::step::{Rules, Step, Via};
use crate::engine::state::turns::{FOR_LISTENERS, LONGEST_RUN};
use crate::engine::state::waiter::{Patience, Waiter, WaiterId};

impl<R> WaitQueue<R> {
    /// The earliest waiter that has no attempt, wants fewer permits than `limit`, and may pass those before it.
    pub(super) fn next_below(&self, rules: &Rules, limit: u64) -> Option<WaiterId> {
        let is_idle = |waiter_id: &WaiterId| !self.attempts.is_for(*waiter_id);
        if rules.kind.is_semaphore() && rules.asks_in_batches() && self.pause_end().is_none() {
            let sizes = (self.waiters.sizes()).take_while(|&size| u64::from(size) < limit);
            return (sizes.filter_map(|size| self.waiters.wanting(size).find(is_idle))).min();
        }
        let mut waiters = self.waiters.iter();
        let (waiter_id, waiter) = match rules.kind.is_semaphore() {
            true => waiters.next().filter(|it| is_idle(&it.0))?,
            false => waiters.find(|it| is_idle(&it.0))?,
        };
        (u64::from(waiter.request.permits) < limit).then_some(waiter_id)
    }

    /// Until when nobody may pass the first waiter.
    pub(super) fn pause_end(&self) -> Option<Instant> {
        self.overtaking.as_ref()?.pause_for(self.waiters.first()?.0)
    }

    /// Attempts of one batch may be answered in any order. So a grant goes to the earliest waiter that wants the same.
    pub(super) fn earliest_alike(
        &mut self,
        waiter_id: WaiterId,
        claim: &Claim,
    ) -> Option<WaiterId> {
        let earliest = self.waiters.wanting(claim.permits).next()?;
        let own = self.waiters.get(waiter_id)?;
        let (lease, is_last) = (own.request.lease, own.patience == Patience::LastAttempt);
        let is_alike = self.waiters.get(earliest)?.request.lease == lease;
        (is_alike && (!is_last || self.attempts.is_for(earliest))).then(|| {
            self.attempts.reassign(earliest, waiter_id);
            earliest
        })
    }

    /// Removes a waiter that these permits of a semaphore are enough for.
    pub fn leave_with<A>(&mut self, step: &Step<'_, A>, permits: u32) -> Option<Waiter<R>> {
        let waiter_id = self.next_below(step.rules, u64::from(permits) + 1)?;
        let waiter = self.leave(step, waiter_id)?;
        self.permits_taken(step.now, waiter.request.permits);
        Some(waiter)
    }

    pub(super) fn permits_taken(&mut self, now: Instant, permits: u32) {
        let passed = (self.waiters.first()).filter(|first| first.1.request.permits > permits);
        let overtaking = self.overtaking.get_or_insert_default();
        overtaking.taken(now, permits, passed.map(|first| first.0));
    }

    /// This client is releasing permits of a semaphore.
    pub fn permits_returned(&mut self, now: Instant, permits: u32) {
        if let Some(overtaking) = &mut self.overtaking {
            overtaking.returned(now, permits);
        }
    }

    /// A release of expirable permits has just left by this route. Mostly an attempt follows it at once, which saves
    /// a round trip. In the rest of the time this client races with the others for the permits.
    pub fn follow_release(&mut self, step: &mut Step<'_, impl Actions<R>>, via: Via) {
        let period = step.rules.round_down(step.now, LONGEST_RUN + FOR_LISTENERS);
        if step.rules.abilities.keeps_order && self.watching && step.now < period + LONGEST_RUN {
            self.attempts.wake_ahead();
            self.ask_if_due(step, via, false);
        }
    }
}
