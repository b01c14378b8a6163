//! What sets each lock and synchronizer apart from the ordinary lock.

mod expiry;
mod fair;
mod fair_queue;
mod giving_back;
mod latch;
mod multi;
mod non_reentrant;
mod permits;
mod rate_limiter;
mod rate_limiter_keys;
mod read_write;
mod read_write_keys;
mod repeats;
mod semaphore;
mod unsupported;

use crate::support::*;

/// Eight tasks each begin so many visits to a room for three, with one or two permits, and cancel some half-way.
async fn cancel_visits<S, F>(
    semaphores: [&S; 2],
    visits: usize,
    visit: fn(S, Room, u32) -> F,
) -> Outcome
where
    S: Clone + Send + 'static,
    F: Future<Output = ferrisson::Result<()>> + Send + 'static,
{
    let room = Room::for_at_most(3);
    let workers = (0..8).map(|seed| {
        let (semaphore, room) = (semaphores[seed as usize % 2].clone(), room.clone());
        let mut random = fastrand::Rng::with_seed(seed);
        task(async move {
            for _ in 0..visits {
                let visit = visit(semaphore.clone(), room.clone(), random.u32(1..3));
                let outcome = soon(cancel_after(random.usize(1..12), visit)).await;
                outcome.transpose()?;
            }
            Ok(())
        })
    });
    all(workers.collect()).await
}
