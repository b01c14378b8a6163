//! One random use of a semaphore.
//!
//! One that is busy may be new, or a restart may have lost it, so it is offered its permits.

use std::time::Duration;

use ferrisson::{RPermitExpirableSemaphore, RSemaphore, Result};

use super::calls::Call;
use super::places::PERMITS;
use crate::history::now;
use crate::pace::{LEASE, percent};

impl Call<'_> {
    pub async fn on_permits(
        self,
        semaphore: &RPermitExpirableSemaphore,
        permits: u32,
    ) -> Result<bool> {
        let granted = match self.lease {
            Some(lease) => self.leased(semaphore, permits, lease).await?,
            None => self.renewed(semaphore, permits).await?,
        };
        if !granted {
            semaphore.try_set_permits(PERMITS).await?;
        }
        Ok(granted)
    }

    async fn renewed(
        mut self,
        semaphore: &RPermitExpirableSemaphore,
        permits: u32,
    ) -> Result<bool> {
        let Some(guard) = semaphore.try_acquire_guard(permits, self.wait).await? else {
            return Ok(false);
        };
        let stay = self.witness.enter(self.place, None, || guard.is_held());
        stay.work(self.work).await;
        if percent(&mut self.rng, 80) {
            guard.release().await?;
        }
        Ok(true)
    }

    /// An id cannot be asked whether it is held, so its holder counts the lease from before its call. A
    /// ZooKeeper session, with which the permit ends too, is good for half of `LEASE` at least.
    async fn leased(
        mut self,
        semaphore: &RPermitExpirableSemaphore,
        permits: u32,
        lease: Duration,
    ) -> Result<bool> {
        let valid_until = now() + lease.min(LEASE / 2).mul_f64(0.9);
        let Some(ids) = semaphore
            .try_acquire_many(permits, self.wait, lease)
            .await?
        else {
            return Ok(false);
        };
        let stay = self.witness.enter(self.place, None, || now() < valid_until);
        stay.work(self.work).await;
        if percent(&mut self.rng, 80) {
            for id in ids {
                semaphore.try_release(&id).await?;
            }
        }
        Ok(true)
    }

    /// A plain permit has no lease: it is held until it is given back, through any fault.
    pub async fn on_semaphore(mut self, semaphore: &RSemaphore, permits: u32) -> Result<bool> {
        // Lost permits never return, so no wait may be endless.
        let wait = self.wait.min(LEASE);
        let Some(guard) = semaphore.try_acquire_guard(permits, wait).await? else {
            semaphore.try_set_permits(PERMITS).await?;
            return Ok(false);
        };
        let stay = self.witness.enter(self.place, None, || true);
        stay.work(self.work).await;
        if percent(&mut self.rng, 80) {
            guard.release().await?;
        }
        Ok(true)
    }
}
