//! Requests for many permits, alone and beside requests for one.

use std::time::Duration;

use ferrisson::{Client, RPermitExpirableSemaphore, RSemaphore};
use tokio::time::sleep;

use super::Figures;
use super::trial::{Trial, finish, longest_wait, start, timed};
use crate::Result;
use crate::scale::name;

const PERMITS: u32 = 8;
/// Long enough that the holds overlap, so that all permits are never free by chance.
const HOLD: Duration = Duration::from_millis(1);
/// Time for a waiter to be refused by the server.
const SETTLING: Duration = Duration::from_millis(50);

pub enum Kind {
    Plain,
    Expirable,
}

#[derive(Clone)]
enum Semaphore {
    Plain(RSemaphore),
    Expirable(RPermitExpirableSemaphore),
}

impl Semaphore {
    async fn create(client: &Client, kind: Kind) -> Result<Self> {
        Ok(match kind {
            Kind::Plain => {
                let semaphore = client.get_semaphore(name(0));
                semaphore.try_set_permits(PERMITS).await?;
                Self::Plain(semaphore)
            }
            Kind::Expirable => {
                let semaphore = client.get_permit_expirable_semaphore(name(0));
                semaphore.try_set_permits(PERMITS).await?;
                Self::Expirable(semaphore)
            }
        })
    }

    /// Returns the guard.
    async fn acquire(&self, permits: u32) -> Result<Box<dyn Send>> {
        Ok(match self {
            Self::Plain(semaphore) => Box::new(semaphore.acquire_guard(permits).await?),
            Self::Expirable(semaphore) => Box::new(semaphore.acquire_guard(permits).await?),
        })
    }

    async fn take_and_return(self, permits: u32) -> Result<()> {
        self.acquire(permits).await.map(drop)
    }
}

/// The guard stays long enough to be renewed, which shows in the CPU time.
pub async fn one_guard(trial: Trial) -> Result<Figures> {
    let semaphore = trial.client.get_permit_expirable_semaphore(name(0));
    let permits = trial.n.try_into()?;
    semaphore.try_set_permits(permits).await?;
    let (guard, acquire_ms) = timed(semaphore.acquire_guard(permits)).await?;
    sleep(trial.stay).await;
    let ((), release_ms) = timed(guard.release()).await?;
    Ok(vec![("acquire_ms", acquire_ms), ("release_ms", release_ms)])
}

pub async fn big_among_small(trial: Trial, kind: Kind) -> Result<Figures> {
    let semaphore = Semaphore::create(&trial.client, kind).await?;
    let saturate = |_| {
        let semaphore = semaphore.clone();
        async move {
            loop {
                let _guard = semaphore.acquire(1).await?;
                sleep(HOLD).await;
            }
        }
    };
    let small = start(trial.n, saturate).await?;
    let wait = longest_wait(small, async || semaphore.acquire(PERMITS).await).await?;
    Ok(vec![("longest_wait_ms", wait)])
}

pub async fn small_behind_big(trial: Trial, kind: Kind) -> Result<Figures> {
    let semaphore = Semaphore::create(&trial.client, kind).await?;
    let mut big = start(1, |_| semaphore.clone().take_and_return(PERMITS + 1)).await?;
    sleep(SETTLING).await;
    let small =
        async { finish(start(trial.n, |_| semaphore.clone().take_and_return(1)).await?).await };
    let ((), serve_ms) = timed(small).await?;
    match big.try_join_next() {
        None => Ok(vec![("serve_ms", serve_ms)]),
        Some(outcome) => Err(format!("the big waiter stopped waiting: {outcome:?}").into()),
    }
}
