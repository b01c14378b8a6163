//! Very many waiters for one lock, which another client holds.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use ferrisson::{Client, Error, RLock};
use tokio::time::sleep;

use super::Figures;
use super::process::freeze_server;
use super::trial::{Trial, expect_running, finish, start, timed};
use crate::Result;
use crate::load::Lock;
use crate::results::millis;
use crate::scale::{LONG_LEASE, name};

/// Time for the waiters to reach the server.
const SETTLING: Duration = Duration::from_secs(2);
const SHORT_WAIT: Duration = Duration::from_millis(500);

pub fn fair_lock(client: &Client) -> RLock {
    client.get_fair_lock(name(0))
}

pub fn write_lock(client: &Client) -> RLock {
    client.get_read_write_lock(name(0)).write_lock()
}

pub async fn serve_all(trial: Trial) -> Result<Figures> {
    let held = trial.rival.get_lock(name(0)).acquire().await?;
    let wait = |_| {
        let lock = trial.client.get_lock(name(0));
        async move { lock.around(false, async {}).await }
    };
    let (waiters, queue_ms) = timed(start(trial.n, wait)).await?;
    held.unlock().await?;
    let ((), serve_ms) = timed(finish(waiters)).await?;
    Ok(vec![("queue_ms", queue_ms), ("serve_ms", serve_ms)])
}

/// Times how late the last waiter returns, and then how long the places that they left keep the next one out.
pub async fn time_out_together(trial: Trial) -> Result<Figures> {
    let held = fair_lock(&trial.rival)
        .acquire_with_lease(LONG_LEASE)
        .await?;
    let (lock, errors) = (fair_lock(&trial.client), Arc::new(AtomicUsize::new(0)));
    let deadline = Instant::now() + SETTLING.min(trial.stay);
    let wait = |_| {
        let (lock, errors) = (lock.clone(), errors.clone());
        async move {
            let wait = deadline.saturating_duration_since(Instant::now());
            if !is_refused(lock.try_lock_for(wait).await)? {
                errors.fetch_add(1, Relaxed);
            }
            Ok(())
        }
    };
    finish(start(trial.n, wait).await?).await?;
    let late_ms = millis(deadline.elapsed());
    drop(held);
    let (_, next_grant_ms) = timed(lock.acquire()).await?;
    Ok(vec![
        ("late_ms", late_ms),
        ("next_grant_ms", next_grant_ms),
        ("unavailable", errors.load(Relaxed) as f64),
    ])
}

/// Half of the waiters stay. The others give up and ask again, and each time may leave a place to be given back.
/// The figure that matters is the peak of memory, which every case reports.
pub async fn outage(trial: Trial, lock_of: fn(&Client) -> RLock) -> Result<Figures> {
    let _held = lock_of(&trial.rival).acquire_with_lease(LONG_LEASE).await?;
    let (lock, calls) = (lock_of(&trial.client), Arc::new(AtomicUsize::new(0)));
    let ask = |task: usize| {
        let (lock, calls) = (lock.clone(), calls.clone());
        let wait = [Duration::MAX, SHORT_WAIT][task % 2];
        async move {
            loop {
                calls.fetch_add(1, Relaxed);
                is_refused(lock.try_lock_for(wait).await)?;
            }
        }
    };
    let waiters = start(trial.n, ask).await?;
    let settling = SETTLING.min(trial.stay / 2);
    sleep(settling).await;
    freeze_server(trial.stay).await;
    sleep(settling).await;
    expect_running(waiters)?;
    Ok(vec![("calls", calls.load(Relaxed) as f64)])
}

/// Of a call for a lock that is held. False if the server was away or swamped.
fn is_refused(outcome: ferrisson::Result<bool>) -> Result<bool> {
    match outcome {
        Ok(false) => Ok(true),
        Err(Error::Unavailable { .. }) => Ok(false),
        Ok(true) => Err("a waiter got a lock that was held".into()),
        Err(error) => Err(error.into()),
    }
}
