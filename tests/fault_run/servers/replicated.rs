//! Sentinel and Cluster. A killed server comes back empty, and copies the other one of its pair.

use std::net::SocketAddr;
use std::thread;

use fastrand::Rng;

use super::ServerFault::{self, *};
use super::{Route, Servers, flush_scripts, leftovers};
use crate::Result;
use crate::client::{SLOW_LOCKS, name_of};
use crate::pace::fault_length;
use crate::support::{ClusterServers, RedisServer, SentinelServers, Topology, detour};

struct Replicated<T> {
    servers: T,
    /// Waits until the servers are healthy, and gives a restarted one its settings again.
    settle: fn(&T),
    move_slot: Option<fn(&T, &str, &mut Rng)>,
}

/// `SENTINEL FAILOVER` leaves the old primary running for a while. Without this setting it would go on
/// renewing locks whose copies expire on the new one.
pub fn sentinel() -> Box<dyn Servers> {
    let settle = |servers: &SentinelServers| {
        servers.wait_until_healthy();
        for node in servers.nodes() {
            node.insist::<()>(&["CONFIG", "SET", "min-replicas-to-write", "1"]);
        }
    };
    Replicated::start(settle, None)
}

pub fn unguarded_sentinel() -> Box<dyn Servers> {
    Replicated::start(SentinelServers::wait_until_healthy, None)
}

pub fn cluster() -> Box<dyn Servers> {
    // For a while the lock is on the new primary, and its counter on the old one.
    let move_slot = |servers: &ClusterServers, key: &str, rng: &mut Rng| {
        let moving = servers.begin_move(key);
        thread::sleep(fault_length(rng) / 2);
        servers.move_key(&moving, key);
        thread::sleep(fault_length(rng) / 2);
        servers.finish_move(moving);
    };
    Replicated::start(ClusterServers::wait_until_healthy, Some(move_slot))
}

impl<T: Topology> Replicated<T> {
    fn start(settle: fn(&T), move_slot: Option<fn(&T, &str, &mut Rng)>) -> Box<dyn Servers> {
        let servers = T::start();
        settle(&servers);
        Box::new(Self {
            servers,
            settle,
            move_slot,
        })
    }

    fn addresses(&mut self) -> Vec<SocketAddr> {
        let servers = self.servers.servers();
        servers.map(|server| RedisServer::address(server)).collect()
    }
}

impl<T: Topology> Servers for Replicated<T> {
    fn route(&mut self) -> Route {
        let (links, url) = detour(&self.addresses(), 1, self.servers.url());
        let urls = vec![url];
        Route { links, urls }
    }

    fn faults(&self) -> Vec<ServerFault> {
        let mut faults = vec![
            KillServer,
            FreezeServer,
            FlushScripts,
            KillPrimary,
            PlannedFailover,
        ];
        faults.extend(self.move_slot.map(|_| MoveSlot));
        faults
    }

    fn inject(&mut self, fault: ServerFault, rng: &mut Rng) {
        // A freeze can start a failover that shows only later.
        (self.settle)(&self.servers);
        let (key, addresses) = (name_of(rng.usize(..SLOW_LOCKS)), self.addresses());
        let (servers, any) = (&mut self.servers, addresses[rng.usize(..addresses.len())]);
        let at_primary = fault == KillPrimary || fault == FreezeServer && rng.bool();
        let victim = if at_primary {
            servers.primary_of(&key)
        } else {
            any
        };
        match fault {
            KillServer | KillPrimary => {
                servers.at(victim).kill();
                thread::sleep(fault_length(rng));
                servers.recover(victim);
            }
            FreezeServer => {
                servers.at(victim).freeze();
                thread::sleep(fault_length(rng));
                servers.at(victim).thaw();
            }
            FlushScripts => servers.nodes().iter().for_each(flush_scripts),
            PlannedFailover => servers.planned_failover(&key),
            MoveSlot => self.move_slot.expect("only a cluster has slots")(servers, &key, rng),
        }
        (self.settle)(servers);
    }

    fn leftovers(&self) -> Result<Vec<String>> {
        let lists = self.servers.nodes().iter().map(leftovers::in_redis);
        Ok(lists.collect::<Result<Vec<_>>>()?.concat())
    }
}
