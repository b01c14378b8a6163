//! The promises of `docs/guarantees.md`, checked whenever a request leaves, arrives or ends, and whenever a call does.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use tokio::time::Instant;

use super::workload::PERMITS;
use crate::backend::{Claim, HoldId, Renewal};
use crate::config::Timing;
use crate::{Error, LossReason};

/// How long a free lock may keep a waiter waiting on a healthy network: a few round trips, and another client's turn.
const LONGEST_IDLE: Duration = Duration::from_millis(100);
/// The longest on a healthy network, with the fixed part of the allowance for drift.
const ROUND_TRIP: Duration = Duration::from_millis(11);
/// tokio rounds a timer up.
const TIMER_SLACK: Duration = Duration::from_millis(2);

pub(super) struct Checker {
    is_healthy: bool,
    start: Instant,
    /// Every hold that the store has granted.
    stored: BTreeMap<HoldId, Stored>,
    /// What callers believe that they have.
    holders: BTreeMap<u64, Holder>,
    calls: BTreeMap<u64, Call>,
    last_key: u64,
    last_token: u64,
    /// When each client last heard that a name was busy.
    busy_at: BTreeMap<(usize, String), Instant>,
    report: Report,
    /// In the order of their first use, if events are logged. Real ids depend on what else the process has done.
    ids: Option<Vec<HoldId>>,
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Report {
    /// The first promise that was.
    pub broken: Option<String>,
    pub events: Vec<String>,
    pub grants: u32,
    /// Those of callers that held nothing.
    pub entries: u32,
}

struct Stored {
    client: usize,
    name: String,
    until: Instant,
    /// Whether its client must release it, and not leave it to expire.
    is_owed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Access {
    Exclusive,
    Read,
    Permits(u32),
    /// They have no TTL.
    PlainPermits(u32),
}

#[derive(Clone, Debug)]
pub(super) struct Call {
    pub client: usize,
    /// The actor's number, and those of the branches inside it. An owner may re-enter the holds of its prefixes.
    pub owner: Vec<usize>,
    pub names: &'static [&'static str],
    pub access: Access,
    pub wait: Option<Duration>,
    pub lease: Option<Duration>,
    /// Whether it runs inside another hold of its actor.
    pub is_nested: bool,
    pub is_neglected: bool,
    pub began: Instant,
}

struct Holder {
    call: Call,
    validity: Box<dyn Fn() -> Option<Duration> + Send>,
    /// When its lease should end, unless its owner has done something to prolong it.
    lease_end: Option<Instant>,
    /// `None` once it has been seen lost.
    valid_until: Option<Instant>,
}

impl Checker {
    pub fn new(is_healthy: bool, is_logged: bool) -> Self {
        Self {
            is_healthy,
            start: Instant::now(),
            stored: BTreeMap::new(),
            holders: BTreeMap::new(),
            calls: BTreeMap::new(),
            last_key: 0,
            last_token: 0,
            busy_at: BTreeMap::new(),
            report: Report::default(),
            ids: is_logged.then(Vec::new),
        }
    }

    pub fn into_report(self) -> Report {
        self.report
    }

    pub fn note(&mut self, event: fmt::Arguments<'_>) {
        if self.ids.is_some() {
            let time = self.start.elapsed().as_secs_f64();
            self.report.events.push(format!("{time:8.3} {event}"));
        }
    }

    pub fn require(&mut self, holds: bool, otherwise: fmt::Arguments<'_>) {
        if !holds && self.report.broken.is_none() {
            self.note(format_args!("BROKEN: {otherwise}"));
            self.report.broken = Some(otherwise.to_string());
        }
    }

    pub fn request(&mut self, client: usize, request: (&str, &str, HoldId), stage: &str) {
        let (verb, name, id) = request;
        if let Some(ids) = &mut self.ids {
            let known = ids.iter().position(|&it| it == id);
            let id = known.unwrap_or_else(|| (ids.len(), ids.push(id)).0);
            self.note(format_args!("client {client}: {verb} {name} #{id} {stage}"));
        }
        self.check();
    }

    pub fn granted(&mut self, client: usize, name: &str, claim: &Claim, is_owed: bool) {
        self.note(format_args!("  granted for {:?}", claim.ttl));
        self.report.grants += 1;
        let until = Instant::now() + claim.ttl;
        let stored = self.stored.entry(claim.id).or_insert(Stored {
            client,
            name: name.to_owned(),
            until,
            is_owed,
        });
        // A repeat may come when its client has given up.
        (stored.until, stored.is_owed) = (stored.until.max(until), stored.is_owed && is_owed);
    }

