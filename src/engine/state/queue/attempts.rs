//! The attempts that one queue has under way, and whether another is worth sending.
//!
//! A lock's queue has one at a time. That of a semaphore or a limiter has as many as may succeed, so that they share
//! a round trip: one for each wake-up, and beyond that a number that doubles for as long as none is refused.

use smallvec::SmallVec;

use crate::backend::HoldId;
use crate::engine::state::waiter::WaiterId;

const MOST_AT_ONCE: u16 = 128;

#[derive(Default)]
pub(super) struct Attempts {
    under_way: SmallVec<[Sent; 1]>,
    /// Those that no attempt has followed yet.
    wake_ups: u16,
    /// How many are still to come for releases that an attempt has followed already.
    expected: u16,
    /// How many more attempts the latest grants justify.
    probes: u16,
    /// The fewest permits that have been refused since the last wake-up. A lock counts as one permit.
    refused: Option<u32>,
}

#[derive(Clone, Copy)]
pub(super) struct Sent {
    id: HoldId,
    pub waiter_id: WaiterId,
    /// Whether no wake-up caused it.
    is_probe: bool,
    /// Whether a wake-up has come since, so that a refusal proves nothing.
    is_outdated: bool,
}

impl Attempts {
    pub fn is_empty(&self) -> bool {
        self.under_way.is_empty()
    }

    pub fn is_for(&self, waiter_id: WaiterId) -> bool {
        self.under_way
            .iter()
            .any(|sent| sent.waiter_id == waiter_id)
    }

    /// An attempt can succeed only if it is for fewer permits than this.
    pub fn hopeless_from(&self) -> u64 {
        self.refused.map_or(u64::MAX, u64::from)
    }

    pub fn has_room(&self, in_batches: bool) -> bool {
        let is_justified = in_batches && self.wake_ups + self.probes > 0;
        self.is_empty() || is_justified && self.under_way.len() < MOST_AT_ONCE.into()
    }

    pub fn wake(&mut self) {
        match self.expected.checked_sub(1) {
            Some(fewer) => self.expected = fewer,
            None => self.wake_ups = MOST_AT_ONCE.min(self.wake_ups + 1),
        }
        // An expected one may be another client's, so it too calls for one more attempt in the end.
        self.forget_refusals();
        (self.under_way.iter_mut()).for_each(|sent| sent.is_outdated = true);
    }

    /// Takes a release that this client has just sent for its wake-up.
    pub fn wake_ahead(&mut self) {
        self.expected = MOST_AT_ONCE.min(self.expected + 1);
        self.wake_ups = MOST_AT_ONCE.min(self.wake_ups + 1);
        self.forget_refusals();
    }

    /// Says whether there were any.
    pub fn take_wake_ups(&mut self) -> bool {
        self.expected = 0;
        std::mem::take(&mut self.wake_ups) > 0
    }

    pub fn forget_refusals(&mut self) {
        self.refused = None;
    }

    pub fn begin(&mut self, id: HoldId, waiter_id: WaiterId, in_batches: bool) {
        self.under_way.push(Sent {
            id,
            waiter_id,
            is_probe: self.wake_ups == 0,
            is_outdated: false,
        });
        match self.wake_ups {
            _ if !in_batches => (self.wake_ups, self.refused) = (0, None),
            0 => self.probes = self.probes.saturating_sub(1),
            _ => self.wake_ups -= 1,
        }
    }

    pub fn end(&mut self, id: HoldId) -> Option<Sent> {
        let index = self.under_way.iter().position(|sent| sent.id == id)?;
        Some(self.under_way.remove(index))
    }

    pub fn granted(&mut self, sent: Sent) {
        if sent.is_probe {
            self.probes = MOST_AT_ONCE.min(self.probes + 2);
        }
    }

    /// With no `permits`, the attempt has failed, and any other would too.
    pub fn refused(&mut self, sent: Sent, permits: u32) {
        self.probes = 0;
        if !sent.is_outdated {
            self.wake_ups = 0;
            self.refused = Some(self.refused.map_or(permits, |it| it.min(permits)));
        }
    }

    /// Lets the attempt for one waiter stand for another.
    pub fn reassign(&mut self, from: WaiterId, to: WaiterId) {
        if let Some(sent) = self
            .under_way
            .iter_mut()
            .find(|sent| sent.waiter_id == from)
        {
            sent.waiter_id = to;
        }
    }
}
