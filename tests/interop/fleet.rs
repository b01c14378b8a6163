//! A Java client and a Rust client on new Redis servers.

use std::fmt::Debug;
use std::slice;
use std::str::FromStr;
use std::time::{Duration, Instant};

use ferrisson::{Client, Config};
use harness::cluster_servers::ClusterServers;
use harness::peer::{PATIENCE, Peer};
use harness::redis_server::RedisServer;
use redis::FromRedisValue;
use tokio::time::{sleep, timeout};

/// Far longer than `PATIENCE`: whoever gets a lock in a test was not let in by the end of this lease.
pub const LONG_LEASE: Duration = Duration::from_secs(3600);

/// One server or a cluster.
pub trait Servers {
    fn url(&self) -> String;
    fn nodes(&self) -> &[RedisServer];
    /// The URL of the one server that has this key.
    fn url_for(&self, key: &str) -> String;
}

impl Servers for RedisServer {
    fn url(&self) -> String {
        self.url()
    }

    fn nodes(&self) -> &[RedisServer] {
        slice::from_ref(self)
    }

    fn url_for(&self, _: &str) -> String {
        self.url()
    }
}

impl Servers for ClusterServers {
    fn url(&self) -> String {
        self.url()
    }

    fn nodes(&self) -> &[RedisServer] {
        &self.nodes
    }

    fn url_for(&self, key: &str) -> String {
        format!("redis://{}", self.primary_of(key))
    }
}

pub struct Fleet<S = RedisServer> {
    pub java: Java,
    pub rust: Client,
    pub server: S,
}

impl Fleet {
    pub async fn start() -> Self {
        Self::start_with(|config| config).await
    }

    pub async fn start_with(configure: impl FnOnce(Config) -> Config) -> Self {
        Self::on(RedisServer::start(), &[], configure).await
    }
}

impl<S: Servers> Fleet<S> {
    /// `Redissons.java` lists the properties.
    pub async fn on(
        server: S,
        properties: &[&str],
        configure: impl FnOnce(Config) -> Config,
    ) -> Self {
        let java = Java::start_with(&server.url(), properties);
        let config = configure(Config::new(server.url()));
        let rust = Client::with_config(config).await.unwrap();
        Self { java, rust, server }
    }

    /// The reply to a command whose second word is its key.
    pub fn ask<T: FromRedisValue>(&self, words: &[&str]) -> T {
        let url = self.server.url_for(words[1]);
        let node = self.server.nodes().iter().find(|node| node.url() == url);
        node.expect("a node has the key").insist(words)
    }

    /// Returns once that many clients listen for the lock, and have stopped asking for it.
    pub async fn until_asleep(&self, name: &str, clients: usize) {
        let lock = self.rust.get_lock(name);
        let channel = match lock.key() {
            key if key.contains('{') => format!("redisson_lock__channel:{key}"),
            key => format!("redisson_lock__channel:{{{key}}}"),
        };
        self.until_asleep_on(&channel, clients).await;
    }

    pub async fn until_asleep_on(&self, channel: &str, clients: usize) {
        let nodes = self.server.nodes();
        let listeners = |family| -> usize {
            let of = |node: &RedisServer| node.ask::<(String, usize)>(&["PUBSUB", family, channel]);
            nodes.iter().flat_map(of).map(|(_, count)| count).sum()
        };
        until("the waiters have subscribed", || {
            listeners("NUMSUB").max(listeners("SHARDNUMSUB")) == clients
        })
        .await;
        self.until_quiet().await;
    }

    pub async fn until_quiet(&self) {
        let (nodes, mut last) = (self.server.nodes(), (0, Instant::now()));
        until("the waiters have stopped asking", || {
            let scripts = |node: &RedisServer| node.calls("eval") + node.calls("evalsha");
            let calls: u64 = nodes.iter().map(scripts).sum();
            if calls != last.0 {
                last = (calls, Instant::now());
            }
            last.1.elapsed() > Duration::from_millis(300)
        })
        .await;
    }
}

/// Calls block their thread, so a test that spawns tasks needs the multi-thread runtime.
pub struct Java(Peer);

impl Java {
    pub fn start(url: &str) -> Self {
        Self::start_with(url, &[])
    }

    pub fn start_with(url: &str, properties: &[&str]) -> Self {
        // A short-lived JVM starts sooner without the optimizing compiler.
        let options = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"];
        Self(Peer::java(url, &[&options, properties].concat()))
    }

    /// Calls a method that returns nothing.
    pub fn run(&mut self, request: &[&str]) {
        self.begin(request);
        self.finish();
    }

    pub fn get<T: FromStr<Err: Debug>>(&mut self, request: &[&str]) -> T {
        self.0.send(request);
        self.0.reply()
    }

    /// The exception of a call that must fail.
    pub fn exception(&mut self, request: &[&str]) -> String {
        self.0.send(request);
        self.0.outcome_within(PATIENCE).unwrap_err()
    }

    /// The first half of `run`, for a method that blocks.
    pub fn begin(&mut self, request: &[&str]) {
        self.0.send(request);
    }

    pub fn finish(&mut self) {
        assert_eq!(self.0.reply::<String>(), "done");
    }

    /// Gives a request to another Java thread, which is an owner of its own, and does not wait for it.
    pub fn start_on(&mut self, thread: &str, request: &[&str]) {
        self.run(&[&["thread", "start", thread], request].concat());
    }

    pub fn is_waiting(&mut self, thread: &str) -> bool {
        !self.get::<bool>(&["thread", "isDone", thread])
    }

    /// The value of that thread's latest request.
    pub fn join(&mut self, thread: &str) -> String {
        self.get(&["thread", "join", thread])
    }

    pub fn run_on(&mut self, thread: &str, request: &[&str]) {
        self.start_on(thread, request);
        assert_eq!(self.join(thread), "done");
    }
}

pub fn millis(duration: Duration) -> String {
    duration.as_millis().to_string()
}

#[track_caller]
pub fn assert_rest_of(lease: Duration, remaining: Duration, began: Instant) {
    let rounding = Duration::from_millis(10);
    let possible = lease - began.elapsed() - rounding..=lease;
    assert!(possible.contains(&remaining), "{remaining:?} of {lease:?}");
}

pub async fn soon<T>(what: &str, future: impl Future<Output = T>) -> T {
    let outcome = timeout(PATIENCE, future).await;
    outcome.unwrap_or_else(|_| panic!("timed out until {what}"))
}

pub async fn until(what: &str, mut condition: impl FnMut() -> bool) {
    soon(what, async {
        while !condition() {
            sleep(Duration::from_millis(5)).await;
        }
    })
    .await;
}
