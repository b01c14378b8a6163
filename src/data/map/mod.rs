//! A shared map.

mod cache;
mod compute;
mod entries;

use std::fmt;
use std::sync::Arc;

pub use cache::RMapCache;
use entries::{Entries, Expiry};

use super::arguments::{Argument, EntryArgument};
use super::codec::Codec;
use super::handle::{DataClient, Handle};
use super::members::{Collection, MemberHandle};
use super::object::ObjectKind;
use super::pages::{DataStream, after_steps, in_requests};
use super::replies::{content, each_content, former, is_one, pairs, passed};
use crate::backend::data::{Condition, DataCommand, command};
use crate::error::Result;

static KIND: ObjectKind = ObjectKind::with_one_key("map");

/// A map, with a [codec](crate::codec) for its keys and one for its values.
///
/// ```
/// use ferrisson::codec::{LongCodec, StringCodec};
///
/// # #[tokio::main] async fn main() -> ferrisson::Result<()> {
/// # let client = ferrisson::Client::connect("memory://").await?;
/// let stock = client.get_map("stock", StringCodec, LongCodec);
/// stock.put("tea", &12).await?;
/// assert_eq!(stock.add_and_get("tea", -2).await?, 10);
/// # Ok(()) }
/// ```
///
/// # Errors
///
/// It fails as [`RBucket`](crate::RBucket#errors) does. A handle's first call also looks at a few stored entries. It changes
/// nothing and fails with [`Decode`](crate::Error::Decode) if another codec wrote their keys, and with
/// [`WrongType`](crate::Error::WrongType) if they are those of a [map cache](RMapCache).
pub struct RMap<K, V> {
    handle: MemberHandle<K>,
    values: Arc<V>,
    entries: Entries,
}

impl<K: Codec, V: Codec> RMap<K, V> {
    pub(crate) fn new(client: &Arc<DataClient>, name: &str, keys: K, values: V) -> Self {
        Self {
            handle: MemberHandle::new(Handle::new(client, &KIND, name), keys, Collection::Map),
            values: Arc::new(values),
            entries: Entries::Plain,
        }
    }

    key_methods!();
    member_locks!(K::Borrowed);

    /// `get(key)`.
    pub async fn get(&self, key: &K::Borrowed) -> Result<Option<V::Value>> {
        let get = self.entries.get(self.handle.member(key)?);
        (self.handle).decode_optional(&*self.values, self.handle.read(&[get], content).await?)
    }

    /// `getAll(keys)`: the entries that exist, in the order of `keys`. They are read 1,000 at a time.
    pub async fn get_all(
        &self,
        keys: impl IntoIterator<Item: Argument<K::Borrowed>>,
    ) -> Result<Vec<(K::Value, V::Value)>> {
        let (fields, mut found) = (
            self.handle.encode_all(&*self.handle.codec, keys)?,
            Vec::new(),
        );
        for some in in_requests(fields, 1) {
            let gets = Vec::from_iter(some.iter().map(|it| self.entries.get(it.clone())));
            let values = self.handle.read(&gets, each_content).await?;
            found.extend(
                some.into_iter()
                    .zip(values)
                    .filter_map(|(field, value)| Some((field, value?))),
            );
        }
        found.into_iter().map(|it| self.entry(it)).collect()
    }

    /// `containsKey(key)`.
    pub async fn contains_key(&self, key: &K::Borrowed) -> Result<bool> {
        let field = self.handle.member(key)?;
        if self.entries.is_cache() {
            return Ok(self
                .handle
                .read(&[self.entries.get(field)], content)
                .await?
                .is_some());
        }
        self.handle
            .read(&[command("HEXISTS", [field])], is_one)
            .await
    }

    /// `put(key, value)`: returns the former value.
    pub async fn put(&self, key: &K::Borrowed, value: &V::Borrowed) -> Result<Option<V::Value>> {
        self.swap(self.put_command(key, value, Expiry::NONE)?, None)
            .await
    }

