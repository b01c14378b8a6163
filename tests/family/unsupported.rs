//! An object that a backend lacks says so at its first call.

use crate::support::*;

fn assert_names<T>(outcome: Result<T, Error>, object: &str, env: &Env<Any>) {
    let message = assert_fails!(outcome, Unsupported);
    let url = env.urls().remove(0);
    let (scheme, _) = url.split_once("://").unwrap();
    assert!(
        message.contains(object) && message.contains(scheme),
        "{message}"
    );
}

async fn there_are_no_plain_counters(env: Env<Any>) -> Outcome {
    let client = env.client(usual).await;
    assert_names(
        client.get_semaphore(NAME).acquire(0).await,
        "semaphore",
        &env,
    );
    assert_names(
        client.get_semaphore(NAME).release(1).await,
        "semaphore",
        &env,
    );
    assert_names(
        client.get_count_down_latch(NAME).wait().await,
        "latch",
        &env,
    );
    assert_names(
        client.get_rate_limiter(NAME).get_config().await,
        "rate limiter",
        &env,
    );
    Ok(())
}

async fn there_is_nothing_with_a_queue_or_several_holders(env: Env<Any>) -> Outcome {
    let client = env.client(usual).await;
    let (sides, permits) = (
        client.get_read_write_lock(NAME),
        client.get_permit_expirable_semaphore(NAME),
    );
    assert_names(client.get_fair_lock(NAME).lock().await, "fair lock", &env);
    assert_names(sides.read_lock().is_locked().await, "read lock", &env);
    assert_names(sides.write_lock().unlock().await, "write lock", &env);
    assert_names(permits.acquire().await, "semaphore", &env);
    Ok(())
}

on_zookeeper!(there_are_no_plain_counters);
on_mysql!(
    there_are_no_plain_counters,
    there_is_nothing_with_a_queue_or_several_holders
);
stamp!(
    on_redlock_3,
    RedLock3,
    Real,
    there_are_no_plain_counters,
    there_is_nothing_with_a_queue_or_several_holders
);
