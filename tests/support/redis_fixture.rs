//! One Redis server as a fixture, and ways to see what it stores.

use std::cell::Cell;
use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;

use harness::eventually;
use harness::proxy::Proxy;
use parking_lot::{Mutex, MutexGuard};
use redis::FromRedisValue;

use super::env::Tune;
use super::fragile::{Fragile, proxy_for};
use super::{Env, Fixture, Networked, RedisServer, Subject, Tap};

pub struct Redis {
    server: Arc<Mutex<RedisServer>>,
    is_reused: bool,
    fragile: Fragile,
}

thread_local! {
    /// Set for a test that can neither stop nor reconfigure its servers. Starting one costs more than most tests.
    pub(super) static MAY_REUSE: Cell<bool> = const { Cell::new(false) };
}

static IDLE: Mutex<Vec<Arc<Mutex<RedisServer>>>> = Mutex::new(Vec::new());

impl Drop for Redis {
    fn drop(&mut self) {
        if self.is_reused {
            IDLE.lock().push(self.server.clone());
        }
    }
}

impl Redis {
    pub fn server(&self) -> MutexGuard<'_, RedisServer> {
        self.server.lock()
    }

    /// Runs one command, on a connection of its own.
    pub fn query<T: FromRedisValue>(&self, words: &[&str]) -> T {
        let mut connection = self.server().admin();
        let reply = redis::cmd(words[0]).arg(&words[1..]).query(&mut connection);
        reply.unwrap_or_else(|error| panic!("{words:?}: {error}"))
    }

    pub fn run(&self, words: &[&str]) {
        self.query(words)
    }

    /// Deletes a string, and returns what it was.
    pub fn remove<T: FromRedisValue>(&self, key: &str) -> T {
        let value = self.query(&["GET", key]);
        self.run(&["DEL", key]);
        value
    }

    pub fn keys(&self) -> Vec<String> {
        let mut keys: Vec<String> = self.query(&["KEYS", "*"]);
        keys.sort();
        keys
    }

    pub fn scripts_run(&self) -> u64 {
        self.server().calls("evalsha")
    }

    pub fn channels(&self) -> Vec<String> {
        self.query(&["PUBSUB", "CHANNELS"])
    }

    /// The one field of a held lock's hash, and its count.
    pub fn owner_of(&self, name: &str) -> (String, u32) {
        let fields: HashMap<String, u32> = self.query(&["HGETALL", name]);
        assert_eq!(fields.len(), 1, "{name} holds {fields:?}");
        fields.into_iter().next().unwrap()
    }

    /// The lines of `CLIENT LIST` that carry the client's name.
    pub fn connections_of(&self, client_id: &str) -> Vec<String> {
        let list: String = self.query(&["CLIENT", "LIST"]);
        let name = format!(" name=ferrisson:{client_id} ");
        let lines = list.lines().filter(|line| line.contains(&name));
        lines.map(str::to_owned).collect()
    }
}

/// Fencing counters stay for good, and the records of requests until they expire.
pub(super) fn is_kept(key: &str) -> bool {
    key.starts_with("redisson_lock_token:") || key.starts_with("redisson_request:")
}

fn urls_of(addresses: &[SocketAddr]) -> Vec<String> {
    addresses.iter().map(|at| format!("redis://{at}")).collect()
}

impl Fixture for Redis {
    const MANY_NAMES: u64 = 2_500;

    async fn start() -> Self {
        let is_reused = MAY_REUSE.get();
        let idle = is_reused.then(|| IDLE.lock().pop()).flatten();
        let server = idle.inspect(|server| server.lock().insist(&["FLUSHALL"]));
        let server = server.unwrap_or_else(|| {
            let server = RedisServer::start();
            if is_reused {
                server.end_with_this_process();
            }
            Arc::new(Mutex::new(server))
        });
        Self {
            server,
            is_reused,
            fragile: Fragile::default(),
        }
    }

    fn stop(&self) {
        if !self.is_reused {
            self.server().kill();
        }
    }

    fn urls(&self) -> Vec<String> {
        vec![self.server().url()]
    }

    fn fragile_urls(&self) -> Vec<String> {
        self.fragile.urls(self)
    }

    fn set_available(&self, available: bool) {
        self.fragile.set_available(self, available);
    }

    async fn erase(&self, name: &str) {
        assert!(self.query::<bool>(&["DEL", name]), "{name} was not held");
    }

    async fn leftovers(&self) -> Vec<String> {
        let mut keys = self.keys();
        keys.retain(|key| !is_kept(key));
        let keys = keys.into_iter().map(|key| format!("key {key}"));
        let channels = self.channels().into_iter();
        keys.chain(channels.map(|channel| format!("channel {channel}")))
            .collect()
    }
}

impl Networked for Redis {
    fn proxy(&self) -> (Proxy, Vec<String>) {
        proxy_for(&self.urls())
    }
}

impl Env<Redis> {
    /// A client behind a proxy that reads its commands.
    ///
    /// The server already knows the script, so that a rule meets a command that really runs.
    pub async fn tapped(&self, tune: impl Tune) -> (Subject, Tap) {
        let tap = Tap::start(&[self.server().address()]);
        self.keep(&tap);
        let client = self.client_at(&urls_of(tap.addresses()), tune).await;
        client.get_lock("warm-up lock").is_locked().await.unwrap();
        tap.forget();
        (client, tap)
    }

    /// Like `tapped`, once the client has found that objects can share a script call.
    pub async fn batching(&self, tune: impl Tune) -> (Subject, Tap) {
        let (client, tap) = self.tapped(tune).await;
        let ask = async |n| {
            client
                .get_lock(format!("warm-up lock {n}"))
                .is_locked()
                .await
        };
        eventually!({
            futures_util::future::try_join_all((0..20).map(ask))
                .await
                .unwrap();
            tap.largest_batch() > 1
        });
        tap.forget();
        (client, tap)
    }
}
