//! Taking from a count, and giving a plain semaphore's permits back.

use std::mem;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::sync::oneshot;

use super::slot::{Count, end_permit_holder, give_back};
use crate::backend::{Command, Kind};
use crate::engine::limits;
use crate::engine::meter::Timed;
use crate::engine::shutdown::EngineHandle;
use crate::engine::slot::{Sends, Slot};
use crate::engine::state::counter::CounterAction;
use crate::engine::state::waiter::AcquireRequest;
use crate::engine::synchronizer::Synchronizer;
use crate::engine::waiting::{Wait, in_time};
use crate::error::{Error, Result};
use crate::owner::{Caller, Owner};

pub(crate) type Counter = Synchronizer<Count>;

impl Counter {
    pub fn new(engine: &EngineHandle, kind: Kind, name: &str) -> Self {
        let (slot, engine) = (engine.counter_slot(kind, name), engine.clone());
        Self { slot, engine }
    }

    /// False if there were too few for all of `wait`. None can always be had.
    pub fn take(&self, permits: u32, wait: Duration) -> BoxFuture<'_, Result<bool>> {
        Box::pin(async move {
            self.check_open()?;
            let meter = &self.slot.table.meter;
            Ok(permits == 0 || (meter.wait(take(&self.slot, permits, wait)).await?).is_some())
        })
    }

    /// Adds to a plain semaphore. It is allowed during a shutdown's grace, as an unlock is.
    pub async fn give_back(&self, permits: u32) -> Result<()> {
        limits::check_object(&self.slot)?;
        let Some(rest) = self.slot.update(|state, step| {
            (state.release(step, permits)).inspect(|_| self.slot.count(Sends::Release))
        }) else {
            return Ok(());
        };
        let (caller, outcome) = oneshot::channel();
        give_back(&self.slot, rest, Some(caller));
        (outcome.await).unwrap_or_else(|_| Err(Error::closed(&self.slot)))
    }

    /// For a command that may lower a semaphore's count, after which a release must reach the backend.
    pub async fn reduce(&self, command: Command) -> Result<i64> {
        self.slot.peek(|state| state.end_run());
        let answer = self.number(command).await;
        self.slot.peek(|state| state.end_run());
        answer
    }

    /// Keeps count of permits that have been taken, so that a shutdown waits for them.
    pub fn hold_permits(&self, permits: u32) -> HeldPermits {
        self.slot.peek(|state| state.permit_holders += 1);
        HeldPermits {
            counter: self.clone(),
            permits,
            _timed: self.slot.table.meter.holds.begin(),
        }
    }
}

async fn take(slot: &Arc<Slot<Count>>, permits: u32, limit: Duration) -> Result<Option<()>> {
    let mut request = AcquireRequest::new(Caller::alone(Owner::new()), None, slot.now());
    request.permits = permits;
    let mut wait = Wait::new(slot, limit);
    let tries = pin!(async {
        loop {
            let (skipping, (sender, mut answered)) = (wait.begin_try().await, oneshot::channel());
            let waiter = wait.waiter(request.clone(), sender);
            let placement = slot.update(|state, step| {
                (!step.closing).then(|| state.queue.enter(step, waiter, skipping, false))
            });
            let placement = placement.ok_or_else(|| Error::closed(slot))?;
            if let Some(outcome) = wait.outcome(placement, &mut answered).await
                && !wait.must_queue(placement, &outcome)
            {
                match outcome?.map(|offered| offered.collect()) {
                    Some(false) => {}
                    collected => return Ok(collected.map(drop)),
                }
            }
        }
    });
    in_time(slot, limit, tries).await
}

/// Permits of a plain semaphore, which go back when this is dropped.
pub(crate) struct HeldPermits {
    counter: Counter,
    permits: u32,
    _timed: Timed,
}

impl HeldPermits {
    pub async fn give_back(mut self) -> Result<()> {
        match mem::take(&mut self.permits) {
            0 => Ok(()),
            permits => self.counter.give_back(permits).await,
        }
    }
}

impl Drop for HeldPermits {
    fn drop(&mut self) {
        if self.permits > 0 {
            self.counter.slot.update(|state, step| {
                let rest = state.release(step, self.permits);
                step.actions.extend(rest.map(CounterAction::Return));
            });
        }
        end_permit_holder(&self.counter.slot);
    }
}
