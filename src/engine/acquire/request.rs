//! What a caller asks for.

use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::time::Instant;

use crate::backend::{Claim, HoldId};
use crate::engine::scope::Caller;
use crate::engine::slot::Slot;

#[derive(Clone)]
pub(crate) struct Request {
    pub caller: Caller,
    pub lease: Option<Duration>,
    pub fenced: bool,
    pub plain: bool,
    pub reentrant: bool,
    pub permits: u32,
    pub began: Instant,
    /// Names it once it is in the queue.
    pub place: Option<HoldId>,
    /// For a reader, the write hold that its owner has.
    pub under: Option<HoldId>,
}

impl Request {
    pub fn new(slot: &Slot, caller: Caller, lease: Option<Duration>) -> Self {
        Self {
            caller,
            lease,
            fenced: false,
            plain: false,
            reentrant: true,
            permits: 1,
            began: slot.engine.background.now(),
            place: None,
            under: None,
        }
    }

    pub fn claim(&self, slot: &Arc<Slot>, now: Instant) -> Claim {
        let holder: Weak<Slot> = Arc::downgrade(slot);
        Claim {
            id: HoldId::next(),
            ttl: self
                .lease
                .unwrap_or_else(|| slot.engine.watchdog_term(Duration::ZERO)),
            fenced: self.fenced,
            holder,
            place: self.place,
            waited: now - self.began,
            permits: self.permits,
            under: self.under,
            timeout: slot.engine.timing.response_timeout,
        }
    }
}
