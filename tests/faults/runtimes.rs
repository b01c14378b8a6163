//! Callers whose runtime is blocked, has one thread, or ends.

use std::future::pending;
use std::thread;

use crate::support::*;

/// Runs a future on a new single-thread runtime, which ends with it.
async fn on_own_runtime<T: Send + 'static>(
    work: impl Future<Output = Outcome<T>> + Send + 'static,
) -> Outcome<T> {
    off_runtime(|| single_thread_runtime().block_on(work)).await
}

async fn a_caller_that_blocks_its_runtime_keeps_its_lock(env: Env<AnyServer>) -> Outcome {
    on_own_runtime(async move {
        let guard = env.lock(brisk).await.acquire().await?;
        thread::sleep(WATCHDOG * 3 / 2);
        assert!(guard.is_held());
        Ok(guard.unlock().await?)
    })
    .await
}

async fn is_held_reads_the_clock_while_the_runtime_is_blocked(env: Env<AnyServer>) -> Outcome {
    on_own_runtime(async move {
        let lock = env.lock(usual).await;
        let block = lock.try_with_lock(PATIENCE, Some(BRIEF), async {
            let hold = lock.current_hold();
            thread::sleep(BRIEF);
            assert!(!hold.is_some_and(|hold| hold.is_held()));
        });
        assert_lost!(block.await, Expired);
        Ok(())
    })
    .await
}

async fn a_guard_dropped_on_a_blocked_runtime_is_released(env: Env<AnyServer>) -> Outcome {
    let b = env.lock(usual).await;
    let outside = tokio::runtime::Handle::current();
    on_own_runtime(async move {
        drop(env.lock(usual).await.acquire().await?);
        let check = thread::spawn(move || outside.block_on(passes_through(&b)));
        check.join().unwrap()
    })
    .await
}

async fn a_blocked_runtime_holds_up_no_other(env: Env<AnyServer>) -> Outcome {
    let outside = tokio::runtime::Handle::current();
    on_own_runtime(async move {
        let client = env.client(usual).await;
        let (mine, theirs) = (client.get_lock("mine"), client.get_lock(NAME));
        let in_flight = begun(mine.acquire()).await;
        let check = thread::spawn(move || outside.block_on(passes_through(&theirs)));
        check.join().unwrap()?;
        Ok(soon(in_flight).await?.unlock().await?)
    })
    .await
}

async fn a_runtime_that_ends_releases_the_guards_of_its_tasks(env: Env<AnyServer>) -> Outcome {
    let (a, b) = env.rivals().await;
    on_own_runtime(async move {
        let guard = a.acquire().await?;
        let _queued = waiter(&a).await;
        tokio::spawn(async move {
            let _guard = guard;
            pending::<()>().await
        });
        Ok(())
    })
    .await?;
    passes_through(&b).await
}

async fn a_client_and_its_guard_outlive_the_runtime_that_made_them(env: Env<AnyServer>) -> Outcome {
    let b = env.lock(usual).await;
    let (a, guard) = on_own_runtime(async move {
        let a = env.lock(usual).await;
        let guard = a.acquire().await?;
        Ok((a, guard))
    })
    .await?;
    guard.unlock().await?;
    for _ in 0..3 {
        let guard = b.acquire().await?;
        let a = a.clone();
        on_own_runtime(async move {
            let next = waiter(&a).await;
            guard.unlock().await?;
            gets_in(next).await
        })
        .await?;
    }
    Ok(())
}

async fn tasks_on_one_thread_exclude_each_other(env: Env<AnyServer>) -> Outcome {
    on_own_runtime(async move {
        let lock = env.lock(usual).await;
        lock.lock().await?;
        let same = lock.clone();
        assert!(!tokio::spawn(async move { same.try_lock().await }).await??);
        Ok(lock.unlock().await?)
    })
    .await
}

async fn a_runtime_that_ends_in_the_middle_of_a_call_leaves_nothing(
    env: Env<AnyServer>,
) -> Outcome {
    let (a, b) = (env.lock(brisk).await, env.lock(usual).await);
    for steps in 1.. {
        let a = a.clone();
        let finished = on_own_runtime(async move {
            let cycle = async { a.acquire().await?.unlock().await };
            Ok(cancel_after(steps, cycle).await.transpose()?.is_some())
        });
        let finished = finished.await?;
        passes_through(&b).await?;
        if finished {
            break;
        }
    }
    passes_through(&a).await
}

async fn a_call_stuck_on_a_blocked_runtime_gives_up_its_place(env: Env<AnyServer>) -> Outcome {
    let outside = tokio::runtime::Handle::current();
    on_own_runtime(async move {
        let lock = env.lock(|c| brisk(impatient(c))).await;
        let stuck = begun(lock.acquire()).await;
        let same = lock.clone();
        let check = thread::spawn(move || outside.block_on(passes_through(&same)));
        check.join().unwrap()?;
        Ok(soon(stuck).await?.unlock().await?)
    })
    .await
}

shared_tests! {
    AnyServer;
    [Backends]:
        a_caller_that_blocks_its_runtime_keeps_its_lock,
        a_guard_dropped_on_a_blocked_runtime_is_released,
        a_runtime_that_ends_releases_the_guards_of_its_tasks,
        a_call_stuck_on_a_blocked_runtime_gives_up_its_place;
    [Redis]:
        is_held_reads_the_clock_while_the_runtime_is_blocked,
        tasks_on_one_thread_exclude_each_other;
    [Backends, Sentinel, Cluster]:
        a_blocked_runtime_holds_up_no_other,
        a_client_and_its_guard_outlive_the_runtime_that_made_them,
        a_runtime_that_ends_in_the_middle_of_a_call_leaves_nothing;
}
