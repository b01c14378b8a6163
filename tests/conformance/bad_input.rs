//! Names are data, and what is out of range is refused before any write.

use crate::support::*;

const LONGEST_NAME: usize = 2048;
const LONGEST_LEASE: Duration = Duration::from_secs(365 * 24 * 60 * 60);
const BAD_LEASES: [Duration; 5] = [
    Duration::ZERO,
    Duration::from_nanos(1),
    Duration::from_micros(999),
    LONGEST_LEASE.saturating_add(Duration::from_millis(1)),
    Duration::MAX,
];

async fn names_of_any_text_are_locks_of_their_own(env: Env<Any>) -> Outcome {
    let (a, b) = (env.client(usual).await, env.client(usual).await);
    let (longest, widest) = ("n".repeat(LONGEST_NAME), "é".repeat(LONGEST_NAME / 2));
    let mut names = vec![
        "name",
        "Name",
        "name ",
        " name",
        " ",
        "name\0",
        "a\r\nb",
        "\u{e9}",
        "e\u{301}",
        "订单",
        "🔒",
        "a/b",
        "a",
        "/",
        ".",
        "..",
        "%2F",
        "*",
        "_",
        "\\",
        "it's",
        "\"quoted\"",
        "]] --",
        "?",
        "$1",
        "0",
        "take",
        "release",
        "{a}b",
        "a{b}",
        &longest,
        &longest[1..],
        &widest,
    ];
    let mut guards = Vec::new();
    for name in &names {
        let guard = env.fullest_lock(&a, name).try_acquire(NO_WAIT).await?;
        guards.push(guard.unwrap_or_else(|| panic!("{name:?} is taken for another name")));
        assert!(!is_free(&b.get_lock(name)).await?, "{name:?}");
    }
    let mut waiters = Vec::new();
    for name in &names {
        let lock = b.get_lock(name);
        waiters.push(tokio::spawn(async move { lock.acquire().await }));
    }
    assert!(stays_pending(&mut waiters[0]).await);
    names.sort_unstable();
    assert_eq!(a.held_locks(), names);
    for (guard, waiter) in guards.into_iter().zip(waiters) {
        guard.unlock().await?;
        gets_in(waiter).await?;
    }
    Ok(())
}

async fn an_empty_or_overlong_name_fails_at_each_call(env: Env<Any>) -> Outcome {
    let client = env.client(usual).await;
    env.assert_clean().await;
    let (too_long, too_wide) = (
        "n".repeat(LONGEST_NAME + 1),
        "é".repeat(LONGEST_NAME / 2 + 1),
    );
    for name in ["", &too_long, &too_wide] {
        let lock = client.get_fenced_lock(name);
        assert_fails!(lock.acquire().await, InvalidArgument);
        assert_fails!(lock.try_lock().await, InvalidArgument);
        assert_fails!(lock.with_lock(async {}).await, InvalidArgument);
        assert_fails!(lock.unlock().await, InvalidArgument);
        assert_fails!(lock.is_locked().await, InvalidArgument);
        assert_fails!(lock.force_unlock().await, InvalidArgument);
        assert_fails!(lock.remain_time_to_live().await, InvalidArgument);
    }
    assert_eq!(env.leftovers().await, [""; 0]);
    Ok(())
}

async fn a_lease_out_of_range_takes_nothing(env: Env<Any>) -> Outcome {
    let client = env.client(usual).await;
    // A quorum's probe of its members takes a moment to go.
    env.assert_clean().await;
    let lock = client.get_lock(NAME);
    for lease in BAD_LEASES {
        let message = assert_fails!(lock.acquire_with_lease(lease).await, InvalidArgument);
        assert!(
            message.contains(NAME) && message.contains("lease"),
            "{message}"
        );
        assert_fails!(
            lock.try_acquire_with_lease(NO_WAIT, lease).await,
            InvalidArgument
        );
        assert_fails!(lock.lock_with_lease(lease).await, InvalidArgument);
        assert_fails!(lock.try_lock_with_lease(LONG, lease).await, InvalidArgument);
        assert_fails!(
            lock.try_with_lock(LONG, Some(lease), async {}).await,
            InvalidArgument
        );
        assert_eq!(env.leftovers().await, [""; 0]);
    }
    Ok(())
}

