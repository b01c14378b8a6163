//! The calls on a semaphore whose permits expire. Each grant is a hold, in a child of its slot.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use smallvec::smallvec;

use super::acquire::call::acquire;
use super::held::renewal::extend;
use super::limits::checked_lease;
use super::lock_slot::{LevelHandle, Live, LockSlot};
use super::release::call::{Levels, ReleaseOutcome};
use super::release::job::note_release;
use super::shutdown::EngineHandle;
use super::slot::ChildKey;
use super::state::lock::LockState;
use super::state::lock_action::ReleaseMode;
use super::state::step::Via;
use super::state::waiter::AcquireRequest;
use super::synchronizer::Synchronizer;
use crate::backend::{Command, Kind, PermitId, Queue};
use crate::config::SHORTEST;
use crate::error::{Error, LossReason, Result};
use crate::owner::{Caller, Owner};

pub(crate) type Permits = Synchronizer<LockState<Live>>;

impl Permits {
    pub fn new(engine: &EngineHandle, name: &str) -> Self {
        let (slot, engine) = (engine.lock_slot(Kind::Permits, name), engine.clone());
        Self { slot, engine }
    }

    /// `None` if there were too few for all of `wait`.
    pub fn take(
        &self,
        permits: u32,
        wait: Duration,
        lease: Option<Duration>,
    ) -> BoxFuture<'_, Result<Option<Taken>>> {
        Box::pin(async move {
            let mut request =
                AcquireRequest::new(Caller::alone(Owner::new()), lease, self.slot.now());
            request.permits = permits;
            let level = self
                .slot
                .table
                .meter
                .wait(acquire(&self.slot, request, wait))
                .await?;
            Ok(level.map(|level| Taken {
                level,
                count: permits,
                semaphore: self.clone(),
            }))
        })
    }

    /// The slot in which the watchdog keeps this permit, if it does.
    fn slot_of(&self, permit: PermitId) -> Option<Arc<LockSlot>> {
        self.slot.child(ChildKey::Permits(permit.hold()?))
    }

    /// Releases a permit that the watchdog keeps, and says whether it was still held. `None` for any other.
    pub async fn release_kept(&self, permit: PermitId) -> Option<Result<bool>> {
        let slot = self.slot_of(permit)?;
        let (releaser, outcome) = ReleaseOutcome::new(&slot, ReleaseMode::Patient);
        if slot
            .update(|state, step| state.release_where(step, releaser, |_| true))
            .is_some()
        {
            return None;
        }
        Some(match outcome.wait().await {
            Err(Error::Lost { .. }) => Ok(false),
            outcome => outcome.map(|()| true),
        })
    }

    /// Releases a permit that this client does not keep, and says whether it was in use.
    pub async fn give_back(&self, permit: PermitId) -> Result<bool> {
        let answer = self.send(Command::GiveBack(permit))?;
        note_release(&self.slot, Via::Caller, 1);
        Ok(answer.await? == [1])
    }

    /// Releases all of some different permits or none, and says whether it did.
    pub async fn give_back_all(&self, permits: Arc<[PermitId]>) -> Result<bool> {
        let sent = permits.clone();
        let answer = self.send_with(false, move |object, key, request| {
            object.give_back_all(key, sent.clone(), request)
        })?;
        note_release(&self.slot, Via::Caller, permits.len() as u32);
        let released = answer.await? == [1];
        if released {
            permits.iter().for_each(|permit| self.stop_keeping(*permit));
        }
        Ok(released)
    }

    /// Leaves a permit to the backend, and keeps no record of it.
    pub fn stop_keeping(&self, permit: PermitId) {
        if let Some(slot) = self.slot_of(permit) {
            slot.update(|state, step| step.changed = state.hold.take().is_some());
        }
    }
}

/// A grant of permits, which is undone when this is dropped.
pub(crate) struct Taken {
    // Dropped first, so that a client that stops with it still sends its release.
    pub level: LevelHandle,
    count: u32,
    semaphore: Permits,
}

impl Taken {
    pub fn permit(&self, index: u32) -> PermitId {
        PermitId::of(self.level.hold.receipt.id, index)
    }

    pub async fn extend(&self, lease: Duration) -> Result<()> {
        let hold = &self.level.hold;
        let written = extend(hold, checked_lease(&hold.slot, lease)?).await;
        hold.ensure_not_lost().and(written)
    }

    /// Leaves the permits to the backend, with a lease of `delay`.
    pub async fn release_after(self, delay: Duration) -> Result<()> {
        if delay < SHORTEST || !self.level.hold.is_held() {
            return self.release().await;
        }
        let semaphore = &self.semaphore;
        let delay = checked_lease(&semaphore.slot, delay)?;
        semaphore.stop_keeping(self.permit(0));
        let leases = (0..self.count).map(|index| Command::SetLease(self.permit(index), delay));
        let answers: Result<Vec<_>> = leases.map(|lease| semaphore.send(lease)).collect();
        self.level.detach();
        for answer in answers? {
            if answer.await? != [1] {
                return Err(semaphore.slot.lost_error(LossReason::Removed));
            }
        }
        // Such a backend keeps its entries only as long as their client's session.
        if semaphore.slot.table.rules.abilities.queue == Queue::Reserved {
            let problem = "on ZooKeeper its permits stay in use for the delay only if this client runs that long";
            return Err(Error::unsupported(&semaphore.slot, problem));
        }
        Ok(())
    }

    pub async fn release(self) -> Result<()> {
        Levels(smallvec![self.level])
            .release(ReleaseMode::Patient)
            .await
    }
}
