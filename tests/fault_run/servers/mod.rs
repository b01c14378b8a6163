//! The deployments of a run, and the faults of their servers.

mod context;
mod independent;
mod leftovers;
mod lost_items;
mod proxied;
mod redis_faults;
mod replicated;

use fastrand::Rng;
use harness::proxy::Proxy;

use crate::Result;
pub use context::Context;
use independent::{Independent, Server};

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum ServerFault {
    KillServer,
    FreezeServer,
    FlushScripts,
    /// Or ZooKeeper's leader.
    KillPrimary,
    PlannedFailover,
    MoveSlot,
    /// Or, on MySQL, without its last commits.
    RestartEmpty,
    /// With `noeviction`.
    ExhaustMemory,
    /// With `volatile-lru`.
    Overfill,
    Partition,
    PromoteLaggingReplica,
}

/// One client's own way to the servers.
pub struct Route {
    /// One for each server, in their order.
    pub links: Vec<Proxy>,
    /// More than one make a quorum.
    pub urls: Vec<String>,
}

pub trait Servers: Send {
    fn route(&mut self) -> Route;

    /// The URL for a Java client, if one takes part.
    fn java_url(&self) -> Option<String> {
        None
    }

    fn faults(&self) -> Vec<ServerFault>;

    /// Returns when the servers are healthy again.
    fn inject(&mut self, fault: ServerFault, rng: &mut Rng, context: &Context<'_>);

    /// All that they keep for any lock, but for fencing counters and records of requests that will expire.
    fn leftovers(&self) -> Result<Vec<String>>;
}

pub struct Backend {
    pub key: &'static str,
    pub start: fn() -> Box<dyn Servers>,
    pub fences: bool,
    /// False if a fault erases data that has no expiry.
    pub keeps_counts: bool,
    pub has_queues: bool,
    /// Of a call, roughly. Dearer backends get less load, so that all fit on two cores.
    pub cost: u32,
}

pub const BACKENDS: &[Backend] = &[
    Backend::plain("redis", || Independent::of([Server::redis()])),
    Backend {
        keeps_counts: false,
        ..Backend::plain("cache", || Independent::of([Server::cache()]))
    },
    Backend {
        cost: 2,
        ..Backend::plain("proxy", proxied::start)
    },
    Backend {
        cost: 2,
        ..Backend::plain("sentinel", replicated::sentinel)
    },
    Backend {
        cost: 2,
        ..Backend::plain("cluster", replicated::cluster)
    },
    Backend {
        cost: 2,
        ..Backend::without_data("redlock", || {
            Independent::of([(); 3].map(|()| Server::forgetful_redis()))
        })
    },
    Backend {
        cost: 4,
        ..Backend::without_data("mysql", || Independent::of([Server::mysql()]))
    },
    Backend {
        cost: 4,
        ..Backend::without_data("zookeeper", || Independent::of(Server::ensemble(3)))
    },
    Backend {
        fences: false,
        cost: 4,
        ..Backend::without_data("mixed", || {
            Independent::of([Server::redis(), Server::mysql(), Server::zookeeper()])
        })
    },
];

impl Backend {
    const fn plain(key: &'static str, start: fn() -> Box<dyn Servers>) -> Self {
        Self {
            key,
            start,
            fences: true,
            keeps_counts: true,
            has_queues: true,
            cost: 1,
        }
    }

    const fn without_data(key: &'static str, start: fn() -> Box<dyn Servers>) -> Self {
        Self {
            has_queues: false,
            ..Self::plain(key, start)
        }
    }

    pub fn named(key: &str) -> Result<&'static Self> {
        let found = BACKENDS.iter().find(|backend| backend.key == key);
        found.ok_or_else(|| format!("there is no backend {key:?}").into())
    }
}
