//! Renewals that fail, come late, or come in thousands.

use ferrisson::LockGuard;
use futures_util::future::try_join_all;

use crate::support::*;

async fn a_failed_renewal_is_tried_again(env: Env<Redis>) -> Outcome {
    let (client, tap) = env.tapped(brisk).await;
    let guard = client.get_lock(NAME).acquire().await?;
    for fault in [Fault::DropRequest, Fault::DropReply] {
        tap.on_next("renew", fault).sprung().await;
        tap.on_next("renew", Fault::HoldReply)
            .release()
            .answered()
            .await;
    }
    tap.fail_next("renew", "LOADING Redis is loading the dataset in memory");
    outlast(WATCHDOG).await;
    assert!(guard.is_held());
    assert_eq!(env.owner_of(NAME).1, 1);
    Ok(guard.unlock().await?)
}

async fn a_renewal_that_gets_no_answer_is_sent_on_a_new_connection(env: Env<Redis>) -> Outcome {
    let (client, tap) = env
        .tapped(|c| impatient(c).lock_watchdog_timeout(WATCHDOG * 2))
        .await;
    let guard = client.get_lock(NAME).acquire().await?;
    tap.on_next("renew", Fault::HoldRequest).sprung().await;
    outlast(WATCHDOG * 4 / 3).await;
    assert!(guard.is_held());
    Ok(guard.unlock().await?)
}

async fn a_late_renewal_does_not_bring_a_released_lock_back(env: Env<Redis>) -> Outcome {
    let (client, tap) = env
        .tapped(|c| impatient(c).lock_watchdog_timeout(WATCHDOG * 2))
        .await;
    let guard = client.get_lock(NAME).acquire().await?;
    let late = tap.on_next("renew", Fault::HoldRequest);
    late.sprung().await;
    drop(guard);
    eventually!(env.keys().is_empty());
    late.release().answered().await;
    assert_eq!(env.keys(), [""; 0]);
    Ok(())
}

async fn renewals_end_with_their_holds(env: Env<Redis>) -> Outcome {
    let (client, tap) = env.tapped(brisk).await;
    let workers = (0..8).map(|worker| {
        let lock = client.get_lock(format!("worker {worker}"));
        task(async move {
            for round in 0..250 {
                let cycle = async { lock.acquire().await?.unlock().await };
                cancel_after(round % 6 + 1, cycle).await.transpose()?;
            }
            Ok(())
        })
    });
    all(workers.collect()).await?;
    env.assert_clean().await;
    tap.forget();
    sleep(WATCHDOG).await;
    assert_eq!(tap.count("EVALSHA"), 0);
    Ok(())
}

async fn a_renewal_does_not_wait_behind_requests_that_get_no_answer(env: Env<Redis>) -> Outcome {
    let (client, tap) = env.tapped(|c| brisk(c).response_timeout(PATIENCE)).await;
    let guard = client.get_lock(NAME).acquire().await?;
    let first = client.get_lock("first").acquire().await?;
    let second = client.get_lock("second").acquire().await?;
    let stuck = tap.on_next("release", Fault::HoldRequest);
    drop((first, second));
    stuck.sprung().await;
    outlast(WATCHDOG).await;
    Ok(guard.unlock().await?)
}

async fn take_many(client: &Client, count: usize) -> Outcome<Vec<LockGuard>> {
    let mut guards = Vec::new();
    for first in (0..count).step_by(250) {
        let take = |n| async move { client.get_lock(format!("lock {n}")).acquire().await };
        guards.extend(try_join_all((first..first + 250).map(take)).await?);
    }
    Ok(guards)
}

/// Holds many locks through two leases, while the key of one is overwritten.
async fn hold_many(env: &Env<Redis>, count: usize, prepare: fn(&Tap)) -> Outcome<Tap> {
    // A round of renewals is real work, so the lease is eight such rounds at this machine's present speed.
    let (client, tap) = env.tapped(usual).await;
    prepare(&tap);
    let start = Instant::now();
    let sample = take_many(&client, count / 4).await?;
    try_join_all(sample.into_iter().map(LockGuard::unlock)).await?;
    let lease = (start.elapsed() * 16).clamp(WATCHDOG * 4, TEST_LIMIT / 4);

    let (client, tap) = env.tapped(move |c| c.lock_watchdog_timeout(lease)).await;
    prepare(&tap);
    let guards = take_many(&client, count).await?;
    env.run(&["SET", "lock 7", "someone's data"]);
    sleep(lease * 2).await;
    let lost: Vec<_> = (0..count).filter(|&n| !guards[n].is_held()).collect();
    assert!(
        lost == [7],
        "{} lost under a lease of {lease:?}",
        lost.len()
    );
    assert_eq!(env.query::<usize>(&["DBSIZE"]), count);
    assert_eq!(env.remove::<String>("lock 7"), "someone's data");
    let held = guards.into_iter().filter(LockGuard::is_held);
    try_join_all(held.map(LockGuard::unlock)).await?;
    Ok(tap)
}

async fn ten_thousand_holds_are_renewed_in_bounded_batches(env: Env<Redis>) -> Outcome {
    let tap = hold_many(&env, 10_000, |_| ()).await?;
    assert!((10..=1000).contains(&tap.largest_batch()));
    assert!(tap.count("renew") < 10_000);
    Ok(())
}

/// Fewer holds, since each is a command of its own here.
async fn holds_are_renewed_through_a_proxy_that_checks_slots(env: Env<Redis>) -> Outcome {
    hold_many(&env, 2_000, Tap::check_slots).await.map(drop)
}

on_redis!(
    a_failed_renewal_is_tried_again,
    a_renewal_that_gets_no_answer_is_sent_on_a_new_connection,
    a_late_renewal_does_not_bring_a_released_lock_back,
    a_renewal_does_not_wait_behind_requests_that_get_no_answer,
    renewals_end_with_their_holds,
    ten_thousand_holds_are_renewed_in_bounded_batches,
    holds_are_renewed_through_a_proxy_that_checks_slots,
);
