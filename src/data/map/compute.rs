//! Changes to an entry that depend on its value.

use std::borrow::Borrow;

use super::RMap;
use super::entries::Expiry;
use crate::backend::data::{Condition, command, decimal};
use crate::data::codec::{Codec, LongCodec};
use crate::data::replies::{content, number};
use crate::error::Result;
use crate::failure::Failure;

/// # Computed values
///
/// As in Java, these hold the [key's lock](Self::get_lock), so only one of them runs for a key at a time. If a plain write
/// changes the entry meanwhile, the function is called again with the new value.
impl<K: Codec, V: Codec<Value: Borrow<V::Borrowed>>> RMap<K, V> {
    /// `compute(key, function)`: stores and returns what `function` makes of the value. `None` stands for no entry.
    pub async fn compute(
        &self,
        key: &K::Borrowed,
        mut function: impl FnMut(Option<V::Value>) -> Option<V::Value>,
    ) -> Result<Option<V::Value>> {
        self.get_lock(key)?
            .with_lock(self.update(key, |value| Ok(function(value))))
            .await?
    }

    /// `computeIfAbsent(key, function)`: returns the value that is there, or else stores and returns a new one.
    pub async fn compute_if_absent(
        &self,
        key: &K::Borrowed,
        mut function: impl FnMut() -> Option<V::Value>,
    ) -> Result<Option<V::Value>> {
        if let Some(value) = self.get(key).await? {
            return Ok(Some(value));
        }
        self.compute(key, |value| value.or_else(&mut function))
            .await
    }

    /// `computeIfPresent(key, function)`: like [`compute`](Self::compute), but it leaves a missing entry missing.
    pub async fn compute_if_present(
        &self,
        key: &K::Borrowed,
        mut function: impl FnMut(V::Value) -> Option<V::Value>,
    ) -> Result<Option<V::Value>> {
        self.compute(key, |value| value.and_then(&mut function))
            .await
    }

    async fn update(
        &self,
        key: &K::Borrowed,
        mut function: impl FnMut(Option<V::Value>) -> Result<Option<V::Value>>,
    ) -> Result<Option<V::Value>> {
        let field = self.handle.member(key)?;
        loop {
            let stored = self
                .handle
                .read(&[self.entries.get(field.clone())], content)
                .await?;
            let value = function(self.handle.decode_optional(&*self.values, stored.clone())?)?;
            let write = match value
                .as_ref()
                .map(|it| self.encode(it.borrow()))
                .transpose()?
            {
                bytes if bytes == stored => return Ok(value),
                Some(bytes) => self.entries.put(field.clone(), bytes, Expiry::Kept),
                None => self.entries.remove(field.clone()),
            };
            if self.write_if(write, Condition::is(stored)).await? {
                return Ok(value);
            }
        }
    }
}

impl<K: Codec> RMap<K, LongCodec> {
    /// `addAndGet(key, amount)`: a missing value counts as zero.
    pub async fn add_and_get(&self, key: &K::Borrowed, amount: i64) -> Result<i64> {
        if self.entries.is_cache() {
            let add = |value: Option<i64>| match value.unwrap_or(0).checked_add(amount) {
                None => Err(Failure::not_a_number().to_error(&*self.handle)),
                sum => Ok(sum),
            };
            return Ok(self
                .get_lock(key)?
                .with_lock(self.update(key, add))
                .await??
                .unwrap_or(0));
        }
        let field = self.handle.member(key)?;
        let add = command("HINCRBY", [field.clone(), decimal(amount)]);
        // Only as a string does the sum come back exactly.
        self.handle
            .change(&[add, command("HGET", [field])], number)
            .await
    }
}
