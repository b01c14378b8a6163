//! A Redis Cluster of three primaries with a replica each, which fails over in about three seconds.
//!
//! Its calls block.

use std::net::SocketAddr;
use std::ops::RangeInclusive;

use crate::redis_server::{QUICK_REPLICATION, RedisServer, wait_for, wait_until};

const SHARDS: usize = 3;
const SLOTS: usize = 16384;

/// A node's bus port is its own plus 10,000, which is outside both the reserved and the system's range.
const ARGUMENTS: [[&str; 2]; 4] = [
    ["--cluster-enabled", "yes"],
    ["--cluster-node-timeout", "1000"],
    ["--cluster-replica-validity-factor", "0"],
    ["--cluster-allow-replica-migration", "no"],
];

#[derive(Debug)]
pub struct ClusterServers {
    /// Nodes `n` and `n + 3` are one shard, and their roles change.
    pub nodes: Vec<RedisServer>,
}

/// A slot on its way from one primary to another.
#[derive(Debug)]
pub struct SlotMove {
    slot: String,
    pub from: SocketAddr,
    pub to: SocketAddr,
}

impl ClusterServers {
    /// Returns once it is healthy.
    pub fn start() -> Self {
        let arguments = [ARGUMENTS.as_flattened(), &QUICK_REPLICATION].concat();
        let node = |_| RedisServer::start_with(&arguments);
        let nodes: Vec<RedisServer> = (0..2 * SHARDS).map(node).collect();
        for (index, node) in nodes.iter().enumerate() {
            node.insist::<()>(&["CLUSTER", "SET-CONFIG-EPOCH", &(index + 1).to_string()]);
            if index < SHARDS {
                node.add_slots(index * SLOTS / SHARDS..(index + 1) * SLOTS / SHARDS);
            }
            for earlier in &nodes[..index] {
                let port = earlier.address().port().to_string();
                node.insist::<()>(&["CLUSTER", "MEET", "127.0.0.1", &port]);
            }
        }
        for (primary, replica) in nodes.iter().zip(&nodes[SHARDS..]) {
            replica.insist::<()>(&["CLUSTER", "REPLICATE", &id_of(primary)]);
        }
        let servers = Self { nodes };
        servers.wait_until_healthy();
        servers
    }

    /// Names every node.
    pub fn url(&self) -> String {
        let address = |node: &RedisServer| node.address().to_string();
        let hosts: Vec<String> = self.nodes.iter().map(address).collect();
        format!("redis-cluster://{}", hosts.join(","))
    }

    pub fn server(&mut self, address: SocketAddr) -> &mut RedisServer {
        let index = self.index_of(address);
        &mut self.nodes[index]
    }

    /// The node that serves the key, dead or alive, as the first node that answers sees it.
    pub fn primary_of(&self, key: &str) -> SocketAddr {
        let slot = self.ask_any(&["CLUSTER", "KEYSLOT", key]);
        wait_for("an owner of the slot", || {
            let owners = owners(&self.ask_any::<String>(&["CLUSTER", "NODES"]));
            let owner = owners.iter().find(|(slots, _)| slots.contains(&slot));
            owner.map(|(_, address)| *address).ok_or(slot)
        })
    }

    /// The other node of the key's shard.
    pub fn replica_of(&self, key: &str) -> SocketAddr {
        self.partner_of(self.primary_of(key)).address()
    }

    /// Runs `CLUSTER FAILOVER` in the key's shard, and returns once its two nodes have changed places.
    pub fn planned_failover(&self, key: &str) {
        let replica = self.node(self.replica_of(key));
        let mut looks = 0;
        wait_until("a planned failover", || {
            // An attempt that has failed is not repeated by the cluster.
            if looks % 200 == 0 {
                let _ = replica.ask::<()>(&["CLUSTER", "FAILOVER"]);
            }
            looks += 1;
            replica.says(&["INFO", "replication"], "role:master")
        });
        self.wait_until_healthy();
    }

    /// Restarts a killed node. A primary is first replaced, or its replica would copy its empty memory.
    pub fn rejoin(&mut self, address: SocketAddr) {
        wait_until("a failover", || self.has_primary_partner(address));
        self.server(address).restart();
    }

    pub fn has_primary_partner(&self, address: SocketAddr) -> bool {
        (self.partner_of(address)).says(&["INFO", "replication"], "role:master")
    }

    /// Moves the key's slot, with its keys, to the next shard.
    pub fn move_slot(&self, key: &str) {
        self.finish_move(self.begin_move(key));
    }

