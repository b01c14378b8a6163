//! The decisions about a hold, from its offer to its release or loss.

use super::driver::{Driver, NOTHING, ms};
use crate::LossReason;
use crate::backend::{Kind, Queue};
use crate::engine::state::lock_action::Entrance;
use crate::engine::state::renewal::HoldWrite;
use crate::engine::state::waiter::QueueSkipping;

#[test]
fn an_offer_that_nobody_collects_is_released_and_not_renewed() {
    let mut lock = Driver::new();
    lock.lock('a');
    lock.grant();
    assert_eq!(lock.sleep(), (ms(10_000), vec!["release".into()]));
}

#[test]
fn a_hold_with_no_lease_is_renewed_after_a_third_of_its_term() {
    let mut lock = Driver::held_by('a', None);
    assert_eq!(lock.sleep(), (ms(10_000), vec!["renew".into()]));
}

#[test]
fn a_hold_whose_renewal_gets_no_answer_is_lost_before_its_ttl() {
    let mut lock = Driver::held_by('a', None);
    lock.sleep();
    assert_eq!(lock.sleep(), (ms(19_698), vec!["lost: Unconfirmed".into()]));
}

#[test]
fn a_failed_renewal_is_soon_tried_again() {
    let mut lock = Driver::held_by('a', None);
    lock.sleep();
    lock.event(|state, step| {
        let hold = state.hold.as_mut().unwrap();
        hold.renewal.end(step.rules, step.now, false);
    });
    assert_eq!(lock.sleep(), (ms(10), vec!["renew".into()]));
}

#[test]
fn a_lease_is_never_renewed_and_its_unlock_fails_once() {
    let mut lock = Driver::held_by('a', Some(ms(20_000)));
    assert_eq!(lock.sleep(), (ms(19_798), vec!["lost: Expired".into()]));
    assert_eq!(lock.unlock('a'), ["undo", "error Some(Expired)"]);
    assert_eq!(lock.unlock('a'), ["error None"]);
}

#[test]
fn any_event_after_the_validity_finds_the_hold_lost() {
    let mut lock = Driver::held_by('a', None);
    lock.now += ms(30_000);
    let (entrance, actions) = lock.enter('a', None, QueueSkipping::IfShared);
    assert!(matches!(entrance, Entrance::Lost(LossReason::Unconfirmed)));
    assert_eq!(actions, ["lost: Unconfirmed"]);
    assert_eq!(lock.lock('a'), ["take a"]);
}

#[test]
fn only_the_last_unlock_releases() {
    let mut lock = Driver::held_by('a', None);
    assert_eq!(lock.lock('a'), ["reenter a"]);
    lock.collect();
    assert_eq!(lock.unlock('b'), ["error None"]);
    assert_eq!(lock.unlock('a'), ["recount"]);
    assert_eq!(lock.unlock('a'), ["release"]);
}

#[test]
fn the_lock_passes_to_a_local_waiter_until_the_run_is_over() {
    let passed = vec!["hand over locally to b"];
    for (held_for, expected) in [(19, passed), (20, vec!["release"])] {
        let mut lock = Driver::held_by('a', None);
        assert_eq!(lock.lock('b'), NOTHING);
        lock.now += ms(held_for);
        assert_eq!(lock.unlock('a'), expected);
    }
}

#[test]
fn a_local_successor_has_a_hold_of_its_own_under_the_same_id_and_validity() {
    let mut lock = Driver::held_by('a', None);
    let (first, _) = lock.offer.clone().unwrap();
    let valid_until = lock.state.hold(&first).unwrap().valid_until;
    lock.lock('b');
    lock.now += ms(10);
    lock.unlock('a');
    lock.collect();
    assert!(lock.state.hold(&first).is_none());
    let hold = lock.state.hold.as_ref().unwrap();
    assert_eq!((hold.id(), hold.valid_until), (first.id, valid_until));
    assert_eq!(lock.sleep(), (ms(9990), vec!["renew".into()]));
}

#[test]
fn a_local_successor_soon_asks_for_its_whole_lease() {
    let lease = Some(ms(1000));
    let mut lock = Driver::held_by('a', lease);
    lock.enter('b', lease, QueueSkipping::IfShared);
    lock.now += ms(10);
    lock.unlock('a');
    lock.collect();
    assert_eq!(lock.sleep(), (ms(50), vec!["confirm".into()]));
    let (renewal, _) = lock.event(|state, step| {
        let mut write = HoldWrite::CHECK;
        write.scheduled = true;
        (state.hold.as_mut().unwrap()).begin_write(step.rules, step.now, write)
    });
    assert_eq!(renewal.ttl, ms(950));
}

