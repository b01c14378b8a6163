//! The locks of every kind.

use std::sync::Weak;
use std::time::Duration;

use tokio::time::Instant;

use super::MemoryBackend;
use super::leases::Leases;
use super::store::Records;
use crate::backend::{
    Abilities, Attempt, Claim, Fencing, Grant, HoldId, Kind, Listener, Object, Pass, Queue,
    Released, Renewal, Reply, Watch,
};

impl Records {
    fn next_token(&mut self, name: &str) -> u64 {
        let token = self.tokens.entry(name.to_owned()).or_default();
        *token += 1;
        *token
    }

    /// Wakes the waiters of a lock whose hold of this kind has ended, and returns how many listen.
    fn vacated(&mut self, name: &str, kind: Kind) -> usize {
        if kind == Kind::Write {
            self.queues.admit_readers(name);
        }
        self.wake(name)
    }
}

impl MemoryBackend {
    fn holds<'a>(&self, records: &'a mut Records) -> &'a mut Leases {
        match self.kind {
            Kind::Read => &mut records.readers,
            _ => &mut records.locks,
        }
    }

    fn grant(&self, records: &mut Records, name: &str, claim: &Claim, now: Instant) -> Grant {
        self.holds(records).insert(name, claim, 0, now);
        let token = claim.fenced.then(|| records.next_token(name));
        Grant::expiring(now, claim.ttl, token)
    }

    /// For how long a claim has to wait, unless it is woken.
    fn wait_of(
        &self,
        records: &Records,
        name: &str,
        claim: &Claim,
        now: Instant,
    ) -> Option<Duration> {
        if claim.under.is_some_and(|id| records.locks.has(name, id)) {
            return None;
        }
        let mut end = records.locks.expiries(name).max();
        if self.kind != Kind::Read {
            end = end.max(records.readers.expiries(name).max());
        }
        let is_behind = || records.queues.is_behind(name, claim.place, self.kind);
        end.map(|end| end - now)
            .or_else(|| is_behind().then_some(Duration::MAX))
    }
}

impl Object for MemoryBackend {
    fn abilities(&self) -> Abilities {
        match self.kind {
            Kind::Lock | Kind::Group => Abilities {
                hands_over: true,
                keeps_order: true,
                fencing: Fencing::Shared,
                ..Abilities::LEAST
            },
            _ => Abilities {
                queue: Queue::Reserved,
                ..Abilities::LEAST
            },
        }
    }

    fn take<'a>(&'a self, name: &'a str, claim: &'a Claim) -> Reply<'a, Attempt> {
        self.client.request(move |records, now| {
            if let Some(wait) = self.wait_of(records, name, claim, now) {
                return Attempt::Busy(wait);
            }
            // Those behind it now have an expiry to wait for.
            if claim
                .place
                .is_some_and(|place| records.queues.leave(name, place))
            {
                records.wake(name);
            }
            Attempt::Granted(self.grant(records, name, claim, now))
        })
    }

    fn release<'a>(&'a self, name: &'a str, id: HoldId) -> Reply<'a, Option<Released>> {
        self.client.request(move |records, _| {
            self.holds(records).remove_hold(name, id)?;
            let listeners = records.vacated(name, self.kind);
            // A queue is fair, so the engine need not pause for other clients' waiters.
            let listeners = if matches!(self.kind, Kind::Lock | Kind::Group) {
                listeners
            } else {
                0
            };
            Some(Released { listeners })
        })
    }

    fn watch(&self, name: &str, listener: Weak<dyn Listener>) -> Watch {
        self.client.watch(name, listener)
    }

    fn renew<'a>(&'a self, name: &'a str, renewal: &'a Renewal) -> Reply<'a, Option<Grant>> {
        self.client.request(move |records, now| {
            let held = self
                .holds(records)
                .prolong(name, renewal.id, now + renewal.ttl);
            held.then(|| {
                let token = renewal.fenced.then(|| records.next_token(name));
                Grant::expiring(now, renewal.ttl, token)
            })
        })
    }

    fn pass<'a>(&'a self, name: &'a str, pass: Pass<'a>) -> Reply<'a, Option<Grant>> {
        self.client.request(move |records, now| {
            self.holds(records).remove_hold(name, pass.from)?;
            if pass.wake {
                records.wake(name);
            }
            Some(self.grant(records, name, pass.to, now))
        })
    }

    /// As on Redis, the side that is not in charge is left alone, and a writer's own read holds go with it.
    fn force_unlock<'a>(&'a self, name: &'a str) -> Reply<'a, bool> {
        self.client.request(move |records, _| {
            let in_charge = self.kind != Kind::Read || records.locks.count(name) == 0;
            let forced = in_charge && !self.holds(records).remove_all(name).is_empty();
            if forced {
                records.readers.remove_all(name);
                records.vacated(name, self.kind);
            }
            forced
        })
    }

    fn inspect<'a>(&'a self, name: &'a str) -> Reply<'a, Option<Duration>> {
        self.client.request(move |records, now| {
            let end = self.holds(records).expiries(name).max();
            end.map(|end| end - now)
        })
    }

    fn reserve(&self, name: &str, place: HoldId) -> Option<Watch> {
        let join = |records: &mut Records, _| records.queues.join(name, place, self.kind);
        self.client.store.with(join);
        Some(self.client.until_dropped(name, move |records, name| {
            if records.queues.leave(name, place) {
                records.wake(name);
            }
        }))
    }
}
