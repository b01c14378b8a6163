//! A list that is used as a queue.

mod delayed;
mod end;
mod pop;
mod put_back;
mod service;
mod takers;
mod ticket;

use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use delayed::RDelayedQueue;
pub(super) use end::End;
use end::QueueEnd;
use futures_util::stream;
pub(super) use takers::Takers;
use takers::{Answer, Item, Patience};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::codec::Codec;
use super::handle::{DataClient, Handle};
use super::list::RList;
use super::object::ObjectKind;
use super::pages::DataStream;
use crate::backend::data::is_together;
use crate::engine::limits::LONGEST_WAIT;
use crate::error::{Error, Result};

static KIND: ObjectKind = ObjectKind {
    waits_for_replicas: true,
    ..ObjectKind::with_one_key("queue")
};

/// A queue with two ends, on which callers can wait. It has all the methods of [`RList`].
///
/// ```
/// # #[tokio::main] async fn main() -> ferrisson::Result<()> {
/// # let client = ferrisson::Client::connect("memory://").await?;
/// let jobs = client.get_blocking_queue("jobs", ferrisson::codec::StringCodec);
/// jobs.offer("resize 7.png").await?;
/// assert_eq!(jobs.take().await?, "resize 7.png");
/// # Ok(()) }
/// ```
///
/// An item goes to one caller. As in Java there is no acknowledgement: for that, use a [stream](crate::RStream). The callers
/// of one client are served in order, and share one connection while they wait. A [batch](crate::RBatch) keeps its own
/// order, so its calls go ahead of those callers, and of items that are on their way back.
///
/// # Errors
///
/// As for [`RBucket`](crate::RBucket#errors). A call that waits rides out an [outage](crate::Config::outage_timeout).
///
/// - [`OutcomeUnknown`](Error::OutcomeUnknown) from a call that removes an item means that one item may be gone. If that
///   call has been dropped or has timed out by then, only a warning in the log says so.
/// - [`NotReplicated`](Error::NotReplicated) from such a call means that a failover could have undone it. Its item goes back.
/// - An offer, or any other change, that the replicas do not acknowledge ends in `OutcomeUnknown`.
/// - [`Decode`](Error::Decode) carries the item's bytes. The item stays in the queue if it is clearly another codec's and this
///   handle has decoded none yet. So a wrong codec empties no queue, and one bad item blocks none.
///
/// # Cancel safety
///
/// The calls that remove an item are cancel safe. If one is dropped or times out, its item goes back to where it was taken.
/// The server forgets the expiry of an empty queue. It comes back with the last item if it has not passed, and the queue is
/// still empty.
pub struct RQueue<C> {
    list: RList<C>,
    /// Of each end. All the client's handles of a queue find the same.
    takers: [OnceLock<Arc<Takers>>; 2],
}

/// Java has a type for each use of a queue.
pub type RDeque<C> = RQueue<C>;

/// Java has a type for each use of a queue.
pub type RBlockingQueue<C> = RQueue<C>;

impl<C: Codec> RQueue<C> {
    pub(crate) fn new(client: &Arc<DataClient>, name: &str, codec: C) -> Self {
        Self {
            list: RList::of_kind(client, &KIND, name, codec),
            takers: Default::default(),
        }
    }

    /// `offer(value)`, `put` and `addLast`: adds it at the tail.
    pub async fn offer(&self, value: &C::Borrowed) -> Result<()> {
        self.push("RPUSH", value).await
    }

    /// `offerFirst(value)`, `push` and `addFirst`: adds it at the head.
    pub async fn offer_first(&self, value: &C::Borrowed) -> Result<()> {
        self.push("LPUSH", value).await
    }

    /// `peek()`: the head, which stays.
    pub async fn peek(&self) -> Result<Option<C::Value>> {
        self.get(0).await
    }

    /// `peekLast()`: the tail, which stays.
    pub async fn peek_last(&self) -> Result<Option<C::Value>> {
        self.get(-1).await
    }

    /// `poll()`: removes the head, if there is one.
    pub async fn poll(&self) -> Result<Option<C::Value>> {
        self.poll_at(End::Head, Duration::ZERO).await
    }

    /// `pollLast()`: removes the tail, if there is one.
    pub async fn poll_last(&self) -> Result<Option<C::Value>> {
        self.poll_at(End::Tail, Duration::ZERO).await
    }

    /// `poll(timeout)`: removes the head. `None` if the queue stays empty for all of `wait`.
    pub async fn poll_for(&self, wait: Duration) -> Result<Option<C::Value>> {
        self.poll_at(End::Head, wait).await
    }

