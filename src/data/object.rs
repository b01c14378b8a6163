//! What all data objects do alike: checks, retries, and the errors of codecs.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::arguments::{Argument, EntryArgument};
use super::codec::format::Format;
use super::codec::{Codec, CodecError};
use super::replies::{Former, content, former, number};
use crate::backend::Reply;
use crate::backend::data::{
    Data, DataCommand, DataWrite, RedisValue, command, is_together, unreadable_reply,
};
use crate::engine::Engine;
use crate::engine::limits::check_names;
use crate::error::{Error, Result};
use crate::expiry::{checked_millis, ttl_millis};
use crate::failure::Failure;
use crate::runtime::insist;

/// Redis takes 512 MiB in one argument, and all that a call sends is packed into one.
pub(super) const LARGEST_REQUEST: usize = 511 << 20;

/// One of [`super::replies`].
pub(super) type ReadReplies<T> = fn(Vec<RedisValue>) -> Option<T>;

pub(super) struct ObjectKind {
    pub noun: &'static str,
    /// The key whose existence and TTL are the object's, if that is not its own.
    pub lead_key: fn(&str) -> Option<String>,
    /// The commands that do to its other keys what this one does to the lead key: delete it, or change its TTL.
    pub on_other_keys: fn(&str, &DataCommand) -> Vec<DataCommand>,
    /// Whether a change counts only once the replicas have it.
    pub waits_for_replicas: bool,
}

impl ObjectKind {
    pub const fn with_one_key(noun: &'static str) -> Self {
        Self {
            noun,
            lead_key: |_| None,
            on_other_keys: |_, _| Vec::new(),
            waits_for_replicas: false,
        }
    }
}

/// When a request may be sent again after a passing failure.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Repeat {
    Always,
    IfNotApplied,
    Never,
}

/// It does not keep its client running, so the client's own tasks may hold it.
pub(super) struct Object {
    pub engine: Arc<Engine>,
    pub kind: &'static ObjectKind,
    pub name: Arc<str>,
    pub key: Arc<str>,
    /// Whether its contents have been seen to suit the handle's codec.
    is_checked: AtomicBool,
}

impl Object {
    pub fn new(engine: &Arc<Engine>, kind: &'static ObjectKind, name: &str) -> Self {
        let name = Arc::<str>::from(name);
        Self {
            key: engine.key_of(&name),
            engine: engine.clone(),
            is_checked: AtomicBool::new(false),
            kind,
            name,
        }
    }

    pub fn is_checked(&self) -> bool {
        self.is_checked.load(Ordering::Relaxed)
    }

    pub fn set_checked(&self) {
        self.is_checked.store(true, Ordering::Relaxed);
    }

    pub fn store(&self) -> Result<&dyn Data> {
        let store = self.engine.backend.data();
        let store = store.ok_or_else(|| self.engine.site.lacks(self))?;
        check_names(self.kind.noun, &self.name, &self.key)?;
        if self.engine.has_stopped() {
            return Err(Error::closed(self));
        }
        Ok(store)
    }

    /// Tries for one response timeout. In a batch it tries once, since a repeat would fall behind later calls.
    pub async fn request<'a, T>(
        &'a self,
        repeat: Repeat,
        send: impl Fn(&'a dyn Data) -> Reply<'a, T>,
    ) -> Result<T> {
        let (store, background) = (self.store()?, &self.engine.background);
        let may_repeat = |failure: &Failure| repeat == Repeat::Always || !failure.maybe_applied;
        let (tries_once, deadline) = (
            repeat == Repeat::Never || is_together(),
            background.now() + self.engine.timing.response_timeout,
        );
        let mut first = match send(store).await {
            Ok(reply) => return Ok(reply),
            Err(failure) if tries_once => return Err(self.error(repeat, &failure)),
            Err(failure) => Some(failure),
        };
        // The retries are boxed, so that their size is not paid for every time.
        let attempt = || match first.take() {
            Some(failure) => Box::pin(async { Err(failure) }),
            None => send(store),
        };
        let outcome = Box::pin(insist(background, deadline, attempt, may_repeat)).await;
        outcome.map_err(|failure| self.error(repeat, &failure))
    }

