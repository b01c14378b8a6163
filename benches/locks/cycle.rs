//! A round, the same for every Rust contender, in the loop of `ferrisson bench`. `BenchRound.java` is their twin.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

use crate::Result;
use crate::load::{Load, Lock, Tally, Work};
use crate::object::Object;
use crate::occupancy::Occupancy;
use crate::round::Round;

const WRITE_EVERY: usize = 10;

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
        if object.capacity() == 1 {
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
    let load = Load {
        tasks: round.tasks,
        names: round.names,
        window: opens..opens + round.length,
    };
    let names = round.all_names();
    let shared = Shared {
        occupancy: Occupancy::open(&round.occupancy)?,
        round,
        opens,
        next_linger: AtomicU64::new(0),
    };
    load.run(shared, |name| lock_named(names[name].clone()))
        .await
}

impl Work for Shared {
    fn writes(&self, turn: usize) -> bool {
        self.round.object == Object::ReadWrite && turn.is_multiple_of(WRITE_EVERY)
    }

    async fn inside(&self, name: usize, writes: bool, began: Instant) -> bool {
        if !self.round.object.excludes() {
            return true;
        }
        let capacity = u64::from(self.round.object.capacity());
        let size = if writes { capacity } else { 1 };
        let has_room = self.occupancy.enter(name, size) <= capacity;
        spin(self.round.work);
        if let Some(time) = self.linger(began) {
            tokio::time::sleep(time).await;
        }
        self.occupancy.leave(name, size);
        has_room
    }
}

fn spin(time: Duration) {
    if time.is_zero() {
        return;
    }
    let began = Instant::now();
    while began.elapsed() < time {
        std::hint::spin_loop();
    }
}
