//! Looks at a lock as a competitor would.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use ferrisson::{Client, LockGuard, RLock, Result};
use tokio::task::{JoinHandle, yield_now};

use super::{Duration, NO_WAIT, Outcome, all, begun, soon, stays_pending, task};

pub type Waiter = JoinHandle<Result<LockGuard>>;

/// Whether one attempt wins the lock, which is then released again.
pub async fn is_free(lock: &RLock) -> Result<bool> {
    match lock.try_acquire(NO_WAIT).await? {
        Some(guard) => guard.unlock().await.map(|()| true),
        None => Ok(false),
    }
}

/// Takes the lock as soon as it is free, and releases it again.
#[track_caller]
pub fn passes_through(lock: &RLock) -> impl Future<Output = Outcome> {
    soon(async { Ok(lock.acquire().await?.unlock().await?) })
}

/// Starts an acquisition in a task of its own, and checks that it has to wait.
pub async fn waiter(lock: &RLock) -> Waiter {
    let lock = lock.clone();
    let mut waiter = tokio::spawn(begun(async move { lock.acquire().await }).await);
    assert!(stays_pending(&mut waiter).await, "the waiter did not wait");
    waiter
}

/// Sees a waiter win the lock, and releases it.
#[track_caller]
pub fn gets_in(waiter: Waiter) -> impl Future<Output = Outcome> {
    soon(async { Ok(waiter.await??.unlock().await?) })
}

/// The size of the client's table of names.
pub fn names_in(client: &Client) -> usize {
    let shown = format!("{client:?}");
    let (_, rest) = shown.split_once("names: ").expect("Debug shows `names`");
    let digits: String = rest.chars().take_while(char::is_ascii_digit).collect();
    digits.parse().unwrap()
}

/// A critical section that panics when two are in it.
#[derive(Clone, Default)]
pub struct Section {
    occupied: Arc<AtomicBool>,
    visits: Arc<AtomicUsize>,
}

impl Section {
    pub async fn visit(&self) {
        self.visit_during(yield_now()).await;
    }

    pub async fn visit_during(&self, stay: impl Future) {
        struct Leave<'a>(&'a AtomicBool);
        impl Drop for Leave<'_> {
            fn drop(&mut self) {
                self.0.store(false, SeqCst);
            }
        }
        assert!(!self.occupied.swap(true, SeqCst), "two owners at once");
        let _leave = Leave(&self.occupied);
        stay.await;
        self.visits.fetch_add(1, SeqCst);
    }

    pub fn visits(&self) -> usize {
        self.visits.load(SeqCst)
    }
}

/// Tasks that visit a section under one lock, back to back.
pub struct Churn {
    stopped: Arc<AtomicBool>,
    workers: Vec<JoinHandle<Outcome>>,
}

impl Churn {
    pub fn start(lock: &RLock, section: &Section, tasks: usize) -> Self {
        let stopped = Arc::new(AtomicBool::new(false));
        let worker = |_| {
            let (lock, section, stopped) = (lock.clone(), section.clone(), stopped.clone());
            task(async move {
                while !stopped.load(SeqCst) {
                    // A timer, since a paused clock stands still while any task can run.
                    let stay = tokio::time::sleep(Duration::from_millis(1));
                    lock.with_lock(section.visit_during(stay)).await?;
                }
                Ok(())
            })
        };
        let workers = (0..tasks).map(worker).collect();
        Self { stopped, workers }
    }

    pub async fn stop(self) -> Outcome {
        self.stopped.store(true, SeqCst);
        soon(all(self.workers)).await
    }
}

/// A place that panics when it holds more than its capacity.
#[derive(Clone)]
pub struct Room(Arc<tokio::sync::Semaphore>);

impl Room {
    pub fn for_at_most(capacity: usize) -> Self {
        Self(Arc::new(tokio::sync::Semaphore::new(capacity)))
    }

    pub async fn visit(&self, size: u32) {
        let _inside = self.0.try_acquire_many(size).expect("too many at once");
        yield_now().await;
    }
}
