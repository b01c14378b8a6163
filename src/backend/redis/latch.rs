//! The count-down latch. To take it is to find it open.

use std::future::ready;
use std::sync::{Arc, LazyLock, Weak};

use futures_util::TryFutureExt;

use super::call::Call;
use super::counter::count_command;
use super::session::{RECHECK, Session};
use crate::backend::{
    Attempt, Claim, Command, Grant, HoldId, Listener, Object, Released, Reply, Watch,
};
use crate::resp::Script;

static SCRIPT: LazyLock<Script> = script!["shared/requests", "shared/counter", "latch/commands"];

pub(super) struct Latch(pub Arc<Session>);

/// Java adds these braces to any name.
fn channel(name: &str) -> String {
    format!("redisson_countdownlatch__channel__{{{name}}}")
}

impl Latch {
    fn call<'a>(&'a self, word: &'static str, name: &'a str) -> Call<'a> {
        Call::new(&self.0, (&SCRIPT, "a latch"), word, name).argument(channel(name))
    }
}

impl Object for Latch {
    fn take<'a>(&'a self, name: &'a str, claim: &'a Claim) -> Reply<'a, Attempt> {
        let grant = Grant::expiring(self.0.background.now(), claim.ttl, None);
        let count = self.call("count", name).trusting_a_count().command();
        Box::pin(count.map_ok(move |count| match count[..] {
            [..=0] => Attempt::Granted(grant),
            _ => Attempt::Busy(RECHECK),
        }))
    }

    fn release<'a>(&'a self, _: &'a str, _: HoldId) -> Reply<'a, Option<Released>> {
        Box::pin(ready(Ok(None)))
    }

    forget_method!();

    fn watch(&self, name: &str, listener: Weak<dyn Listener>) -> Watch {
        self.0.subscribe(channel(name), listener)
    }

    fn command<'a>(&'a self, name: &'a str, command: Command, id: HoldId) -> Reply<'a, Vec<i64>> {
        count_command(|word| self.call(word, name), command, id)
    }
}
