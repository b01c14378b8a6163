//! A lock or a permit, which protect a command alike.

use std::convert::Infallible;
use std::time::Duration;

use ferrisson::{Client, LockGuard, LossReason, PermitGuard, RPermitExpirableSemaphore, Validity};
use tokio::time::sleep;

use super::options::{Kind, Options};
use crate::failure::{Exit, Result};

/// How often a waiter makes sure that its semaphore exists.
const SEMAPHORE_CHECK: Duration = Duration::from_secs(5);

pub enum Guard {
    Lock(LockGuard),
    Permit(PermitGuard),
}

impl Guard {
    /// `None` if it stays busy until no time is `left`.
    pub async fn take(
        client: &Client,
        options: &Options<'_>,
        left: impl Fn() -> Duration,
    ) -> Result<Option<Self>> {
        let name = options.name;
        let lock = match options.kind {
            Kind::Ordinary => client.get_lock(name),
            Kind::Fenced => client.get_fenced_lock(name),
            Kind::Fair => client.get_fair_lock(name),
            Kind::Read => client.get_read_write_lock(name).read_lock(),
            Kind::Write => client.get_read_write_lock(name).write_lock(),
            Kind::Permit { total, resizes } => {
                let semaphore = client.get_permit_expirable_semaphore(name);
                agree_on_size(&semaphore, total, resizes).await?;
                return tokio::select! {
                    permit = take_permit(&semaphore, left(), options.lease) => Ok(permit?.map(Self::Permit)),
                    never = keep_in_existence(&semaphore, total) => match never {},
                };
            }
        };
        let guard = match options.lease {
            Some(lease) => lock.try_acquire_with_lease(left(), lease).await,
            None => lock.try_acquire(left()).await,
        };
        Ok(guard?.map(Self::Lock))
    }

    pub fn validity(&self) -> Option<Validity> {
        match self {
            Self::Lock(lock) => lock.validity(),
            Self::Permit(permit) => permit.validity(),
        }
    }

    pub fn is_held(&self) -> bool {
        self.validity().is_some()
    }

    pub fn token(&self) -> Option<u64> {
        match self {
            Self::Lock(lock) => lock.token(),
            Self::Permit(_) => None,
        }
    }

    pub async fn lost(&self) -> LossReason {
        match self {
            Self::Lock(lock) => lock.lost().await,
            Self::Permit(permit) => permit.lost().await,
        }
    }

    /// Has the server keep the hold for `time` at least, even if this process is killed.
    pub async fn secure_for(&self, time: Duration) -> ferrisson::Result<()> {
        if time <= self.validity().map_or(Duration::ZERO, |it| it.remaining) {
            return Ok(());
        }
        match self {
            Self::Lock(lock) => lock.extend(time).await,
            Self::Permit(permit) => permit.extend(time).await,
        }
    }

    pub async fn release_after(self, delay: Duration) -> ferrisson::Result<()> {
        match self {
            Self::Lock(lock) => lock.release_after(delay).await,
            Self::Permit(permit) => permit.release_after(delay).await,
        }
    }
}

/// To follow either of two numbers in silence would break the limit that the other caller relies on.
async fn agree_on_size(
    semaphore: &RPermitExpirableSemaphore,
    total: u32,
    resizes: bool,
) -> Result<()> {
    if semaphore.try_set_permits(total).await? {
        return Ok(());
    }
    match semaphore.get_permits().await? {
        stored if stored == i64::from(total) => Ok(()),
        _ if resizes => Ok(semaphore.set_permits(total).await?),
        stored => Err(Exit::Config.because(format!(
            "semaphore {:?} has {stored} permits, not {total}: give --permits {stored}, or add --resize",
            semaphore.name()
        ))),
    }
}

async fn take_permit(
    semaphore: &RPermitExpirableSemaphore,
    wait: Duration,
    lease: Option<Duration>,
) -> ferrisson::Result<Option<PermitGuard>> {
    match lease {
        Some(lease) => semaphore.try_acquire_guard_with_lease(1, wait, lease).await,
        None => semaphore.try_acquire_guard(1, wait).await,
    }
}

/// A server that restarts empty has no permits, and a waiter would wait for ever.
async fn keep_in_existence(semaphore: &RPermitExpirableSemaphore, total: u32) -> Infallible {
    loop {
        sleep(SEMAPHORE_CHECK).await;
        // The wait itself reports an outage.
        let _ = semaphore.try_set_permits(total).await;
    }
}
