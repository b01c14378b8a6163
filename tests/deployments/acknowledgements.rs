//! Waiting for replicas after a grant or a renewal.

use super::replica::Replica;
use crate::support::*;

fn hasty(config: Config) -> Config {
    config.replica_timeout(BRIEF)
}

fn patient(config: Config) -> Config {
    config.replica_timeout(LONG / 2)
}

async fn a_grant_is_on_the_replica_when_the_call_returns(env: Env<Redis>) -> Outcome {
    let replica = Replica::of(&env).await;
    let lock = env.lock(usual).await;
    replica.link.delay(GLANCE);
    let first = lock.acquire().await?;
    assert!(replica.has(NAME));

    let next = waiter(&lock).await;
    drop(first);
    let handed_over = soon(next).await??;
    let (field, _) = env.owner_of(NAME);
    assert!(replica.server.insist::<bool>(&["HEXISTS", NAME, &field]));
    Ok(handed_over.unlock().await?)
}

async fn a_grant_that_is_not_acknowledged_is_undone(env: Env<Redis>) -> Outcome {
    let mut replica = Replica::of(&env).await;
    let (a, b) = (env.lock(hasty).await, env.lock(usual).await);
    replica.server.freeze();
    let message = assert_fails!(soon(a.try_lock()).await, NotReplicated);
    assert!(message.contains(NAME), "{message}");
    assert_fails!(a.unlock().await, NotHeld);
    eventually!(env.keys().is_empty());
    replica.server.thaw();
    passes_through(&b).await
}

async fn a_hand_over_that_is_not_acknowledged_is_undone(env: Env<Redis>) -> Outcome {
    let mut replica = Replica::of(&env).await;
    let lock = env.lock(hasty).await;
    let guard = lock.acquire().await?;
    let mut next = Box::pin(lock.try_acquire(LEASE));
    assert!(stays_pending(&mut next).await);
    replica.server.freeze();
    let (unlocked, next) = soon(async { tokio::join!(guard.unlock(), next) }).await;
    unlocked?;
    assert_fails!(next, NotReplicated);
    eventually!(env.keys().is_empty());
    Ok(())
}

async fn a_call_that_may_wait_rides_out_a_stalled_replica(env: Env<Redis>) -> Outcome {
    let mut replica = Replica::of(&env).await;
    let lock = env.lock(hasty).await;
    replica.server.freeze();
    let mut next = waiter(&lock).await;
    assert!(timeout(BRIEF * 3, &mut next).await.is_err());
    replica.server.thaw();
    gets_in(next).await
}

async fn the_count_is_a_setting(env: Env<Redis>) -> Outcome {
    let needing = |count| env.lock(move |c| c.replica_acknowledgements(count));
    assert_fails!(needing(1).await.try_lock().await, NotReplicated);
    let mut one = Replica::of(&env).await;
    assert_fails!(needing(2).await.try_lock().await, NotReplicated);
    let _another = Replica::of(&env).await;
    passes_through(&needing(2).await).await?;
    one.server.freeze();
    passes_through(&needing(1).await).await
}

async fn with_a_count_a_renewal_that_is_not_acknowledged_does_not_count(
    env: Env<Redis>,
) -> Outcome {
    let replica = Replica::of(&env).await;
    let lock = env.lock(|c| brisk(c).replica_acknowledgements(1)).await;
    let guard = lock.acquire().await?;
    replica.link.black_hole();
    assert_eq!(soon(guard.lost()).await, LossReason::Unconfirmed);
    Ok(())
}

async fn without_the_check_a_grant_waits_and_never_fails(env: Env<Redis>) -> Outcome {
    let replica = Replica::of(&env).await;
    let lock = env.lock(|c| c.check_lock_synced_replicas(false)).await;
    replica.link.delay(GLANCE);
    let guard = lock.acquire().await?;
    assert!(replica.has(NAME));
    guard.unlock().await?;
    replica.link.black_hole();
    assert!(lock.try_lock().await?);
    Ok(lock.unlock().await?)
}

async fn a_busy_server_is_not_taken_to_have_no_replicas(env: Env<Redis>) -> Outcome {
    let replica = Replica::of(&env).await;
    let tap = Tap::start(&[env.server().address()]);
    let config = hasty(Config::new(format!("redis://{}", tap.addresses()[0])));
    replica.link.black_hole();
    // The driver's greeting has an `INFO` too.
    for commands in [&["WAIT"][..], &["INFO", "INFO"]] {
        for command in commands {
            tap.fail_next(command, "BUSY Redis is busy running a script");
        }
        let client = match Client::with_config(config.clone()).await {
            Err(_) => Client::with_config(config.clone()).await?,
            Ok(client) => client,
        };
        assert_fails!(client.get_lock(commands[0]).try_lock().await, NotReplicated);
        client.shutdown().await;
    }
    Ok(())
}