    /// From now on, keys of the slot that are not on its old primary are redirected with `ASK`.
    pub fn begin_move(&self, key: &str) -> SlotMove {
        let from = self.primary_of(key);
        let next = &self.nodes[(self.index_of(from) + 1) % SHARDS];
        let to = self.shard_of(next).0.address();
        let slot: u16 = self.ask_any(&["CLUSTER", "KEYSLOT", key]);
        let slot = slot.to_string();
        for (node, state, peer) in [(to, "IMPORTING", from), (from, "MIGRATING", to)] {
            let peer = id_of(self.node(peer));
            let command = ["CLUSTER", "SETSLOT", &slot, state, &peer];
            self.node(node).insist::<()>(&command);
        }
        SlotMove { slot, from, to }
    }

    /// Carries one key over, if it exists.
    pub fn move_key(&self, moving: &SlotMove, key: &str) {
        let port = moving.to.port().to_string();
        let command = ["MIGRATE", "127.0.0.1", &port, key, "0", "5000", "REPLACE"];
        self.node(moving.from).insist::<()>(&command);
    }

    /// Up to 1,000 of the keys that have yet to move.
    pub fn keys_in(&self, moving: &SlotMove) -> Vec<String> {
        let command = ["CLUSTER", "GETKEYSINSLOT", &moving.slot, "1000"];
        self.node(moving.from).insist(&command)
    }

    /// Carries all keys over.
    pub fn move_keys(&self, moving: &SlotMove) {
        wait_until("an empty slot", || {
            let keys = self.keys_in(moving);
            keys.iter().for_each(|key| self.move_key(moving, key));
            keys.is_empty()
        });
    }

    /// Carries the remaining keys over, and returns once every node knows the slot's new owner.
    pub fn finish_move(&self, moving: SlotMove) {
        self.move_keys(&moving);
        let owner = id_of(self.node(moving.to));
        for node in [moving.to, moving.from] {
            let command = ["CLUSTER", "SETSLOT", &moving.slot, "NODE", &owner];
            self.node(node).insist::<()>(&command);
        }
        self.wait_until_healthy();
    }

    /// Returns once all six run, agree, and could fail over.
    pub fn wait_until_healthy(&self) {
        wait_for("a healthy cluster", || {
            let mut agreed = None;
            for node in &self.nodes {
                let view: String = node.ask(&["CLUSTER", "NODES"]).unwrap_or_default();
                let owners = owners(&view);
                let healthy = view.matches("master").count() == SHARDS
                    && view.matches("slave").count() == SHARDS
                    && !view.contains("fail")
                    && owners == *agreed.get_or_insert_with(|| owners.clone())
                    && node.says(&["CLUSTER", "INFO"], "cluster_state:ok");
                if !healthy {
                    return Err(view);
                }
            }
            let mut shards = self.nodes[..SHARDS].iter().map(|node| self.shard_of(node));
            let copied = shards.all(|(primary, replica)| primary.feeds(replica));
            copied.then_some(()).ok_or("a replica lags".to_owned())
        });
    }

    /// For servers that nobody kills: no stall of the machine passes for a failure, and they idle cheaply.
    pub fn calm_down(&self) {
        for node in &self.nodes {
            node.insist::<()>(&["CONFIG", "SET", "cluster-node-timeout", "60000"]);
        }
    }

    fn ask_any<T: redis::FromRedisValue>(&self, words: &[&str]) -> T {
        wait_for("a node that answers", || {
            let mut replies = self.nodes.iter().map(|node| node.ask(words));
            replies.find_map(Result::ok).ok_or(words)
        })
    }

    fn index_of(&self, address: SocketAddr) -> usize {
        let found = self.nodes.iter().position(|n| n.address() == address);
        found.expect("the address is one of these nodes")
    }

    fn node(&self, address: SocketAddr) -> &RedisServer {
        &self.nodes[self.index_of(address)]
    }

    fn partner_of(&self, address: SocketAddr) -> &RedisServer {
        &self.nodes[(self.index_of(address) + SHARDS) % self.nodes.len()]
    }

    /// The primary and the replica of the node's shard.
    fn shard_of<'a>(&'a self, node: &'a RedisServer) -> (&'a RedisServer, &'a RedisServer) {
        let partner = self.partner_of(node.address());
        if node.says(&["INFO", "replication"], "role:master") {
            (node, partner)
        } else {
            (partner, node)
        }
    }
}

fn id_of(node: &RedisServer) -> String {
    node.insist(&["CLUSTER", "MYID"])
}

/// The slots in a reply to `CLUSTER NODES`, in order. Entries for slots on the move are left out.
fn owners(view: &str) -> Vec<(RangeInclusive<u16>, SocketAddr)> {
    let entry = |address: &str, slots: &str| {
        let (first, last) = slots.split_once('-').unwrap_or((slots, slots));
        let address = address.split('@').next()?.parse().ok()?;
        Some((first.parse().ok()?..=last.parse().ok()?, address))
    };
    let mut owners = Vec::new();
    for line in view.lines() {
        let words: Vec<&str> = line.split(' ').collect();
        owners.extend(words[8..].iter().filter_map(|slots| entry(words[1], slots)));
    }
    owners.sort_by_key(|(slots, _)| *slots.start());
    owners
}
