//! Readers share the read/write lock, and take turns with writers.

use futures_util::future::try_join_all;

use crate::support::*;

/// The read side and the write side, in a new client.
async fn sides(env: &Env<Any>) -> (RLock, RLock) {
    let lock = env.client(usual).await.get_read_write_lock(NAME);
    (lock.read_lock(), lock.write_lock())
}

async fn readers_share_and_a_writer_is_alone(env: Env<Any>) -> Outcome {
    let ((read, write), (other_read, other_write)) = tokio::join!(sides(&env), sides(&env));
    let readers = try_join_all([&read, &read, &other_read].map(RLock::acquire));
    for reader in soon(readers).await? {
        assert!(!is_free(&write).await? && !is_free(&other_write).await?);
        assert!(other_read.is_locked().await? && !other_write.is_locked().await?);
        reader.unlock().await?;
    }
    let writer = write
        .try_acquire(NO_WAIT)
        .await?
        .expect("no reader is left");
    for lock in [&read, &other_read, &other_write] {
        assert!(!is_free(lock).await?);
    }
    assert!(!other_read.is_locked().await? && other_write.is_locked().await?);
    Ok(writer.unlock().await?)
}

async fn a_waiting_writer_keeps_out_new_readers_but_not_re_entry(env: Env<Any>) -> Outcome {
    let ((read, _), (other_read, write)) = tokio::join!(sides(&env), sides(&env));
    read.lock().await?;
    let writer = waiter(&write).await;
    eventually!(!is_free(&read).await?);
    assert!(!is_free(&other_read).await?);
    soon(read.lock()).await?;
    soon(read.with_lock(async {})).await?;
    let late = waiter(&read).await;
    read.unlock().await?;
    read.unlock().await?;
    gets_in(writer).await?;
    gets_in(late).await
}

async fn readers_come_in_when_the_waiting_writer_gives_up(env: Env<Any>) -> Outcome {
    let ((read, _), (_, write)) = tokio::join!(sides(&env), sides(&env));
    let first = read.acquire().await?;
    let writer = waiter(&write).await;
    eventually!(!is_free(&read).await?);
    let second = waiter(&read).await;
    writer.abort();
    gets_in(second).await?;
    Ok(first.unlock().await?)
}

async fn a_write_release_admits_all_waiting_readers(env: Env<Any>) -> Outcome {
    let ((read, write), (other_read, other_write)) = tokio::join!(sides(&env), sides(&env));
    let writer = write.acquire().await?;
    let mut readers = Vec::new();
    for lock in [&read, &other_read, &read, &other_read, &other_read] {
        readers.push(waiter(lock).await);
    }
    env.settle(&other_read).await;
    let next_writer = waiter(&other_write).await;
    writer.unlock().await?;
    let inside = soon(try_join_all(readers)).await?;
    assert!(inside.iter().all(|it| it.as_ref().unwrap().is_held()));
    drop(inside);
    gets_in(next_writer).await
}

async fn neither_side_starves_the_other(env: Env<Any>) -> Outcome {
    let ((read, write), (other_read, other_write)) = tokio::join!(sides(&env), sides(&env));
    let readers = [&read, &read, &other_read].map(|it| Churn::start(it, &Section::default(), 1));
    for _ in 0..5 {
        passes_through(&write).await?;
    }
    let section = Section::default();
    let writers = [&write, &other_write].map(|it| Churn::start(it, &section, 2));
    for _ in 0..5 {
        let before = section.visits();
        eventually!(section.visits() > before + 4);
        soon(read.with_lock(section.visit())).await?;
    }
    for churn in readers.into_iter().chain(writers) {
        churn.stop().await?;
    }
    Ok(())
}

async fn a_downgrade_lets_readers_in_and_keeps_writers_out(env: Env<Any>) -> Outcome {
    let ((read, write), (other_read, other_write)) = tokio::join!(sides(&env), sides(&env));
    write.lock().await?;
    let reader = waiter(&other_read).await;
    env.settle(&other_read).await;
    let mut writer = waiter(&other_write).await;
    soon(read.lock()).await?;
    assert_eq!(
        (read.hold_count().await?, write.hold_count().await?),
        (1, 1)
    );
    write.unlock().await?;
    gets_in(reader).await?;
    assert!(stays_pending(&mut writer).await);
    assert!(read.is_held_by_current_task().await?);
    read.unlock().await?;
    gets_in(writer).await
}

async fn an_upgrade_fails_at_once_and_a_guard_waits(env: Env<Any>) -> Outcome {
    let (read, write) = sides(&env).await;
    read.lock().await?;
    let message = assert_fails!(soon(write.lock()).await, WouldDeadlock);
    assert!(
        message.contains(NAME) && message.contains("read lock"),
        "{message}"
    );
    assert!(!write.try_lock().await? && !soon(write.try_lock_for(LONG)).await?);
    assert_fails!(soon(write.with_lock(async {})).await, WouldDeadlock);
    let guard = waiter(&write).await;
    read.unlock().await?;
    gets_in(guard).await?;
    assert_fails!(soon(read.with_lock(write.lock())).await?, WouldDeadlock);
    Ok(())
}

