//! A log of messages.

/// The arguments of a command, as text.
macro_rules! words {
    ($($word:expr),+) => {
        vec![$($word.to_string().into_bytes()),+]
    };
}

mod groups;
mod message;

use std::sync::Arc;
use std::time::Duration;

use message::{Encoded, messages, messages_read};
pub use message::{PendingEntry, StreamMessage, StreamMessageId};
use tokio::time::timeout;

use super::arguments::EntryArgument;
use super::codec::Codec;
use super::handle::{DataClient, Handle};
use super::object::{ObjectKind, Repeat};
use super::replies::pairs;
use crate::backend::data::{Awaited, decimal};
use crate::engine::limits::LONGEST_WAIT;
use crate::error::{Error, Result};

static KIND: ObjectKind = ObjectKind::with_one_key("stream");

/// What a read of an `RStream<K, V>` gives.
type Messages<K, V> = Vec<StreamMessage<<K as Codec>::Value, <V as Codec>::Value>>;

/// A log of messages, each with an id and some fields. A consumer group hands each message to one consumer, and remembers it
/// until that acknowledges it.
///
/// ```
/// use std::time::Duration;
///
/// use ferrisson::codec::StringCodec;
///
/// # #[tokio::main] async fn main() -> ferrisson::Result<()> {
/// # let client = ferrisson::Client::connect("memory://").await?;
/// let orders = client.get_stream("orders", StringCodec, StringCodec);
/// orders.create_group("billing").await?;
/// orders.add([("item", "tea"), ("buyer", "ann")]).await?;
///
/// for message in orders.read_group_for("billing", "node-1", 10, Duration::from_secs(2)).await? {
///     // Bill it.
///     orders.ack("billing", [message.id]).await?;
/// }
/// # Ok(()) }
/// ```
///
/// It fails as [`RBucket`](crate::RBucket#errors) does. A group that does not exist is
/// [`InvalidArgument`](Error::InvalidArgument). If a group's read fails or is dropped, its messages stay pending, and
/// [`read_pending`](Self::read_pending) gives them.
#[derive(Clone, Debug)]
pub struct RStream<K, V> {
    handle: Handle,
    keys: K,
    values: V,
}

impl<K: Codec, V: Codec> RStream<K, V> {
    pub(crate) fn new(client: &Arc<DataClient>, name: &str, keys: K, values: V) -> Self {
        let handle = Handle::new(client, &KIND, name);
        Self {
            handle,
            keys,
            values,
        }
    }

    key_methods!();

    /// `add(StreamAddArgs.entries(fields))`: appends a message, and returns its id.
    pub async fn add(
        &self,
        fields: impl IntoIterator<Item: EntryArgument<K::Borrowed, V::Borrowed>>,
    ) -> Result<StreamMessageId> {
        self.append(words!["*"], self.encode(fields)?).await
    }

    /// `add(id, ...)`: the id must be above all that the stream has had.
    pub async fn add_with_id(
        &self,
        id: StreamMessageId,
        fields: impl IntoIterator<Item: EntryArgument<K::Borrowed, V::Borrowed>>,
    ) -> Result<()> {
        self.append(words![id], self.encode(fields)?)
            .await
            .map(drop)
    }

    /// `add(... .trimNonStrict().maxLen(size))`: also removes old messages, as [`trim_non_strict`](Self::trim_non_strict) does.
    pub async fn add_and_trim(
        &self,
        fields: impl IntoIterator<Item: EntryArgument<K::Borrowed, V::Borrowed>>,
        size: u32,
    ) -> Result<StreamMessageId> {
        self.append(words!["MAXLEN", "~", size, "*"], self.encode(fields)?)
            .await
    }

    /// `trim(StreamTrimArgs.maxLen(size))`: keeps the latest `size` messages. Returns how many it removed.
    pub async fn trim(&self, size: u32) -> Result<u64> {
        self.change_count("XTRIM", words![self.handle.key, "MAXLEN", size])
            .await
    }

    /// `trimNonStrict(...)`: like [`trim`](Self::trim) but faster, since it may keep some more.
    pub async fn trim_non_strict(&self, size: u32) -> Result<u64> {
        self.change_count("XTRIM", words![self.handle.key, "MAXLEN", "~", size])
            .await
    }

    /// `remove(ids...)`: returns how many were there.
    pub async fn remove(&self, ids: impl IntoIterator<Item = StreamMessageId>) -> Result<u64> {
        match with_ids(words![self.handle.key], ids) {
            Some(words) => self.change_count("XDEL", words).await,
            None => Ok(0),
        }
    }

    /// `size()`.
    pub async fn size(&self) -> Result<u64> {
        self.handle.count("XLEN").await
    }

    /// `range(count, first, last)`: both ids are included.
    pub async fn range(
        &self,
        count: u32,
        first: StreamMessageId,
        last: StreamMessageId,
    ) -> Result<Messages<K, V>> {
        Ok(self.decode(
            self.between("XRANGE", self.checked(count)?, first, last)
                .await?,
        ))
    }

