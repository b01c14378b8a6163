//! The keys of all objects, by name or by pattern.

use std::fmt;
use std::sync::Arc;

use futures_util::future::join_all;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::codec::StringCodec;
use super::handle::{DataClient, Handle};
use super::object::{ObjectKind, Repeat};
use super::pages::{DataStream, PAGE, Pages, after_steps};
use crate::backend::data::ScanPosition;
use crate::error::{Error, Result};
use crate::glob::{self, Glob};

static KEY: ObjectKind = ObjectKind::with_one_key("key");
static PATTERN: ObjectKind = ObjectKind::with_one_key("pattern");

/// The keys on every primary. It works on about 1,000 at a time, so that no server is blocked.
///
/// ```
/// # #[tokio::main] async fn main() -> ferrisson::Result<()> {
/// # let client = ferrisson::Client::connect("memory://").await?;
/// client.get_atomic_long("visits:home").set(3).await?;
/// assert_eq!(client.get_keys().delete_by_pattern("visits:*").await?, 1);
/// # Ok(()) }
/// ```
///
/// In a pattern `*` is any text, `?` any character, `[a-z]` and `[^a-z]` one of a set or none of it, and `\` makes the next
/// character plain. Names and patterns get the client's [prefix](crate::Config::name_prefix), and listed names are without it.
/// On Redis, locks have keys too. It fails as [`RBucket`](crate::RBucket#errors) does.
#[derive(Clone)]
pub struct RKeys(Arc<DataClient>);

impl RKeys {
    pub(crate) fn new(client: &Arc<DataClient>) -> Self {
        Self(client.clone())
    }

    /// `getKeysByPattern(pattern)`: gives each name that exists throughout. One may come twice. A key that is not UTF-8 is a
    /// [`Decode`](Error::Decode) error, after which the stream goes on.
    pub fn get_keys_by_pattern(&self, pattern: impl AsRef<str>) -> DataStream<String> {
        match Pattern::new(&self.0, pattern.as_ref()) {
            Ok(pattern) => DataStream::of_pages(pattern.pages(), move |[key]| {
                (pattern.handle).decode_as(
                    "a key that matches",
                    &StringCodec,
                    pattern.name_of(&key).into(),
                )
            }),
            Err(error) => DataStream::new(stream::iter([error]).map(Err)),
        }
    }

    /// `deleteByPattern(pattern)`: returns how many it deleted. An error may leave some of them.
    pub async fn delete_by_pattern(&self, pattern: impl AsRef<str>) -> Result<u64> {
        let pattern = Pattern::new(&self.0, pattern.as_ref())?;
        let (mut pages, mut deleted) = (pattern.pages(), 0);
        while let Some(keys) = pages
            .try_next()
            .await
            .map_err(after_steps(deleted as usize))?
        {
            let calls = keys.into_iter().map(|key| (pattern.handle.clone(), key));
            deleted += count_ones("UNLINK", Repeat::IfNotApplied, calls.collect())
                .await
                .map_err(after_steps(deleted as usize))?;
        }
        Ok(deleted)
    }

    /// `delete(names...)`: returns how many existed. It deletes just these keys, and not the others that an object may have.
    pub async fn delete(&self, names: impl IntoIterator<Item: AsRef<str>>) -> Result<u64> {
        count_ones("UNLINK", Repeat::IfNotApplied, self.keys_of(names)?).await
    }

    /// `countExists(names...)`.
    pub async fn count_exists(&self, names: impl IntoIterator<Item: AsRef<str>>) -> Result<u64> {
        count_ones("EXISTS", Repeat::Always, self.keys_of(names)?).await
    }

    fn keys_of(
        &self,
        names: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Vec<(Handle, Vec<u8>)>> {
        let key_of = |handle: Handle| {
            handle
                .store()
                .map(drop)
                .map(|()| (handle.clone(), handle.key.as_bytes().into()))
        };
        (names
            .into_iter()
            .map(|name| key_of(Handle::new(&self.0, &KEY, name.as_ref()))))
        .collect()
    }
}

/// Sends a command for each key, and counts the replies that are 1. The handles are for the errors.
async fn count_ones(
    name: &'static str,
    repeat: Repeat,
    keys: Vec<(Handle, Vec<u8>)>,
) -> Result<u64> {
    let mut ones = 0;
    for some in keys.chunks(PAGE) {
        let calls = Vec::from_iter(some.iter().map(|(handle, key)| async move {
            let (keys, arguments) = ([&key[..]], std::slice::from_ref(key));
            let reply = handle
                .request(repeat, |store| store.send(&keys, name, arguments))
                .await?;
            Ok(u64::from(reply.as_integer() == Some(1)))
        }));
        let outcomes: Vec<Result<u64>> = join_all(calls).await;
        ones += outcomes.iter().flatten().sum::<u64>();
        let changes = if repeat == Repeat::Always {
            0
        } else {
            ones as usize
        };
        // A call whose outcome is unknown says more than one that changed nothing.
        let worst = outcomes
            .into_iter()
            .filter_map(Result::err)
            .min_by_key(Error::may_pass);
        worst.map(after_steps(changes)).map_or(Ok(()), Err)?;
    }
    Ok(ones)
}

/// A pattern for names, as one for their keys.
#[derive(Clone)]
pub(super) struct Pattern {
    pub handle: Handle,
    pub for_keys: String,
    affixes: (String, String),
}

impl Pattern {
    pub fn new(client: &Arc<DataClient>, pattern: &str) -> Result<Self> {
        let handle = Handle::new(client, &PATTERN, pattern);
        handle.store()?;
        Glob::parse_as_redis(pattern)?;
        let problem = "patterns need a name mapper that only adds text around a name";
        let affixes =
            (client.engine.names.affixes()).ok_or_else(|| Error::unsupported(&*handle, problem))?;
        let for_keys = [
            &glob::escape(&affixes.0),
            pattern,
            &glob::escape(&affixes.1),
        ]
        .concat();
        Ok(Self {
            handle,
            for_keys,
            affixes,
        })
    }

    /// For a key that matches.
    pub fn name_of<'a>(&self, key: &'a [u8]) -> &'a [u8] {
        let name = key.strip_prefix(self.affixes.0.as_bytes()).unwrap_or(key);
        name.strip_suffix(self.affixes.1.as_bytes()).unwrap_or(name)
    }

    fn pages(&self) -> Pages {
        let step = |(pattern, position): (Self, Option<ScanPosition>)| async move {
            let Some(position) = position else {
                return Ok(None);
            };
            let scan = (pattern.handle).request(Repeat::Always, |store| {
                store.scan(&pattern.for_keys, position.clone())
            });
            let (keys, next) = scan.await?;
            Ok(Some((keys, (pattern, next))))
        };
        stream::try_unfold((self.clone(), Some(ScanPosition::default())), step).boxed()
    }
}

impl fmt::Debug for RKeys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RKeys").finish_non_exhaustive()
    }
}
