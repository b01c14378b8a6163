//! One random use of a queue, and its draining.

use std::time::Duration;

use ferrisson::codec::StringCodec;
use ferrisson::{Client, Error, RQueue, Result};
use futures_util::StreamExt;
use harness::timing::{PATIENCE, TICK};
use harness::wait::cancel_after;
use tokio::time::{sleep, timeout};

use super::calls::Call;
use super::witness::Witness;
use crate::pace::{millis, percent};
use crate::queue_steps::Step;

/// A queue whose pops are recorded.
struct Watched<'a> {
    queue: RQueue<StringCodec>,
    witness: &'a Witness,
}

/// Records the end of a pop, also if that is dropped.
struct Pop<'a> {
    of: &'a Watched<'a>,
    end: Step,
}

impl Drop for Pop<'_> {
    fn drop(&mut self) {
        self.of.record(self.end);
    }
}

impl<'a> Watched<'a> {
    fn new(client: &Client, name: &str, witness: &'a Witness) -> Self {
        let queue = client.get_blocking_queue(name, StringCodec);
        Self { queue, witness }
    }

    fn record(&self, step: Step) {
        self.witness.journal.queue(self.queue.name(), step);
    }

    /// Whether it got an item. The `None` of a call that `waits` is a timeout, and does not show that the queue was empty.
    async fn pop(
        &self,
        waits: bool,
        removal: impl Future<Output = Result<Option<String>>>,
    ) -> Result<bool> {
        let call = self.witness.next_serial();
        self.record(Step::Pop { call });
        let mut pop = Pop {
            of: self,
            end: Step::Left { call },
        };
        let found = removal.await?;
        pop.end = match &found {
            Some(text) => Step::Got {
                call,
                item: text.parse().expect("an item is a number"),
            },
            None if waits => pop.end,
            None => Step::Empty { call },
        };
        Ok(found.is_some())
    }

    async fn poll(&self) -> Result<bool> {
        self.pop(false, self.queue.poll()).await
    }

    async fn take(&self) -> Result<bool> {
        let take = async { self.queue.take().await.map(Some) };
        self.pop(true, take).await
    }

    async fn stream(&self, count: usize) -> Result<bool> {
        let mut items = self.queue.stream();
        for _ in 0..count {
            let next = async { items.next().await.transpose() };
            self.pop(true, next).await?;
        }
        Ok(true)
    }
}

impl Call<'_> {
    pub async fn offer(mut self, client: &Client) -> Result<bool> {
        let watched = Watched::new(client, &self.place.name, self.witness);
        let delayed = client.get_delayed_queue(&watched.queue);
        for _ in 0..self.rng.u32(1..=2) {
            let item = self.witness.board.next_item();
            let delay = percent(&mut self.rng, 25).then(|| millis(&mut self.rng, 1..=500));
            watched.record(Step::Offer {
                item,
                delay: delay.unwrap_or_default(),
            });
            let outcome = match delay {
                Some(delay) => delayed.offer(&item.to_string(), delay).await,
                None => watched.queue.offer(&item.to_string()).await,
            };
            match outcome {
                Ok(()) => watched.record(Step::Accepted { item }),
                Err(Error::OutcomeUnknown { .. }) => {}
                Err(_) => watched.record(Step::Refused { item }),
            }
            outcome?;
        }
        Ok(true)
    }

    /// False if it got no item, and `None` if it was dropped.
    pub async fn pop(mut self, client: &Client) -> Option<Result<bool>> {
        let watched = Watched::new(client, &self.place.name, self.witness);
        let (way, count, wait) = (self.rng.u32(..5), self.rng.usize(1..=4), self.wait);
        let removal = async {
            match way {
                0 | 1 => watched.poll().await,
                2 => watched.pop(true, watched.queue.poll_for(wait)).await,
                3 => watched.take().await,
                _ => watched.stream(count).await,
            }
        };
        // A drop meets an item only while a request is under way, so many come that early.
        let (steps, patience) = match self.rng.u32(..100) {
            0..15 => (self.rng.usize(1..6), Duration::MAX),
            15..30 => (usize::MAX, millis(&mut self.rng, 0..=2)),
            30..90 => (usize::MAX, millis(&mut self.rng, 0..=500)),
            _ => (usize::MAX, Duration::MAX),
        };
        tokio::select! {
            outcome = timeout(patience, cancel_after(steps, removal)) => outcome.ok().flatten(),
            _ = self.witness.calm.wait() => None,
        }
    }
}

/// Removes all items, with those that are still delayed and those that this client has yet to put back. Then the client
/// stops moving items.
pub async fn drain(client: &Client, name: &str, witness: &Witness) {
    let watched = Watched::new(client, name, witness);
    let delayed = client.get_delayed_queue(&watched.queue);
    let draining = async {
        while !matches!(delayed.is_empty().await, Ok(true)) {
            sleep(TICK * 10).await;
        }
        while !matches!(watched.poll().await, Ok(false)) {}
    };
    if timeout(PATIENCE, draining).await.is_err() {
        witness.journal.wrong(format!("{name} was never drained"));
    }
    delayed.destroy();
}
