//! A table of things that expire, by the name of their object.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Weak};

use tokio::time::Instant;

use crate::backend::{Claim, HoldId, Listener, PermitId};

#[derive(Default)]
pub(super) struct Leases {
    /// No entry is empty.
    by_name: HashMap<Arc<str>, BTreeMap<PermitId, Lease>>,
    by_expiry: BTreeMap<(Instant, PermitId), Arc<str>>,
}

pub(super) struct Lease {
    pub id: HoldId,
    pub holder: Weak<dyn Listener>,
    pub expiry: Instant,
}

impl Leases {
    pub fn sweep(&mut self, now: Instant) {
        while let Some((&(expiry, key), name)) = self.by_expiry.first_key_value()
            && expiry <= now
        {
            self.remove(&name.clone(), key);
        }
    }

    /// `index` tells the permits of one hold apart.
    pub fn insert(&mut self, name: &str, claim: &Claim, index: u32, now: Instant) {
        let (key, expiry) = (PermitId::of(claim.id, index), now + claim.ttl);
        if !self.reschedule(name, key, |old| old.max(expiry)) {
            let (id, holder) = (claim.id, claim.holder.clone());
            self.put(name, key, Lease { id, holder, expiry });
        }
    }

    fn put(&mut self, name: &str, key: PermitId, lease: Lease) {
        let name = Arc::<str>::from(name);
        self.by_expiry.insert((lease.expiry, key), name.clone());
        self.by_name.entry(name).or_default().insert(key, lease);
    }

    pub fn expiry(&self, name: &str, key: PermitId) -> Option<Instant> {
        Some(self.by_name.get(name)?.get(&key)?.expiry)
    }

    pub fn has(&self, name: &str, id: HoldId) -> bool {
        self.expiry(name, PermitId::of(id, 0)).is_some()
    }

    pub fn count(&self, name: &str) -> usize {
        self.by_name.get(name).map_or(0, BTreeMap::len)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.by_name.keys().map(|name| &**name)
    }

    pub fn of(&self, name: &str) -> impl Iterator<Item = &Lease> {
        let leases = self.by_name.get(name).into_iter().flatten();
        leases.map(|(_, lease)| lease)
    }

    pub fn expiries(&self, name: &str) -> impl Iterator<Item = Instant> {
        self.of(name).map(|lease| lease.expiry)
    }

    /// False if there is no such lease.
    pub fn reschedule(
        &mut self,
        name: &str,
        key: PermitId,
        expiry: impl FnOnce(Instant) -> Instant,
    ) -> bool {
        let Some(mut lease) = self.remove(name, key) else {
            return false;
        };
        lease.expiry = expiry(lease.expiry);
        self.put(name, key, lease);
        true
    }

    /// Makes all of a hold last until `expiry` at least. False if it is gone.
    pub fn prolong(&mut self, name: &str, id: HoldId, expiry: Instant) -> bool {
        let prolong =
            |index: &u32| self.reschedule(name, PermitId::of(id, *index), |old| old.max(expiry));
        (0..).take_while(prolong).count() > 0
    }

    pub fn remove(&mut self, name: &str, key: PermitId) -> Option<Lease> {
        let leases = self.by_name.get_mut(name)?;
        let lease = leases.remove(&key)?;
        if leases.is_empty() {
            self.by_name.remove(name);
        }
        self.by_expiry.remove(&(lease.expiry, key));
        Some(lease)
    }

    /// Returns one of the hold's leases.
    pub fn remove_hold(&mut self, name: &str, id: HoldId) -> Option<Lease> {
        let removed = (0..).map_while(|index| self.remove(name, PermitId::of(id, index)));
        removed.last()
    }

    pub fn remove_all(&mut self, name: &str) -> Vec<Lease> {
        let leases = self.by_name.remove(name).unwrap_or_default();
        for (key, lease) in &leases {
            self.by_expiry.remove(&(lease.expiry, *key));
        }
        leases.into_values().collect()
    }
}
