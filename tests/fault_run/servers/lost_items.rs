//! Finds out what the servers lose of the queues.

use std::collections::BTreeSet;
use std::time::Duration;

use harness::redis_server::RedisServer;
use harness::topology::Topology;

use crate::client::queue_names;
use crate::history::{Event, Journal, now};
use crate::pace::REPLICA_LAG;
use crate::queue_steps::Step;

/// In an entry of a delayed queue: an id of 8 bytes, its length, and the value's length.
const BEFORE_THE_VALUE: usize = 8 + 1 + 8;

/// For a server that is about to be killed, and keeps nothing. It takes no write from now on.
pub fn record_erased(server: &RedisServer, journal: &Journal) {
    server.insist::<()>(&["CLIENT", "PAUSE", "10000", "WRITE"]);
    for name in queue_names() {
        let delayed = format!("redisson_delay_queue:{name}");
        for (key, start) in [(&name, 0), (&delayed, BEFORE_THE_VALUE)] {
            for entry in server.insist::<Vec<Vec<u8>>>(&["LRANGE", key, "0", "-1"]) {
                let item = String::from_utf8_lossy(&entry[start..]).parse();
                let item = item.expect("an item is a number");
                journal.queue(&name, Step::Erased { item });
            }
        }
    }
}

/// The replication ids of healthy servers. A promotion makes a new one, so they also show a failover that no fault aimed at.
pub struct Lineage {
    seen: Duration,
    all: BTreeSet<String>,
    of_queues: Vec<String>,
}

impl Lineage {
    pub fn of(servers: &mut impl Topology) -> Self {
        let id = |server: &RedisServer| {
            let info: String = server.insist(&["INFO", "replication"]);
            let line = info.lines().find(|it| it.starts_with("master_replid:"));
            line.expect("a server has a replication id").to_owned()
        };
        Self {
            seen: now(),
            all: servers.nodes().iter().map(id).collect(),
            of_queues: queue_names().map(|it| id(servers.serving(&it))).collect(),
        }
    }

    /// Records the queues whose primaries have been replaced since the last look. A slot that has only moved is not one.
    pub fn update(&mut self, servers: &mut impl Topology, journal: &Journal) {
        let next = Self::of(servers);
        let ids = self.of_queues.iter().zip(&next.of_queues);
        for (name, (old, new)) in queue_names().zip(ids) {
            if !next.all.contains(old) || !self.all.contains(new) {
                let step = Step::Failover { until: now() };
                journal.record_at(self.seen - REPLICA_LAG, Event::Queue { name, step });
            }
        }
        *self = next;
    }
}
