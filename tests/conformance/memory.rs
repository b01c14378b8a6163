//! What only `memory://` has: its URLs, its controls, and exact times under tokio's paused clock.

use crate::support::*;

const HOUR: Duration = Duration::from_secs(3600);

async fn only_clients_of_one_named_store_share_locks(env: Env<Memory>) -> Outcome {
    let _named = env.lock(usual).await.acquire().await?;
    let private = Client::connect("memory://").await?;
    let _private = soon(private.get_lock(NAME).acquire()).await?;
    let url = env.urls().remove(0);
    for (url, shared) in [
        (format!("{url}-other"), false),
        ("memory://".into(), false),
        (url, true),
    ] {
        let lock = Client::connect(&url).await?.get_lock(NAME);
        assert_eq!(lock.is_locked().await?, shared, "{url}");
    }
    Ok(())
}

async fn lose_tells_the_holder_at_once_and_lets_the_next_in(env: Env<Memory>) -> Outcome {
    let (a, b) = env.rivals().await;
    assert!(!env.control().lose(NAME));
    let guard = a.acquire_with_lease(HOUR).await?;
    let next = waiter(&b).await;
    assert!(env.control().lose(NAME));
    assert!(!guard.is_held());
    assert_eq!(soon(guard.lost()).await, LossReason::Removed);
    gets_in(next).await
}

async fn an_outage_hits_one_store_and_keeps_its_locks(env: Env<Memory>) -> Outcome {
    let (a, b) = env.rivals().await;
    let guard = a.acquire().await?;
    env.control().set_available(false);
    assert_fails!(b.is_locked().await, Unavailable);
    Client::connect("memory://").await?.ping().await?;
    env.control().set_available(true);
    assert!(b.is_locked().await?);
    Ok(guard.unlock().await?)
}

async fn the_watchdog_holds_for_hours(env: Env<Memory>) -> Outcome {
    let (a, b) = env.rivals().await;
    let guard = a.acquire().await?;
    let start = Instant::now();
    assert!(!b.try_lock_for(HOUR * 3).await?);
    assert_eq!(start.elapsed().as_secs(), (HOUR * 3).as_secs());
    Ok(guard.unlock().await?)
}

async fn a_lease_ends_for_its_holder_one_drift_allowance_early(env: Env<Memory>) -> Outcome {
    let (a, b) = env.rivals().await;
    let start = Instant::now();
    let guard = a.acquire_with_lease(Duration::from_secs(100)).await?;
    guard.lost().await;
    assert!((98_997..=98_999).contains(&start.elapsed().as_millis()));
    assert!(b.is_locked().await?);
    b.acquire().await?.unlock().await?;
    assert!((100_000..100_010).contains(&start.elapsed().as_millis()));
    Ok(())
}

async fn by_default_a_thirty_second_lease_is_renewed_every_ten(env: Env<Memory>) -> Outcome {
    let lock = Client::connect(&env.urls()[0]).await?.get_lock(NAME);
    let guard = lock.acquire().await?;
    sleep(Duration::from_millis(500)).await;
    let mut seconds_left = Vec::new();
    for _ in 0..60 {
        seconds_left.push(lock.remain_time_to_live().await?.unwrap().as_secs());
        sleep(Duration::from_secs(1)).await;
    }
    assert_eq!(seconds_left.iter().max(), Some(&29));
    assert!(
        matches!(seconds_left.iter().min(), Some(20..=22)),
        "{seconds_left:?}"
    );
    Ok(guard.unlock().await?)
}

async fn by_default_an_untimed_call_rides_out_thirty_seconds(env: Env<Memory>) -> Outcome {
    let lock = env.lock(usual).await;
    env.set_available(false);
    let start = Instant::now();
    assert_fails!(lock.lock().await, Unavailable);
    assert!((30..=33).contains(&start.elapsed().as_secs()));
    env.set_available(true);
    Ok(())
}

async fn by_default_shutdown_gives_holders_two_seconds(env: Env<Memory>) -> Outcome {
    let client = env.client(usual).await;
    let guard = client.get_lock(NAME).acquire().await?;
    let start = Instant::now();
    client.shutdown().await;
    assert_eq!(start.elapsed().as_secs(), 2);
    assert_lost!(guard.unlock().await, Shutdown);
    outlast(LONG).await;
    Ok(())
}

async fn timers_run_while_the_runtime_that_came_first_stands_idle(env: Env<Memory>) -> Outcome {
    let lock = off_runtime(move || -> Outcome<RLock> {
        let (first, second) = (single_thread_runtime(), single_thread_runtime());
        let lock = first.block_on(env.lock(usual));
        first.block_on(passes_through(&lock))?;
        second.block_on(async {
            lock.lock_with_lease(BRIEF).await?;
            passes_through(&lock).await?;
            assert_lost!(lock.unlock().await, Expired);
            Ok(lock)
        })
    })
    .await?;
    passes_through(&lock).await
}

stamp!(
    on_paused_memory,
    Memory,
    Paused,
    only_clients_of_one_named_store_share_locks,
    lose_tells_the_holder_at_once_and_lets_the_next_in,
    an_outage_hits_one_store_and_keeps_its_locks,
    the_watchdog_holds_for_hours,
    a_lease_ends_for_its_holder_one_drift_allowance_early,
    by_default_a_thirty_second_lease_is_renewed_every_ten,
    by_default_an_untimed_call_rides_out_thirty_seconds,
    by_default_shutdown_gives_holders_two_seconds,
);

stamp!(
    on_memory,
    Memory,
    Real,
    timers_run_while_the_runtime_that_came_first_stands_idle
);
