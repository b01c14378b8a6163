//! One value under a name.

use std::sync::Arc;
use std::time::Duration;

use super::codec::Codec;
use super::handle::{DataClient, Handle};
use super::object::ObjectKind;
use super::replies::{content, passed};
use crate::backend::data::Condition::{self, Absent, AtMost};
use crate::backend::data::{DataCommand, command, decimal, keys, procedure};
use crate::error::{Error, Result};

static KIND: ObjectKind = ObjectKind::with_one_key("bucket");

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
    pub(crate) fn new(client: &Arc<DataClient>, name: &str, codec: C) -> Self {
        let handle = Handle::new(client, &KIND, name);
        Self { handle, codec }
    }

    key_methods!();

    fn set_command(&self, value: &C::Borrowed, ttl: Option<Duration>) -> Result<DataCommand> {
        let mut arguments = vec![self.handle.encode(&self.codec, value)?];
        if let Some(ttl) = ttl {
            arguments.extend(["PX".into(), decimal(self.handle.ttl_millis(ttl)?)]);
        }
        Ok(command("SET", arguments))
    }

    async fn write_if(&self, condition: Condition, write: DataCommand) -> Result<bool> {
        let check = command("GET", []).check(condition);
        self.handle.change(&[check, write], passed).await
    }

    /// `get()`.
    pub async fn get(&self) -> Result<Option<C::Value>> {
        self.handle.fetch(&self.codec, command("GET", [])).await
    }

    /// `set(value)`: also ends a time to live.
    pub async fn set(&self, value: &C::Borrowed) -> Result<()> {
        let set = self.set_command(value, None)?;
        self.handle.change(&[set], passed).await.map(drop)
    }

    /// `set(value, ttl)`.
    pub async fn set_with_ttl(&self, value: &C::Borrowed, ttl: Duration) -> Result<()> {
        let set = self.set_command(value, Some(ttl))?;
        self.handle.change(&[set], passed).await.map(drop)
    }

    /// `setAndKeepTTL(value)`.
    pub async fn set_and_keep_ttl(&self, value: &C::Borrowed) -> Result<()> {
        let (keys, value) = (
            [self.handle.key.to_string()],
            self.handle.encode(&self.codec, value)?,
        );
        let set = procedure("set_keeping_ttl", keys.into(), [value]);
        self.handle.change(&[set], passed).await.map(drop)
    }

    /// `setIfAbsent(value)`: false if there is a value.
    pub async fn set_if_absent(&self, value: &C::Borrowed) -> Result<bool> {
        let set = self.set_command(value, None)?;
        self.write_if(Absent, set).await
    }

    /// `setIfAbsent(value, ttl)`: false if there is a value.
    pub async fn set_if_absent_with_ttl(&self, value: &C::Borrowed, ttl: Duration) -> Result<bool> {
        let set = self.set_command(value, Some(ttl))?;
        self.write_if(Absent, set).await
    }

    /// `setIfExists(value)`: false if there is no value.
    pub async fn set_if_exists(&self, value: &C::Borrowed) -> Result<bool> {
        let set = self.set_command(value, None)?;
        self.write_if(Condition::Present, set).await
    }

    /// `getAndSet(value)`: returns the former value.
    pub async fn get_and_set(&self, value: &C::Borrowed) -> Result<Option<C::Value>> {
        let commands = [command("GET", []), self.set_command(value, None)?];
        self.handle.swap(&self.codec, &commands).await
    }

    /// `getAndDelete()`: returns the former value.
    pub async fn get_and_delete(&self) -> Result<Option<C::Value>> {
        let commands = [command("GET", []), command("DEL", [])];
        self.handle.swap(&self.codec, &commands).await
    }

    /// `compareAndSet(expect, update)`: compares the encoded bytes. `None` stands for no value.
    pub async fn compare_and_set(
        &self,
        expect: Option<&C::Borrowed>,
        update: Option<&C::Borrowed>,
    ) -> Result<bool> {
        let condition = match expect {
            Some(value) => Condition::Equal(self.handle.encode(&self.codec, value)?),
            None => Absent,
        };
        let write = update.map_or(Ok(command("DEL", [])), |it| self.set_command(it, None))?;
        self.write_if(condition, write).await
    }

    /// Like [`get`](Self::get), but from now on the bucket refuses lower [tokens](crate::LockGuard::token).
    /// Read with this before [`set_fenced`](Self::set_fenced), or a former holder could write in between.
    ///
    /// # Errors
    ///
    /// [`StaleToken`](crate::Error::StaleToken) if the bucket has seen a higher one.
    pub async fn get_fenced(&self, token: u64) -> Result<Option<C::Value>> {
        let commands = [
            self.check_token(token),
            command("GET", []),
            // A token that is stored already is not written again, so a full server allows the read.
            (self.highest_token()).check(token.checked_sub(1).map_or(Absent, AtMost)),
            self.store_token(token),
        ];
        let replies = self.handle.read(&commands, Some).await?;
        let bytes = content(replies).ok_or_else(|| self.stale(token))?;
        self.handle.decode_optional(&self.codec, bytes)
    }

    /// Like [`set`](Self::set), but it fails as [`get_fenced`](Self::get_fenced) does. The highest token is
    /// stored for good, and the other calls and Java ignore it.
    pub async fn set_fenced(&self, value: &C::Borrowed, token: u64) -> Result<()> {
        let set = self.set_command(value, None)?;
        let commands = [self.check_token(token), set, self.store_token(token)];
        let is_set = self.handle.change(&commands, passed).await?;
        is_set.then_some(()).ok_or_else(|| self.stale(token))
    }

    /// Holds the highest token that the bucket has seen.
    fn token_key(&self) -> String {
        keys::prefixed("redisson_bucket_token:", &self.handle.key)
    }

    fn check_token(&self, token: u64) -> DataCommand {
        self.highest_token().check(AtMost(token))
    }

    fn highest_token(&self) -> DataCommand {
        command("GET", []).on(self.token_key())
    }

    fn store_token(&self, token: u64) -> DataCommand {
        command("SET", [decimal(token)]).on(self.token_key())
    }

    fn stale(&self, token: u64) -> Error {
        let handle = &*self.handle;
        let message = format!("{handle} has seen a later fencing token than {token}");
        Error::StaleToken { message }
    }
}
