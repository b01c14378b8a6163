//! Servers that are no replicas of each other: one, the members of a quorum, or an ensemble.
//!
//! None waits for its disk, since the run kills processes and not the machine.

use std::net::SocketAddr;
use std::thread;

use fastrand::Rng;
use harness::mysql_server::MysqlServer;
use harness::proxy::Proxy;
use harness::redis_server::RedisServer;
use harness::zookeeper_server::ZooKeeperServer;
use mysql_async::prelude::Queryable;

use super::ServerFault::{self, *};
use super::{Context, Route, Servers, leftovers, lost_items, redis_faults};
use crate::Result;
use crate::pace::{comes_true, fault_length};

/// A short log is loaded quickly.
pub const DURABLE: &[&str] = [
    ["--appendonly", "yes"],
    ["--appendfsync", "no"],
    ["--auto-aof-rewrite-min-size", "4mb"],
]
.as_flattened();

#[derive(Clone, Copy, PartialEq)]
pub enum Storage {
    Disk,
    Memory,
    /// In memory, with a limit and eviction.
    Cache,
}

pub enum Server {
    Redis(RedisServer, Storage),
    Mysql(MysqlServer),
    ZooKeeper(ZooKeeperServer),
}

/// Calls a method that each kind of server has.
macro_rules! any {
    ($server:expr, $method:ident) => {
        match $server {
            Server::Redis(server, _) => server.$method(),
            Server::Mysql(server) => server.$method(),
            Server::ZooKeeper(server) => server.$method(),
        }
    };
}

impl Server {
    pub fn redis() -> Self {
        Self::Redis(RedisServer::start_with(DURABLE), Storage::Disk)
    }

    pub fn forgetful_redis() -> Self {
        Self::Redis(RedisServer::start(), Storage::Memory)
    }

    pub fn cache() -> Self {
        let arguments = [
            "--maxmemory-policy",
            "volatile-lru",
            "--maxmemory",
            redis_faults::CACHE_SIZE,
        ];
        Self::Redis(RedisServer::start_with(&arguments), Storage::Cache)
    }

    pub fn mysql() -> Self {
        Self::Mysql(MysqlServer::start_with(&[
            "--innodb-flush-log-at-trx-commit=2",
            "--sync-binlog=0",
            "--max-connections=1000",
        ]))
    }

    pub fn zookeeper() -> Self {
        Self::ZooKeeper(ZooKeeperServer::start())
    }

    pub fn ensemble(size: usize) -> impl Iterator<Item = Self> {
        let servers = ZooKeeperServer::ensemble(size).unwrap_or_else(|error| panic!("{error}"));
        servers.into_iter().map(Self::ZooKeeper)
    }

    fn is_leader(&self) -> bool {
        matches!(self, Self::ZooKeeper(server) if server.is_leader())
    }

    /// A member of an ensemble serves nobody during an election.
    fn serves(&self) -> bool {
        let Self::ZooKeeper(server) = self else {
            return true;
        };
        server
            .report("srvr")
            .is_ok_and(|text| text.contains("Mode:"))
    }
}

pub struct Independent(Vec<Server>);

impl Independent {
    pub fn of(servers: impl IntoIterator<Item = Server>) -> Box<dyn Servers> {
        Box::new(Self(servers.into_iter().collect()))
    }

    fn is_ensemble(&self) -> bool {
        matches!(self.0[..], [Server::ZooKeeper(_), Server::ZooKeeper(_), ..])
    }

    fn addresses(&self) -> Vec<SocketAddr> {
        self.0.iter().map(|each| any!(each, address)).collect()
    }

    fn redises(&mut self) -> Vec<&mut RedisServer> {
        let redises = self.0.iter_mut().filter_map(|server| match server {
            Server::Redis(redis, _) => Some(redis),
            _ => None,
        });
        redises.collect()
    }

