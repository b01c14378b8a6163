//! `release_after` keeps a lock closed after its client has gone, or says that it cannot.

use ferrisson::RLock;

use crate::support::*;

const SESSION: Duration = WATCHDOG.saturating_mul(2);
const DELAY: Duration = SESSION.saturating_mul(3);

fn short_session(config: Config) -> Config {
    config.zookeeper_session_timeout(SESSION)
}

/// Each kind of lock, with a lock of the `rival` that it excludes.
fn every_kind(client: &Client, rival: &Client) -> [(RLock, RLock); 4] {
    let sides = |name| {
        (
            client.get_read_write_lock(name),
            rival.get_read_write_lock(name),
        )
    };
    let (written, read) = (sides("written"), sides("read"));
    [
        (client.get_lock(NAME), rival.get_lock(NAME)),
        (
            client.get_non_reentrant_lock("once"),
            rival.get_non_reentrant_lock("once"),
        ),
        (written.0.write_lock(), written.1.read_lock()),
        (read.0.read_lock(), read.1.write_lock()),
    ]
}

async fn a_cool_down_outlasts_the_session_of_a_client_that_has_gone(
    env: Env<ZooKeeper>,
) -> Outcome {
    let (client, proxy) = env.proxied(short_session).await;
    let (rival, mut waiters) = (env.client(usual).await, Vec::new());
    for (lock, other) in every_kind(&client.client, &rival.client) {
        let guard = lock.acquire().await?;
        let (next, start) = (waiter(&other).await, Instant::now());
        guard.release_after(DELAY).await?;
        waiters.push(task(async move {
            let guard = timeout(DELAY + PATIENCE, next).await???;
            assert_not_before(start, DELAY);
            Ok(guard.unlock().await?)
        }));
    }
    // To the server this is a process that has exited.
    proxy.refuse();
    all(waiters).await?;
    proxy.heal();
    Ok(())
}

async fn a_cool_down_outlasts_a_shutdown(env: Env<ZooKeeper>) -> Outcome {
    for delay in [LEASE, DELAY] {
        let client = env.client(short_session).await;
        let guard = client.get_lock(NAME).acquire().await?;
        let start = Instant::now();
        guard.release_after(delay).await?;
        soon(client.shutdown()).await;
        passes_through(&env.lock(usual).await).await?;
        assert_not_before(start, delay);
    }
    Ok(())
}

async fn a_long_cool_down_keeps_its_own_client_out_and_can_be_forced(
    env: Env<ZooKeeper>,
) -> Outcome {
    let lock = Client::connect(&env.urls()[0]).await?.get_lock(NAME);
    let guard = lock.acquire().await?;
    let mut next = waiter(&lock).await;
    eventually!(env.watches().len() == 1);
    guard.release_after(LONG).await?;
    assert!(timeout(BRIEF, &mut next).await.is_err());
    assert!(lock.remain_time_to_live().await? <= Some(LONG));
    assert!(env.lock(usual).await.force_unlock().await?);
    gets_in(next).await
}

async fn a_delay_that_no_session_can_cover_fails_and_leaves_the_lock_closed(
    env: Env<ZooKeeper>,
) -> Outcome {
    let lock = Client::connect(&env.urls()[0]).await?.get_lock(NAME);
    let rival = env.lock(usual).await;
    for delay in [LONG * 2, Duration::from_secs(365 * 24 * 3600)] {
        let guard = soon(lock.acquire()).await?;
        let next = waiter(&lock).await;
        let message = assert_fails!(guard.release_after(delay).await, Unsupported);
        assert!(message.contains("`maxSessionTimeout` of 60s"), "{message}");
        assert!(!is_free(&rival).await?);
        assert!(lock.remain_time_to_live().await? > Some(LONG));
        assert!(rival.force_unlock().await?);
        gets_in(next).await?;
    }
    Ok(())
}

on_zookeeper!(
    a_cool_down_outlasts_the_session_of_a_client_that_has_gone,
    a_cool_down_outlasts_a_shutdown,
    a_long_cool_down_keeps_its_own_client_out_and_can_be_forced,
    a_delay_that_no_session_can_cover_fails_and_leaves_the_lock_closed,
);
