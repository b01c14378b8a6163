//! A quorum of Redis, MySQL and ZooKeeper as one fixture.

use ferrisson::Client;
use harness::proxy::Proxy;

use super::fragile::{Fragile, proxy_for};
use super::{Fixture, Instant, Mysql, Networked, Redis, SLACK, TICK, ZooKeeper, sleep};

pub struct Mixed {
    redis: Redis,
    mysql: Mysql,
    zookeeper: ZooKeeper,
    fragile: Fragile,
}

impl Fixture for Mixed {
    const STORES_EXPIRY: bool = false;
    const FENCES: bool = false;

    async fn start() -> Self {
        Self {
            redis: Redis::start().await,
            mysql: Mysql::start().await,
            zookeeper: ZooKeeper::start().await,
            fragile: Fragile::default(),
        }
    }

    fn stop(&self) {
        self.redis.stop();
        self.mysql.stop();
        self.zookeeper.stop();
    }

    fn urls(&self) -> Vec<String> {
        [self.redis.urls(), self.mysql.urls(), self.zookeeper.urls()].concat()
    }

    fn fragile_urls(&self) -> Vec<String> {
        self.fragile.urls(self)
    }

    fn set_available(&self, available: bool) {
        self.fragile.set_available(self, available);
    }

    /// A grant is made before the slowest member has it, so that one is waited for. A rival's attempt may
    /// have got there first, and then it stays without.
    async fn erase(&self, name: &str) {
        let mut held = Vec::new();
        for url in self.urls() {
            let lock = Client::connect(url).await.unwrap().get_lock(name);
            let patience = Instant::now() + SLACK;
            while !lock.is_locked().await.unwrap() && Instant::now() < patience {
                sleep(TICK).await;
            }
            held.push(lock.is_locked().await.unwrap());
        }
        assert!(held.iter().filter(|held| **held).count() > 1, "{held:?}");
        if held[0] {
            self.redis.erase(name).await;
        }
        if held[1] {
            self.mysql.erase(name).await;
        }
        if held[2] {
            self.zookeeper.erase(name).await;
        }
    }

    async fn leftovers(&self) -> Vec<String> {
        [
            self.redis.leftovers().await,
            self.mysql.leftovers().await,
            self.zookeeper.leftovers().await,
        ]
        .concat()
    }
}

impl Networked for Mixed {
    fn proxy(&self) -> (Proxy, Vec<String>) {
        proxy_for(&self.urls())
    }
}
