//! A future that is dropped or neglected at any await leaves nothing behind.

use crate::support::*;

async fn an_acquisition_dropped_at_any_await_leaves_the_lock_free(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    for steps in 0.. {
        let guard = cancel_after(steps, a.acquire()).await.transpose()?;
        let guard_finished = guard.map(drop).is_some();
        passes_through(&b).await?;

        let plain = cancel_after(steps, a.lock()).await.transpose()?;
        match plain {
            Some(()) => a.unlock().await?,
            None => drop(assert_fails!(a.unlock().await, NotHeld)),
        }
        passes_through(&b).await?;

        let block = cancel_after(steps, a.with_lock(sleep(TICK)))
            .await
            .transpose()?;
        passes_through(&b).await?;
        if guard_finished && plain.is_some() && block.is_some() {
            break;
        }
    }
    Ok(())
}

async fn a_waiter_dropped_at_any_await_blocks_nobody(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    for holder in [&a, &b] {
        for steps in 0.. {
            let guard = soon(holder.acquire()).await?;
            let release = task(async move {
                sleep(TICK * 2).await;
                Ok(guard.unlock().await?)
            });
            let cancelled = async {
                cancel_after(steps, a.acquire())
                    .await
                    .map(|won| won.map(drop))
            };
            let (finished, behind) = tokio::join!(biased; cancelled, passes_through(&a));
            behind?;
            release.await??;
            passes_through(&b).await?;
            if finished.transpose()?.is_some() {
                break;
            }
        }
    }
    Ok(())
}

async fn an_unlock_dropped_at_any_await_still_releases(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    for next in [&a, &b] {
        for steps in 0.. {
            let guard = a.acquire().await?;
            let next = waiter(next).await;
            let finished = cancel_after(steps, guard.unlock()).await.transpose()?;
            gets_in(next).await?;
            if finished.is_some() {
                break;
            }
        }
    }
    Ok(())
}

async fn a_re_entry_dropped_at_any_await_adds_no_level(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    for steps in 0.. {
        a.lock().await?;
        let finished = cancel_after(steps, a.lock()).await.transpose()?.is_some();
        if finished {
            a.unlock().await?;
        }
        assert_eq!(a.hold_count().await?, 1);
        assert!(!is_free(&b).await?);
        a.unlock().await?;
        assert!(is_free(&b).await?);
        if finished {
            break;
        }
    }
    // Also while its request is still under way.
    a.lock().await?;
    drop(begun(a.lock()).await);
    a.unlock().await?;
    assert!(is_free(&b).await?);
    Ok(())
}

async fn a_waiter_that_is_no_longer_polled_does_not_keep_the_lock(env: Env<Any>) -> Outcome {
    let (a, b) = (env.lock(brisk).await, env.lock(usual).await);
    for holder in [&a, &b] {
        let guard = holder.acquire().await?;
        let mut neglected = Box::pin(a.acquire());
        assert!(stays_pending(&mut neglected).await);
        let behind = waiter(&a).await;
        soon(guard.unlock()).await?;
        gets_in(behind).await?;
        passes_through(&b).await?;
        let late = soon(neglected).await?;
        assert!(late.is_held() && !is_free(&b).await?);
        late.unlock().await?;
    }
    Ok(())
}

async fn a_call_that_is_polled_once_holds_up_no_other(env: Env<Any>) -> Outcome {
    let client = env.client(brisk).await;
    let (lock, other) = (client.get_lock(NAME), client.get_lock("other"));
    let mut neglected = Box::pin(lock.acquire());
    // Where the first poll already wins, the guard is dropped here.
    cancel_after(1, &mut neglected).await.transpose()?;
    passes_through(&other).await?;
    passes_through(&lock).await
}

async fn no_renewal_outlives_a_churn_of_cancelled_holds(env: Env<Any>) -> Outcome {
    let lock = env.lock(brisk).await;
    let workers = (0..4).map(|seed| {
        let (lock, mut random) = (lock.clone(), fastrand::Rng::with_seed(seed));
        task(async move {
            for _ in 0..60 {
                let cycle = async { lock.acquire().await?.unlock().await };
                cancel_after(random.usize(1..8), cycle).await.transpose()?;
            }
            Ok(())
        })
    });
    all(workers.collect()).await?;
    passes_through(&env.lock(usual).await).await
}

shared_tests! {
    Any;
    [Memory, EngineKinds, Backends, BackendKinds]:
        a_call_that_is_polled_once_holds_up_no_other;
    [Memory, EngineKinds, Redis]:
        a_re_entry_dropped_at_any_await_adds_no_level / NonReentrant;
    [Memory, EngineKinds, Backends, BackendKinds]:
        a_waiter_that_is_no_longer_polled_does_not_keep_the_lock / Read;
    [Memory, Threads, EngineKinds, Backends, BackendKinds]:
        no_renewal_outlives_a_churn_of_cancelled_holds;
    [Memory, Threads, EngineKinds, Backends, BackendKinds]:
        an_unlock_dropped_at_any_await_still_releases / Read;
    [Memory, Threads, EngineKinds, Backends, BackendKinds, Cluster, Managed, Mixed]:
        a_waiter_dropped_at_any_await_blocks_nobody;
    [Memory, Threads, EngineKinds, Backends, BackendKinds, Sentinel, Cluster, Mixed]:
        an_acquisition_dropped_at_any_await_leaves_the_lock_free;
}
