//! The watchdog keeps a hold alive, and a holder is the first to learn that it has ended.

use std::future::pending;

use crate::support::*;

async fn the_watchdog_renews_every_kind_of_hold(env: Env<Any>) -> Outcome {
    let (a, b) = (env.client(brisk).await, env.client(usual).await);
    let (plain, block) = (a.get_lock("plain"), a.get_lock("block"));
    let guard = a.get_lock("guard").acquire().await?;
    assert!(plain.try_lock().await?);
    let work = block.with_lock(async {
        outlast(WATCHDOG * 2).await;
        for name in ["plain", "block", "guard"] {
            assert!(!is_free(&b.get_lock(name)).await.unwrap(), "{name}");
        }
    });
    work.await?;
    guard.unlock().await?;
    Ok(plain.unlock().await?)
}

async fn a_lease_is_never_renewed_and_its_end_is_signalled(env: Env<Any>) -> Outcome {
    let (a, b) = (env.lock(brisk).await, env.lock(usual).await);
    let start = Instant::now();
    let guard = a.acquire_with_lease(LEASE).await?;
    assert_eq!(
        timeout(LEASE + SLACK, guard.lost()).await?,
        LossReason::Expired
    );
    assert_not_before(start, LEASE.mul_f32(0.97));
    assert!(!guard.is_held());
    passes_through(&b).await?;
    assert_eq!(soon(guard.lost()).await, LossReason::Expired);
    assert_lost!(guard.extend(LONG).await, Expired);
    assert_lost!(guard.unlock().await, Expired);
    Ok(())
}

async fn unlock_after_the_lease_is_lost_and_not_never_held(env: Env<Any>) -> Outcome {
    let client = env.client(usual).await;
    client.get_lock(NAME).lock_with_lease(BRIEF).await?;
    eventually!(client.held_locks().is_empty());
    let lock = client.get_lock(NAME);
    assert!(lock.current_hold().is_none());
    let error = lock.unlock().await.unwrap_err();
    assert!(error.to_string().contains(NAME), "{error}");
    assert_lost!(Err::<(), _>(error), Expired);
    assert_fails!(lock.unlock().await, NotHeld);
    Ok(())
}

async fn a_removed_lock_is_noticed_and_not_made_again(env: Env<Any>) -> Outcome {
    let (a, b) = (env.lock(brisk).await, env.lock(usual).await);
    let guard = a.acquire().await?;
    env.erase(NAME).await;
    assert_eq!(soon(guard.lost()).await, LossReason::Removed);
    assert!(!guard.is_held());
    assert!(!b.is_locked().await?);
    assert_lost!(guard.unlock().await, Removed);
    Ok(())
}

async fn a_lock_that_another_has_taken_is_noticed(env: Env<Any>) -> Outcome {
    let (a, b) = (env.lock(brisk).await, env.lock(usual).await);
    let first = a.acquire().await?;
    assert!(b.force_unlock().await?);
    let second = soon(b.acquire()).await?;
    assert_eq!(soon(first.lost()).await, LossReason::Removed);
    drop(first);
    assert!(!is_free(&a).await?);
    Ok(second.unlock().await?)
}

async fn a_clean_release_is_no_loss(env: Env<Any>) -> Outcome {
    let lock = env.lock(usual).await;
    lock.lock_with_lease(LEASE).await?;
    let hold = lock.current_hold().unwrap();
    lock.unlock().await?;
    assert!(!hold.is_held());
    assert!(timeout(LEASE + GLANCE, hold.lost()).await.is_err());
    Ok(())
}

async fn a_hold_that_cannot_be_renewed_is_lost_on_time(env: Env<Any>) -> Outcome {
    let lock = env.fragile_client(brisk).await.get_lock(NAME);
    let guard = lock.acquire().await?;
    env.set_available(false);
    let reason = timeout(WATCHDOG + SLACK, guard.lost()).await?;
    assert_eq!(reason, LossReason::Unconfirmed);
    env.set_available(true);
    passes_through(&lock).await?;
    assert!(!guard.is_held());
    assert_lost!(guard.unlock().await, Unconfirmed);
    Ok(())
}

async fn a_hold_survives_an_outage_that_costs_it_a_renewal(env: Env<Any>) -> Outcome {
    let client = env
        .fragile_client(|c| c.lock_watchdog_timeout(WATCHDOG * 2))
        .await;
    let guard = client.get_lock(NAME).acquire().await?;
    env.set_available(false);
    sleep(WATCHDOG * 3 / 4).await;
    env.set_available(true);
    outlast(WATCHDOG * 5 / 4).await;
    assert!(guard.is_held());
    Ok(guard.unlock().await?)
}

async fn re_entering_a_lost_hold_is_lost_once(env: Env<Any>) -> Outcome {
    let lock = env.lock(usual).await;
    lock.lock().await?;
    let hold = lock.current_hold().unwrap();
    env.erase(NAME).await;
    assert_lost!(lock.lock().await, Removed);
    assert!(!hold.is_held());
    assert!(lock.current_hold().is_none());
    assert!(!lock.is_locked().await?);
    lock.lock().await?;
    assert_eq!(lock.hold_count().await?, 1);
    lock.unlock().await?;
    assert_lost!(lock.unlock().await, Removed);
    Ok(())
}

async fn the_maximum_hold_time_ends_a_holder_that_hangs(env: Env<Any>) -> Outcome {
    let a = env.client(|c| brisk(c).max_hold_time(BRIEF)).await;
    let b = env.client(usual).await;
    let (plain, block) = (a.get_lock("plain"), a.get_lock("block"));
    let start = Instant::now();
    plain.lock().await?;
    assert_lost!(soon(block.with_lock(pending::<()>())).await, MaxHoldTime);
    assert_not_before(start, BRIEF);
    passes_through(&b.get_lock("block")).await?;
    passes_through(&b.get_lock("plain")).await?;
    assert_lost!(plain.unlock().await, MaxHoldTime);
    Ok(())
}

shared_tests! {
    Any;
    [Memory, EngineKinds]:
        unlock_after_the_lease_is_lost_and_not_never_held / Multi,
        a_clean_release_is_no_loss,
        the_maximum_hold_time_ends_a_holder_that_hangs;
    [Memory, EngineKinds, Backends]:
        a_lease_is_never_renewed_and_its_end_is_signalled,
        a_hold_that_cannot_be_renewed_is_lost_on_time / Multi;
    [Memory, EngineKinds, Backends, BackendKinds, Sentinel, Cluster]:
        a_hold_survives_an_outage_that_costs_it_a_renewal;
    [Memory, EngineKinds, Backends, BackendKinds]:
        a_lock_that_another_has_taken_is_noticed / Read,
        re_entering_a_lost_hold_is_lost_once / NonReentrant / Multi;
    [Memory, EngineKinds, Backends, BackendKinds, Mixed]:
        a_removed_lock_is_noticed_and_not_made_again;
    [Memory, Threads, EngineKinds, Backends, BackendKinds, Sentinel, Cluster, Managed, Mixed]:
        the_watchdog_renews_every_kind_of_hold;
}
