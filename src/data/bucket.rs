//! One value under a name.

use std::time::Duration;

use super::codec::Codec;
use super::handle::Handle;
use crate::backend::data::{Access, Shape, When, Write};
use crate::engine::EngineHandle;
use crate::error::Result;

/// One value, stored by a [codec](crate::codec).
///
/// ```
/// # #[tokio::main] async fn main() -> ferrisson::Result<()> {
/// # let client = ferrisson::Client::connect("memory://").await?;
/// let state = client.get_bucket("order:7", ferrisson::codec::StringCodec);
/// state.set("placed").await?;
/// assert!(state.compare_and_set(Some("placed"), Some("paid")).await?);
/// assert_eq!(state.get().await?.as_deref(), Some("paid"));
/// # Ok(()) }
/// ```
///
/// # Errors
///
/// - [`Unavailable`](crate::Error::Unavailable) if the backend is away for one
///   [response timeout](crate::Config::response_timeout). Nothing was changed.
/// - [`OutcomeUnknown`](crate::Error::OutcomeUnknown) if a change was sent and not answered. It is never sent twice.
/// - [`Decode`](crate::Error::Decode), [`WrongType`](crate::Error::WrongType),
///   [`InvalidArgument`](crate::Error::InvalidArgument), [`Unsupported`](crate::Error::Unsupported) or
///   [`Closed`](crate::Error::Closed).
///
/// # Cancel safety
///
/// A change that has been polled may still be made.
#[derive(Clone, Debug)]
pub struct RBucket<C> {
    handle: Handle,
    codec: C,
}

impl<C: Codec> RBucket<C> {
    pub(crate) fn new(engine_handle: &EngineHandle, name: &str, codec: C) -> Self {
        let handle = Handle::new(engine_handle, "bucket", Shape::Value, name);
        Self { handle, codec }
    }

    key_methods!();

    fn write(&self, value: &C::Borrowed, when: When) -> Result<Write> {
        Ok(Write {
            value: Some(self.handle.encode(&self.codec, value)?),
            when,
            ..Write::default()
        })
    }

    async fn put(&self, value: &C::Borrowed, ttl: Option<Duration>, when: When) -> Result<bool> {
        let write = Write {
            ttl: ttl.map(|ttl| self.handle.checked_ttl(ttl)).transpose()?,
            ..self.write(value, when)?
        };
        self.handle.yes_or_no(Access::Write(write)).await
    }

    async fn read(&self, token: Option<u64>) -> Result<Option<C::Value>> {
        let read = Access::Read { field: None, token };
        self.handle.fetch(&self.codec, read).await
    }

    async fn swap(&self, write: Write) -> Result<Option<C::Value>> {
        let write = Access::Write(Write {
            fetch: true,
            ..write
        });
        self.handle.fetch(&self.codec, write).await
    }

    /// `get()`.
    pub async fn get(&self) -> Result<Option<C::Value>> {
        self.read(None).await
    }

    /// `set(value)`: also ends a time to live.
    pub async fn set(&self, value: &C::Borrowed) -> Result<()> {
        self.put(value, None, When::Always).await.map(drop)
    }

    /// `set(value, ttl)`.
    pub async fn set_with_ttl(&self, value: &C::Borrowed, ttl: Duration) -> Result<()> {
        self.put(value, Some(ttl), When::Always).await.map(drop)
    }

    /// `setIfAbsent(value)`: false if there is a value.
    pub async fn set_if_absent(&self, value: &C::Borrowed) -> Result<bool> {
        self.put(value, None, When::Absent).await
    }

    /// `setIfAbsent(value, ttl)`: false if there is a value.
    pub async fn set_if_absent_with_ttl(&self, value: &C::Borrowed, ttl: Duration) -> Result<bool> {
        self.put(value, Some(ttl), When::Absent).await
    }

    /// `setIfExists(value)`: false if there is no value.
    pub async fn set_if_exists(&self, value: &C::Borrowed) -> Result<bool> {
        self.put(value, None, When::Present).await
    }

    /// `getAndSet(value)`: returns the former value.
    pub async fn get_and_set(&self, value: &C::Borrowed) -> Result<Option<C::Value>> {
        self.swap(self.write(value, When::Always)?).await
    }

    /// `getAndDelete()`: returns the former value.
    pub async fn get_and_delete(&self) -> Result<Option<C::Value>> {
        self.swap(Write::default()).await
    }

    /// `compareAndSet(expect, update)`: compares the encoded bytes. `None` stands for no value.
    pub async fn compare_and_set(
        &self,
        expect: Option<&C::Borrowed>,
        update: Option<&C::Borrowed>,
    ) -> Result<bool> {
        let encode = |value| self.handle.encode(&self.codec, value);
        let write = Write {
            when: expect
                .map(encode)
                .transpose()?
                .map_or(When::Absent, When::Equal),
            value: update.map(encode).transpose()?,
            ..Write::default()
        };
        self.handle.yes_or_no(Access::Write(write)).await
    }

    /// Like [`get`](Self::get), but from now on the bucket refuses lower [tokens](crate::LockGuard::token).
    /// Read with this before [`set_fenced`](Self::set_fenced), or a former holder could write in between.
    ///
    /// # Errors
    ///
    /// [`StaleToken`](crate::Error::StaleToken) if the bucket has seen a higher one.
    pub async fn get_fenced(&self, token: u64) -> Result<Option<C::Value>> {
        self.read(Some(token)).await
    }

    /// Like [`set`](Self::set), but it fails as [`get_fenced`](Self::get_fenced) does. The highest token is
    /// stored for good, and the other calls and Java ignore it.
    pub async fn set_fenced(&self, value: &C::Borrowed, token: u64) -> Result<()> {
        let write = Write {
            token: Some(token),
            ..self.write(value, When::Always)?
        };
        self.handle.run(Access::Write(write)).await.map(drop)
    }
}
