//! A map whose entries expire.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use super::RMap;
use super::entries::{EVICTION_PAUSE, Entries, Expiry};
use crate::backend::data::{
    CACHE_EXPIRE_TAG, Condition, DataCommand, command, decimal, keys, procedure,
};
use crate::data::arguments::EntryArgument;
use crate::data::codec::Codec;
use crate::data::handle::{DataClient, Handle};
use crate::data::members::{Collection, MemberHandle};
use crate::data::object::{Object, ObjectKind};
use crate::data::replies::{is_one, passed, time_to_live};
use crate::data::schedule::Schedule;
use crate::error::Result;

static KIND: ObjectKind = ObjectKind {
    noun: "map cache",
    lead_key: |_| None,
    on_other_keys,
    waits_for_replicas: false,
};

/// The score of [`CACHE_EXPIRE_TAG`].
const NEVER: &str = "92233720368547758";
/// Rounds of eviction that find nothing to do grow this far apart.
const LONGEST_EVICTION_PAUSE: Duration = Duration::from_secs(300);

/// A map whose entries can have a time to live, and an idle time. It has all the methods of [`RMap`].
///
/// ```
/// use std::time::Duration;
///
/// use ferrisson::codec::StringCodec;
///
/// # #[tokio::main] async fn main() -> ferrisson::Result<()> {
/// # let client = ferrisson::Client::connect("memory://").await?;
/// let codes = client.get_map_cache("login codes", StringCodec, StringCodec);
/// codes.put_with_ttl("ann", "4711", Duration::from_secs(300)).await?;
/// assert_eq!(codes.get("ann").await?.as_deref(), Some("4711"));
/// # Ok(()) }
/// ```
///
/// As in Java, a time of zero is none. `put` ends an entry's times, while `fast_put`, `put_all` and `replace` keep them.
///
/// An entry that has expired is hidden at once, and `size` counts it until it is removed. The client removes such entries
/// for as long as it has a handle of the cache, or the cache has entries that will expire.
#[derive(Clone, Debug)]
pub struct RMapCache<K, V> {
    map: RMap<K, V>,
    keys: Arc<[String]>,
}

/// In the order of `lua/data/map_cache.lua`.
fn keys_of(key: &str) -> [String; 5] {
    [
        key.into(),
        keys::prefixed("redisson__timeout__set:", key),
        keys::prefixed("redisson__idle__set:", key),
        keys::prefixed("redisson__map_cache__last_access__set:", key),
        keys::suffixed(key, "redisson_options"),
    ]
}

fn on_other_keys(key: &str, change: &DataCommand) -> Vec<DataCommand> {
    let [_, timeouts, idles, accesses, options] = keys_of(key);
    let on_set = |set: &String| {
        let tag = match change.name {
            "DEL" => return vec![change.clone().on(set)],
            "PERSIST" => {
                return vec![
                    change.clone().on(set),
                    command("ZREM", [CACHE_EXPIRE_TAG.into()]).on(set),
                ];
            }
            _ => command("ZADD", [NEVER.into(), CACHE_EXPIRE_TAG.into()]),
        };
        vec![tag.on(set), change.clone().on(set)]
    };
    // Without a maximum size the options outlast the entries, for the sake of Java's listeners.
    let has_max_size = command("HGET", ["max-size".into()])
        .on(&options)
        .check(Condition::Present);
    let check = Vec::from_iter((change.name != "DEL").then_some(has_max_size));
    [
        on_set(&timeouts),
        on_set(&idles),
        check,
        on_set(&accesses),
        vec![change.clone().on(options)],
    ]
    .concat()
}

/// Removes dead entries, until nobody has a handle and no entry has a deadline.
async fn evict(mut schedule: Arc<Schedule>, object: Arc<Object>, round: DataCommand) {
    let mut pause = EVICTION_PAUSE;
    loop {
        match schedule.next_round(pause, &object, &round).await {
            Some(Duration::ZERO) => schedule.run_within(Duration::ZERO),
            Some(time) => schedule.run_within(time.clamp(EVICTION_PAUSE, LONGEST_EVICTION_PAUSE)),
            None => match Arc::try_unwrap(schedule) {
                Ok(_) => return,
                Err(shared) => schedule = shared,
            },
        }
        pause = LONGEST_EVICTION_PAUSE.min(pause * 3 / 2);
    }
}

impl<K: Codec, V: Codec> RMapCache<K, V> {
    pub(crate) fn new(client: &Arc<DataClient>, name: &str, key_codec: K, value_codec: V) -> Self {
        let handle = Handle::new(client, &KIND, name);
        let keys = Arc::<[String]>::from(keys_of(&handle.key));
        let eviction = client.evictors.get_or_make(handle.key.clone(), || {
            let schedule = Schedule::new(&handle);
            if handle.store().is_ok() {
                let round = procedure("cache_evict", keys.clone(), []);
                (handle.engine.background).spawn(evict(
                    schedule.clone(),
                    handle.object.clone(),
                    round,
                ));
            }
            schedule
        });
        let map = RMap {
            handle: MemberHandle::new(handle, key_codec, Collection::Cache),
            values: Arc::new(value_codec),
            entries: Entries::Cache {
                keys: keys.clone(),
                eviction,
            },
        };
        Self { map, keys }
    }

