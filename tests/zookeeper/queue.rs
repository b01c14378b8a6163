//! Waiters have a node each, and are woken one at a time.

use ferrisson::RedLock;

use crate::support::*;

/// Starts an acquisition, and waits until its node is on the server.
async fn queued(env: &Env<ZooKeeper>, lock: &RLock) -> Waiter {
    let (before, lock) = (env.queue(NAME).await.len(), lock.clone());
    let waiter = tokio::spawn(async move { lock.acquire().await });
    eventually!(env.queue(NAME).await.len() == before + 1);
    waiter
}

async fn a_release_wakes_one_of_fifty_clients_in_order_of_arrival(env: Env<ZooKeeper>) -> Outcome {
    let mut guard = env.lock(usual).await.acquire().await?;
    let (mut waiters, mut taps) = (Vec::new(), Vec::new());
    for _ in 0..50 {
        let (client, requests) = env.tapped(|c| c.response_timeout(LONG)).await;
        waiters.push(queued(&env, &client.get_lock(NAME)).await);
        taps.push(requests);
    }
    let mut all_but_the_last = env.queue(NAME).await;
    all_but_the_last.pop();
    all_but_the_last.sort();
    eventually!(env.watches() == all_but_the_last);

    taps.iter().for_each(|tap| tap.forget());
    for (turn, waiter) in waiters.into_iter().enumerate() {
        guard.unlock().await?;
        guard = soon(waiter).await??;
        let looks: Vec<_> = taps.iter().map(|tap| tap.count(Operation::List)).collect();
        let expected: Vec<_> = (0..50).map(|n| usize::from(n <= turn)).collect();
        assert_eq!(looks, expected);
    }
    Ok(guard.unlock().await?)
}

async fn the_waiters_of_two_clients_are_served_as_they_came(env: Env<ZooKeeper>) -> Outcome {
    let (a, b) = env.rivals().await;
    let guard = a.acquire().await?;
    let mut waiters = Vec::new();
    for lock in [&a, &a, &b, &a, &b, &b, &a] {
        waiters.push(queued(&env, lock).await);
    }
    // The one behind it in its client must not move up into its place.
    waiters.remove(1).abort();
    eventually!(env.queue(NAME).await.len() == 7);
    guard.unlock().await?;
    for waiter in waiters {
        gets_in(waiter).await?;
    }
    Ok(())
}

async fn a_waiter_whose_node_is_deleted_queues_again(env: Env<ZooKeeper>) -> Outcome {
    let (a, b) = env.rivals().await;
    let guard = a.acquire().await?;
    let waiters = [queued(&env, &b).await, queued(&env, &b).await];
    for node in &env.queue(NAME).await[1..] {
        env.admin.delete(node, None).await?;
    }
    guard.unlock().await?;
    for waiter in waiters {
        gets_in(waiter).await?;
    }
    Ok(())
}

async fn a_refusal_leaves_neither_node_nor_watch(env: Env<ZooKeeper>) -> Outcome {
    let (a, b) = env.rivals().await;
    let guard = a.acquire().await?;
    for wait in [NO_WAIT, BRIEF] {
        assert!(!b.try_lock_for(wait).await?);
        assert_eq!(env.queue(NAME).await.len(), 1);
        eventually!(env.watches().is_empty());
    }
    Ok(guard.unlock().await?)
}

async fn a_free_lock_costs_a_create_a_list_and_a_delete(env: Env<ZooKeeper>) -> Outcome {
    let (client, requests) = env.tapped(|c| c.response_timeout(LONG)).await;
    let _keeps_the_parent = client.get_lock("/a/b").acquire().await?;
    requests.forget();
    passes_through(&client.get_lock("/a")).await?;
    let operations = [Operation::Create, Operation::List, Operation::Delete];
    assert_eq!(operations.map(|kind| requests.count(kind)), [1; 3]);
    assert_eq!(requests.count(Operation::Multi), 0);
    Ok(())
}

async fn a_request_that_breaks_off_leaves_no_orphan(env: Env<ZooKeeper>) -> Outcome {
    let (client, requests) = env.tapped(usual).await;
    let (a, b) = (client.get_lock(NAME), env.lock(usual).await);
    for fault in [Fault::DropReply, Fault::DropRequest] {
        let guard = b.acquire().await?;
        let create = requests.on_next(Operation::Create, fault);
        let next = waiter(&a).await;
        create.sprung().await;
        guard.unlock().await?;
        let guard = soon(next).await??;
        assert_eq!(env.queue(NAME).await.len(), 1);

        let delete = requests.on_next(Operation::Delete, fault);
        soon(guard.unlock()).await?;
        delete.sprung().await;
        assert!(is_free(&b).await?);
    }
    Ok(())
}

async fn an_orphan_is_removed_although_nobody_asks_again(env: Env<ZooKeeper>) -> Outcome {
    let (client, requests) = env.tapped(usual).await;
    let guard = env.lock(usual).await.acquire().await?;
    let create = requests.on_next(Operation::Create, Fault::DropReply);
    assert_fails!(client.get_lock(NAME).try_lock().await, Unavailable);
    create.answered().await;
    eventually!(env.queue(NAME).await.len() == 1);
    Ok(guard.unlock().await?)
}

async fn a_member_of_a_quorum_wakes_its_waiters(env: Env<ZooKeeper>) -> Outcome {
    let url = &env.urls()[0];
    let member = |n| Config::new(format!("{url}/{n}")).lock_watchdog_timeout(LONG);
    let mut locks = Vec::new();
    for _ in 0..2 {
        let client = RedLock::with_configs((0..3).map(member)).await?;
        locks.push(client.get_lock(NAME));
    }
    for turn in 0..4 {
        let guard = soon(locks[turn % 2].acquire()).await?;
        let next = waiter(&locks[1 - turn % 2]).await;
        guard.unlock().await?;
        gets_in(next).await?;
    }
    Ok(())
}

on_zookeeper!(
    a_release_wakes_one_of_fifty_clients_in_order_of_arrival,
    the_waiters_of_two_clients_are_served_as_they_came,
    a_waiter_whose_node_is_deleted_queues_again,
    a_refusal_leaves_neither_node_nor_watch,
    a_free_lock_costs_a_create_a_list_and_a_delete,
    a_request_that_breaks_off_leaves_no_orphan,
    an_orphan_is_removed_although_nobody_asks_again,
    a_member_of_a_quorum_wakes_its_waiters,
);
