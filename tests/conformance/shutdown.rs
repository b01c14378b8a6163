//! `Client::shutdown`, and a client that is dropped.

use crate::support::*;

fn curt(config: Config) -> Config {
    brisk(impatient(config)).shutdown_grace(GLANCE)
}

async fn calls_after_shutdown_are_closed(env: Env<Any>) -> Outcome {
    let client = env.client(usual).await;
    let lock = client.get_lock(NAME);
    soon(client.shutdown()).await;
    assert_fails!(client.ping().await, Closed);
    for lock in [lock, client.get_lock("made later")] {
        assert_fails!(lock.acquire().await, Closed);
        assert_fails!(lock.try_lock().await, Closed);
        assert_fails!(lock.with_lock(async {}).await, Closed);
        assert_fails!(lock.is_locked().await, Closed);
        assert_fails!(lock.force_unlock().await, Closed);
    }
    Ok(())
}

async fn shutdown_can_be_repeated_and_run_twice_at_once(env: Env<Any>) -> Outcome {
    let client = env.client(usual).await;
    soon(async { tokio::join!(client.shutdown(), client.shutdown()) }).await;
    soon(client.shutdown()).await;
    assert_fails!(client.ping().await, Closed);
    Ok(())
}

async fn shutdown_fails_waiters_and_spares_other_clients(env: Env<Any>) -> Outcome {
    let client = env.client(usual).await;
    let guard = env.lock(usual).await.acquire().await?;
    let lock = client.get_lock(NAME);
    let waiters = [waiter(&lock).await, waiter(&lock).await];
    soon(client.shutdown()).await;
    for waiter in waiters {
        assert_fails!(soon(waiter).await?, Closed);
    }
    Ok(guard.unlock().await?)
}

async fn shutdown_waits_for_holders_and_no_longer(env: Env<Any>) -> Outcome {
    let client = env.client(|c| c.shutdown_grace(LONG)).await;
    let (lock, other) = (client.get_lock(NAME), client.get_lock("other"));
    let guard = lock.acquire().await?;
    other.lock().await?;
    let queued = waiter(&lock).await;
    let mut shutdown = begun(client.shutdown()).await;
    assert_fails!(soon(queued).await?, Closed);
    guard.unlock().await?;
    assert!(stays_pending(&mut shutdown).await);
    other.unlock().await?;
    soon(shutdown).await;
    assert!(is_free(&env.lock(usual).await).await?);
    Ok(())
}

async fn shutdown_sends_the_releases_of_dropped_guards(env: Env<Any>) -> Outcome {
    let client = env.client(usual).await;
    let b = env.lock(usual).await;
    drop(client.get_lock(NAME).acquire().await?);
    soon(client.shutdown()).await;
    assert!(is_free(&b).await?);
    Ok(())
}

async fn what_is_held_after_the_grace_is_lost_and_left_to_expire(env: Env<Any>) -> Outcome {
    let client = env.client(curt).await;
    let b = env.lock(usual).await;
    let start = Instant::now();
    let guard = client.get_lock(NAME).acquire().await?;
    soon(client.shutdown()).await;
    assert!(!guard.is_held());
    assert_eq!(soon(guard.lost()).await, LossReason::Shutdown);
    passes_through(&b).await?;
    if env.holds_outlive_their_client() {
        assert_not_before(start, WATCHDOG);
    }
    assert_lost!(guard.unlock().await, Shutdown);
    Ok(())
}

async fn shutdown_is_bounded_while_the_backend_is_down(env: Env<Any>) -> Outcome {
    let client = env.fragile_client(curt).await;
    let lock = client.get_lock(NAME);
    let guard = lock.acquire().await?;
    let dropped = client.get_lock("dropped").acquire().await?;
    let queued = waiter(&lock).await;
    env.set_available(false);
    drop(dropped);
    timeout(GLANCE + RESPONSE + SLACK, client.shutdown()).await?;
    assert_fails!(soon(queued).await?, Closed);
    assert!(!guard.is_held());
    soon(guard.lost()).await;
    env.set_available(true);
    Ok(())
}

async fn a_client_stops_renewing_when_its_last_handle_is_dropped(env: Env<Any>) -> Outcome {
    let a = env.loose_client(brisk).await.get_lock(NAME);
    a.lock().await?;
    let next = waiter(&env.lock(usual).await).await;
    drop(a);
    gets_in(next).await
}

async fn a_guard_keeps_its_client_running_and_is_released_last(env: Env<Any>) -> Outcome {
    let b = env.lock(usual).await;
    let lock = env.loose_client(usual).await.get_lock(NAME);
    let guard = lock.acquire().await?;
    drop(lock);
    assert!(stays_pending(guard.lost()).await);
    guard.extend(LONG).await?;
    drop(guard);
    passes_through(&b).await
}

async fn an_unlock_that_waits_out_an_outage_ends_with_its_client(env: Env<Any>) -> Outcome {
    let client = env.fragile_client(curt).await;
    let guard = client.get_lock(NAME).acquire_with_lease(LONG).await?;
    env.set_available(false);
    let unlock = begun(guard.unlock()).await;
    soon(client.shutdown()).await;
    assert!(soon(unlock).await.is_err());
    env.set_available(true);
    env.lock(usual).await.force_unlock().await?;
    Ok(())
}

shared_tests! {
    Any;
    [Memory, Backends]:
        shutdown_can_be_repeated_and_run_twice_at_once;
    [Memory, EngineKinds]:
        shutdown_waits_for_holders_and_no_longer / Read;
    [Memory, EngineKinds, Backends]:
        calls_after_shutdown_are_closed,
        what_is_held_after_the_grace_is_lost_and_left_to_expire,
        a_client_stops_renewing_when_its_last_handle_is_dropped;
    [Memory, EngineKinds, Backends]:
        an_unlock_that_waits_out_an_outage_ends_with_its_client / Read;
    [Memory, EngineKinds, Backends, BackendKinds]:
        shutdown_fails_waiters_and_spares_other_clients;
    [Memory, Threads, EngineKinds, Backends]:
        a_guard_keeps_its_client_running_and_is_released_last;
    [Memory, EngineKinds, Backends, Sentinel, Cluster]:
        shutdown_is_bounded_while_the_backend_is_down / Read;
    [Memory, Threads, EngineKinds, Backends, Sentinel, Cluster, Mixed]:
        shutdown_sends_the_releases_of_dropped_guards;
}
