//! A hold is bound to a session, and a lease to the client that ends it.

use crate::support::*;

fn short_session(config: Config) -> Config {
    config.zookeeper_session_timeout(WATCHDOG * 2)
}

async fn owner_of_the_lock(env: &Env<ZooKeeper>) -> Outcome<i64> {
    let (_, stat) = env.admin.get_data(&env.queue(NAME).await[0]).await?;
    Ok(stat.ephemeral_owner)
}

async fn a_holder_is_told_before_its_session_expires_and_the_client_goes_on(
    env: Env<ZooKeeper>,
) -> Outcome {
    let (client, proxy) = env.proxied(short_session).await;
    let (a, b) = (client.get_lock(NAME), env.lock(usual).await);
    let first = a.acquire_with_lease(LONG).await?;
    let old_session = owner_of_the_lock(&env).await?;
    proxy.black_hole();
    let second = soon(b.acquire()).await?;
    assert!(!first.is_held());
    assert_eq!(soon(first.lost()).await, LossReason::Unconfirmed);
    proxy.heal();
    let next = waiter(&a).await;
    assert_lost!(first.unlock().await, Unconfirmed);
    second.unlock().await?;
    let third = soon(next).await??;
    assert_ne!(owner_of_the_lock(&env).await?, old_session);
    Ok(third.unlock().await?)
}

async fn waiters_outlast_their_session_and_keep_their_order(env: Env<ZooKeeper>) -> Outcome {
    let (client, proxy) = env.proxied(short_session).await;
    let guard = env.lock(usual).await.acquire().await?;
    let lock = client.get_lock(NAME);
    let waiters = [waiter(&lock).await, waiter(&lock).await];
    eventually!(env.queue(NAME).await.len() == 3);
    proxy.refuse();
    eventually!(env.queue(NAME).await.len() == 1);
    proxy.heal();
    eventually!(env.queue(NAME).await.len() == 3);
    guard.unlock().await?;
    for waiter in waiters {
        gets_in(waiter).await?;
    }
    Ok(())
}

async fn a_waiter_keeps_its_node_through_a_reconnection(env: Env<ZooKeeper>) -> Outcome {
    let (client, proxy) = env.proxied(usual).await;
    let guard = env.lock(usual).await.acquire().await?;
    let next = waiter(&client.get_lock(NAME)).await;
    eventually!(env.watches().len() == 1);
    let nodes = env.queue(NAME).await;
    proxy.refuse();
    eventually!(env.watches().is_empty());
    proxy.heal();
    eventually!(env.watches().len() == 1);
    assert_eq!(env.queue(NAME).await, nodes);
    guard.unlock().await?;
    gets_in(next).await
}

async fn holds_are_checked_after_a_reconnection(env: Env<ZooKeeper>) -> Outcome {
    let (client, proxy) = env.proxied(usual).await;
    let kept = client.get_lock("kept").acquire().await?;
    let renewed = client.get_lock("renewed").acquire().await?;
    let leased = client.get_lock("leased").acquire_with_lease(LONG).await?;
    proxy.refuse();
    env.erase("renewed").await;
    env.erase("leased").await;
    proxy.heal();
    for guard in [renewed, leased] {
        assert_eq!(timeout(SLACK, guard.lost()).await?, LossReason::Removed);
    }
    Ok(kept.unlock().await?)
}

async fn a_lease_longer_than_the_session_timeout_is_confirmed_and_ends(
    env: Env<ZooKeeper>,
) -> Outcome {
    let (client, requests) = env.tapped(short_session).await;
    let (start, lease) = (Instant::now(), WATCHDOG * 3);
    let guard = client.get_lock(NAME).acquire_with_lease(lease).await?;
    assert_eq!(soon(guard.lost()).await, LossReason::Expired);
    assert!(requests.count(Operation::Multi) >= 2);
    passes_through(&env.lock(usual).await).await?;
    assert_not_before(start, lease);
    Ok(())
}

async fn a_lease_that_ends_in_an_outage_is_cleared_after_it(env: Env<ZooKeeper>) -> Outcome {
    let (client, proxy) = env.proxied(usual).await;
    let guard = client.get_lock(NAME).acquire_with_lease(LEASE).await?;
    proxy.refuse();
    assert_eq!(soon(guard.lost()).await, LossReason::Expired);
    let next = waiter(&env.lock(usual).await).await;
    proxy.heal();
    gets_in(next).await
}

async fn a_shutdown_closes_the_session_unless_a_lock_is_held(env: Env<ZooKeeper>) -> Outcome {
    for holding in [false, true] {
        let (client, requests) = env.tapped(|c| brisk(c).shutdown_grace(GLANCE)).await;
        let guard = client.get_lock(NAME).acquire().await?;
        let _kept = holding.then_some(guard);
        soon(client.shutdown()).await;
        assert_eq!(requests.count(Operation::Close), usize::from(!holding));
    }
    Ok(())
}

on_zookeeper!(
    a_holder_is_told_before_its_session_expires_and_the_client_goes_on,
    waiters_outlast_their_session_and_keep_their_order,
    a_waiter_keeps_its_node_through_a_reconnection,
    holds_are_checked_after_a_reconnection,
    a_lease_longer_than_the_session_timeout_is_confirmed_and_ends,
    a_lease_that_ends_in_an_outage_is_cleared_after_it,
    a_shutdown_closes_the_session_unless_a_lock_is_held,
);
