//! The fair lock serves its waiters in order.

use futures_util::future::BoxFuture;

use crate::support::*;

async fn fair_lock(env: &Env<Any>) -> RLock {
    env.client(usual).await.get_fair_lock(NAME)
}

/// `queue_up` gives a waiter once the backend knows of it.
pub(super) async fn assert_served_in_order(
    clients: [Subject; 3],
    queue_up: impl for<'a> Fn(&'a RLock) -> BoxFuture<'a, Waiter>,
) -> Outcome {
    let locks = clients.map(|client| client.get_fair_lock(NAME));
    let guard = locks[0].acquire().await?;
    let mut waiters = Vec::new();
    for client in [1, 0, 2, 1, 0, 0, 2, 1] {
        waiters.push(queue_up(&locks[client]).await);
    }
    guard.unlock().await?;
    // A waiter that won out of turn would keep the lock, and the one before it would never get in.
    for waiter in waiters {
        gets_in(waiter).await?;
    }
    Ok(())
}

async fn the_waiters_of_all_clients_are_served_as_they_arrived(env: Env<Any>) -> Outcome {
    let clients = tokio::join!(env.client(usual), env.client(usual), env.client(usual));
    assert_served_in_order(clients.into(), |lock| Box::pin(waiter(lock))).await
}

async fn the_last_holder_cannot_take_the_lock_back_from_a_waiter(env: Env<Any>) -> Outcome {
    let (a, b) = tokio::join!(fair_lock(&env), fair_lock(&env));
    for _ in 0..5 {
        let guard = a.acquire().await?;
        let next = waiter(&b).await;
        env.settle(&b).await;
        guard.unlock().await?;
        assert!(!is_free(&a).await?);
        gets_in(next).await?;
    }
    Ok(())
}

async fn waiters_that_give_up_delay_nobody(env: Env<Any>) -> Outcome {
    let (a, b, c) = tokio::join!(fair_lock(&env), fair_lock(&env), fair_lock(&env));
    let guard = a.acquire().await?;
    let cancelled = [waiter(&b).await, waiter(&b).await];
    assert!(!b.try_lock_for(GLANCE).await?);
    for waiter in cancelled {
        waiter.abort();
        assert!(waiter.await.is_err());
    }
    assert!(b.is_locked().await?);
    guard.unlock().await?;
    // An entry that stayed would keep out single attempts for five seconds.
    timeout(SLACK, async { eventually!(is_free(&c).await.unwrap()) }).await?;
    Ok(())
}

shared_tests! {
    Any;
    [Memory]:
        the_waiters_of_all_clients_are_served_as_they_arrived;
    [Memory, Redis, ZooKeeper, Cluster]:
        the_last_holder_cannot_take_the_lock_back_from_a_waiter,
        waiters_that_give_up_delay_nobody;
}
