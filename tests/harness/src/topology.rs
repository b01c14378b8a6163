//! What tests do alike to a Sentinel deployment and to a cluster.

use std::net::SocketAddr;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::cluster_servers::ClusterServers;
use crate::redis_server::RedisServer;
use crate::sentinel_servers::SentinelServers;

/// Started deployments that no test is using.
pub type Pool<T> = Mutex<Vec<Arc<Mutex<T>>>>;

pub trait Topology: Send + Sized + 'static {
    fn pool() -> &'static Pool<Self>;
    fn start() -> Self;
    fn calm_down(&self);
    fn url(&self) -> String;
    /// The servers that hold data.
    fn nodes(&self) -> &[RedisServer];
    /// Those and the sentinels.
    fn servers(&mut self) -> impl Iterator<Item = &mut RedisServer>;
    fn primary_of(&self, key: &str) -> SocketAddr;
    fn replica_of(&self, key: &str) -> SocketAddr;
    fn planned_failover(&self, key: &str);
    /// Whether another has taken over from this primary, dead or alive.
    fn is_replaced(&self, primary: SocketAddr) -> bool;
    /// Restarts a killed server, and returns once all are healthy.
    fn recover(&mut self, address: SocketAddr);

    fn serving(&mut self, key: &str) -> &mut RedisServer {
        let address = self.primary_of(key);
        self.at(address)
    }

    fn at(&mut self, address: SocketAddr) -> &mut RedisServer {
        self.servers().find(|s| s.address() == address).unwrap()
    }
}

impl Topology for SentinelServers {
    fn pool() -> &'static Pool<Self> {
        static POOL: Pool<SentinelServers> = Mutex::new(Vec::new());
        &POOL
    }

    fn start() -> Self {
        Self::start()
    }

    fn calm_down(&self) {
        self.calm_down();
    }

    fn url(&self) -> String {
        self.url()
    }

    fn nodes(&self) -> &[RedisServer] {
        &self.nodes
    }

    fn servers(&mut self) -> impl Iterator<Item = &mut RedisServer> {
        self.nodes.iter_mut().chain(&mut self.sentinels)
    }

    fn primary_of(&self, _: &str) -> SocketAddr {
        self.primary()
    }

    fn replica_of(&self, _: &str) -> SocketAddr {
        self.replica()
    }

    fn planned_failover(&self, _: &str) {
        self.planned_failover();
    }

    fn is_replaced(&self, primary: SocketAddr) -> bool {
        self.primary() != primary
    }

    fn recover(&mut self, address: SocketAddr) {
        self.rejoin(address);
        self.wait_until_healthy();
    }
}

impl Topology for ClusterServers {
    fn pool() -> &'static Pool<Self> {
        static POOL: Pool<ClusterServers> = Mutex::new(Vec::new());
        &POOL
    }

    fn start() -> Self {
        Self::start()
    }

    fn calm_down(&self) {
        self.calm_down();
    }

    fn url(&self) -> String {
        self.url()
    }

    fn nodes(&self) -> &[RedisServer] {
        &self.nodes
    }

    fn servers(&mut self) -> impl Iterator<Item = &mut RedisServer> {
        self.nodes.iter_mut()
    }

    fn primary_of(&self, key: &str) -> SocketAddr {
        self.primary_of(key)
    }

    fn replica_of(&self, key: &str) -> SocketAddr {
        self.replica_of(key)
    }

    fn planned_failover(&self, key: &str) {
        self.planned_failover(key);
    }

    fn is_replaced(&self, primary: SocketAddr) -> bool {
        self.has_primary_partner(primary)
    }

    fn recover(&mut self, address: SocketAddr) {
        self.rejoin(address);
        self.wait_until_healthy();
    }
}
