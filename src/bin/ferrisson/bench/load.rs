//! The measured loop: tasks that lock and unlock without a pause. `cargo bench` includes this file too.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use ferrisson::RLock;
use tokio::task::JoinSet;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// One task's handle of one lock.
pub trait Lock: Send + Sync + 'static {
    /// Locks, runs `inside`, and unlocks. Only a read/write lock is ever told to write.
    fn around(
        &self,
        writes: bool,
        inside: impl Future<Output = ()> + Send,
    ) -> impl Future<Output = Result<()>> + Send;
}

impl Lock for RLock {
    async fn around(&self, _: bool, inside: impl Future<Output = ()> + Send) -> Result<()> {
        self.lock().await?;
        inside.await;
        Ok(self.unlock().await?)
    }
}

/// What the holders do.
pub trait Work: Send + Sync + 'static {
    fn writes(&self, _turn: usize) -> bool {
        false
    }

    /// Runs inside the lock of this number, in a cycle that `began` then. False if it found no room there.
    fn inside(
        &self,
        name: usize,
        writes: bool,
        began: Instant,
    ) -> impl Future<Output = bool> + Send;
}

/// Task `i` takes name `i % names`. They start at once, and the cycles that end within `window` count.
pub struct Load {
    pub tasks: usize,
    pub names: usize,
    pub window: Range<Instant>,
}

/// What some tasks did.
#[derive(Default)]
pub struct Tally {
    pub cycles: u64,
    /// How often a holder found no room inside its lock.
    pub overlaps: u64,
    /// Of lock and unlock together. Has each task's last cycle too, which ends late, so that a starved task shows.
    pub latency_micros: Vec<u64>,
}

impl Tally {
    pub fn add(&mut self, other: Self) {
        self.cycles += other.cycles;
        self.overlaps += other.overlaps;
        self.latency_micros.extend(other.latency_micros);
    }

    /// The latencies, in microseconds, within which so many cycles in a thousand ended. There is always one.
    pub fn quantiles<const N: usize>(&mut self, per_mille: [usize; N]) -> [f64; N] {
        let latencies = &mut self.latency_micros;
        latencies.sort_unstable();
        per_mille.map(|share| latencies[(latencies.len() * share).div_ceil(1000) - 1] as f64)
    }
}

impl Load {
    pub async fn run<L: Lock>(self, work: impl Work, lock: impl Fn(usize) -> L) -> Result<Tally> {
        let (work, mut tasks) = (Arc::new(work), JoinSet::new());
        for task in 0..self.tasks {
            let name = task % self.names;
            tasks.spawn(cycle(
                lock(name),
                task,
                name,
                work.clone(),
                self.window.clone(),
            ));
        }
        let mut total = Tally::default();
        while let Some(tally) = tasks.join_next().await {
            total.add(tally??);
        }
        Ok(total)
    }
}

async fn cycle(
    lock: impl Lock,
    mut turn: usize,
    name: usize,
    work: Arc<impl Work>,
    window: Range<Instant>,
) -> Result<Tally> {
    let mut tally = Tally::default();
    let mut began = Instant::now();
    loop {
        turn += 1;
        let writes = work.writes(turn);
        lock.around(writes, async {
            tally.overlaps += u64::from(!work.inside(name, writes, began).await);
        })
        .await?;

        let now = Instant::now();
        if now >= window.start {
            tally.latency_micros.push((now - began).as_micros() as u64);
            if now >= window.end {
                return Ok(tally);
            }
            tally.cycles += 1;
        }
        began = now;
    }
}
