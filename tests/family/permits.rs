//! The semaphore whose permits have ids and expire.

use ferrisson::RPermitExpirableSemaphore as Permits;

use crate::support::*;

/// In two new clients.
async fn with_permits(env: &Env<Any>, permits: u32) -> Outcome<(Permits, Permits)> {
    let (a, b) = tokio::join!(env.client(usual), env.client(usual));
    let [a, b] = [a, b].map(|client| client.get_permit_expirable_semaphore(NAME));
    assert!(a.try_set_permits(permits).await? && !b.try_set_permits(9).await?);
    Ok((a, b))
}

async fn counts(semaphore: &Permits) -> Outcome<[i64; 3]> {
    Ok([
        semaphore.available_permits().await?,
        semaphore.acquired_permits().await?,
        semaphore.get_permits().await?,
    ])
}

async fn any_client_can_release_a_permit_once(env: Env<Any>) -> Outcome {
    let (a, b) = with_permits(&env, 4).await?;
    let (kept, mut leased) = (a.acquire().await?, a.acquire_many(2, LONG).await?);
    assert_eq!(counts(&b).await?, [1, 3, 4]);
    assert_eq!(b.try_acquire_many(2, GLANCE, LONG).await?, None);
    b.release(&leased.remove(0)).await?;
    for id in [&kept, &leased[0]] {
        assert!(a.try_release(id).await? && !a.try_release(id).await?);
        assert_fails!(b.release(id).await, InvalidArgument);
    }
    let kept = a.acquire().await?;
    b.release(&kept).await?;
    assert!(!a.try_release(&kept).await?);
    assert_eq!(counts(&b).await?, [4, 0, 4]);
    assert!(b.delete().await? && !b.delete().await?);
    Ok(())
}

async fn a_lease_ends_by_itself_and_can_be_changed(env: Env<Any>) -> Outcome {
    let (a, b) = with_permits(&env, 1).await?;
    let start = Instant::now();
    let expired = a.acquire_with_lease(BRIEF).await?;
    let id = soon(b.acquire_with_lease(LEASE)).await?;
    assert_not_before(start, BRIEF);
    assert!(!a.try_release(&expired).await? && !a.update_lease_time(&expired, LONG).await?);
    assert_eq!(a.get_lease_time(&expired).await?, None);
    assert!(b.update_lease_time(&id, LONG).await?);
    assert!(b.get_lease_time(&id).await? > Some(LONG / 2));
    let mut next = Box::pin(a.acquire());
    assert!(stays_pending(&mut next).await);
    assert!(b.update_lease_time(&id, BRIEF).await?);
    let renewed = soon(next).await?;
    assert!(a.update_lease_time(&renewed, BRIEF).await?);
    soon(b.acquire_guard(1)).await?.release().await?;
    assert!(b.delete().await?);
    Ok(())
}

async fn the_watchdog_keeps_permits_until_their_client_stops(env: Env<Any>) -> Outcome {
    let (_, b) = with_permits(&env, 3).await?;
    let doomed = env.client(|c| brisk(c).shutdown_grace(NO_WAIT)).await;
    let a = doomed.get_permit_expirable_semaphore(NAME);
    let (_id, guard) = (a.acquire().await?, a.acquire_guard(2).await?);
    outlast(WATCHDOG).await;
    assert!(guard.is_held());
    assert_eq!(b.try_acquire(NO_WAIT).await?, None);
    doomed.shutdown().await;
    assert_eq!(soon(guard.lost()).await, LossReason::Shutdown);
    soon(b.acquire_guard(3)).await?.release().await?;
    assert!(b.delete().await?);
    Ok(())
}

async fn the_total_can_change_while_permits_are_in_use(env: Env<Any>) -> Outcome {
    let (_, b) = with_permits(&env, 2).await?;
    let a = env.client(brisk).await.get_permit_expirable_semaphore(NAME);
    let guard = a.acquire_guard(2).await?;
    b.set_permits(1).await?;
    assert_eq!(counts(&b).await?, [-1, 2, 1]);
    let mut next = Box::pin(a.acquire_guard(1));
    assert!(stays_pending(&mut next).await);
    b.add_permits(2).await?;
    soon(next).await?.release().await?;
    assert!(b.delete().await?);
    assert_eq!(soon(guard.lost()).await, LossReason::Removed);
    assert_lost!(guard.release().await, Removed);
    Ok(())
}

async fn there_are_never_more_holders_than_permits(env: Env<Any>) -> Outcome {
    let (a, b) = with_permits(&env, 3).await?;
    let visit = |semaphore: Permits, room: Room, permits| async move {
        let guard = semaphore.acquire_guard(permits).await?;
        room.visit(permits).await;
        guard.release().await
    };
    super::cancel_visits([&a, &b], 25, visit).await?;
    eventually!(counts(&a).await? == [3, 0, 3]);
    assert!(a.delete().await?);
    Ok(())
}

async fn bad_arguments_change_nothing(env: Env<Any>) -> Outcome {
    let (a, _) = with_permits(&env, 1).await?;
    for permits in [0, 10_001] {
        assert_fails!(a.acquire_guard(permits).await, InvalidArgument);
    }
    assert_fails!(a.acquire_with_lease(NO_WAIT).await, InvalidArgument);
    for id in [
        "",
        "7",
        &"g".repeat(32),
        &format!("+{}", "1".repeat(31)),
        &"é".repeat(16),
    ] {
        assert!(!a.try_release(id).await? && !a.update_lease_time(id, LONG).await?);
        assert_eq!(a.get_lease_time(id).await?, None);
        let message = assert_fails!(a.release(id).await, InvalidArgument);
        assert!(message.contains("never existed"), "{message}");
    }
    assert_eq!(counts(&a).await?, [1, 0, 1]);
    assert!(a.delete().await?);
    Ok(())
}

async fn several_permits_are_released_together_or_not_at_all(env: Env<Any>) -> Outcome {
    let (a, b) = with_permits(&env, 4).await?;
    let mut ids = a.acquire_many(3, LONG).await?;
    ids.push(a.acquire().await?);
    b.release(&ids[0]).await?;
    assert!(!a.try_release_many(&ids).await? && !a.try_release_many([&*ids[1], "nonsense"]).await?);
    assert_fails!(a.release_many(&ids).await, InvalidArgument);
    assert_fails!(a.try_release_many(&ids[..0]).await, InvalidArgument);
    assert_eq!(counts(&b).await?, [1, 3, 4]);
    ids[0] = ids[1].clone();
    a.release_many(ids).await?;
    assert_eq!(counts(&b).await?, [4, 0, 4]);
    assert!(b.delete().await?);
    Ok(())
}

shared_tests! {
    Any;
    [Memory, Redis]:
        several_permits_are_released_together_or_not_at_all;
    [Memory, Redis, ZooKeeper]:
        the_watchdog_keeps_permits_until_their_client_stops,
        there_are_never_more_holders_than_permits,
        bad_arguments_change_nothing;
    [Memory, Redis, ZooKeeper, Cluster]:
        any_client_can_release_a_permit_once,
        a_lease_ends_by_itself_and_can_be_changed,
        the_total_can_change_while_permits_are_in_use;
}
