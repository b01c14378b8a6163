//! The rate limiter. Nothing announces its permits: they return with time.

use std::sync::{Arc, LazyLock, Weak};

use super::call::Call;
use super::counter::count_command;
use super::session::{RECHECK, Session};
use crate::backend::{
    Attempt, Claim, Command, HoldId, Listener, Object, PermitId, RateType, Released, Reply, Watch,
};
use crate::resp::{Script, keys};

static SCRIPT: LazyLock<Script> = script![
    "shared/requests",
    "shared/counter",
    "rate_limiter/common",
    "rate_limiter/take",
    "rate_limiter/undo",
    "rate_limiter/commands",
];

pub(super) struct RateLimiter(pub Arc<Session>);

impl RateLimiter {
    fn call<'a>(&'a self, word: &'static str, name: &'a str) -> Call<'a> {
        let client = &self.0.client_id;
        Call::new(&self.0, (&SCRIPT, "a rate limiter"), word, name)
            .key(keys::suffixed(name, "value"))
            .key(keys::suffixed(name, "permits"))
            .key(keys::suffixed(name, format_args!("value:{client}")))
            .key(keys::suffixed(name, format_args!("permits:{client}")))
    }
}

impl Object for RateLimiter {
    fn take<'a>(&'a self, name: &'a str, claim: &'a Claim) -> Reply<'a, Attempt> {
        self.call("take", name)
            .argument(PermitId::of(claim.id, 0))
            .argument(claim.permits)
            .trusting_a_count()
            .take(claim, RECHECK)
    }

    fn release<'a>(&'a self, name: &'a str, id: HoldId) -> Reply<'a, Option<Released>> {
        let call = self.call("undo", name);
        call.argument(PermitId::of(id, 0)).release()
    }

    forget_method!();

    fn watch(&self, _: &str, _: Weak<dyn Listener>) -> Watch {
        Box::new(())
    }

    fn command<'a>(&'a self, name: &'a str, command: Command, id: HoldId) -> Reply<'a, Vec<i64>> {
        let call = |word| self.call(word, name);
        let (call, rate) = match command {
            Command::Rate => return call("rate").command(),
            Command::SetRate(rate) => (call("set_rate"), rate),
            Command::TrySetRate(rate) => (call("try_set_rate"), rate),
            _ => return count_command(call, command, id),
        };
        call.argument(rate.permits)
            .millis(rate.interval)
            .argument(u8::from(rate.kind == RateType::PerClient))
            .once(id)
            .command()
    }
}
