//! A shared map.

use std::time::Duration;

use super::codec::{Codec, LongCodec};
use super::handle::Handle;
use super::replies::{contents, is_one, number, passed};
use crate::backend::data::{Condition, DataCommand, KeyType, command, decimal};
use crate::engine::EngineHandle;
use crate::error::Result;

const HASH: KeyType = KeyType {
    name: "hash",
    description: "a map",
};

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
    pub(crate) fn new(engine: &EngineHandle, name: &str, keys: K, values: V) -> Self {
        let handle = Handle::new(engine, "map", Some(HASH), name);
        Self {
            handle,
            keys,
            values,
        }
    }

    key_methods!();

    /// A command whose only argument is the entry's key.
    fn on_entry(&self, name: &'static str, key: &K::Borrowed) -> Result<DataCommand> {
        Ok(command(name, [self.handle.encode(&self.keys, key)?]))
    }

    fn put_command(&self, entries: &[(&K::Borrowed, &V::Borrowed)]) -> Result<DataCommand> {
        let mut arguments = Vec::new();
        for (key, value) in entries {
            arguments.push(self.handle.encode(&self.keys, key)?);
            arguments.push(self.handle.encode(&self.values, value)?);
        }
        Ok(command("HSET", arguments))
    }

    /// `get(key)`.
    pub async fn get(&self, key: &K::Borrowed) -> Result<Option<V::Value>> {
        let get = self.on_entry("HGET", key)?;
        self.handle.fetch(&self.values, get).await
    }

    /// `containsKey(key)`.
    pub async fn contains_key(&self, key: &K::Borrowed) -> Result<bool> {
        let exists = self.on_entry("HEXISTS", key)?;
        self.handle.read(&[exists], is_one).await
    }

    /// `put(key, value)`: returns the former value.
    pub async fn put(&self, key: &K::Borrowed, value: &V::Borrowed) -> Result<Option<V::Value>> {
        let get = self.on_entry("HGET", key)?;
        let put = self.put_command(&[(key, value)])?;
        self.handle.swap(&self.values, &[get, put]).await
    }

    /// `fastPut(key, value)`: true if the key is new.
    pub async fn fast_put(&self, key: &K::Borrowed, value: &V::Borrowed) -> Result<bool> {
        let put = self.put_command(&[(key, value)])?;
        self.handle.change(&[put], is_one).await
    }

    /// `putIfAbsent(key, value)`: returns the value that is there, or `None` if it wrote.
    pub async fn put_if_absent(
        &self,
        key: &K::Borrowed,
        value: &V::Borrowed,
    ) -> Result<Option<V::Value>> {
        let get = self.on_entry("HGET", key)?;
        let check = self.on_entry("HGET", key)?.check(Condition::Absent);
        let put = self.put_command(&[(key, value)])?;
        self.handle.swap(&self.values, &[get, check, put]).await
    }

    /// `replace(key, expect, update)`: compares the encoded bytes.
    pub async fn replace(
        &self,
        key: &K::Borrowed,
        expect: &V::Borrowed,
        update: &V::Borrowed,
    ) -> Result<bool> {
        let condition = Condition::Equal(self.handle.encode(&self.values, expect)?);
        let check = self.on_entry("HGET", key)?.check(condition);
        let put = self.put_command(&[(key, update)])?;
        self.handle.change(&[check, put], passed).await
    }

    /// `remove(key)`: returns the former value.
    pub async fn remove(&self, key: &K::Borrowed) -> Result<Option<V::Value>> {
        let commands = [self.on_entry("HGET", key)?, self.on_entry("HDEL", key)?];
        self.handle.swap(&self.values, &commands).await
    }

    /// `fastRemove(key)`: false if there was no such key.
    pub async fn fast_remove(&self, key: &K::Borrowed) -> Result<bool> {
        let remove = self.on_entry("HDEL", key)?;
        self.handle.change(&[remove], is_one).await
    }

    /// `putAll(entries)`: atomic for up to 1,000 entries. More are written that many at a time, so an
    /// error may leave a part of them written.
    pub async fn put_all(&self, entries: &[(&K::Borrowed, &V::Borrowed)]) -> Result<()> {
        self.handle.store()?;
        // All are encoded first, so that a bad entry leaves the map as it was.
        let chunks = entries.chunks(ENTRIES_AT_ONCE);
        let puts: Result<Vec<_>> = chunks.map(|chunk| self.put_command(chunk)).collect();
        for put in puts? {
            self.handle.change(&[put], passed).await?;
        }
        Ok(())
    }

    /// `readAllEntrySet()`: in no order, from one request.
    pub async fn read_all_entry_set(&self) -> Result<Vec<(K::Value, V::Value)>> {
        let get_all = command("HGETALL", []);
        let mut contents = self.handle.read(&[get_all], contents).await?.into_iter();
        let pairs = std::iter::from_fn(|| contents.next().zip(contents.next()));
        let decode = |(key, value)| {
            let key = self.handle.decode(&self.keys, key)?;
            Ok((key, self.handle.decode(&self.values, value)?))
        };
        pairs.map(decode).collect()
    }

    /// `size()`.
    pub async fn size(&self) -> Result<u64> {
        self.handle.read(&[command("HLEN", [])], number).await
    }

    /// `isEmpty()`.
    pub async fn is_empty(&self) -> Result<bool> {
        Ok(self.size().await? == 0)
    }
}

impl<K: Codec> RMap<K, LongCodec> {
    /// `addAndGet(key, amount)`: a missing value counts as zero.
    pub async fn add_and_get(&self, key: &K::Borrowed, amount: i64) -> Result<i64> {
        let field = self.handle.encode(&self.keys, key)?;
        let add = command("HINCRBY", [field.clone(), decimal(amount)]);
        // Only as a string does the sum come back exactly.
        let commands = [add, command("HGET", [field])];
        self.handle.change(&commands, number).await
    }
}
