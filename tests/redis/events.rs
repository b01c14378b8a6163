//! The `tracing` events of waits, failed renewals, failed releases and losses.

use std::fmt::Debug;
use std::sync::Once;

use parking_lot::Mutex;
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::support::*;

/// The subscriber is global, since the client has a thread of its own. Tests are told apart by their lock's name.
const PREFIX: &str = "traced ";
static SEEN: Mutex<Vec<(String, Level, String)>> = Mutex::new(Vec::new());

struct Recorder;

impl<S: Subscriber> Layer<S> for Recorder {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let (mut lock, mut message) = (String::new(), String::new());
        event.record(&mut |field: &Field, value: &dyn Debug| match field.name() {
            "lock" => lock = format!("{value:?}").trim_matches('"').to_owned(),
            "message" => message = format!("{value:?}"),
            _ => {}
        });
        if lock.starts_with(PREFIX) {
            SEEN.lock().push((lock, *event.metadata().level(), message));
        }
    }
}

fn traced(client: &Client, name: &str) -> RLock {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        let subscriber = tracing_subscriber::registry().with(Recorder);
        tracing::subscriber::set_global_default(subscriber).unwrap();
    });
    client.get_lock(format!("{PREFIX}{name}"))
}

fn count(lock: &RLock, level: Level, text: &str) -> usize {
    let seen = SEEN.lock();
    let of_lock = seen.iter().filter(|event| event.0 == lock.name());
    of_lock
        .filter(|event| event.1 == level && event.2.contains(text))
        .count()
}

async fn a_wait_is_logged_and_nothing_healthy_warns(env: Env<Redis>) -> Outcome {
    let lock = traced(&env.client(usual).await, "wait");
    passes_through(&lock).await?;
    assert_eq!(count(&lock, Level::DEBUG, "waiting for the lock"), 0);
    let guard = traced(&env.client(usual).await, "wait").acquire().await?;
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
