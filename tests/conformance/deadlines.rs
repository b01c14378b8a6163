//! One deadline covers a whole call, and an outage is never reported as a busy lock.

use crate::support::*;

async fn a_timed_call_gives_up_after_its_wait(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    let guard = a.acquire().await?;
    for lock in [&a, &b] {
        let start = Instant::now();
        assert!(
            timeout(BRIEF + SLACK, lock.try_acquire(BRIEF))
                .await??
                .is_none()
        );
        assert!(start.elapsed() >= BRIEF);
    }
    Ok(guard.unlock().await?)
}

async fn a_timed_call_keeps_its_deadline_behind_an_untimed_one(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    let guard = a.acquire().await?;
    let ahead = waiter(&b).await;
    assert!(!timeout(GLANCE + SLACK, b.try_lock_for(GLANCE)).await??);
    guard.unlock().await?;
    gets_in(ahead).await
}

async fn a_timed_call_makes_a_last_attempt_at_its_deadline(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    let _erased = a.acquire().await?;
    let mut call = Box::pin(b.try_acquire(LEASE));
    assert!(stays_pending(&mut call).await);
    env.erase(NAME).await;
    assert!(soon(call).await?.is_some());
    Ok(())
}

async fn calls_fail_on_time_while_the_backend_is_down(env: Env<Any>) -> Outcome {
    let client = env.fragile_client(|c| brisk(impatient(c))).await;
    let lock = client.get_lock(NAME);
    env.set_available(false);
    let calls = async {
        let section = Section::default();
        let results = tokio::join!(
            lock.try_lock(),
            lock.try_acquire(BRIEF),
            lock.try_with_lock(BRIEF, None, section.visit()),
            lock.is_locked(),
            lock.force_unlock(),
            client.ping(),
        );
        let message = assert_fails!(results.0, Unavailable);
        assert!(message.contains(NAME), "{message}");
        assert_fails!(results.1, Unavailable);
        assert_fails!(results.2, Unavailable);
        assert_fails!(results.3, Unavailable);
        assert_fails!(results.4, Unavailable);
        assert_fails!(results.5, Unavailable);
        assert_eq!(section.visits(), 0);
    };
    timeout(BRIEF + RESPONSE + SLACK, calls).await?;
    assert_fails!(lock.unlock().await, NotHeld);
    env.set_available(true);
    passes_through(&lock).await
}

async fn a_wait_that_ends_in_an_outage_is_unavailable_not_busy(env: Env<Any>) -> Outcome {
    let client = env.fragile_client(impatient).await;
    let lock = client.get_lock(NAME);
    for holder in [env.lock(usual).await, lock.clone()] {
        let guard = holder.acquire().await?;
        let mut call = Box::pin(lock.try_acquire(LEASE));
        assert!(stays_pending(&mut call).await);
        env.set_available(false);
        assert_fails!(timeout(LEASE + RESPONSE + SLACK, call).await?, Unavailable);
        env.set_available(true);
        drop(guard);
    }
    Ok(())
}

async fn waiting_calls_ride_out_an_outage(env: Env<Any>) -> Outcome {
    let client = env.fragile_client(impatient).await;
    let (untimed, timed) = (client.get_lock(NAME), client.get_lock("timed"));
    env.set_available(false);
    let mut calls =
        Box::pin(async { tokio::try_join!(untimed.acquire(), timed.try_acquire(LONG)) });
    assert!(timeout(RESPONSE + GLANCE, &mut calls).await.is_err());
    env.set_available(true);
    let (untimed, timed) = soon(calls).await?;
    assert!(untimed.is_held() && timed.unwrap().is_held());
    Ok(())
}

async fn untimed_calls_fail_after_the_outage_timeout(env: Env<Any>) -> Outcome {
    let client = env
        .fragile_client(|c| impatient(c).outage_timeout(BRIEF))
        .await;
    let lock = client.get_lock(NAME);
    env.set_available(false);
    let start = Instant::now();
    let (first, second) = soon(async { tokio::join!(lock.acquire(), lock.lock()) }).await;
    assert_fails!(first, Unavailable);
    assert_fails!(second, Unavailable);
    assert_not_before(start, BRIEF);
    env.set_available(true);
    Ok(())
}

async fn the_outage_timeout_does_not_limit_a_healthy_wait(env: Env<Any>) -> Outcome {
    // One late reply would be an outage, so the response timeout must allow for a busy machine.
    let tune = |c: Config| c.response_timeout(SLACK).outage_timeout(BRIEF);
    let b = env.lock(tune).await;
    let guard = env.lock(usual).await.acquire().await?;
    let next = waiter(&b).await;
    outlast(SLACK).await;
    guard.unlock().await?;
    gets_in(next).await
}

async fn an_unlock_rides_out_an_outage(env: Env<Any>) -> Outcome {
    let lock = env.fragile_client(usual).await.get_lock(NAME);
    let guard = lock.acquire().await?;
    env.set_available(false);
    let mut unlock = Box::pin(guard.unlock());
    assert!(stays_pending(&mut unlock).await);
    env.set_available(true);
    soon(unlock).await?;
    assert!(is_free(&env.lock(usual).await).await?);
    Ok(())
}

shared_tests! {
    Any;
    [Memory, Backends]:
        the_outage_timeout_does_not_limit_a_healthy_wait;
    [Memory, EngineKinds, Backends, BackendKinds]:
        a_timed_call_makes_a_last_attempt_at_its_deadline;
    [Memory, EngineKinds, Redis]:
        untimed_calls_fail_after_the_outage_timeout;
    [Memory, EngineKinds, Backends, BackendKinds]:
        a_timed_call_gives_up_after_its_wait / Read,
        a_timed_call_keeps_its_deadline_behind_an_untimed_one,
        a_wait_that_ends_in_an_outage_is_unavailable_not_busy / Read;
    [Memory, EngineKinds, Backends, BackendKinds, Sentinel, Cluster]:
        waiting_calls_ride_out_an_outage;
    [Memory, EngineKinds, Backends, Sentinel, Cluster, Mixed]:
        calls_fail_on_time_while_the_backend_is_down;
    [Memory, EngineKinds, Backends, BackendKinds, Sentinel, Cluster, Mixed]:
        an_unlock_rides_out_an_outage;
}
