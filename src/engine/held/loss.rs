//! Telling holders whether they still hold, and that they do no longer.

use std::sync::Arc;

use tokio::time::timeout;

use super::validity::Validity;
use crate::backend::HoldId;
use crate::engine::lock_slot::{HoldRef, LockSlot};
use crate::engine::meter;
use crate::error::{LossReason, Result};

/// How many lost holds a client remembers. Leases that are never unlocked would pile up otherwise.
const REMEMBERED: usize = 1024;

impl HoldRef {
    pub fn is_held(&self) -> bool {
        (self.slot.valid_hold(|hold| Some(hold.has(&self.receipt)))) == Some(true)
    }

    pub fn validity(&self) -> Option<Validity> {
        self.slot.valid_hold(|hold| {
            hold.has(&self.receipt).then(|| Validity {
                remaining: hold.valid_until - self.slot.now(),
                term: hold.renewal.latest_term,
            })
        })
    }

    pub async fn lost(&self) -> LossReason {
        loop {
            let noticed = self.signals().loss_noticed.notified();
            let validity = self.validity();
            if validity.is_none() {
                self.slot.update(|_, _| ());
            }
            match (self.receipt.loss.get(), validity) {
                (Some(reason), _) => return *reason,
                // A timer of its own keeps the warning on time if the client's thread is behind.
                (None, Some(validity)) => drop(timeout(validity.remaining, noticed).await),
                (None, None) => noticed.await,
            }
        }
    }

    pub fn ensure_not_lost(&self) -> Result<()> {
        if !self.is_held() {
            self.slot.update(|_, _| ());
        }
        (self.receipt.loss.get()).map_or(Ok(()), |reason| Err(self.slot.lost_error(*reason)))
    }
}

pub(crate) fn announce(HoldRef { slot, receipt }: &HoldRef, reason: LossReason, expected: bool) {
    // Whoever makes the signals after this looks at the slot next, and finds the loss there.
    if let Some(signals) = receipt.attached.get() {
        signals.loss_noticed.notify_waiters();
    }
    if expected {
        tracing::debug!(lock = &*slot.name, "lease ended");
    } else {
        tracing::warn!(lock = &*slot.name, %reason, "lock lost");
        meter::lost(slot.kind().noun(), reason);
    }
}

/// Keeps the slot for as long as it remembers this lost hold, and makes room by forgetting the client's oldest.
pub(crate) fn update_index(slot: &Arc<LockSlot>, id: HoldId) {
    let oldest = slot.peek(|state| {
        let (mut index, slot) = (slot.context().lost_holds.lock(), slot.clone());
        if state.lost_holds().has(id) {
            index.insert(
                id,
                Box::new(move || slot.peek(|it| it.lost_holds().forget(id))),
            );
        } else {
            index.remove(&id);
        }
        let mut others = index.keys().copied().filter(|&other| other != id);
        let oldest = others.next().filter(|_| index.len() > REMEMBERED)?;
        index.remove(&oldest)
    });
    if let Some(forget) = oldest {
        forget();
    }
}