async fn nothing_waits_without_a_replica_or_with_a_count_of_zero(env: Env<Redis>) -> Outcome {
    passes_through(&env.lock(usual).await).await?;
    assert_eq!(env.server().calls("wait"), 0);
    let mut replica = Replica::of(&env).await;
    replica.server.freeze();
    passes_through(&env.lock(|c| c.replica_acknowledgements(0)).await).await?;
    assert_eq!(env.server().calls("wait"), 0);
    Ok(())
}

async fn a_replica_that_comes_or_goes_is_noticed(env: Env<Redis>) -> Outcome {
    let lock = env.lock(hasty).await;
    passes_through(&lock).await?;
    let replica = Replica::of(&env).await;
    eventually!({
        passes_through(&lock).await?;
        env.server().calls("wait") > 0
    });
    drop(replica);
    passes_through(&lock).await
}

async fn a_server_that_has_replicas_but_refuses_wait_still_grants(env: Env<Redis>) -> Outcome {
    needs!(Acl);
    let _replica = Replica::of(&env).await;
    env.run(&["ACL", "SETUSER", "default", "-wait"]);
    passes_through(&env.lock(usual).await).await?;
    let strict = env.lock(|c| c.replica_acknowledgements(1)).await;
    let refusal = soon(strict.try_lock()).await.unwrap_err().to_string();
    assert!(refusal.to_lowercase().contains("wait"), "{refusal}");
    Ok(())
}

async fn one_wait_serves_many_grants(env: Env<Redis>) -> Outcome {
    const GRANTS: u64 = 500;
    let replica = Replica::of(&env).await;
    let client = env.client(patient).await;
    replica.link.black_hole();
    let take = |n: u64| {
        let lock = client.get_lock(n.to_string());
        tokio::spawn(async move { lock.acquire().await })
    };
    let takers: Vec<_> = (0..GRANTS).map(take).collect();
    eventually!(env.keys().len() as u64 == GRANTS);
    replica.link.heal();
    let mut guards = Vec::new();
    for taker in takers {
        guards.push(soon(taker).await??);
    }
    let waits = env.server().calls("wait");
    // Each new connection also tries the command out.
    assert!((1..=6).contains(&waits), "{waits} WAITs");
    Ok(())
}

async fn a_wait_holds_up_no_other_command(env: Env<Redis>) -> Outcome {
    let replica = Replica::of(&env).await;
    let client = env.client(patient).await;
    let held = client.get_lock("held").acquire().await?;
    replica.link.black_hole();
    let stuck = waiter(&client.get_lock(NAME)).await;
    eventually!(env.server().says(&["INFO", "clients"], "blocked_clients:1"));

    assert!(soon(client.get_lock("held").is_locked()).await?);
    assert!(!soon(client.get_lock("held").try_lock()).await?);
    drop(held);
    let behind = waiter(&client.get_lock("second")).await;
    eventually!(env.keys() == [NAME, "second"]);
    assert!(!stuck.is_finished() && !behind.is_finished());
    replica.link.heal();
    gets_in(stuck).await?;
    gets_in(behind).await
}

async fn a_stalled_replica_costs_no_holder_its_lock(env: Env<Redis>) -> Outcome {
    events::record();
    let mut replica = Replica::of(&env).await;
    // The replica is given longer than the whole lease.
    let lock = env.lock(|c| brisk(c).replica_timeout(WATCHDOG * 2)).await;
    let guard = lock.acquire().await?;
    replica.server.freeze();
    outlast(WATCHDOG * 2).await;
    let server = env.server().address();
    eventually!(events::warnings_about(server, "renewal was not replicated") > 0);
    assert!(guard.is_held());
    Ok(soon(guard.unlock()).await?)
}

on_redis!(
    a_grant_is_on_the_replica_when_the_call_returns,
    a_grant_that_is_not_acknowledged_is_undone,
    a_hand_over_that_is_not_acknowledged_is_undone,
    a_call_that_may_wait_rides_out_a_stalled_replica,
    the_count_is_a_setting,
    with_a_count_a_renewal_that_is_not_acknowledged_does_not_count,
    without_the_check_a_grant_waits_and_never_fails,
    a_busy_server_is_not_taken_to_have_no_replicas,
    nothing_waits_without_a_replica_or_with_a_count_of_zero,
    a_replica_that_comes_or_goes_is_noticed,
    a_server_that_has_replicas_but_refuses_wait_still_grants,
    one_wait_serves_many_grants,
    a_wait_holds_up_no_other_command,
    a_stalled_replica_costs_no_holder_its_lock,
);
