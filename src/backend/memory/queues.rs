//! Who waits for a fair lock or a read/write lock, in order.

use std::collections::{HashMap, VecDeque};

use crate::backend::{HoldId, Kind};

/// No entry is empty.
#[derive(Default)]
pub(super) struct Queues(HashMap<String, VecDeque<(HoldId, Kind)>>);

impl Queues {
    pub fn join(&mut self, name: &str, place: HoldId, kind: Kind) {
        let queue = self.0.entry(name.to_owned()).or_default();
        queue.push_back((place, kind));
    }

    /// False if it was not there.
    pub fn leave(&mut self, name: &str, place: HoldId) -> bool {
        let Some(queue) = self.0.get_mut(name) else {
            return false;
        };
        let index = queue.iter().position(|entry| entry.0 == place);
        let left = index.and_then(|index| queue.remove(index)).is_some();
        if queue.is_empty() {
            self.0.remove(name);
        }
        left
    }

    /// What each waiter waits for.
    pub fn kinds(&self, name: &str) -> impl Iterator<Item = Kind> {
        self.0.get(name).into_iter().flatten().map(|entry| entry.1)
    }

    /// Whether someone has to go first. A claim with no place comes last, and one whose grant came too
    /// late has had its turn already.
    pub fn is_behind(&self, name: &str, place: Option<HoldId>, kind: Kind) -> bool {
        let queue = self.0.get(name).into_iter().flatten();
        let position = place.map_or(Some(usize::MAX), |place| {
            queue.clone().position(|entry| entry.0 == place)
        });
        let mut ahead = queue.take(position.unwrap_or(0));
        match kind {
            Kind::Read => ahead.any(|entry| entry.1 != Kind::Read),
            Kind::Write => place.is_some() && ahead.next().is_some(),
            Kind::Fair => ahead.next().is_some(),
            _ => false,
        }
    }

    /// For the end of a write hold.
    pub fn admit_readers(&mut self, name: &str) {
        if let Some(queue) = self.0.get_mut(name) {
            let entries = queue.make_contiguous();
            entries.sort_by_key(|entry| entry.1 != Kind::Read);
        }
    }
}
