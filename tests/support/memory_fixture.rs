//! `memory://` as a fixture.

use std::sync::atomic::{AtomicUsize, Ordering};

use ferrisson::{Client, MemoryControl};

use super::{Fixture, NAME};

pub struct Memory {
    url: String,
    client: Client,
}

impl Memory {
    pub fn control(&self) -> MemoryControl {
        self.client.memory().unwrap()
    }
}

impl Fixture for Memory {
    const MANY_NAMES: u64 = 2_500;

    async fn start() -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        let url = format!("memory://fixture-{}", NEXT.fetch_add(1, Ordering::Relaxed));
        let client = Client::connect(&url).await.unwrap();
        Self { url, client }
    }

    fn stop(&self) {
        self.set_available(false);
    }

    fn urls(&self) -> Vec<String> {
        vec![self.url.clone()]
    }

    fn fragile_urls(&self) -> Vec<String> {
        self.urls()
    }

    fn set_available(&self, available: bool) {
        self.control().set_available(available);
    }

    async fn erase(&self, name: &str) {
        assert!(self.control().lose(name), "{name} was not held");
    }

    /// The store cannot be listed, so this asks for the name that most tests use.
    async fn leftovers(&self) -> Vec<String> {
        let readers = self.client.get_read_write_lock(NAME).read_lock();
        let locked = self.client.get_lock(NAME).is_locked().await.unwrap()
            || readers.is_locked().await.unwrap();
        Vec::from_iter(locked.then(|| format!("lock {NAME}")))
    }
}
