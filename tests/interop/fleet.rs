//! A Java client and a Rust client on one new Redis server.

use std::fmt::Debug;
use std::str::FromStr;
use std::time::{Duration, Instant};

use ferrisson::{Client, Config};
use tokio::time::{sleep, timeout};

use crate::peer::{PATIENCE, Peer};
use crate::redis_server::RedisServer;

/// Far longer than `PATIENCE`: whoever gets a lock in a test was not let in by the end of this lease.
pub const LONG_LEASE: Duration = Duration::from_secs(3600);

pub struct Fleet {
    pub java: Java,
    pub rust: Client,
    pub server: RedisServer,
}

impl Fleet {
    pub async fn start() -> Self {
        Self::start_with(|config| config).await
    }

    pub async fn start_with(configure: impl FnOnce(Config) -> Config) -> Self {
        let server = RedisServer::start();
        let java = Java::start(&server.url());
        let config = configure(Config::new(server.url()));
        let rust = Client::with_config(config).await.unwrap();
        Self { java, rust, server }
    }

    /// Returns once that many clients listen for the lock, and have stopped asking for it.
    pub async fn until_asleep(&self, name: &str, clients: usize) {
        let channel = if name.contains('{') {
            format!("redisson_lock__channel:{name}")
        } else {
            format!("redisson_lock__channel:{{{name}}}")
        };
        let mut admin = self.server.admin();
        let mut numsub = redis::cmd("PUBSUB");
        numsub.arg("NUMSUB").arg(&channel);
        until("the waiters have subscribed", || {
            numsub.query::<(String, usize)>(&mut admin).unwrap().1 == clients
        })
        .await;

        let mut last = (String::new(), Instant::now());
        until("the waiters have stopped asking", || {
            let calls = script_calls(&mut admin);
            if calls != last.0 {
                last = (calls, Instant::now());
            }
            last.1.elapsed() > Duration::from_millis(300)
        })
        .await;
    }
}

/// The server's statistics for `EVAL` and `EVALSHA`.
fn script_calls(admin: &mut redis::Connection) -> String {
    let info: String = redis::cmd("INFO").arg("commandstats").query(admin).unwrap();
    let of_scripts = |line: &&str| line.starts_with("cmdstat_eval");
    info.lines().filter(of_scripts).collect()
}

/// Calls block their thread, so a test that spawns tasks needs the multi-thread runtime.
pub struct Java(Peer);

impl Java {
    pub fn start(url: &str) -> Self {
        // A short-lived JVM starts sooner without the optimizing compiler.
        let options = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"];
        Self(Peer::java(url, &options))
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
}

pub fn millis(duration: Duration) -> String {
    duration.as_millis().to_string()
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
