//! Which of a primary's replicas must acknowledge a write, going by what `INFO` has said over time.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

use super::frames::{Info, property};

/// A replica that has acknowledged nothing for this many seconds is left out until it has caught up.
const LONGEST_SILENCE: u64 = 10;
/// How long a replica is still required after it has gone. It may have been promoted, which takes a moment to be
/// announced.
const GRACE_AFTER_LEAVING: Duration = Duration::from_secs(3);
/// How long a primary must have been in good standing without a replica for that one to be forgotten.
const TIME_TO_FORGET: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Replicas {
    /// How many have had their first copy.
    online: u32,
    /// Those that are left out, each with the offset at which it has caught up.
    left_out: HashMap<String, u64>,
    /// How many were required before one left, and until when they still are.
    grace: Option<(u32, Instant)>,
    /// The most that have been online together, and since when there are fewer.
    most: u32,
    fewer_since: Option<Instant>,
}

impl Replicas {
    pub fn update(&mut self, info: &Info, now: Instant) {
        let (required_before, online_before) = (self.required(now), self.online);
        let present_offset = info.number("master_repl_offset").unwrap_or(0);
        let earlier = std::mem::take(&mut self.left_out);
        self.online = 0;
        for (name, replica) in info.fields() {
            if !name.starts_with("slave") || property(replica, "state") != Some("online") {
                continue;
            }
            self.online += 1;
            let text = |name| property(replica, name).unwrap_or("");
            let number = |name| text(name).parse().unwrap_or(0_u64);
            let address = format!("{}:{}", text("ip"), text("port"));
            let goal = match earlier.get(&address) {
                _ if number("lag") >= LONGEST_SILENCE => Some(present_offset),
                // Another primary at this address may count from lower.
                goal => goal
                    .map(|&goal| present_offset.min(goal))
                    .filter(|&goal| number("offset") < goal),
            };
            self.left_out.extend(goal.map(|goal| (address, goal)));
        }
        if self.online < online_before {
            self.grace = Some((required_before, now + GRACE_AFTER_LEAVING));
        }
        self.most = self.most.max(self.online);
        self.fewer_since = (self.online < self.most).then(|| self.fewer_since.unwrap_or(now));
    }

    /// How many must acknowledge a grant.
    pub fn required(&self, now: Instant) -> u32 {
        let in_grace = self.grace.filter(|&(_, end)| now < end);
        (self.online - self.left_out.len() as u32).max(in_grace.map_or(0, |(count, _)| count))
    }

    /// How many could take over. One that is cut off from the primary still can.
    pub fn known(&self) -> u32 {
        self.most
    }

    /// Notes that those who decide on a failover still reach the primary.
    pub fn primary_is_in_good_standing(&mut self, now: Instant) {
        let is_long_ago = |since: &mut Instant| now > *since + TIME_TO_FORGET;
        if self.fewer_since.take_if(is_long_ago).is_some() {
            self.most = self.online;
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
