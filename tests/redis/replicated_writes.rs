//! `WAIT` covers only what its own connection wrote. So whatever confirms a hold writes, on a full server too.

use ferrisson::RateType;

use crate::support::*;

/// `PEXPIRETIME` to within a few milliseconds, on any version.
const EXPIRY: &str = "local time, left = redis.call('TIME'), redis.call('PTTL', KEYS[1]) \
                      return left < 0 and left or time[1] * 1000 + time[2] / 1000 + left";

/// When each key of the object ends, or for a sorted set its last member's score.
fn expiries(env: &Env<Redis>) -> Vec<i64> {
    let expiry = |key: &String| match &*env.query::<String>(&["TYPE", key]) {
        "zset" => {
            let last: Vec<(Vec<u8>, i64)> = env.query(&["ZRANGE", key, "-1", "-1", "WITHSCORES"]);
            last[0].1
        }
        _ => env.query(&["EVAL", EXPIRY, "1", key]),
    };
    // That of a reader's second level follows its first, and keeps nobody out by itself.
    let counts = |key: &&String| !key.ends_with("rwlock_timeout:2");
    env.keys().iter().filter(counts).map(expiry).collect()
}

fn changes(env: &Env<Redis>) -> u64 {
    let info: redis::InfoDict = env.query(&["INFO", "persistence"]);
    info.get("rdb_changes_since_last_save").unwrap()
}

/// Sends a command again, to a server that is full. It must succeed and write, and move no expiry.
#[track_caller]
fn assert_repeat_writes(env: &Env<Redis>, tap: &Tap, word: &str) {
    let (before, changed) = (expiries(env), changes(env));
    env.run(&["CONFIG", "SET", "maxmemory", "1"]);
    let mut connection = env.server().admin();
    let request = tap.last_request(word);
    connection.send_packed_command(&request).unwrap();
    let reply = format!("{:?}", connection.recv_response().unwrap());
    env.run(&["CONFIG", "SET", "maxmemory", "0"]);
    assert!(reply.starts_with("array([int("), "{word}: {reply}");
    assert!(changes(env) > changed, "{word} wrote nothing");
    let after = expiries(env);
    assert_eq!(before.len(), after.len());
    for (before, after) in before.into_iter().zip(after) {
        let moved = after - before;
        assert!((-50..100).contains(&moved), "{word} added {moved} ms");
    }
}

async fn a_lock_writes_at_each_repeat_and_each_renewal(env: Env<Redis>) -> Outcome {
    let (client, tap) = env.tapped(usual).await;
    let sides = client.get_read_write_lock(NAME);
    for (lock, side) in [
        (client.get_lock(NAME), ""),
        (client.get_fair_lock(NAME), ""),
        (sides.write_lock(), "_write"),
        (sides.read_lock(), "_read"),
    ] {
        let guard = lock.acquire_with_lease(LONG).await?;
        assert_repeat_writes(&env, &tap, &format!("take{side}"));
        guard.release_after(LONG / 2).await?;
        assert_repeat_writes(&env, &tap, &format!("pass{side}"));
        assert!(lock.force_unlock().await?);

        // Renewals with and without a count, for less than the hold has left.
        lock.lock_with_lease(LONG * 2).await?;
        lock.lock_with_lease(LONG).await?;
        assert_repeat_writes(&env, &tap, &format!("renew{side}"));
        lock.unlock().await?;
        lock.unlock().await?;
        let guard = lock.acquire_with_lease(LONG * 2).await?;
        guard.extend(LONG).await?;
        assert_repeat_writes(&env, &tap, &format!("renew{side}"));
        guard.unlock().await?;
    }
    Ok(())
}

async fn a_repeated_take_of_permits_writes(env: Env<Redis>) -> Outcome {
    let (client, tap) = env.tapped(usual).await;
    let semaphore = client.get_semaphore(NAME);
    semaphore.try_set_permits(3).await?;
    semaphore.acquire(2).await?;
    assert_repeat_writes(&env, &tap, "take");
    assert_eq!(semaphore.available_permits().await?, 1);
    semaphore.delete().await?;

    let expirable = client.get_permit_expirable_semaphore(NAME);
    expirable.try_set_permits(3).await?;
    expirable.acquire_many(2, LONG).await?;
    assert_repeat_writes(&env, &tap, "take");
    assert_eq!(expirable.available_permits().await?, 1);
    expirable.delete().await?;

    let limiter = client.get_rate_limiter(NAME);
    limiter.try_set_rate(RateType::Overall, 3, LONG).await?;
    limiter.acquire(2).await?;
    assert_repeat_writes(&env, &tap, "take");
    assert_eq!(limiter.available_permits().await?, 1);
    assert!(limiter.delete().await?);
    Ok(())
}

async fn a_renewal_of_a_permit_that_lasts_longer_writes(env: Env<Redis>) -> Outcome {
    const LEASES: &str = "{orders}:timeout";
    let (client, tap) = env.tapped(brisk).await;
    let semaphore = client.get_permit_expirable_semaphore(NAME);
    semaphore.try_set_permits(1).await?;
    let guard = semaphore.acquire_guard(1).await?;
    // As a lease that somebody has set by the permit's id.
    env.run(&["ZUNIONSTORE", LEASES, "1", LEASES, "WEIGHTS", "2"]);
    eventually!(tap.count("renew") > 0);
    assert_repeat_writes(&env, &tap, "renew");
    guard.release().await?;
    assert!(semaphore.delete().await?);
    Ok(())
}

on_redis!(
    a_lock_writes_at_each_repeat_and_each_renewal,
    a_repeated_take_of_permits_writes,
    a_renewal_of_a_permit_that_lasts_longer_writes,
);
