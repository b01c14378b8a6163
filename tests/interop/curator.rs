//! Locks shared with Curator's `InterProcessMutex`.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use ferrisson::{Client, Config, RLock};
use harness::zookeeper_server::{QUICK, ZooKeeperServer};
use tokio::task::JoinSet;

use crate::fleet::{Java, LONG_LEASE, soon, until};

pub const PATH: &str = "/locks/orders";

pub struct Pair {
    pub java: Java,
    pub rust: Client,
    pub server: ZooKeeperServer,
}

impl Pair {
    pub async fn start() -> Self {
        // Curator makes a missing parent only once for each node, so it fails if two sweeps of empty parents come that close.
        let usual_sweeps = [QUICK, &["-Dznode.container.checkIntervalMs=60000"]].concat();
        let server = ZooKeeperServer::try_start(&usual_sweeps).unwrap();
        let url = format!("{}/shop", server.url());
        let java = Java::start(&url);
        // A waiter looks again after this long, so here only a watch can wake it.
        let config = Config::new(url).lock_watchdog_timeout(LONG_LEASE);
        let rust = Client::with_config(config).await.unwrap();
        Self { java, rust, server }
    }

    pub async fn until_watched(&self, nodes: usize) {
        // Curator also watches the ensemble's configuration.
        let of_lock = |path: &&String| path.contains(PATH);
        let watched = || self.server.watches().iter().filter(of_lock).count();
        until("the waiters watch", || watched() == nodes).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_side_keeps_the_other_out() {
    let mut pair = Pair::start().await;
    for (name, path) in [
        (PATH, PATH),
        ("/订单/a b", "/订单/a b"),
        ("stock 7", "/ferrisson-names/stock%207"),
    ] {
        let lock = pair.rust.get_lock(name);
        let guard = lock.acquire().await.unwrap();
        assert!(!pair.java.get::<bool>(&["mutex", "acquire", path, "20"]));
        guard.unlock().await.unwrap();

        assert!(pair.java.get::<bool>(&["mutex", "acquire", path, "0"]));
        assert!(lock.is_locked().await.unwrap(), "{name}");
        assert!(!lock.try_lock().await.unwrap(), "{name}");
        pair.java.run(&["mutex", "release", path]);
        assert!(!lock.is_locked().await.unwrap(), "{name}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_side_wakes_the_other_in_order_of_arrival() {
    let mut pair = Pair::start().await;
    let lock = pair.rust.get_lock(PATH);
    let wait = |lock: RLock| tokio::spawn(async move { lock.acquire().await.unwrap() });

    let first = lock.acquire().await.unwrap();
    pair.java.begin(&["mutex", "acquire", PATH]);
    pair.until_watched(1).await;
    let third = wait(lock.clone());
    pair.until_watched(2).await;
    first.unlock().await.unwrap();
    pair.java.finish();

    let queued: usize = pair.java.get(&["mutex", "getParticipantNodes", PATH]);
    assert_eq!(queued, 2);
    assert!(!third.is_finished());
    pair.java.run(&["mutex", "release", PATH]);
    let third = soon("Rust is woken", third).await.unwrap();

    pair.java.begin(&["mutex", "acquire", PATH]);
    third.unlock().await.unwrap();
    pair.java.finish();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cool_down_keeps_java_out_after_its_client_has_ended_and_then_lets_it_in() {
    let mut pair = Pair::start().await;
    let (session, delay) = (Duration::from_secs(2), Duration::from_secs(5));
    let config = Config::new(format!("{}/shop", pair.server.url()));
    let config = config.zookeeper_session_timeout(session);
    let client = Client::with_config(config).await.unwrap();
    let guard = client.get_lock(PATH).acquire().await.unwrap();
    pair.java.begin(&["mutex", "acquire", PATH]);
    pair.until_watched(1).await;

    let start = Instant::now();
    guard.release_after(delay).await.unwrap();
    client.shutdown().await;
    pair.java.finish();
    assert!(start.elapsed() >= delay, "{:?}", start.elapsed());
}

#[tokio::test(flavor = "multi_thread")]
async fn both_sides_lose_no_update_of_an_unguarded_counter() {
    let mut pair = Pair::start().await;
    let counter = tempfile::NamedTempFile::new().unwrap();
    fs::write(&counter, "0").unwrap();

    let stopped = Arc::new(AtomicBool::new(false));
    let mut tasks = JoinSet::new();
    for _ in 0..4 {
        let (lock, stopped) = (pair.rust.get_lock(PATH), stopped.clone());
        let counter = counter.path().to_owned();
        tasks.spawn(async move {
            let mut raises = 0;
            while !stopped.load(SeqCst) {
                let guard = lock.acquire().await.unwrap();
                let value = fs::read_to_string(&counter).unwrap();
                tokio::time::sleep(Duration::from_millis(1)).await;
                fs::write(&counter, (value.parse::<u64>().unwrap() + 1).to_string()).unwrap();
                guard.unlock().await.unwrap();
                raises += 1;
            }
            raises
        });
    }
    let file = counter.path().to_str().unwrap();
    pair.java.run(&["mutex", "raise", PATH, file, "100"]);
    stopped.store(true, SeqCst);
    let by_rust: u64 = soon("the tasks end", tasks.join_all()).await.iter().sum();
    assert!(by_rust >= 100, "the two sides did not take turns");
    assert_eq!(
        fs::read_to_string(&counter).unwrap(),
        (by_rust + 100).to_string()
    );
}
