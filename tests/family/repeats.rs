//! Replies and messages that get lost on the way from Redis.

use ferrisson::RateType;

use crate::support::*;

/// Runs `round` with its first reply lost, then with its second, and so on.
async fn with_each_reply_lost<F>(proxy: &Proxy, round: impl Fn() -> F) -> Outcome
where
    F: Future<Output = Outcome>,
{
    soon(round()).await?;
    for spared in 0.. {
        proxy.drop_reply_after(spared);
        soon(round()).await?;
        if proxy.is_about_to_drop() {
            assert!(spared > 1);
            break;
        }
    }
    proxy.heal();
    Ok(())
}

async fn a_semaphore_neither_makes_nor_loses_a_permit(env: Env<Redis>) -> Outcome {
    let (client, proxy) = env.proxied(usual).await;
    let (a, b) = (
        client.get_semaphore(NAME),
        env.client(usual).await.get_semaphore(NAME),
    );
    with_each_reply_lost(&proxy, || async {
        assert!(a.try_set_permits(5).await?);
        a.acquire(2).await?;
        a.release(1).await?;
        a.add_permits(3).await?;
        eventually!(b.available_permits().await? == 7);
        assert_eq!(a.drain_permits().await?, 7);
        assert!(a.delete().await?);
        Ok(())
    })
    .await
}

async fn an_expirable_semaphore_neither_makes_nor_loses_a_permit(env: Env<Redis>) -> Outcome {
    let (client, proxy) = env.proxied(usual).await;
    let a = client.get_permit_expirable_semaphore(NAME);
    let b = env.client(usual).await.get_permit_expirable_semaphore(NAME);
    with_each_reply_lost(&proxy, || async {
        a.add_permits(5).await?;
        let ids = a.acquire_many(3, LONG).await?;
        a.release(&ids[1]).await?;
        a.release(&a.acquire().await?).await?;
        eventually!((b.available_permits().await?, b.get_permits().await?) == (3, 5));
        assert!(a.delete().await?);
        Ok(())
    })
    .await
}

async fn a_latch_and_a_rate_limiter_count_each_call_once(env: Env<Redis>) -> Outcome {
    let (a, proxy) = env.proxied(usual).await;
    let b = env.client(usual).await;
    with_each_reply_lost(&proxy, || async {
        let (latch, limiter) = (
            a.get_count_down_latch("latch"),
            a.get_rate_limiter("limiter"),
        );
        assert!(latch.try_set_count(3).await?);
        latch.count_down().await?;
        assert_eq!(b.get_count_down_latch("latch").get_count().await?, 2);
        assert!(limiter.try_set_rate(RateType::Overall, 5, LONG).await?);
        limiter.acquire(2).await?;
        eventually!(b.get_rate_limiter("limiter").available_permits().await? == 3);
        assert!(latch.delete().await? && limiter.delete().await?);
        Ok(())
    })
    .await
}

async fn a_multi_lock_of_all_kinds_leaves_no_part_behind(env: Env<Redis>) -> Outcome {
    let of = |client: &Client| {
        client.get_multi_lock([
            client.get_lock("plain"),
            client.get_fair_lock("fair"),
            client.get_read_write_lock("read").read_lock(),
            client.get_read_write_lock("write").write_lock(),
        ])
    };
    let (client, proxy) = env.proxied(usual).await;
    let (a, b) = (of(&client), of(&*env.client(usual).await));
    with_each_reply_lost(&proxy, || async {
        a.lock().await?;
        a.lock().await?;
        a.unlock().await?;
        assert!(!is_free(&b).await?);
        a.unlock().await?;
        eventually!(!b.is_locked().await?);
        Ok(())
    })
    .await
}

async fn waiters_survive_a_message_that_never_comes(env: Env<Redis>) -> Outcome {
    let client = env.client(usual).await;
    let (semaphore, latch) = (
        client.get_semaphore("plain"),
        client.get_count_down_latch("latch"),
    );
    let permits = client.get_permit_expirable_semaphore("expirable");
    latch.try_set_count(1).await?;
    let calls = async { tokio::try_join!(semaphore.acquire(1), permits.acquire(), latch.wait()) };
    let mut calls = Box::pin(calls);
    eventually!(stays_pending(&mut calls).await && env.channels().len() == 3);
    assert!(stays_pending(&mut calls).await);
    env.run(&["MSET", "plain", "1", "expirable", "1"]);
    env.run(&["DEL", "latch"]);
    permits.release(&soon(calls).await?.1).await?;
    assert!(semaphore.delete().await? && permits.delete().await?);
    Ok(())
}

