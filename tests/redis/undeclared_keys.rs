//! A server that lets a script use only the keys that it declares.

use crate::support::*;

async fn checked_client(env: &Env<Redis>) -> Subject {
    let (client, tap) = env.tapped(usual).await;
    tap.check_declarations();
    client
}

async fn every_lock_is_taken_re_entered_released_and_forced(env: Env<Redis>) -> Outcome {
    let client = checked_client(&env).await;
    let sides = client.get_read_write_lock(NAME);
    for lock in [
        client.get_fenced_lock(NAME),
        client.get_fair_lock(NAME),
        sides.write_lock(),
        sides.read_lock(),
    ] {
        assert!(lock.try_lock().await? && lock.try_lock().await?);
        lock.unlock().await?;
        assert!(lock.is_locked().await?);
        lock.unlock().await?;
        assert!(!lock.is_locked().await?);

        lock.acquire().await?.release_after(BRIEF).await?;
        eventually!(!lock.is_locked().await?);

        let guard = lock.acquire_with_lease(LEASE * 2).await?;
        assert!(lock.force_unlock().await?);
        assert_lost!(guard.unlock().await, Removed);
    }
    Ok(())
}

async fn a_reader_that_cannot_be_seen_keeps_writers_out(env: Env<Redis>) -> Outcome {
    let lock = checked_client(&env).await.get_read_write_lock(NAME);
    let (read, write) = (lock.read_lock(), lock.write_lock());
    let reader = soon(read.acquire()).await?;
    let longest = read.acquire_with_lease(LONG * 2).await?;
    // Some of these look for dead readers.
    for _ in 0..20 {
        passes_through(&read).await?;
    }
    longest.unlock().await?;
    let mut writer = waiter(&write).await;
    reader.extend(LONG).await?;
    assert!(stays_pending(&mut writer).await);
    reader.unlock().await?;
    gets_in(writer).await
}

async fn a_writer_downgrades_and_a_dead_reader_expires(env: Env<Redis>) -> Outcome {
    let lock = checked_client(&env).await.get_read_write_lock(NAME);
    let (read, write) = (lock.read_lock(), lock.write_lock());
    write.lock().await?;
    assert!(read.try_lock().await?);
    write.unlock().await?;
    assert!(read.is_locked().await? && !is_free(&write).await?);
    read.unlock().await?;

    read.acquire().await?.release_after(BRIEF).await?;
    passes_through(&write).await
}

async fn a_dead_reader_keeps_no_writer_out_while_others_come_and_go(env: Env<Redis>) -> Outcome {
    let lock = checked_client(&env).await.get_read_write_lock(NAME);
    let (read, write) = (lock.read_lock(), lock.write_lock());
    let live = soon(read.acquire()).await?;
    read.acquire().await?.release_after(BRIEF).await?;
    eventually!(!is_free(&write).await? && env.query::<u32>(&["HLEN", NAME]) == 2);
    live.extend(LONG).await?;

    read.acquire().await?.release_after(BRIEF).await?;
    live.unlock().await?;
    eventually!(is_free(&read).await? && is_free(&write).await?);
    Ok(())
}

async fn a_user_who_may_not_use_a_readers_key_leaves_nothing(env: Env<Redis>) -> Outcome {
    needs!(Acl);
    let keys = ["~orders", "~{orders}:rwlock_*"];
    let user = ["ACL", "SETUSER", "app", "on", ">secret", "&*", "+@all"];
    env.run(&[&user[..], &keys].concat());
    let client = env.client(|c| c.username("app").password("secret")).await;
    let lock = client.get_read_write_lock(NAME);
    assert_fails!(soon(lock.read_lock().acquire()).await, Config);
    assert_eq!(env.keys(), [""; 0]);
    passes_through(&lock.write_lock()).await
}

on_redis!(
    every_lock_is_taken_re_entered_released_and_forced,
    a_reader_that_cannot_be_seen_keeps_writers_out,
    a_writer_downgrades_and_a_dead_reader_expires,
    a_dead_reader_keeps_no_writer_out_while_others_come_and_go,
    a_user_who_may_not_use_a_readers_key_leaves_nothing,
);
