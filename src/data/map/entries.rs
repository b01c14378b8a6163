//! The commands on a map's entries, which differ for a map cache.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt};

use crate::backend::data::{DataCommand, command, decimal, procedure};
use crate::data::handle::Handle;
use crate::data::members::check_values;
use crate::data::pages::{Pages, distinct, if_small, scan};
use crate::data::replies::{each_content, pairs};
use crate::data::schedule::Schedule;
use crate::error::Result;

/// The least time between two rounds of eviction that find little to do.
pub(super) const EVICTION_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(super) enum Entries {
    Plain,
    Cache {
        /// As `lua/data/map_cache.lua` takes them.
        keys: Arc<[String]>,
        eviction: Arc<Schedule>,
    },
}

/// What a write does to an entry of a map cache.
#[derive(Clone, Copy)]
pub(super) enum Expiry {
    /// A live entry keeps its times.
    Kept,
    /// In milliseconds, with 0 for none.
    Set { ttl: u64, idle: u64 },
}

impl Expiry {
    pub const NONE: Self = Self::Set { ttl: 0, idle: 0 };
}

impl Entries {
    pub fn is_cache(&self) -> bool {
        matches!(self, Self::Cache { .. })
    }

    fn command(
        &self,
        plain: &'static str,
        cached: &'static str,
        arguments: impl Into<Vec<Vec<u8>>>,
    ) -> DataCommand {
        match self {
            Self::Plain => command(plain, arguments),
            Self::Cache { keys, .. } => procedure(cached, keys.clone(), arguments),
        }
    }

    pub fn get(&self, field: Vec<u8>) -> DataCommand {
        self.command("HGET", "cache_get", [field])
    }

    /// A read that is no access.
    pub fn peek(&self, field: &[u8]) -> DataCommand {
        self.command("HGET", "cache_peek", [field.into()])
    }

    /// Replies 1 if the entry was there.
    pub fn remove(&self, field: Vec<u8>) -> DataCommand {
        self.command("HDEL", "cache_remove", [field])
    }

    /// Replies 1 if the entry is new.
    pub fn put(&self, field: Vec<u8>, value: Vec<u8>, expiry: Expiry) -> DataCommand {
        self.command(
            "HSET",
            "cache_put",
            self.with_times(vec![field, value], expiry),
        )
    }

    /// For a cache. Replies 1 if the entry is there.
    pub fn expire(&self, field: Vec<u8>, expiry: Expiry) -> DataCommand {
        self.command(
            "HEXISTS",
            "cache_expire",
            self.with_times(vec![field], expiry),
        )
    }

    /// Also plans the eviction.
    fn with_times(&self, mut arguments: Vec<Vec<u8>>, expiry: Expiry) -> Vec<Vec<u8>> {
        if let (Self::Cache { eviction, .. }, Expiry::Set { ttl, idle }) = (self, expiry) {
            arguments.extend([decimal(ttl), decimal(idle)]);
            if let Some(soonest) = [ttl, idle].into_iter().filter(|it| *it > 0).min() {
                eviction.run_within(Duration::from_millis(soonest) + EVICTION_PAUSE);
            }
        }
        arguments
    }

    /// Takes fields, each followed by its value.
    pub fn put_all(&self, contents: Vec<Vec<u8>>, expiry: Expiry) -> Vec<DataCommand> {
        match self {
            Self::Plain => vec![command("HSET", contents)],
            _ => pairs(contents)
                .map(|(field, value)| self.put(field, value, expiry))
                .collect(),
        }
    }

    /// Each has fields and their values.
    pub fn pages(&self, handle: &Handle) -> Pages {
        let (entries, pages, handle) = (self.clone(), scan(handle, "HSCAN"), handle.clone());
        let live = move |page| {
            let (entries, handle) = (entries.clone(), handle.clone());
            async move { entries.live(&handle, page).await }
        };
        pages.and_then(live).boxed()
    }

    pub async fn read_all(&self, handle: &Handle) -> Result<Vec<Vec<u8>>> {
        match if_small(handle, "HLEN", command("HGETALL", [])).await? {
            Some(all) => self.live(handle, all).await,
            None => distinct(self.pages(handle), 2).await,
        }
    }

    /// What a reader sees of stored fields and values.
    async fn live(&self, handle: &Handle, stored: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>> {
        if !self.is_cache() || stored.is_empty() {
            return check_values(handle, &stored, false).map(|()| stored);
        }
        let fields = Vec::from_iter(pairs(stored).map(|it| it.0));
        let gets = Vec::from_iter(fields.iter().map(|it| self.get(it.clone())));
        let values = handle.read(&gets, each_content).await?;
        let entries = fields
            .into_iter()
            .zip(values)
            .filter_map(|(field, value)| Some([field, value?]));
        Ok(entries.flatten().collect())
    }
}
