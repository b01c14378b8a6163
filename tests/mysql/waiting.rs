//! Waiters block in the server, are woken by it, and get their turn.

use ferrisson::RedLock;

use crate::support::*;

/// How long a waiter blocks before it reads the record again.
const SLICE: Duration = Duration::from_millis(500);

async fn a_release_wakes_a_blocked_waiter_before_its_slice_ends(env: Env<Mysql>) -> Outcome {
    const ROUNDS: u32 = 20;
    let (a, b) = env.rivals().await;
    let mut waited = Duration::ZERO;
    for round in 0..ROUNDS {
        let guard = a.acquire().await?;
        eventually!(env.gates().await.len() == 1);
        let next = waiter(&b).await;
        eventually!(env.blocked().await.len() == 1);
        let start = Instant::now();
        match round % 3 {
            0 => guard.unlock().await?,
            1 => guard.release_after(TICK).await?,
            _ => drop(guard),
        }
        gets_in(next).await?;
        waited += start.elapsed();
    }
    assert!(waited < SLICE * ROUNDS / 4, "{waited:?}");
    Ok(())
}

async fn a_waiter_does_not_poll_while_the_gate_is_shut(env: Env<Mysql>) -> Outcome {
    let guard = env.lock(usual).await.acquire().await?;
    let (client, proxy) = env.proxied(usual).await;
    let next = waiter(&client.get_lock(NAME)).await;
    eventually!(env.blocked().await.len() == 1);
    // A slice takes two replies, and polling would take twenty in that time.
    proxy.drop_reply_after(30);
    sleep(SLICE * 4).await;
    assert!(proxy.is_about_to_drop());
    proxy.heal();
    guard.unlock().await?;
    gets_in(next).await
}

async fn a_forced_unlock_frees_a_waiter_at_a_gate_that_stays_shut(env: Env<Mysql>) -> Outcome {
    let (a, b) = env.rivals().await;
    let forced = a.acquire().await?;
    let next = waiter(&b).await;
    eventually!(env.blocked().await.len() == 1);
    assert!(env.lock(usual).await.force_unlock().await?);
    timeout(SLICE + SLACK, gets_in(next)).await??;
    eventually!(env.gates().await.len() == 1);
    assert_lost!(forced.unlock().await, Removed);
    Ok(())
}

async fn short_waits_are_not_rounded_up_to_a_slice(env: Env<Mysql>) -> Outcome {
    const ROUNDS: u32 = 10;
    let (a, b) = env.rivals().await;
    let guard = a.acquire().await?;
    let start = Instant::now();
    for _ in 0..ROUNDS {
        assert!(!b.try_lock_for(GLANCE).await?);
    }
    assert!((GLANCE * ROUNDS..SLICE * ROUNDS / 2).contains(&start.elapsed()));
    Ok(guard.unlock().await?)
}

async fn a_client_that_locks_again_at_once_starves_no_other(env: Env<Mysql>) -> Outcome {
    let (far, proxy) = env.proxied(usual).await;
    proxy.delay(Duration::from_millis(1));
    for tasks in [1, 4] {
        let section = Section::default();
        let (a, b) = env.rivals().await;
        let busy = [a, b].map(|lock| Churn::start(&lock, &section, tasks));
        for _ in 0..10 {
            let before = section.visits();
            eventually!(section.visits() > before + 8);
            soon(far.get_lock(NAME).with_lock(section.visit())).await?;
        }
        for churn in busy {
            churn.stop().await?;
        }
    }
    Ok(())
}

async fn members_of_a_quorum_wake_its_waiters(env: Env<Mysql>) -> Outcome {
    let (second, third) = (Mysql::start().await, Mysql::start().await);
    let member = |database: &Mysql| Config::new(&database.urls()[0]).lock_watchdog_timeout(LONG);
    let section = Section::default();
    let (mut workers, mut clients) = (Vec::new(), Vec::new());
    for _ in 0..3 {
        let client = RedLock::with_configs([&*env, &second, &third].map(member)).await?;
        let (lock, section) = (client.get_lock(NAME), section.clone());
        clients.push(client);
        workers.push(task(async move {
            for _ in 0..20 {
                soon(lock.with_lock(section.visit_during(sleep(TICK)))).await?;
            }
            Ok(())
        }));
    }
    all(workers).await?;
    assert_eq!(section.visits(), 60);
    env.assert_clean().await;
    Ok(())
}

on_mysql!(
    a_release_wakes_a_blocked_waiter_before_its_slice_ends,
    a_waiter_does_not_poll_while_the_gate_is_shut,
    a_forced_unlock_frees_a_waiter_at_a_gate_that_stays_shut,
    short_waits_are_not_rounded_up_to_a_slice,
    a_client_that_locks_again_at_once_starves_no_other,
    members_of_a_quorum_wake_its_waiters,
);
