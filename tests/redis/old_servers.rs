//! What stands in for the commands that Redis 5 lacks.

use ferrisson::RateType;

use crate::support::*;

async fn old_client(env: &Env<Redis>) -> (Subject, Tap) {
    let (client, tap) = env.tapped(usual).await;
    tap.act_as_redis_5();
    (client, tap)
}

async fn new_readers_remove_dead_ones_from_a_small_or_a_large_hash(env: Env<Redis>) -> Outcome {
    let (client, _tap) = old_client(&env).await;
    let lock = client.get_read_write_lock(NAME);
    let (read, write) = (lock.read_lock(), lock.write_lock());
    for compact_up_to in ["128", "0"] {
        env.run(&["CONFIG", "SET", "hash-max-ziplist-entries", compact_up_to]);
        let live = soon(read.acquire()).await?;
        for _ in 0..12 {
            read.acquire().await?.release_after(BRIEF).await?;
        }
        eventually!({
            passes_through(&read).await?;
            env.query::<u32>(&["HLEN", NAME]) == 2
        });
        assert!(!is_free(&write).await?);
        live.unlock().await?;
        passes_through(&write).await?;
    }
    env.run(&["HSET", NAME, "mode", "read", "colour", "red"]);
    assert_fails!(read.try_lock().await, WrongType);
    env.erase(NAME).await;
    Ok(())
}

async fn counts_change_and_keep_their_ttl(env: Env<Redis>) -> Outcome {
    let (client, _tap) = old_client(&env).await;
    let semaphore = client.get_semaphore("seats");
    assert!(semaphore.try_set_permits_with_ttl(2, LONG).await?);
    assert_eq!(semaphore.drain_permits().await?, 2);
    assert!(env.query::<i64>(&["PTTL", "seats"]) > 0 && semaphore.delete().await?);

    let limiter = client.get_rate_limiter(NAME);
    limiter
        .set_rate_with_keep_alive(RateType::Overall, 2, BRIEF, LONG)
        .await?;
    for _ in 0..5 {
        soon(limiter.acquire(1)).await?;
    }
    limiter
        .set_rate_with_keep_alive(RateType::Overall, 2, LONG, LONG)
        .await?;
    limiter.acquire(2).await?;
    limiter.release(1).await?;
    assert!(env.query::<i64>(&["PTTL", "{orders}:value"]) > 0 && limiter.delete().await?);
    Ok(())
}

async fn locks_are_listed_where_a_scan_takes_no_type(env: Env<Redis>) -> Outcome {
    let (client, tap) = old_client(&env).await;
    let guard = client.get_lock(NAME).acquire().await?;
    env.run(&["SET", "other", "data"]);
    tap.fail_next("hash", "ERR syntax error");
    assert_eq!(client.list_locks("*").await?.len(), 1);
    assert_eq!(tap.count("hash"), 1);
    env.erase("other").await;
    Ok(guard.unlock().await?)
}

on_redis!(
    new_readers_remove_dead_ones_from_a_small_or_a_large_hash,
    counts_change_and_keep_their_ttl,
    locks_are_listed_where_a_scan_takes_no_type,
);
