//! One task's endless round of random calls.

use std::ops::Range;
use std::sync::Arc;

use std::time::Duration;

use fastrand::Rng;
use ferrisson::{Client, Error, Owner, RLock, Result};
use harness::wait::cancel_after;
use tokio::time::{sleep, timeout};

use super::calls::Call;
use super::places::{Object, PERMITS, Place, QUEUES, RATE, SLOW_LOCKS, TAKERS, lock_of};
use super::witness::Witness;
use crate::board::Tally;
use crate::history::{Mode, now};
use crate::pace::{LEASE, millis, percent};
use crate::servers::Backend;

/// Tasks of each client that use the same objects in the same way.
#[derive(Clone)]
pub struct Crew {
    pub tasks: usize,
    pub object: Object,
    pub numbers: Range<usize>,
    /// Its holds need renewals, and make sure that every fault meets a holder and a waiter.
    pub slow: bool,
    /// Its tasks begin their bursts together and have one lease, so that they hand over to each other.
    pub together: bool,
}

/// What has no expiry, a plain semaphore or a latch, is used only where the server `keeps_counts`.
#[rustfmt::skip]
pub fn crews(crowd: usize, is_spared: bool, backend: &Backend) -> [Crew; 19] {
    let (keeps_counts, queues) = (backend.keeps_counts, usize::from(backend.has_queues));
    let (counters, own_counters) = (usize::from(keeps_counts), usize::from(keeps_counts && is_spared));
    use Object::*;
    let crew = |tasks, object, numbers, slow| Crew { tasks, object, numbers, slow, together: false };
    let together = |tasks, object, numbers| Crew { together: true, ..crew(tasks, object, numbers, false) };
    [
        crew(3, Lock, 0..SLOW_LOCKS, true),
        crew(4, Lock, SLOW_LOCKS..6, false),
        crew(12, Lock, 6..32, false),
        crew(crowd, Lock, 32..32 + 8 * crowd, false),
        together(4, Lock, UNFENCED..UNFENCED + 1),
        crew(2, Multi, 2..12, false),
        crew(1, Fair, 0..1, true),
        crew(2, Fair, 1..3, false),
        crew(2, Limiter, 0..2, false),
        crew(2 * own_counters, Latch, 0..0, true),
        crew(2, ReadWrite, 0..2, true),
        crew(2, ReadWrite, 2..3, false),
        crew(2, Permits, 2..4, true),
        crew(1, Permits, 0..1, false),
        crew(counters, Semaphore, 0..0, true),
        together(3 * counters, Semaphore, 0..0),
        together(4 * own_counters, PrivateSemaphore, 0..1),
        crew(queues, QueueTail, 0..QUEUES, false),
        crew(TAKERS * queues, QueueHead, 0..QUEUES, false),
    ]
}

/// A quick task saves its pauses up, and makes about this many calls in a row.
const BURST: u32 = 4;
/// Between the bursts of a crew that works together, in milliseconds.
const SHORTEST_PERIOD: u128 = 250;
/// A lock that other tasks, multi-locks and Java use too.
const UNFENCED: usize = 7;

pub struct Worker {
    pub client: Client,
    pub fences: bool,
    pub witness: Arc<Witness>,
    pub crew: Crew,
    pub pause: Duration,
    pub rng: Rng,
}

impl Worker {
    /// Ends at once if the backend has no such object.
    pub async fn run(mut self) {
        let witness = self.witness.clone();
        let Witness { journal, board, .. } = &*witness;
        while !witness.calm.initialized() {
            let outcome = self.use_an_object(&witness).await;
            let failed = matches!(outcome, Some(Err(_)));
            match outcome {
                Some(Ok(true)) if self.crew.object == Object::Fair => board.add(Tally::FairLocks),
                Some(Ok(true)) if self.crew.object == Object::Multi => board.add(Tally::MultiLocks),
                Some(Ok(true)) => {}
                Some(Ok(false)) => board.add(Tally::Busy),
                None => board.add(Tally::Cancelled),
                Some(Err(Error::Lost { .. })) => board.add(Tally::Lost),
                Some(Err(Error::Unavailable { .. } | Error::NotReplicated { .. })) => {
                    board.add(Tally::Unavailable)
                }
                Some(Err(Error::OutcomeUnknown { .. }))
                    if matches!(self.crew.object, Object::QueueTail | Object::QueueHead) =>
                {
                    board.add(Tally::Unavailable)
                }
                Some(Err(Error::Unsupported { .. })) if self.crew.object != Object::Lock => return,
                Some(Err(error)) => journal.wrong(format!("an unexpected error: {error:?}")),
            }
            if failed || self.crew.slow {
                sleep(millis(&mut self.rng, 0..=50)).await;
            }
            if !self.crew.slow && self.rng.u32(..BURST) == 0 {
                let period = (self.pause * BURST).as_millis().max(SHORTEST_PERIOD);
                let rest = match self.crew.together {
                    true => Duration::from_millis((period - now().as_millis() % period) as u64),
                    false => self.pause.mul_f64(2.0 * self.rng.f64()) * BURST,
                };
                let _ = timeout(rest, self.witness.calm.wait()).await;
            }
        }
    }

