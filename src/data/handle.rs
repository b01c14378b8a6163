//! What all data objects do alike: checks, retries, and the errors of codecs.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::codec::Codec;
use super::replies::content;
use crate::backend::data::{Data, DataCommand, KeyType, RedisValue, decimal, unreadable_reply};
use crate::config::checked_term;
use crate::engine::EngineHandle;
use crate::engine::limits::check_names;
use crate::error::{Error, Result};
use crate::failure::Failure;
use crate::runtime::insist;

/// Redis takes no longer argument.
const LONGEST_VALUE: usize = 512 << 20;

/// One of [`super::replies`].
type ReadReplies<T> = fn(Vec<RedisValue>) -> Option<T>;

#[derive(Clone)]
pub(super) struct Handle {
    pub engine: EngineHandle,
    noun: &'static str,
    /// `None` for an object that stores nothing.
    key_type: Option<KeyType>,
    pub name: Arc<str>,
    pub key: Arc<str>,
}

impl Handle {
    pub fn new(
        engine: &EngineHandle,
        noun: &'static str,
        key_type: Option<KeyType>,
        name: &str,
    ) -> Self {
        let name = Arc::<str>::from(name);
        Self {
            key: engine.key_of(&name),
            engine: engine.clone(),
            noun,
            key_type,
            name,
        }
    }

    pub fn store(&self) -> Result<&dyn Data> {
        let store = self.engine.backend.data();
        let store = store.ok_or_else(|| self.engine.site.lacks(self))?;
        check_names(self.noun, &self.name, &self.key)?;
        if self.engine.has_stopped() {
            return Err(Error::closed(self));
        }
        Ok(store)
    }

    /// Runs commands that are harmless to repeat, so they are sent again after any passing failure.
    pub async fn read<T>(&self, commands: &[DataCommand], read: ReadReplies<T>) -> Result<T> {
        Box::pin(self.run(commands, true, read)).await
    }

    /// Runs commands that are sent again only if they certainly did not arrive.
    pub async fn change<T>(&self, commands: &[DataCommand], read: ReadReplies<T>) -> Result<T> {
        Box::pin(self.run(commands, false, read)).await
    }

    /// Tries for one response timeout.
    async fn run<T>(
        &self,
        commands: &[DataCommand],
        is_repeatable: bool,
        read: ReadReplies<T>,
    ) -> Result<T> {
        let (store, background) = (self.store()?, &self.engine.background);
        let is_unknown = |failure: &Failure| failure.maybe_applied && !is_repeatable;
        let deadline = background.now() + self.engine.timing.response_timeout;
        let send = || store.run(&self.key, self.key_type, commands);
        let replies = insist(background, deadline, send, |it| !is_unknown(it)).await;
        let outcome = replies.and_then(|replies| read(replies).ok_or_else(unreadable_reply));
        outcome.map_err(|failure| match failure.to_error(self) {
            Error::Unavailable { source, .. } if is_unknown(&failure) => Error::OutcomeUnknown {
                message: format!(
                    "{self}: its outcome is unknown, so the change may or may not have been made: {source}"
                ),
                source,
            },
            error => error,
        })
    }

    /// Reads and decodes one value.
    pub async fn fetch<C: Codec>(&self, codec: &C, get: DataCommand) -> Result<Option<C::Value>> {
        let bytes = self.read(&[get], content).await?;
        bytes.map(|bytes| self.decode(codec, bytes)).transpose()
    }

    /// Returns the value that the first command reads, before the others replace it.
    pub async fn swap<C: Codec>(
        &self,
        codec: &C,
        commands: &[DataCommand],
    ) -> Result<Option<C::Value>> {
        let read = |replies: Vec<_>| Some((replies.len() > 1, content(replies)?));
        let (replaced, former) = self.change(commands, read).await?;
        let decode = |bytes| self.decode_noting(codec, bytes, replaced);
        former.map(decode).transpose()
    }

    pub fn encode<C: Codec>(&self, codec: &C, value: &C::Borrowed) -> Result<Vec<u8>> {
        let problem = match codec.encode(value) {
            Ok(bytes) if bytes.len() <= LONGEST_VALUE => return Ok(bytes),
            Ok(bytes) => format!(
                "a value has {} bytes, and the limit is 512 MiB",
                bytes.len()
            ),
            Err(cause) => format!("a value cannot be encoded: {cause}"),
        };
        Err(Error::invalid(self, problem))
    }

    pub fn decode<C: Codec>(&self, codec: &C, bytes: Vec<u8>) -> Result<C::Value> {
        self.decode_noting(codec, bytes, false)
    }

    fn decode_noting<C: Codec>(
        &self,
        codec: &C,
        bytes: Vec<u8>,
        replaced: bool,
    ) -> Result<C::Value> {
        codec.decode(&bytes).map_err(|cause| Error::Decode {
            message: format!(
                "{} {:?} does not decode: {}. If Java wrote it, give that side the matching codec, \
                 such as StringCodec, in place of its default Kryo5Codec",
                if replaced {
                    "the write was made, but the former value of"
                } else {
                    "a value of"
                },
                self.key,
                cause.to_string().replace(char::is_control, " "),
            ),
            bytes,
            source: cause.into(),
        })
    }

    /// A time to live as an argument.
    pub fn millis(&self, ttl: Duration) -> Result<Vec<u8>> {
        let ttl = checked_term("a time to live", ttl).map_err(|it| Error::invalid(self, it))?;
        Ok(decimal(ttl.as_millis()))
    }
}

/// As the subject of a message.
impl fmt::Display for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.noun, self.name)
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}
