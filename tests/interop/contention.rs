//! Java competes for a lock that Rust tasks keep saturated.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use ferrisson::RLock;
use redis::{AsyncCommands, AsyncConnectionConfig};
use tokio::task::JoinSet;

use crate::fleet::{Fleet, Servers, millis, soon, until};

const NAME: &str = "hot";
const COUNTER: &str = "counter";

/// Tasks that raise the counter under the lock, by a read and a write, until they are stopped.
struct BusyTasks {
    tasks: JoinSet<()>,
    progress: Arc<Progress>,
}

#[derive(Default)]
struct Progress {
    raises: AtomicU64,
    stopped: AtomicBool,
}

impl BusyTasks {
    async fn start(fleet: &Fleet<impl Servers>, lock: &RLock, count: usize) -> Self {
        let mut redis = redis::Client::open(fleet.server.url_for(COUNTER))
            .unwrap()
            .get_multiplexed_async_connection_with_config(
                &AsyncConnectionConfig::new()
                    .set_connection_timeout(None)
                    .set_response_timeout(None),
            )
            .await
            .unwrap();
        let () = redis.set(COUNTER, 0).await.unwrap();

        let progress = Arc::new(Progress::default());
        let mut tasks = JoinSet::new();
        for _ in 0..count {
            let lock = lock.clone();
            let (mut redis, progress) = (redis.clone(), progress.clone());
            tasks.spawn(async move {
                while !progress.stopped.load(SeqCst) {
                    lock.lock().await.unwrap();
                    let value: u64 = redis.get(COUNTER).await.unwrap();
                    let () = redis.set(COUNTER, value + 1).await.unwrap();
                    progress.raises.fetch_add(1, SeqCst);
                    lock.unlock().await.unwrap();
                }
            });
        }
        Self { tasks, progress }
    }

    async fn until_busy(&self) {
        let raises = || self.progress.raises.load(SeqCst);
        let goal = raises() + 50;
        until("the Rust tasks are busy", || raises() >= goal).await;
    }

    /// Returns how often the tasks raised the counter.
    async fn stop(self) -> u64 {
        self.progress.stopped.store(true, SeqCst);
        soon("the Rust tasks end", self.tasks.join_all()).await;
        self.progress.raises.load(SeqCst)
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn java_threads_and_rust_tasks_lose_no_update_of_an_unguarded_counter() {
    let mut fleet = Fleet::start().await;
    let lock = fleet.rust.get_lock(NAME);
    assert_no_update_is_lost(&mut fleet, &lock, ["lock", NAME], 50).await;
}

/// Java has the same lock under this kind and name. Each of its threads raises the counter `times_each`.
pub async fn assert_no_update_is_lost(
    fleet: &mut Fleet<impl Servers>,
    lock: &RLock,
    [kind, name]: [&str; 2],
    times_each: u64,
) {
    let threads = 4;
    let busy = BusyTasks::start(fleet, lock, 8).await;
    busy.until_busy().await;

    let counts = [threads, times_each].map(|count| count.to_string());
    let request = [
        "counter", "raise", COUNTER, kind, name, &counts[0], &counts[1],
    ];
    fleet.java.run(&request);
    let by_rust = busy.stop().await;

    let total: u64 = fleet.ask(&["GET", COUNTER]);
    assert_eq!(total, by_rust + threads * times_each);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_busy_rust_client_does_not_starve_a_java_waiter() {
    assert_java_gets_its_turns(&mut Fleet::start().await).await;
}

pub async fn assert_java_gets_its_turns(fleet: &mut Fleet<impl Servers>) {
    // Shorter than the watchdog timeout, after which Java would try again without a message.
    let wait = millis(Duration::from_secs(15));
    let busy = BusyTasks::start(fleet, &fleet.rust.get_lock(NAME), 32).await;

    for turn in 0..20 {
        busy.until_busy().await;
        let granted: bool = fleet.java.get(&["lock", "tryLock", NAME, &wait]);
        assert!(granted, "Java starved in turn {turn}");
        fleet.java.run(&["lock", "unlock", NAME]);
    }
    busy.stop().await;
}
