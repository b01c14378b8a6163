//! What a client knows about one plain semaphore, latch or rate limiter.
//!
//! A grant of these is no hold. It only waits for its caller, and is undone if that does not collect it.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use super::queue::WaitQueue;
use super::step::Step;
use super::waiter::{Granted, QueueAction, Waiter};
use crate::backend::HoldId;

pub(crate) struct CounterState<R> {
    pub queue: WaitQueue<R>,
    /// With the TTLs of their claims.
    offers: BTreeMap<Offer, Duration>,
    /// How many guards and pending releases have permits.
    pub permit_holders: usize,
}

#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) struct Offer {
    until: Instant,
    pub id: HoldId,
}

pub(crate) enum CounterAction<R> {
    Queue(QueueAction<R>),
    Offer(Waiter<R>, Offer),
}

impl<R> From<QueueAction<R>> for CounterAction<R> {
    fn from(action: QueueAction<R>) -> Self {
        Self::Queue(action)
    }
}

pub(crate) type CounterStep<'a, R> = Step<'a, CounterAction<R>>;

impl<R> Default for CounterState<R> {
    fn default() -> Self {
        Self {
            queue: WaitQueue::default(),
            offers: BTreeMap::new(),
            permit_holders: 0,
        }
    }
}

impl<R> CounterState<R> {
    pub fn offer(&mut self, step: &mut CounterStep<'_, R>, granted: Granted<R>) {
        let (id, until) = (granted.claim.id, granted.grant.valid_until);
        if let Some(waiter) = self
            .queue
            .recipient_of(step, &granted.claim, granted.waiter)
        {
            let until = until.min(step.offer_end());
            self.offers.insert(Offer { until, id }, granted.claim.ttl);
            step.push(CounterAction::Offer(waiter, Offer { until, id }));
        }
    }

    /// False if the offer has been withdrawn.
    pub fn collect(&mut self, offer: Offer) -> bool {
        self.offers.remove(&offer).is_some()
    }

    pub fn withdraw(&mut self, step: &mut CounterStep<'_, R>, offer: Offer) {
        if let Some(ttl) = self.offers.remove(&offer) {
            self.queue.undo(step, offer.id, ttl);
        }
    }

    /// Runs before every event.
    pub fn catch_up(&mut self, step: &mut CounterStep<'_, R>) {
        while let Some((&offer, _)) = self.offers.first_key_value()
            && (offer.until <= step.now || step.closing)
        {
            self.withdraw(step, offer);
        }
    }

    /// Runs after every event. Returns when to run again if no other comes.
    pub fn decide(&mut self, step: &mut CounterStep<'_, R>) -> Option<Instant> {
        self.queue.serve(step, false);
        let offer_end = self.offers.first_key_value().map(|first| first.0.until);
        let next = self.queue.next_event(step.now, false);
        next.into_iter().chain(offer_end).min()
    }
}