    /// False if it stayed busy, and `None` if the call was cancelled.
    async fn use_an_object(&mut self, witness: &Witness) -> Option<Result<bool>> {
        let object = self.crew.object;
        let number = match object {
            Object::Semaphore => witness.board.total(Tally::Kills) as usize,
            Object::Latch => witness.next_serial() as usize,
            _ => self.rng.usize(self.crew.numbers.clone()),
        };
        let (name, taken) = (object.name(number), self.rng.u32(1..PERMITS));
        let mode = match object {
            Object::ReadWrite if percent(&mut self.rng, 65) => Mode::Read,
            Object::Lock | Object::Multi | Object::Fair | Object::ReadWrite => Mode::Exclusive,
            Object::Limiter => Mode::Rate { taken, total: RATE },
            _ => Mode::Permits {
                taken,
                total: PERMITS,
                expire: object == Object::Permits,
            },
        };
        let call = self.draw(Place::new(object, number, mode), witness);
        match object {
            Object::Lock => {
                self.use_lock(call, lock_of(&self.client, number, self.fences))
                    .await
            }
            Object::Multi => {
                let other = self
                    .rng
                    .usize(self.crew.numbers.end..self.crew.numbers.end + 4);
                let mut members = [number, other].map(|it| lock_of(&self.client, it, self.fences));
                self.rng.shuffle(&mut members);
                let lock = self.client.get_multi_lock(members);
                self.maybe_cancel(call.on_multi_lock(&lock, Place::of_lock(other)))
                    .await
            }
            Object::Fair => self.use_lock(call, self.client.get_fair_lock(name)).await,
            Object::Limiter => {
                let limiter = self.client.get_rate_limiter(name);
                self.maybe_cancel(call.on_limiter(&limiter, taken)).await
            }
            Object::Latch => {
                let outcome = call
                    .on_latch(&self.client.get_count_down_latch(&name))
                    .await;
                if outcome.is_err() {
                    witness.abandoned_latches.lock().push(name);
                }
                Some(outcome)
            }
            Object::ReadWrite => {
                let lock = self.client.get_read_write_lock(name);
                let (read, write) = (lock.read_lock(), lock.write_lock());
                if mode == Mode::Read {
                    self.use_lock(call, read).await
                } else if percent(&mut self.rng, 70) {
                    self.use_lock(call, write).await
                } else {
                    self.maybe_cancel(Owner::scope(call.downgrade(&write, &read)))
                        .await
                }
            }
            Object::QueueTail => self.maybe_cancel(call.offer(&self.client.clone())).await,
            Object::QueueHead => call.pop(&self.client).await,
            Object::Permits => {
                let semaphore = self.client.get_permit_expirable_semaphore(name);
                self.maybe_cancel(call.on_permits(&semaphore, taken)).await
            }
            Object::Semaphore | Object::PrivateSemaphore => {
                let semaphore = self.client.get_semaphore(name);
                self.maybe_cancel(call.on_semaphore(&semaphore, taken))
                    .await
            }
        }
    }

    async fn use_lock(&mut self, call: Call<'_>, lock: RLock) -> Option<Result<bool>> {
        let named = lock.owned_by(Owner::new());
        let outcome = self.maybe_cancel(call.on_lock(&lock, &named)).await;
        // Java's `finally`. Without it the client would remember that this owner lost a hold.
        for _level in 0..2 {
            let _ = named.unlock().await;
        }
        outcome
    }

    async fn maybe_cancel<F: Future>(&mut self, call: F) -> Option<F::Output> {
        match self.rng.u32(..100) {
            0..4 => cancel_after(self.rng.usize(1..10), call).await,
            4..8 => timeout(millis(&mut self.rng, 0..=20), call).await.ok(),
            _ => Some(call.await),
        }
    }

    fn draw<'a>(&mut self, place: Place, witness: &'a Witness) -> Call<'a> {
        let (crew, rng) = (&self.crew, &mut self.rng);
        let (span, work) = if crew.slow {
            (LEASE, LEASE.mul_f64(1.5 * rng.f64().powi(2)))
        } else if percent(rng, 5) {
            (LEASE / 10, millis(rng, 1..=5))
        } else {
            (LEASE / 10, Duration::ZERO)
        };
        let wait = match rng.u32(..100) {
            0..25 => Duration::ZERO,
            25..27 => Duration::MAX,
            _ => span.mul_f64(rng.f64()),
        };
        // A lease that is shorter than a busy server's delay is never granted, so an endless wait has a long one.
        let lease = match wait {
            Duration::MAX => LEASE,
            _ if crew.together => span,
            _ => span.mul_f64(0.2 + 0.8 * rng.f64()),
        };
        Call {
            place,
            witness,
            wait,
            lease: percent(rng, if crew.together { 50 } else { 25 }).then_some(lease),
            work,
            rng: rng.fork(),
        }
    }
}
