//! Operations that wait anyway share one script call.

use ferrisson::LockGuard;
use futures_util::future::{join_all, try_join_all};

use crate::support::*;

fn locks(client: &Client, count: usize) -> Vec<RLock> {
    (0..count)
        .map(|n| client.get_fenced_lock(format!("lock {n}")))
        .collect()
}

async fn cycle(lock: &RLock) -> Result<(), Error> {
    lock.acquire().await?.unlock().await
}

async fn calls_made_at_once_share_script_calls(env: Env<Redis>) -> Outcome {
    let (client, tap) = env.batching(usual).await;
    tap.delay(GLANCE);
    try_join_all(locks(&client, 200).iter().map(cycle)).await?;
    let calls = tap.count("EVALSHA");
    assert!(calls <= 100, "{calls} calls for 400 operations");
    Ok(())
}

async fn each_call_in_a_batch_gets_its_own_answer(env: Env<Redis>) -> Outcome {
    /// Of the server's clock, so that each token follows from its counter.
    const AHEAD: u64 = 1 << 60;
    let (client, tap) = env.batching(usual).await;
    let locks = locks(&client, 30);
    for (n, lock) in locks.iter().enumerate() {
        let token_key = format!("redisson_lock_token:{{{}}}", lock.name());
        match n % 3 {
            0 => env.run(&["SET", &token_key, &(AHEAD + n as u64).to_string()]),
            1 => env.run(&[
                "HSET",
                lock.name(),
                "0b1c7a52-3f0e-4c59-9d55-6f1f2f6a8e11:1",
                "1",
            ]),
            _ => env.run(&["RPUSH", lock.name(), "data"]),
        }
    }
    tap.delay(GLANCE);
    let results = join_all(locks.iter().map(|lock| lock.try_acquire(NO_WAIT))).await;
    assert!(tap.largest_batch() > 6);
    tap.heal();
    for (n, result) in results.into_iter().enumerate() {
        match n % 3 {
            0 => {
                let guard = result?.unwrap();
                assert_eq!(guard.token(), Some(AHEAD + n as u64 + 1));
                guard.unlock().await?;
            }
            1 => assert!(result?.is_none()),
            _ => assert!(assert_fails!(result, WrongType).contains(locks[n].name())),
        }
    }
    env.run(&["FLUSHALL"]);
    Ok(())
}

async fn takes_of_one_free_lock_in_one_batch_let_only_one_in(env: Env<Redis>) -> Outcome {
    let (client, tap) = env.batching(usual).await;
    let names = (0..120).map(|n| format!("lock {}", n / 3));
    let locks: Vec<RLock> = names.map(|name| client.get_lock(name)).collect();
    tap.delay(GLANCE);
    let guards = try_join_all(locks.iter().map(|lock| lock.try_acquire(NO_WAIT))).await?;
    assert!(tap.largest_batch() > 6);
    tap.heal();
    for of_one_lock in guards.chunks(3) {
        assert_eq!(of_one_lock.iter().flatten().count(), 1);
    }
    try_join_all(guards.into_iter().flatten().map(LockGuard::unlock)).await?;
    Ok(())
}

async fn a_row_of_takes_leaves_the_keys_alone_that_exist(env: Env<Redis>) -> Outcome {
    let (client, tap) = env.batching(usual).await;
    let other = env.client(usual).await;
    let _held = other.get_lock("lock 70").acquire().await?;
    env.run(&["HSET", "lock 140", "colour", "red"]);
    let locks: Vec<RLock> = (0..200)
        .map(|n| client.get_lock(format!("lock {n}")))
        .collect();
    tap.delay(GLANCE);
    let mut results = join_all(locks.iter().map(|lock| lock.try_acquire(NO_WAIT))).await;
    tap.heal();
    assert_fails!(results.remove(140), WrongType);
    assert!(results.remove(70)?.is_none());
    for result in results {
        result?.unwrap().unlock().await?;
    }
    env.run(&["DEL", "lock 140"]);
    Ok(())
}

async fn a_row_of_takes_needs_no_permission_for_exists(env: Env<Redis>) -> Outcome {
    needs!(Acl);
    env.run(&[
        "ACL", "SETUSER", "app", "on", ">secret", "~*", "&*", "+@all", "-exists",
    ]);
    let (client, tap) = env.batching(|c| c.username("app").password("secret")).await;
    let locks: Vec<RLock> = (0..50)
        .map(|n| client.get_lock(format!("lock {n}")))
        .collect();
    tap.delay(TICK);
    soon(try_join_all(locks.iter().map(cycle))).await?;
    assert!(tap.largest_batch() > 2);
    Ok(())
}

async fn a_batch_that_crosses_slots_is_split_and_sent_again(env: Env<Redis>) -> Outcome {
    let (client, tap) = env.batching(usual).await;
    tap.check_slots();
    soon(try_join_all(locks(&client, 100).iter().map(cycle))).await?;
    assert!(tap.largest_batch() > 2, "no batch was refused");
    Ok(())
}

async fn a_forbidden_key_in_a_batch_fails_only_its_own_call(env: Env<Redis>) -> Outcome {
    needs!(Acl);
    env.run(&[
        "ACL", "SETUSER", "app", "on", ">secret", "~*lock*", "&*", "+@all",
    ]);
    let (client, tap) = env.batching(|c| c.username("app").password("secret")).await;
    let mut locks = locks(&client, 20);
    locks.insert(10, client.get_lock("payroll"));
    tap.delay(TICK);
    let mut results = soon(join_all(locks.iter().map(cycle))).await;
    assert!(assert_fails!(results.remove(10), Config).contains("payroll"));
    Ok(results.into_iter().collect::<Result<(), _>>()?)
}

async fn the_script_is_sent_again_when_the_server_has_forgotten_it(env: Env<Redis>) -> Outcome {
    let (client, tap) = env.batching(brisk).await;
    let lock = client.get_lock(NAME);
    env.run(&["SCRIPT", "FLUSH"]);
    assert!(lock.try_lock().await?);
    tap.forget();
    env.run(&["SCRIPT", "FLUSH"]);
    eventually!(tap.count("EVAL") > 0);
    env.run(&["SCRIPT", "FLUSH"]);
    try_join_all(locks(&client, 50).iter().map(cycle)).await?;
    env.run(&["SCRIPT", "FLUSH"]);
    lock.unlock().await?;

    tap.forget();
    cycle(&lock).await?;
    assert_eq!(tap.count("EVAL"), 0);
    Ok(())
}

on_redis!(
    calls_made_at_once_share_script_calls,
    each_call_in_a_batch_gets_its_own_answer,
    takes_of_one_free_lock_in_one_batch_let_only_one_in,
    a_row_of_takes_leaves_the_keys_alone_that_exist,
    a_row_of_takes_needs_no_permission_for_exists,
    a_batch_that_crosses_slots_is_split_and_sent_again,
    a_forbidden_key_in_a_batch_fails_only_its_own_call,
    the_script_is_sent_again_when_the_server_has_forgotten_it,
);
