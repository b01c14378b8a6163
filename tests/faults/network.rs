//! Connections that are slow, silent or cut, whatever the protocol.

use crate::support::*;

async fn a_holder_in_a_black_hole_learns_of_its_loss_first(env: Env<AnyServer>) -> Outcome {
    let (client, proxy) = env.proxied(|c| brisk(c).response_timeout(LONG)).await;
    let first = client.get_lock(NAME).acquire().await?;
    let next = waiter(&env.lock(usual).await).await;
    proxy.black_hole();
    let second = soon(next).await??;
    assert!(!first.is_held());
    assert_eq!(timeout(SLACK, first.lost()).await?, LossReason::Unconfirmed);
    // The renewals that were under way arrive now.
    proxy.heal();
    assert_lost!(soon(first.unlock()).await, Unconfirmed);
    assert!(!is_free(&client.get_lock(NAME)).await?);
    Ok(second.unlock().await?)
}

async fn a_hold_survives_connections_that_are_reset(env: Env<AnyServer>) -> Outcome {
    let (client, proxy) = env.proxied(brisk).await;
    let guard = client.get_lock(NAME).acquire().await?;
    let mut next = waiter(&env.lock(usual).await).await;
    // The first cut comes before any renewal, and the second after one.
    for watched in [WATCHDOG / 2, WATCHDOG] {
        proxy.cut();
        assert!(timeout(watched, &mut next).await.is_err());
        assert!(guard.is_held());
    }
    guard.unlock().await?;
    gets_in(next).await
}

async fn exclusion_holds_while_connections_keep_breaking(env: Env<AnyServer>) -> Outcome {
    let (a, to_a) = env.proxied(usual).await;
    let (b, to_b) = env.proxied(usual).await;
    let section = Section::default();
    let busy = [a, b].map(|client| Churn::start(&client.get_lock(NAME), &section, 3));
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..30 {
        let proxy = if random.bool() { &to_a } else { &to_b };
        if random.bool() {
            proxy.cut();
        } else {
            proxy.drop_reply_after(random.usize(..3));
        }
        let before = section.visits();
        eventually!(section.visits() >= before + 4);
    }
    for churn in busy {
        churn.stop().await?;
    }
    Ok(())
}

async fn whichever_reply_is_lost_each_call_counts_once(env: Env<AnyServer>) -> Outcome {
    let (client, proxy) = env.proxied(usual).await;
    let (a, b) = (client.get_lock(NAME), env.lock(usual).await);
    passes_through(&a).await?;
    for spared in 0.. {
        proxy.drop_reply_after(spared);
        soon(a.lock()).await?;
        soon(a.lock()).await?;
        soon(a.unlock()).await?;
        assert!(!is_free(&b).await?, "reply {spared}");
        soon(a.unlock()).await?;
        // A quorum's unlock returns at a majority, and the attempt may meet the member that lags.
        eventually!(is_free(&b).await?, "reply {spared}");
        if proxy.is_about_to_drop() {
            assert!(spared > 0);
            break;
        }
    }
    proxy.heal();
    Ok(())
}

async fn a_timed_call_into_a_black_hole_fails_on_time(env: Env<AnyServer>) -> Outcome {
    let (client, proxy) = env.proxied(|c| brisk(impatient(c))).await;
    let lock = client.get_lock(NAME);
    proxy.black_hole();
    // The first call finds a silent connection, and the second a silent handshake.
    for wait in [NO_WAIT, BRIEF] {
        let call = timeout(wait + RESPONSE + SLACK, lock.try_lock_for(wait));
        assert_fails!(call.await?, Unavailable);
    }
    proxy.heal();
    for _ in 0..3 {
        soon(lock.lock()).await?;
        assert_eq!(lock.hold_count().await?, 1);
        lock.unlock().await?;
    }
    passes_through(&env.lock(usual).await).await
}

async fn validity_counts_from_the_request_not_the_reply(env: Env<AnyServer>) -> Outcome {
    let (client, proxy) = env.proxied(usual).await;
    let (a, b) = (client.get_lock(NAME), env.lock(usual).await);
    passes_through(&a).await?;
    // Above the lease's drift allowance, and so short that several round trips fit in a quorum member's time to vote.
    proxy.delay(GLANCE);
    let first = soon(a.acquire_with_lease(LEASE)).await?;
    proxy.heal();
    let second = soon(b.acquire()).await?;
    assert!(!first.is_held());
    Ok(second.unlock().await?)
}

