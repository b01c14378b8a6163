//! Keeping a hold alive, and every other write to one that goes on.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::backend::{Grant, Kind, Renewal};
use crate::config::{SHORTEST, whole_millis};
use crate::engine::Engine;
use crate::engine::held::hold_ref::HoldRef;
use crate::engine::meter;
use crate::engine::slot::{Step, Via};
use crate::engine::state::hold_state::HoldState;
use crate::error::LossReason;
use crate::failure::Failure;
use crate::runtime::backoff;

/// A plain hold of this age has probably been forgotten.
const SUSPICIOUS_AGE: Duration = Duration::from_secs(10 * 60);

/// Connections often end together, and one check of all holds should serve for them all.
const RECHECK_PAUSE: Duration = Duration::from_millis(100);

/// The watchdog's record of one hold.
pub(crate) struct RenewalState {
    since: Instant,
    /// When the next renewal is due, while a level needs one.
    renew_at: Option<Instant>,
    /// When to confirm the hold out of turn.
    confirm_at: Option<Instant>,
    under_way: bool,
    failing_since: Option<Instant>,
    /// Whether the present term ends at the maximum hold time.
    last_term: bool,
    /// The end of a term of which the backend has vouched for only a part.
    unconfirmed_end: Option<Instant>,
    reported_old: bool,
    /// How long the latest grant or renewal was good for.
    pub latest_term: Duration,
}

impl RenewalState {
    pub fn new(since: Instant) -> Self {
        Self {
            since,
            renew_at: None,
            confirm_at: None,
            under_way: false,
            failing_since: None,
            last_term: false,
            unconfirmed_end: None,
            reported_old: false,
            latest_term: Duration::ZERO,
        }
    }

    pub fn confirm_at(&mut self, time: Instant) {
        self.confirm_at = Some(self.confirm_at.map_or(time, |earlier| earlier.min(time)));
    }

    /// Notes any grant or renewal, and the end of the term that it was asked for.
    pub fn granted(&mut self, grant: &Grant, end: Instant) {
        if grant.valid_until > grant.sent {
            self.latest_term = grant.valid_until - grant.sent;
        }
        if let Some(time) = grant.confirm_at {
            self.confirm_at(time);
            self.unconfirmed_end = self.unconfirmed_end.max(Some(end));
        } else {
            // A TTL is rounded down.
            self.unconfirmed_end.take_if(|it| *it <= end + SHORTEST);
        }
    }

    /// The backend has granted a watchdog term of `ttl`.
    pub fn renewed(&mut self, engine: &Engine, ttl: Duration, grant: &Grant) {
        let period = engine.timing.renewal_period();
        self.last_term = ttl < engine.timing.watchdog_timeout;
        // Renewals that fall due together leave in one batch.
        self.renew_at = Some(engine.timers.round_down(grant.sent + period, period / 8));
    }
}

impl Engine {
    /// Confirms all holds out of turn whenever the backend says that its server may have lost them.
    pub(crate) async fn recheck_holds_on_request(self: Arc<Self>) {
        loop {
            self.recheck.requested().await;
            for slot in self.slots() {
                slot.update(|step| {
                    if let Some(hold_state) = &mut step.state.hold_state {
                        hold_state.renewal_state.confirm_at(step.now);
                    }
                });
            }
            sleep(RECHECK_PAUSE).await;
        }
    }

    /// The TTL that the watchdog gives a hold of this age.
    pub(crate) fn watchdog_term(&self, age: Duration) -> Duration {
        let left = self
            .timing
            .max_hold_time
            .map_or(Duration::MAX, |most| most.saturating_sub(age));
        whole_millis(self.timing.watchdog_timeout.min(left))
    }
}

impl HoldState {
    pub fn next_renewal(&self) -> Option<Instant> {
        let renewal_state = &self.renewal_state;
        let regular = renewal_state.renew_at.filter(|_| self.is_renewed());
        regular
            .into_iter()
            .chain(renewal_state.confirm_at)
            .min()
            .filter(|_| !renewal_state.under_way)
    }