    /// `rangeReversed(count, last, first)`: the latest message comes first.
    pub async fn range_reversed(
        &self,
        count: u32,
        last: StreamMessageId,
        first: StreamMessageId,
    ) -> Result<Messages<K, V>> {
        Ok(self.decode(
            self.between("XREVRANGE", self.checked(count)?, last, first)
                .await?,
        ))
    }

    /// `read(StreamReadArgs.greaterThan(after).count(count))`.
    pub async fn read(&self, after: StreamMessageId, count: u32) -> Result<Messages<K, V>> {
        self.read_for(after, count, Duration::ZERO).await
    }

    /// Like [`read`](Self::read), but it waits for a message. It gives none if there is none for all of `wait`.
    pub async fn read_for(
        &self,
        after: StreamMessageId,
        count: u32,
        wait: Duration,
    ) -> Result<Messages<K, V>> {
        let words = words![
            "COUNT",
            self.checked(count)?,
            "STREAMS",
            self.handle.key,
            after
        ];
        self.read_until(("XREAD", Repeat::Always), &words, Some(after), wait)
            .await
    }

    /// Repeats a read until it gives a message. It is worth repeating once there is one above `after`, or else a new one.
    async fn read_until(
        &self,
        (name, repeat): (&'static str, Repeat),
        words: &[Vec<u8>],
        after: Option<StreamMessageId>,
        wait: Duration,
    ) -> Result<Messages<K, V>> {
        let (handle, clock) = (&self.handle, &self.handle.engine.background);
        let (deadline, mut seen) = (clock.now() + wait.min(LONGEST_WAIT), after);
        loop {
            let (found, left) = (
                handle.send(repeat, name, words, messages_read).await?,
                deadline - clock.now(),
            );
            if !found.is_empty() || left.is_zero() {
                return Ok(self.decode(found));
            }
            // A read comes between finding the last id and waiting for a later one, so no message is overlooked.
            seen = match seen {
                None => Some(self.last_id().await?),
                Some(id) => match timeout(
                    left,
                    handle
                        .store()?
                        .wait(&handle.key, Awaited::EntryAfter(id.to_string())),
                )
                .await
                {
                    Ok(true) => after,
                    Ok(false) => seen,
                    Err(_) => return Ok(Vec::new()),
                },
            };
        }
    }

    async fn last_id(&self) -> Result<StreamMessageId> {
        let last = self
            .between("XREVRANGE", 1, StreamMessageId::MAX, StreamMessageId::MIN)
            .await?;
        Ok(last.first().map_or(StreamMessageId::MIN, |it| it.0))
    }

    async fn between(
        &self,
        name: &'static str,
        count: u32,
        from: StreamMessageId,
        to: StreamMessageId,
    ) -> Result<Vec<Encoded>> {
        let words = words![self.handle.key, from, to, "COUNT", count];
        self.handle
            .send(Repeat::Always, name, &words, messages)
            .await
    }

    async fn append(&self, options: Vec<Vec<u8>>, fields: Vec<Vec<u8>>) -> Result<StreamMessageId> {
        let words = Vec::from_iter(
            [words![self.handle.key], options, fields]
                .into_iter()
                .flatten(),
        );
        self.handle
            .send(Repeat::IfNotApplied, "XADD", &words, message::id)
            .await
    }

    async fn change_count(&self, name: &'static str, words: Vec<Vec<u8>>) -> Result<u64> {
        self.handle
            .send(Repeat::IfNotApplied, name, &words, message::count)
            .await
    }

    /// Redis takes a count of zero for no limit.
    fn checked(&self, count: u32) -> Result<u32> {
        (count > 0)
            .then_some(count)
            .ok_or_else(|| Error::invalid(&*self.handle, "a count must be at least 1"))
    }

    fn encode(
        &self,
        fields: impl IntoIterator<Item: EntryArgument<K::Borrowed, V::Borrowed>>,
    ) -> Result<Vec<Vec<u8>>> {
        let fields = self
            .handle
            .encode_entries(&self.keys, &self.values, fields)?;
        if fields.is_empty() {
            return Err(Error::invalid(
                &*self.handle,
                "a message needs at least one field",
            ));
        }
        self.handle
            .check_size(fields.iter().map(Vec::len).sum())
            .map(|()| fields)
    }

    fn decode(&self, messages: Vec<Encoded>) -> Messages<K, V> {
        let message = |(id, contents): Encoded| {
            let fields =
                pairs(contents).map(|it| self.handle.decode_entry(&self.keys, &self.values, it));
            StreamMessage {
                id,
                fields: fields.collect(),
            }
        };
        messages.into_iter().map(message).collect()
    }
}

/// `None` if there are no ids, which Redis would refuse.
fn with_ids(
    mut words: Vec<Vec<u8>>,
    ids: impl IntoIterator<Item = StreamMessageId>,
) -> Option<Vec<Vec<u8>>> {
    let before = words.len();
    words.extend(ids.into_iter().map(decimal));
    (words.len() > before).then_some(words)
}
