//! Whether a server that evicts keys could evict a lock, and so grant it twice.

use std::time::Duration;

use crate::failure::Failure;
use crate::resp::connection::Connection;
use crate::resp::frames::{Info, items, number, property};
use crate::resp::script::operation::GrantKey;

const IDLE_TIMES_SCRIPT: &str = include_str!("../../../lua/status/idle_times.lua");
const SAMPLE_SIZE: usize = 32;
const MOST_DRAWS: usize = 128;
/// Fewer old keys than this in a sample prove nothing.
const FEWEST_OLD_KEYS: usize = 8;
/// Faster than a server's memory fills, in bytes a second.
const FILL_RATE: f64 = 1e9;

/// The state of a server that has a memory limit, and a policy that evicts.
pub(super) struct Memory {
    pub policy: String,
    used: u64,
    limit: u64,
    evicted: u64,
    is_full: bool,
    /// How long a key can go unused before its turn to be evicted comes. Only an LRU policy has such a time.
    safe_idle_time: Option<Duration>,
}

impl Memory {
    /// `None` if the server evicts nothing, or does not say.
    pub fn of(info: &Info, earlier: Option<&Self>) -> Option<Self> {
        let policy = (info.get("maxmemory_policy")).filter(|&policy| policy != "noeviction")?;
        let limit = info.number("maxmemory").filter(|&limit| limit > 0)?;
        let not_counted = info.number("mem_not_counted_for_evict").unwrap_or(0);
        let used = info.number("used_memory")?.saturating_sub(not_counted);
        let evicted = info.number("evicted_keys").unwrap_or(0);
        // Evicting a large key, or ending a connection, leaves a full server below its limit for a moment.
        let full_from = match earlier {
            Some(earlier) if earlier.evicted < evicted => 0.5,
            _ if evicted > 0 => 0.9,
            _ => 0.98,
        };
        Some(Self {
            policy: policy.escape_debug().to_string(),
            is_full: used as f64 >= limit as f64 * full_from,
            used,
            limit,
            evicted,
            safe_idle_time: None,
        })
    }

    /// Finds out how old the keys are that a full LRU cache evicts.
    pub async fn sample(
        &mut self,
        connection: &Connection,
        info: &Info,
        own_database: u8,
    ) -> Result<(), Failure> {
        let Some(scope) = self.policy.strip_suffix("-lru").filter(|_| self.is_full) else {
            return Ok(());
        };
        let counted = if scope == "volatile" {
            "expires"
        } else {
            "keys"
        };
        let databases = info.fields().filter_map(|(name, counts)| {
            let count: u64 = property(counts, counted)?.parse().ok()?;
            Some((count, name.strip_prefix("db")?))
        });
        let largest = databases.max().map(|(_, database)| database);
        let other = largest.filter(|&database| database != own_database.to_string());
        let (size, draws) = (SAMPLE_SIZE.to_string(), MOST_DRAWS.to_string());
        let words = [
            IDLE_TIMES_SCRIPT,
            "0",
            other.unwrap_or(""),
            scope,
            &size,
            &draws,
        ];
        let reply = connection.query_if_allowed("EVAL", words.map(Into::into).into());
        let reply = reply.await?;
        let times = reply.iter().flat_map(items).filter_map(number);
        let mut seconds: Vec<u64> = times.filter_map(|it| it.try_into().ok()).collect();
        // The server evicts the oldest of a few keys that it draws, so nearly always one of the oldest third.
        seconds.sort_unstable_by(|a, b| b.cmp(a));
        let old_keys = seconds.len().div_ceil(3).max(FEWEST_OLD_KEYS);
        self.safe_idle_time = seconds.get(old_keys - 1).copied().map(Duration::from_secs);
        Ok(())
    }

    pub fn is_full(&self) -> bool {
        self.is_full
    }

    /// The least time in which other clients' writes could bring a lock into danger.
    pub fn stays_safe_for(&self, watchdog_timeout: Duration) -> Duration {
        let bytes = match self.safe_idle_time {
            _ if !self.is_full => self.limit.saturating_sub(self.used),
            Some(time) if time > watchdog_timeout => self.limit / 3,
            _ => 0,
        };
        Duration::from_secs_f64(bytes as f64 / FILL_RATE)
    }

    /// Refuses a grant whose key may be evicted, or may be free only because its holder's was.
    pub fn check(&self, key: GrantKey, watchdog_timeout: Duration) -> Result<(), Failure> {
        let longest_idle_time = match key {
            _ if !self.is_full => return Ok(()),
            GrantKey::Permanent if self.policy.starts_with("volatile") => return Ok(()),
            GrantKey::Permanent => watchdog_timeout,
            GrantKey::Expiring(ttl) => ttl.max(watchdog_timeout),
        };
        let evidence = match self.safe_idle_time {
            Some(time) if time > longest_idle_time => return Ok(()),
            Some(time) => format!(" (it evicts keys that were unused for {time:?})"),
            None if self.policy.ends_with("-lru") => {
                " (RANDOMKEY and OBJECT IDLETIME show no older keys to evict)".to_owned()
            }
            None => String::new(),
        };
        Err(Failure::transient(format!(
            "the server is at its memory limit, and its policy {} may evict locks{evidence}: set \
             `maxmemory-policy noeviction` or free some memory, or accept the risk with `allow_eviction`",
            self.policy
        )))
    }
}
