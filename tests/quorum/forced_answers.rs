//! What a forced unlock answers when members are slow or their replies are lost.

use ferrisson::{RLock, RedLock};

use super::votes::occupy;
use crate::support::*;

/// The lock of a client on default settings, with a tap before each member.
async fn tapped_lock(env: &Env<RedLock5>) -> Outcome<(RLock, Vec<Tap>)> {
    let tap = |member: &Redis| Tap::start(&[member.server().address()]);
    let taps: Vec<Tap> = env.members.iter().map(tap).collect();
    let url = |tap: &Tap| format!("redis://{}", tap.addresses()[0]);
    let client = RedLock::connect(taps.iter().map(url).collect::<Vec<_>>()).await?;
    Ok((client.get_lock(NAME), taps))
}

async fn a_minority_is_no_holder_although_a_member_is_slow(env: Env<RedLock5>) -> Outcome {
    let _minority = occupy(&env, &[0, 1]).await?;
    let (lock, taps) = tapped_lock(&env).await?;
    let slow = taps[4].on_next("inspect", Fault::HoldRequest);
    let forced = tokio::spawn(async move { lock.force_unlock().await });
    slow.sprung().await;
    // Longer than a query waits for the rest of the members.
    sleep(LEASE).await;
    slow.release();
    assert!(!soon(forced).await??);
    assert!(env.holders_of(NAME).is_empty());
    Ok(())
}

async fn the_answer_is_unknown_if_the_deciding_member_is_silent(env: Env<RedLock5>) -> Outcome {
    let _minority = occupy(&env, &[0, 1]).await?;
    let (lock, taps) = tapped_lock(&env).await?;
    taps[4].on_next("inspect", Fault::DropRequest);
    let message = assert_fails!(soon(lock.force_unlock()).await, OutcomeUnknown);
    assert!(
        message.contains(&taps[4].addresses()[0].to_string()),
        "{message}"
    );
    assert!(env.holders_of(NAME).is_empty());
    Ok(())
}

async fn the_answer_is_unknown_if_the_only_removal_goes_unanswered(env: Env<RedLock5>) -> Outcome {
    let mut majority = occupy(&env, &[0, 1, 2]).await?;
    let (lock, taps) = tapped_lock(&env).await?;
    taps[0].on_next("force", Fault::DropReply);
    let slow = [1, 2].map(|member| taps[member].on_next("force", Fault::HoldRequest));
    let forced = tokio::spawn(async move { lock.force_unlock().await });
    eventually!(env.holders_of(NAME) == [1, 2]);
    // As a holder does that has noticed its loss.
    for guard in majority.split_off(1) {
        guard.unlock().await?;
    }
    for trap in &slow {
        trap.release();
    }
    assert_fails!(soon(forced).await?, OutcomeUnknown);
    Ok(())
}

async fn the_answer_is_unknown_if_only_a_minority_was_forced(env: Env<RedLock5>) -> Outcome {
    let _all = occupy(&env, &[0, 1, 2, 3, 4]).await?;
    let (lock, taps) = tapped_lock(&env).await?;
    for tap in &taps[2..] {
        tap.on_next("force", Fault::DropRequest);
    }
    assert_fails!(soon(lock.force_unlock()).await, OutcomeUnknown);
    assert_eq!(env.holders_of(NAME), [2, 3, 4]);
    Ok(())
}

async fn a_silent_minority_leaves_a_clear_answer_as_it_is(env: Env<RedLock5>) -> Outcome {
    let _majority = occupy(&env, &[0, 1, 2]).await?;
    let (lock, taps) = tapped_lock(&env).await?;
    for held in [true, false] {
        for tap in &taps[3..] {
            tap.on_next("inspect", Fault::DropRequest);
        }
        assert_eq!(soon(lock.force_unlock()).await?, held);
    }
    Ok(())
}

stamp!(
    on_redlock_5,
    RedLock5,
    Real,
    a_minority_is_no_holder_although_a_member_is_slow,
    the_answer_is_unknown_if_the_deciding_member_is_silent,
    the_answer_is_unknown_if_the_only_removal_goes_unanswered,
    the_answer_is_unknown_if_only_a_minority_was_forced,
    a_silent_minority_leaves_a_clear_answer_as_it_is,
);
