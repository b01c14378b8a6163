//! What a client sends, and what it does not.

use crate::support::*;

async fn a_lone_cycle_is_two_commands_and_no_subscription(env: Env<Redis>) -> Outcome {
    let (client, tap) = env.tapped(usual).await;
    let lock = client.get_fenced_lock(NAME);
    for _ in 0..10 {
        passes_through(&lock).await?;
    }
    assert_eq!((tap.count("EVALSHA"), tap.count("SUBSCRIBE")), (20, 0));
    assert!(tap.commands().iter().all(|command| command[0] != "EVAL"));
    Ok(())
}

async fn after_a_restart_no_check_of_a_hold_meets_a_missing_script(env: Env<Redis>) -> Outcome {
    needs!(ErrorStats);
    let (client, mut guards) = (env.client(usual).await, Vec::new());
    for number in 0..20 {
        guards.push(client.get_lock(format!("lock {number}")).acquire().await?);
    }
    env.server().restart();
    eventually!(!guards.iter().any(|guard| guard.is_held()));
    let errors: String = env.query(&["INFO", "errorstats"]);
    assert!(!errors.contains("NOSCRIPT"), "{errors}");
    Ok(())
}

async fn a_zero_wait_is_one_attempt(env: Env<Redis>) -> Outcome {
    let (client, tap) = env.tapped(usual).await;
    let guard = env.lock(usual).await.acquire().await?;
    assert!(!client.get_lock(NAME).try_lock().await?);
    sleep(GLANCE).await;
    assert_eq!((tap.count("EVALSHA"), tap.count("SUBSCRIBE")), (1, 0));
    Ok(guard.unlock().await?)
}

async fn waiters_do_not_poll_and_only_the_first_asks(env: Env<Redis>) -> Outcome {
    let (client, tap) = env.tapped(usual).await;
    let lock = client.get_lock(NAME);
    let guard = env.lock(usual).await.acquire().await?;
    let waiters = (0..20).map(|_| {
        let lock = lock.clone();
        task(async move { passes_through(&lock).await })
    });
    let waiters = waiters.collect();
    eventually!(env.channels().len() == 1);
    outlast(WATCHDOG).await;
    assert_eq!((tap.count("take"), tap.count("SUBSCRIBE")), (2, 1));
    guard.unlock().await?;
    all(waiters).await
}

async fn local_waiters_are_handed_the_lock_with_no_command(env: Env<Redis>) -> Outcome {
    let (client, tap) = env.tapped(usual).await;
    let lock = client.get_lock(NAME);
    // A hand-over is made only early in a run, which a busy machine may miss.
    eventually!({
        let first = lock.acquire().await?;
        let next = begun(lock.acquire()).await;
        let before = tap.count("EVALSHA");
        first.unlock().await?;
        let second = next.await?;
        let is_silent = tap.count("EVALSHA") == before;
        second.unlock().await?;
        is_silent
    });
    Ok(())
}

async fn fenced_and_fair_locks_are_handed_over_in_one_command_each(env: Env<Redis>) -> Outcome {
    let (client, tap) = env.tapped(usual).await;
    let locks = [client.get_fenced_lock("{a}"), client.get_fair_lock("{b}")];
    for (lock, word) in locks.iter().zip(["pass", "hand_over"]) {
        let (section, takes) = (Section::default(), tap.count("take"));
        let busy = Churn::start(lock, &section, 8);
        eventually!(tap.count(word) >= 50);
        busy.stop().await?;
        assert!(tap.count("take") - takes < section.visits());
    }
    Ok(())
}

async fn a_lease_that_was_handed_over_locally_lasts_its_own_term(env: Env<Redis>) -> Outcome {
    let lock = env.lock(usual).await;
    let first = lock.acquire_with_lease(LONG).await?;
    let next = begun(lock.acquire_with_lease(LONG)).await;
    outlast(TICK).await;
    let passed = std::time::Instant::now();
    first.unlock().await?;
    let second = next.await?;
    eventually!({
        let left = Duration::from_millis(env.query(&["PTTL", NAME]));
        assert!(left <= LONG);
        left + passed.elapsed() + Duration::from_millis(2) >= LONG
    });
    Ok(second.unlock().await?)
}