    fn error(&self, repeat: Repeat, failure: &Failure) -> Error {
        match failure.to_error(self) {
            Error::Unavailable { .. } if failure.maybe_applied && repeat != Repeat::Always => {
                self.unknown_outcome(failure)
            }
            error => error,
        }
    }

    fn unknown_outcome(&self, failure: &Failure) -> Error {
        Error::OutcomeUnknown {
            message: format!(
                "{self}: its outcome is unknown, so the change may or may not have been made: {failure}"
            ),
            source: failure.cause(),
        }
    }

    /// `None` stands for a reply of an unexpected form.
    pub fn expect<T>(&self, repeat: Repeat, value: Option<T>) -> Result<T> {
        value.ok_or_else(|| self.error(repeat, &unreadable_reply()))
    }

    pub async fn run<T>(
        &self,
        repeat: Repeat,
        commands: &[DataCommand],
        read: ReadReplies<T>,
    ) -> Result<T> {
        self.check_size(commands.iter().map(DataCommand::size).sum())?;
        let replies = if self.kind.waits_for_replicas && repeat == Repeat::IfNotApplied {
            let send = |store| Data::run_replicated(store, &self.key, commands, DataWrite::Final);
            match self.request(repeat, send).await? {
                (_, Some(failure)) => return Err(self.unknown_outcome(&failure)),
                (replies, None) => replies,
            }
        } else {
            (self.request(repeat, |store| store.run(&self.key, commands))).await?
        };
        self.expect(repeat, read(replies))
    }

    /// Runs commands that are harmless to repeat.
    pub async fn read<T>(&self, commands: &[DataCommand], read: ReadReplies<T>) -> Result<T> {
        self.run(Repeat::Always, commands, read).await
    }

    /// Runs commands that are sent again only if they certainly did not arrive.
    pub async fn change<T>(&self, commands: &[DataCommand], read: ReadReplies<T>) -> Result<T> {
        self.run(Repeat::IfNotApplied, commands, read).await
    }

    /// Sends one command as it is, to the server of the object's key.
    pub async fn send<T>(
        &self,
        repeat: Repeat,
        name: &'static str,
        arguments: &[Vec<u8>],
        read: fn(RedisValue) -> Option<T>,
    ) -> Result<T> {
        let keys = [self.key.as_bytes()];
        let reply = self
            .request(repeat, |store| store.send(&keys, name, arguments))
            .await?;
        self.expect(repeat, read(reply))
    }

    /// The reply to a command such as `HLEN`.
    pub async fn count(&self, name: &'static str) -> Result<u64> {
        self.read(&[command(name, [])], number).await
    }

    /// Reads and decodes one value.
    pub async fn fetch<C: Codec>(&self, codec: &C, get: DataCommand) -> Result<Option<C::Value>> {
        self.decode_optional(codec, self.read(&[get], content).await?)
    }

    /// Returns the value that the first command reads, before the others replace it.
    pub async fn swap<C: Codec>(
        &self,
        codec: &C,
        commands: &[DataCommand],
    ) -> Result<Option<C::Value>> {
        self.decode_former(codec, self.change(commands, former).await?)
    }

    pub fn check_size(&self, size: usize) -> Result<()> {
        if size > LARGEST_REQUEST {
            let problem = format!("a call would send {size} bytes, and the limit is 511 MiB");
            return Err(Error::invalid(self, problem));
        }
        Ok(())
    }

    pub fn encode<C: Codec>(&self, codec: &C, value: &C::Borrowed) -> Result<Vec<u8>> {
        let bytes = (codec.encode(value))
            .map_err(|cause| Error::invalid(self, format!("a value cannot be encoded: {cause}")))?;
        self.check_size(bytes.len()).map(|()| bytes)
    }

