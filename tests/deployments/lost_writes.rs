//! Replication is asynchronous, so a failover can lose a grant. Acknowledgement narrows that window, and no more.

use super::failover::kill_primary;
use super::replica::Replica;
use crate::support::*;

/// The replica keeps asking for the stream, and is refused.
fn cut_replication(env: &Env<Alone<impl Topology>>) {
    env.operate(|servers| {
        let primary = servers.serving(NAME);
        primary.insist::<()>(&["ACL", "SETUSER", "default", "-psync", "-sync"]);
        primary.insist::<()>(&["CLIENT", "KILL", "TYPE", "replica"]);
    });
}

async fn without_acknowledgement_a_failover_admits_a_second_holder(
    env: Env<Alone<impl Topology>>,
) -> Outcome {
    let unchecked = |c: Config| c.replica_acknowledgements(0);
    let a = env.client(unchecked).await.get_fenced_lock(NAME);
    let b = env.client(unchecked).await.get_fenced_lock(NAME);
    cut_replication(&env);
    let first = a.acquire().await?;
    kill_primary(&env);
    let second = soon(b.acquire()).await?;
    assert!(first.is_held() && second.is_held());
    // The counter's step was lost with the grant, so only the clock tells the two apart.
    assert!(second.token() > first.token());

    assert_lost!(first.extend(LONG).await, Removed);
    soon(first.lost()).await;
    Ok(second.unlock().await?)
}

async fn by_default_the_grant_that_a_failover_would_lose_is_refused(
    env: Env<Alone<impl Topology>>,
) -> Outcome {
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
    let (a, b) = env.rivals().await;
    let guard = a.acquire().await?;
    cut_replication(&env);
    guard.unlock().await?;
    kill_primary(&env);
    passes_through(&b).await
}

async fn an_acknowledged_grant_is_lost_if_another_replica_is_promoted(env: Env<Redis>) -> Outcome {
    let (_current, behind) = (Replica::of(&env).await, Replica::of(&env).await);
    let a = env.lock(|c| c.replica_acknowledgements(1)).await;
    behind.link.black_hole();
    let first = a.acquire().await?;
    behind.server.insist::<()>(&["REPLICAOF", "NO", "ONE"]);
    let b = Client::connect(behind.server.url()).await?.get_lock(NAME);
    let second = soon(b.acquire()).await?;
    assert!(first.is_held() && second.is_held());
    Ok(())
}

on_own_deployments!(
    without_acknowledgement_a_failover_admits_a_second_holder,
    by_default_the_grant_that_a_failover_would_lose_is_refused,
    a_release_that_a_failover_lost_is_sent_again,
);
on_redis!(an_acknowledged_grant_is_lost_if_another_replica_is_promoted);
