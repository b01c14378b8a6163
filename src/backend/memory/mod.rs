//! `memory://`: locks inside this process, for first runs and for users' tests.

mod control;
mod store;

use std::sync::{Arc, Weak};
use std::time::Duration;

pub use control::MemoryControl;
use store::{Records, Store};
use tokio::time::Instant;

use super::{
    Abilities, Attempt, Backend, Claim, Fencing, Grant, HoldId, Listener, Pass, Released, Renewal,
    Reply, Watch,
};
use crate::failure::Failure;
use crate::runtime::Home;

pub(crate) struct MemoryBackend {
    store: Arc<Store>,
    home: Home,
}

impl MemoryBackend {
    /// Opens the store that is shared under `name`, or a private one.
    pub fn open(name: Option<&str>, home: Home) -> Self {
        let store = name.map_or_else(Arc::default, Store::shared);
        Self { store, home }
    }

    pub fn control(&self) -> MemoryControl {
        MemoryControl::new(self.store.clone())
    }

    fn request<'a, T>(
        &'a self,
        operation: impl FnOnce(&mut Records, Instant) -> T + Send + 'a,
    ) -> Reply<'a, T> {
        Box::pin(async move {
            self.store.with(|records, now| {
                if records.unavailable {
                    return Err(Failure::transient("the memory store was made unavailable"));
                }
                Ok(operation(records, now))
            })
        })
    }
}

fn grant(records: &mut Records, name: &str, claim: &Claim, now: Instant) -> Grant {
    records.insert(name, claim, now + claim.ttl);
    Grant::expiring(
        now,
        claim.ttl,
        claim.fenced.then(|| records.next_token(name)),
    )
}

impl Backend for MemoryBackend {
    fn abilities(&self) -> Abilities {
        Abilities {
            hands_over: true,
            fencing: Fencing::Shared,
            longest_ttl: None,
        }
    }

    fn take<'a>(&'a self, name: &'a str, claim: &'a Claim) -> Reply<'a, Attempt> {
        self.request(move |records, now| match records.expiry(name) {
            Some(expiry) => Attempt::Busy(expiry - now),
            None => Attempt::Granted(grant(records, name, claim, now)),
        })
    }

    fn renew<'a>(&'a self, name: &'a str, renewal: &'a Renewal) -> Reply<'a, Option<Grant>> {
        self.request(move |records, now| {
            records.expiry_of(name, renewal.id)?;
            records.prolong(name, now + renewal.ttl);
            let token = renewal.fenced.then(|| records.next_token(name));
            Some(Grant::expiring(now, renewal.ttl, token))
        })
    }

    fn release<'a>(&'a self, name: &'a str, id: HoldId) -> Reply<'a, Option<Released>> {
        self.request(move |records, _| {
            records.expiry_of(name, id)?;
            records.remove(name);
            let listeners = records.ring(name);
            Some(Released { listeners })
        })
    }

    fn pass<'a>(&'a self, name: &'a str, pass: Pass<'a>) -> Reply<'a, Option<Grant>> {
        self.request(move |records, now| {
            records.expiry_of(name, pass.from)?;
            if pass.wake {
                records.ring(name);
            }
            Some(grant(records, name, pass.to, now))
        })
    }

    fn force_unlock<'a>(&'a self, name: &'a str) -> Reply<'a, bool> {
        self.request(move |records, _| {
            records
                .remove(name)
                .inspect(|_| _ = records.ring(name))
                .is_some()
        })
    }

    fn inspect<'a>(&'a self, name: &'a str) -> Reply<'a, Option<Duration>> {
        self.request(move |records, now| records.expiry(name).map(|expiry| expiry - now))
    }

    fn ping(&self) -> Reply<'_, ()> {
        self.request(|_, _| ())
    }

    fn watch(&self, name: &str, listener: Weak<dyn Listener>) -> Watch {
        let watch = self.store.watch(name, listener.clone());
        self.home.spawn(async move {
            if let Some(listener) = listener.upgrade() {
                listener.ring();
            }
        });
        Box::new(watch)
    }

    fn raise_token<'a>(&'a self, name: &'a str, id: HoldId, floor: u64) -> Reply<'a, bool> {
        self.request(move |records, _| {
            let held = records.expiry_of(name, id).is_some();
            if held {
                records.raise_token(name, floor);
            }
            held
        })
    }

    fn identity(&self) -> Reply<'_, Option<String>> {
        self.request(|_, _| Some(format!("{:p}", self.store)))
    }

    fn close(&self) {}
}
