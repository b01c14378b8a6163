//! Servers that come back from a kill with their own data: one, the members of a quorum, or an ensemble.
//!
//! Each hands a write to the operating system before it replies. None waits for its disk, since the run kills
//! processes and not the machine.

use std::net::SocketAddr;
use std::thread;

use fastrand::Rng;

use super::ServerFault::{self, *};
use super::{Route, Servers, flush_scripts, leftovers};
use crate::Result;
use crate::pace::{comes_true, fault_length};
use crate::support::{MysqlServer, Proxy, RedisServer, ZooKeeperServer};

pub enum Server {
    Redis(RedisServer),
    Mysql(MysqlServer),
    ZooKeeper(ZooKeeperServer),
}

/// Calls a method that each kind of server has.
macro_rules! any {
    ($server:expr, $method:ident) => {
        match $server {
            Server::Redis(server) => server.$method(),
            Server::Mysql(server) => server.$method(),
            Server::ZooKeeper(server) => server.$method(),
        }
    };
}

impl Server {
    pub fn redis() -> Self {
        let arguments = [
            ["--appendonly", "yes"],
            ["--appendfsync", "no"],
            // A short log is loaded quickly.
            ["--auto-aof-rewrite-min-size", "4mb"],
        ];
        Self::Redis(RedisServer::start_with(arguments.as_flattened()))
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

    fn redises(&self) -> impl Iterator<Item = &RedisServer> {
        self.0.iter().filter_map(|server| match server {
            Server::Redis(redis) => Some(redis),
            _ => None,
        })
    }
}

impl Servers for Independent {
    fn route(&mut self) -> Route {
        let addresses: Vec<SocketAddr> = self.0.iter().map(|each| any!(each, address)).collect();
        let links: Vec<Proxy> = addresses.chunks(1).map(Proxy::start).collect();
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

    fn faults(&self) -> Vec<ServerFault> {
        let mut faults = vec![KillServer, FreezeServer];
        faults.extend(self.redises().next().map(|_| FlushScripts));
        faults.extend(self.is_ensemble().then_some(KillPrimary));
        faults
    }

    fn inject(&mut self, fault: ServerFault, rng: &mut Rng) {
        if fault == FlushScripts {
            return self.redises().for_each(flush_scripts);
        }
        let (length, mut index) = (fault_length(rng), rng.usize(..self.0.len()));
        if fault == KillPrimary {
            index = self.0.iter().position(Server::is_leader).unwrap_or(index);
        }
        let victim = &mut self.0[index];
        if fault == FreezeServer {
            any!(victim, freeze);
            thread::sleep(length);
            any!(victim, thaw);
        } else {
            any!(victim, kill);
            thread::sleep(length);
            any!(victim, restart);
        }
        let healthy = comes_true(6, || self.0.iter().all(Server::serves));
        assert!(healthy, "the ensemble has no leader");
    }

    fn leftovers(&self) -> Result<Vec<String>> {
        let mut left = Vec::new();
        for server in &self.0 {
            left.extend(match server {
                Server::Redis(server) => leftovers::in_redis(server)?,
                Server::Mysql(server) => leftovers::in_mysql(server)?,
                Server::ZooKeeper(server) => leftovers::in_zookeeper(server)?,
            });
        }
        Ok(left)
    }
}
