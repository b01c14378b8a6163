//! One random use of a lock, or of one side of a read/write lock.

use std::time::Duration;

use fastrand::Rng;
use ferrisson::{Owner, RLock, Result};

use super::places::Place;
use super::witness::Witness;
use crate::board::Tally;
use crate::history::Mode;
use crate::pace::{LEASE, millis};

pub struct Call<'a> {
    pub place: Place,
    pub witness: &'a Witness,
    pub wait: Duration,
    pub lease: Option<Duration>,
    pub work: Duration,
    pub rng: Rng,
}

impl Call<'_> {
    /// False if the lock stayed busy.
    pub async fn on_lock(mut self, lock: &RLock, named: &RLock) -> Result<bool> {
        match self.rng.u32(..8) {
            0 | 1 => self.block(lock).await,
            2 => {
                self.lease = None;
                Owner::scope(self.plain(lock, None)).await
            }
            // The short lease must not shorten the hold.
            3 => self.plain(named, Some(LEASE / 10)).await,
            _ => self.guard(lock).await,
        }
    }

    async fn guard(mut self, lock: &RLock) -> Result<bool> {
        let guard = match self.lease {
            Some(lease) => lock.try_acquire_with_lease(self.wait, lease).await?,
            None => lock.try_acquire(self.wait).await?,
        };
        let Some(guard) = guard else { return Ok(false) };
        let is_held = || guard.is_held();
        let stay = self
            .witness
            .enter(self.place.clone(), guard.token(), is_held);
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

    /// Its members have tokens of their own, so it uses no register.
    pub async fn on_multi_lock(self, lock: &RLock, other: Place) -> Result<bool> {
        let Some(guard) = lock.try_acquire(self.wait).await? else {
            return Ok(false);
        };
        let stays = [self.place, other].map(|it| self.witness.enter(it, None, || guard.is_held()));
        stays[0].work(self.work).await;
        stays[1].look();
        guard.unlock().await.map(|()| true)
    }

    async fn block(mut self, lock: &RLock) -> Result<bool> {
        let nested = self.rng.bool();
        let body = async {
            let Some(hold) = lock.current_hold() else {
                return Ok(());
            };
            let is_held = || hold.is_held();
            let stay = self
                .witness
                .enter(self.place.clone(), hold.token(), is_held);
            if nested {
                lock.with_lock(stay.work(self.work)).await?;
                self.witness.board.add(Tally::Reentries);
                stay.look();
            } else {
                stay.work(self.work).await;
            }
            Ok(())
        };
        let done = lock.try_with_lock(self.wait, self.lease, body).await?;
        Ok(done.transpose()?.is_some())
    }

    /// After an error, its caller releases what is left.
    async fn plain(mut self, lock: &RLock, inner_lease: Option<Duration>) -> Result<bool> {
        let granted = self.try_lock(lock, self.lease).await?;
        let Some(hold) = lock.current_hold() else {
            return Ok(granted);
        };
        let is_held = || hold.is_held();
        let mut stay = self
            .witness
            .enter(self.place.clone(), hold.token(), is_held);
        // After a lease has ended, a second call would be a new hold.
        if self.lease.is_none() && self.rng.bool() {
            if !self.try_lock(lock, inner_lease).await? {
                let journal = &self.witness.journal;
                journal.wrong(format!("{lock:?} was busy for its holder"));
            }
            self.witness.board.add(Tally::Reentries);
            stay.token = hold.token();
            lock.unlock().await?;
        }
        stay.work(self.work).await;
        lock.unlock().await?;
        Ok(true)
    }

    /// The read hold is seen from before the write hold's release, so a writer that got in between would meet it.
    pub async fn downgrade(self, write: &RLock, read: &RLock) -> Result<bool> {
        let granted = write.try_lock_for(self.wait).await?;
        let Some(hold) = write.current_hold() else {
            return Ok(granted);
        };
        let writing = self
            .witness
            .enter(self.place.clone(), None, || hold.is_held());
        writing.work(self.work / 2).await;
        let granted = read.try_lock_for(self.wait).await?;
        if writing.look() && !granted {
            self.witness
                .journal
                .wrong(format!("{read:?} was busy for its writer"));
        }
        let Some(hold) = read.current_hold() else {
            return Ok(granted);
        };
        let place = Place {
            mode: Mode::Read,
            ..self.place
        };
        let reading = self.witness.enter(place, None, || hold.is_held());
        write.unlock().await?;
        reading.work(self.work / 2).await;
        read.unlock().await?;
        Ok(true)
    }

    async fn try_lock(&self, lock: &RLock, lease: Option<Duration>) -> Result<bool> {
        match lease {
            Some(lease) => lock.try_lock_with_lease(self.wait, lease).await,
            None => lock.try_lock_for(self.wait).await,
        }
    }
}
