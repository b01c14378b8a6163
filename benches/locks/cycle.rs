//! The measured loop, the same for every Rust contender. `BenchRound.java` is its twin.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

use tokio::task::JoinSet;

use crate::Result;
use crate::occupancy::Occupancy;
use crate::round::{Round, Tally};
use crate::workload::Object;

const WRITE_EVERY: usize = 10;

/// One task's handle of one lock.
pub trait Lock: Send + Sync + 'static {
    /// Locks, runs `inside`, and unlocks. Only a read/write lock is ever told to write.
    fn around(
        &self,
        writes: bool,
        inside: impl Future<Output = ()> + Send,
    ) -> impl Future<Output = Result<()>> + Send;
}

struct Shared {
    round: Round,
    occupancy: Occupancy,
    opens: Instant,
    /// In microseconds after `opens`.
    next_linger: AtomicU64,
}

impl Shared {
    /// How long a holder whose cycle began then stays inside, if at all.
    fn linger(&self, began: Instant) -> Option<Duration> {
        let Round {
            object,
            linger,
            linger_every,
            ..
        } = self.round;
        if object == Object::Lock {
            return self.claim_linger(began).then_some(linger);
        }
        let open_for = Instant::now().checked_duration_since(self.opens)?;
        let into_period = open_for.as_micros() % linger_every.as_micros();
        linger.checked_sub(Duration::from_micros(into_period as u64))
    }

    fn claim_linger(&self, now: Instant) -> bool {
        let Some(open_for) = now.checked_duration_since(self.opens) else {
            return false;
        };
        let due = self.next_linger.load(Relaxed);
        let next = || (open_for + self.round.linger_every).as_micros() as u64;
        open_for >= Duration::from_micros(due)
            && (self.next_linger)
                .compare_exchange(due, next(), Relaxed, Relaxed)
                .is_ok()
    }
}

pub async fn run<L: Lock>(round: Round, lock_named: impl Fn(String) -> L) -> Result<Tally> {
    let opens = match round.opens.duration_since(SystemTime::now()) {
        Ok(ahead) => Instant::now() + ahead,
        Err(behind) => Instant::now() - behind.duration(),
    };
    let shared = Arc::new(Shared {
        occupancy: Occupancy::open(&round.occupancy)?,
        round,
        opens,
        next_linger: AtomicU64::new(0),
    });
    let mut tasks = JoinSet::new();
    for task in 0..shared.round.tasks {
        let name = task % shared.round.names;
        let lock = lock_named(shared.round.name(name));
        tasks.spawn(cycle(lock, task, name, shared.clone()));
    }
    let mut total = Tally::default();
    while let Some(tally) = tasks.join_next().await {
        total.add(tally??);
    }
    Ok(total)
}

async fn cycle(lock: impl Lock, task: usize, name: usize, shared: Arc<Shared>) -> Result<Tally> {
    let closes = shared.opens + shared.round.length;
    let mut tally = Tally::default();
    let mut began = Instant::now();
    let (object, mut turn) = (shared.round.object, task);
    let capacity = u64::from(object.capacity());
    loop {
        turn += 1;
        let writes = object == Object::ReadWrite && turn % WRITE_EVERY == 0;
        let size = if writes { capacity } else { 1 };
        lock.around(writes, async {
            tally.overlaps += u64::from(shared.occupancy.enter(name, size) > capacity);
            if let Some(time) = shared.linger(began) {
                tokio::time::sleep(time).await;
            }
            shared.occupancy.leave(name, size);
        })
        .await?;

        let now = Instant::now();
        if now >= shared.opens {
            tally.latency_micros.push((now - began).as_micros() as u64);
            if now >= closes {
                return Ok(tally);
            }
            tally.cycles += 1;
        }
        began = now;
    }
}
