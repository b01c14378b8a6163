//! Nothing grows with history. The leak check after each test is the other half of these.

use crate::support::*;

const WORKERS: u64 = 25;

async fn many_contended_names_leave_nothing(env: Env<Any>) -> Outcome {
    let (a, b) = (env.client(usual).await, env.client(usual).await);
    let names = match env.kind {
        Kind::Lock => env.many_names(),
        _ => 100,
    };
    let workers = (0..WORKERS).map(|worker| {
        let (a, b) = (a.clone(), b.clone());
        let mut random = fastrand::Rng::with_seed(worker);
        task(async move {
            for round in 0..names / WORKERS {
                let name = format!("{worker}/{round}");
                let guard = a.get_lock(&name).acquire().await?;
                let lock = b.get_lock(&name);
                let wait = Duration::from_millis(random.u64(..10));
                let attempt = cancel_after(random.usize(1..10), lock.try_acquire(wait));
                assert!(attempt.await.transpose()?.flatten().is_none());
                if random.bool() {
                    guard.unlock().await?;
                }
            }
            Ok(())
        })
    });
    all(workers.collect()).await?;
    env.assert_clean().await;
    Ok(())
}

async fn leases_that_are_never_unlocked_fill_a_bounded_table(env: Env<Any>) -> Outcome {
    env.allow_remembered_names(1024);
    // The table is the same on every backend, so it is overfilled only where that is cheap.
    let names = env.many_names().min(1_250);
    let client = env.client(usual).await;
    let workers = (0..WORKERS).map(|worker| {
        let client = client.clone();
        task(async move {
            for round in 0..names / WORKERS {
                client
                    .get_lock(format!("{worker}/{round}"))
                    .lock_with_lease(SLACK)
                    .await?;
            }
            Ok(())
        })
    });
    all(workers.collect()).await?;
    sleep(SLACK).await;
    env.assert_clean().await;
    Ok(())
}

async fn a_name_is_forgotten_with_its_last_handle(env: Env<Any>) -> Outcome {
    let client = env.client(usual).await;
    let locks: Vec<_> = (0..100).map(|n| client.get_lock(n.to_string())).collect();
    for lock in &locks {
        assert!(!lock.is_locked().await?);
    }
    assert_eq!(names_in(&client), locks.len());
    drop(locks);
    eventually!(names_in(&client) == 0);
    Ok(())
}

shared_tests! {
    Any;
    [Memory, EngineKinds]:
        a_name_is_forgotten_with_its_last_handle;
    [Memory, EngineKinds, Backends, BackendKinds]:
        leases_that_are_never_unlocked_fill_a_bounded_table / Fair / Write / NonReentrant / Multi;
    [Memory, Threads, EngineKinds, Backends, BackendKinds, Cluster]:
        many_contended_names_leave_nothing;
}
