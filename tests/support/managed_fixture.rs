//! Redis as a provider sells it: one address, and behind it a proxy that refuses a good deal.

use harness::proxy::Proxy;

use super::fragile::{Fragile, proxy_for};
use super::{Fixture, Networked, Redis, Tap};

pub struct Managed {
    pub redis: Redis,
    pub front: Tap,
    fragile: Fragile,
}

impl Fixture for Managed {
    async fn start() -> Self {
        let redis = Redis::start().await;
        let front = Tap::start(&[redis.server().address()]);
        front.check_slots();
        front.forbid(&["WAIT", "INFO", "CLIENT", "PUBSUB", "CONFIG", "CLUSTER"]);
        Self {
            redis,
            front,
            fragile: Fragile::default(),
        }
    }

    fn stop(&self) {
        self.redis.stop();
    }

    fn urls(&self) -> Vec<String> {
        vec![format!("redis://{}", self.front.addresses()[0])]
    }

    fn fragile_urls(&self) -> Vec<String> {
        self.fragile.urls(self)
    }

    fn set_available(&self, available: bool) {
        self.fragile.set_available(self, available);
    }

    async fn erase(&self, name: &str) {
        self.redis.erase(name).await;
    }

    async fn leftovers(&self) -> Vec<String> {
        self.redis.leftovers().await
    }
}

impl Networked for Managed {
    fn proxy(&self) -> (Proxy, Vec<String>) {
        proxy_for(&self.urls())
    }
}