    pub fn renewed(&mut self, renewal: &Renewal, is_late: bool) {
        if let Some(stored) = self.stored.get_mut(&renewal.id) {
            stored.until = stored.until.max(Instant::now() + renewal.ttl);
            stored.is_owed &= !is_late;
        }
    }

    pub fn released(&mut self, id: HoldId) {
        if let Some(stored) = self.stored.get_mut(&id) {
            (stored.until, stored.is_owed) = (stored.until.min(Instant::now()), false);
        }
        self.check();
    }

    pub fn found_busy(&mut self, client: usize, name: &str) {
        (self.busy_at).insert((client, name.to_owned()), Instant::now());
    }

    /// Returns its key.
    pub fn begin(&mut self, call: Call) -> u64 {
        self.may_prolong(&call.owner);
        self.last_key += 1;
        self.calls.insert(self.last_key, call);
        self.last_key
    }

    pub fn may_prolong(&mut self, owner: &[usize]) {
        let holders = self.holders.values_mut();
        (holders.filter(|it| it.call.owner[0] == owner[0])).for_each(|it| it.lease_end = None);
    }

    /// The call has been cancelled, or its holder is about to release.
    pub fn end(&mut self, key: u64) {
        self.check();
        self.calls.remove(&key);
        self.holders.remove(&key);
        self.note(format_args!("call {key} is done"));
    }

    pub fn enter(
        &mut self,
        key: u64,
        token: Option<u64>,
        validity: Box<dyn Fn() -> Option<Duration> + Send>,
    ) {
        self.note(format_args!("call {key} holds for {:?}", validity()));
        let Some(call) = self.answered(key) else {
            return;
        };
        if let Some(token) = token.filter(|_| !call.is_nested && validity().is_some()) {
            let last = std::mem::replace(&mut self.last_token, token);
            self.require(token > last, format_args!("token {token} after {last}"));
        }
        self.report.entries += u32::from(!call.is_nested);
        let is_exact = call.access == Access::Exclusive && !call.is_nested && !call.is_neglected;
        let holder = Holder {
            lease_end: (call.lease.filter(|_| is_exact)).map(|lease| Instant::now() + lease),
            call,
            validity,
            valid_until: Some(Instant::now()),
        };
        self.holders.insert(key, holder);
        self.check();
    }

    /// Promise 5: a lock is reported busy only if it was, and only after the whole wait.
    pub fn busy(&mut self, key: u64) {
        let Some(call) = self.answered(key) else {
            return;
        };
        let heard = |name: &&str| self.busy_at.get(&(call.client, name.to_string()));
        let was_busy = call.is_nested || call.names.iter().any(|it| heard(it) >= Some(&call.began));
        self.require(was_busy, format_args!("call {key} is busy with no cause"));
        let waited = call.wait.is_some_and(|wait| call.began.elapsed() >= wait);
        self.require(waited, format_args!("call {key} gave up early"));
    }

    /// For an acquisition or a release.
    pub fn failed(&mut self, key: u64, call: &Call, error: &Error) {
        self.note(format_args!("call {key} fails: {error}"));
        self.answered(key);
        let has_cause = match error {
            Error::Lost { reason, .. } if *reason == LossReason::Expired => true,
            Error::Lost { .. } | Error::Unavailable { .. } => !self.is_healthy || call.is_neglected,
            // A lease that ran out is forgotten when its owner asks again.
            Error::NotHeld { .. } => call.lease.is_some(),
            _ => false,
        };
        self.require(has_cause, format_args!("call {key} failed: {error}"));
    }

    /// Promise 5: one deadline.
    fn answered(&mut self, key: u64) -> Option<Call> {
        let call = self.calls.remove(&key)?;
        // A multi-lock has a request for each of its two members, and then one that prolongs or releases them.
        let requests = if call.names.len() > 1 { 3 } else { 1 };
        let grace = (Timing::default().response_timeout + TIMER_SLACK) * requests;
        let late_from = call.wait.map(|wait| wait + grace);
        let in_time = call.is_neglected || late_from.is_none_or(|it| call.began.elapsed() < it);
        self.require(in_time, format_args!("call {key} missed its deadline"));
        Some(call)
    }

