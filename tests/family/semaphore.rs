//! The semaphore whose permits have no owners.

use ferrisson::RSemaphore;

use crate::support::*;

async fn semaphore(env: &Env<Any>) -> RSemaphore {
    env.client(usual).await.get_semaphore(NAME)
}

async fn its_count_follows_each_call(env: Env<Any>) -> Outcome {
    let (a, b) = tokio::join!(semaphore(&env), semaphore(&env));
    assert!(!a.try_acquire(1, NO_WAIT).await? && a.try_acquire(0, NO_WAIT).await?);
    assert_eq!(
        (a.available_permits().await?, a.drain_permits().await?),
        (0, 0)
    );
    assert!(a.try_set_permits(5).await? && !b.try_set_permits(9).await?);
    a.acquire(2).await?;
    assert!(!b.try_acquire(4, GLANCE).await?);
    b.release(1).await?;
    assert_eq!(b.drain_permits().await?, 4);
    assert!(!a.try_set_permits(1).await?);
    a.add_permits(-2).await?;
    assert_eq!(b.available_permits().await?, -2);
    assert!(a.delete().await? && !b.delete().await?);
    Ok(())
}

async fn a_release_wakes_as_many_waiters_as_it_serves(env: Env<Any>) -> Outcome {
    let (a, b) = tokio::join!(semaphore(&env), semaphore(&env));
    let calls = [a.acquire(1), a.acquire(2), b.acquire(1), b.acquire(1)];
    let mut calls = Box::pin(futures_util::future::try_join_all(calls));
    assert!(stays_pending(&mut calls).await);
    b.release(4).await?;
    assert!(stays_pending(&mut calls).await);
    a.release(1).await?;
    // Sooner than a waiter asks by itself.
    timeout(SLACK * 3 / 4, calls).await??;
    assert_eq!(a.available_permits().await?, 0);
    assert!(a.delete().await?);
    Ok(())
}

async fn a_waiter_for_more_permits_than_exist_holds_up_no_other(env: Env<Any>) -> Outcome {
    let semaphore = semaphore(&env).await;
    semaphore.try_set_permits(3).await?;
    let mut greedy = Box::pin(semaphore.acquire(5));
    for _ in 0..5 {
        assert!(stays_pending(&mut greedy).await);
        soon(semaphore.acquire_guard(1)).await?.release().await?;
        outlast(BRIEF).await;
    }
    drop(greedy);
    assert!(semaphore.delete().await?);
    Ok(())
}

async fn a_waiter_for_all_permits_gets_in_among_busy_small_ones(env: Env<Any>) -> Outcome {
    let (semaphore, room) = (semaphore(&env).await, Room::for_at_most(3));
    semaphore.try_set_permits(3).await?;
    let (stop, stopped) = tokio::sync::watch::channel(false);
    let visit = |number| {
        let (semaphore, room, stopped) = (semaphore.clone(), room.clone(), stopped.clone());
        task(async move {
            while !*stopped.borrow() {
                let _permit = semaphore.acquire_guard(1).await?;
                room.visit(1).await;
                tokio::time::sleep(TICK + TICK * number / 4).await;
            }
            Ok(())
        })
    };
    let small = (0..8).map(visit).collect();
    eventually!(semaphore.available_permits().await? == 0);
    let everything = soon(semaphore.acquire_guard(3)).await?;
    room.visit(3).await;
    stop.send_replace(true);
    everything.release().await?;
    all(small).await?;
    eventually!(semaphore.available_permits().await? == 3);
    assert!(semaphore.delete().await?);
    Ok(())
}

async fn cancelled_calls_and_dropped_guards_lose_no_permit(env: Env<Any>) -> Outcome {
    let (a, b) = tokio::join!(semaphore(&env), semaphore(&env));
    a.try_set_permits(3).await?;
    let visit = |semaphore: RSemaphore, room: Room, permits| async move {
        let guard = semaphore.acquire_guard(permits).await?;
        room.visit(permits).await;
        guard.release().await
    };
    super::cancel_visits([&a, &b], 40, visit).await?;
    let everything = soon(a.acquire_guard(3)).await?;
    assert!(!b.try_acquire(1, BRIEF).await?);
    everything.release().await?;
    assert!(a.delete().await?);
    Ok(())
}

async fn a_shutdown_waits_for_guards_and_fails_waiters(env: Env<Any>) -> Outcome {
    let client = env.client(|c| c.shutdown_grace(LONG)).await;
    let (a, b) = (client.get_semaphore(NAME), semaphore(&env).await);
    a.try_set_permits(2).await?;
    let guard = a.acquire_guard(2).await?;
    let waiting = begun(a.acquire(1)).await;
    let mut shutdown = begun(client.shutdown()).await;
    assert_fails!(soon(waiting).await, Closed);
    assert!(stays_pending(&mut shutdown).await);
    drop(guard);
    soon(shutdown).await;
    assert_fails!(a.available_permits().await, Closed);
    assert_eq!(b.available_permits().await?, 2);
    assert!(b.delete().await?);
    Ok(())
}

async fn a_release_rides_out_an_outage(env: Env<Any>) -> Outcome {
    let semaphore = env.fragile_client(impatient).await.get_semaphore(NAME);
    env.set_available(false);
    assert_fails!(semaphore.try_acquire(1, BRIEF).await, Unavailable);
    let mut release = Box::pin(semaphore.release(1));
    assert!(stays_pending(&mut release).await);
    env.set_available(true);
    soon(release).await?;
    assert_eq!(semaphore.available_permits().await?, 1);
    assert!(semaphore.delete().await?);
    Ok(())
}

shared_tests! {
    Any;
    [Memory, Redis]:
        a_waiter_for_more_permits_than_exist_holds_up_no_other,
        a_waiter_for_all_permits_gets_in_among_busy_small_ones,
        a_shutdown_waits_for_guards_and_fails_waiters,
        a_release_rides_out_an_outage;
    [Memory, Redis, Cluster]:
        its_count_follows_each_call,
        a_release_wakes_as_many_waiters_as_it_serves,
        cancelled_calls_and_dropped_guards_lose_no_permit;
}
