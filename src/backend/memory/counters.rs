//! The two semaphores and the latch.

use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::time::Instant;

use super::store::{Records, StoreClient};
use crate::backend::{
    Abilities, Attempt, Claim, Command, Grant, HoldId, Kind, Listener, Object, PermitId, Released,
    Renewal, Reply, Watch,
};

pub(super) struct Counter {
    pub client: StoreClient,
    pub kind: Kind,
}

impl Records {
    fn free(&self, name: &str) -> i64 {
        self.counts.get(name).unwrap_or(&0) - self.permits.count(name) as i64
    }

    fn add(&mut self, name: &str, amount: i64) {
        let count = self.counts.entry(name.to_owned()).or_default();
        *count = count.saturating_add(amount);
    }
}

impl Counter {
    fn run(&self, records: &mut Records, name: &str, command: Command, now: Instant) -> Vec<i64> {
        let (free, exists) = (records.free(name), records.counts.contains_key(name));
        let answer = match command {
            Command::Count => return vec![free, records.permits.count(name) as i64],
            Command::Lease(permit) => {
                let left = records.permits.expiry(name, permit).map(|end| end - now);
                return Vec::from_iter(left.map(|left| left.as_millis() as i64));
            }
            Command::TimeToLive if !exists => return vec![-2],
            Command::TimeToLive => return vec![records.deadlines.millis_left(name, now)],
            Command::TrySet(_) | Command::TrySetFor(..) if exists => 0,
            Command::Drain | Command::AddIfExists(_) | Command::Expire(_) if !exists => 0,
            Command::Expire(expiry) => records.deadlines.change(name, expiry, now).into(),
            Command::TrySetFor(count, ttl) => {
                records.add(name, count.into());
                records.deadlines.set(name, Some(now + ttl));
                1
            }
            Command::AddIfExists(amount) => {
                records.add(name, amount.into());
                1
            }
            Command::TrySet(count) | Command::SetTotal(count) => {
                records.counts.insert(name.to_owned(), count.into());
                1
            }
            Command::Add(amount) if self.kind != Kind::Latch || free + amount > 0 => {
                records.add(name, amount);
                return vec![records.wake(name) as i64];
            }
            Command::Add(_) | Command::Delete => {
                records.remove_synchronizer(name);
                return vec![exists.into()];
            }
            Command::Drain => {
                records.add(name, -free);
                free
            }
            Command::GiveBack(permit) => records.permits.remove(name, permit).is_some().into(),
            Command::SetLease(permit, ttl) => {
                let found = records.permits.reschedule(name, permit, |_| now + ttl);
                found.into()
            }
            Command::SetRate(_)
            | Command::TrySetRate(_)
            | Command::UpdateRate(_)
            | Command::TakeWithRate(..)
            | Command::Rate => return Vec::new(),
        };
        records.wake(name);
        vec![answer]
    }
}

impl Object for Counter {
    fn abilities(&self) -> Abilities {
        Abilities {
            keeps_order: true,
            ..Abilities::LEAST
        }
    }

    fn take<'a>(&'a self, name: &'a str, claim: &'a Claim) -> Reply<'a, Attempt> {
        self.client.request(move |records, now| {
            let (free, wanted) = (records.free(name), i64::from(claim.permits));
            match self.kind {
                Kind::Latch if free <= 0 => {}
                Kind::Semaphore if free >= wanted => {
                    records.add(name, -wanted);
                    records.takings.insert(claim.id, wanted);
                }
                Kind::Permits if free >= wanted => {
                    (0..claim.permits).for_each(|n| records.permits.insert(name, claim, n, now));
                }
                _ => {
                    let next = records.permits.expiries(name).min();
                    return Attempt::Busy(next.map_or(Duration::MAX, |end| end - now));
                }
            }
            Attempt::Granted(Grant::expiring(now, claim.ttl, None))
        })
    }

    fn release<'a>(&'a self, name: &'a str, id: HoldId) -> Reply<'a, Option<Released>> {
        self.client.request(move |records, _| {
            match records.takings.remove(&id) {
                Some(taken) => records.add(name, taken),
                None => drop(records.permits.remove_hold(name, id)?),
            }
            records.wake(name);
            Some(Released { listeners: 0 })
        })
    }

    fn watch(&self, name: &str, listener: Weak<dyn Listener>) -> Watch {
        self.client.watch(name, listener)
    }

    fn renew<'a>(&'a self, name: &'a str, renewal: &'a Renewal) -> Reply<'a, Option<Grant>> {
        self.client.request(move |records, now| {
            let held = records.permits.prolong(name, renewal.id, now + renewal.ttl);
            held.then(|| Grant::expiring(now, renewal.ttl, None))
        })
    }

    fn command<'a>(&'a self, name: &'a str, command: Command, _: HoldId) -> Reply<'a, Vec<i64>> {
        self.client
            .request(move |records, now| self.run(records, name, command, now))
    }

    fn give_back_all<'a>(
        &'a self,
        name: &'a str,
        permits: Arc<[PermitId]>,
        _: HoldId,
    ) -> Reply<'a, Vec<i64>> {
        self.client.request(move |records, _| {
            let in_use = (permits.iter()).all(|it| records.permits.expiry(name, *it).is_some());
            if in_use {
                for permit in permits.iter() {
                    records.permits.remove(name, *permit);
                }
                records.wake(name);
            }
            vec![in_use.into()]
        })
    }

    fn forget(&self, request: HoldId) {
        (self.client.store).with(|records, _| records.takings.remove(&request));
    }
}