async fn a_grant_that_arrives_spent_is_no_grant(env: Env<AnyServer>) -> Outcome {
    let (client, proxy) = env.proxied(usual).await;
    let lock = client.get_lock(NAME);
    passes_through(&lock).await?;
    proxy.delay(BRIEF);
    let result = soon(lock.try_lock_with_lease(NO_WAIT, GLANCE)).await;
    assert!(
        matches!(result, Ok(false) | Err(Error::Unavailable { .. })),
        "{result:?}"
    );
    assert_fails!(lock.unlock().await, NotHeld);
    proxy.heal();
    Ok(())
}

async fn a_lease_too_short_for_the_link_holds_up_no_other_waiter(env: Env<AnyServer>) -> Outcome {
    let (client, proxy) = env.proxied(usual).await;
    let lock = client.get_lock(NAME);
    passes_through(&lock).await?;
    proxy.delay(GLANCE);
    let hopeless = begun(lock.acquire_with_lease(TICK)).await;
    let guard = soon(lock.acquire()).await?;
    drop(hopeless);
    proxy.heal();
    Ok(guard.unlock().await?)
}

async fn a_release_that_fails_is_retried_until_it_arrives(env: Env<AnyServer>) -> Outcome {
    let (client, proxy) = env.proxied(|c| c.outage_timeout(BRIEF)).await;
    let guard = client.get_lock(NAME).acquire().await?;
    let next = waiter(&env.lock(usual).await).await;
    proxy.refuse();
    assert_fails!(soon(guard.unlock()).await, Unavailable);
    assert!(client.held_locks().is_empty());
    proxy.heal();
    gets_in(next).await
}

async fn a_release_while_the_waiter_is_cut_off_is_not_missed(env: Env<AnyServer>) -> Outcome {
    let (client, proxy) = env.proxied(usual).await;
    let (a, b) = (env.lock(usual).await, client.get_lock(NAME));
    for _ in 0..2 {
        let guard = a.acquire().await?;
        let next = waiter(&b).await;
        proxy.refuse();
        guard.unlock().await?;
        proxy.heal();
        gets_in(next).await?;
    }
    Ok(())
}

async fn shutdown_is_bounded_in_a_black_hole(env: Env<AnyServer>) -> Outcome {
    let (client, proxy) = env
        .proxied(|c| brisk(impatient(c)).shutdown_grace(GLANCE))
        .await;
    let guard = client.get_lock(NAME).acquire().await?;
    let dropped = client.get_lock("dropped").acquire().await?;
    proxy.black_hole();
    drop(dropped);
    let in_flight = waiter(&client.get_lock("wanted")).await;
    timeout(GLANCE + RESPONSE + SLACK, client.shutdown()).await?;
    assert_fails!(soon(in_flight).await?, Closed);
    assert!(!guard.is_held());
    proxy.cut();
    proxy.heal();
    Ok(())
}

shared_tests! {
    AnyServer;
    [Backends]:
        a_grant_that_arrives_spent_is_no_grant,
        a_lease_too_short_for_the_link_holds_up_no_other_waiter;
    [Backends, Mixed]:
        validity_counts_from_the_request_not_the_reply;
    [Backends, Sentinel, Cluster]:
        a_hold_survives_connections_that_are_reset,
        a_timed_call_into_a_black_hole_fails_on_time,
        a_release_that_fails_is_retried_until_it_arrives,
        shutdown_is_bounded_in_a_black_hole;
    [Backends, Sentinel, Cluster, Managed]:
        a_release_while_the_waiter_is_cut_off_is_not_missed;
    [Backends, Sentinel, Cluster, Mixed]:
        a_holder_in_a_black_hole_learns_of_its_loss_first;
    [Backends, Sentinel, Cluster, Managed, Mixed]:
        whichever_reply_is_lost_each_call_counts_once;
    [Backends, Sentinel, Cluster, RedLock5, Mixed]:
        exclusion_holds_while_connections_keep_breaking;
}