    /// `pollLast(timeout)`: removes the tail. `None` if the queue stays empty for all of `wait`.
    pub async fn poll_last_for(&self, wait: Duration) -> Result<Option<C::Value>> {
        self.poll_at(End::Tail, wait).await
    }

    /// `take()`: waits for an item, and removes the head.
    pub async fn take(&self) -> Result<C::Value> {
        self.take_at(End::Head).await
    }

    /// `takeLast()`: waits for an item, and removes the tail.
    pub async fn take_last(&self) -> Result<C::Value> {
        self.take_at(End::Tail).await
    }

    /// `subscribeOnElements(...)`: a stream that [takes](Self::take) an item each time that it is asked for one. It goes on
    /// after an error, and ends when the client shuts down.
    pub fn stream(&self) -> DataStream<C::Value>
    where
        C: 'static,
    {
        let takes = stream::unfold(self.clone(), |queue| async move {
            let item = queue.take().await;
            (!matches!(item, Err(Error::Closed { .. }))).then_some((item, queue))
        });
        DataStream::new(takes)
    }

    async fn take_at(&self, end: End) -> Result<C::Value> {
        let mut outcome = Ok(None);
        if is_together() {
            outcome = self.first_try(end).await;
        }
        if calls_for_a_wait(&outcome) {
            outcome = self.next_item(end, Patience::UntilAnItem).await;
        }
        self.open(outcome?.ok_or_else(|| Error::closed(&*self.handle))?)
    }

    async fn poll_at(&self, end: End, wait: Duration) -> Result<Option<C::Value>> {
        let item = match wait {
            Duration::ZERO => self.first_try(end).await?,
            _ => self.next_item_within(end, wait).await?,
        };
        item.map(|item| self.open(item)).transpose()
    }

    async fn next_item_within(&self, end: End, wait: Duration) -> Answer {
        let clock = &self.handle.engine.background;
        let deadline = clock.now() + wait.min(LONGEST_WAIT);
        let mut outcome = self.first_try(end).await;
        let left = deadline - clock.now();
        if !left.is_zero() && calls_for_a_wait(&outcome) {
            outcome = match timeout(left, self.next_item(end, Patience::UntilAnItem)).await {
                Ok(outcome) => outcome,
                // An outage must not look like an empty queue.
                Err(_) if outcome.is_err() => self.next_item(end, Patience::OneTry).await,
                Err(_) => outcome,
            };
        }
        outcome
    }

    /// In a batch it keeps its place among the other calls.
    async fn first_try(&self, end: End) -> Answer {
        let takers = self.takers(end)?;
        let answer = match is_together() {
            true => takers.pop_at_once(),
            false => takers.join(Patience::OneTry),
        };
        self.receive(answer).await
    }

    async fn next_item(&self, end: End, patience: Patience) -> Answer {
        self.receive(self.takers(end)?.join(patience)).await
    }

    async fn receive(&self, answer: oneshot::Receiver<Answer>) -> Answer {
        (answer.await).unwrap_or_else(|_| Err(Error::closed(&*self.handle)))
    }

    fn takers(&self, end: End) -> Result<&Arc<Takers>> {
        let Handle { client, object } = &self.handle;
        object.store()?;
        let make = || Takers::new(QueueEnd::new(object.clone(), end, &client.id));
        let find = || client.takers.get_or_make((object.key.clone(), end), make);
        Ok(self.takers[end as usize].get_or_init(find))
    }

    fn open(&self, mut item: Item) -> Result<C::Value> {
        let (handle, codec) = (&self.handle, &*self.codec);
        let bytes = item.collect().ok_or_else(|| Error::closed(&**handle))?;
        if !handle.is_checked() && codec.is_foreign(&bytes) && codec.decode(&bytes).is_err() {
            item.give_back(bytes.clone());
            return handle.decode_as(
                "the item stays in the queue, but the next item of",
                codec,
                bytes,
            );
        }
        let value = handle.decode_as("an item that was removed from", codec, bytes)?;
        handle.set_checked();
        Ok(value)
    }
}

/// The queue was empty, or a later try may do better.
fn calls_for_a_wait(outcome: &Answer) -> bool {
    outcome
        .as_ref()
        .map_or_else(Error::may_pass, Option::is_none)
}

impl<C> Deref for RQueue<C> {
    type Target = RList<C>;

    fn deref(&self) -> &RList<C> {
        &self.list
    }
}

impl<C> Clone for RQueue<C> {
    fn clone(&self) -> Self {
        Self {
            list: self.list.clone(),
            takers: self.takers.clone(),
        }
    }
}

impl<C: fmt::Debug> fmt::Debug for RQueue<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RQueue").field(&self.list).finish()
    }
}
