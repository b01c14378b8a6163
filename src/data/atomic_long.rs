//! A shared integer.

use std::time::Duration;

use super::codec::LongCodec;
use super::handle::Handle;
use crate::backend::data::{Access, Shape, When, Write};
use crate::engine::EngineHandle;
use crate::error::Result;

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

fn write(value: i64, when: When) -> Access {
    Access::Write(Write {
        value: Some(value.to_string().into()),
        when,
        fetch: true,
        ..Write::default()
    })
}

impl RAtomicLong {
    pub(crate) fn new(engine_handle: &EngineHandle, name: &str) -> Self {
        let handle = Handle::new(engine_handle, "atomic long", Shape::Value, name);
        Self { handle }
    }

    key_methods!();

    /// `get()`.
    pub async fn get(&self) -> Result<i64> {
        let read = Access::Read {
            field: None,
            token: None,
        };
        Ok(self.handle.fetch(&LongCodec, read).await?.unwrap_or(0))
    }

    /// `set(value)`.
    pub async fn set(&self, value: i64) -> Result<()> {
        self.handle.run(write(value, When::Always)).await.map(drop)
    }

    /// `getAndSet(value)`.
    pub async fn get_and_set(&self, value: i64) -> Result<i64> {
        let former = self.handle.fetch(&LongCodec, write(value, When::Always));
        Ok(former.await?.unwrap_or(0))
    }

    /// `compareAndSet(expect, update)`.
    pub async fn compare_and_set(&self, expect: i64, update: i64) -> Result<bool> {
        let when = if expect == 0 {
            When::EqualOrAbsent
        } else {
            When::Equal
        };
        let write = write(update, when(expect.to_string().into()));
        self.handle.yes_or_no(write).await
    }

    /// `addAndGet(amount)`.
    pub async fn add_and_get(&self, amount: i64) -> Result<i64> {
        let add = Access::Add {
            field: None,
            amount,
        };
        Ok(self.handle.run(add).await?.number)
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
