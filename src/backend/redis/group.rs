//! The values of group locks. Those of one group share a hash and a channel.

use std::sync::{Arc, LazyLock, Weak};
use std::time::Duration;

use super::call::Call;
use super::session::Session;
use crate::backend::{
    Abilities, Attempt, Claim, Grant, GroupValue, HoldId, Listener, Object, Pass, Queue, Released,
    Renewal, Reply, Watch,
};
use crate::resp::{Script, keys};

static SCRIPT: LazyLock<Script> = script!["group/entries", "group/operations"];

pub(super) struct GroupLock(pub Arc<Session>);

impl GroupLock {
    fn call<'a>(&'a self, word: &'static str, name: &'a str) -> Call<'a> {
        let GroupValue { group, digest } = GroupValue::of(name);
        Call::new(&self.0, (&SCRIPT, "a group lock"), word, group).argument(digest)
    }

    fn call_for<'a>(&'a self, word: &'static str, name: &'a str, id: HoldId) -> Call<'a> {
        self.call(word, name).argument(self.0.field(id))
    }
}

fn channel(name: &str) -> String {
    keys::channel(GroupValue::of(name).group).to_string()
}

impl Object for GroupLock {
    fn abilities(&self) -> Abilities {
        Abilities {
            hands_over: true,
            ..self.0.abilities(Queue::Local)
        }
    }

    fn take<'a>(&'a self, name: &'a str, claim: &'a Claim) -> Reply<'a, Attempt> {
        let place_to_sweep = fastrand::u32(..);
        self.call_for("take", name, claim.id)
            .millis(claim.ttl)
            .argument(place_to_sweep)
            .take(claim, Duration::MAX)
    }

    fn release<'a>(&'a self, name: &'a str, id: HoldId) -> Reply<'a, Option<Released>> {
        let call = self.call_for("release", name, id);
        call.argument(channel(name)).release()
    }

    fn watch(&self, name: &str, listener: Weak<dyn Listener>) -> Watch {
        self.0.subscribe(channel(name), listener)
    }

    fn renew<'a>(&'a self, name: &'a str, renewal: &'a Renewal) -> Reply<'a, Option<Grant>> {
        self.call_for("renew", name, renewal.id)
            .millis(renewal.ttl)
            .argument(renewal.count.unwrap_or(0))
            .renew(renewal)
    }

    fn pass<'a>(&'a self, name: &'a str, pass: Pass<'a>) -> Reply<'a, Option<Grant>> {
        self.call_for("pass", name, pass.from)
            .argument(self.0.field(pass.to.id))
            .millis(pass.to.ttl)
            .optional(pass.wake.then(|| channel(name)))
            .pass(pass)
    }

    fn force_unlock<'a>(&'a self, name: &'a str) -> Reply<'a, bool> {
        self.call("force", name).argument(channel(name)).force()
    }

    fn inspect<'a>(&'a self, name: &'a str) -> Reply<'a, Option<Duration>> {
        self.call("inspect", name).inspect()
    }
}
