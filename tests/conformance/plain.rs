//! Redisson's calls: `lock`, `try_lock`, `unlock` and the questions.

use crate::support::*;

async fn each_way_to_lock_keeps_others_out_until_unlock(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    for way in 0..5 {
        match way {
            0 => a.lock().await?,
            1 => a.lock_with_lease(LONG).await?,
            2 => assert!(a.try_lock().await?),
            3 => assert!(a.try_lock_for(PATIENCE).await?),
            _ => assert!(a.try_lock_with_lease(PATIENCE, LONG).await?),
        }
        assert!(!b.try_lock().await?, "way {way}");
        a.unlock().await?;
        assert!(is_free(&b).await?, "way {way}");
    }
    Ok(())
}

async fn the_questions_tell_the_holder_from_others(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    assert!(a.name() == NAME || env.kind == Kind::Multi);
    assert!(!a.is_locked().await?);
    assert!(!a.is_held_by_current_task().await?);
    a.lock().await?;
    assert!(a.is_locked().await? && b.is_locked().await?);
    assert!(a.is_held_by_current_task().await?);
    assert!(!b.is_held_by_current_task().await?);
    assert_eq!((a.hold_count().await?, b.hold_count().await?), (1, 0));
    assert!(a.current_hold().is_some() && b.current_hold().is_none());
    Ok(a.unlock().await?)
}

async fn the_time_to_live_is_what_remains_of_the_lease(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    assert_eq!(a.remain_time_to_live().await?, None);
    let lease = LONG / 2;
    let remainder = lease - PATIENCE..=lease;
    a.lock_with_lease(lease).await?;
    assert!(remainder.contains(&a.remain_time_to_live().await?.unwrap()));
    let seen_by_others = b.remain_time_to_live().await?.unwrap();
    assert!(remainder.contains(&seen_by_others) || !env.stores_expiry());
    a.unlock().await?;
    assert_eq!(b.remain_time_to_live().await?, None);
    Ok(())
}

async fn unlock_without_a_hold_is_not_held_and_changes_nothing(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    let message = assert_fails!(b.unlock().await, NotHeld);
    assert!(message.contains(NAME), "{message}");

    a.lock().await?;
    assert!(!b.try_lock().await?);
    assert_fails!(b.unlock().await, NotHeld);
    assert!(stays_pending(b.lock()).await);
    assert_fails!(b.unlock().await, NotHeld);
    assert!(!is_free(&b).await?);

    a.unlock().await?;
    assert_fails!(a.unlock().await, NotHeld);
    Ok(())
}

async fn force_unlock_says_whether_it_removed_a_hold(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    assert!(!b.force_unlock().await?);
    a.lock().await?;
    a.lock().await?;
    assert!(b.force_unlock().await?);
    assert!(!b.force_unlock().await?);
    assert!(is_free(&b).await?);
    assert_lost!(a.unlock().await, Removed);
    assert_lost!(a.unlock().await, Removed);
    Ok(())
}

async fn a_lease_outlasts_its_task_and_its_scope(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    env.allow_remembered_names(1);
    for scoped in [false, true] {
        let start = Instant::now();
        let a = a.clone();
        let once = async move { a.lock_with_lease(BRIEF).await };
        if scoped {
            Owner::scope(once).await?;
        } else {
            tokio::spawn(once).await??;
        }
        passes_through(&b).await?;
        assert_not_before(start, BRIEF);
    }
    Ok(())
}

async fn a_lease_outlasts_its_client_where_the_backend_can(env: Env<Any>) -> Outcome {
    let client = env.loose_client(|c| c.shutdown_grace(GLANCE)).await;
    let b = env.lock(usual).await;
    client.get_lock(NAME).lock_with_lease(LONG).await?;
    client.shutdown().await;
    drop(client);
    let next = b.try_acquire(if env.holds_outlive_their_client() {
        BRIEF
    } else {
        PATIENCE
    });
    assert_eq!(next.await?.is_none(), env.holds_outlive_their_client());
    b.force_unlock().await?;
    Ok(())
}

async fn after_its_lease_an_owner_starts_afresh(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    a.lock_with_lease(BRIEF).await?;
    passes_through(&b).await?;
    assert_eq!(a.hold_count().await?, 0);
    assert!(a.try_lock().await?);
    assert_eq!(a.hold_count().await?, 1);
    a.unlock().await?;
    assert!(is_free(&b).await?);
    Ok(())
}

async fn a_lock_that_is_never_unlocked_outlasts_its_task(env: Env<Any>) -> Outcome {
    let client = env.client(brisk).await;
    let b = env.lock(usual).await;
    let a = client.get_lock(NAME);
    tokio::spawn(async move { a.lock().await }).await??;
    outlast(WATCHDOG).await;
    assert_eq!(client.held_locks(), [NAME]);
    env.allow_remembered_names(1);
    assert!(b.force_unlock().await?);
    Ok(())
}

async fn clients_answer_pings_and_differ_in_id(env: Env<Any>) -> Outcome {
    let (a, b) = (env.client(usual).await, env.client(usual).await);
    a.ping().await?;
    assert_ne!(a.id(), b.id());
    assert_eq!(a.id(), a.clone().id());
    assert_eq!(uuid::Uuid::parse_str(a.id())?.to_string(), a.id());
    Ok(())
}

shared_tests! {
    Any;
    [Memory, EngineKinds]:
        unlock_without_a_hold_is_not_held_and_changes_nothing,
        a_lease_outlasts_its_task_and_its_scope,
        a_lock_that_is_never_unlocked_outlasts_its_task / Read / Multi;
    [Memory, EngineKinds, Backends]:
        after_its_lease_an_owner_starts_afresh;
    [Memory, EngineKinds, Backends, BackendKinds, Mixed]:
        a_lease_outlasts_its_client_where_the_backend_can / Read;
    [Memory, Backends, Sentinel, Cluster, Managed, Mixed]:
        clients_answer_pings_and_differ_in_id;
    [Memory, EngineKinds, Backends, BackendKinds, RedLock5, Mixed]:
        the_time_to_live_is_what_remains_of_the_lease / Read;
    [Memory, EngineKinds, Backends, BackendKinds, Sentinel, Cluster, Managed, Mixed]:
        the_questions_tell_the_holder_from_others / Read;
    [Memory, EngineKinds, Backends, BackendKinds, Sentinel, Cluster, Managed, RedLock5, Mixed]:
        each_way_to_lock_keeps_others_out_until_unlock,
        force_unlock_says_whether_it_removed_a_hold / NonReentrant / Read;
}
