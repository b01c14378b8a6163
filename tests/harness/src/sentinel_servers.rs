//! A primary, its replicas and three sentinels, which fail over in about two seconds, or more slowly before Redis 7.
//!
//! Its calls block.

use std::net::SocketAddr;

use crate::redis_server::{QUICK_REPLICATION, RedisServer, wait_for, wait_until};
use crate::redis_version::is_older_than;

/// The name under which the sentinels know the primary.
pub const SERVICE: &str = "locks";

#[derive(Debug)]
pub struct SentinelServers {
    /// The data servers, whose roles change.
    pub nodes: Vec<RedisServer>,
    pub sentinels: Vec<RedisServer>,
}

impl SentinelServers {
    /// Returns once they are healthy.
    pub fn start() -> Self {
        Self::with_replicas(1)
    }

    pub fn with_replicas(count: usize) -> Self {
        let nodes =
            Vec::from_iter((0..=count).map(|_| RedisServer::start_with(&QUICK_REPLICATION)));
        let port = nodes[0].address().port().to_string();
        for replica in &nodes[1..] {
            replica.insist::<()>(&["REPLICAOF", "127.0.0.1", &port]);
        }
        let configuration = format!(
            "sentinel monitor {SERVICE} 127.0.0.1 {port} 2\n\
             sentinel down-after-milliseconds {SERVICE} 1000\n\
             sentinel failover-timeout {SERVICE} 2000\n"
        );
        let sentinel = |_| RedisServer::start_sentinel(&configuration);
        let servers = Self {
            nodes,
            sentinels: (0..3).map(sentinel).collect(),
        };
        servers.wait_until_healthy();
        servers
    }

    pub fn url(&self) -> String {
        let address = |sentinel: &RedisServer| sentinel.address().to_string();
        let hosts: Vec<String> = self.sentinels.iter().map(address).collect();
        format!("redis-sentinel://{}/{SERVICE}", hosts.join(","))
    }

    /// The data server that two sentinels name, dead or alive.
    pub fn primary(&self) -> SocketAddr {
        wait_for("two sentinels that agree", || {
            let mut addresses = self.nodes.iter().map(RedisServer::address);
            let votes = |at| self.sentinels.iter().filter(move |s| names(s, at));
            addresses.find(|&at| votes(at).nth(1).is_some()).ok_or(())
        })
    }

    /// One of the other data servers.
    pub fn replica(&self) -> SocketAddr {
        self.other_than(self.primary())[0].address()
    }

    /// The data server or sentinel at this address.
    pub fn server(&mut self, address: SocketAddr) -> &mut RedisServer {
        let mut all = self.nodes.iter_mut().chain(&mut self.sentinels);
        let found = all.find(|server| server.address() == address);
        found.expect("the address is one of these servers")
    }

    /// Runs `SENTINEL FAILOVER`, and returns once the primary and a replica have changed places.
    pub fn planned_failover(&self) {
        self.announce_failover();
        self.wait_until_healthy();
    }

    /// Runs `SENTINEL FAILOVER`, and returns once all sentinels name a new primary.
    pub fn announce_failover(&self) {
        let replicas = self.other_than(self.primary());
        wait_until("a planned failover", || {
            let knows = |it: &&RedisServer| replicas.iter().any(|new| names(it, new.address()));
            let told = self.sentinels.iter().filter(knows).count();
            if told == 0 {
                // Refused while one is under way, and until the replica counts as fit.
                let _ = self.sentinels[0].ask::<()>(&["SENTINEL", "FAILOVER", SERVICE]);
            }
            told == self.sentinels.len()
        });
    }

    /// Restarts a killed server. A primary is first replaced, or its replica would copy its empty memory.
    pub fn rejoin(&mut self, address: SocketAddr) {
        if self.nodes.iter().all(|node| node.address() != address) {
            return self.server(address).restart();
        }
        wait_until("a failover", || self.primary() != address);
        let port = self.primary().port().to_string();
        self.server(address)
            .restart_with(&["--replicaof", "127.0.0.1", &port]);
    }

    /// Returns once all run, agree, and could fail over.
    pub fn wait_until_healthy(&self) {
        self.set_periods("100", "100");
        wait_for("healthy sentinels", || {
            let address = self.primary();
            let replicas = self.other_than(address);
            let feeds_all = |it: &RedisServer| {
                it.address() == address && replicas.iter().all(|to| it.feeds(to))
            };
            let ready = |sentinel| is_ready(sentinel, address, replicas.len());
            if self.nodes.iter().any(feeds_all) && self.sentinels.iter().all(ready) {
                return Ok(());
            }
            Err(Vec::from_iter(
                self.nodes
                    .iter()
                    .map(|node| node.ask::<String>(&["INFO", "replication"])),
            ))
        });
        // A failover looks at the replica once a second. With shorter periods it finds that look too old,
        // or the other sentinels undo the promotion before it is announced.
        self.set_periods("300", "600");
    }

    /// For servers that nobody kills: no stall of the machine passes for a failure, and they idle cheaply.
    pub fn calm_down(&self) {
        for sentinel in &self.sentinels {
            let patience = "down-after-milliseconds";
            sentinel.insist::<()>(&["SENTINEL", "SET", SERVICE, patience, "60000"]);
        }
        self.set_periods("1000", "10000");
    }

    /// A sentinel forgets these when it restarts. Before Redis 7 they are fixed.
    fn set_periods(&self, ping: &str, news: &str) {
        if is_older_than((7, 0)) {
            return;
        }
        let periods = [
            ["ping-period", ping],
            ["ask-period", ping],
            ["info-period", news],
            ["publish-period", news],
            ["tilt-period", "100"],
        ];
        let command = [&["SENTINEL", "DEBUG"], periods.as_flattened()].concat();
        for sentinel in &self.sentinels {
            sentinel.insist::<()>(&command);
        }
    }

    fn other_than(&self, address: SocketAddr) -> Vec<&RedisServer> {
        Vec::from_iter(self.nodes.iter().filter(|it| it.address() != address))
    }
}

fn names(sentinel: &RedisServer, primary: SocketAddr) -> bool {
    let named = sentinel.ask::<(String, u16)>(&["SENTINEL", "GET-MASTER-ADDR-BY-NAME", SERVICE]);
    named.is_ok_and(|(_, port)| port == primary.port())
}

/// Whether it sees the primary, the replicas and its two peers, with no flag of trouble on any.
fn is_ready(sentinel: &RedisServer, primary: SocketAddr, replicas: usize) -> bool {
    let count = |words: &[&str], wanted: &[[&str; 2]]| {
        let entries: Vec<Vec<String>> = sentinel.ask(words).unwrap_or_default();
        let fits = |entry: &&Vec<String>| {
            let has = |field: &[&str; 2]| entry.chunks(2).any(|pair| pair == field);
            wanted.iter().all(has)
        };
        entries.iter().filter(fits).count()
    };
    let port = primary.port().to_string();
    let serving = [["flags", "master"], ["port", &port]];
    let following = [["flags", "slave"], ["master-link-status", "ok"]];
    let peers = |flags| count(&["SENTINEL", "SENTINELS", SERVICE], &[["flags", flags]]);
    count(&["SENTINEL", "MASTERS"], &serving) == 1
        && count(&["SENTINEL", "REPLICAS", SERVICE], &following) == replicas
        // Valkey remembers that a peer once found a primary down.
        && peers("sentinel") + peers("sentinel,master_down") == 2
}
