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

impl Latch {
    /// Java adds its braces to any name. With a hash tag that is a channel in another slot, where a cluster's script cannot
    /// publish. Java cannot use such a latch at all, so it gets a channel in its own slot.
    fn channel(&self, name: &str) -> String {
        if name.contains('{') && self.0.redis.is_cluster() {
            return format!("redisson_countdownlatch__channel:{name}");
        }
        format!("redisson_countdownlatch__channel__{{{name}}}")
    }

    fn call<'a>(&'a self, word: &'static str, name: &'a str) -> Call<'a> {
        Call::new(&self.0, (&SCRIPT, "a latch"), word, name).argument(self.channel(name))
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
        self.0.subscribe(self.channel(name), listener)
    }

    fn command<'a>(&'a self, name: &'a str, command: Command, id: HoldId) -> Reply<'a, Vec<i64>> {
        count_command(|word| self.call(word, name), command, id)
    }
}
