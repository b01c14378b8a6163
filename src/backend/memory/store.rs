//! The tables of one embedded store.

use std::collections::{BTreeMap, HashMap};
use std::mem;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::backend::{Claim, HoldId, Listener};
use crate::listeners::Listeners;

#[derive(Default)]
pub(super) struct Store(Mutex<Records>);

#[derive(Default)]
pub(super) struct Records {
    pub unavailable: bool,
    locks: HashMap<Arc<str>, Record>,
    by_expiry: BTreeMap<(Instant, HoldId), Arc<str>>,
    tokens: HashMap<String, u64>,
    listeners: Listeners<Weak<dyn Listener>>,
    /// Rung once the store is unlocked, since they call back into it.
    to_ring: Vec<Weak<dyn Listener>>,
}

pub(super) struct Record {
    pub id: HoldId,
    pub holder: Weak<dyn Listener>,
    expiry: Instant,
}

impl Store {
    /// Like a server, a named store outlives its clients, and so do its leases and fencing counters.
    pub fn shared(name: &str) -> Arc<Self> {
        static STORES: Mutex<BTreeMap<String, Arc<Store>>> = Mutex::new(BTreeMap::new());
        STORES.lock().entry(name.to_owned()).or_default().clone()
    }

    /// Runs one atomic operation on the records that have not expired.
    pub fn with<T>(&self, operation: impl FnOnce(&mut Records, Instant) -> T) -> T {
        let mut records = self.0.lock();
        let now = Instant::now();
        records.sweep(now);
        let value = operation(&mut records, now);
        let to_ring = mem::take(&mut records.to_ring);
        drop(records);
        to_ring
            .iter()
            .filter_map(Weak::upgrade)
            .for_each(Listener::ring);
        value
    }

    pub fn watch(self: &Arc<Self>, name: &str, listener: Weak<dyn Listener>) -> StoreWatch {
        StoreWatch {
            serial: self.0.lock().listeners.add(name, listener),
            store: self.clone(),
            name: name.to_owned(),
        }
    }
}

pub(super) struct StoreWatch {
    store: Arc<Store>,
    name: String,
    serial: u64,
}

impl Drop for StoreWatch {
    fn drop(&mut self) {
        self.store
            .0
            .lock()
            .listeners
            .remove(&self.name, self.serial);
    }
}

impl Records {
    fn sweep(&mut self, now: Instant) {
        while let Some(first) = self.by_expiry.first_entry()
            && first.key().0 <= now
        {
            self.locks.remove(&first.remove());
        }
    }

    pub fn expiry(&self, name: &str) -> Option<Instant> {
        self.locks.get(name).map(|record| record.expiry)
    }

    pub fn expiry_of(&self, name: &str, id: HoldId) -> Option<Instant> {
        self.locks
            .get(name)
            .filter(|record| record.id == id)
            .map(|record| record.expiry)
    }

    pub fn insert(&mut self, name: &str, claim: &Claim, expiry: Instant) {
        self.remove(name);
        let (id, holder) = (claim.id, claim.holder.clone());
        self.put(name, Record { id, holder, expiry });
    }

    pub fn prolong(&mut self, name: &str, expiry: Instant) {
        if let Some(mut record) = self.remove(name) {
            record.expiry = record.expiry.max(expiry);
            self.put(name, record);
        }
    }

    fn put(&mut self, name: &str, record: Record) {
        let name = Arc::<str>::from(name);
        self.by_expiry
            .insert((record.expiry, record.id), name.clone());
        self.locks.insert(name, record);
    }

    pub fn remove(&mut self, name: &str) -> Option<Record> {
        let record = self.locks.remove(name)?;
        self.by_expiry.remove(&(record.expiry, record.id));
        Some(record)
    }

    pub fn next_token(&mut self, name: &str) -> u64 {
        let token = self.tokens.entry(name.to_owned()).or_default();
        *token += 1;
        *token
    }

    pub fn raise_token(&mut self, name: &str, floor: u64) {
        let token = self.tokens.entry(name.to_owned()).or_default();
        *token = floor.max(*token);
    }

    /// Returns how many listen.
    pub fn ring(&mut self, name: &str) -> usize {
        let listeners = self.listeners.of(name);
        let count = listeners.len();
        self.to_ring.extend(listeners);
        count
    }

    pub fn ring_all(&mut self) {
        self.to_ring.extend(self.listeners.all());
    }
}
