//! What is given back arrives: from a client that ends, across a failover, and on a full server.

use ferrisson::RateType;

use crate::deployments::{cut_replication, kill_primary};
use crate::support::*;

async fn the_last_handle_waits_for_the_releases_of_dropped_guards(env: Env<Redis>) -> Outcome {
    let (proxy, urls) = env.proxy();
    let client = Client::connect(&urls[0]).await?;
    let semaphore = client.get_semaphore("seats");
    semaphore.try_set_permits(2).await?;
    let guards = (
        semaphore.acquire_guard(2).await?,
        client.get_lock(NAME).acquire().await?,
    );
    proxy.delay(GLANCE);
    drop((client, semaphore, guards));
    // As the end of the process would.
    proxy.refuse();
    assert_eq!(env.remove::<u32>("seats"), 2);
    assert!(!env.query::<bool>(&["EXISTS", NAME]));
    Ok(())
}

async fn the_last_handle_waits_for_the_undo_of_a_cancelled_call(env: Env<Redis>) -> Outcome {
    let (proxy, urls) = env.proxy();
    let semaphore = Client::connect(&urls[0]).await?.get_semaphore(NAME);
    semaphore.try_set_permits(1).await?;
    proxy.delay(BRIEF);
    let call = begun(semaphore.acquire(1)).await;
    eventually!(env.server().calls("decrby") == 1);
    drop(call);
    drop(semaphore);
    proxy.refuse();
    assert_eq!(env.remove::<u32>(NAME), 1);
    Ok(())
}

async fn only_the_last_handle_waits_and_not_for_ever(env: Env<Redis>) -> Outcome {
    let (proxy, urls) = env.proxy();
    let connect = |limit| Client::with_config(Config::new(&urls[0]).response_timeout(limit));
    let (patient, hasty) = (connect(LONG).await?, connect(RESPONSE).await?);
    let first = patient.get_lock("first").acquire().await?;
    let last = hasty.get_lock("last").acquire().await?;
    proxy.black_hole();
    soon(off_runtime(move || drop((first, hasty, last)))).await;
    proxy.heal();
    patient.shutdown().await;
    env.run(&["DEL", "last"]);
    Ok(())
}

async fn a_full_server_keeps_and_takes_back_every_hold(env: Env<Redis>) -> Outcome {
    let client = env.client(brisk).await;
    let (sides, other_sides) = (
        client.get_read_write_lock("write"),
        client.get_read_write_lock("read"),
    );
    let locks = [
        client.get_fenced_lock("fenced"),
        client.get_fair_lock("fair"),
        sides.write_lock(),
        other_sides.read_lock(),
    ];
    let mut cooling = Vec::new();
    for lock in &locks {
        lock.lock().await?;
        lock.lock().await?;
    }
    for lock in [
        client.get_lock("a"),
        client.get_read_write_lock("b").read_lock(),
    ] {
        cooling.push(lock.acquire().await?);
    }
    let (plain, expirable) = (
        client.get_semaphore("plain"),
        client.get_permit_expirable_semaphore("expirable"),
    );
    let (latch, limiter) = (
        client.get_count_down_latch("latch"),
        client.get_rate_limiter("limiter"),
    );
    plain.try_set_permits(1).await?;
    expirable.try_set_permits(2).await?;
    latch.try_set_count(2).await?;
    limiter.try_set_rate(RateType::Overall, 1, LONG).await?;
    let (lent, renewed) = (
        plain.acquire_guard(1).await?,
        expirable.acquire_guard(1).await?,
    );
    let id = expirable.acquire_with_lease(LONG).await?;

    env.run(&["CONFIG", "SET", "maxmemory", "1"]);
    assert_fails!(client.get_lock("new").try_lock().await, Unavailable);
    outlast(WATCHDOG).await;
    soon(async {
        for lock in &locks {
            lock.unlock().await?;
            lock.lock().await?;
            lock.unlock().await?;
            lock.unlock().await?;
        }
        for guard in cooling {
            guard.release_after(BRIEF).await?;
        }
        lent.release().await?;
        renewed.release().await?;
        assert!(expirable.update_lease_time(&id, LONG).await?);
        expirable.release(&id).await?;
        latch.count_down().await?;
        assert_eq!(plain.drain_permits().await?, 1);
        assert_eq!(
            (
                expirable.available_permits().await?,
                latch.get_count().await?
            ),
            (2, 1)
        );
        assert!(plain.delete().await? && expirable.delete().await?);
        assert!(latch.delete().await? && limiter.delete().await?);
        Ok(())
    })
    .await
}

async fn a_release_and_a_count_down_outlive_a_failover(env: Env<Alone<impl Topology>>) -> Outcome {
    needs!(Acl);
    let client = env.client(usual).await;
    let (semaphore, latch) = (
        client.get_semaphore(NAME),
        client.get_count_down_latch(format!("{{{NAME}}} latch")),
    );
    semaphore.try_set_permits(3).await?;
    latch.try_set_count(2).await?;
    let (awaited, dropped) = (
        semaphore.acquire_guard(1).await?,
        semaphore.acquire_guard(2).await?,
    );
    cut_replication(&env);
    let counting = begun(latch.count_down()).await;
    drop(dropped);
    awaited.release().await?;
    kill_primary(&env);
    soon(counting).await?;
    eventually!(matches!(semaphore.available_permits().await, Ok(3..)));
    assert_eq!(
        (semaphore.drain_permits().await?, latch.get_count().await?),
        (3, 1)
    );
    assert!(semaphore.delete().await? && latch.delete().await?);
    Ok(())
}

async fn a_release_outlasts_the_outage_timeout(env: Env<Redis>) -> Outcome {
    let (client, proxy) = env.proxied(|c| impatient(c).outage_timeout(BRIEF)).await;
    let semaphore = client.get_semaphore(NAME);
    proxy.refuse();
    assert_fails!(soon(semaphore.release(1)).await, Unavailable);
    outlast(BRIEF).await;
    proxy.heal();
    eventually!(matches!(semaphore.available_permits().await, Ok(1)));
    assert!(semaphore.delete().await?);
    Ok(())
}

on_redis!(
    the_last_handle_waits_for_the_releases_of_dropped_guards,
    the_last_handle_waits_for_the_undo_of_a_cancelled_call,
    only_the_last_handle_waits_and_not_for_ever,
    a_full_server_keeps_and_takes_back_every_hold,
    a_release_outlasts_the_outage_timeout,
);
on_own_deployments!(a_release_and_a_count_down_outlive_a_failover);
