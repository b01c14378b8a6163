//! A shared floating-point number.

use std::sync::Arc;

use super::codec::{Codec, CodecError, StringCodec};
use super::handle::{DataClient, Handle};
use super::object::ObjectKind;
use super::replies::{content, number, passed};
use crate::backend::data::{Condition, DataCommand, command};
use crate::error::Result;

static KIND: ObjectKind = ObjectKind::with_one_key("atomic double");

/// A finite `f64`, which is zero while it does not exist.
///
/// ```
/// # #[tokio::main] async fn main() -> ferrisson::Result<()> {
/// # let client = ferrisson::Client::connect("memory://").await?;
/// assert_eq!(client.get_atomic_double("litres").add_and_get(1.5).await?, 1.5);
/// # Ok(()) }
/// ```
///
/// It fails as [`RAtomicLong`](crate::RAtomicLong) does.
#[derive(Clone, Debug)]
pub struct RAtomicDouble {
    handle: Handle,
}

/// Decimal text with no exponent.
struct Decimal;

impl Codec for Decimal {
    type Value = f64;
    type Borrowed = f64;

    fn encode(&self, value: &f64) -> Result<Vec<u8>, CodecError> {
        match value.fract() {
            _ if !value.is_finite() => Err(format!("{value} is not a finite number").into()),
            0.0 => Ok(format!("{value}.0").into()),
            _ => Ok(value.to_string().into()),
        }
    }

    fn decode(&self, bytes: &[u8]) -> Result<f64, CodecError> {
        Ok(str::from_utf8(bytes)?.parse()?)
    }

    fn is_foreign(&self, bytes: &[u8]) -> bool {
        StringCodec.is_foreign(bytes)
    }
}

impl RAtomicDouble {
    pub(crate) fn new(client: &Arc<DataClient>, name: &str) -> Self {
        let handle = Handle::new(client, &KIND, name);
        Self { handle }
    }

    key_methods!();

    fn with_number(&self, name: &'static str, number: f64) -> Result<DataCommand> {
        Ok(command(name, [self.handle.encode(&Decimal, &number)?]))
    }

    /// Returns the value that was there before `change`.
    async fn swap(&self, change: DataCommand) -> Result<f64> {
        let commands = [command("GET", []), change];
        Ok(self.handle.swap(&Decimal, &commands).await?.unwrap_or(0.0))
    }

    /// `get()`.
    pub async fn get(&self) -> Result<f64> {
        Ok(self
            .handle
            .fetch(&Decimal, command("GET", []))
            .await?
            .unwrap_or(0.0))
    }

    /// `set(value)`.
    pub async fn set(&self, value: f64) -> Result<()> {
        self.handle
            .change(&[self.with_number("SET", value)?], passed)
            .await
            .map(drop)
    }

    /// `getAndSet(value)`.
    pub async fn get_and_set(&self, value: f64) -> Result<f64> {
        self.swap(self.with_number("SET", value)?).await
    }

    /// `getAndDelete()`.
    pub async fn get_and_delete(&self) -> Result<f64> {
        self.swap(command("DEL", [])).await
    }

    /// `compareAndSet(expect, update)`: compares the numbers, however they are written.
    pub async fn compare_and_set(&self, expect: f64, update: f64) -> Result<bool> {
        let set = self.with_number("SET", update)?;
        loop {
            let stored = self.handle.read(&[command("GET", [])], content).await?;
            if self
                .handle
                .decode_optional(&Decimal, stored.clone())?
                .unwrap_or(0.0)
                != expect
            {
                return Ok(false);
            }
            let is_unchanged = command("GET", []).check(Condition::is(stored));
            if self
                .handle
                .change(&[is_unchanged, set.clone()], passed)
                .await?
            {
                return Ok(true);
            }
        }
    }

    /// `addAndGet(amount)`.
    pub async fn add_and_get(&self, amount: f64) -> Result<f64> {
        self.handle
            .change(&[self.with_number("INCRBYFLOAT", amount)?], number)
            .await
    }

    /// `getAndAdd(amount)`.
    pub async fn get_and_add(&self, amount: f64) -> Result<f64> {
        self.swap(self.with_number("INCRBYFLOAT", amount)?).await
    }

    /// `incrementAndGet()`.
    pub async fn increment_and_get(&self) -> Result<f64> {
        self.add_and_get(1.0).await
    }

    /// `decrementAndGet()`.
    pub async fn decrement_and_get(&self) -> Result<f64> {
        self.add_and_get(-1.0).await
    }
}
