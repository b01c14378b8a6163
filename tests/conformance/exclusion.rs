//! Two owners never hold one lock.

use crate::support::*;

/// One visit, by one of the ways to hold a lock.
async fn visit(lock: &RLock, section: &Section, way: u8) -> Outcome {
    match way {
        0 => {
            let guard = lock.acquire().await?;
            section.visit().await;
            guard.unlock().await?;
        }
        1 => {
            let _guard = lock.acquire_with_lease(LONG).await?;
            section.visit().await;
        }
        2 => lock.with_lock(section.visit()).await?,
        3 => {
            while !lock.try_lock_for(TICK).await? {}
            section.visit().await;
            lock.unlock().await?;
        }
        4 => lock.with_lock(lock.with_lock(section.visit())).await??,
        _ => {
            lock.lock().await?;
            lock.lock_with_lease(LONG).await?;
            lock.unlock().await?;
            section.visit().await;
            lock.unlock().await?;
        }
    }
    Ok(())
}

/// The last two re-enter.
fn ways_of(env: &Env<Any>) -> u8 {
    if env.kind == Kind::NonReentrant { 4 } else { 6 }
}

async fn all_ways_to_hold_exclude_each_other_across_clients(env: Env<Any>) -> Outcome {
    let section = Section::default();
    let mut workers = Vec::new();
    let ways = ways_of(&env);
    for _ in 0..3 {
        let lock = env.lock(usual).await;
        for _ in 0..5 {
            let (lock, section) = (lock.clone(), section.clone());
            let mut random = fastrand::Rng::with_seed(workers.len() as u64);
            workers.push(task(async move {
                for _ in 0..8 {
                    visit(&lock, &section, random.u8(..ways)).await?;
                }
                Ok(())
            }));
        }
    }
    all(workers).await?;
    assert_eq!(section.visits(), 3 * 5 * 8);
    Ok(())
}

async fn of_many_single_attempts_at_once_at_most_one_wins(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    let mut wins = 0;
    for _ in 0..12 {
        let attempts = [&a, &b, &a, &b, &a, &b].map(|lock| lock.try_acquire(NO_WAIT));
        let guards = futures_util::future::try_join_all(attempts).await?;
        let guards: Vec<_> = guards.into_iter().flatten().collect();
        assert!(guards.len() <= 1);
        for guard in guards {
            wins += 1;
            guard.unlock().await?;
        }
    }
    // A quorum's votes can split, so a round may have no winner.
    assert!(wins > 0);
    Ok(())
}

async fn a_lease_has_ended_for_its_holder_before_the_next_one_wins(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    for next in [&a, &b] {
        let start = Instant::now();
        let first = a.acquire_with_lease(BRIEF).await?;
        let second = soon(next.acquire()).await?;
        assert!(!first.is_held());
        assert_not_before(start, BRIEF.mul_f32(0.97));
        second.unlock().await?;
    }
    Ok(())
}

async fn a_former_holder_cannot_touch_the_next_hold(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    for next in [&a, &b] {
        for way in 0..4 {
            let stale = a.acquire().await?;
            env.erase(NAME).await;
            let current = next.try_acquire(NO_WAIT).await?.expect("the lock is free");
            match way {
                0 => assert_lost!(stale.unlock().await, Removed),
                1 => assert_lost!(stale.extend(LONG * 2).await, Removed),
                2 => assert_lost!(stale.release_after(TICK).await, Removed),
                _ => drop(stale),
            }
            assert!(!is_free(&a).await?);
            let left = next.remain_time_to_live().await?.unwrap();
            assert!((LONG / 2..=LONG).contains(&left), "{left:?}");
            current.unlock().await?;
        }
    }
    Ok(())
}

async fn exclusion_holds_while_callers_are_cancelled_at_random(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    let section = Section::default();
    let ways = ways_of(&env).min(5);
    let workers = (0..8).map(|seed| {
        let (lock, section) = (if seed % 2 == 0 { &a } else { &b }.clone(), section.clone());
        let mut random = fastrand::Rng::with_seed(seed);
        task(async move {
            for _ in 0..25 {
                // Not the last way, whose leased level would outlast its scope.
                let visit = Owner::scope(visit(&lock, &section, random.u8(..ways)));
                soon(cancel_after(random.usize(1..14), visit))
                    .await
                    .transpose()?;
            }
            Ok(())
        })
    });
    all(workers.collect()).await?;
    assert!(section.visits() > 0);
    Ok(())
}

shared_tests! {
    Any;
    [Memory, EngineKinds, Backends, BackendKinds]:
        a_former_holder_cannot_touch_the_next_hold / Read / Multi;
    [Memory, EngineKinds, Backends, BackendKinds, Mixed]:
        a_lease_has_ended_for_its_holder_before_the_next_one_wins / Read;
    [Memory, Threads, EngineKinds, Backends, BackendKinds]:
        exclusion_holds_while_callers_are_cancelled_at_random / Read;
    [Memory, Threads, EngineKinds, Backends, BackendKinds, RedLock5, Mixed]:
        of_many_single_attempts_at_once_at_most_one_wins / Read;
    [Memory, Threads, EngineKinds, Backends, BackendKinds, Sentinel, Cluster, Managed, RedLock5, Mixed]:
        all_ways_to_hold_exclude_each_other_across_clients / Read;
}
