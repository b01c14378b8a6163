//! The rate limiter. Nothing announces its permits: they return with time.

use std::sync::{Arc, LazyLock, Weak};
use std::time::Duration;

use dashmap::DashSet;
use futures_util::TryFutureExt;
use tokio::time::sleep;

use super::call::Call;
use super::counter::count_command;
use super::session::{RECHECK, Session};
use crate::backend::{
    Attempt, Claim, Command, HoldId, Listener, Object, PermitId, Rate, RateType, Released, Reply,
    Watch, time_left,
};
use crate::resp::{Script, keys};

/// The least time between two sweeps of one limiter.
const SWEEP_PAUSE: Duration = Duration::from_secs(1);
/// Bounds the memory that pending sweeps take.
const MOST_SWEEPS: usize = 10_000;

static SCRIPT: LazyLock<Script> = script![
    "shared/requests",
    "shared/expiry",
    "rate_limiter/grants",
    "rate_limiter/common",
    "rate_limiter/take",
    "rate_limiter/undo",
    "rate_limiter/commands",
];

#[derive(Clone)]
pub(super) struct RateLimiter {
    session: Arc<Session>,
    /// The limiters whose records this client is going to remove.
    to_sweep: Arc<DashSet<String>>,
}

impl RateLimiter {
    pub fn new(session: Arc<Session>) -> Self {
        let to_sweep = Arc::default();
        Self { session, to_sweep }
    }

    fn call<'a>(&'a self, word: &'static str, name: &'a str) -> Call<'a> {
        let client = &self.session.client_id;
        Call::new(&self.session, (&SCRIPT, "a rate limiter"), word, name)
            .key(keys::suffixed(name, "value"))
            .key(keys::suffixed(name, "permits"))
            .key(keys::suffixed(name, format_args!("value:{client}")))
            .key(keys::suffixed(name, format_args!("permits:{client}")))
    }

    /// `rate` is for a limiter that has none.
    fn attempt<'a>(
        &'a self,
        name: &'a str,
        claim: &Claim,
        rate: Option<Rate>,
        longest_sleep: Duration,
    ) -> Reply<'a, Attempt> {
        let mut call = (self.call("take", name))
            .argument(PermitId::of(claim.id, 0))
            .argument(claim.permits);
        if let Some(rate) = rate {
            call = with_rate(call, rate);
        }
        (call.trusting_a_count()).take_with(claim, longest_sleep, move |reply| {
            if let [interval] = *reply {
                self.sweep_after(name, time_left(interval));
            }
            0
        })
    }

    /// Removes the records of a limiter once its grants have returned. A TTL on them would be wrong for Java, as
    /// `lua/rate_limiter/common.lua` explains.
    fn sweep_after(&self, name: &str, time: Duration) {
        let is_needed = !self.to_sweep.contains(name) && self.to_sweep.len() < MOST_SWEEPS;
        if !(is_needed && self.to_sweep.insert(name.to_owned())) {
            return;
        }
        let (limiter, name) = (self.clone(), name.to_owned());
        self.session.background.spawn(async move {
            sleep(time.max(SWEEP_PAUSE)).await;
            // First, so that a grant behind this sweep gets one of its own.
            limiter.to_sweep.remove(&name);
            let reply = limiter.call("sweep", &name).command().await;
            if let Ok(&[left @ 1..=i64::MAX]) = reply.as_deref() {
                limiter.sweep_after(&name, time_left(left));
            }
        });
    }
}

fn with_rate(call: Call<'_>, rate: Rate) -> Call<'_> {
    call.argument(rate.permits)
        .millis(rate.interval)
        .argument(u8::from(rate.kind == RateType::PerClient))
        .millis(rate.keep_alive.unwrap_or_default())
}

impl Object for RateLimiter {
    fn take<'a>(&'a self, name: &'a str, claim: &'a Claim) -> Reply<'a, Attempt> {
        self.attempt(name, claim, None, RECHECK)
    }

    fn release<'a>(&'a self, name: &'a str, id: HoldId) -> Reply<'a, Option<Released>> {
        let call = self.call("undo", name);
        call.argument(PermitId::of(id, 0)).release()
    }

    fn forget(&self, id: HoldId) {
        self.session.requests.forget(id);
    }

    fn watch(&self, _: &str, _: Weak<dyn Listener>) -> Watch {
        Box::new(())
    }

    fn command<'a>(&'a self, name: &'a str, command: Command, id: HoldId) -> Reply<'a, Vec<i64>> {
        let call = |word| self.call(word, name);
        let (word, rate) = match command {
            Command::Rate => return call("rate").command(),
            Command::SetRate(rate) => ("set_rate", rate),
            Command::TrySetRate(rate) => ("try_set_rate", rate),
            Command::UpdateRate(rate) => ("update_rate", rate),
            // The id of its grant makes it harmless to repeat, so it leaves no record of the request.
            Command::TakeWithRate(permits, rate) => {
                let timing = &self.session.timing;
                let mut claim = Claim::new(id, timing.watchdog_timeout, timing.response_timeout);
                claim.permits = permits;
                let attempt = self.attempt(name, &claim, Some(rate), Duration::MAX);
                return Box::pin(attempt.map_ok(|attempt| match attempt {
                    Attempt::Granted(_) => Vec::new(),
                    Attempt::Busy(left) => vec![left.as_millis() as i64],
                }));
            }
            _ => return count_command(call, command, id),
        };
        with_rate(call(word), rate).once(id).command()
    }
}
