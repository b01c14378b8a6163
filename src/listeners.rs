//! Who listens to which topic.

use std::collections::HashMap;
use std::sync::Arc;

use crate::failure::Failure;

/// Is called with each message and each change of state of one subscription.
pub(crate) type Callback = Arc<dyn Fn(Signal<'_>) + Send + Sync>;

#[derive(Clone, Copy)]
pub(crate) enum Signal<'a> {
    /// From now on, messages arrive.
    Confirmed,
    /// Has its channel and its content.
    Message(&'a str, &'a [u8]),
    /// Messages may have been missed.
    Gap(&'a Failure),
}

pub(crate) struct Listeners<L> {
    /// No entry is empty.
    by_topic: HashMap<String, Vec<(u64, L)>>,
    next_serial: u64,
}

impl<L> Default for Listeners<L> {
    fn default() -> Self {
        Self {
            by_topic: HashMap::new(),
            next_serial: 0,
        }
    }
}

impl<L: Clone> Listeners<L> {
    /// Returns the serial number that removes the listener again.
    pub fn add(&mut self, topic: &str, listener: L) -> u64 {
        self.next_serial += 1;
        let listeners = self.by_topic.entry(topic.to_owned()).or_default();
        listeners.push((self.next_serial, listener));
        self.next_serial
    }

    pub fn remove(&mut self, topic: &str, serial: u64) {
        if let Some(listeners) = self.by_topic.get_mut(topic) {
            listeners.retain(|entry| entry.0 != serial);
            if listeners.is_empty() {
                self.by_topic.remove(topic);
            }
        }
    }

    pub fn topics(&self) -> impl ExactSizeIterator<Item = &String> {
        self.by_topic.keys()
    }

    pub fn has(&self, topic: &str) -> bool {
        self.by_topic.contains_key(topic)
    }

    /// Copies, so that they can be called once the table is unlocked.
    pub fn of(&self, topic: &str) -> Vec<L> {
        let listeners = self.by_topic.get(topic).into_iter().flatten();
        listeners.map(|entry| entry.1.clone()).collect()
    }

    pub fn all(&self) -> Vec<L> {
        self.by_topic
            .values()
            .flatten()
            .map(|entry| entry.1.clone())
            .collect()
    }
}
