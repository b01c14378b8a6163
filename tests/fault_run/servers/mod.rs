//! The backends of a run, each set up so that it can keep the promises under the faults that it lists.

mod independent;
mod leftovers;
mod replicated;

use std::convert::identity;

use fastrand::Rng;
use ferrisson::Config;

use crate::Result;
use crate::pace::RESPONSE_TIMEOUT;
use crate::support::{Proxy, RedisServer};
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
}

/// One client's own way to the servers.
pub struct Route {
    pub links: Vec<Proxy>,
    /// More than one make a quorum.
    pub urls: Vec<String>,
}

pub trait Servers: Send {
    fn route(&mut self) -> Route;

    fn faults(&self) -> Vec<ServerFault>;

    /// Returns when the servers are healthy again.
    fn inject(&mut self, fault: ServerFault, rng: &mut Rng);

    /// All that they keep for any lock, but for fencing counters and records of requests that will expire.
    fn leftovers(&self) -> Result<Vec<String>>;
}

pub struct Backend {
    pub key: &'static str,
    pub start: fn() -> Box<dyn Servers>,
    pub fences: bool,
    /// A plain semaphore's release does not wait for a replica, so a failover can lose it.
    pub loses_releases: bool,
    /// Of a call, roughly. Dearer backends get less load, so that all fit on two cores.
    pub cost: u32,
    pub tune: fn(Config) -> Config,
}

pub const BACKENDS: &[Backend] = &[
    Backend::plain("redis", || Independent::of([Server::redis()])),
    Backend {
        tune: |config| acknowledged_by(1, config),
        loses_releases: true,
        ..Backend::plain("sentinel", replicated::sentinel)
    },
    Backend {
        tune: |config| acknowledged_by(1, config),
        loses_releases: true,
        cost: 2,
        ..Backend::plain("cluster", replicated::cluster)
    },
    Backend::plain("redlock", || {
        Independent::of([(); 3].map(|()| Server::redis()))
    }),
    Backend {
        cost: 4,
        ..Backend::plain("mysql", || Independent::of([Server::mysql()]))
    },
    Backend {
        cost: 4,
        tune: |config| config.zookeeper_connection_timeout(RESPONSE_TIMEOUT),
        ..Backend::plain("zookeeper", || Independent::of(Server::ensemble(3)))
    },
    Backend {
        fences: false,
        cost: 4,
        ..Backend::plain("mixed", || {
            let others = [Server::redis(), Server::mysql()];
            Independent::of(others.into_iter().chain([Server::zookeeper()]))
        })
    },
];

/// Loses writes in a failover, and so fails the run. It is run only by name.
pub const UNSAFE: Backend = Backend {
    tune: |config| acknowledged_by(0, config),
    loses_releases: true,
    ..Backend::plain("sentinel-unsafe", replicated::unguarded_sentinel)
};

fn flush_scripts(server: &RedisServer) {
    server.insist::<()>(&["SCRIPT", "FLUSH"]);
}

fn acknowledged_by(replicas: u32, config: Config) -> Config {
    let config = config.replica_timeout(RESPONSE_TIMEOUT / 2);
    config.replica_acknowledgements(replicas)
}

impl Backend {
    const fn plain(key: &'static str, start: fn() -> Box<dyn Servers>) -> Self {
        Self {
            key,
            start,
            fences: true,
            loses_releases: false,
            cost: 1,
            tune: identity,
        }
    }

    pub fn named(key: &str) -> Result<&'static Self> {
        let found = BACKENDS
            .iter()
            .chain([&UNSAFE])
            .find(|backend| backend.key == key);
        found.ok_or_else(|| format!("there is no backend {key:?}").into())
    }
}
