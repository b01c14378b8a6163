//! A multi-lock takes all its members or none.

use crate::support::*;

fn multi(client: &Client, names: &[&str]) -> RLock {
    client.get_multi_lock(names.iter().map(|name| client.get_lock(name)))
}

async fn a_busy_member_leaves_the_others_free(env: Env<Any>) -> Outcome {
    let (a, b) = (env.client(usual).await, env.client(usual).await);
    let lock = multi(&a, &["x", "y", "z"]);
    let guard = b.get_lock("y").acquire().await?;
    for wait in [NO_WAIT, BRIEF] {
        assert!(!lock.try_lock_for(wait).await?);
        assert!(is_free(&multi(&b, &["x", "z"])).await?);
    }
    let next = waiter(&lock).await;
    passes_through(&b.get_lock("x")).await?;
    guard.unlock().await?;
    let all = soon(next).await??;
    assert_eq!(a.held_locks(), ["x", "y", "z"]);
    Ok(all.unlock().await?)
}

async fn opposite_orders_do_not_deadlock(env: Env<Any>) -> Outcome {
    let (a, b) = (env.client(usual).await, env.client(usual).await);
    let section = Section::default();
    let locks = [multi(&a, &["x", "y"]), multi(&b, &["y", "x"])];
    let busy = locks.map(|lock| Churn::start(&lock, &section, 2));
    // Nested locks cannot be put in order, as a Java caller's cannot.
    let (x, y) = (b.get_lock("x"), b.get_lock("y"));
    for _ in 0..3 {
        let before = section.visits();
        eventually!(section.visits() > before + 4);
        soon(y.with_lock(x.with_lock(section.visit()))).await??;
    }
    for churn in busy {
        churn.stop().await?;
    }
    Ok(())
}

async fn it_is_lost_with_any_member(env: Env<Any>) -> Outcome {
    let client = env.client(brisk).await;
    let lock = multi(&client, &["x", "y"]);
    for name in ["x", "y"] {
        let guard = lock.acquire().await?;
        env.erase(name).await;
        assert_eq!(soon(guard.lost()).await, LossReason::Removed);
        assert!(!guard.is_held());
        assert_lost!(guard.unlock().await, Removed);
        assert!(!lock.is_locked().await?);
    }
    lock.lock().await?;
    env.erase("x").await;
    assert_lost!(lock.unlock().await, Removed);
    assert!(!lock.is_locked().await?);
    Ok(())
}

async fn a_member_listed_twice_counts_once(env: Env<Any>) -> Outcome {
    let (a, b) = (env.client(usual).await, env.client(usual).await);
    let sides = a.get_read_write_lock("sides");
    let lock = a.get_multi_lock([
        sides.read_lock(),
        multi(&a, &["x", "x"]),
        b.get_lock("x"),
        sides.write_lock(),
    ]);
    assert_eq!(lock.name(), "sides, x");
    passes_through(&lock).await?;
    soon(lock.lock()).await?;
    assert!(sides.write_lock().is_held_by_current_task().await?);
    Ok(lock.unlock().await?)
}

async fn members_may_be_of_other_backends(env: Env<Any>) -> Outcome {
    let client = env.client(usual).await;
    let (one, other) =
        tokio::try_join!(Client::connect("memory://"), Client::connect("memory://"))?;
    let members = [
        client.get_lock(NAME),
        one.get_fenced_lock(NAME),
        other.get_fair_lock(NAME),
    ];
    let guard = client.get_multi_lock(members.clone()).acquire().await?;
    for member in &members {
        assert!(!is_free(member).await?);
    }
    assert_eq!(guard.token(), Some(1));
    other.memory().unwrap().set_available(false);
    other.memory().unwrap().lose(NAME);
    assert_lost!(guard.unlock().await, Removed);
    assert_fails!(
        client
            .get_multi_lock(members.clone())
            .try_lock_for(BRIEF)
            .await,
        Unavailable
    );
    passes_through(&members[0]).await?;
    passes_through(&members[1]).await
}

