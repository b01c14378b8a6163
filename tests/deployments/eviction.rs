//! A server that evicts keys when its memory is full.

use ferrisson::codec::LongCodec;

use super::replica::Replica;
use crate::support::*;

const WARNING: &str = "the server may evict locks";

fn limit_memory(env: &Env<Redis>, bytes: &str, policy: &str) {
    env.run(&["CONFIG", "SET", "maxmemory-policy", policy]);
    env.run(&["CONFIG", "SET", "maxmemory", bytes]);
}

async fn an_evicting_policy_is_warned_of_once(env: Env<Redis>) -> Outcome {
    events::record();
    let server = env.server().address();
    let earlier = events::warnings_about(server, WARNING);
    let settings = [
        ("0", "volatile-lru", 0),
        ("64mb", "noeviction", 0),
        ("64mb", "volatile-lru", 1),
    ];
    for (bytes, policy, warnings) in settings {
        limit_memory(&env, bytes, policy);
        let lock = env.lock(usual).await;
        passes_through(&lock).await?;
        env.run(&["CLIENT", "KILL", "TYPE", "normal"]);
        passes_through(&lock).await?;
        assert_eq!(events::warnings_about(server, WARNING) - earlier, warnings);
    }
    Ok(())
}

async fn an_evicted_lock_is_lost_and_not_made_again(env: Env<Redis>) -> Outcome {
    let guard = env.lock(brisk).await.acquire().await?;
    limit_memory(&env, "1", "volatile-lru");
    eventually!(env.server().says(&["INFO", "stats"], "evicted_keys:1"));
    limit_memory(&env, "0", "volatile-lru");
    soon(guard.lost()).await;
    assert_eq!(env.keys(), [""; 0]);
    let second = env.lock(usual).await.acquire().await?;
    assert_lost!(guard.unlock().await, Removed);
    Ok(second.unlock().await?)
}

const VALUE_SIZE: usize = 20_000;
/// Holds about 400 values.
const LIMIT: &str = "10mb";

/// Writes more than the server holds, as entries of a cache that were last used this many seconds ago.
fn fill(env: &Env<Redis>, database: u8, idle_seconds: u32) {
    let mut connection = env.server().admin();
    let mut run =
        |command: &mut redis::Cmd| command.query::<redis::Value>(&mut connection).unwrap();
    run(redis::cmd("SELECT").arg(database));
    run(redis::cmd("SET").arg("model").arg("x".repeat(VALUE_SIZE)));
    let dump: Vec<u8> = redis::from_redis_value(run(redis::cmd("DUMP").arg("model"))).unwrap();
    for index in 0..1000 {
        let mut restore = redis::cmd("RESTORE");
        restore.arg(index).arg(3_600_000).arg(&dump).arg("REPLACE");
        run(restore.arg("IDLETIME").arg(idle_seconds));
    }
    assert!(!env.server().says(&["INFO", "stats"], "evicted_keys:0\r"));
}

async fn a_full_server_that_evicts_locks_grants_none_until_that_ends(env: Env<Redis>) -> Outcome {
    limit_memory(&env, LIMIT, "volatile-lru");
    let (a, b) = env.rivals().await;
    let first = a.acquire().await?;
    // So that it is older than the cache's entries, by the server's clock of whole seconds.
    eventually!(env.query::<u32>(&["OBJECT", "IDLETIME", NAME]) > 0);
    eventually!({
        fill(&env, 0, 0);
        !env.query::<bool>(&["EXISTS", NAME])
    });
    let refusal = assert_fails!(b.try_lock().await, Unavailable);
    let cures = ["volatile-lru", "noeviction", "allow_eviction"];
    assert!(cures.iter().all(|it| refusal.contains(it)), "{refusal}");
    assert_lost!(first.unlock().await, Removed);

    env.run(&["CONFIG", "SET", "maxmemory", "1gb"]);
    eventually!(!env.query::<bool>(&["EXISTS", NAME]));
    soon(b.lock()).await?;
    b.unlock().await?;
    env.run(&["FLUSHALL"]);
    Ok(())
}

