//! The times at which whole synchronizers expire.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, UNIX_EPOCH};

use tokio::time::Instant;

use crate::backend::Expiry;

#[derive(Default)]
pub(super) struct Deadlines {
    by_name: HashMap<String, Instant>,
    by_time: BTreeSet<(Instant, String)>,
}

impl Deadlines {
    pub fn set(&mut self, name: &str, deadline: Option<Instant>) {
        if let Some((name, former)) = self.by_name.remove_entry(name) {
            self.by_time.remove(&(former, name));
        }
        if let Some(deadline) = deadline {
            self.by_name.insert(name.to_owned(), deadline);
            self.by_time.insert((deadline, name.to_owned()));
        }
    }

    /// The name of an object whose time is up.
    pub fn due(&self, now: Instant) -> Option<String> {
        let (deadline, name) = self.by_time.first()?;
        (*deadline <= now).then(|| name.clone())
    }

    /// As Redis's `PTTL`, for an object that exists.
    pub fn millis_left(&self, name: &str, now: Instant) -> i64 {
        (self.by_name.get(name)).map_or(-1, |deadline| (*deadline - now).as_millis() as i64)
    }

    /// For an object that exists. Says whether the expiry applies to it.
    pub fn change(&mut self, name: &str, expiry: Expiry, now: Instant) -> bool {
        let (left, (endless, ttls)) = (self.millis_left(name, now), expiry.applies_to());
        let applies = left == -1 && endless || ttls.contains(&left);
        let ttl = match expiry {
            Expiry::After(millis, _) => Some(Duration::from_millis(millis)),
            Expiry::At(millis) => {
                let since_1970 = UNIX_EPOCH.elapsed().unwrap_or_default();
                Some(Duration::from_millis(millis).saturating_sub(since_1970))
            }
            Expiry::Never => None,
        };
        if applies {
            self.set(name, ttl.map(|ttl| now + ttl));
        }
        applies
    }
}