async fn a_permit_whose_grant_was_lost_returns_after_a_long_outage(env: Env<Redis>) -> Outcome {
    let (client, tap) = env
        .tapped(|c| impatient(c).lock_watchdog_timeout(BRIEF))
        .await;
    let semaphore = client.get_semaphore(NAME);
    semaphore.try_set_permits(1).await?;
    let trap = tap.on_next("take", Fault::HoldReply);
    let attempt = begun(semaphore.try_acquire(1, NO_WAIT)).await;
    trap.answered().await;
    tap.refuse();
    assert_fails!(soon(attempt).await, Unavailable);
    outlast(BRIEF * 2).await;
    tap.heal();
    eventually!(env.query::<u32>(&["GET", NAME]) == 1);
    assert!(semaphore.delete().await?);
    Ok(())
}

async fn the_record_of_a_request_expires(env: Env<Redis>) -> Outcome {
    let client = env
        .client(|c| brisk(impatient(c)).outage_timeout(BRIEF))
        .await;
    client.get_count_down_latch(NAME).count_down().await?;
    assert!(env.keys()[0].starts_with("redisson_request:{orders}:"));
    eventually!(env.keys().is_empty());
    Ok(())
}

async fn a_change_that_arrives_after_its_record_has_expired_is_refused(env: Env<Redis>) -> Outcome {
    let short = |c| {
        impatient(c)
            .lock_watchdog_timeout(BRIEF)
            .outage_timeout(BRIEF)
    };
    let (patient, tap) = env.tapped(short).await;
    let (semaphore, latch) = (
        patient.get_semaphore("plain"),
        patient.get_count_down_latch("latch"),
    );
    semaphore.try_set_permits(1).await?;
    latch.try_set_count(3).await?;
    semaphore.release(1).await?;
    let release = tap.last_request("add");
    latch.count_down().await?;
    let count_down = tap.last_request("add");
    semaphore.acquire(1).await?;
    let take = tap.last_request("take");

    // First while the server has their records, and then without.
    for _ in 0..2 {
        let mut stalled_link = env.server().admin();
        for request in [&release, &count_down, &take] {
            stalled_link.send_packed_command(request)?;
            assert!(matches!(
                stalled_link.recv_response()?,
                redis::Value::Array(_)
            ));
            assert_eq!(env.query::<[u32; 2]>(&["MGET", "plain", "latch"]), [1, 2]);
        }
        eventually!(env.keys().len() == 2);
    }
    assert!(semaphore.delete().await? && latch.delete().await?);
    Ok(())
}

async fn records_grow_with_the_calls_at_once_and_not_with_their_total(env: Env<Redis>) -> Outcome {
    const TASKS: u32 = 4;
    let client = env.client(usual).await;
    let semaphore = client.get_semaphore(NAME);
    semaphore.try_set_permits(TASKS - 1).await?;
    let cycles = async |_| {
        for _ in 0..100 {
            semaphore.acquire_guard(1).await?.release().await?;
        }
        Ok::<_, Error>(())
    };
    futures_util::future::try_join_all((0..TASKS).map(cycles)).await?;
    assert!(semaphore.delete().await?);
    let records = format!("redisson_request:{{{NAME}}}:{}", client.id());
    assert_eq!(env.keys(), [&*records]);
    assert!(env.query::<u32>(&["HLEN", &records]) <= TASKS);
    Ok(())
}

on_redis!(
    a_change_that_arrives_after_its_record_has_expired_is_refused,
    records_grow_with_the_calls_at_once_and_not_with_their_total,
    a_semaphore_neither_makes_nor_loses_a_permit,
    an_expirable_semaphore_neither_makes_nor_loses_a_permit,
    a_latch_and_a_rate_limiter_count_each_call_once,
    a_multi_lock_of_all_kinds_leaves_no_part_behind,
    waiters_survive_a_message_that_never_comes,
    a_permit_whose_grant_was_lost_returns_after_a_long_outage,
    the_record_of_a_request_expires,
);
