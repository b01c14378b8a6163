//! A shared list.

use std::sync::Arc;

use futures_util::TryStreamExt;

use super::arguments::Argument;
use super::codec::Codec;
use super::handle::{DataClient, Handle};
use super::object::ObjectKind;
use super::pages::{DataStream, Indexed, Pages, after_steps, in_requests};
use super::replies::{is_one, passed};
use crate::backend::data::{command, decimal};
use crate::error::Result;

static KIND: ObjectKind = ObjectKind::with_one_key("list");

const ITEMS: Indexed = Indexed {
    length: "LLEN",
    range: "LRANGE",
    with_scores: false,
};

/// A list of values. An index counts from 0, or from the end if it is negative.
///
/// ```
/// # #[tokio::main] async fn main() -> ferrisson::Result<()> {
/// # let client = ferrisson::Client::connect("memory://").await?;
/// let steps = client.get_list("order:7:steps", ferrisson::codec::StringCodec);
/// steps.add_all(["placed", "paid"]).await?;
/// assert_eq!(steps.get(-1).await?.as_deref(), Some("paid"));
/// # Ok(()) }
/// ```
///
/// Over 1,000 items are read and written in steps. A removal between two steps shifts the items that follow it. It fails as
/// [`RBucket`](crate::RBucket#errors) does.
#[derive(Debug)]
pub struct RList<C> {
    pub(super) handle: Handle,
    pub(super) codec: Arc<C>,
}

impl<C: Codec> RList<C> {
    pub(crate) fn new(client: &Arc<DataClient>, name: &str, codec: C) -> Self {
        Self::of_kind(client, &KIND, name, codec)
    }

    pub(super) fn of_kind(
        client: &Arc<DataClient>,
        kind: &'static ObjectKind,
        name: &str,
        codec: C,
    ) -> Self {
        let (handle, codec) = (Handle::new(client, kind, name), Arc::new(codec));
        Self { handle, codec }
    }

    key_methods!();

    pub(super) fn encode(&self, value: &C::Borrowed) -> Result<Vec<u8>> {
        self.handle.encode(&*self.codec, value)
    }

    pub(super) async fn push(&self, name: &'static str, value: &C::Borrowed) -> Result<()> {
        self.handle
            .change(&[command(name, [self.encode(value)?])], passed)
            .await
            .map(drop)
    }

    /// `add(value)`: appends it.
    pub async fn add(&self, value: &C::Borrowed) -> Result<()> {
        self.push("RPUSH", value).await
    }

    /// `addAll(values)`: appends them in order.
    pub async fn add_all(
        &self,
        values: impl IntoIterator<Item: Argument<C::Borrowed>>,
    ) -> Result<()> {
        let values = self.handle.encode_all(&*self.codec, values)?;
        for (step, some) in in_requests(values, 1).into_iter().enumerate() {
            self.handle
                .change(&[command("RPUSH", some)], passed)
                .await
                .map_err(after_steps(step))?;
        }
        Ok(())
    }

    /// `get(index)`: `None` if the list is too short.
    pub async fn get(&self, index: i64) -> Result<Option<C::Value>> {
        self.handle
            .fetch(&*self.codec, command("LINDEX", [decimal(index)]))
            .await
    }

    /// `fastSet(index, value)`: [`InvalidArgument`](crate::Error::InvalidArgument) if the list is too short.
    pub async fn set(&self, index: i64, value: &C::Borrowed) -> Result<()> {
        let set = command("LSET", [decimal(index), self.encode(value)?]);
        self.handle.change(&[set], passed).await.map(drop)
    }

    /// `remove(value)`: removes the first item with the same encoded bytes. False if there is none.
    pub async fn remove(&self, value: &C::Borrowed) -> Result<bool> {
        self.handle
            .change(
                &[command("LREM", [decimal(1), self.encode(value)?])],
                is_one,
            )
            .await
    }

    /// `indexOf(value)`: of the first item with the same encoded bytes.
    pub async fn index_of(&self, value: &C::Borrowed) -> Result<Option<u64>> {
        let (wanted, mut pages, mut passed) = (self.encode(value)?, self.pages(), 0);
        while let Some(page) = pages.try_next().await? {
            if let Some(index) = page.iter().position(|it| *it == wanted) {
                return Ok(Some((passed + index) as u64));
            }
            passed += page.len();
        }
        Ok(None)
    }

    /// `contains(value)`: compares the encoded bytes.
    pub async fn contains(&self, value: &C::Borrowed) -> Result<bool> {
        Ok(self.index_of(value).await?.is_some())
    }

    /// `range(from, to)`: both are included.
    pub async fn range(&self, from: i64, to: i64) -> Result<Vec<C::Value>> {
        (self.handle).decode_all(&*self.codec, ITEMS.read(&self.handle, from, to).await?)
    }

    /// `readAll()`.
    pub async fn read_all(&self) -> Result<Vec<C::Value>> {
        self.range(0, -1).await
    }

    /// `trim(from, to)`: keeps only that range.
    pub async fn trim(&self, from: i64, to: i64) -> Result<()> {
        self.handle
            .change(&[command("LTRIM", [decimal(from), decimal(to)])], passed)
            .await
            .map(drop)
    }

    /// `size()`.
    pub async fn size(&self) -> Result<u64> {
        self.handle.count("LLEN").await
    }

    /// `isEmpty()`.
    pub async fn is_empty(&self) -> Result<bool> {
        Ok(self.size().await? == 0)
    }

    /// `iterator()`: from first to last.
    pub fn iter(&self) -> DataStream<C::Value>
    where
        C: 'static,
    {
        let Self { handle, codec } = self.clone();
        DataStream::of_pages(self.pages(), move |[value]| handle.decode(&*codec, value))
    }

    fn pages(&self) -> Pages {
        ITEMS.pages(&self.handle, 0..usize::MAX)
    }
}

impl<C> Clone for RList<C> {
    fn clone(&self) -> Self {
        let (handle, codec) = (self.handle.clone(), self.codec.clone());
        Self { handle, codec }
    }
}
