//! Independent Redis servers as one fixture.

use harness::proxy::Proxy;

use super::fragile::{Fragile, proxy_for};
use super::{Fixture, Networked, Redis};

pub type RedLock3 = Redises<3>;
pub type RedLock5 = Redises<5>;

pub struct Redises<const N: usize> {
    pub members: Vec<Redis>,
    fragile: Fragile,
}

impl<const N: usize> Redises<N> {
    /// Which members have the key.
    pub fn holders_of(&self, name: &str) -> Vec<usize> {
        let has_key = |index: &usize| self.members[*index].query(&["EXISTS", name]);
        (0..N).filter(has_key).collect()
    }
}

impl<const N: usize> Fixture for Redises<N> {
    async fn start() -> Self {
        let mut members = Vec::new();
        for _ in 0..N {
            members.push(Redis::start().await);
        }
        Self {
            members,
            fragile: Fragile::default(),
        }
    }

    fn stop(&self) {
        self.members.iter().for_each(Redis::stop);
    }

    fn urls(&self) -> Vec<String> {
        self.members.iter().flat_map(Redis::urls).collect()
    }

    fn fragile_urls(&self) -> Vec<String> {
        self.fragile.urls(self)
    }

    fn set_available(&self, available: bool) {
        self.fragile.set_available(self, available);
    }

    async fn erase(&self, name: &str) {
        let erased = self
            .members
            .iter()
            .filter(|member| member.query(&["DEL", name]));
        assert!(erased.count() > N / 2, "{name} was not held");
    }

    async fn leftovers(&self) -> Vec<String> {
        let mut leftovers = Vec::new();
        for member in &self.members {
            leftovers.extend(member.leftovers().await);
        }
        leftovers
    }
}

impl<const N: usize> Networked for Redises<N> {
    fn proxy(&self) -> (Proxy, Vec<String>) {
        proxy_for(&self.urls())
    }
}