    fn restart_empty(&mut self, rng: &mut Rng, context: &Context<'_>) {
        // Briefly, so that holders are still valid when it is back.
        let downtime = fault_length(rng) / 4;
        if let [only] = &mut self.0[..] {
            let stop = |server: &mut Server| {
                if let Server::Mysql(mysql) = server {
                    let erase = "DELETE FROM ferrisson_locks; DELETE FROM ferrisson_tokens";
                    let erased =
                        leftovers::with_mysql(mysql, async |it| Ok(it.query_drop(erase).await?));
                    // A deadlock with a client only spares some rows.
                    let _ =
                        erased.inspect_err(|error| eprintln!("MySQL lost less than all: {error}"));
                }
                if let Server::Redis(redis, _) = server {
                    lost_items::record_erased(redis, context.journal);
                }
                any!(server, kill);
            };
            return context.lose_data(only, stop, |server| {
                thread::sleep(downtime);
                any!(server, restart);
            });
        }
        let count = rng.usize(1..self.0.len());
        let (victims, mut members) = (rng.choose_multiple(0..self.0.len(), count), self.redises());
        redis_faults::kill_forgetful(&mut members, &victims, context);
        thread::sleep(downtime);
        victims.iter().for_each(|&index| members[index].restart());
    }
}

impl Servers for Independent {
    fn route(&mut self) -> Route {
        let links: Vec<Proxy> = self.addresses().chunks(1).map(Proxy::start).collect();
        let hosts = links.iter().map(|link| link.addresses()[0].to_string());
        let urls = if self.is_ensemble() {
            vec![format!("zookeeper://{}", Vec::from_iter(hosts).join(","))]
        } else {
            let detour = |(server, host): (&Server, String)| {
                any!(server, url).replace(&any!(server, address).to_string(), &host)
            };
            self.0.iter().zip(hosts).map(detour).collect()
        };
        Route { links, urls }
    }

    /// Redisson's own holds are not safe from a failover, an empty restart or eviction.
    fn java_url(&self) -> Option<String> {
        let hosts = Vec::from_iter(self.addresses().iter().map(ToString::to_string));
        match &self.0[..] {
            [Server::Redis(server, Storage::Disk)] => Some(server.url()),
            _ => self
                .is_ensemble()
                .then(|| format!("zookeeper://{}", hosts.join(","))),
        }
    }

    fn faults(&self) -> Vec<ServerFault> {
        match self.0[0] {
            Server::Redis(_, Storage::Disk) => {
                vec![KillServer, FreezeServer, FlushScripts, ExhaustMemory]
            }
            Server::Redis(_, Storage::Memory) => {
                vec![RestartEmpty, FreezeServer, FlushScripts, ExhaustMemory]
            }
            Server::Redis(_, Storage::Cache) => vec![RestartEmpty, FreezeServer, Overfill],
            Server::Mysql(_) => vec![KillServer, FreezeServer, RestartEmpty],
            Server::ZooKeeper(_) => vec![KillServer, FreezeServer, KillPrimary, Partition],
        }
    }

    fn inject(&mut self, fault: ServerFault, rng: &mut Rng, context: &Context<'_>) {
        let (length, mut index) = (fault_length(rng), rng.usize(..self.0.len()));
        if fault == KillPrimary || fault == Partition && rng.bool() {
            index = self.0.iter().position(Server::is_leader).unwrap_or(index);
        }
        match fault {
            FlushScripts => (self.redises().iter()).for_each(|it| redis_faults::flush_scripts(it)),
            ExhaustMemory => {
                let redises = self.redises();
                redis_faults::exhaust_memory(redises[index % redises.len()], length);
            }
            Overfill => redis_faults::overfill(self.redises()[0], length, context),
            RestartEmpty => self.restart_empty(rng, context),
            Partition => {
                // Twice as long, so that the others may elect a leader meanwhile.
                let servers = self.addresses();
                context.partition(&servers, &servers[index..=index], rng, || {
                    thread::sleep(length * 2)
                });
            }
            FreezeServer => {
                any!(&mut self.0[index], freeze);
                thread::sleep(length);
                any!(&mut self.0[index], thaw);
            }
            _ => {
                any!(&mut self.0[index], kill);
                thread::sleep(length);
                any!(&mut self.0[index], restart);
            }
        }
        let healthy = comes_true(6, || self.0.iter().all(Server::serves));
        assert!(healthy, "the ensemble has no leader");
    }

    fn leftovers(&self) -> Result<Vec<String>> {
        let mut left = Vec::new();
        for server in &self.0 {
            left.extend(match server {
                Server::Redis(server, _) => leftovers::in_redis(server)?,
                Server::Mysql(server) => leftovers::in_mysql(server)?,
                Server::ZooKeeper(server) => leftovers::in_zookeeper(server)?,
            });
        }
        Ok(left)
    }
}
