//! The throw-away servers that a contender works on.

use std::any::Any;

use crate::Result;
use crate::redis_server::RedisServer;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Setup {
    Redis,
    /// Five servers, of which the first two are in this state.
    RedLock(Minority),
    #[cfg(feature = "mysql")]
    Mysql,
    #[cfg(feature = "zookeeper")]
    ZooKeeper,
    #[cfg(all(feature = "mysql", feature = "zookeeper"))]
    Mixed,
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
    running: Vec<Box<dyn Any>>,
}

impl Servers {
    pub fn start(setup: Setup) -> Result<Self> {
        let mut servers = Self::default();
        match setup {
            Setup::Redis => servers.add_redis(Minority::Healthy)?,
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

    /// With its default settings, so each commit waits for the disk.
    #[cfg(feature = "mysql")]
    fn add_mysql(&mut self) -> Result<()> {
        let server = crate::mysql_server::MysqlServer::try_start(&[])?;
        self.add(server.url(), server);
        Ok(())
    }

    /// With its default settings, so each write waits for the disk.
    #[cfg(feature = "zookeeper")]
    fn add_zookeeper(&mut self) -> Result<()> {
        let server = crate::zookeeper_server::ZooKeeperServer::try_start(&[])?;
        self.add(server.url(), server);
        Ok(())
    }

    fn add(&mut self, url: String, server: impl Any) {
        self.urls.push(url);
        self.running.push(Box::new(server));
    }
}

pub fn redis_version() -> Result<String> {
    let server = RedisServer::try_start(&[])?;
    let info: redis::InfoDict = redis::cmd("INFO").query(&mut server.admin())?;
    Ok(info.get("redis_version").ok_or("INFO has no version")?)
}
