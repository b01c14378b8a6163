//! The `tracing` events of waits, failed renewals, failed releases and losses.

use tracing::Level;

use crate::support::events::{count, traced};
use crate::support::*;

async fn a_wait_is_logged_and_nothing_healthy_warns(env: Env<Redis>) -> Outcome {
    let lock = traced(&*env.client(usual).await, "wait");
    passes_through(&lock).await?;
    assert_eq!(count(&lock, Level::DEBUG, "waiting for the lock"), 0);
    let guard = traced(&*env.client(usual).await, "wait").acquire().await?;
    let next = waiter(&lock).await;
    eventually!(count(&lock, Level::DEBUG, "waiting for the lock") > 0);
    drop(guard);
    gets_in(next).await?;
    assert_eq!(count(&lock, Level::WARN, ""), 0);
    Ok(())
}

async fn a_failed_renewal_and_the_loss_are_warnings(env: Env<Redis>) -> Outcome {
    let (client, proxy) = env.proxied(brisk).await;
    let lock = traced(&client, "loss");
    let guard = lock.acquire().await?;
    proxy.refuse();
    soon(guard.lost()).await;
    proxy.heal();
    assert!(count(&lock, Level::WARN, "renewal failed") > 0);
    assert_lost!(guard.unlock().await, Unconfirmed);
    eventually!(count(&lock, Level::WARN, "lock lost") == 1);
    Ok(())
}

async fn a_failed_background_release_is_a_warning(env: Env<Redis>) -> Outcome {
    let (client, proxy) = env.proxied(impatient).await;
    let lock = traced(&client, "release");
    let guard = lock.acquire().await?;
    proxy.refuse();
    drop(guard);
    eventually!(count(&lock, Level::WARN, "release failed") > 0);
    proxy.heal();
    Ok(())
}

on_redis!(
    a_wait_is_logged_and_nothing_healthy_warns,
    a_failed_renewal_and_the_loss_are_warnings,
    a_failed_background_release_is_a_warning,
);