#[test]
fn a_hand_over_asks_the_backend_unless_the_grant_suits_the_successor_as_it_is() {
    let lease = Some(ms(40));
    let changes: [fn(&mut Driver); 5] = [
        |lock| lock.now += ms(10),
        |lock| drop(lock.wake()),
        |lock| {
            lock.event(|state, step| {
                let hold = state.hold.as_mut().unwrap();
                hold.begin_write(step.rules, step.now, HoldWrite::CHECK);
            });
        },
        |lock| lock.request_of('b').fenced = true,
        |lock| lock.request_of('b').lease = Some(ms(39)),
    ];
    for change in changes {
        let mut lock = Driver::held_by('a', lease);
        lock.enter('b', lease, QueueSkipping::IfShared);
        change(&mut lock);
        assert_eq!(lock.unlock('a'), ["pass to b"]);
    }
}

#[test]
fn a_fair_lock_is_released_and_asked_for_in_one_request_at_any_time() {
    for held_for in [0, 5000] {
        let mut lock = Driver::held_by('a', None);
        (lock.rules.kind, lock.rules.abilities.queue) = (Kind::Fair, Queue::Listed);
        lock.lock('b');
        lock.now += ms(held_for);
        assert_eq!(lock.unlock('a'), ["pass to b"]);
    }
}

#[test]
fn after_a_run_another_client_goes_first() {
    let mut lock = Driver::held_by('a', None);
    lock.lock('b');
    lock.now += ms(20);
    lock.unlock('a');
    assert_eq!(lock.released(Some(2), false), ["report Ok(())"]);
    assert_eq!(lock.sleep(), (ms(5), vec!["take b".into()]));
}

#[test]
fn a_release_that_finds_nothing_is_a_loss_unless_an_earlier_try_explains_it() {
    let removed = vec!["lost: Removed", "report Err(Removed)"];
    for (maybe_applied, expected) in [(false, removed), (true, vec!["report Ok(())"])] {
        let mut lock = Driver::held_by('a', None);
        lock.unlock('a');
        assert_eq!(lock.released(None, maybe_applied), expected);
    }
}

#[test]
fn a_wake_up_while_the_lock_is_held_has_the_hold_confirmed() {
    let mut lock = Driver::held_by('a', Some(ms(20_000)));
    lock.lock('b');
    lock.wake();
    assert_eq!(lock.sleep(), (ms(0), vec!["confirm".into()]));
}

#[test]
fn a_second_grant_ends_the_first_hold_and_is_itself_confirmed() {
    let mut lock = Driver::held_by('a', None);
    lock.enter('b', Some(ms(20_000)), QueueSkipping::Always);
    assert_eq!(lock.grant(), ["lost: Removed", "undo", "offer b"]);
    assert_eq!(lock.sleep(), (ms(0), vec!["confirm".into()]));
}

#[test]
fn a_grant_that_was_on_its_way_during_a_reconnection_is_confirmed() {
    let mut lock = Driver::new();
    lock.lock('a');
    lock.now += ms(1);
    lock.rechecked_at = Some(lock.now);
    lock.grant();
    assert_eq!(lock.sleep(), (ms(0), vec!["confirm".into()]));
}

#[test]
fn an_attempt_follows_a_release_in_the_background_at_once_until_the_run_is_over() {
    for (held_for, expected) in [(19, vec!["take b"]), (20, vec![])] {
        let mut lock = Driver::held_by('a', None);
        lock.rules.abilities.keeps_order = true;
        lock.now += ms(held_for);
        assert_eq!(lock.unlock('a'), ["release"]);
        assert_eq!(lock.lock('b'), expected);
    }
}

#[test]
fn a_run_that_ends_behind_a_followed_release_ends_at_the_next() {
    let mut lock = Driver::held_by('a', None);
    lock.rules.abilities.keeps_order = true;
    lock.now += ms(19);
    lock.unlock('a');
    lock.lock('b');
    lock.now += ms(2);
    lock.released(Some(1), false);
    lock.grant();
    lock.collect();
    lock.unlock('b');
    assert_eq!(lock.lock('c'), NOTHING);
    lock.released(Some(1), false);
    assert_eq!(lock.sleep(), (ms(5), vec!["take c".into()]));
}
