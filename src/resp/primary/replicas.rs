//! Which of a primary's replicas must acknowledge a write, going by what `INFO` has said over time.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

use crate::resp::frames::{Info, property};

/// A replica that has acknowledged nothing for this long is left out until it has caught up.
const LONGEST_SILENCE: Duration = Duration::from_secs(10);
/// How long a replica is still required after it has gone. It may have been promoted, which takes a moment to be
/// announced.
const GRACE_AFTER_LEAVING: Duration = Duration::from_secs(3);
/// How long a primary must have been in good standing without a replica for that one to be forgotten.
const TIME_TO_FORGET: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Replicas {
    /// Those that have been sent their first copy, by address.
    online: HashMap<String, Progress>,
    /// How many were required before one left, and until when they still are.
    grace: Option<(u32, Instant)>,
    /// The most that have been online together, and since when there are fewer.
    most: u32,
    fewer_since: Option<Instant>,
}

#[derive(Clone, Copy)]
struct Progress {
    offset: u64,
    /// Since when it has been behind, at this offset.
    stuck_since: Option<Instant>,
    /// While it is left out, the offset at which it has caught up.
    goal: Option<u64>,
}

impl Progress {
    /// `replica` is its line of `INFO`.
    fn of(replica: &str, earlier: Option<Self>, primary_offset: u64, now: Instant) -> Self {
        let number = |name| property(replica, name).and_then(|it| it.parse().ok());
        let offset = number("offset").unwrap_or(0);
        let unmoved = earlier.filter(|it| it.offset == offset);
        let stuck_since =
            (offset < primary_offset).then(|| unmoved.and_then(|it| it.stuck_since).unwrap_or(now));
        let lag = Duration::from_secs(number("lag").unwrap_or(0));
        let stuck_for = stuck_since.map_or(Duration::ZERO, |since| now - since);
        // One that is loading its copy counts as online and gives signs of life, but acknowledges nothing.
        let is_loading = offset == 0 && stuck_for.as_secs() > lag.as_secs();
        let is_silent = lag.max(stuck_for) >= LONGEST_SILENCE;
        // Another primary at this address may count from lower.
        let goal = earlier.and_then(|it| Some(it.goal?.min(primary_offset)));
        let goal = (is_loading || is_silent)
            .then_some(primary_offset)
            .or(goal.filter(|&goal| offset < goal));
        Self {
            offset,
            stuck_since,
            goal,
        }
    }
}

impl Replicas {
    pub fn update(&mut self, info: &Info, now: Instant) {
        let required_before = self.required(now);
        let primary_offset = info.number("master_repl_offset").unwrap_or(0);
        let earlier = std::mem::take(&mut self.online);
        for (name, replica) in info.fields() {
            if !name.starts_with("slave") || property(replica, "state") != Some("online") {
                continue;
            }
            let text = |name| property(replica, name).unwrap_or("");
            let mut address = format!("{}:{}", text("ip"), text("port"));
            // Behind address translation, several may have one address.
            while self.online.contains_key(&address) {
                address.push('+');
            }
            let progress =
                Progress::of(replica, earlier.get(&address).copied(), primary_offset, now);
            self.online.insert(address, progress);
        }
        let online = self.online.len() as u32;
        if self.online.len() < earlier.len() {
            self.grace = Some((required_before, now + GRACE_AFTER_LEAVING));
        }
        self.most = self.most.max(online);
        self.fewer_since = (online < self.most).then(|| self.fewer_since.unwrap_or(now));
    }

    /// How many must acknowledge a grant.
    pub fn required(&self, now: Instant) -> u32 {
        let in_grace = self.grace.filter(|&(_, end)| now < end);
        let keeping_up = self.online.values().filter(|it| it.goal.is_none());
        (keeping_up.count() as u32).max(in_grace.map_or(0, |(count, _)| count))
    }

    /// How many could take over. One that is cut off from the primary still can.
    pub fn known(&self) -> u32 {
        self.most
    }

    /// Notes that those who decide on a failover still reach the primary.
    pub fn primary_is_in_good_standing(&mut self, now: Instant) {
        let is_long_ago = |since: &mut Instant| now > *since + TIME_TO_FORGET;
        if self.fewer_since.take_if(is_long_ago).is_some() {
            self.most = self.online.len() as u32;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each replica has an offset and a lag.
    fn info(offset: u64, replicas: &[(u64, u64)]) -> Info {
        let line = |(port, (offset, lag))| {
            format!("slave{port}:ip=::1,port={port},state=online,offset={offset},lag={lag}\n")
        };
        let lines: String = replicas.iter().copied().enumerate().map(line).collect();
        Info(format!("{lines}master_repl_offset:{offset}"))
    }

    #[test]
    fn a_silent_replica_is_left_out_until_it_has_caught_up() {
        let (mut replicas, now) = (Replicas::default(), Instant::now());
        let looks = [
            (100, (10, 9), 2),
            (200, (10, 10), 1),
            (300, (150, 0), 1),
            (400, (200, 0), 2),
        ];
        for (offset, second, required) in looks {
            replicas.update(&info(offset, &[(offset, 0), second]), now);
            assert_eq!((replicas.required(now), replicas.known()), (required, 2));
        }
    }

    #[test]
    fn a_replica_that_loads_or_is_stuck_is_left_out_although_its_lag_is_low() {
        let (mut replicas, start) = (Replicas::default(), Instant::now());
        let looks = [
            (0, 100, 0, 1),
            (2, 200, 0, 0),
            (3, 300, 250, 1),
            (12, 400, 250, 1),
            (13, 400, 250, 0),
        ];
        for (seconds, offset, its_offset, required) in looks {
            let now = start + Duration::from_secs(seconds);
            replicas.update(&info(offset, &[(its_offset, 1)]), now);
            assert_eq!((replicas.required(now), replicas.known()), (required, 1));
        }
    }

    #[test]
    fn a_replica_that_has_left_is_required_briefly_and_remembered_for_longer() {
        let (mut replicas, start) = (Replicas::default(), Instant::now());
        replicas.update(&info(1, &[(1, 0), (1, 0)]), start);
        replicas.update(&info(1, &[(1, 0)]), start);
        assert_eq!(replicas.required(start), 2);
        assert_eq!(replicas.required(start + GRACE_AFTER_LEAVING), 1);

        replicas.primary_is_in_good_standing(start + TIME_TO_FORGET / 2);
        replicas.update(&info(1, &[(1, 0)]), start + TIME_TO_FORGET * 2);
        assert_eq!(replicas.known(), 2);
        replicas.primary_is_in_good_standing(start + TIME_TO_FORGET * 2);
        assert_eq!(replicas.known(), 1);
    }
}