async fn a_writer_may_read_and_write_again_inside(env: Env<Any>) -> Outcome {
    let (read, write) = sides(&env).await;
    let nested = write.with_lock(read.with_lock(write.with_lock(async { 7 })));
    assert_eq!(soon(nested).await???, 7);
    let owner = Owner::new();
    let (read, write) = (read.owned_by(owner), write.owned_by(owner));
    write.lock().await?;
    assert!(read.try_lock().await?);
    write.unlock().await?;
    Ok(read.unlock().await?)
}

async fn blocks_of_both_sides_take_turns_inside_a_write_hold(env: Env<Any>) -> Outcome {
    let (read, write) = sides(&env).await;
    let section = Section::default();
    for order in [[&read, &write], [&write, &read]] {
        let visits = order.map(|lock| lock.with_lock(section.visit_during(sleep(TICK * 4))));
        soon(write.with_lock(try_join_all(visits))).await??;
    }
    assert_eq!(section.visits(), 4);
    Ok(())
}

async fn joined_read_blocks_are_inside_together(env: Env<Any>) -> Outcome {
    let (read, _) = sides(&env).await;
    let meeting = tokio::sync::Barrier::new(3);
    let meet = || try_join_all((0..3).map(|_| read.with_lock(meeting.wait())));
    soon(meet()).await?;
    soon(read.with_lock(meet())).await??;
    Ok(())
}

async fn each_reader_has_its_own_expiry(env: Env<Any>) -> Outcome {
    let ((read, write), (other_read, _)) = tokio::join!(sides(&env), sides(&env));
    let long = read.acquire_with_lease(LONG).await?;
    let short = other_read.acquire_with_lease(BRIEF).await?;
    assert_eq!(soon(short.lost()).await, LossReason::Expired);
    outlast(GLANCE).await;
    assert!(long.is_held() && !is_free(&write).await?);

    let _short = other_read.acquire_with_lease(BRIEF).await?;
    let writer = waiter(&write).await;
    long.unlock().await?;
    gets_in(writer).await
}

async fn a_dead_reader_expires_while_another_is_renewed(env: Env<Any>) -> Outcome {
    let doomed = env.client(|c| brisk(c).shutdown_grace(NO_WAIT)).await;
    let lock = env.client(brisk).await.get_read_write_lock(NAME);
    let live = lock.read_lock().acquire().await?;
    let _dead = doomed
        .get_read_write_lock(NAME)
        .read_lock()
        .acquire()
        .await?;
    doomed.shutdown().await;
    outlast(WATCHDOG).await;
    assert!(live.is_held());
    live.unlock().await?;
    assert!(is_free(&lock.write_lock()).await? || !env.holds_outlive_their_client());
    passes_through(&lock.write_lock()).await
}

async fn a_read_inside_does_not_lengthen_a_write_lease(env: Env<Any>) -> Outcome {
    let ((read, write), (other_read, _)) = tokio::join!(sides(&env), sides(&env));
    write.lock_with_lease(LEASE).await?;
    read.lock().await?;
    passes_through(&other_read).await?;
    assert_lost!(write.unlock().await, Expired);
    Ok(read.unlock().await?)
}

async fn a_reader_behind_a_waiting_writer_learns_of_its_short_lease(env: Env<Any>) -> Outcome {
    let ((read, _), (_, write)) = tokio::join!(sides(&env), sides(&env));
    for _ in 0..3 {
        let first = read.acquire().await?;
        let writer = begun(write.acquire_with_lease(LEASE)).await;
        eventually!(!is_free(&read).await?);
        let second = waiter(&read).await;
        first.unlock().await?;
        let _never_unlocked = soon(writer).await?;
        gets_in(second).await?;
    }
    Ok(())
}

async fn only_the_side_in_charge_can_be_forced(env: Env<Any>) -> Outcome {
    let ((read, write), (other_read, other_write)) = tokio::join!(sides(&env), sides(&env));
    let readers = [read.acquire().await?, other_read.acquire().await?];
    assert!(!write.force_unlock().await?);
    assert!(readers[0].is_held());
    assert!(read.force_unlock().await?);
    assert!(!readers[0].is_held());
    let writer = other_write.try_acquire(NO_WAIT).await?.expect("it is free");
    assert!(!read.force_unlock().await?);
    for reader in readers {
        assert_lost!(reader.unlock().await, Removed);
    }
    Ok(writer.unlock().await?)
}

shared_tests! {
    Any;
    [Memory]:
        an_upgrade_fails_at_once_and_a_guard_waits,
        blocks_of_both_sides_take_turns_inside_a_write_hold;
    [Memory, Redis]:
        joined_read_blocks_are_inside_together;
    [Memory, Redis, ZooKeeper]:
        neither_side_starves_the_other,
        a_writer_may_read_and_write_again_inside,
        each_reader_has_its_own_expiry,
        a_read_inside_does_not_lengthen_a_write_lease,
        a_reader_behind_a_waiting_writer_learns_of_its_short_lease;
    [Memory, Redis, ZooKeeper, Cluster]:
        readers_share_and_a_writer_is_alone,
        readers_come_in_when_the_waiting_writer_gives_up,
        a_waiting_writer_keeps_out_new_readers_but_not_re_entry,
        a_write_release_admits_all_waiting_readers,
        a_downgrade_lets_readers_in_and_keeps_writers_out,
        a_dead_reader_expires_while_another_is_renewed,
        only_the_side_in_charge_can_be_forced;
}
