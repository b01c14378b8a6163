//! Keys that hold something other than a lock are reported and left as they are.

use crate::support::*;

/// A key's value and TTL.
fn snapshot(env: &Env<Redis>, key: &str) -> (Vec<u8>, i64) {
    (env.query(&["DUMP", key]), env.query(&["PTTL", key]))
}

async fn a_key_of_another_type_fails_every_call_untouched(env: Env<Redis>) -> Outcome {
    let lock = env.client(usual).await.get_fenced_lock(NAME);
    let writes: [&[&str]; 4] = [
        &["SET", NAME, "data"],
        &["RPUSH", NAME, "data"],
        &["SADD", NAME, "data"],
        &["ZADD", NAME, "1", "data"],
    ];
    for write in writes {
        env.run(write);
        let before = snapshot(&env, NAME);
        let message = assert_fails!(soon(lock.acquire()).await, WrongType);
        assert!(message.contains(NAME), "{message}");
        assert_eq!(message.contains("SET NX"), write[0] == "SET", "{message}");
        assert_fails!(soon(lock.try_lock_for(LONG)).await, WrongType);
        assert_fails!(lock.is_locked().await, WrongType);
        assert_fails!(lock.remain_time_to_live().await, WrongType);
        assert_fails!(lock.force_unlock().await, WrongType);
        assert_eq!(snapshot(&env, NAME), before);
        assert_eq!(env.keys(), [NAME]);
        env.run(&["DEL", NAME]);
    }
    Ok(())
}

async fn a_hash_of_someones_data_is_neither_taken_nor_forced(env: Env<Redis>) -> Outcome {
    let lock = env.lock(usual).await;
    env.run(&["HSET", NAME, "customer", "Ada", "total", "12"]);
    let before = snapshot(&env, NAME);
    assert_fails!(lock.try_lock().await, WrongType);
    assert_fails!(lock.force_unlock().await, WrongType);
    assert_eq!(snapshot(&env, NAME), before);
    env.run(&["DEL", NAME]);
    Ok(())
}

async fn data_written_over_a_held_lock_survives_its_holder(env: Env<Redis>) -> Outcome {
    let lock = env.lock(usual).await;
    for way in 0..3 {
        let guard = lock.acquire().await?;
        env.run(&["SET", NAME, "data"]);
        let before = snapshot(&env, NAME);
        let result = match way {
            0 => guard.unlock().await,
            1 => guard.extend(LONG * 2).await,
            _ => guard.release_after(BRIEF).await,
        };
        assert!(
            matches!(result, Err(Error::Lost { .. } | Error::WrongType { .. })),
            "{result:?}"
        );
        assert_fails!(lock.is_locked().await, WrongType);
        assert_eq!(snapshot(&env, NAME), before);
        env.run(&["DEL", NAME]);
    }
    Ok(())
}

async fn a_bad_token_key_fails_the_grant_before_any_write(env: Env<Redis>) -> Outcome {
    const KEY: &str = "redisson_lock_token:{orders}";
    let client = env.client(usual).await;
    let (fenced, unfenced) = (client.get_fenced_lock(NAME), client.get_lock(NAME));
    for write in [
        ["SET", KEY, "text"],
        ["SET", KEY, "1.5"],
        ["RPUSH", KEY, "1"],
    ] {
        env.run(&write);
        let before = snapshot(&env, KEY);
        assert_fails!(soon(fenced.acquire()).await, WrongType);
        assert_eq!(env.keys(), [KEY]);

        let guard = unfenced.acquire().await?;
        let next = begun(fenced.acquire()).await;
        guard.unlock().await?;
        assert_fails!(soon(next).await, WrongType);
        assert_eq!(env.keys(), [KEY]);
        assert_eq!(snapshot(&env, KEY), before);
        env.run(&["DEL", KEY]);
    }
    Ok(())
}

on_redis!(
    a_key_of_another_type_fails_every_call_untouched,
    a_hash_of_someones_data_is_neither_taken_nor_forced,
    data_written_over_a_held_lock_survives_its_holder,
    a_bad_token_key_fails_the_grant_before_any_write,
);
