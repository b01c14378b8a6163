//! One random use of a rate limiter, and one life of a latch.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use ferrisson::{Error, RCountDownLatch, RRateLimiter, RateType, Result};
use tokio::time::sleep;

use super::calls::Call;
use super::places::{INTERVAL, RATE};
use crate::board::Tally;
use crate::history::{Event, now};
use crate::pace::LEASE;

const LATCH_COUNT: u32 = 4;

impl Call<'_> {
    /// The grant was made during the call, so its permits are in use from the call's end until one interval after its start.
    pub async fn on_limiter(self, limiter: &RRateLimiter, permits: u32) -> Result<bool> {
        let in_use_until = now() + INTERVAL.mul_f64(0.99);
        match limiter
            .try_acquire(permits, self.wait.min(INTERVAL / 4))
            .await
        {
            Ok(true) => self.witness.record_until(self.place, in_use_until),
            Err(Error::InvalidArgument { .. }) => {
                limiter
                    .try_set_rate(RateType::Overall, RATE, INTERVAL)
                    .await?;
                return Ok(false);
            }
            other => return other,
        }
        Ok(true)
    }

    /// For a latch that nobody else uses. It is counted down beside a waiter, and read after each step.
    pub async fn on_latch(self, latch: &RCountDownLatch) -> Result<bool> {
        let record = |count, expected: u32| {
            let (name, expected) = (self.place.name.clone(), expected.into());
            self.witness.journal.record(Event::Latch {
                name,
                count,
                expected,
            });
        };
        if !latch.try_set_count(LATCH_COUNT).await? {
            self.witness
                .journal
                .wrong(format!("{latch:?} was set twice"));
        }
        let not_begun = AtomicU32::new(LATCH_COUNT);
        let counting = async {
            for left in (0..LATCH_COUNT).rev() {
                not_begun.store(left, SeqCst);
                latch.count_down().await?;
                record(latch.get_count().await?, left);
                sleep(self.work / 16).await;
            }
            Ok(())
        };
        let waiting = async {
            if latch.wait_for(LEASE * 4).await? {
                record(0, not_begun.load(SeqCst));
            }
            Ok(())
        };
        tokio::try_join!(counting, waiting)?;
        self.witness.board.add(Tally::Latches);
        Ok(true)
    }
}
