//! The decisions of the wait queue.

use std::time::Duration;

use super::driver::{Driver, NOTHING, ms};
use crate::backend::{Attempt, Queue};
use crate::engine::state::waiter::QueueSkipping;
use crate::failure::{Failure, FailureKind};

fn busy(millis: u64) -> Result<Attempt, Failure> {
    Ok(Attempt::Busy(ms(millis)))
}

fn away() -> Failure {
    Failure::transient("away")
}

#[test]
fn only_the_first_waiter_asks() {
    let mut lock = Driver::new();
    assert_eq!(lock.lock('a'), ["take a"]);
    assert_eq!(lock.lock('b'), NOTHING);
    assert_eq!(lock.grant(), ["offer a"]);
}

#[test]
fn a_caller_with_no_time_asks_past_the_queue() {
    let mut lock = Driver::new();
    lock.lock('a');
    lock.answer(busy(500));
    assert_eq!(lock.enter('b', None, QueueSkipping::Always).1, ["take b"]);
    assert_eq!(lock.answer(busy(9000)), ["b: busy"]);
    assert_eq!(lock.sleep(), (ms(501), vec!["take a".into()]));
}

#[test]
fn a_refused_waiter_subscribes_and_sleeps_until_a_wake_up() {
    let mut lock = Driver::new();
    lock.lock('a');
    assert!(!lock.state.queue().watching);
    assert_eq!(lock.answer(busy(5000)), NOTHING);
    assert!(lock.state.queue().watching);
    assert_eq!(lock.wake(), ["take a"]);
}

#[test]
fn a_wake_up_during_an_attempt_causes_another() {
    let mut lock = Driver::new();
    lock.lock('a');
    assert_eq!(lock.wake(), NOTHING);
    assert_eq!(lock.answer(busy(5000)), ["take a"]);
    assert_eq!(lock.answer(busy(5000)), NOTHING);
}

#[test]
fn a_lock_that_never_expires_is_asked_for_once_a_watchdog_timeout() {
    let mut lock = Driver::new();
    lock.lock('a');
    lock.answer(Ok(Attempt::Busy(Duration::MAX)));
    assert_eq!(lock.sleep(), (ms(30_001), vec!["take a".into()]));
}

#[test]
fn an_attempt_is_undone_before_the_next_only_if_its_outcome_is_unknown() {
    let mut lock = Driver::new();
    lock.lock('a');
    assert_eq!(lock.answer(Err(away())), NOTHING);
    assert_eq!(lock.sleep().1, ["take a"]);
    assert_eq!(lock.answer(Err(away().with_unknown_outcome())), ["undo"]);
    lock.now += ms(1000);
    assert_eq!(lock.wake(), NOTHING);
    assert_eq!(lock.undone(), ["take a"]);
}

#[test]
fn each_waiter_gives_up_after_its_own_outage_timeout() {
    let mut lock = Driver::new();
    let start = lock.now;
    lock.lock('a');
    lock.now += ms(10_000);
    lock.lock('b');
    for (letter, after) in [('a', 30_000), ('b', 40_000)] {
        let verdict = loop {
            match lock.answer(Err(away())) {
                actions if actions.is_empty() => lock.sleep(),
                actions => break actions,
            };
        };
        assert_eq!(verdict, [format!("{letter}: failed")]);
        assert!((ms(after)..=ms(after + 500)).contains(&(lock.now - start)));
        lock.sleep();
    }
}

#[test]
fn a_lasting_failure_ends_only_its_own_waiter() {
    let mut lock = Driver::new();
    lock.lock('a');
    lock.lock('b');
    let failure = Failure::new(FailureKind::WrongType, "a list");
    assert_eq!(lock.answer(Err(failure)), ["a: failed", "take b"]);
}

#[test]
fn a_waiter_whose_time_is_up_takes_the_outcome_of_its_attempt() {
    for (is_granted, expected) in [(true, "offer a"), (false, "a: busy")] {
        let mut lock = Driver::new();
        lock.lock('a');
        let waiter_id = lock.waiter_id('a');
        let left = lock.event(|state, step| state.queue().time_out(step, waiter_id));
        assert!(left.0.is_none());
        let actions = match is_granted {
            true => lock.grant(),
            false => lock.answer(busy(100)),
        };
        assert_eq!(actions, [expected]);
    }
}

#[test]
fn a_grant_for_a_waiter_that_left_is_undone() {
    let mut lock = Driver::new();
    lock.lock('a');
    lock.lock('b');
    let waiter_id = lock.waiter_id('a');
    assert_eq!(
        lock.event(|state, step| state.queue().leave(step, waiter_id))
            .1,
        NOTHING
    );
    assert_eq!(lock.grant(), ["undo"]);
    assert_eq!(lock.undone(), ["take b"]);
}

#[test]
fn a_lease_that_is_spent_on_its_way_gives_way_to_a_longer_one() {
    let mut lock = Driver::new();
    lock.enter('a', Some(ms(5)), QueueSkipping::IfShared);
    lock.lock('b');
    lock.now += ms(5);
    assert_eq!(lock.grant(), ["undo", "a: start over"]);
    lock.undone();
    assert_eq!(lock.sleep().1, ["take b"]);
}

#[test]
fn an_entry_on_the_server_is_removed_only_after_the_request_that_makes_it() {
    let mut lock = Driver::new();
    lock.rules.abilities.queue = Queue::Listed;
    lock.lock('a');
    let waiter_id = lock.waiter_id('a');
    assert_eq!(
        lock.event(|state, step| state.queue().leave(step, waiter_id))
            .1,
        NOTHING
    );
    assert_eq!(lock.answer(busy(100)), ["undo"]);
}

#[test]
fn a_subscription_ends_soon_after_the_last_waiter() {
    let mut lock = Driver::new();
    lock.lock('a');
    lock.answer(busy(5000));
    let waiter_id = lock.waiter_id('a');
    lock.event(|state, step| state.queue().leave(step, waiter_id));
    assert!(lock.state.queue().watching);
    assert_eq!(lock.sleep(), (ms(250), vec![]));
    assert!(!lock.state.queue().watching && lock.alarm.is_none());
}

#[test]
fn closing_turns_the_waiters_away_and_undoes_a_late_grant() {
    let mut lock = Driver::new();
    lock.lock('a');
    lock.lock('b');
    lock.closing = true;
    assert_eq!(lock.event(|_, _| ()).1, ["a: closed", "b: closed"]);
    assert_eq!(lock.grant(), ["undo"]);
}
