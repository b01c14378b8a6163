//! The decisions of a semaphore and a limiter: batches, small requests that pass large ones, and local hand-over.

use std::collections::VecDeque;

use smallvec::SmallVec;
use tokio::time::Instant;

use super::driver::{NOTHING, ms};
use crate::backend::{Abilities, Attempt, Grant, Kind};
use crate::config::Timing;
use crate::engine::state::counter::{CounterAction, CounterState, CounterStep, Offer};
use crate::engine::state::step::{Rules, Step};
use crate::engine::state::waiter::{
    AcquireRequest, Patience, PendingTake, QueueAction, QueueSkipping, WaiterState,
};
use crate::owner::{Caller, Owner};

/// Its waiters are known by letters.
struct Counter {
    state: CounterState<char>,
    rules: Rules,
    now: Instant,
    alarm: Option<Instant>,
    takes: VecDeque<PendingTake<char>>,
    offers: Vec<Offer>,
}

impl Counter {
    /// The first waiter has been refused.
    fn with_waiters(kind: Kind, waiters: impl IntoIterator<Item = (char, u32)>) -> Self {
        let now = Instant::now();
        let mut counter = Self {
            state: CounterState::default(),
            rules: Rules {
                kind,
                abilities: Abilities::LEAST,
                timing: Timing::default(),
                epoch: now,
            },
            now,
            alarm: None,
            takes: VecDeque::new(),
            offers: Vec::new(),
        };
        for (letter, permits) in waiters {
            counter.wait(letter, permits);
        }
        counter.refuse();
        counter
    }

