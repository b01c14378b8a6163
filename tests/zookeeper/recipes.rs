//! The znodes of the read/write lock and the semaphores, and requests about them that break off.

use futures_util::future::try_join_all;
use uuid::Uuid;
use zookeeper_client::{Acls, CreateMode};

use crate::support::*;

/// The nodes at `path` below the lock's, each as its UUID and the rest.
async fn nodes(env: &Env<ZooKeeper>, path: &str) -> Vec<(Uuid, String)> {
    let parent = format!("{}/_c_", env.path_of(&format!("{NAME}{path}")));
    let split = |node: &String| {
        let (id, rest) = node.strip_prefix(&parent).unwrap().split_at(36);
        (id.parse().unwrap(), rest.to_owned())
    };
    let nodes = env.queue(&format!("{NAME}{path}")).await;
    nodes.iter().map(split).collect()
}

async fn a_writers_read_node_copies_its_number(env: Env<ZooKeeper>) -> Outcome {
    let lock = env.client(usual).await.get_read_write_lock(NAME);
    lock.write_lock().lock().await?;
    let reader = waiter(&lock.read_lock()).await;
    eventually!(env.queue(NAME).await.len() == 2);
    lock.read_lock().lock().await?;
    let mut names: Vec<_> = nodes(&env, "").await.into_iter().map(|it| it.1).collect();
    names.sort();
    assert_eq!(
        names,
        [
            "-__READ__0000000000",
            "-__READ__0000000001",
            "-__WRIT__0000000000"
        ]
    );

    assert!(lock.write_lock().force_unlock().await?);
    assert!(!lock.read_lock().is_held_by_current_task().await?);
    eventually!(env.queue(NAME).await.len() == 1);
    gets_in(reader).await
}

async fn a_permit_is_a_lease_node_and_the_maximum_a_shared_count(env: Env<ZooKeeper>) -> Outcome {
    let permits = env.client(usual).await.get_permit_expirable_semaphore(NAME);
    permits.add_permits(258).await?;
    let maximum = format!("{}/permits", env.path_of(NAME));
    assert_eq!(env.admin.get_data(&maximum).await?.0, [0, 0, 1, 2]);
    let ids = permits.acquire_many(2, LONG).await?;
    let expected = [
        (ids[0].parse()?, "-lease-0000000000".to_owned()),
        (ids[1].parse()?, "-lease-0000000001".to_owned()),
    ];
    assert_eq!(nodes(&env, "/leases").await, expected);
    eventually!(nodes(&env, "/locks").await.is_empty());

    assert_fails!(permits.set_permits(u32::MAX).await, InvalidArgument);
    assert_fails!(permits.add_permits(i32::MAX).await, InvalidArgument);
    env.admin.set_data(&maximum, b"258", None).await?;
    let message = assert_fails!(soon(permits.acquire()).await, WrongType);
    assert!(message.contains("3 bytes"), "{message}");
    env.admin.set_data(&maximum, &[0; 4], None).await?;
    assert!(permits.delete().await?);
    Ok(())
}

async fn only_its_own_client_knows_a_permits_lease(env: Env<ZooKeeper>) -> Outcome {
    let (a, b) = tokio::join!(env.client(usual), env.client(usual));
    let [a, b] = [a, b].map(|client| client.get_permit_expirable_semaphore(NAME));
    a.set_permits(1).await?;
    let id = a.acquire_with_lease(LONG).await?;
    assert_eq!(b.get_lease_time(&id).await?, Some(Duration::MAX));
    let message = assert_fails!(b.update_lease_time(&id, BRIEF).await, Unsupported);
    assert!(message.contains("only the client that took"), "{message}");
    assert!(a.delete().await?);
    Ok(())
}

async fn attempts_at_the_same_time_get_exactly_the_free_permits(env: Env<ZooKeeper>) -> Outcome {
    let mut clients = Vec::new();
    for _ in 0..4 {
        clients.push(env.client(usual).await.get_permit_expirable_semaphore(NAME));
    }
    clients[0].set_permits(3).await?;
    for _ in 0..5 {
        let attempts = clients.iter().map(|it| it.try_acquire_guard(1, NO_WAIT));
        let guards: Vec<_> = try_join_all(attempts)
            .await?
            .into_iter()
            .flatten()
            .collect();
        assert_eq!((guards.len(), nodes(&env, "/leases").await.len()), (3, 3));
        try_join_all(guards.into_iter().map(|guard| guard.release())).await?;
    }
    assert!(clients[0].delete().await?);
    Ok(())
}

