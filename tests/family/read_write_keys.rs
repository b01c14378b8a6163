//! What the read/write lock stores on Redis.

use std::collections::BTreeMap;

use crate::support::*;

async fn each_read_level_has_a_key_of_its_own(env: Env<Redis>) -> Outcome {
    let client = env.client(usual).await;
    let read = client.get_read_write_lock(NAME).read_lock();
    read.lock().await?;
    read.lock().await?;
    let mut hash: BTreeMap<String, String> = env.query(&["HGETALL", NAME]);
    assert_eq!(hash.remove("mode").as_deref(), Some("read"));
    let (field, count) = hash.pop_first().unwrap();
    assert!(field.starts_with(client.id()) && count == "2" && hash.is_empty());
    let key = |level| format!("{{orders}}:{field}:rwlock_timeout:{level}");
    assert_eq!(env.keys(), [NAME.to_owned(), key(1), key(2)]);
    read.unlock().await?;
    assert_eq!(env.keys(), [NAME.to_owned(), key(1)]);
    Ok(read.unlock().await?)
}

async fn the_mark_of_a_dead_writer_expires(env: Env<Redis>) -> Outcome {
    let read = env
        .client(usual)
        .await
        .get_read_write_lock(NAME)
        .read_lock();
    let doomed = env.fragile_client(|c| brisk(impatient(c))).await;
    let first = read.acquire().await?;
    let _writer = waiter(&doomed.get_read_write_lock(NAME).write_lock()).await;
    outlast(WATCHDOG).await;
    assert!(!is_free(&read).await?, "a live writer keeps its mark");
    env.set_available(false);
    doomed.shutdown().await;
    passes_through(&read).await?;
    Ok(first.unlock().await?)
}

async fn a_long_read_lease_survives_a_hash_ttl_that_is_cut(env: Env<Redis>) -> Outcome {
    let lock = env.client(brisk).await.get_read_write_lock(NAME);
    let guard = lock.read_lock().acquire_with_lease(LONG).await?;
    // As the renewal of a Java reader with the same watchdog timeout does.
    env.run(&["PEXPIRE", NAME, &WATCHDOG.as_millis().to_string()]);
    outlast(WATCHDOG).await;
    assert!(guard.is_held() && !is_free(&lock.write_lock()).await?);
    Ok(guard.unlock().await?)
}

async fn the_fields_of_expired_readers_do_not_pile_up(env: Env<Redis>) -> Outcome {
    let read = env
        .client(usual)
        .await
        .get_read_write_lock(NAME)
        .read_lock();
    let guard = read.acquire_with_lease(LONG * 2).await?;
    for id in 0..60 {
        env.run(&["HSET", NAME, &format!("dead-0-0-0-0:{id}"), "1"]);
    }
    eventually!(is_free(&read).await? && env.query::<u32>(&["HLEN", NAME]) < 10);
    Ok(guard.unlock().await?)
}

async fn a_waiting_writer_ends_a_lock_that_outlasts_its_readers(env: Env<Redis>) -> Outcome {
    let lock = env.client(usual).await.get_read_write_lock(NAME);
    lock.read_lock()
        .acquire()
        .await?
        .release_after(BRIEF)
        .await?;
    // As the release of a long lease leaves it, if that could not see the other readers' keys.
    env.run(&["PEXPIRE", NAME, &(LONG * 2).as_millis().to_string()]);
    passes_through(&lock.write_lock()).await
}

async fn a_name_in_use_for_another_object_is_left_alone(env: Env<Redis>) -> Outcome {
    let client = env.client(usual).await;
    let (lock, sides) = (client.get_lock(NAME), client.get_read_write_lock(NAME));
    let guard = lock.acquire().await?;
    let keys = env.keys();
    for side in [sides.read_lock(), sides.write_lock()] {
        assert_fails!(side.try_lock().await, WrongType);
        assert_fails!(side.force_unlock().await, WrongType);
    }
    assert_fails!(client.get_semaphore(NAME).release(1).await, WrongType);
    assert_fails!(client.get_semaphore(NAME).delete().await, WrongType);
    assert_fails!(
        client.get_permit_expirable_semaphore(NAME).acquire().await,
        WrongType
    );
    assert_fails!(
        client.get_count_down_latch(NAME).count_down().await,
        WrongType
    );
    assert_fails!(client.get_rate_limiter(NAME).acquire(1).await, WrongType);
    assert_eq!(env.keys(), keys);
    guard.unlock().await?;
    let _reader = sides.read_lock().acquire().await?;
    assert_fails!(lock.try_lock().await, WrongType);
    Ok(())
}

on_redis!(
    each_read_level_has_a_key_of_its_own,
    the_mark_of_a_dead_writer_expires,
    a_long_read_lease_survives_a_hash_ttl_that_is_cut,
    the_fields_of_expired_readers_do_not_pile_up,
    a_waiting_writer_ends_a_lock_that_outlasts_its_readers,
    a_name_in_use_for_another_object_is_left_alone,
);
