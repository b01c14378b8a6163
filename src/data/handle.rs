//! What all data objects do alike: checks, retries, and the errors of codecs.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::codec::Codec;
use crate::backend::Reply;
use crate::backend::data::{Access, Answer, Data, Shape, Write};
use crate::config::checked_term;
use crate::engine::EngineHandle;
use crate::engine::limits::check_names;
use crate::error::{Error, Result};
use crate::failure::Failure;
use crate::runtime::insist;

/// Redis takes no longer argument.
const LONGEST_VALUE: usize = 512 << 20;

#[derive(Clone)]
pub(super) struct Handle {
    pub engine_handle: EngineHandle,
    noun: &'static str,
    shape: Shape,
    pub name: Arc<str>,
    pub key: Arc<str>,
}

impl Handle {
    pub fn new(engine_handle: &EngineHandle, noun: &'static str, shape: Shape, name: &str) -> Self {
        let name = Arc::<str>::from(name);
        Self {
            key: engine_handle.key_of(&name),
            engine_handle: engine_handle.clone(),
            noun,
            shape,
            name,
        }
    }

    pub fn store(&self) -> Result<&dyn Data> {
        let store = self.engine_handle.backend.data();
        let store = store.ok_or_else(|| self.engine_handle.site.lacks(self))?;
        check_names(self.noun, &self.name, &self.key)?;
        if self.engine_handle.has_stopped() {
            return Err(Error::closed(self));
        }
        Ok(store)
    }

    /// Tries for one response timeout. What changes something is sent again only if it certainly did not arrive.
    pub async fn request<'a, T>(
        &'a self,
        is_repeatable: bool,
        send: impl Fn(&'a dyn Data) -> Reply<'a, T>,
    ) -> Result<T> {
        let (store, background) = (self.store()?, &self.engine_handle.background);
        let is_unknown = |failure: &Failure| failure.maybe_applied && !is_repeatable;
        let deadline = background.now() + self.engine_handle.timing.response_timeout;
        let outcome = insist(background, deadline, || send(store), |it| !is_unknown(it)).await;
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

    pub fn run(&self, access: Access) -> BoxFuture<'_, Result<Answer>> {
        Box::pin(async move {
            let access = &access;
            let answer = self.request(access.is_repeatable(), |store| {
                store.access(&self.key, self.shape, access)
            });
            match (answer.await?, access) {
                (
                    answer,
                    Access::Read {
                        token: Some(token), ..
                    }
                    | Access::Write(Write {
                        token: Some(token), ..
                    }),
                ) if answer.number == Answer::STALE => {
                    let message = format!("{self} has seen a later fencing token than {token}");
                    Err(Error::StaleToken { message })
                }
                (answer, _) => Ok(answer),
            }
        })
    }

    pub async fn yes_or_no(&self, access: Access) -> Result<bool> {
        Ok(self.run(access).await?.number == 1)
    }

    /// For an access that gives a cell's content.
    pub async fn fetch<C: Codec>(&self, codec: &C, access: Access) -> Result<Option<C::Value>> {
        let is_write = matches!(access, Access::Write(_));
        let Answer {
            number,
            mut contents,
        } = self.run(access).await?;
        let replaced = is_write && number == 1;
        let decode = |bytes| self.decode_noting(codec, bytes, replaced);
        contents.pop().map(decode).transpose()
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

    pub fn checked_ttl(&self, ttl: Duration) -> Result<Duration> {
        checked_term("a time to live", ttl).map_err(|problem| Error::invalid(self, problem))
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
