//! What a client knows about one plain semaphore, latch or rate limiter.
//!
//! A grant of these is no hold. It only waits for its caller, and is undone if that does not collect it.
//!
//! For a short run after the backend has granted some, a semaphore's permits pass from a release straight to a local
//! waiter. Then they go back to the backend, and other clients get their turn.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use super::queue::WaitQueue;
use super::step::Step;
use super::turns::{LONGEST_RUN, Run};
use super::waiter::{Granted, QueueAction, Waiter};
use crate::backend::HoldId;

pub(crate) struct CounterState<R> {
    pub queue: WaitQueue<R>,
    offers: BTreeMap<Offer, Source>,
    run: Option<Run>,
    /// Whether permits have passed to a waiter in this run.
    has_passed: bool,
    /// How many guards and pending releases have permits.
    pub permit_holders: usize,
}

#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) struct Offer {
    until: Instant,
    pub id: HoldId,
}

/// Where the permits of an offer come from.
#[derive(Clone, Copy)]
pub(crate) enum Source {
    /// With its TTL and its permits.
    Attempt(Duration, u32),
    Release(u32),
}

/// Permits of a semaphore that go back to the backend.
#[derive(Clone, Copy)]
pub(crate) struct Return {
    pub permits: u32,
    /// Whether it ends a run, so that the queue waits for its first try.
    pub ends_run: bool,
}

pub(crate) enum CounterAction<R> {
    Queue(QueueAction<R>),
    Offer(Waiter<R>, Offer, Source),
    Return(Return),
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
            run: None,
            has_passed: false,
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
            let offer = Offer {
                until: until.min(step.offer_end()),
                id,
            };
            self.make_offer(
                step,
                waiter,
                offer,
                Source::Attempt(granted.claim.ttl, granted.claim.permits),
            );
        }
    }

    fn make_offer(
        &mut self,
        step: &mut CounterStep<'_, R>,
        to: Waiter<R>,
        offer: Offer,
        source: Source,
    ) {
        if !self.has_passed {
            self.run.take_if(|run| !run.goes_on(step.now, LONGEST_RUN));
        }
        self.run = Some(Run::with_grant(self.run, step.now));
        self.offers.insert(offer, source);
        step.push(CounterAction::Offer(to, offer, source));
    }

    /// `None` if the offer has been withdrawn.
    pub fn collect(&mut self, offer: Offer) -> Option<Source> {
        self.offers.remove(&offer)
    }

    pub fn withdraw(&mut self, step: &mut CounterStep<'_, R>, offer: Offer) {
        match self.offers.remove(&offer) {
            Some(Source::Attempt(ttl, permits)) => {
                self.queue.permits_returned(step.now, permits);
                self.queue.undo(step, offer.id, ttl);
            }
            Some(Source::Release(permits)) => {
                let rest = self.release(step, permits);
                step.actions.extend(rest.map(CounterAction::Return));
            }
            None => {}
        }
    }

    /// Releases permits of a semaphore. Returns those that no local waiter takes, which count as held until they are back.
    pub fn release(&mut self, step: &mut CounterStep<'_, R>, mut permits: u32) -> Option<Return> {
        self.queue.permits_returned(step.now, permits);
        let is_in_run = |run: Option<Run>| run.is_some_and(|it| it.goes_on(step.now, LONGEST_RUN));
        let (now, is_in_run) = (step.now, is_in_run(self.run) && !step.closing);
        while is_in_run && let Some(waiter) = self.queue.leave_with(step, permits) {
            let (id, wanted) = (HoldId::next(), waiter.request.permits);
            (permits, self.has_passed) = (permits - wanted, true);
            let until = now + step.rules.timing.renewal_period();
            self.make_offer(step, waiter, Offer { until, id }, Source::Release(wanted));
        }
        if permits == 0 {
            return None;
        }
        let ends_run = !is_in_run && self.end_run();
        if ends_run {
            self.queue.release_begun();
        }
        self.permit_holders += 1;
        Some(Return { permits, ends_run })
    }

    /// Says whether permits have passed to a waiter in it.
    pub fn end_run(&mut self) -> bool {
        self.run = None;
        std::mem::take(&mut self.has_passed)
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
        let next = self.queue.next_event(step.rules, false);
        next.into_iter().chain(offer_end).min()
    }
}
