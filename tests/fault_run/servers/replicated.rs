//! Sentinel and Cluster. A killed server comes back empty, and copies its primary.

use std::net::SocketAddr;
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use harness::cluster_servers::ClusterServers;
use harness::detours::detour;
use harness::redis_server::{RedisServer, wait_until};
use harness::sentinel_servers::{SERVICE, SentinelServers};
use harness::topology::Topology;

use super::ServerFault::{self, *};
use super::{Context, Route, Servers, leftovers, redis_faults};
use crate::Result;
use crate::client::{SLOW_LOCKS, name_of};
use crate::history::now;
use crate::pace::{DETECTION_TIMES, LEASE, fault_length};

/// What the two do differently in a run.
trait Deployment: Topology {
    const OWN_FAULTS: &[ServerFault];

    /// Waits until the servers are healthy, and sets how long a primary may be silent before it is replaced.
    fn settle(&self, detection: Duration);

    /// Those that are cut off together with a primary.
    fn bystanders(&self, _rng: &mut Rng) -> Vec<SocketAddr> {
        Vec::new()
    }

    /// Makes this replica the one that takes over, or with `None` any again.
    fn prefer(&self, _replica: Option<SocketAddr>) {}

    fn fail_over_by_hand(&self, key: &str, _: &Context<'_>) {
        self.planned_failover(key);
    }

    fn move_slot_slowly(&self, _key: &str, _: &mut Rng) {}
}

impl Deployment for SentinelServers {
    const OWN_FAULTS: &[ServerFault] = &[];

    fn settle(&self, detection: Duration) {
        self.wait_until_healthy();
        let millis = detection.as_millis().to_string();
        for sentinel in &self.sentinels {
            sentinel.insist::<()>(&[
                "SENTINEL",
                "SET",
                SERVICE,
                "down-after-milliseconds",
                &millis,
            ]);
        }
    }

    fn bystanders(&self, rng: &mut Rng) -> Vec<SocketAddr> {
        let (sentinel, replica) = (self.sentinels[rng.usize(..3)].address(), self.replica());
        [sentinel, replica]
            .into_iter()
            .filter(|_| rng.bool())
            .collect()
    }

    fn prefer(&self, replica: Option<SocketAddr>) {
        for node in &self.nodes {
            let priority = if Some(node.address()) == replica {
                "1"
            } else {
                "100"
            };
            node.insist::<()>(&["CONFIG", "SET", "replica-priority", priority]);
        }
    }

    /// `SENTINEL FAILOVER` waits for no timeout. By the manual, a holder finds out when it reaches the new primary.
    fn fail_over_by_hand(&self, _: &str, context: &Context<'_>) {
        let (_clients, began) = (context.clients.lock(), now());
        self.announce_failover();
        context.await_checks(began, now());
    }
}

impl Deployment for ClusterServers {
    const OWN_FAULTS: &[ServerFault] = &[MoveSlot];

    fn settle(&self, detection: Duration) {
        self.wait_until_healthy();
        let millis = detection.as_millis().to_string();
        for node in &self.nodes {
            node.insist::<()>(&["CONFIG", "SET", "cluster-node-timeout", &millis]);
        }
    }

    /// For a while the lock is on the new primary, and its counter on the old one. So is a read/write lock, without
    /// its readers' keys.
    fn move_slot_slowly(&self, key: &str, rng: &mut Rng) {
        let moving = self.begin_move(key);
        thread::sleep(fault_length(rng) / 2);
        for key in self.keys_in(&moving) {
            if !key.contains(':') {
                self.move_key(&moving, &key);
            }
        }
        thread::sleep(fault_length(rng) / 2);
        self.finish_move(moving);
    }
}

struct Replicated<T> {
    servers: T,
    failovers: usize,
}

/// With two replicas, so that one can acknowledge while the other lags.
pub fn sentinel() -> Box<dyn Servers> {
    Replicated::start(SentinelServers::with_replicas(2))
}

pub fn cluster() -> Box<dyn Servers> {
    Replicated::start(ClusterServers::start())
}

impl<T: Deployment> Replicated<T> {
    fn start(servers: T) -> Box<dyn Servers> {
        let replicated = Self {
            servers,
            failovers: 0,
        };
        replicated.settle();
        Box::new(replicated)
    }

    /// Quick and slow failovers take turns.
    fn settle(&self) {
        self.servers.settle(DETECTION_TIMES[self.failovers % 2]);
    }

    fn addresses(&mut self) -> Vec<SocketAddr> {
        let servers = self.servers.servers();
        servers.map(|server| RedisServer::address(server)).collect()
    }

    fn await_successor(&mut self, primary: SocketAddr, context: &Context<'_>) {
        let is_replaced = || self.servers.is_replaced(primary);
        context.time_failover(|| wait_until("a failover", is_replaced));
        self.failovers += 1;
    }
}

impl<T: Deployment> Servers for Replicated<T> {
    fn route(&mut self) -> Route {
        let (links, url) = detour(&self.addresses(), 1, self.servers.url());
        let urls = vec![url];
        Route { links, urls }
    }

    fn faults(&self) -> Vec<ServerFault> {
        let common = [KillServer, FreezeServer, FlushScripts, ExhaustMemory];
        let failovers = [
            KillPrimary,
            PlannedFailover,
            Partition,
            PromoteLaggingReplica,
        ];
        [&common, &failovers, T::OWN_FAULTS].concat()
    }

    fn inject(&mut self, fault: ServerFault, rng: &mut Rng, context: &Context<'_>) {
        // A freeze can start a failover that shows only later.
        self.settle();
        let (key, addresses) = (&name_of(rng.usize(..SLOW_LOCKS)), self.addresses());
        let (primary, length) = (self.servers.primary_of(key), fault_length(rng));
        let any = addresses[rng.usize(..addresses.len())];
        match fault {
            KillServer => {
                self.servers.at(any).kill();
                thread::sleep(length);
                self.servers.recover(any);
            }
            FreezeServer => {
                let victim = self.servers.at(if rng.bool() { primary } else { any });
                victim.freeze();
                thread::sleep(length);
                victim.thaw();
            }
            KillPrimary => {
                self.servers.at(primary).kill();
                self.await_successor(primary, context);
                self.servers.recover(primary);
            }
            PromoteLaggingReplica => {
                let replica = self.servers.replica_of(key);
                self.servers.prefer(Some(replica));
                context.network.separate([&[primary], &[replica]], || {
                    thread::sleep(LEASE / 4 + length);
                    self.servers.at(primary).kill();
                });
                self.await_successor(primary, context);
                self.servers.recover(primary);
                self.servers.prefer(None);
            }
            Partition => {
                let minority = [vec![primary], self.servers.bystanders(rng)].concat();
                context.partition(&addresses, &minority, rng, || {
                    self.await_successor(primary, context);
                    thread::sleep(length / 2);
                });
            }
            FlushScripts => (self.servers.nodes().iter()).for_each(redis_faults::flush_scripts),
            ExhaustMemory => redis_faults::exhaust_memory(self.servers.at(primary), length),
            PlannedFailover => self.servers.fail_over_by_hand(key, context),
            MoveSlot => self.servers.move_slot_slowly(key, rng),
            RestartEmpty | Overfill => unreachable!("it is not among its faults"),
        }
        self.settle();
    }

    fn leftovers(&self) -> Result<Vec<String>> {
        leftovers::in_redises(self.servers.nodes())
    }
}
