//! A slot moves to another shard while its locks are in use.
//!
//! A cluster with a moved slot is as good as new, so only tests that could fail half-way through a move need their own.

use ferrisson::PubSub;

use crate::support::*;

async fn holders_and_waiters_follow_a_moved_slot(env: Env<Cluster>) -> Outcome {
    for family in [PubSub::Auto, PubSub::Plain] {
        let tune = move |c: Config| c.pub_sub(family);
        let (a, b) = (env.lock(tune).await, env.lock(tune).await);
        a.lock().await?;
        let mut next = waiter(&b).await;
        env.operate(|cluster| cluster.move_slot(NAME));
        a.lock().await?;
        assert_eq!(a.hold_count().await?, 2);
        a.unlock().await?;
        assert!(stays_pending(&mut next).await);
        a.unlock().await?;
        gets_in(next).await?;
    }
    Ok(())
}

async fn a_subscription_that_a_node_drops_unseen_is_made_again(env: Env<ClusterAlone>) -> Outcome {
    needs!(ShardedChannels);
    let (a, b) = env.rivals().await;
    let guard = a.acquire().await?;
    let next = waiter(&b).await;
    eventually!(env.channels("SHARDCHANNELS").len() == 1);
    env.operate(|cluster| {
        let node = cluster.serving(NAME);
        let slot = node
            .insist::<u16>(&["CLUSTER", "KEYSLOT", NAME])
            .to_string();
        let mut both = redis::pipe();
        for change in ["DELSLOTS", "ADDSLOTS"] {
            both.cmd("CLUSTER").arg(change).arg(&slot);
        }
        both.exec(&mut node.admin()).unwrap();
    });
    guard.unlock().await?;
    gets_in(next).await
}

async fn a_hold_is_renewed_at_each_stage_of_a_move(env: Env<Cluster>) -> Outcome {
    let lock = env.client(brisk).await.get_fenced_lock(NAME);
    let rival = env.lock(usual).await;
    let guard = lock.acquire().await?;
    let still_held = async || -> Outcome {
        outlast(WATCHDOG).await;
        assert!(guard.is_held() && !is_free(&rival).await?);
        Ok(())
    };
    let moving = env.operate(|cluster| cluster.begin_move(NAME));
    let before_its_key = still_held().await;
    // Its fencing counter stays behind.
    env.operate(|cluster| cluster.move_key(&moving, NAME));
    let after_its_key = still_held().await;
    env.operate(|cluster| cluster.finish_move(moving));
    before_its_key.and(after_its_key).and(still_held().await)?;
    Ok(guard.unlock().await?)
}

async fn locks_change_hands_in_the_middle_of_a_move(env: Env<ClusterAlone>) -> Outcome {
    let (a, b) = env.rivals().await;
    let guard = a.acquire().await?;
    let local = waiter(&a).await;
    let moving = env.operate(|cluster| cluster.begin_move(NAME));

    // While the key is on the old primary, and then on the new one.
    guard.unlock().await?;
    let guard = soon(local).await??;
    env.operate(|cluster| cluster.move_key(&moving, NAME));
    let local = waiter(&a).await;
    guard.unlock().await?;
    let guard = soon(local).await??;

    let remote = waiter(&b).await;
    guard.unlock().await?;
    gets_in(remote).await?;
    super::assert_wakes(&b, &a).await?;
    env.operate(|cluster| cluster.finish_move(moving));
    super::assert_wakes(&a, &b).await
}

async fn a_fenced_lock_whose_keys_are_apart_is_granted_once_they_meet(
    env: Env<ClusterAlone>,
) -> Outcome {
    let lock = env.client(usual).await.get_fenced_lock(NAME);
    let guard = lock.acquire().await?;
    let token = guard.token();
    guard.unlock().await?;
    let moving = env.operate(|cluster| cluster.begin_move(NAME));
    // The counter is on the old primary, and the lock can only be made on the new one.
    let next = waiter(&lock).await;
    env.operate(|cluster| cluster.finish_move(moving));
    let guard = soon(next).await??;
    assert!(guard.token() > token);
    Ok(guard.unlock().await?)
}

async fn the_last_permits_in_use_return_in_the_middle_of_a_move(env: Env<ClusterAlone>) -> Outcome {
    let semaphore = env.client(usual).await.get_permit_expirable_semaphore(NAME);
    semaphore.try_set_permits(3).await?;
    let guard = semaphore.acquire_guard(2).await?;
    let moving = env.operate(|cluster| cluster.begin_move(NAME));
    let released = guard.release().await;
    env.operate(|cluster| cluster.finish_move(moving));
    assert_eq!(semaphore.available_permits().await?, 3);
    assert!(semaphore.delete().await?);
    Ok(released?)
}

async fn a_write_release_in_the_middle_of_a_move_wakes_its_waiters(
    env: Env<ClusterAlone>,
) -> Outcome {
    // The end of a move wakes the waiters on a sharded channel anyway.
    let lock = async || {
        let client = env.client(|c| c.pub_sub(PubSub::Plain)).await;
        client.get_read_write_lock(NAME)
    };
    let guard = lock().await.write_lock().acquire().await?;
    // With both kinds of waiter all the lock's keys exist, so the old primary runs the release.
    let writer = waiter(&lock().await.write_lock()).await;
    let reader = waiter(&lock().await.read_lock()).await;
    let moving = env.operate(|cluster| cluster.begin_move(NAME));
    let released = guard.unlock().await;
    env.operate(|cluster| cluster.finish_move(moving));
    tokio::try_join!(gets_in(reader), gets_in(writer))?;
    Ok(released?)
}

async fn busy_locks_of_one_slot_stay_exclusive_through_moves(env: Env<Cluster>) -> Outcome {
    let clients = [env.client(usual).await, env.client(usual).await];
    let sections: [Section; 4] = Default::default();
    let mut busy = Vec::new();
    for (index, section) in sections.iter().enumerate() {
        let name = format!("{{{NAME}}}{index}");
        for client in &clients {
            let lock = match index % 2 {
                0 => client.get_lock(&name),
                _ => client.get_fenced_lock(&name),
            };
            busy.push(Churn::start(&lock, section, 2));
        }
    }
    for _ in 0..3 {
        env.operate(|cluster| cluster.move_slot(NAME));
        for section in &sections {
            let before = section.visits();
            eventually!(section.visits() > before + 20);
        }
    }
    for churn in busy {
        churn.stop().await?;
    }
    Ok(())
}

stamp!(
    on_cluster,
    Cluster,
    Real,
    holders_and_waiters_follow_a_moved_slot,
    a_hold_is_renewed_at_each_stage_of_a_move,
    busy_locks_of_one_slot_stay_exclusive_through_moves,
);
stamp!(
    on_own_cluster,
    ClusterAlone,
    Real,
    a_subscription_that_a_node_drops_unseen_is_made_again,
    locks_change_hands_in_the_middle_of_a_move,
    a_fenced_lock_whose_keys_are_apart_is_granted_once_they_meet,
    the_last_permits_in_use_return_in_the_middle_of_a_move,
    a_write_release_in_the_middle_of_a_move_wakes_its_waiters,
);