    /// `fastPut(key, value)`: true if the key is new.
    pub async fn fast_put(&self, key: &K::Borrowed, value: &V::Borrowed) -> Result<bool> {
        self.handle
            .change(&[self.put_command(key, value, Expiry::Kept)?], is_one)
            .await
    }

    /// `putIfAbsent(key, value)`: returns the value that is there, or `None` if it wrote.
    pub async fn put_if_absent(
        &self,
        key: &K::Borrowed,
        value: &V::Borrowed,
    ) -> Result<Option<V::Value>> {
        self.swap(
            self.put_command(key, value, Expiry::NONE)?,
            Some(Condition::Absent),
        )
        .await
    }

    /// `fastPutIfAbsent(key, value)`: true if it wrote.
    pub async fn fast_put_if_absent(&self, key: &K::Borrowed, value: &V::Borrowed) -> Result<bool> {
        self.write_if(
            self.put_command(key, value, Expiry::NONE)?,
            Condition::Absent,
        )
        .await
    }

    /// `putIfExists(key, value)`, and `replace(key, value)`: returns the former value, or `None` if it did not write.
    pub async fn put_if_exists(
        &self,
        key: &K::Borrowed,
        value: &V::Borrowed,
    ) -> Result<Option<V::Value>> {
        self.swap(
            self.put_command(key, value, Expiry::Kept)?,
            Some(Condition::Present),
        )
        .await
    }

    /// `replace(key, expect, update)`: compares the encoded bytes.
    pub async fn replace(
        &self,
        key: &K::Borrowed,
        expect: &V::Borrowed,
        update: &V::Borrowed,
    ) -> Result<bool> {
        let condition = Condition::Equal(self.encode(expect)?);
        self.write_if(self.put_command(key, update, Expiry::Kept)?, condition)
            .await
    }

    /// `remove(key)`: returns the former value.
    pub async fn remove(&self, key: &K::Borrowed) -> Result<Option<V::Value>> {
        self.swap(self.entries.remove(self.handle.member(key)?), None)
            .await
    }

    /// `remove(key, expect)`: compares the encoded bytes.
    pub async fn remove_if_equal(&self, key: &K::Borrowed, expect: &V::Borrowed) -> Result<bool> {
        let condition = Condition::Equal(self.encode(expect)?);
        self.write_if(self.entries.remove(self.handle.member(key)?), condition)
            .await
    }

    /// `fastRemove(key)`: false if there was no such key.
    pub async fn fast_remove(&self, key: &K::Borrowed) -> Result<bool> {
        self.handle
            .change(&[self.entries.remove(self.handle.member(key)?)], is_one)
            .await
    }

    /// `putAll(entries)`: takes a map, or any pairs. It is atomic for up to 1,000 entries and 255 MiB. More are written in
    /// steps, so an error may leave a part of them written.
    pub async fn put_all(
        &self,
        entries: impl IntoIterator<Item: EntryArgument<K::Borrowed, V::Borrowed>>,
    ) -> Result<()> {
        self.write_all(self.encode_entries(entries)?, Expiry::Kept)
            .await
    }

    /// `readAllEntrySet()`: in no order. Over 1,000 are read in steps, as [`iter`](Self::iter) does, and each comes once.
    pub async fn read_all_entry_set(&self) -> Result<Vec<(K::Value, V::Value)>> {
        pairs(self.entries.read_all(&self.handle.handle).await?)
            .map(|it| self.entry(it))
            .collect()
    }

    /// `readAllKeySet()`: as [`read_all_entry_set`](Self::read_all_entry_set) reads.
    pub async fn read_all_key_set(&self) -> Result<Vec<K::Value>> {
        let fields = pairs(self.entries.read_all(&self.handle.handle).await?).map(|it| it.0);
        self.handle
            .decode_all(&*self.handle.codec, fields.collect())
    }

