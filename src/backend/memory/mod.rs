//! `memory://`: objects inside this process, for first runs and for users' tests.

mod control;
mod counters;
mod data;
mod expiry;
mod leases;
mod lock;
mod queues;
mod rate_limiter;
mod status;
mod store;

use std::sync::Arc;

pub use control::MemoryControl;
use counters::Counter;
use rate_limiter::RateLimiter;
use store::{Store, StoreClient};

use super::data::Data;
use super::{Backend, HoldId, Kind, LockStatus, Reply, Support};
use crate::runtime::BackgroundRuntime;

/// The backend, and each kind of lock.
pub(super) struct MemoryBackend {
    client: StoreClient,
    kind: Kind,
}

impl MemoryBackend {
    /// Opens the store that is shared under `name`, or a private one.
    pub fn open(name: Option<&str>, client_id: &str, background: BackgroundRuntime) -> Self {
        let client = StoreClient {
            store: name.map_or_else(Arc::default, Store::shared),
            client_id: client_id.into(),
            background,
        };
        let kind = Kind::Lock;
        Self { client, kind }
    }

    pub fn control(&self) -> MemoryControl {
        MemoryControl::new(self.client.store.clone())
    }
}

impl Backend for MemoryBackend {
    fn support(&self, kind: Kind) -> Support {
        let client = self.client.clone();
        Support::Own(match kind {
            Kind::Lock | Kind::NonReentrant => return Support::AsLock,
            Kind::Fair | Kind::Group | Kind::Write | Kind::Read => Box::new(Self { client, kind }),
            Kind::Semaphore | Kind::Permits | Kind::Latch => Box::new(Counter { client, kind }),
            Kind::RateLimiter => Box::new(RateLimiter(client)),
        })
    }

    fn data(&self) -> Option<&dyn Data> {
        Some(&self.client)
    }

    fn ping(&self) -> Reply<'_, ()> {
        self.client.request(|_, _| ())
    }

    fn status<'a>(&'a self, key: &'a str) -> Reply<'a, LockStatus> {
        self.client.request(|records, now| records.status(key, now))
    }

    fn keys<'a>(&'a self, _: &'a str) -> Reply<'a, Vec<String>> {
        self.client.request(|records, _| records.held_keys())
    }

    fn raise_token<'a>(&'a self, name: &'a str, id: HoldId, floor: u64) -> Reply<'a, bool> {
        self.client.request(move |records, _| {
            let held = records.locks.has(name, id);
            if held {
                let token = records.tokens.entry(name.to_owned()).or_default();
                *token = floor.max(*token);
            }
            held
        })
    }

    fn last_token<'a>(&'a self, name: &'a str) -> Reply<'a, u64> {
        self.client
            .request(|records, _| records.tokens.get(name).copied().unwrap_or(0))
    }

    fn identity(&self) -> Reply<'_, Option<String>> {
        let address = format!("{:p}", self.client.store);
        self.client.request(|_, _| Some(address))
    }

    fn close(&self) {}
}
