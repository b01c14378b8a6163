//! The rate limiter.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Weak};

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

/// The grants of the last interval, oldest first, each with the time at which it returns.
#[derive(Default)]
struct Window {
    grants: VecDeque<(Instant, HoldId, u32)>,
    taken: u32,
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
        windows.retain(|_, window| window.grants.back().is_some_and(|last| now < last.0));
        let client = (rate.kind == RateType::PerClient).then(|| self.0.client_id.clone());
        let window = windows.entry(client).or_default();
        while let Some(&(returns, _, permits)) = window.grants.front()
            && returns <= now
        {
            window.grants.pop_front();
            window.taken -= permits;
        }
        Ok((*rate, window))
    }
}

impl Object for RateLimiter {
    fn take<'a>(&'a self, name: &'a str, claim: &'a Claim) -> Reply<'a, Attempt> {
        self.0.try_request(move |records, now| {
            let (rate, window) = self.window(records, name, now)?;
            if claim.permits > rate.permits {
                return Err(Failure::above_the_rate());
            }
            if let Some(oldest) = window.grants.front()
                && claim.permits > rate.permits - window.taken
            {
                return Ok(Attempt::Busy(oldest.0 - now));
            }
            window.taken += claim.permits;
            let grant = (now + rate.interval, claim.id, claim.permits);
            window.grants.push_back(grant);
            Ok(Attempt::Granted(Grant::expiring(now, claim.ttl, None)))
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

    fn command<'a>(&'a self, name: &'a str, command: Command, _: HoldId) -> Reply<'a, Vec<i64>> {
        self.0.try_request(move |records, now| {
            let present = records.limiters.get(name).map(|limiter| limiter.rate);
            let changed = match (command, present) {
                (Command::Count, _) => {
                    let (rate, window) = self.window(records, name, now)?;
                    return Ok(vec![(rate.permits - window.taken).into()]);
                }
                (Command::Rate, Some(rate)) => {
                    let per_client = rate.kind == RateType::PerClient;
                    let interval = rate.interval.as_millis() as i64;
                    return Ok(vec![rate.permits.into(), interval, per_client.into()]);
                }
                (Command::SetRate(rate), _) | (Command::TrySetRate(rate), None) => {
                    let windows = HashMap::new();
                    records
                        .limiters
                        .insert(name.to_owned(), Limiter { rate, windows });
                    true
                }
                (Command::TrySetRate(_), _) => false,
                (Command::Delete, _) => records.limiters.remove(name).is_some(),
                _ => return Ok(Vec::new()),
            };
            records.wake(name);
            Ok(vec![changed.into()])
        })
    }
}