async fn a_lease_out_of_range_leaves_a_hold_as_it_was(env: Env<Any>) -> Outcome {
    let client = env.client(usual).await;
    let (plain, guarded) = (client.get_lock(NAME), client.get_lock("guarded"));
    plain.lock().await?;
    let guard = guarded.acquire().await?;
    for lease in BAD_LEASES {
        assert_fails!(plain.lock_with_lease(lease).await, InvalidArgument);
        assert_fails!(guard.extend(lease).await, InvalidArgument);
    }
    assert_eq!(plain.hold_count().await?, 1);
    assert!(guard.is_held());
    assert_fails!(guard.release_after(Duration::MAX).await, InvalidArgument);
    Ok(plain.unlock().await?)
}

async fn the_longest_lease_is_granted_with_an_end(env: Env<Any>) -> Outcome {
    let lock = env.lock(usual).await;
    let guard = lock.acquire_with_lease(LONGEST_LEASE).await?;
    let left = lock.remain_time_to_live().await?.unwrap();
    assert!(
        (LONGEST_LEASE - PATIENCE..=LONGEST_LEASE).contains(&left),
        "{left:?}"
    );
    Ok(guard.unlock().await?)
}

async fn the_shortest_lease_is_accepted_and_ends(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    env.allow_remembered_names(1);
    // Its grant may well arrive spent, and then is none.
    match a
        .try_lock_with_lease(NO_WAIT, Duration::from_millis(1))
        .await
    {
        Ok(_) | Err(Error::Unavailable { .. }) => passes_through(&b).await,
        Err(error) => Err(error.into()),
    }
}

async fn every_wait_from_none_to_endless_is_accepted(env: Env<Any>) -> Outcome {
    let (a, b) = env.rivals().await;
    for endless in [
        Duration::MAX,
        Duration::from_secs(u64::MAX / 2),
        Duration::from_millis(u64::MAX),
    ] {
        let guard = a.acquire().await?;
        for tiny in [NO_WAIT, Duration::from_nanos(1), Duration::from_micros(999)] {
            assert!(!soon(b.try_lock_for(tiny)).await?);
        }
        let mut call = Box::pin(b.try_lock_for(endless));
        assert!(stays_pending(&mut call).await);
        guard.unlock().await?;
        assert!(soon(call).await?);
        b.unlock().await?;
    }
    Ok(())
}

async fn settings_out_of_range_are_refused_at_connect(env: Env<Any>) -> Outcome {
    let mistakes: [fn(Config) -> Config; 5] = [
        |c| c.lock_watchdog_timeout(Duration::ZERO),
        |c| c.lock_watchdog_timeout(Duration::from_millis(29)),
        |c| c.lock_watchdog_timeout(Duration::MAX),
        |c| c.response_timeout(Duration::ZERO),
        |c| c.max_hold_time(Duration::ZERO),
    ];
    for mistake in mistakes {
        let configs = env
            .urls()
            .into_iter()
            .map(Config::new)
            .map(mistake)
            .collect();
        assert_fails!(connect(configs).await, Config);
    }
    Ok(())
}

async fn endless_settings_are_refused_or_work(env: Env<Any>) -> Outcome {
    let settings: [fn(Config, Duration) -> Config; 4] = [
        Config::response_timeout,
        Config::outage_timeout,
        Config::max_hold_time,
        Config::shutdown_grace,
    ];
    for set in settings {
        let endless = |url| set(Config::new(url), Duration::MAX);
        let configs = env.urls().into_iter().map(endless).collect();
        match connect(configs).await {
            Ok(client) => {
                passes_through(&client.get_lock(NAME)).await?;
                soon(client.shutdown()).await;
            }
            refused => drop(assert_fails!(refused, Config)),
        }
    }
    Ok(())
}

shared_tests! {
    Any;
    [Memory]:
        an_empty_or_overlong_name_fails_at_each_call;
    [Memory, EngineKinds]:
        a_lease_out_of_range_takes_nothing,
        a_lease_out_of_range_leaves_a_hold_as_it_was;
    [Memory, RedLock3]:
        settings_out_of_range_are_refused_at_connect;
    [Memory, Backends, BackendKinds]:
        the_longest_lease_is_granted_with_an_end,
        the_shortest_lease_is_accepted_and_ends;
    [Memory, Backends, Sentinel, Cluster]:
        endless_settings_are_refused_or_work;
    [Memory, EngineKinds, Backends, BackendKinds]:
        every_wait_from_none_to_endless_is_accepted;
    [Memory, EngineKinds, Backends, BackendKinds, Cluster, Managed]:
        names_of_any_text_are_locks_of_their_own;
}
