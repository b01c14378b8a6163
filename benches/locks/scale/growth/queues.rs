//! Very many waiters for one lock, which another client holds.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use ferrisson::{Client, Error, RLock};
use tokio::time::sleep;

use super::Figures;
use super::process::freeze_server;
use super::trial::{Tasks, Trial, finish, start, timed};
use crate::Result;
use crate::load::Lock;
use crate::results::millis;
use crate::scale::{LONG_LEASE, name};

/// Time for the waiters to reach the server.
const SETTLING: Duration = Duration::from_secs(2);

pub fn fair_lock(client: &Client) -> RLock {
    client.get_fair_lock(name(0))
}

pub fn write_lock(client: &Client) -> RLock {
    client.get_read_write_lock(name(0)).write_lock()
}

pub async fn serve_all(trial: Trial) -> Result<Figures> {
    let held = trial.rival.get_lock(name(0)).acquire().await?;
    let (waiters, queue_ms) = timed(start_waiters(trial.n, trial.client.get_lock(name(0)))).await?;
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
            match lock
                .try_lock_for(deadline.saturating_duration_since(Instant::now()))
                .await
            {
                Ok(true) => return Err("a waiter got a lock that was held".into()),
                // The waiters may swamp the server. That is a cost to report.
                Err(Error::Unavailable { .. }) => _ = errors.fetch_add(1, Relaxed),
                other => _ = other?,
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

/// The figure that matters is the peak of memory, which every case reports.
pub async fn outage(trial: Trial, lock_of: fn(&Client) -> RLock) -> Result<Figures> {
    let _held = lock_of(&trial.rival).acquire_with_lease(LONG_LEASE).await?;
    let mut waiters = start_waiters(trial.n, lock_of(&trial.client)).await?;
    let settling = SETTLING.min(trial.stay / 2);
    sleep(settling).await;
    freeze_server(trial.stay).await;
    sleep(settling).await;
    let gave_up = std::iter::from_fn(|| waiters.try_join_next()).count();
    waiters.detach_all();
    Ok(vec![("gave_up", gave_up as f64)])
}

/// Each unlocks as soon as it has the lock.
async fn start_waiters(count: usize, lock: RLock) -> Result<Tasks> {
    let wait = |_| {
        let lock = lock.clone();
        async move { lock.around(false, async {}).await }
    };
    start(count, wait).await
}
