//! What maps and sets share: they find a member by its bytes, so a wrong codec would look like missing data.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use highway::{HighwayHash, HighwayHasher, Key};

use super::codec::Codec;
use super::codec::format::SERIALIZATION_HEADER;
use super::handle::Handle;
use super::object::{Object, ReadReplies, Repeat, decode_error};
use super::pages::{after_steps, in_requests};
use super::replies::{number, strings};
use crate::backend::data::{
    DataCommand, RedisValue, command, is_together, keys, procedure, unpack_cached,
};
use crate::engine::EngineHandle;
use crate::error::{Error, Result};

/// The methods that give the lock or the synchronizer of one member, for a type with a [`MemberHandle`].
macro_rules! member_locks {
    ($member:ty) => {
        member_locks! {
            $member;
            get_lock "getLock" "lock" RLock |engine, name| crate::RLock::new(engine, crate::backend::Kind::Lock, name);
            get_fair_lock "getFairLock" "fairlock" RLock
                |engine, name| crate::RLock::new(engine, crate::backend::Kind::Fair, name);
            get_read_write_lock "getReadWriteLock" "rw_lock" RReadWriteLock crate::RReadWriteLock::new;
            get_semaphore "getSemaphore" "semaphore" RSemaphore crate::RSemaphore::new;
            get_permit_expirable_semaphore "getPermitExpirableSemaphore" "permitexpirablesemaphore"
                RPermitExpirableSemaphore crate::RPermitExpirableSemaphore::new;
            get_count_down_latch "getCountDownLatch" "countdownlatch" RCountDownLatch crate::RCountDownLatch::new;
        }
    };
    ($member:ty; $($method:ident $java:literal $suffix:literal $object:ident $make:expr;)+) => {
        $(
            #[doc = concat!("`", $java, "(key)`: the one that Java has for this key. It fails only if the key cannot be encoded.")]
            pub fn $method(&self, key: &$member) -> Result<crate::$object> {
                self.handle.synchronizer(key, $suffix, $make)
            }
        )+
    };
}

#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Collection {
    Map,
    Cache,
    Set,
    SortedSet,
}

/// A handle whose first request with a member also takes a sample of the stored ones.
pub(super) struct MemberHandle<C> {
    pub handle: Handle,
    pub codec: Arc<C>,
    collection: Collection,
}

impl<C: Codec> MemberHandle<C> {
    pub fn new(handle: Handle, codec: C, collection: Collection) -> Self {
        let codec = Arc::new(codec);
        Self {
            handle,
            codec,
            collection,
        }
    }

    pub fn member(&self, member: &C::Borrowed) -> Result<Vec<u8>> {
        self.encode(&*self.codec, member)
    }

    pub fn synchronizer<T>(
        &self,
        member: &C::Borrowed,
        suffix: &str,
        make: fn(&EngineHandle, &str) -> T,
    ) -> Result<T> {
        let digest = digest(&self.member(member)?);
        // Java derives the name from the key, and so applies a name mapper twice.
        let name = keys::suffixed(&self.key, format_args!("{digest}:{suffix}"));
        Ok(make(&self.handle.client.engine, &name))
    }

    pub async fn read<T>(&self, commands: &[DataCommand], read: ReadReplies<T>) -> Result<T> {
        self.run(Repeat::Always, commands, read).await
    }

    pub async fn change<T>(&self, commands: &[DataCommand], read: ReadReplies<T>) -> Result<T> {
        self.run(Repeat::IfNotApplied, commands, read).await
    }

    /// Sends items of `width` arguments each, in bounded steps. Returns the sum of the replies.
    pub async fn change_all(
        &self,
        name: &'static str,
        arguments: Vec<Vec<u8>>,
        width: usize,
    ) -> Result<u64> {
        let mut changed = 0u64;
        for (step, some) in in_requests(arguments, width).into_iter().enumerate() {
            let reply = self.change(&[command(name, some)], number).await;
            changed = changed.saturating_add(reply.map_err(after_steps(step))?);
        }
        Ok(changed)
    }

    async fn run<T>(
        &self,
        repeat: Repeat,
        commands: &[DataCommand],
        read: ReadReplies<T>,
    ) -> Result<T> {
        if !self.is_checked()
            && let Some(replies) = Box::pin(self.run_after_sample(repeat, commands)).await?
        {
            return self.expect(repeat, read(replies));
        }
        self.handle.run(repeat, commands, read).await
    }

