//! Values that are shared by key, for as long as anyone has them.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

pub(super) struct Registry<K, T>(Mutex<HashMap<K, Weak<T>>>);

impl<K, T> Default for Registry<K, T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, T> Registry<K, T> {
    pub fn get_or_make(&self, key: K, make: impl FnOnce() -> Arc<T>) -> Arc<T> {
        let mut values = self.0.lock();
        if let Some(value) = values.get(&key).and_then(Weak::upgrade) {
            return value;
        }
        // The room that this makes pays for the next sweep.
        if values.len() == values.capacity() {
            values.retain(|_, it| it.strong_count() > 0);
            let live = values.len();
            values.reserve(live);
        }
        let value = make();
        values.insert(key, Arc::downgrade(&value));
        value
    }

    pub fn all(&self) -> Vec<Arc<T>> {
        self.0.lock().values().filter_map(Weak::upgrade).collect()
    }

    pub fn remove(&self, key: &K) -> Option<Arc<T>> {
        self.0.lock().remove(key)?.upgrade()
    }
}
