//! A holder's view of its hold.

use std::sync::Arc;

use tokio::time::{Instant, timeout};

use crate::engine::held::validity::Validity;
use crate::engine::slot::Slot;
use crate::engine::state::hold_state::{HoldState, Receipt};
use crate::error::{LossReason, Result};

#[derive(Clone)]
pub(crate) struct HoldRef {
    pub slot: Arc<Slot>,
    pub receipt: Arc<Receipt>,
}

impl HoldRef {
    pub fn new(slot: &Arc<Slot>, hold_state: &HoldState) -> Self {
        Self {
            slot: slot.clone(),
            receipt: hold_state.receipt.clone(),
        }
    }

    pub fn is_held(&self) -> bool {
        self.valid_until().is_some()
    }

    pub fn validity(&self) -> Option<Validity> {
        self.slot.valid_hold_state(|hold_state| {
            (hold_state.id() == self.receipt.id).then(|| Validity {
                remaining: hold_state.valid_until - self.slot.engine.background.now(),
                term: hold_state.renewal_state.latest_term,
            })
        })
    }

    pub async fn lost(&self) -> LossReason {
        loop {
            let noticed = self.receipt.loss_noticed.notified();
            let valid_until = self.valid_until();
            if valid_until.is_none() {
                self.slot.update(|_| ());
            }
            if let Some(reason) = self.receipt.loss.get() {
                return *reason;
            }
            // A timer of its own keeps the warning on time if the client's thread is behind.
            match valid_until {
                Some(end) => drop(timeout(end - self.slot.engine.background.now(), noticed).await),
                None => noticed.await,
            }
        }
    }

    fn valid_until(&self) -> Option<Instant> {
        self.slot.valid_hold_state(|hold_state| {
            (hold_state.id() == self.receipt.id).then_some(hold_state.valid_until)
        })
    }

    pub fn ensure_not_lost(&self) -> Result<()> {
        if !self.is_held() {
            self.slot.update(|_| ());
        }
        self.receipt
            .loss
            .get()
            .map_or(Ok(()), |reason| Err(self.slot.lost_error(*reason)))
    }
}
