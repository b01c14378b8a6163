//! The rate limiter.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::time::Instant;

use super::store::{Records, StoreClient};
use crate::backend::{
    Attempt, Claim, Command, Grant, HoldId, Listener, Object, Rate, RateType, Released, Reply,
    Watch,
};
use crate::failure::Failure;

pub(super) struct RateLimiter(pub StoreClient);

pub(super) struct Limiter {
    rate: Rate,
    /// By client, or under no name for all.
    windows: HashMap<Option<Arc<str>>, Window>,
}

/// The grants of the last interval, oldest first, each with its time.
#[derive(Default)]
struct Window {
    grants: VecDeque<(Instant, HoldId, u32)>,
    taken: u32,
}

impl Window {
    /// Takes them off the latest grants.
    fn release(&mut self, mut permits: u32) {
        while permits > 0
            && let Some(latest) = self.grants.back_mut()
        {
            let part = permits.min(latest.2);
            latest.2 -= part;
            self.taken -= part;
            permits -= part;
            if latest.2 == 0 {
                self.grants.pop_back();
            }
        }
    }
}

impl Records {
    /// `keep_windows` has no effect if the type changes.
    fn set_rate(&mut self, name: &str, rate: Rate, keep_windows: bool, now: Instant) {
        let former = self.limiters.remove(name);
        if rate
            .keep_alive
            .or(former.as_ref().and_then(|it| it.rate.keep_alive))
            .is_some()
        {
            (self.deadlines).set(name, rate.keep_alive.map(|time| now + time));
        }
        let kept = former.filter(|it| keep_windows && it.rate.kind == rate.kind);
        let windows = kept.map(|it| it.windows).unwrap_or_default();
        (self.limiters).insert(name.to_owned(), Limiter { rate, windows });
        self.wake(name);
    }
}

impl RateLimiter {
    fn window<'a>(
        &self,
        records: &'a mut Records,
        name: &str,
        now: Instant,
    ) -> Result<(Rate, &'a mut Window), Failure> {
        let limiter = records.limiters.get_mut(name);
        let Limiter { rate, windows } = limiter.ok_or_else(Failure::no_rate)?;
        let is_away = |grant: &(Instant, HoldId, u32)| now < grant.0 + rate.interval;
        windows.retain(|_, window| window.grants.back().is_some_and(is_away));
        let client = (rate.kind == RateType::PerClient).then(|| self.0.client_id.clone());
        let window = windows.entry(client).or_default();
        while let Some(&oldest) = window.grants.front()
            && !is_away(&oldest)
        {
            window.grants.pop_front();
            window.taken -= oldest.2;
        }
        Ok((*rate, window))
    }

    /// Takes the permits, or returns the time until enough have returned.
    fn attempt(
        &self,
        records: &mut Records,
        name: &str,
        (id, permits): (HoldId, u32),
        now: Instant,
    ) -> Result<Option<Duration>, Failure> {
        let (rate, window) = self.window(records, name, now)?;
        let room = (rate.permits.checked_sub(permits)).ok_or_else(Failure::above_the_rate)?;
        let (mut taken, mut wait) = (window.taken, None);
        for &(time, _, size) in &window.grants {
            if taken <= room {
                break;
            }
            (taken, wait) = (taken - size, Some(time + rate.interval - now));
        }
        if wait.is_none() {
            window.taken += permits;
            window.grants.push_back((now, id, permits));
        }
        if let Some(time) = rate.keep_alive {
            records.deadlines.set(name, Some(now + time));
        }
        Ok(wait)
    }

    fn run(
        &self,
        records: &mut Records,
        name: &str,
        (id, command): (HoldId, Command),
        now: Instant,
    ) -> Result<Vec<i64>, Failure> {
        let present = records.limiters.get(name).map(|limiter| limiter.rate);
        let answer = match (command, present) {
            (Command::Count, _) => {
                let (rate, window) = self.window(records, name, now)?;
                i64::from(rate.permits) - i64::from(window.taken)
            }
            (Command::Add(permits), _) => {
                let (_, window) = self.window(records, name, now)?;
                window.release(permits.try_into().unwrap_or(0));
                records.wake(name) as i64
            }
            (Command::TakeWithRate(permits, rate), _) => {
                if present.is_none() {
                    records.set_rate(name, rate, false, now);
                }
                let wait = self.attempt(records, name, (id, permits), now)?;
                let millis = wait.map(|it| it.as_nanos().div_ceil(1_000_000) as i64);
                return Ok(Vec::from_iter(millis));
            }
            (Command::Rate, Some(rate)) => {
                return Ok(vec![
                    rate.permits.into(),
                    rate.interval.as_millis() as i64,
                    (rate.kind == RateType::PerClient).into(),
                    rate.keep_alive.unwrap_or_default().as_millis() as i64,
                ]);
            }
            (Command::SetRate(rate), _) | (Command::TrySetRate(rate), None) => {
                records.set_rate(name, rate, false, now);
                1
            }
            (Command::UpdateRate(mut rate), Some(former)) => {
                // Grants that have returned stay so under a longer interval.
                self.window(records, name, now)?;
                let kept = former.keep_alive.map(|time| time.max(rate.interval));
                rate.keep_alive = rate.keep_alive.or(kept);
                records.set_rate(name, rate, true, now);
                1
            }
            (Command::Delete, Some(_)) => {
                records.remove_synchronizer(name);
                1
            }
            (Command::Expire(expiry), Some(_)) => {
                records.deadlines.change(name, expiry, now).into()
            }
            (Command::TimeToLive, Some(_)) => records.deadlines.millis_left(name, now),
            (Command::TimeToLive, None) => -2,
            _ => return Ok(Vec::new()),
        };
        Ok(vec![answer])
    }
}

impl Object for RateLimiter {
    fn take<'a>(&'a self, name: &'a str, claim: &'a Claim) -> Reply<'a, Attempt> {
        self.0.try_request(move |records, now| {
            let wait = self.attempt(records, name, (claim.id, claim.permits), now)?;
            // A waiter must ask again before the limiter expires.
            let keep_alive = records.limiters.get(name).and_then(|it| it.rate.keep_alive);
            let wait = wait.map(|it| it.min(keep_alive.unwrap_or(Duration::MAX) / 2));
            let grant = Attempt::Granted(Grant::expiring(now, claim.ttl, None));
            Ok(wait.map_or(grant, Attempt::Busy))
        })
    }

    fn release<'a>(&'a self, name: &'a str, id: HoldId) -> Reply<'a, Option<Released>> {
        self.0.request(move |records, now| {
            let (_, window) = self.window(records, name, now).ok()?;
            let index = window.grants.iter().rposition(|grant| grant.1 == id)?;
            window.taken -= window.grants.remove(index)?.2;
            records.wake(name);
            Some(Released { listeners: 0 })
        })
    }

    fn watch(&self, name: &str, listener: Weak<dyn Listener>) -> Watch {
        self.0.watch(name, listener)
    }

    fn command<'a>(&'a self, name: &'a str, command: Command, id: HoldId) -> Reply<'a, Vec<i64>> {
        (self.0).try_request(move |records, now| self.run(records, name, (id, command), now))
    }
}
