//! No wake-up is lost. Leases here are far longer than the tests' patience, unless expiry is the point.

use crate::support::*;

async fn a_release_wakes_the_waiters_of_several_clients_in_turn(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    let guard = a.acquire().await?;
    let mut waiters = Vec::new();
    for lock in [&a, &b, &b, &env.lock(usual).await] {
        waiters.push(task(gets_in(waiter(lock).await)));
    }
    guard.unlock().await?;
    all(waiters).await
}

async fn a_release_that_races_the_start_of_a_wait_is_not_missed(env: Env<Any>) -> Outcome {
    let (a, b) = (env.client(usual).await, env.client(usual).await);
    for round in 0..40 {
        // A new name has no subscription left from the round before.
        let name = format!("race {round}");
        let guard = a.get_lock(&name).acquire().await?;
        let lock = b.get_lock(&name);
        let next = tokio::spawn(async move { lock.acquire().await });
        for _ in 0..round % 4 {
            a.ping().await?;
        }
        guard.unlock().await?;
        gets_in(next).await?;
    }
    Ok(())
}

async fn the_waiters_of_one_client_are_served_in_order(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    for holder in [&a, &b] {
        let guard = holder.acquire().await?;
        let waiters = [waiter(&a).await, waiter(&a).await, waiter(&a).await];
        guard.unlock().await?;
        for waiter in waiters {
            gets_in(waiter).await?;
        }
    }
    Ok(())
}

async fn the_next_waiter_takes_over_when_the_first_gives_up(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    let guard = a.acquire().await?;
    let timed = begun(b.try_acquire(GLANCE)).await;
    let (aborted, last) = (waiter(&b).await, waiter(&b).await);
    assert!(soon(timed).await?.is_none());
    aborted.abort();
    guard.unlock().await?;
    gets_in(last).await
}

async fn a_forced_unlock_lets_the_next_waiter_in_at_once(env: Env<Any>) -> Outcome {
    let clients = [env.client(usual).await, env.client(usual).await];
    for (waiting, forcing) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
        // Forcing a quorum is exact only while no member changes hands, so each starts free and is then held.
        let name = format!("forced-{waiting}-{forcing}");
        let locks = clients.each_ref().map(|client| client.get_lock(&name));
        let forced = locks[0].acquire().await?;
        env.await_all_members(&name).await?;
        let next = waiter(&locks[waiting]).await;
        assert!(locks[forcing].force_unlock().await?);
        gets_in(next).await?;
        assert_lost!(forced.unlock().await, Removed);
    }
    Ok(())
}

async fn a_single_attempt_asks_the_backend_and_not_the_client(env: Env<Any>) -> Outcome {
    let lock = env.lock(usual).await;
    let erased = lock.acquire().await?;
    env.erase(NAME).await;
    assert!(!lock.is_locked().await?);
    assert!(lock.try_lock().await?);
    assert!(!erased.is_held());
    Ok(lock.unlock().await?)
}

async fn a_waiter_notices_a_lock_that_vanished_in_silence(env: Env<Any>) -> Outcome {
    let (a, b) = (env.lock(brisk).await, env.lock(usual).await);
    let _erased = a.acquire().await?;
    let next = waiter(&b).await;
    env.erase(NAME).await;
    gets_in(next).await
}

async fn a_waiter_gets_the_terms_that_it_asked_for(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    let first = a.acquire().await?;
    let leased = begun(a.acquire_with_lease(BRIEF)).await;
    first.unlock().await?;
    let leased = soon(leased).await?;
    passes_through(&b).await?;
    assert_lost!(leased.unlock().await, Expired);

    let first = a.acquire_with_lease(LEASE).await?;
    let renewed = waiter(&a).await;
    first.unlock().await?;
    let renewed = soon(renewed).await??;
    assert!(a.remain_time_to_live().await? > Some(LEASE));
    Ok(renewed.unlock().await?)
}

async fn a_busy_client_does_not_starve_another(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    let section = Section::default();
    let busy = Churn::start(&a, &section, 8);
    for _ in 0..5 {
        let before = section.visits();
        eventually!(section.visits() > before + 8);
        soon(b.with_lock(section.visit())).await?;
    }
    busy.stop().await
}

shared_tests! {
    Any;
    [Memory, EngineKinds, Backends, BackendKinds]:
        a_single_attempt_asks_the_backend_and_not_the_client / Read / Multi;
    [Memory, EngineKinds, Backends, BackendKinds]:
        the_waiters_of_one_client_are_served_in_order / Read,
        the_next_waiter_takes_over_when_the_first_gives_up,
        a_waiter_gets_the_terms_that_it_asked_for / Read;
    [Memory, EngineKinds, Backends, BackendKinds, Managed]:
        a_waiter_notices_a_lock_that_vanished_in_silence;
    [Memory, EngineKinds, Backends, BackendKinds, Cluster, Managed, Mixed]:
        a_forced_unlock_lets_the_next_waiter_in_at_once / Read / Multi;
    [Memory, Threads, EngineKinds, Backends, BackendKinds, Cluster, Managed]:
        a_busy_client_does_not_starve_another / Read;
    [Memory, Threads, EngineKinds, Backends, BackendKinds, Sentinel, Cluster, Managed]:
        a_release_that_races_the_start_of_a_wait_is_not_missed;
    [Memory, Threads, EngineKinds, Backends, BackendKinds, Sentinel, Cluster, Managed, RedLock5, Mixed]:
        a_release_wakes_the_waiters_of_several_clients_in_turn / Read;
}
