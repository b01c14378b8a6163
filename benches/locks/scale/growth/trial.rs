//! What a case is given, and the steps that several cases take.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ferrisson::Client;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use crate::Result;
use crate::results::millis;

/// How often a waiter that might starve asks. One grant could be luck.
const GRANTS: usize = 5;
/// Lets the others fill the queue again.
const BETWEEN_GRANTS: Duration = Duration::from_millis(10);

pub type Tasks = JoinSet<Result<()>>;

#[derive(Clone)]
pub struct Trial {
    pub client: Client,
    /// Of the same server.
    pub rival: Client,
    pub n: usize,
    /// How long an outage or a long hold lasts.
    pub stay: Duration,
}

/// Returns once each task has been polled, so that a waiter has joined its client's queue.
pub async fn start<F>(count: usize, task: impl Fn(usize) -> F) -> Result<Tasks>
where
    F: Future<Output = Result<()>> + Send + 'static,
{
    let (mut tasks, polled) = (Tasks::new(), Arc::new(Semaphore::new(0)));
    for number in 0..count {
        let (task, polled) = (task(number), polled.clone());
        tasks.spawn(async move { tokio::join!(biased; task, async { polled.add_permits(1) }).0 });
    }
    polled.acquire_many(count.try_into()?).await?.forget();
    Ok(tasks)
}

/// Waits for all the tasks, or fails with the first that does.
pub async fn finish(mut tasks: Tasks) -> Result<()> {
    while let Some(outcome) = tasks.join_next().await {
        outcome??;
    }
    Ok(())
}

/// In milliseconds.
pub async fn timed<T, E>(
    work: impl Future<Output = std::result::Result<T, E>>,
) -> std::result::Result<(T, f64), E> {
    let began = Instant::now();
    Ok((work.await?, millis(began.elapsed())))
}

/// The longest wait for a guard, in milliseconds, while `others` run without end.
pub async fn longest_wait<G>(others: Tasks, acquire: impl AsyncFn() -> Result<G>) -> Result<f64> {
    let mut longest = 0.0;
    for _ in 0..GRANTS {
        tokio::time::sleep(BETWEEN_GRANTS).await;
        longest = timed(acquire()).await?.1.max(longest);
    }
    // A grant proves nothing if the others have given up.
    expect_running(others)?;
    Ok(longest)
}

/// For tasks that end only if they fail. They are left to run, since to cancel them has a cost of its own.
pub fn expect_running(mut tasks: Tasks) -> Result<()> {
    let ended = tasks.try_join_next();
    tasks.detach_all();
    ended.unwrap_or(Ok(Ok(())))?
}