    /// Encodes them all before any is sent, so that a bad one leaves the object as it was.
    pub fn encode_all<C: Codec>(
        &self,
        codec: &C,
        values: impl IntoIterator<Item: Argument<C::Borrowed>>,
    ) -> Result<Vec<Vec<u8>>> {
        self.store()?;
        values
            .into_iter()
            .map(|it| self.encode(codec, it.value()))
            .collect()
    }

    /// Likewise. Each key is followed by its value.
    pub fn encode_entries<K: Codec, V: Codec>(
        &self,
        keys: &K,
        values: &V,
        entries: impl IntoIterator<Item: EntryArgument<K::Borrowed, V::Borrowed>>,
    ) -> Result<Vec<Vec<u8>>> {
        self.store()?;
        let mut contents = Vec::new();
        for entry in entries {
            let (key, value) = entry.entry();
            contents.extend([self.encode(keys, key)?, self.encode(values, value)?]);
        }
        Ok(contents)
    }

    pub fn decode<C: Codec>(&self, codec: &C, bytes: Vec<u8>) -> Result<C::Value> {
        self.decode_as("a value of", codec, bytes)
    }

    pub fn decode_entry<K: Codec, V: Codec>(
        &self,
        keys: &K,
        values: &V,
        entry: (Vec<u8>, Vec<u8>),
    ) -> Result<(K::Value, V::Value)> {
        Ok((
            self.decode_as("a key of", keys, entry.0)?,
            self.decode(values, entry.1)?,
        ))
    }

    pub fn decode_optional<C: Codec>(
        &self,
        codec: &C,
        bytes: Option<Vec<u8>>,
    ) -> Result<Option<C::Value>> {
        bytes.map(|bytes| self.decode(codec, bytes)).transpose()
    }

    pub fn decode_all<C: Codec>(&self, codec: &C, values: Vec<Vec<u8>>) -> Result<Vec<C::Value>> {
        values
            .into_iter()
            .map(|it| self.decode(codec, it))
            .collect()
    }

    pub fn decode_former<C: Codec>(&self, codec: &C, former: Former) -> Result<Option<C::Value>> {
        let what = match former.was_replaced {
            true => "the write was made, but the former value of",
            false => "a value of",
        };
        (former.bytes.map(|bytes| self.decode_as(what, codec, bytes))).transpose()
    }

    /// In the error, the object's key follows `what`.
    pub fn decode_as<C: Codec>(&self, what: &str, codec: &C, bytes: Vec<u8>) -> Result<C::Value> {
        codec.decode(&bytes).map_err(|cause| {
            let problem = format!("{what} {:?} does not decode: {cause}", self.key);
            decode_error(problem, codec.is_foreign(&bytes), bytes, cause)
        })
    }

    /// A time as an argument. `what` names it in the error.
    pub fn millis(&self, what: &str, time: Duration, shortest: Duration) -> Result<u64> {
        checked_millis(what, time, shortest).map_err(|problem| Error::invalid(self, problem))
    }

    pub fn ttl_millis(&self, ttl: Duration) -> Result<u64> {
        ttl_millis(ttl).map_err(|problem| Error::invalid(self, problem))
    }
}

/// Adds to `problem` which codec is likely to have written bytes that are foreign.
pub(super) fn decode_error(
    problem: String,
    is_foreign: bool,
    bytes: Vec<u8>,
    cause: CodecError,
) -> Error {
    let mut message = problem.replace(char::is_control, " ");
    if let Some(format) = Format::of(&bytes).filter(|_| is_foreign) {
        message = format!("{message}. {}", format.advice());
    }
    let source = cause.into();
    Error::Decode {
        message,
        bytes,
        source,
    }
}

/// As the subject of a message.
impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.kind.noun, self.name)
    }
}
