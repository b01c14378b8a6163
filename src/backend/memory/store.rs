//! The tables of one embedded store.

use std::collections::{BTreeMap, HashMap};
use std::mem;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::data::{Keyspace, TopicListener};
use super::expiry::Deadlines;
use super::leases::Leases;
use super::queues::Queues;
use super::rate_limiter::Limiter;
use crate::backend::{HoldId, Listener, Reply, Watch, on_drop};
use crate::failure::Failure;
use crate::listeners::Listeners;
use crate::runtime::BackgroundRuntime;

#[derive(Default)]
pub(super) struct Store {
    records: Mutex<Records>,
    /// Notified by each request of a data object.
    pub data_changed: Notify,
}

#[derive(Default)]
pub(super) struct Records {
    pub unavailable: bool,
    /// The holds that exclude all others.
    pub locks: Leases,
    pub readers: Leases,
    pub permits: Leases,
    /// The permits that attempts took of a semaphore, while those may be undone.
    pub takings: HashMap<HoldId, i64>,
    pub queues: Queues,
    pub tokens: HashMap<String, u64>,
    /// A latch's count, or a semaphore's permits. Expirable permits count while they are in use too.
    pub counts: HashMap<String, i64>,
    pub limiters: HashMap<String, Limiter>,
    /// Of counts and limiters.
    pub deadlines: Deadlines,
    pub keyspace: Keyspace,
    pub topics: Listeners<TopicListener>,
    pub patterns: Listeners<TopicListener>,
    pub listeners: Listeners<Weak<dyn Listener>>,
    /// Woken once the store is unlocked, since they call back into it.
    to_wake: Vec<Weak<dyn Listener>>,
}

impl Store {
    /// Like a server, a named store outlives its clients, and so do its leases and counters.
    pub fn shared(name: &str) -> Arc<Self> {
        static STORES: Mutex<BTreeMap<String, Arc<Store>>> = Mutex::new(BTreeMap::new());
        STORES.lock().entry(name.to_owned()).or_default().clone()
    }

    /// Runs one atomic operation on the records that have not expired.
    pub fn with<T>(&self, operation: impl FnOnce(&mut Records, Instant) -> T) -> T {
        let mut records = self.records.lock();
        let now = Instant::now();
        records.sweep(now);
        let value = operation(&mut records, now);
        let to_wake = mem::take(&mut records.to_wake);
        drop(records);
        to_wake
            .iter()
            .filter_map(Weak::upgrade)
            .for_each(Listener::wake);
        value
    }
}

/// What one client sends its requests to a store through.
#[derive(Clone)]
pub(super) struct StoreClient {
    pub store: Arc<Store>,
    pub client_id: Arc<str>,
    pub background: BackgroundRuntime,
}

impl StoreClient {
    pub fn request<'a, T>(
        &'a self,
        operation: impl FnOnce(&mut Records, Instant) -> T + Send + 'a,
    ) -> Reply<'a, T> {
        self.try_request(|records, now| Ok(operation(records, now)))
    }

    pub fn try_request<'a, T>(
        &'a self,
        operation: impl FnOnce(&mut Records, Instant) -> Result<T, Failure> + Send + 'a,
    ) -> Reply<'a, T> {
        Box::pin(async move {
            self.store.with(|records, now| {
                if records.unavailable {
                    return Err(Failure::transient("the memory store was made unavailable"));
                }
                operation(records, now)
            })
        })
    }

    pub fn watch(&self, name: &str, listener: Weak<dyn Listener>) -> Watch {
        let serial = self
            .store
            .records
            .lock()
            .listeners
            .add(name, listener.clone());
        self.background.spawn(async move {
            if let Some(listener) = listener.upgrade() {
                listener.wake();
            }
        });
        self.until_dropped(name, move |records, name| {
            records.listeners.remove(name, serial);
        })
    }

    /// Runs `end` when the result is dropped, also in an outage.
    pub fn until_dropped(
        &self,
        name: &str,
        end: impl Fn(&mut Records, &str) + Send + 'static,
    ) -> Watch {
        let (store, name) = (self.store.clone(), name.to_owned());
        on_drop(move || store.with(|records, _| end(records, &name)))
    }
}

impl Records {
    fn sweep(&mut self, now: Instant) {
        self.locks.sweep(now);
        self.readers.sweep(now);
        self.permits.sweep(now);
        self.keyspace.sweep(now);
        while let Some(name) = self.deadlines.due(now) {
            self.remove_synchronizer(&name);
        }
    }

    pub fn remove_synchronizer(&mut self, name: &str) {
        self.deadlines.set(name, None);
        self.permits.remove_all(name);
        self.counts.remove(name);
        self.limiters.remove(name);
        self.wake(name);
    }

    /// Returns how many listen.
    pub fn wake(&mut self, name: &str) -> usize {
        let listeners = self.listeners.of(name);
        let count = listeners.len();
        self.to_wake.extend(listeners);
        count
    }

    pub fn wake_all(&mut self) {
        self.to_wake.extend(self.listeners.all());
    }
}