    /// `readAllValues()`: as [`read_all_entry_set`](Self::read_all_entry_set) reads.
    pub async fn read_all_values(&self) -> Result<Vec<V::Value>> {
        let values = pairs(self.entries.read_all(&self.handle.handle).await?).map(|it| it.1);
        self.handle.decode_all(&*self.values, values.collect())
    }

    /// `size()`.
    pub async fn size(&self) -> Result<u64> {
        self.handle.count("HLEN").await
    }

    /// `isEmpty()`.
    pub async fn is_empty(&self) -> Result<bool> {
        Ok(self.size().await? == 0)
    }

    fn encode(&self, value: &V::Borrowed) -> Result<Vec<u8>> {
        self.handle.encode(&*self.values, value)
    }

    fn encode_entries(
        &self,
        entries: impl IntoIterator<Item: EntryArgument<K::Borrowed, V::Borrowed>>,
    ) -> Result<Vec<Vec<u8>>> {
        self.handle
            .encode_entries(&*self.handle.codec, &*self.values, entries)
    }

    fn entry(&self, entry: (Vec<u8>, Vec<u8>)) -> Result<(K::Value, V::Value)> {
        self.handle
            .decode_entry(&*self.handle.codec, &*self.values, entry)
    }

    fn put_command(
        &self,
        key: &K::Borrowed,
        value: &V::Borrowed,
        expiry: Expiry,
    ) -> Result<DataCommand> {
        Ok(self
            .entries
            .put(self.handle.member(key)?, self.encode(value)?, expiry))
    }

    /// Returns the value that was there before a `write` to one entry.
    async fn swap(
        &self,
        write: DataCommand,
        condition: Option<Condition>,
    ) -> Result<Option<V::Value>> {
        let peek = self.entries.peek(&write.arguments[0]);
        let check = condition.map(|it| peek.clone().check(it));
        let commands = Vec::from_iter([peek].into_iter().chain(check).chain([write]));
        (self.handle).decode_former(&*self.values, self.handle.change(&commands, former).await?)
    }

    async fn write_if(&self, write: DataCommand, condition: Condition) -> Result<bool> {
        let check = self.entries.peek(&write.arguments[0]).check(condition);
        self.handle.change(&[check, write], passed).await
    }

    async fn write_all(&self, contents: Vec<Vec<u8>>, expiry: Expiry) -> Result<()> {
        for (step, some) in in_requests(contents, 2).into_iter().enumerate() {
            self.handle
                .change(&self.entries.put_all(some, expiry), passed)
                .await
                .map_err(after_steps(step))?;
        }
        Ok(())
    }
}

/// # Iterators
///
/// Each gives what is in the map throughout, in no order. An entry may come twice if the map shrinks meanwhile.
impl<K: Codec + 'static, V: Codec + 'static> RMap<K, V> {
    /// `entrySet().iterator()`.
    pub fn iter(&self) -> DataStream<(K::Value, V::Value)> {
        self.stream(|map, entry| map.entry(entry.into()))
    }

    /// `keySet().iterator()`.
    pub fn keys(&self) -> DataStream<K::Value> {
        self.stream(|map, [field, _]| map.handle.decode(&*map.handle.codec, field))
    }

    /// `values().iterator()`.
    pub fn values(&self) -> DataStream<V::Value> {
        self.stream(|map, [_, value]| map.handle.decode(&*map.values, value))
    }

    fn stream<T: 'static>(&self, decode: fn(&Self, [Vec<u8>; 2]) -> Result<T>) -> DataStream<T> {
        let map = self.clone();
        DataStream::of_pages(self.entries.pages(&self.handle.handle), move |entry| {
            decode(&map, entry)
        })
    }
}

impl<K, V> Clone for RMap<K, V> {
    fn clone(&self) -> Self {
        Self {
            handle: self.handle.clone(),
            values: self.values.clone(),
            entries: self.entries.clone(),
        }
    }
}

impl<K, V> fmt::Debug for RMap<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RMap").field(&self.handle).finish()
    }
}
