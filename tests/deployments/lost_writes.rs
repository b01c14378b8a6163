//! Replication is asynchronous, so a failover can lose a grant. Acknowledgement prevents that.

use super::failover::kill_primary;
use super::replica::Replica;
use crate::support::*;

/// The replica keeps asking for the stream, and is refused.
pub fn cut_replication(env: &Env<Alone<impl Topology>>) {
    env.operate(|servers| {
        let primary = servers.serving(NAME);
        primary.insist::<()>(&["ACL", "SETUSER", "default", "-psync", "-sync"]);
        primary.insist::<()>(&["CLIENT", "KILL", "TYPE", "replica"]);
    });
}

async fn without_acknowledgement_a_failover_admits_a_second_holder(
    env: Env<Alone<impl Topology>>,
) -> Outcome {
    needs!(Acl);
    let unchecked = |c: Config| c.replica_acknowledgements(0);
    let (holder, link) = env.proxied(unchecked).await;
    let a = holder.get_fenced_lock(NAME);
    let b = env.client(unchecked).await.get_fenced_lock(NAME);
    cut_replication(&env);
    let first = a.acquire().await?;
    // Or it would find its loss as soon as the primary has changed.
    link.black_hole();
    kill_primary(&env);
    let second = soon(b.acquire()).await?;
    assert!(first.is_held() && second.is_held());
    // The counter's step was lost with the grant, so only the clock tells the two apart.
    assert!(second.token() > first.token());

    link.heal();
    assert_eq!(soon(first.lost()).await, LossReason::Removed);
    Ok(second.unlock().await?)
}

async fn by_default_the_grant_that_a_failover_would_lose_is_refused(
    env: Env<Alone<impl Topology>>,
) -> Outcome {
    needs!(Acl);
    let (a, b) = env.rivals().await;
    passes_through(&a).await?;
    cut_replication(&env);
    assert_fails!(a.try_acquire(NO_WAIT).await, NotReplicated);
    kill_primary(&env);
    let only = soon(b.acquire()).await?;
    eventually!(matches!(is_free(&a).await, Ok(false)));
    Ok(only.unlock().await?)
}

async fn a_release_that_a_failover_lost_is_sent_again(env: Env<Alone<impl Topology>>) -> Outcome {
    needs!(Acl);
    let (a, b) = env.rivals().await;
    let guard = a.acquire().await?;
    cut_replication(&env);
    guard.unlock().await?;
    kill_primary(&env);
    passes_through(&b).await
}

async fn a_grant_waits_for_the_replica_that_lags(env: Env<Redis>) -> Outcome {
    let (current, behind) = (Replica::of(&env).await, Replica::of(&env).await);
    let lock = env.lock(usual).await;
    behind.link.black_hole();
    let refusal = assert_fails!(lock.try_acquire(NO_WAIT).await, NotReplicated);
    assert!(refusal.contains("1 of 2 replicas"), "{refusal}");
    behind.link.heal();
    let guard = soon(lock.acquire()).await?;
    assert!(current.has(NAME) && behind.has(NAME));
    Ok(guard.unlock().await?)
}

async fn a_silent_replica_is_left_out_until_it_has_caught_up(env: Env<Redis>) -> Outcome {
    let (_current, silent) = (Replica::of(&env).await, Replica::of(&env).await);
    let lock = env.lock(usual).await;
    silent.link.black_hole();
    let guard = lock.try_acquire(PATIENCE * 2).await?.unwrap();
    assert!(!silent.has(NAME));
    guard.unlock().await?;

    silent.link.heal();
    silent.link.delay(BRIEF);
    eventually!({
        let guard = lock.acquire().await?;
        let (field, _) = env.owner_of(NAME);
        let has_it = silent.server.insist(&["HEXISTS", NAME, &field]);
        guard.unlock().await?;
        has_it
    });
    Ok(())
}

on_own_deployments!(
    without_acknowledgement_a_failover_admits_a_second_holder,
    by_default_the_grant_that_a_failover_would_lose_is_refused,
    a_release_that_a_failover_lost_is_sent_again,
);
on_redis!(
    a_grant_waits_for_the_replica_that_lags,
    a_silent_replica_is_left_out_until_it_has_caught_up
);
