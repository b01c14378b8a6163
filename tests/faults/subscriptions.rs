//! Wake-ups around a subscription that is late, broken or refused.

use crate::support::*;

async fn a_release_before_the_subscription_is_not_missed(env: Env<Redis>) -> Outcome {
    let (client, tap) = env.tapped(usual).await;
    let guard = env.lock(usual).await.acquire().await?;
    let subscription = tap.on_next("SUBSCRIBE", Fault::HoldRequest);
    let next = waiter(&client.get_lock(NAME)).await;
    subscription.sprung().await;
    guard.unlock().await?;
    subscription.release();
    gets_in(next).await
}

async fn a_release_that_overtakes_a_refusal_is_not_missed(env: Env<Redis>) -> Outcome {
    let (client, tap) = env.tapped(usual).await;
    let guard = env.lock(usual).await.acquire().await?;
    let subscription = tap.on_next("SUBSCRIBE", Fault::HoldRequest);
    let next = waiter(&client.get_lock(NAME)).await;
    subscription.sprung().await;
    let refusal = tap.on_next("take", Fault::HoldReply);
    subscription.release();
    refusal.answered().await;
    guard.unlock().await?;
    // Time for the message to get ahead.
    sleep(GLANCE).await;
    refusal.release();
    gets_in(next).await
}

async fn every_subscription_comes_back_after_its_connection_is_killed(env: Env<Redis>) -> Outcome {
    let (a, b) = (env.client(usual).await, env.client(usual).await);
    let mut pairs = Vec::new();
    for name in ["x", "y", "z"] {
        let guard = a.get_lock(name).acquire().await?;
        pairs.push((guard, waiter(&b.get_lock(name)).await));
    }
    for _ in 0..2 {
        eventually!(env.channels().len() == 3);
        assert_eq!(env.query::<u32>(&["CLIENT", "KILL", "TYPE", "pubsub"]), 1);
    }
    eventually!(env.channels().len() == 3);
    for (guard, next) in pairs {
        guard.unlock().await?;
        gets_in(next).await?;
    }
    Ok(())
}

async fn a_release_between_two_subscriptions_is_not_missed(env: Env<Redis>) -> Outcome {
    let (client, tap) = env.tapped(usual).await;
    let guard = env.lock(usual).await.acquire().await?;
    let next = waiter(&client.get_lock(NAME)).await;
    eventually!(env.channels().len() == 1);
    let again = tap.on_next("SUBSCRIBE", Fault::HoldRequest);
    env.run(&["CLIENT", "KILL", "TYPE", "pubsub"]);
    again.sprung().await;
    guard.unlock().await?;
    again.release();
    gets_in(next).await
}

async fn a_subscription_that_hangs_does_not_stretch_a_wait(env: Env<Redis>) -> Outcome {
    let (client, tap) = env.tapped(|c| c.response_timeout(LONG)).await;
    let guard = env.lock(usual).await.acquire().await?;
    let subscription = tap.on_next("SUBSCRIBE", Fault::HoldRequest);
    let lock = client.get_lock(NAME);
    assert!(!timeout(BRIEF + SLACK, lock.try_lock_for(BRIEF)).await??);
    subscription.release();
    Ok(guard.unlock().await?)
}

async fn a_burst_of_releases_wakes_every_waiter(env: Env<Redis>) -> Outcome {
    let (a, b) = (env.client(usual).await, env.client(usual).await);
    let (mut guards, mut waiters) = (Vec::new(), Vec::new());
    for n in 0..500 {
        guards.push(a.get_lock(n.to_string()).acquire().await?);
        let lock = b.get_lock(n.to_string());
        waiters.push(tokio::spawn(async move { lock.acquire().await }));
    }
    eventually!(env.channels().len() == guards.len());
    drop(guards);
    for waiter in waiters {
        drop(soon(waiter).await??);
    }
    Ok(())
}

async fn a_server_that_restarts_empty_ends_the_hold_and_the_wait(env: Env<Redis>) -> Outcome {
    let (a, b) = env.rivals().await;
    let guard = a.acquire().await?;
    let next = waiter(&b).await;
    env.server().restart();
    gets_in(next).await?;
    assert_lost!(guard.extend(LONG * 2).await, Removed);
    Ok(())
}

on_redis!(
    a_release_before_the_subscription_is_not_missed,
    a_release_that_overtakes_a_refusal_is_not_missed,
    every_subscription_comes_back_after_its_connection_is_killed,
    a_release_between_two_subscriptions_is_not_missed,
    a_subscription_that_hangs_does_not_stretch_a_wait,
    a_burst_of_releases_wakes_every_waiter,
    a_server_that_restarts_empty_ends_the_hold_and_the_wait,
);
