//! The throw-away servers that a contender works on.

use std::any::Any;
use std::time::Duration;

use harness::redis_server::{RedisServer, wait_until};

use crate::Result;
use crate::delay::{Added, DelayProxy};

const ADDED_ROUND_TRIP: Duration = Duration::from_millis(1);
const PRIMARIES: usize = 3;
const SLOTS: usize = 16384;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Setup {
    Redis,
    /// One server behind a proxy that delays.
    Distant,
    Cluster,
    /// Five servers, of which the first two are in this state.
    RedLock(Minority),
    #[cfg(feature = "mysql")]
    Mysql,
    #[cfg(feature = "zookeeper")]
    ZooKeeper,
    #[cfg(all(feature = "mysql", feature = "zookeeper"))]
    Mixed,
}

impl Setup {
    pub fn is_one_redis(self) -> bool {
        matches!(self, Self::Redis | Self::Distant)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Minority {
    Healthy,
    Killed,
    Frozen,
}

#[derive(Default)]
pub struct Servers {
    pub urls: Vec<String>,
    /// By a proxy in front of them.
    pub added: Option<Added>,
    running: Vec<Box<dyn Any>>,
}

impl Servers {
    pub fn start(setup: Setup) -> Result<Self> {
        let mut servers = Self::default();
        match setup {
            Setup::Redis => servers.add_redis(Minority::Healthy)?,
            Setup::Distant => servers.add_distant_redis()?,
            Setup::Cluster => servers.add_cluster()?,
            Setup::RedLock(minority) => {
                for state in [minority; 2].into_iter().chain([Minority::Healthy; 3]) {
                    servers.add_redis(state)?;
                }
            }
            #[cfg(feature = "mysql")]
            Setup::Mysql => servers.add_mysql()?,
            #[cfg(feature = "zookeeper")]
            Setup::ZooKeeper => servers.add_zookeeper()?,
            #[cfg(all(feature = "mysql", feature = "zookeeper"))]
            Setup::Mixed => {
                servers.add_redis(Minority::Healthy)?;
                servers.add_mysql()?;
                servers.add_zookeeper()?;
            }
        }
        Ok(servers)
    }

    fn add_redis(&mut self, state: Minority) -> Result<()> {
        let mut server = RedisServer::try_start(&[])?;
        match state {
            Minority::Healthy => {}
            Minority::Killed => server.kill(),
            Minority::Frozen => server.freeze(),
        }
        self.add(server.url(), server);
        Ok(())
    }

    fn add_distant_redis(&mut self) -> Result<()> {
        let server = RedisServer::try_start(&[])?;
        let proxy = DelayProxy::start(server.address(), ADDED_ROUND_TRIP)?;
        self.added = Some(proxy.added);
        self.add(format!("redis://{}", proxy.address), server);
        Ok(())
    }

    /// With no replicas, so no client waits for their acknowledgements.
    fn add_cluster(&mut self) -> Result<()> {
        let mut nodes: Vec<RedisServer> = Vec::new();
        for index in 0..PRIMARIES {
            let node = RedisServer::try_start(&["--cluster-enabled", "yes"])?;
            let first = (index * SLOTS / PRIMARIES).to_string();
            let last = ((index + 1) * SLOTS / PRIMARIES - 1).to_string();
            node.ask::<()>(&["CLUSTER", "ADDSLOTSRANGE", &first, &last])?;
            for earlier in &nodes {
                let port = earlier.address().port().to_string();
                node.ask::<()>(&["CLUSTER", "MEET", "127.0.0.1", &port])?;
            }
            nodes.push(node);
        }
        let is_ready = |node: &RedisServer| node.says(&["CLUSTER", "INFO"], "cluster_state:ok");
        wait_until("a healthy cluster", || nodes.iter().all(is_ready));
        self.add(format!("redis-cluster://{}", nodes[0].address()), nodes);
        Ok(())
    }

    /// With its default settings, so each commit waits for the disk.
    #[cfg(feature = "mysql")]
    fn add_mysql(&mut self) -> Result<()> {
        let server = harness::mysql_server::MysqlServer::try_start(&[])?;
        self.add(server.url(), server);
        Ok(())
    }

    /// With its default settings, so each write waits for the disk.
    #[cfg(feature = "zookeeper")]
    fn add_zookeeper(&mut self) -> Result<()> {
        let server = harness::zookeeper_server::ZooKeeperServer::try_start(&[])?;
        self.add(server.url(), server);
        Ok(())
    }

    fn add(&mut self, url: String, server: impl Any) {
        self.urls.push(url);
        self.running.push(Box::new(server));
    }
}