async fn local_owners_stop_entering_a_lock_that_was_deleted(env: Env<Redis>) -> Outcome {
    let (lock, entries) = (env.lock(usual).await, Section::default());
    let busy = Churn::start(&lock, &entries, 8);
    eventually!(entries.visits() > 20);
    // In one step, and with no message.
    let take_over = "redis.call('DEL', KEYS[1]) redis.call('HSET', KEYS[1], ARGV[1], 1)";
    env.run(&["EVAL", take_over, "1", NAME, "0-0-0-0-0:1"]);
    eventually!({
        let before = entries.visits();
        outlast(BRIEF).await;
        entries.visits() == before
    });
    assert!(lock.force_unlock().await?);
    match busy.stop().await {
        Err(error) if !format!("{error:?}").contains("emoved") => Err(error),
        _ => Ok(()),
    }
}

async fn a_loop_of_dropped_guards_does_not_starve_another_client(env: Env<Redis>) -> Outcome {
    let (a, b) = env.rivals().await;
    let busy = async {
        loop {
            drop(a.acquire().await?);
        }
    };
    let other = async {
        for _ in 0..10 {
            outlast(GLANCE).await;
            soon(b.acquire()).await?.unlock().await?;
        }
        Ok(())
    };
    tokio::select! {
        outcome = busy => outcome,
        outcome = other => outcome,
    }
}

async fn hand_overs_do_not_starve_a_client_that_only_polls(env: Env<Redis>) -> Outcome {
    let (a, b) = env.rivals().await;
    let section = Section::default();
    let busy = Churn::start(&a, &section, 8);
    for _ in 0..3 {
        let before = section.visits();
        eventually!(section.visits() > before + 8);
        eventually!(
            b.try_with_lock(NO_WAIT, None, section.visit())
                .await?
                .is_some()
        );
    }
    busy.stop().await
}

async fn a_client_has_a_few_named_connections_until_it_stops(env: Env<Redis>) -> Outcome {
    for shut_down in [true, false] {
        let client = env.loose_client(usual).await;
        let id = client.id().to_owned();
        let lock = client.get_lock(NAME);
        drop(lock.acquire().await?);
        env.run(&[
            "HSET",
            "busy",
            "0b1c7a52-3f0e-4c59-9d55-6f1f2f6a8e11:1",
            "1",
        ]);
        let next = waiter(&client.get_lock("busy")).await;
        eventually!(env.channels().len() == 1);
        eventually!(env.keys() == ["busy"]);
        let named = env.connections_of(&id);
        assert!((2..=3).contains(&named.len()), "{named:?}");
        assert_eq!(
            named.iter().filter(|line| line.contains(" sub=1 ")).count(),
            1
        );
        // The one more is the connection that asks.
        eventually!(
            env.query::<String>(&["CLIENT", "LIST"]).lines().count()
                == env.connections_of(&id).len() + 1
        );
        env.run(&["DEL", "busy"]);
        next.abort();
        if shut_down {
            client.shutdown().await;
        } else {
            drop((client, lock));
        }
        eventually!(env.connections_of(&id).is_empty());
    }
    Ok(())
}

async fn nothing_is_sent_after_shutdown(env: Env<Redis>) -> Outcome {
    let (client, tap) = env.tapped(|c| brisk(c).shutdown_grace(GLANCE)).await;
    let lock = client.get_lock(NAME);
    let guard = lock.acquire().await?;
    let _queued = waiter(&lock).await;
    client.shutdown().await;
    eventually!(env.connections_of(client.id()).is_empty());
    tap.forget();
    drop(guard);
    eventually!(env.keys().is_empty());
    assert!(tap.commands().is_empty(), "{:?}", tap.commands());
    Ok(())
}

async fn a_client_that_polls_for_replies_works_alike(env: Env<Redis>) -> Outcome {
    let lock = env.lock(|c| c.busy_poll(Duration::from_millis(10))).await;
    // Enough for the client to try both ways.
    for _ in 0..200 {
        passes_through(&lock).await?;
    }
    let guard = lock.acquire().await?;
    assert!(!is_free(&env.lock(usual).await).await?);
    Ok(guard.unlock().await?)
}

on_redis!(
    a_client_that_polls_for_replies_works_alike,
    a_lone_cycle_is_two_commands_and_no_subscription,
    after_a_restart_no_check_of_a_hold_meets_a_missing_script,
    a_zero_wait_is_one_attempt,
    waiters_do_not_poll_and_only_the_first_asks,
    local_waiters_are_handed_the_lock_with_no_command,
    fenced_and_fair_locks_are_handed_over_in_one_command_each,
    a_lease_that_was_handed_over_locally_lasts_its_own_term,
    a_loop_of_dropped_guards_does_not_starve_another_client,
    local_owners_stop_entering_a_lock_that_was_deleted,
    hand_overs_do_not_starve_a_client_that_only_polls,
    a_client_has_a_few_named_connections_until_it_stops,
    nothing_is_sent_after_shutdown,
);
