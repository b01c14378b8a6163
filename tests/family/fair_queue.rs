//! The queue of a fair lock on Redis, with waiters that die or wait long.

use super::fair::assert_served_in_order;
use crate::support::*;

const QUEUE: &str = "redisson_lock_queue:{orders}";
const DEADLINES: &str = "redisson_lock_timeout:{orders}";
/// How long the first waiter may leave the lock unclaimed.
const EVICTION: Duration = Duration::from_secs(5);

fn queue(env: &Env<Redis>) -> Vec<String> {
    env.query(&["LRANGE", QUEUE, "0", "-1"])
}

async fn queued(env: Env<Redis>, lock: &RLock) -> Waiter {
    let env = &env;
    let before = queue(env).len();
    let waiter = waiter(lock).await;
    eventually!(queue(env).len() == before + 1);
    waiter
}

async fn the_waiters_of_all_clients_are_served_as_they_arrived(env: Env<Redis>) -> Outcome {
    let clients = tokio::join!(env.client(usual), env.client(usual), env.client(usual));
    assert_served_in_order(clients.into(), |lock| Box::pin(queued(env.clone(), lock))).await
}

async fn fifty_dead_waiters_are_evicted_together(env: Env<Redis>) -> Outcome {
    let doomed = env.fragile_client(impatient).await;
    let (lock, dead) = (
        env.client(usual).await.get_fair_lock(NAME),
        doomed.get_fair_lock(NAME),
    );
    let guard = lock.acquire().await?;
    let wait = |lock: RLock| tokio::spawn(async move { lock.acquire().await });
    let _waiters: Vec<_> = (0..50).map(|_| wait(dead.clone())).collect();
    eventually!(queue(&env).len() == 50);
    env.set_available(false);
    doomed.shutdown().await;
    let live = queued(env.clone(), &env.client(usual).await.get_fair_lock(NAME)).await;
    assert_eq!(queue(&env).len(), 51);
    let start = Instant::now();
    guard.unlock().await?;
    timeout(EVICTION + SLACK, gets_in(live)).await??;
    assert_not_before(start, EVICTION);
    Ok(())
}

async fn a_waiter_past_its_deadline_keeps_its_place(env: Env<Redis>) -> Outcome {
    let guard = env
        .client(usual)
        .await
        .get_fair_lock(NAME)
        .acquire()
        .await?;
    let mut waiters = Vec::new();
    for _ in 0..3 {
        waiters.push(queued(env.clone(), &env.client(usual).await.get_fair_lock(NAME)).await);
    }
    eventually!(env.channels().len() == 3);
    for name in queue(&env) {
        env.run(&["ZADD", DEADLINES, "1", &name]);
    }
    guard.unlock().await?;
    assert!(!is_free(&env.client(usual).await.get_fair_lock(NAME)).await?);
    for waiter in waiters {
        gets_in(waiter).await?;
    }
    Ok(())
}

async fn a_live_waiter_that_was_evicted_rejoins(env: Env<Redis>) -> Outcome {
    let guard = env
        .client(usual)
        .await
        .get_fair_lock(NAME)
        .acquire()
        .await?;
    let next = queued(env.clone(), &env.client(brisk).await.get_fair_lock(NAME)).await;
    env.run(&["DEL", QUEUE, DEADLINES]);
    eventually!(queue(&env).len() == 1);
    guard.unlock().await?;
    gets_in(next).await
}

async fn the_queue_expires_after_its_last_waiter_unless_that_is_javas(env: Env<Redis>) -> Outcome {
    const JAVA: &str = "5e0c7a52-6f0b-4c57-9d5e-0d7d3f1c2a10:1";
    let ttls = || [QUEUE, DEADLINES].map(|key| env.query::<i64>(&["PTTL", key]));
    let lock = env.client(usual).await.get_fair_lock(NAME);
    let guard = lock.acquire().await?;
    let next = queued(env.clone(), &env.client(usual).await.get_fair_lock(NAME)).await;
    assert!(
        ttls().iter().all(|ttl| (45_000..=60_000).contains(ttl)),
        "{:?}",
        ttls()
    );
    env.run(&["RPUSH", QUEUE, JAVA]);
    env.run(&["ZADD", DEADLINES, "9000000000000", JAVA]);
    guard.unlock().await?;
    gets_in(next).await?;
    assert_eq!(ttls(), [-1, -1]);
    assert!(
        !lock
            .try_lock_for(std::time::Duration::from_millis(200))
            .await?
    );
    eventually!(queue(&env).len() == 1 && ttls() == [-1, -1]);
    env.run(&["FLUSHALL"]);
    Ok(())
}

on_redis!(
    the_queue_expires_after_its_last_waiter_unless_that_is_javas,
    the_waiters_of_all_clients_are_served_as_they_arrived,
    fifty_dead_waiters_are_evicted_together,
    a_waiter_past_its_deadline_keeps_its_place,
    a_live_waiter_that_was_evicted_rejoins,
);
