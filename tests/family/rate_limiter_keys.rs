//! The records of a limiter on Redis, beside those that each version of Redisson writes.

use ferrisson::{RRateLimiter, RateType};

use crate::support::*;

const VALUE: &str = "{orders}:value";
const GRANTS: &str = "{orders}:permits";

/// A limiter of 10 as Redisson 3.16 stores it, with a grant of 4 that has returned and one of 3 that has not.
async fn from_old_java(env: &Env<Redis>, grant: impl Fn(u8) -> Vec<u8>) -> Outcome<RRateLimiter> {
    env.run(&["HSET", NAME, "rate", "10", "interval", "60000", "type", "0"]);
    env.run(&["SET", VALUE, "3"]);
    let (seconds, _): (u64, u64) = env.query(&["TIME"]);
    let grants = ((1, grant(4)), (seconds * 1000, grant(3)));
    redis::cmd("ZADD")
        .arg(GRANTS)
        .arg(grants)
        .exec(&mut env.server().admin())?;
    Ok(env.client(usual).await.get_rate_limiter(NAME))
}

fn grants(env: &Env<Redis>) -> Vec<Vec<u8>> {
    env.query(&["ZRANGE", GRANTS, "0", "-1"])
}

async fn the_oldest_layout_is_read_and_can_read_ours(env: Env<Redis>) -> Outcome {
    let limiter = from_old_java(&env, |permits| vec![0, 9, 9, 9, permits, 0, 0, 0]).await?;
    assert_eq!(limiter.available_permits().await?, 7);
    limiter.release(1).await?;
    limiter.acquire(6).await?;
    limiter.release(1).await?;
    let as_old_java_reads = |grant: &Vec<u8>| u32::from_le_bytes(grant[4..8].try_into().unwrap());
    assert_eq!(
        Vec::from_iter(grants(&env).iter().map(as_old_java_reads)),
        [2, 5]
    );
    assert_eq!(env.query::<u32>(&["GET", VALUE]), 3);
    assert!(limiter.delete().await?);
    Ok(())
}

async fn the_layout_with_a_long_length_is_refused_and_left_alone(env: Env<Redis>) -> Outcome {
    let grant = |permits| [&8_u64.to_le_bytes()[..], b"randomid", &[permits, 0, 0, 0]].concat();
    let limiter = from_old_java(&env, grant).await?;
    let message = assert_fails!(soon(limiter.acquire(1)).await, WrongType);
    assert!(message.contains("3.17"), "{message}");
    assert_fails!(limiter.available_permits().await, WrongType);
    assert_fails!(limiter.release(1).await, WrongType);
    assert_fails!(
        limiter.update_rate(RateType::Overall, 20, LONG).await,
        WrongType
    );
    assert_eq!(grants(&env), [grant(4), grant(3)]);
    assert_eq!(env.query::<u32>(&["GET", VALUE]), 3);
    limiter.set_rate(RateType::Overall, 1, LONG).await?;
    assert!(limiter.try_acquire(1, NO_WAIT).await? && limiter.delete().await?);
    Ok(())
}

/// Java adds grants and leaves the TTL as it is, so one on these keys would lose those.
async fn records_have_no_ttl_and_go_once_their_grants_have_returned(env: Env<Redis>) -> Outcome {
    let limiter = env.client(usual).await.get_rate_limiter(NAME);
    limiter.set_rate(RateType::Overall, 5, SLACK).await?;
    limiter.acquire(1).await?;
    outlast(BRIEF).await;
    limiter.acquire(1).await?;
    assert_eq!(
        [VALUE, GRANTS].map(|key| env.query::<i64>(&["PTTL", key])),
        [-1, -1]
    );
    eventually!(env.query::<u32>(&["EXISTS", VALUE, GRANTS]) == 0);
    assert!(limiter.try_acquire(5, NO_WAIT).await? && limiter.delete().await?);
    Ok(())
}

on_redis!(
    the_oldest_layout_is_read_and_can_read_ours,
    the_layout_with_a_long_length_is_refused_and_left_alone,
    records_have_no_ttl_and_go_once_their_grants_have_returned,
);
