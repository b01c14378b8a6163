//! `memory://`: objects inside this process, for first runs and for users' tests.

mod control;
mod counters;
mod data;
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
use store::{Access, Store};

use super::data::Data;
use super::{Backend, HoldId, Kind, LockStatus, Reply, Support};
use crate::runtime::BackgroundRuntime;

/// The backend, and each kind of lock.
pub(super) struct MemoryBackend {
    access: Access,
    kind: Kind,
}

impl MemoryBackend {
    /// Opens the store that is shared under `name`, or a private one.
    pub fn open(name: Option<&str>, client_id: &str, background: BackgroundRuntime) -> Self {
        let access = Access {
            store: name.map_or_else(Arc::default, Store::shared),
            client_id: client_id.into(),
            background,
        };
        let kind = Kind::Lock;
        Self { access, kind }
    }

    pub fn control(&self) -> MemoryControl {
        MemoryControl::new(self.access.store.clone())
    }
}

impl Backend for MemoryBackend {
    fn support(&self, kind: Kind) -> Support {
        let access = self.access.clone();
        Support::Own(match kind {
            Kind::Lock | Kind::NonReentrant => return Support::AsLock,
            Kind::Fair | Kind::Write | Kind::Read => Box::new(Self { access, kind }),
            Kind::Semaphore | Kind::Permits | Kind::Latch => Box::new(Counter { access, kind }),
            Kind::RateLimiter => Box::new(RateLimiter(access)),
        })
    }

    fn data(&self) -> Option<&dyn Data> {
        Some(&self.access)
    }

    fn ping(&self) -> Reply<'_, ()> {
        self.access.request(|_, _| ())
    }

    fn status<'a>(&'a self, key: &'a str) -> Reply<'a, LockStatus> {
        self.access.request(|records, now| records.status(key, now))
    }

    fn keys<'a>(&'a self, _: &'a str) -> Reply<'a, Vec<String>> {
        self.access.request(|records, _| records.held_keys())
    }

    fn raise_token<'a>(&'a self, name: &'a str, id: HoldId, floor: u64) -> Reply<'a, bool> {
        self.access.request(move |records, _| {
            let held = records.locks.has(name, id);
            if held {
                let token = records.tokens.entry(name.to_owned()).or_default();
                *token = floor.max(*token);
            }
            held
        })
    }

    fn identity(&self) -> Reply<'_, Option<String>> {
        let address = format!("{:p}", self.access.store);
        self.access.request(|_, _| Some(address))
    }

    fn close(&self) {}
}