    /// `put(key, value, ttl)`: returns the former value.
    pub async fn put_with_ttl(
        &self,
        key: &K::Borrowed,
        value: &V::Borrowed,
        ttl: Duration,
    ) -> Result<Option<V::Value>> {
        self.put_with_ttl_and_idle(key, value, ttl, Duration::ZERO)
            .await
    }

    /// `put(key, value, ttl, maxIdleTime)`: the entry also expires when nobody has read it for `idle`.
    pub async fn put_with_ttl_and_idle(
        &self,
        key: &K::Borrowed,
        value: &V::Borrowed,
        ttl: Duration,
        idle: Duration,
    ) -> Result<Option<V::Value>> {
        self.swap(self.put_command(key, value, self.expiry(ttl, idle)?)?, None)
            .await
    }

    /// `fastPut(key, value, ttl)`: true if the key is new.
    pub async fn fast_put_with_ttl(
        &self,
        key: &K::Borrowed,
        value: &V::Borrowed,
        ttl: Duration,
    ) -> Result<bool> {
        self.fast_put_with_ttl_and_idle(key, value, ttl, Duration::ZERO)
            .await
    }

    /// `fastPut(key, value, ttl, maxIdleTime)`: true if the key is new.
    pub async fn fast_put_with_ttl_and_idle(
        &self,
        key: &K::Borrowed,
        value: &V::Borrowed,
        ttl: Duration,
        idle: Duration,
    ) -> Result<bool> {
        self.handle
            .change(
                &[self.put_command(key, value, self.expiry(ttl, idle)?)?],
                is_one,
            )
            .await
    }

    /// `putIfAbsent(key, value, ttl)`: returns the value that is there, or `None` if it wrote.
    pub async fn put_if_absent_with_ttl(
        &self,
        key: &K::Borrowed,
        value: &V::Borrowed,
        ttl: Duration,
    ) -> Result<Option<V::Value>> {
        self.put_if_absent_with_ttl_and_idle(key, value, ttl, Duration::ZERO)
            .await
    }

    /// `putIfAbsent(key, value, ttl, maxIdleTime)`: returns the value that is there, or `None` if it wrote.
    pub async fn put_if_absent_with_ttl_and_idle(
        &self,
        key: &K::Borrowed,
        value: &V::Borrowed,
        ttl: Duration,
        idle: Duration,
    ) -> Result<Option<V::Value>> {
        self.swap(
            self.put_command(key, value, self.expiry(ttl, idle)?)?,
            Some(Condition::Absent),
        )
        .await
    }

    /// `putAll(entries, ttl)`: writes as [`put_all`](RMap::put_all) does.
    pub async fn put_all_with_ttl(
        &self,
        entries: impl IntoIterator<Item: EntryArgument<K::Borrowed, V::Borrowed>>,
        ttl: Duration,
    ) -> Result<()> {
        self.write_all(
            self.encode_entries(entries)?,
            self.expiry(ttl, Duration::ZERO)?,
        )
        .await
    }

    /// `expireEntry(key, ttl, maxIdleTime)`: gives an entry new times. False if it does not exist.
    pub async fn expire_entry(
        &self,
        key: &K::Borrowed,
        ttl: Duration,
        idle: Duration,
    ) -> Result<bool> {
        let (field, expiry) = (self.handle.member(key)?, self.expiry(ttl, idle)?);
        self.handle
            .change(&[self.entries.expire(field, expiry)], is_one)
            .await
    }

    /// `remainTimeToLive(key)`: `None` if there is no such entry, and `Duration::MAX` if it never expires.
    pub async fn remain_time_to_live_of(&self, key: &K::Borrowed) -> Result<Option<Duration>> {
        let ttl = procedure("cache_ttl", self.keys.clone(), [self.handle.member(key)?]);
        self.handle.read(&[ttl], time_to_live).await
    }

    /// `setMaxSize(size)`: a write that exceeds it removes the entry that was used least recently. Zero is no limit. Entries
    /// count as used only from now on, so set it while the cache is empty.
    pub async fn set_max_size(&self, size: u32) -> Result<()> {
        self.handle
            .handle
            .change(&[self.max_size_command(size)], passed)
            .await
            .map(drop)
    }

    /// `trySetMaxSize(size)`: false if it has been set before.
    pub async fn try_set_max_size(&self, size: u32) -> Result<bool> {
        let is_unset = command("HGET", ["max-size".into()])
            .on(&self.keys[4])
            .check(Condition::Absent);
        self.handle
            .handle
            .change(&[is_unset, self.max_size_command(size)], passed)
            .await
    }

    fn max_size_command(&self, size: u32) -> DataCommand {
        command(
            "HSET",
            [
                "max-size".into(),
                decimal(size),
                "mode".into(),
                "LRU".into(),
            ],
        )
        .on(&self.keys[4])
    }

    fn expiry(&self, ttl: Duration, idle: Duration) -> Result<Expiry> {
        // Only zero itself is none, and not a time that rounds to it.
        let millis = |what, time: Duration| {
            let millis = self.handle.millis(what, time, Duration::ZERO);
            millis.map(|it| it.max(u64::from(!time.is_zero())))
        };
        Ok(Expiry::Set {
            ttl: millis("a time to live", ttl)?,
            idle: millis("an idle time", idle)?,
        })
    }
}

impl<K, V> Deref for RMapCache<K, V> {
    type Target = RMap<K, V>;

    fn deref(&self) -> &RMap<K, V> {
        &self.map
    }
}