async fn the_lease_counts_from_the_last_grant(env: Env<Any>) -> Outcome {
    let (a, b) = (env.client(usual).await, env.client(usual).await);
    let (lock, lease) = (multi(&a, &["x", "y"]), SLACK / 2);
    let _first = b.get_lock("y").acquire_with_lease(lease / 12).await?;
    let guard = soon(lock.acquire_with_lease(lease)).await?;
    let (x, y) = (a.get_lock("x"), a.get_lock("y"));
    let (x, y) = (
        x.remain_time_to_live().await?,
        y.remain_time_to_live().await?,
    );
    assert!(x.unwrap() + lease / 16 >= y.unwrap(), "{x:?}, {y:?}");
    Ok(guard.unlock().await?)
}

async fn a_member_that_ends_before_the_last_is_taken_is_no_grant(env: Env<Any>) -> Outcome {
    let client = env.client(usual).await;
    let lock = multi(&client, &["x", "y"]);
    // It asks for the second member only when it is polled again.
    let call = begun(lock.try_lock_with_lease(NO_WAIT, BRIEF)).await;
    sleep(BRIEF + LEASE).await;
    assert_fails!(call.await, Unavailable);
    passes_through(&lock).await
}

async fn a_hold_that_is_lost_while_it_is_re_entered_is_reported(env: Env<Any>) -> Outcome {
    let client = env.client(brisk).await;
    let (x, lock) = (client.get_lock("x"), multi(&client, &["x", "y"]));
    x.lock().await?;
    let hold = x.current_hold().unwrap();
    let call = begun(lock.try_lock()).await;
    // The re-entry is written by now, and counts only once the other member is there.
    assert_eq!(x.hold_count().await?, 1);
    env.erase("x").await;
    soon(hold.lost()).await;
    assert_lost!(call.await, Removed);
    assert_lost!(x.unlock().await, Removed);
    passes_through(&client.get_lock("y")).await
}

async fn bad_lists_are_refused_at_each_call(env: Env<Any>) -> Outcome {
    let client = env.client(usual).await;
    let two_kinds = [
        client.get_lock(NAME),
        client.get_read_write_lock(NAME).read_lock(),
    ];
    let empty_name = multi(&client, &["x", ""]);
    for lock in [
        multi(&client, &[]),
        client.get_multi_lock(two_kinds),
        empty_name,
    ] {
        assert_fails!(lock.acquire().await, InvalidArgument);
        assert_fails!(lock.with_lock(async {}).await, InvalidArgument);
        assert_fails!(lock.unlock().await, InvalidArgument);
        assert_fails!(lock.is_locked().await, InvalidArgument);
        assert!(lock.current_hold().is_none());
    }
    Ok(())
}

async fn only_the_write_lock_of_a_reader_counts_as_busy(env: Env<Any>) -> Outcome {
    let client = env.client(usual).await;
    let (sides, once) = (
        client.get_read_write_lock("a"),
        client.get_non_reentrant_lock("b"),
    );
    let both = client.get_multi_lock([sides.write_lock(), once.clone()]);
    sides.read_lock().lock().await?;
    assert!(!both.try_lock().await?);
    sides.read_lock().unlock().await?;
    once.lock().await?;
    assert_fails!(both.try_lock().await, WouldDeadlock);
    Ok(once.unlock().await?)
}

shared_tests! {
    Any;
    [Memory]:
        a_member_listed_twice_counts_once,
        only_the_write_lock_of_a_reader_counts_as_busy,
        bad_lists_are_refused_at_each_call;
    [Memory, Redis]:
        it_is_lost_with_any_member,
        members_may_be_of_other_backends,
        the_lease_counts_from_the_last_grant,
        a_member_that_ends_before_the_last_is_taken_is_no_grant,
        a_hold_that_is_lost_while_it_is_re_entered_is_reported;
    [Memory, Redis, ZooKeeper]:
        opposite_orders_do_not_deadlock;
    [Memory, Redis, ZooKeeper, Cluster]:
        a_busy_member_leaves_the_others_free;
}
