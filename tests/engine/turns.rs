//! Taking turns with other clients.

use std::time::Duration;

use tokio::time::Instant;

use super::driver::ms;
use crate::engine::state::turns::Turns;

const LONGEST_RUN: Duration = ms(20);
const MOST_GRANTS: u32 = 2000;
const FOR_LISTENERS: Duration = ms(5);

#[test]
fn a_run_ends_by_time_or_by_count() {
    let now = Instant::now();
    let mut turns = Turns::default();
    turns.granted(now);
    assert!(turns.may_hand_over(now));
    assert!(!turns.may_hand_over(now + LONGEST_RUN));
    (1..MOST_GRANTS).for_each(|_| turns.granted(now));
    assert!(!turns.may_hand_over(now));
}

#[test]
fn taking_a_lock_again_continues_the_run_only_while_others_listen() {
    for (rivals, continues) in [(0, false), (1, true)] {
        let now = Instant::now();
        let mut turns = Turns::default();
        turns.granted(now);
        turns.released(now, rivals, false);
        assert_eq!(turns.not_before(), None);
        turns.granted(now + LONGEST_RUN / 2);
        assert_eq!(turns.may_hand_over(now + LONGEST_RUN), !continues);
    }
}

#[test]
fn after_a_run_each_rival_goes_first_once() {
    let mut now = Instant::now();
    let mut turns = Turns::default();
    turns.granted(now);
    now += LONGEST_RUN;
    turns.released(now, 3, true);
    for _ in 0..3 {
        assert_eq!(turns.not_before(), Some(now + FOR_LISTENERS));
        turns.refused();
        now += LONGEST_RUN;
        turns.woken(now);
    }
    assert!(turns.not_before() < Some(now));
}
