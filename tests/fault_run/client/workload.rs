//! One task's endless round of random calls.

use std::ops::Range;
use std::sync::Arc;

use std::time::Duration;

use fastrand::Rng;
use ferrisson::{Client, Error, Owner, RLock, Result};
use tokio::time::{sleep, timeout};

use super::witness::{Witness, name_of};
use crate::board::Tally;
use crate::pace::{LEASE, millis, percent};
use crate::support::cancel_after;

/// Tasks of each client that use the same locks in the same way.
#[derive(Clone)]
pub struct Crew {
    pub tasks: usize,
    pub locks: Range<usize>,
    /// Its holds need renewals, and make sure that every fault meets a holder and a waiter.
    pub slow: bool,
}

#[rustfmt::skip]
pub fn crews(crowd: usize) -> [Crew; 4] {
    [
        Crew { tasks: 3, locks: 0..SLOW_LOCKS, slow: true },
        Crew { tasks: 4, locks: SLOW_LOCKS..6, slow: false },
        Crew { tasks: 12, locks: 6..32, slow: false },
        Crew { tasks: crowd, locks: 32..32 + 8 * crowd, slow: false },
    ]
}

pub const SLOW_LOCKS: usize = 4;
/// A quick task saves its pauses up, and makes about this many calls in a row.
const BURST: u32 = 4;

/// Every fourth lock has no tokens, since that takes other paths.
pub fn lock_of(client: &Client, number: usize, fences: bool) -> RLock {
    if fences && number % 4 != 3 {
        client.get_fenced_lock(name_of(number))
    } else {
        client.get_lock(name_of(number))
    }
}

pub struct Worker {
    pub client: Client,
    pub fences: bool,
    pub witness: Arc<Witness>,
    pub crew: Crew,
    pub pause: Duration,
    pub rng: Rng,
}

impl Worker {
    pub async fn run(mut self) {
        let Witness { journal, board, .. } = &*self.witness;
        while !self.witness.calm.initialized() {
            let number = self.rng.usize(self.crew.locks.clone());
            let lock = lock_of(&self.client, number, self.fences);
            let named = lock.owned_by(Owner::new());
            let call =
                Call::draw(&mut self.rng, &self.crew, lock, number, &self.witness).run(&named);
            let outcome = match self.rng.u32(..100) {
                0..4 => cancel_after(self.rng.usize(1..10), call).await,
                4..8 => timeout(millis(&mut self.rng, 0..=20), call).await.ok(),
                _ => Some(call.await),
            };
            // Java's `finally`. Without it the client would remember that this owner lost a hold.
            for _level in 0..2 {
                let _ = named.unlock().await;
            }
            let failed = matches!(outcome, Some(Err(_)));
            match outcome {
                Some(Ok(true)) => {}
                Some(Ok(false)) => board.add(Tally::Busy),
                None => board.add(Tally::Cancelled),
                Some(Err(Error::Lost { .. })) => board.add(Tally::Lost),
                Some(Err(Error::Unavailable { .. } | Error::NotReplicated { .. })) => {
                    board.add(Tally::Unavailable)
                }
                Some(Err(error)) => journal.wrong(format!("an unexpected error: {error:?}")),
            }
            if failed || self.crew.slow {
                sleep(millis(&mut self.rng, 0..=50)).await;
            }
            if !self.crew.slow && self.rng.u32(..BURST) == 0 {
                let rest = self.pause.mul_f64(2.0 * self.rng.f64()) * BURST;
                let _ = timeout(rest, self.witness.calm.wait()).await;
            }
        }
    }
}

struct Call<'a> {
    lock: RLock,
    number: usize,
    witness: &'a Witness,
    wait: Duration,
    lease: Option<Duration>,
    work: Duration,
    rng: Rng,
}

impl<'a> Call<'a> {
    fn draw(rng: &mut Rng, crew: &Crew, lock: RLock, number: usize, witness: &'a Witness) -> Self {
        let (span, work) = if crew.slow {
            (LEASE, LEASE.mul_f64(1.5 * rng.f64().powi(2)))
        } else if percent(rng, 5) {
            (LEASE / 10, millis(rng, 1..=5))
        } else {
            (LEASE / 10, Duration::ZERO)
        };
        let wait = match rng.u32(..100) {
            0..25 => Duration::ZERO,
            25..27 => Duration::MAX,
            _ => span.mul_f64(rng.f64()),
        };
        Self {
            lock,
            number,
            witness,
            wait,
            lease: percent(rng, 25).then(|| span.mul_f64(0.2 + 0.8 * rng.f64())),
            work,
            rng: rng.fork(),
        }
    }

    /// False if the lock stayed busy.
    async fn run(mut self, named: &RLock) -> Result<bool> {
        match self.rng.u32(..8) {
            0 | 1 => self.block().await,
            2 => {
                self.lease = None;
                Owner::scope(self.plain(None)).await
            }
            3 => {
                self.lock = named.clone();
                // The short lease must not shorten the hold.
                self.plain(Some(LEASE / 10)).await
            }
            _ => self.guard().await,
        }
    }

    async fn guard(mut self) -> Result<bool> {
        let guard = match self.lease {
            Some(lease) => self.lock.try_acquire_with_lease(self.wait, lease).await?,
            None => self.lock.try_acquire(self.wait).await?,
        };
        let Some(guard) = guard else { return Ok(false) };
        let is_held = || guard.is_held();
        let stay = self.witness.enter(self.number, guard.token(), is_held);
        if let Some(lease) = self.lease
            && self.rng.bool()
        {
            guard.extend(lease).await?;
        }
        stay.work(self.work).await;
        match self.rng.u32(..100) {
            0..20 => drop(guard),
            20..22 => guard.release_after(millis(&mut self.rng, 1..=20)).await?,
            _ => guard.unlock().await?,
        }
        Ok(true)
    }

    async fn block(mut self) -> Result<bool> {
        let nested = self.rng.bool();
        let body = async {
            let Some(hold) = self.lock.current_hold() else {
                return Ok(());
            };
            let is_held = || hold.is_held();
            let stay = self.witness.enter(self.number, hold.token(), is_held);
            if nested {
                self.lock.with_lock(stay.work(self.work)).await?;
                self.witness.board.add(Tally::Reentries);
                stay.look();
            } else {
                stay.work(self.work).await;
            }
            Ok(())
        };
        let done = self.lock.try_with_lock(self.wait, self.lease, body).await?;
        Ok(done.transpose()?.is_some())
    }

    /// After an error, its caller releases what is left.
    async fn plain(mut self, inner_lease: Option<Duration>) -> Result<bool> {
        let granted = self.try_lock(self.lease).await?;
        let Some(hold) = self.lock.current_hold() else {
            return Ok(granted);
        };
        let is_held = || hold.is_held();
        let mut stay = self.witness.enter(self.number, hold.token(), is_held);
        // After a lease has ended, a second call would be a new hold.
        if self.lease.is_none() && self.rng.bool() {
            if !self.try_lock(inner_lease).await? {
                let journal = &self.witness.journal;
                journal.wrong(format!("{:?} was busy for its holder", self.lock));
            }
            self.witness.board.add(Tally::Reentries);
            stay.token = hold.token();
            self.lock.unlock().await?;
        }
        stay.work(self.work).await;
        self.lock.unlock().await?;
        Ok(true)
    }

    async fn try_lock(&self, lease: Option<Duration>) -> Result<bool> {
        match lease {
            Some(lease) => self.lock.try_lock_with_lease(self.wait, lease).await,
            None => self.lock.try_lock_for(self.wait).await,
        }
    }
}
