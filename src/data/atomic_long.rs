//! A shared integer.

use std::sync::Arc;

use super::codec::LongCodec;
use super::handle::{DataClient, Handle};
use super::object::ObjectKind;
use super::replies::{number, passed};
use crate::backend::data::{Condition, command, decimal};
use crate::error::Result;

static KIND: ObjectKind = ObjectKind::with_one_key("atomic long");

/// A 64-bit integer, which is zero while it does not exist.
///
/// ```
/// # #[tokio::main] async fn main() -> ferrisson::Result<()> {
/// # let client = ferrisson::Client::connect("memory://").await?;
/// assert_eq!(client.get_atomic_long("visits").increment_and_get().await?, 1);
/// # Ok(()) }
/// ```
///
/// It fails as [`RBucket`](crate::RBucket#errors) does, so an increment is never applied twice. A sum that
/// would overflow is [`WrongType`](crate::Error::WrongType).
#[derive(Clone, Debug)]
pub struct RAtomicLong {
    handle: Handle,
}

impl RAtomicLong {
    pub(crate) fn new(client: &Arc<DataClient>, name: &str) -> Self {
        let handle = Handle::new(client, &KIND, name);
        Self { handle }
    }

    key_methods!();

    /// `get()`.
    pub async fn get(&self) -> Result<i64> {
        let value = self.handle.fetch(&LongCodec, command("GET", [])).await?;
        Ok(value.unwrap_or(0))
    }

    /// `set(value)`.
    pub async fn set(&self, value: i64) -> Result<()> {
        let set = command("SET", [decimal(value)]);
        self.handle.change(&[set], passed).await.map(drop)
    }

    /// `getAndSet(value)`.
    pub async fn get_and_set(&self, value: i64) -> Result<i64> {
        let commands = [command("GET", []), command("SET", [decimal(value)])];
        Ok(self.handle.swap(&LongCodec, &commands).await?.unwrap_or(0))
    }

    /// `getAndDelete()`.
    pub async fn get_and_delete(&self) -> Result<i64> {
        let commands = [command("GET", []), command("DEL", [])];
        Ok(self.handle.swap(&LongCodec, &commands).await?.unwrap_or(0))
    }

    /// `compareAndSet(expect, update)`.
    pub async fn compare_and_set(&self, expect: i64, update: i64) -> Result<bool> {
        let check = command("GET", []).check(match expect {
            0 => Condition::EqualOrAbsent(decimal(0)),
            _ => Condition::Equal(decimal(expect)),
        });
        let set = command("SET", [decimal(update)]);
        self.handle.change(&[check, set], passed).await
    }

    /// `addAndGet(amount)`.
    pub async fn add_and_get(&self, amount: i64) -> Result<i64> {
        // Only as a string does the sum come back exactly.
        let commands = [command("INCRBY", [decimal(amount)]), command("GET", [])];
        self.handle.change(&commands, number).await
    }

    /// `getAndAdd(amount)`.
    pub async fn get_and_add(&self, amount: i64) -> Result<i64> {
        Ok(self.add_and_get(amount).await?.wrapping_sub(amount))
    }

    /// `incrementAndGet()`.
    pub async fn increment_and_get(&self) -> Result<i64> {
        self.add_and_get(1).await
    }

    /// `decrementAndGet()`.
    pub async fn decrement_and_get(&self) -> Result<i64> {
        self.add_and_get(-1).await
    }

    /// `getAndIncrement()`.
    pub async fn get_and_increment(&self) -> Result<i64> {
        self.get_and_add(1).await
    }

    /// `getAndDecrement()`.
    pub async fn get_and_decrement(&self) -> Result<i64> {
        self.get_and_add(-1).await
    }
}
