//! A Sentinel deployment or a cluster as a fixture.

use std::net::SocketAddr;
use std::sync::Arc;

use harness::detours::detour;
use harness::proxy::Proxy;
use harness::topology::Topology;
use parking_lot::Mutex;
use tokio::task::block_in_place;

use super::fragile::Fragile;
use super::{ClusterServers, Fixture, Networked, RedisServer, SentinelServers};

/// On servers that later tests use again, so they must be left as they were.
pub type Sentinel = Deployment<SentinelServers, false>;
pub type Cluster = Deployment<ClusterServers, false>;

/// On servers that the test may stop or reconfigure.
pub type Alone<T> = Deployment<T, true>;
pub type SentinelAlone = Alone<SentinelServers>;
pub type ClusterAlone = Alone<ClusterServers>;

pub struct Deployment<T: Topology, const ALONE: bool> {
    servers: Arc<Mutex<T>>,
    fragile: Fragile,
}

impl<T: Topology, const ALONE: bool> Deployment<T, ALONE> {
    /// Works on the servers, while the test's other tasks go on.
    pub fn operate<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        block_in_place(|| work(&mut self.servers.lock()))
    }

    /// Runs a command on every server that holds data.
    pub fn run_everywhere(&self, words: &[&str]) {
        self.operate(|all| all.nodes().iter().for_each(|node| node.insist(words)));
    }

    /// What the live servers list for `PUBSUB CHANNELS` or `PUBSUB SHARDCHANNELS`.
    pub fn channels(&self, family: &str) -> Vec<String> {
        let of = |node: &RedisServer| node.ask::<Vec<String>>(&["PUBSUB", family]);
        let mut channels: Vec<String> =
            self.operate(|all| all.nodes().iter().flat_map(of).flatten().collect());
        channels.retain(|channel| channel != "__sentinel__:hello");
        channels
    }

    /// How many scripts all servers have run.
    pub fn scripts_run(&self) -> u64 {
        self.operate(|all| all.nodes().iter().map(|node| node.calls("evalsha")).sum())
    }

    fn from_pool() -> Arc<Mutex<T>> {
        let idle = T::pool().lock().pop();
        let servers = idle.unwrap_or_else(|| {
            let mut servers = T::start();
            servers.calm_down();
            servers.servers().for_each(|s| s.end_with_this_process());
            Arc::new(Mutex::new(servers))
        });
        primaries(&*servers.lock()).for_each(|node| node.insist(&["FLUSHALL"]));
        servers
    }
}

fn primaries(servers: &impl Topology) -> impl Iterator<Item = &RedisServer> {
    let nodes = servers.nodes().iter();
    nodes.filter(|node| node.says(&["INFO", "replication"], "role:master"))
}

impl<T: Topology, const ALONE: bool> Drop for Deployment<T, ALONE> {
    fn drop(&mut self) {
        if !ALONE {
            T::pool().lock().push(self.servers.clone());
        }
    }
}

impl<T: Topology, const ALONE: bool> Fixture for Deployment<T, ALONE> {
    async fn start() -> Self {
        let servers = if ALONE {
            Arc::new(Mutex::new(T::start()))
        } else {
            Self::from_pool()
        };
        let fragile = Fragile::default();
        Self { servers, fragile }
    }

    fn stop(&self) {
        if ALONE {
            self.servers.lock().servers().for_each(RedisServer::kill);
        }
    }

    fn urls(&self) -> Vec<String> {
        vec![self.servers.lock().url()]
    }

    fn fragile_urls(&self) -> Vec<String> {
        self.fragile.urls(self)
    }

    fn set_available(&self, available: bool) {
        self.fragile.set_available(self, available);
    }

    async fn erase(&self, name: &str) {
        let erased: bool = self.servers.lock().serving(name).insist(&["DEL", name]);
        assert!(erased, "{name} was not held");
    }

    async fn leftovers(&self) -> Vec<String> {
        let keys_of = |node: &RedisServer| node.insist::<Vec<String>>(&["KEYS", "*"]);
        let mut left: Vec<String> = self.operate(|all| primaries(all).flat_map(keys_of).collect());
        left.retain(|key| !super::redis_fixture::is_kept(key));
        left.extend(self.channels("CHANNELS"));
        left.extend(self.channels("SHARDCHANNELS"));
        left
    }
}

impl<T: Topology, const ALONE: bool> Networked for Deployment<T, ALONE> {
    fn proxy(&self) -> (Proxy, Vec<String>) {
        let mut servers = self.servers.lock();
        let addresses: Vec<SocketAddr> = servers.servers().map(|s| s.address()).collect();
        let (mut proxies, url) = detour(&addresses, addresses.len(), servers.url());
        (proxies.remove(0), vec![url])
    }
}
