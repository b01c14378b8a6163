//! A shared map.

use std::time::Duration;

use super::codec::{Codec, LongCodec};
use super::handle::Handle;
use crate::backend::data::{Access, Shape, When, Write};
use crate::engine::EngineHandle;
use crate::error::Result;

/// A script takes a few thousand arguments at most.
const ENTRIES_AT_ONCE: usize = 1000;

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
/// It fails as [`RBucket`](crate::RBucket#errors) does.
#[derive(Clone, Debug)]
pub struct RMap<K, V> {
    handle: Handle,
    keys: K,
    values: V,
}

impl<K: Codec, V: Codec> RMap<K, V> {
    pub(crate) fn new(engine_handle: &EngineHandle, name: &str, keys: K, values: V) -> Self {
        let handle = Handle::new(engine_handle, "map", Shape::Map, name);
        Self {
            handle,
            keys,
            values,
        }
    }

    key_methods!();

    fn field(&self, key: &K::Borrowed) -> Result<Option<Vec<u8>>> {
        self.handle.encode(&self.keys, key).map(Some)
    }

    fn write(&self, key: &K::Borrowed, value: Option<&V::Borrowed>, when: When) -> Result<Write> {
        Ok(Write {
            field: self.field(key)?,
            value: value
                .map(|it| self.handle.encode(&self.values, it))
                .transpose()?,
            when,
            ..Write::default()
        })
    }

    async fn swap(&self, write: Write) -> Result<Option<V::Value>> {
        let write = Access::Write(Write {
            fetch: true,
            ..write
        });
        self.handle.fetch(&self.values, write).await
    }

    /// Says whether the entry existed.
    async fn existed(&self, access: Access) -> Result<bool> {
        Ok(!self.handle.run(access).await?.contents.is_empty())
    }

    fn read(&self, key: &K::Borrowed) -> Result<Access> {
        let field = self.field(key)?;
        Ok(Access::Read { field, token: None })
    }

    /// `get(key)`.
    pub async fn get(&self, key: &K::Borrowed) -> Result<Option<V::Value>> {
        self.handle.fetch(&self.values, self.read(key)?).await
    }

    /// `containsKey(key)`.
    pub async fn contains_key(&self, key: &K::Borrowed) -> Result<bool> {
        self.existed(self.read(key)?).await
    }

    /// `put(key, value)`: returns the former value.
    pub async fn put(&self, key: &K::Borrowed, value: &V::Borrowed) -> Result<Option<V::Value>> {
        self.swap(self.write(key, Some(value), When::Always)?).await
    }

    /// `fastPut(key, value)`: true if the key is new.
    pub async fn fast_put(&self, key: &K::Borrowed, value: &V::Borrowed) -> Result<bool> {
        let write = self.write(key, Some(value), When::Always)?;
        Ok(!self.existed(Access::Write(write)).await?)
    }

    /// `putIfAbsent(key, value)`: returns the value that is there, or `None` if it wrote.
    pub async fn put_if_absent(
        &self,
        key: &K::Borrowed,
        value: &V::Borrowed,
    ) -> Result<Option<V::Value>> {
        self.swap(self.write(key, Some(value), When::Absent)?).await
    }

    /// `replace(key, expect, update)`: compares the encoded bytes.
    pub async fn replace(
        &self,
        key: &K::Borrowed,
        expect: &V::Borrowed,
        update: &V::Borrowed,
    ) -> Result<bool> {
        let when = When::Equal(self.handle.encode(&self.values, expect)?);
        let write = self.write(key, Some(update), when)?;
        self.handle.yes_or_no(Access::Write(write)).await
    }

    /// `remove(key)`: returns the former value.
    pub async fn remove(&self, key: &K::Borrowed) -> Result<Option<V::Value>> {
        self.swap(self.write(key, None, When::Always)?).await
    }

    /// `fastRemove(key)`: false if there was no such key.
    pub async fn fast_remove(&self, key: &K::Borrowed) -> Result<bool> {
        self.existed(Access::Write(self.write(key, None, When::Always)?))
            .await
    }

    /// `putAll(entries)`: atomic for up to 1,000 entries. More are written that many at a time, so an
    /// error may leave a part of them written.
    pub async fn put_all(&self, entries: &[(&K::Borrowed, &V::Borrowed)]) -> Result<()> {
        self.handle.store()?;
        let mut batches = Vec::new();
        for entries in entries.chunks(ENTRIES_AT_ONCE) {
            let mut contents = Vec::new();
            for (key, value) in entries {
                contents.push(self.handle.encode(&self.keys, key)?);
                contents.push(self.handle.encode(&self.values, value)?);
            }
            batches.push(Access::PutAll(contents));
        }
        for batch in batches {
            self.handle.run(batch).await?;
        }
        Ok(())
    }

    /// `readAllEntrySet()`: in no order, from one request.
    pub async fn read_all_entry_set(&self) -> Result<Vec<(K::Value, V::Value)>> {
        let mut contents = self.handle.run(Access::Entries).await?.contents.into_iter();
        let pairs = std::iter::from_fn(|| contents.next().zip(contents.next()));
        let decode = |(key, value)| {
            let key = self.handle.decode(&self.keys, key)?;
            Ok((key, self.handle.decode(&self.values, value)?))
        };
        pairs.map(decode).collect()
    }

    /// `size()`.
    pub async fn size(&self) -> Result<u64> {
        let size = self.handle.run(Access::Size).await?.number;
        Ok(size.try_into().unwrap_or(0))
    }

    /// `isEmpty()`.
    pub async fn is_empty(&self) -> Result<bool> {
        Ok(self.size().await? == 0)
    }
}

impl<K: Codec> RMap<K, LongCodec> {
    /// `addAndGet(key, amount)`: a missing value counts as zero.
    pub async fn add_and_get(&self, key: &K::Borrowed, amount: i64) -> Result<i64> {
        let field = self.field(key)?;
        Ok(self.handle.run(Access::Add { field, amount }).await?.number)
    }
}
