//! A server that is up, but refuses some of what a lock needs.

use futures_util::future::join_all;

use crate::support::*;

fn as_app(config: Config) -> Config {
    config.username("app").password("secret")
}

fn permit_app(env: &Env<Redis>, but: &[&str]) {
    let everything = [
        "ACL", "SETUSER", "app", "on", ">secret", "~*", "&*", "+@all",
    ];
    env.run(&[&everything, but].concat());
}

async fn a_user_who_may_not_set_a_ttl_leaves_no_endless_key(env: Env<Redis>) -> Outcome {
    needs!(Acl);
    permit_app(&env, &["-pexpire"]);
    assert_fails!(soon(env.lock(as_app).await.acquire()).await, Config);
    eventually!(env.keys().is_empty());
    Ok(())
}

async fn a_command_denied_inside_a_batch_leaves_no_key_of_that_batch(env: Env<Redis>) -> Outcome {
    needs!(Acl);
    permit_app(&env, &["-pexpire"]);
    let (client, tap) = env.batching(as_app).await;
    let locks: Vec<RLock> = (0..30)
        .map(|n| client.get_lock(format!("lock {n}")))
        .collect();
    tap.delay(TICK);
    for result in soon(join_all(locks.iter().map(RLock::acquire))).await {
        assert_fails!(result, Config);
    }
    assert!(tap.largest_batch() > 2);
    eventually!(env.keys().is_empty());
    Ok(())
}

async fn a_refused_release_is_reported_and_does_not_jam_the_name(env: Env<Redis>) -> Outcome {
    needs!(Acl);
    permit_app(&env, &[]);
    let lock = env.lock(|c| brisk(as_app(c))).await;
    let guard = lock.acquire().await?;
    permit_app(&env, &["-@scripting"]);
    assert_fails!(soon(guard.unlock()).await, Config);
    permit_app(&env, &[]);
    passes_through(&lock).await
}

async fn a_user_without_channels_still_unlocks_and_is_woken(env: Env<Redis>) -> Outcome {
    needs!(Acl);
    permit_app(&env, &["resetchannels"]);
    let (a, b) = (env.lock(as_app).await, env.lock(as_app).await);
    let guard = a.acquire().await?;
    let next = waiter(&b).await;
    guard.unlock().await?;
    gets_in(next).await
}

async fn a_full_server_grants_nothing_but_still_releases(env: Env<Redis>) -> Outcome {
    let client = env.client(usual).await;
    let guard = client.get_lock(NAME).acquire().await?;
    env.run(&["CONFIG", "SET", "maxmemory", "1"]);
    let message = assert_fails!(client.get_lock("other").try_lock().await, Unavailable);
    assert!(message.contains("OOM"), "{message}");
    guard.extend(LONG * 2).await?;
    guard.unlock().await?;
    assert_eq!(env.keys(), [""; 0]);
    Ok(())
}

async fn a_proxys_own_error_is_an_unknown_outcome(env: Env<Redis>) -> Outcome {
    let (client, tap) = env.tapped(usual).await;
    tap.fail_next("take", "upstream failure");
    assert_fails!(client.get_lock(NAME).try_lock().await, Unavailable);
    eventually!(tap.count("release") == 1);
    Ok(())
}

/// The script adds the permits, and fails when it comes to note the request.
async fn a_script_that_fails_after_a_write_is_not_sent_again(_: Env<Redis>) -> Outcome {
    let server = RedisServer::start_with(&["--rename-command", "HSET", ""]);
    let semaphore = Client::connect(server.url()).await?.get_semaphore(NAME);
    assert_fails!(soon(semaphore.add_permits(1)).await, OutcomeUnknown);
    assert_eq!(semaphore.available_permits().await?, 1);
    Ok(())
}

async fn a_holder_learns_at_once_that_its_server_came_back_empty(env: Env<Redis>) -> Outcome {
    let lock = env.lock(usual).await;
    let renewed = lock.acquire().await?;
    let leased = env.client(usual).await.get_lock("leased");
    let leased = leased.acquire_with_lease(LONG).await?;
    env.server().restart();
    for guard in [renewed, leased] {
        assert_eq!(soon(guard.lost()).await, LossReason::Removed);
    }
    Ok(())
}

on_redis!(
    a_script_that_fails_after_a_write_is_not_sent_again,
    a_holder_learns_at_once_that_its_server_came_back_empty,
    a_proxys_own_error_is_an_unknown_outcome,
    a_user_who_may_not_set_a_ttl_leaves_no_endless_key,
    a_command_denied_inside_a_batch_leaves_no_key_of_that_batch,
    a_refused_release_is_reported_and_does_not_jam_the_name,
    a_user_without_channels_still_unlocks_and_is_woken,
    a_full_server_grants_nothing_but_still_releases,
);