async fn every_kind_of_grant_that_the_policy_can_reach_is_refused(env: Env<Redis>) -> Outcome {
    for (policy, reaches_counts) in [("volatile-ttl", false), ("allkeys-random", true)] {
        limit_memory(&env, LIMIT, policy);
        fill(&env, 0, 0);
        let client = env.client(usual).await;
        let both = client.get_read_write_lock("both");
        for lock in [client.get_fair_lock(NAME), both.read_lock()] {
            assert_fails!(lock.try_lock().await, Unavailable);
        }
        let semaphore = client.get_semaphore(policy);
        semaphore.try_set_permits(1).await?;
        assert_eq!(
            semaphore.try_acquire(1, NO_WAIT).await.is_err(),
            reaches_counts
        );
        let limiter = client.get_rate_limiter("limiter");
        limiter
            .try_set_rate(ferrisson::RateType::PerClient, 9, LONG)
            .await?;
        assert_fails!(limiter.try_acquire(1, NO_WAIT).await, Unavailable);
        let latch = client.get_count_down_latch("latch");
        assert_eq!(latch.wait_for(NO_WAIT).await.is_err(), reaches_counts);
    }
    env.run(&["FLUSHALL"]);
    Ok(())
}

async fn a_full_server_is_not_hammered_and_takes_a_cool_down(env: Env<Redis>) -> Outcome {
    limit_memory(&env, LIMIT, "volatile-ttl");
    let client = env.client(usual).await;
    let guard = client
        .get_lock("cooling")
        .acquire_with_lease(LONG * 100)
        .await?;
    fill(&env, 0, 0);
    let (lock, before) = (client.get_lock(NAME), env.server().calls("evalsha"));
    let began = Instant::now();
    assert_fails!(lock.try_lock_for(Duration::from_secs(1)).await, Unavailable);
    let calls = env.server().calls("evalsha") - before;
    assert!(
        calls as f64 <= 4.0 + 10.0 * began.elapsed().as_secs_f64(),
        "{calls} calls"
    );
    soon(guard.release_after(LONG)).await?;
    env.run(&["FLUSHALL"]);
    Ok(())
}

async fn a_change_whose_record_is_evicted_is_not_repeated_for_a_replica(
    env: Env<Redis>,
) -> Outcome {
    let replica = Replica::of(&env).await;
    env.run(&["SET", NAME, "5"]);
    limit_memory(&env, "1", "volatile-lru");
    let latch = env.client(usual).await.get_count_down_latch(NAME);
    replica.link.black_hole();
    soon(latch.count_down()).await?;
    assert_eq!(env.remove::<u32>(NAME), 4);
    Ok(())
}

async fn a_change_to_a_queue_still_needs_the_replicas(env: Env<Redis>) -> Outcome {
    let replica = Replica::of(&env).await;
    env.run(&["RPUSH", NAME, "1", "2"]);
    limit_memory(&env, "1", "volatile-lru");
    let queue = (env.client(usual).await).get_queue(NAME, LongCodec);
    replica.link.black_hole();
    // This server has nothing left to evict, and so would refuse an offer.
    assert_fails!(queue.trim(1, 0).await, OutcomeUnknown);
    Ok(())
}

async fn a_warm_cache_grants_what_its_victims_outlast(env: Env<Redis>) -> Outcome {
    for (policy, database) in [("volatile-lru", 0), ("allkeys-lru", 3)] {
        env.run(&["FLUSHALL"]);
        limit_memory(&env, LIMIT, policy);
        fill(&env, database, 600);
        let lock = env.lock(usual).await;
        assert!(lock.try_lock().await?);
        lock.unlock().await?;
        let long_lease = lock.try_acquire_with_lease(NO_WAIT, Duration::from_secs(900));
        assert_fails!(long_lease.await, Unavailable);
    }
    env.run(&["FLUSHALL"]);
    Ok(())
}

async fn a_full_server_grants_if_it_is_allowed_to_or_cannot_be_asked(env: Env<Redis>) -> Outcome {
    needs!(Acl);
    limit_memory(&env, LIMIT, "volatile-lru");
    fill(&env, 0, 0);
    let allowed = env.client(|c| c.allow_eviction(true)).await;
    env.run(&["ACL", "SETUSER", "default", "-info"]);
    for client in [allowed, env.client(usual).await] {
        let lock = client.get_lock(client.id());
        assert!(lock.try_lock().await?);
        lock.unlock().await?;
    }
    env.run(&["FLUSHALL"]);
    Ok(())
}

on_redis!(
    an_evicting_policy_is_warned_of_once,
    an_evicted_lock_is_lost_and_not_made_again,
    a_full_server_that_evicts_locks_grants_none_until_that_ends,
    every_kind_of_grant_that_the_policy_can_reach_is_refused,
    a_full_server_is_not_hammered_and_takes_a_cool_down,
    a_change_whose_record_is_evicted_is_not_repeated_for_a_replica,
    a_change_to_a_queue_still_needs_the_replicas,
    a_warm_cache_grants_what_its_victims_outlast,
    a_full_server_grants_if_it_is_allowed_to_or_cannot_be_asked,
);