    pub fn reason_for_expiry(&self) -> LossReason {
        match self.is_renewed() {
            _ if self.renewal_state.unconfirmed_end.is_some() => LossReason::Unconfirmed,
            false => LossReason::Expired,
            true if self.renewal_state.last_term => LossReason::MaxHoldTime,
            true => LossReason::Unconfirmed,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Write {
    pub term: Term,
    /// Whether to store the re-entry count.
    pub count: bool,
    /// Whether the hold needs a token, if it has none.
    pub fenced: bool,
    /// Whether to ask also for what the backend has not vouched for yet.
    pub completes_term: bool,
    /// In place of the response timeout.
    pub timeout: Option<Duration>,
}

#[derive(Clone, Copy)]
pub(crate) enum Term {
    Watchdog,
    AtLeast(Duration),
}

impl Write {
    /// Changes nothing.
    pub const CHECK: Self = Self::at_least(Duration::ZERO);

    pub const fn at_least(ttl: Duration) -> Self {
        Self {
            term: Term::AtLeast(ttl),
            count: false,
            fenced: false,
            completes_term: false,
            timeout: None,
        }
    }
}

/// Makes one attempt at `write`. `Ok` also if the hold is gone, which its receipt then says.
pub(crate) async fn confirm(hold: &HoldRef, write: Write) -> Result<(), Failure> {
    let HoldRef { slot, receipt } = hold;
    let engine = &slot.engine;
    let _in_order = if write.count {
        Some(receipt.counting.get_or_init(Box::default).lock().await)
    } else {
        None
    };
    let renewal = slot.update(|step| {
        let now = step.now;
        let hold_state = step.hold_state(receipt.id)?;
        let ttl = match write.term {
            Term::Watchdog => engine.watchdog_term(now - hold_state.renewal_state.since),
            Term::AtLeast(ttl) => ttl,
        };
        let end = (hold_state.renewal_state.unconfirmed_end).filter(|_| write.completes_term);
        let ttl = ttl.max(whole_millis(end.unwrap_or(now) - now));
        hold_state.longest_ttl = hold_state.longest_ttl.max(ttl);
        let renewal = Renewal {
            id: receipt.id,
            ttl,
            count: write.count.then_some(hold_state.levels.len()),
            fenced: write.fenced && receipt.token.get().is_none(),
            validity_left: hold_state.valid_until - now,
            timeout: write.timeout.unwrap_or(engine.timing.response_timeout),
        };
        Some((renewal, now + ttl))
    });
    let Some((renewal, end)) = renewal else {
        return Ok(());
    };
    let grant = slot.object().renew(&slot.key, &renewal).await?;
    slot.update(|step| match (grant, step.hold_state(receipt.id)) {
        (Some(grant), Some(hold_state)) => {
            hold_state.valid_until = hold_state.valid_until.max(grant.valid_until);
            if let Some(token) = grant.token {
                let _ = receipt.token.set(token);
            }
            hold_state.renewal_state.granted(&grant, end);
            if let Term::Watchdog = write.term {
                hold_state
                    .renewal_state
                    .renewed(engine, renewal.ttl, &grant);
            }
        }
        _ => step.lose(receipt.id, LossReason::Removed),
    });
    Ok(())
}

impl Step<'_> {
    /// Starts a renewal if one is due.
    pub fn renew_if_due(&mut self) {
        let (now, slot) = (self.now, self.slot);
        let Some(hold_state) = &mut self.state.hold_state else {
            return;
        };
        if hold_state.next_renewal().is_none_or(|time| time > now) {
            return;
        }
        // The grant of a plain semaphore, a latch or a limiter only waits to be collected. No request confirms it.
        if !(slot.kind.is_lock() || slot.kind == Kind::Permits) {
            let renewal_state = &mut hold_state.renewal_state;
            (renewal_state.renew_at, renewal_state.confirm_at) = (None, None);
            return;
        }
        let write = Write {
            term: if hold_state.is_renewed() {
                Term::Watchdog
            } else {
                Write::CHECK.term
            },
            completes_term: true,
            timeout: Some(self.engine.timing.renewal_timeout()),
            ..Write::CHECK
        };
        let age = now - hold_state.renewal_state.since;
        let forgotten = age >= SUSPICIOUS_AGE
            && hold_state
                .held_levels()
                .any(|level| level.plain && level.renewed);
        let report =
            forgotten && !std::mem::replace(&mut hold_state.renewal_state.reported_old, true);
        (
            hold_state.renewal_state.under_way,
            hold_state.renewal_state.confirm_at,
        ) = (true, None);
        let hold = HoldRef::new(slot, hold_state);
        self.start(Via::Background, move |slot| async move {
            if report {
                tracing::warn!(
                    lock = &*slot.name,
                    ?age,
                    "lock held for long: is an `unlock` missing?"
                );
            }
            let server = slot.engine.backend.server_of(&slot.key);
            let turn = slot.engine.renewal_limits.turn_on(server).await;
            // Boxed, so that a renewal is small while it waits for its turn.
            let outcome = Box::pin(confirm(&hold, write)).await;
            drop(turn);
            if let Err(failure) = &outcome {
                tracing::warn!(lock = &*slot.name, cause = %failure, "renewal failed");
                meter::renewal_failed(slot.kind.noun());
            }
            slot.update(|step| step.end_renewal(&hold, outcome.is_ok()));
        });
    }

    fn end_renewal(&mut self, hold: &HoldRef, answered: bool) {
        let (now, period) = (self.now, self.engine.timing.renewal_period());
        let Some(HoldState { renewal_state, .. }) = self.hold_state(hold.receipt.id) else {
            return;
        };
        renewal_state.under_way = false;
        if answered {
            renewal_state.failing_since = None;
        } else {
            let outage = now - *renewal_state.failing_since.get_or_insert(now);
            let retry = now + backoff(outage).min(period / 4);
            renewal_state.renew_at = renewal_state.renew_at.map(|regular| regular.max(retry));
            renewal_state.confirm_at = Some(retry);
        }
    }
}
