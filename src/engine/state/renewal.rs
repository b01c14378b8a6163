//! When the watchdog renews one hold, and for how long.

use std::mem;
use std::time::Duration;

use tokio::time::Instant;

use super::step::Rules;
use crate::backend::Grant;
use crate::config::{SHORTEST, whole_millis};
use crate::error::LossReason;
use crate::runtime::backoff;

/// A plain hold of this age has probably been forgotten.
const SUSPICIOUS_AGE: Duration = Duration::from_secs(10 * 60);

/// How long a lease that began under an earlier owner's term waits to get its own. Most are released by then.
const LEASE_CORRECTION: Duration = Duration::from_millis(50);

/// A request that confirms a hold, and may change it.
#[derive(Clone, Copy)]
pub(crate) struct HoldWrite {
    /// The least TTL that it leaves, or `None` for the watchdog's.
    pub ttl: Option<Duration>,
    /// Whether to store the re-entry count.
    pub count: bool,
    /// Whether the hold needs a token, if it has none.
    pub fenced: bool,
    /// Whether the timer started it. It then has a shorter timeout, and asks also for what the backend has not
    /// vouched for yet.
    pub scheduled: bool,
}

impl HoldWrite {
    /// Changes nothing.
    pub const CHECK: Self = Self::at_least(Duration::ZERO);

    pub const fn at_least(ttl: Duration) -> Self {
        Self {
            ttl: Some(ttl),
            count: false,
            fenced: false,
            scheduled: false,
        }
    }
}

/// Where a method takes `renewed`, that says whether a level of the hold has no lease.
pub(crate) struct RenewalState {
    pub since: Instant,
    /// When the next renewal is due, while a level needs one.
    renew_at: Option<Instant>,
    irregular: Option<Box<Irregular>>,
    under_way: bool,
    /// Whether the present term ends at the maximum hold time.
    last_term: bool,
    reported_old: bool,
    /// How long the latest grant or renewal was good for.
    pub latest_term: Duration,
}

/// What few holds need.
#[derive(Clone, Copy, Default)]
struct Irregular {
    /// When to confirm the hold out of turn.
    confirm_at: Option<Instant>,
    failing_since: Option<Instant>,
    /// The end of a term of which the backend has vouched for only a part.
    unconfirmed_end: Option<Instant>,
}

impl RenewalState {
    pub fn new(since: Instant) -> Self {
        Self {
            since,
            renew_at: None,
            irregular: None,
            under_way: false,
            last_term: false,
            reported_old: false,
            latest_term: Duration::ZERO,
        }
    }

    fn irregular(&self) -> Irregular {
        self.irregular.as_deref().copied().unwrap_or_default()
    }

    pub fn confirm_at(&mut self, time: Instant) {
        let confirm_at = &mut self.irregular.get_or_insert_default().confirm_at;
        *confirm_at = Some(confirm_at.map_or(time, |earlier| earlier.min(time)));
    }

    /// For a hold that begins with only `left` of the term that was granted. If it has an `end`, that is asked for soon.
    pub fn begin_late(&mut self, now: Instant, end: Option<Instant>, left: Duration) {
        self.since = now;
        if end.is_some() {
            self.irregular.get_or_insert_default().unconfirmed_end = end;
            self.confirm_at(now + LEASE_CORRECTION.min(left / 4));
        }
    }

    pub fn ttl_of(&self, write: HoldWrite, rules: &Rules, now: Instant) -> Duration {
        let ttl = (write.ttl).unwrap_or_else(|| rules.watchdog_term(now - self.since));
        let end = self.irregular().unconfirmed_end.filter(|_| write.scheduled);
        ttl.max(whole_millis(end.unwrap_or(now) - now))
    }

    /// Notes any grant or renewal, and the end of the term that it was asked for.
    pub fn granted(&mut self, grant: &Grant, end: Instant) {
        if grant.valid_until > grant.sent {
            self.latest_term = grant.valid_until - grant.sent;
        }
        if let Some(time) = grant.confirm_at {
            self.confirm_at(time);
            let irregular = self.irregular.get_or_insert_default();
            irregular.unconfirmed_end = irregular.unconfirmed_end.max(Some(end));
        } else if let Some(irregular) = &mut self.irregular {
            // A TTL is rounded down.
            irregular
                .unconfirmed_end
                .take_if(|it| *it <= end + SHORTEST);
        }
    }

    /// The backend has granted a watchdog term of `ttl`.
    pub fn renewed(&mut self, rules: &Rules, ttl: Duration, grant: &Grant) {
        let period = rules.timing.renewal_period();
        self.last_term = ttl < rules.timing.watchdog_timeout;
        // Renewals that fall due together leave in one batch.
        self.renew_at = Some(rules.round_down(grant.sent + period, period / 8));
    }

    pub fn next(&self, renewed: bool) -> Option<Instant> {
        let regular = self.renew_at.filter(|_| renewed).into_iter();
        (regular.chain(self.irregular().confirm_at).min()).filter(|_| !self.under_way)
    }

    /// The renewal that is due, if one is. No other begins before its [`end`](Self::end).
    pub fn begin(&mut self, now: Instant, renewed: bool) -> Option<HoldWrite> {
        self.next(renewed).filter(|&time| time <= now)?;
        self.under_way = true;
        (self.irregular.iter_mut()).for_each(|it| it.confirm_at = None);
        Some(HoldWrite {
            ttl: (!renewed).then_some(Duration::ZERO),
            scheduled: true,
            ..HoldWrite::CHECK
        })
    }

    pub fn end(&mut self, rules: &Rules, now: Instant, answered: bool) {
        self.under_way = false;
        if answered {
            (self.irregular.iter_mut()).for_each(|it| it.failing_since = None);
        } else {
            let irregular = self.irregular.get_or_insert_default();
            let outage = now - *irregular.failing_since.get_or_insert(now);
            let retry = now + backoff(outage).min(rules.timing.renewal_period() / 4);
            self.renew_at = self.renew_at.map(|regular| regular.max(retry));
            irregular.confirm_at = Some(retry);
        }
    }

    /// The hold's age, the first time that it is suspicious.
    pub fn suspicious_age(&mut self, now: Instant) -> Option<Duration> {
        let age = now - self.since;
        (age >= SUSPICIOUS_AGE && !mem::replace(&mut self.reported_old, true)).then_some(age)
    }

    pub fn reason_for_expiry(&self, renewed: bool) -> LossReason {
        match renewed {
            _ if self.irregular().unconfirmed_end.is_some() => LossReason::Unconfirmed,
            false => LossReason::Expired,
            true if self.last_term => LossReason::MaxHoldTime,
            true => LossReason::Unconfirmed,
        }
    }
}
