//! `acquire` and the guard that it gives.

use std::future::pending;

use crate::support::*;

async fn a_guard_keeps_other_clients_out_until_it_is_unlocked(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    let guard = a.acquire().await?;
    assert!(guard.is_held());
    assert!(b.is_locked().await?);
    assert!(!is_free(&b).await?);
    guard.unlock().await?;
    assert!(!b.is_locked().await?);
    assert!(is_free(&b).await?);
    Ok(())
}

async fn two_guards_exclude_each_other_in_one_task(env: Env<Any>) -> Outcome {
    let lock = env.lock(usual).await;
    let first = lock.acquire().await?;
    assert!(!is_free(&lock).await?);
    let mut second = Box::pin(lock.acquire());
    assert!(stays_pending(&mut second).await);
    first.unlock().await?;
    Ok(soon(second).await?.unlock().await?)
}

async fn a_guard_shares_nothing_with_the_plain_calls_of_its_task(env: Env<Any>) -> Outcome {
    let lock = env.lock(usual).await;
    let guard = lock.acquire().await?;
    assert!(!lock.try_lock().await?);
    assert_fails!(lock.unlock().await, NotHeld);
    assert!(lock.current_hold().is_none());
    guard.unlock().await?;

    lock.lock().await?;
    assert!(!is_free(&lock).await?);
    Ok(lock.unlock().await?)
}

async fn different_names_do_not_block_each_other(env: Env<Any>) -> Outcome {
    let client = env.client(usual).await;
    let second = client.get_lock("second").acquire().await?;
    let first = soon(client.get_lock("first").acquire()).await?;
    assert_eq!(client.held_locks(), ["first", "second"]);
    first.unlock().await?;
    assert_eq!(client.held_locks(), ["second"]);
    Ok(second.unlock().await?)
}

async fn a_guard_is_unlocked_by_the_task_that_it_moved_to(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    let guard = tokio::spawn(async move { a.acquire().await }).await??;
    assert!(!is_free(&b).await?);
    tokio::spawn(guard.unlock()).await??;
    assert!(is_free(&b).await?);
    Ok(())
}

async fn dropping_a_guard_releases_the_lock(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    drop(a.acquire().await?);
    passes_through(&b).await?;
    drop(a.acquire_with_lease(LONG).await?);
    passes_through(&b).await
}

async fn the_next_call_finds_a_dropped_guard_released(env: Env<Any>) -> Outcome {
    let lock = env.lock(usual).await;
    for _ in 0..20 {
        drop(lock.acquire().await?);
        assert!(is_free(&lock).await?);
        drop(lock.acquire().await?);
        assert!(!lock.is_locked().await?);
    }
    Ok(())
}

async fn a_guard_dropped_outside_any_runtime_is_released(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    let guard = a.acquire().await?;
    off_runtime(|| drop(guard)).await;
    passes_through(&b).await
}

async fn a_guard_is_released_when_its_task_panics(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    let holder = tokio::spawn(async move {
        let _guard = a.acquire().await.unwrap();
        panic!("the work failed");
    });
    assert!(holder.await.is_err_and(|error| error.is_panic()));
    passes_through(&b).await
}

async fn a_guard_is_released_when_its_task_is_aborted(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    let guard = a.acquire().await?;
    let holder = tokio::spawn(async move {
        let _guard = guard;
        pending::<()>().await
    });
    let next = waiter(&b).await;
    holder.abort();
    gets_in(next).await
}

async fn extend_moves_the_end_of_a_lease(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    let guard = a.acquire_with_lease(LEASE).await?;
    guard.extend(LONG).await?;
    outlast(LEASE).await;
    assert!(guard.is_held());
    assert!(!is_free(&b).await?);
    Ok(guard.unlock().await?)
}

async fn extend_never_shortens_a_lease(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    let guard = a.acquire_with_lease(LONG).await?;
    guard.extend(BRIEF).await?;
    outlast(BRIEF).await;
    assert!(guard.is_held());
    assert!(!is_free(&b).await?);
    Ok(guard.unlock().await?)
}

async fn release_after_keeps_everyone_out_for_the_cool_down(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    for next in [&a, &b] {
        let guard = a.acquire().await?;
        let next = waiter(next).await;
        let start = Instant::now();
        guard.release_after(BRIEF).await?;
        gets_in(next).await?;
        assert_not_before(start, BRIEF);
    }
    Ok(())
}

async fn release_after_can_outlast_the_lease(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    let guard = a.acquire_with_lease(LEASE).await?;
    guard.release_after(LONG).await?;
    outlast(LEASE).await;
    assert!(!is_free(&a).await?);
    assert!(!is_free(&b).await?);
    assert!(a.force_unlock().await?);
    Ok(())
}

shared_tests! {
    Any;
    [Memory]:
        a_guard_is_released_when_its_task_panics;
    [Memory, EngineKinds]:
        two_guards_exclude_each_other_in_one_task / Read,
        a_guard_shares_nothing_with_the_plain_calls_of_its_task / Read,
        different_names_do_not_block_each_other;
    [Memory, Threads]:
        a_guard_is_unlocked_by_the_task_that_it_moved_to,
        a_guard_is_released_when_its_task_is_aborted;
    [Memory, Threads, Backends]:
        a_guard_dropped_outside_any_runtime_is_released;
    [Memory, EngineKinds, Backends, BackendKinds]:
        a_guard_keeps_other_clients_out_until_it_is_unlocked / Read,
        extend_moves_the_end_of_a_lease,
        extend_never_shortens_a_lease,
        release_after_can_outlast_the_lease / Read;
    [Memory, Threads, EngineKinds, Backends]:
        dropping_a_guard_releases_the_lock,
        the_next_call_finds_a_dropped_guard_released;
    [Memory, EngineKinds, Backends, BackendKinds, Cluster, Mixed]:
        release_after_keeps_everyone_out_for_the_cool_down / Read;
}