async fn a_waiter_for_permits_asks_again_only_after_a_change(env: Env<ZooKeeper>) -> Outcome {
    let (client, requests) = env.tapped(usual).await;
    let permits = client.get_permit_expirable_semaphore(NAME);
    let mut next = Box::pin(permits.acquire_guard(1));
    assert!(stays_pending(&mut next).await);
    eventually!(env.watches().len() == 1);
    eventually!({
        requests.forget();
        stays_pending(&mut next).await && requests.count(Operation::List) == 0
    });
    let maximum = format!("{}/permits", env.path_of(NAME));
    let persistent = CreateMode::Persistent.with_acls(Acls::anyone_all());
    env.admin
        .create(&maximum, &[0, 0, 0, 1], &persistent)
        .await?;
    soon(next).await?.release().await?;
    assert!(permits.delete().await?);
    Ok(())
}

async fn a_downgrade_that_breaks_off_leaves_one_read_node(env: Env<ZooKeeper>) -> Outcome {
    let (client, requests) = env.tapped(usual).await;
    let lock = client.get_read_write_lock(NAME);
    for fault in [Fault::DropReply, Fault::DropRequest] {
        lock.write_lock().lock().await?;
        let reader = waiter(&lock.read_lock()).await;
        let copy = requests.on_next(Operation::Multi, fault);
        soon(lock.read_lock().lock()).await?;
        copy.sprung().await;
        lock.write_lock().unlock().await?;
        gets_in(reader).await?;
        eventually!(env.queue(NAME).await.len() == 1);
        lock.read_lock().unlock().await?;
    }
    Ok(())
}

async fn leases_whose_reply_is_lost_are_not_kept(env: Env<ZooKeeper>) -> Outcome {
    let (client, requests) = env.tapped(usual).await;
    let permits = client.get_permit_expirable_semaphore(NAME);
    permits.set_permits(3).await?;
    let _keeps_the_parent = permits.acquire_guard(1).await?;
    let create = requests.on_next(Operation::Create, Fault::DropReply);
    assert_fails!(permits.try_acquire_guard(2, NO_WAIT).await, Unavailable);
    create.answered().await;
    eventually!(nodes(&env, "/leases").await.len() == 1);
    soon(permits.acquire_guard(2)).await?.release().await?;
    assert!(permits.delete().await?);
    Ok(())
}

async fn a_command_that_breaks_off_runs_once(env: Env<ZooKeeper>) -> Outcome {
    let (client, requests) = env.tapped(usual).await;
    let permits = client.get_permit_expirable_semaphore(NAME);
    for fault in [Fault::DropReply, Fault::DropRequest] {
        let mut traps = Vec::new();
        let mut break_next = || traps.push(requests.on_next(Operation::Multi, fault));
        break_next();
        assert!(permits.try_set_permits(1).await?);
        break_next();
        permits.add_permits(2).await?;
        let ids = permits.acquire_many(2, LONG).await?;
        break_next();
        assert!(permits.try_release(&ids[0]).await?);
        assert_eq!(permits.available_permits().await?, 2);
        break_next();
        assert!(permits.delete().await?);
        assert_eq!(permits.acquired_permits().await?, 0);
        for trap in traps {
            trap.sprung().await;
        }
    }
    Ok(())
}

on_zookeeper!(
    a_writers_read_node_copies_its_number,
    a_permit_is_a_lease_node_and_the_maximum_a_shared_count,
    only_its_own_client_knows_a_permits_lease,
    attempts_at_the_same_time_get_exactly_the_free_permits,
    a_waiter_for_permits_asks_again_only_after_a_change,
    a_downgrade_that_breaks_off_leaves_one_read_node,
    leases_whose_reply_is_lost_are_not_kept,
    a_command_that_breaks_off_runs_once,
);