    pub fn check(&mut self) {
        let now = Instant::now();
        let broken = (self.check_validity(now).err())
            .or_else(|| self.check_exclusion().err())
            .or_else(|| self.check_leases(now).err().filter(|_| self.is_healthy))
            .or_else(|| self.check_progress(now).err().filter(|_| self.is_healthy));
        if let Some(what) = broken {
            self.require(false, format_args!("{what}"));
        }
    }

    /// Promises 2 and 7: a holder never trusts more than the store has, and what it trusts only grows.
    fn check_validity(&mut self, now: Instant) -> Result<(), String> {
        for (key, holder) in &mut self.holders {
            let (call, until) = (&holder.call, (holder.validity)().map(|left| now + left));
            let is_stored = |name: &&str| {
                let mut stored = self.stored.values();
                stored.any(|it| {
                    (it.client, &*it.name) == (call.client, *name) && Some(it.until) > until
                })
            };
            let has_ttl = !matches!(call.access, Access::PlainPermits(_));
            let problem = match (std::mem::replace(&mut holder.valid_until, until), until) {
                (None, Some(_)) => "has a lost hold again",
                (Some(before), after) if after.unwrap_or(now) < before && self.is_healthy => {
                    "has had its hold shortened"
                }
                (_, None) if call.lease.is_none() && self.is_healthy => "was not renewed",
                (_, Some(_)) if has_ttl && !call.names.iter().all(is_stored) => {
                    "trusts its hold for longer than the store keeps it"
                }
                _ => continue,
            };
            return Err(format!("call {key} {problem}"));
        }
        Ok(())
    }

    /// On a healthy network a lease ends on time, in the store and for its holder, also after a local hand-over.
    fn check_leases(&self, now: Instant) -> Result<(), String> {
        for (key, holder) in &self.holders {
            let (Some(end), &[name]) = (holder.lease_end, holder.call.names) else {
                continue;
            };
            let drift = holder.call.lease.unwrap_or_default() / 100;
            let is_own = |it: &&Stored| (it.client, &*it.name) == (holder.call.client, name);
            let mut stored = self.stored.values().filter(is_own);
            match holder.valid_until {
                None if now + drift + ROUND_TRIP < end => {
                    return Err(format!("call {key} had less than its lease"));
                }
                Some(_) if stored.any(|it| it.until > end + ROUND_TRIP) => {
                    return Err(format!("the store keeps call {key} past its lease"));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Promise 1.
    fn check_exclusion(&self) -> Result<(), String> {
        let valid = self.holders.iter().filter(|it| it.1.valid_until.is_some());
        let valid = valid.map(|(key, holder)| (key, &holder.call));
        let mut permits = 0;
        for (key, call) in valid.clone() {
            if let Access::Permits(count) | Access::PlainPermits(count) = call.access {
                permits += count;
                continue;
            }
            let excludes = |(_, other): &(_, &Call)| {
                let is_kin = call.owner.iter().zip(&other.owner).all(|(a, b)| a == b);
                let shares_name = call.names.iter().any(|name| other.names.contains(name));
                call.access == Access::Exclusive && shares_name && !is_kin
            };
            if let Some((other, _)) = valid.clone().find(excludes) {
                return Err(format!("calls {key} and {other} both hold"));
            }
        }
        (permits <= PERMITS)
            .then_some(())
            .ok_or_else(|| format!("{permits} permits are held"))
    }

    /// Promises 4 and 6, on a healthy network: no hold is left to expire, and no waiter sleeps while its lock is free.
    fn check_progress(&self, now: Instant) -> Result<(), String> {
        if let Some(left) = (self.stored.values()).find(|it| it.is_owed && it.until < now) {
            return Err(format!("client {} let {} expire", left.client, left.name));
        }
        for (key, call) in &self.calls {
            let (&[name], false) = (call.names, call.is_neglected) else {
                continue;
            };
            let stored = self.stored.values().filter(|it| it.name == name);
            let free_since = stored.map(|it| it.until).fold(call.began, Instant::max);
            if now > free_since + LONGEST_IDLE && !matches!(call.access, Access::PlainPermits(_)) {
                return Err(format!("call {key} waits for {name}, which is free"));
            }
        }
        Ok(())
    }

    /// Promise 4, once all calls have ended.
    pub fn check_nothing_is_left(&mut self) {
        self.check();
        let now = Instant::now();
        let left = (self.stored.values()).find(|it| it.is_owed && it.until > now);
        if let Some((client, name)) = left.map(|it| (it.client, it.name.clone())) {
            self.require(false, format_args!("client {client} left a hold of {name}"));
        }
    }
}
