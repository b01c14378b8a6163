//! Holders that are real processes, and die or stand still.

use crate::support::*;

async fn a_process_keeps_its_lock_until_it_unlocks(env: Env<AnyServer>) -> Outcome {
    let (holder, _) = env.holder_process().await;
    let next = waiter(&env.lock(usual).await).await;
    holder.ask_to_finish();
    assert_eq!(holder.next_answer().await, "held");
    assert_eq!(holder.next_answer().await, "released");
    gets_in(next).await
}

async fn the_lock_of_a_killed_process_passes_on_within_its_lease(env: Env<AnyServer>) -> Outcome {
    let (holder, _) = env.holder_process().await;
    let mut next = waiter(&env.lock(usual).await).await;
    assert!(timeout(WATCHDOG + BRIEF, &mut next).await.is_err());
    holder.kill();
    timeout(WATCHDOG + SLACK, gets_in(next)).await?
}

async fn a_frozen_process_wakes_up_fenced_off_and_knows_it(env: Env<AnyServer>) -> Outcome {
    let (holder, old_token) = env.holder_process().await;
    let lock = env.fullest_lock(&env.client(usual).await, NAME);
    holder.freeze();
    let guard = soon(lock.acquire()).await?;
    assert_eq!(guard.token() > Some(old_token), env.fences());
    holder.ask_to_finish();
    holder.thaw();
    assert_eq!(holder.next_answer().await, "not held");
    assert_eq!(holder.next_answer().await, "lost");
    Ok(guard.unlock().await?)
}

shared_tests! {
    AnyServer;
    [Backends]:
        a_process_keeps_its_lock_until_it_unlocks,
        a_frozen_process_wakes_up_fenced_off_and_knows_it;
    [Backends, Mixed]:
        the_lock_of_a_killed_process_passes_on_within_its_lease;
}