    /// `None` if the sample stopped the commands, and is in order after all.
    async fn run_after_sample(
        &self,
        repeat: Repeat,
        commands: &[DataCommand],
    ) -> Result<Option<Vec<RedisValue>>> {
        let own = commands.first().and_then(|it| match self.collection {
            Collection::SortedSet => it.arguments.last(),
            _ => it.arguments.first(),
        });
        let all = [&[self.sample_command(own)], commands].concat();
        let mut replies = self.handle.run(repeat, &all, Some).await?.into_iter();
        match self.expect(repeat, replies.next())? {
            sample @ RedisValue::List(_) => {
                self.judge(self.expect(repeat, strings(sample))?, own)?;
                self.set_checked();
                return Ok(None);
            }
            RedisValue::Integer(1) if own.is_some() => self.set_checked(),
            _ => {}
        }
        Ok(Some(replies.collect()))
    }

    fn sample_command(&self, own: Option<&Vec<u8>>) -> DataCommand {
        let collection = match self.collection {
            Collection::Map => "map",
            Collection::Cache => "cache",
            Collection::Set => "set",
            Collection::SortedSet => "sorted set",
        };
        let (demand, own) = match own {
            // Every codec that can tell calls these bytes foreign.
            Some(own) if self.codec.is_foreign(SERIALIZATION_HEADER) => {
                ("alike", &own[..own.len().min(3)])
            }
            // In a batch, a second request would fall behind later calls.
            None if !is_together() => ("none", &[][..]),
            _ => ("any", &[][..]),
        };
        procedure(
            "sample",
            [self.key.to_string()].into(),
            [collection.into(), demand.into(), own.into()],
        )
    }

    /// `own` is a member that the caller has encoded.
    fn judge(&self, sample: Vec<Vec<u8>>, own: Option<&Vec<u8>>) -> Result<()> {
        let has_values = matches!(self.collection, Collection::Map | Collection::Cache);
        if has_values {
            check_values(self, &sample, self.collection == Collection::Cache)?;
        }
        // Text may well look like JSON, if the caller's own does.
        let can_tell = own.is_some_and(|own| !self.codec.is_foreign(own));
        let is_foreign =
            |it: &Vec<u8>| can_tell && self.codec.is_foreign(it) || self.codec.decode(it).is_err();
        let mut members = sample.iter().step_by(1 + usize::from(has_values));
        match sample.first().filter(|_| members.all(is_foreign)) {
            Some(first) => {
                let (what, key) = (if has_values { "keys" } else { "members" }, &self.key);
                let problem =
                    format!("the {what} of {key:?} were not written with this codec and type");
                let cause = self
                    .codec
                    .decode(first)
                    .err()
                    .unwrap_or_else(|| problem.clone().into());
                Err(decode_error(problem, true, first.clone(), cause))
            }
            None => Ok(()),
        }
    }
}

/// Tells a map from a map cache, by the first of these keys and values.
pub(super) fn check_values(object: &Object, contents: &[Vec<u8>], is_cache: bool) -> Result<()> {
    let mut values = contents.iter().skip(1).step_by(2).take(3);
    // Sixteen zeros are a cache's empty value, and also a likely value of a map.
    let is_wrong = |it: &Vec<u8>| {
        unpack_cached(it).map_or(is_cache, |(value, _)| !is_cache && !value.is_empty())
    };
    if contents.is_empty() || !values.all(is_wrong) {
        return Ok(());
    }
    let message = match is_cache {
        true => format!("{object}: its key holds a plain map, and not a map cache: use `get_map`"),
        false => {
            format!("{object}: its key holds a map cache, Java's RMapCache: use `get_map_cache`")
        }
    };
    Err(Error::WrongType { message })
}

/// The text by which Redisson names encoded bytes.
pub(crate) fn digest(bytes: &[u8]) -> String {
    BASE64_STANDARD_NO_PAD.encode(hash(bytes).map(u64::to_be_bytes).concat())
}

/// The two words that Redisson makes of encoded bytes.
pub(super) fn hash(bytes: &[u8]) -> [u64; 2] {
    const KEY: Key = Key([
        0x9e37_79b9_7f4a_7c15,
        0xf39c_c060_5ced_c834,
        0x1082_276b_f3a2_7251,
        0xf86c_6a11_d0c1_8e95,
    ]);
    HighwayHasher::new(KEY).hash128(bytes)
}

impl<C> Deref for MemberHandle<C> {
    type Target = Object;

    fn deref(&self) -> &Object {
        &self.handle
    }
}

impl<C> Clone for MemberHandle<C> {
    fn clone(&self) -> Self {
        Self {
            handle: self.handle.clone(),
            codec: self.codec.clone(),
            collection: self.collection,
        }
    }
}

impl<C> fmt::Debug for MemberHandle<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.handle.fmt(f)
    }
}
