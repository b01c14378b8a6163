//! A shared set.

use std::sync::Arc;

use super::arguments::Argument;
use super::codec::Codec;
use super::handle::{DataClient, Handle};
use super::members::{Collection, MemberHandle};
use super::object::ObjectKind;
use super::pages::{DataStream, distinct, if_small, scan};
use super::replies::{content, is_one};
use crate::backend::data::{DataCommand, command};
use crate::error::Result;

static KIND: ObjectKind = ObjectKind::with_one_key("set");

/// A set of values, which are equal if their encoded bytes are.
///
/// ```
/// # #[tokio::main] async fn main() -> ferrisson::Result<()> {
/// # let client = ferrisson::Client::connect("memory://").await?;
/// let buyers = client.get_set("buyers", ferrisson::codec::StringCodec);
/// assert!(buyers.add("ann").await? && !buyers.add("ann").await?);
/// # Ok(()) }
/// ```
///
/// It fails as [`RMap`](crate::RMap#errors) does.
#[derive(Clone, Debug)]
pub struct RSet<C> {
    handle: MemberHandle<C>,
}

impl<C: Codec> RSet<C> {
    pub(crate) fn new(client: &Arc<DataClient>, name: &str, codec: C) -> Self {
        let handle = MemberHandle::new(Handle::new(client, &KIND, name), codec, Collection::Set);
        Self { handle }
    }

    key_methods!();
    member_locks!(C::Borrowed);

    fn on_member(&self, name: &'static str, value: &C::Borrowed) -> Result<[DataCommand; 1]> {
        Ok([command(name, [self.handle.member(value)?])])
    }

    /// `add(value)`: true if it is new.
    pub async fn add(&self, value: &C::Borrowed) -> Result<bool> {
        self.handle
            .change(&self.on_member("SADD", value)?, is_one)
            .await
    }

    /// `addAllCounted(values)`: returns how many are new. They are added 1,000 at a time.
    pub async fn add_all(
        &self,
        values: impl IntoIterator<Item: Argument<C::Borrowed>>,
    ) -> Result<u64> {
        let values = self.handle.encode_all(&*self.handle.codec, values)?;
        self.handle.change_all("SADD", values, 1).await
    }

    /// `remove(value)`: false if it was not there.
    pub async fn remove(&self, value: &C::Borrowed) -> Result<bool> {
        self.handle
            .change(&self.on_member("SREM", value)?, is_one)
            .await
    }

    /// `removeAllCounted(values)`: returns how many were there. They are removed 1,000 at a time.
    pub async fn remove_all(
        &self,
        values: impl IntoIterator<Item: Argument<C::Borrowed>>,
    ) -> Result<u64> {
        let values = self.handle.encode_all(&*self.handle.codec, values)?;
        self.handle.change_all("SREM", values, 1).await
    }

    /// `contains(value)`.
    pub async fn contains(&self, value: &C::Borrowed) -> Result<bool> {
        self.handle
            .read(&self.on_member("SISMEMBER", value)?, is_one)
            .await
    }

    /// `random()`.
    pub async fn random(&self) -> Result<Option<C::Value>> {
        self.handle
            .fetch(&*self.handle.codec, command("SRANDMEMBER", []))
            .await
    }

    /// `removeRandom()`.
    pub async fn remove_random(&self) -> Result<Option<C::Value>> {
        let removed = self.handle.change(&[command("SPOP", [])], content).await?;
        self.handle.decode_optional(&*self.handle.codec, removed)
    }

    /// `readAll()`: in no order. Over 1,000 are read in steps, as [`iter`](Self::iter) does, and each comes once.
    pub async fn read_all(&self) -> Result<Vec<C::Value>> {
        let all = match if_small(&self.handle, "SCARD", command("SMEMBERS", [])).await? {
            Some(all) => all,
            None => distinct(scan(&self.handle.handle, "SSCAN"), 1).await?,
        };
        self.handle.decode_all(&*self.handle.codec, all)
    }

    /// `iterator()`: gives each value that is there throughout. One may come twice if the set shrinks meanwhile.
    pub fn iter(&self) -> DataStream<C::Value>
    where
        C: 'static,
    {
        let handle = self.handle.clone();
        DataStream::of_pages(scan(&handle.handle, "SSCAN"), move |[value]| {
            handle.decode(&*handle.codec, value)
        })
    }

    /// `size()`.
    pub async fn size(&self) -> Result<u64> {
        self.handle.count("SCARD").await
    }

    /// `isEmpty()`.
    pub async fn is_empty(&self) -> Result<bool> {
        Ok(self.size().await? == 0)
    }
}