    fn event(
        &mut self,
        event: impl FnOnce(&mut CounterState<char>, &mut CounterStep<'_, char>),
    ) -> Vec<String> {
        let mut step = Step {
            rules: &self.rules,
            now: self.now,
            closing: false,
            rechecked_at: None,
            changed: false,
            actions: SmallVec::new(),
        };
        self.state.catch_up(&mut step);
        event(&mut self.state, &mut step);
        self.alarm = self.state.decide(&mut step);
        let in_words = |action| match action {
            CounterAction::Queue(QueueAction::Take(_, take)) => {
                let words = format!("take {}", take.claim.permits);
                self.takes.push_back(take);
                words
            }
            CounterAction::Queue(_) => "something else".into(),
            CounterAction::Offer(waiter, offer, _) => {
                self.offers.push(offer);
                format!("offer {}", waiter.reply)
            }
            CounterAction::Return(rest) if rest.ends_run => {
                format!("return {}, last", rest.permits)
            }
            CounterAction::Return(rest) => format!("return {}", rest.permits),
        };
        step.actions.into_iter().map(in_words).collect()
    }

    fn wait(&mut self, letter: char, permits: u32) -> Vec<String> {
        let mut request = AcquireRequest::new(Caller::alone(Owner::new()), None, self.now);
        request.permits = permits;
        let waiter = WaiterState::new(request, letter, Patience::Untimed(self.now));
        self.event(|state, step| {
            state.queue.enter(step, waiter, QueueSkipping::Never, false);
        })
    }

    fn answer(&mut self, attempt: Attempt) -> Vec<String> {
        let take = self.takes.pop_front().unwrap();
        self.event(|state, step| {
            if let Some(granted) = state.queue.conclude(step, take, Ok(attempt)) {
                state.offer(step, granted);
            }
        })
    }

    fn grant(&mut self) -> Vec<String> {
        self.answer(Attempt::Granted(Grant::expiring(
            self.now,
            ms(30_000),
            None,
        )))
    }

    fn refuse(&mut self) -> Vec<String> {
        self.answer(Attempt::Busy(ms(2000)))
    }

    fn wake(&mut self) -> Vec<String> {
        self.event(|state, step| state.queue.wake(step.now))
    }

    fn release(&mut self, permits: u32) -> Vec<String> {
        self.event(|state, step| {
            let rest = state.release(step, permits);
            step.actions.extend(rest.map(CounterAction::Return));
        })
    }

    /// Until something happens.
    fn sleep(&mut self) -> Vec<String> {
        self.now = self.alarm.unwrap();
        match self.event(|_, _| ()) {
            actions if actions.is_empty() => self.sleep(),
            actions => actions,
        }
    }
}

fn ones(last: char) -> impl Iterator<Item = (char, u32)> {
    ('a'..=last).map(|letter| (letter, 1))
}

#[test]
fn each_wake_up_sends_one_attempt_without_waiting_for_the_others() {
    let mut semaphore = Counter::with_waiters(Kind::Semaphore, ones('z'));
    for _ in 0..3 {
        assert_eq!(semaphore.wake(), ["take 1"]);
    }
    assert_eq!(semaphore.grant(), ["offer a"]);
    assert_eq!(semaphore.grant(), ["offer b"]);
    assert_eq!(semaphore.grant(), ["offer c", "take 1"]);
    assert_eq!(semaphore.refuse(), NOTHING);
}

#[test]
fn the_attempts_of_a_round_trip_double_until_one_is_refused() {
    let mut limiter = Counter::with_waiters(Kind::RateLimiter, ones('z'));
    limiter.sleep();
    for expected in [1, 2, 4, 8] {
        assert_eq!(limiter.takes.len(), expected);
        (0..expected).for_each(|_| drop(limiter.grant()));
    }
    while !limiter.takes.is_empty() {
        assert_eq!(limiter.refuse(), NOTHING);
    }
}

#[test]
fn a_grant_goes_to_the_earliest_waiter_whichever_attempt_has_won_it() {
    let mut semaphore = Counter::with_waiters(Kind::Semaphore, ones('c'));
    semaphore.wake();
    semaphore.wake();
    semaphore.takes.swap(0, 1);
    assert_eq!(semaphore.grant(), ["offer a"]);
    assert_eq!(semaphore.grant(), ["offer b", "take 1"]);
}

#[test]
fn a_refusal_from_before_a_wake_up_stops_nobody() {
    let mut semaphore = Counter::with_waiters(Kind::Semaphore, ones('a'));
    semaphore.wake();
    assert_eq!(semaphore.wake(), NOTHING);
    assert_eq!(semaphore.refuse(), ["take 1"]);
}

#[test]
fn a_small_request_passes_a_large_one_of_a_semaphore_but_not_of_a_limiter() {
    let mut semaphore = Counter::with_waiters(Kind::Semaphore, [('a', 9)]);
    assert_eq!(semaphore.wait('b', 9), NOTHING);
    assert_eq!(semaphore.wait('c', 2), ["take 2"]);
    assert_eq!(semaphore.grant(), ["offer c"]);
    let mut limiter = Counter::with_waiters(Kind::RateLimiter, [('a', 9)]);
    assert_eq!(limiter.wait('c', 2), NOTHING);
}

#[test]
fn small_requests_pause_until_the_permits_are_back_and_then_go_on() {
    let mut semaphore = Counter::with_waiters(Kind::Semaphore, [('a', 9)]);
    for letter in ['b', 'c'] {
        assert_eq!(semaphore.wait(letter, 1), ["take 1"]);
        semaphore.grant();
        semaphore.now += ms(500);
    }
    assert_eq!(semaphore.wait('d', 1), NOTHING);
    assert_eq!(semaphore.release(2), ["return 2"]);
    assert_eq!(semaphore.wake(), ["take 9"]);
    assert_eq!(semaphore.refuse(), NOTHING);
    assert_eq!(semaphore.sleep(), ["take 1"]);
}

#[test]
fn permits_pass_to_local_waiters_for_one_run_and_then_go_back() {
    let mut semaphore = Counter::with_waiters(Kind::Semaphore, ones('z'));
    assert_eq!(semaphore.release(1), ["return 1"]);
    semaphore.wake();
    semaphore.grant();
    semaphore.refuse();
    semaphore.now += ms(19);
    assert_eq!(semaphore.release(2), ["offer b", "offer c"]);
    semaphore.now += ms(1);
    assert_eq!(semaphore.release(1), ["return 1, last"]);
    assert_eq!(semaphore.release(1), ["return 1"]);
    assert_eq!(semaphore.wake(), NOTHING);
}

#[test]
fn permits_that_a_local_waiter_does_not_collect_go_back() {
    let mut semaphore = Counter::with_waiters(Kind::Semaphore, [('a', 3), ('b', 3)]);
    semaphore.wake();
    semaphore.grant();
    semaphore.refuse();
    assert_eq!(semaphore.release(4), ["offer b", "return 1"]);
    let offer = semaphore.offers[1];
    assert_eq!(
        semaphore.event(|state, step| state.withdraw(step, offer)),
        ["return 3"]
    );
}
