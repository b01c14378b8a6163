//! The two sides of the read/write lock.

use std::sync::{Arc, LazyLock, Weak};
use std::time::Duration;

use super::call::Call;
use super::session::Session;
use crate::backend::{
    Abilities, Attempt, Claim, Grant, HoldId, Listener, Object, Pass, Queue, Released, Renewal,
    Reply, Watch,
};
use crate::redis::{Script, keys};

static SCRIPT: LazyLock<Script> = script![
    "lock/renew",
    "lock/pass",
    "shared/holders",
    "read_write/common",
    "read_write/read",
    "read_write/write",
    "read_write/sides",
];

pub(super) struct ReadLock(pub Arc<Session>);
pub(super) struct WriteLock(pub Arc<Session>);

pub(super) fn channel(name: &str) -> String {
    keys::prefixed("redisson_rwlock:", name)
}

fn call<'a>(session: &'a Session, word: &'static str, name: &'a str) -> Call<'a> {
    Call::new(session, (&SCRIPT, "a read/write lock"), word, name)
        .key(keys::suffixed(name, "rwlock_writers"))
        .key(keys::suffixed(name, "rwlock_readers"))
        .argument(channel(name))
        .argument(keys::suffixed(name, ""))
}

fn write_field(session: &Session, id: HoldId) -> String {
    format!("{}:write", session.field(id))
}

impl Object for ReadLock {
    fn abilities(&self) -> Abilities {
        self.0.abilities(Queue::Local)
    }

    fn take<'a>(&'a self, name: &'a str, claim: &'a Claim) -> Reply<'a, Attempt> {
        let sleep = claim.place.map(|_| self.0.timing.longest_sleep());
        call(&self.0, "take_read", name)
            .argument(self.0.field(claim.id))
            .millis(claim.ttl)
            .optional(claim.under.map(|id| write_field(&self.0, id)))
            .millis(claim.waited)
            .millis(sleep.unwrap_or_default())
            .take(claim, Duration::MAX)
    }

    fn release<'a>(&'a self, name: &'a str, id: HoldId) -> Reply<'a, Option<Released>> {
        let call = call(&self.0, "release_read", name);
        call.argument(self.0.field(id)).release()
    }

    fn watch(&self, name: &str, listener: Weak<dyn Listener>) -> Watch {
        self.0.subscribe(channel(name), listener)
    }

    fn renew<'a>(&'a self, name: &'a str, renewal: &'a Renewal) -> Reply<'a, Option<Grant>> {
        call(&self.0, "renew_read", name)
            .argument(self.0.field(renewal.id))
            .millis(renewal.ttl)
            .argument(renewal.count.unwrap_or(0))
            .renew(renewal)
    }

    fn pass<'a>(&'a self, name: &'a str, pass: Pass<'a>) -> Reply<'a, Option<Grant>> {
        call(&self.0, "pass_read", name)
            .argument(self.0.field(pass.from))
            .argument(self.0.field(pass.to.id))
            .millis(pass.to.ttl)
            .pass(pass.to)
    }

    fn force_unlock<'a>(&'a self, name: &'a str) -> Reply<'a, bool> {
        call(&self.0, "force", name).argument("read").force()
    }

    fn inspect<'a>(&'a self, name: &'a str) -> Reply<'a, Option<Duration>> {
        call(&self.0, "inspect", name).argument("read").inspect()
    }
}

impl Object for WriteLock {
    fn abilities(&self) -> Abilities {
        self.0.abilities(Queue::Listed)
    }

    /// A waiting writer's entry is kept as a hold is: it lasts one watchdog timeout, and each attempt renews it.
    fn take<'a>(&'a self, name: &'a str, claim: &'a Claim) -> Reply<'a, Attempt> {
        call(&self.0, "take_write", name)
            .argument(write_field(&self.0, claim.id))
            .millis(claim.ttl)
            .optional(claim.place.map(|place| self.0.field(place)))
            .millis(self.0.timing.watchdog_timeout)
            .take(claim, self.0.timing.renewal_period())
    }

    fn release<'a>(&'a self, name: &'a str, id: HoldId) -> Reply<'a, Option<Released>> {
        call(&self.0, "release_write", name)
            .argument(write_field(&self.0, id))
            .argument(self.0.field(id))
            .release()
    }

    fn watch(&self, name: &str, listener: Weak<dyn Listener>) -> Watch {
        self.0.subscribe(channel(name), listener)
    }

    fn renew<'a>(&'a self, name: &'a str, renewal: &'a Renewal) -> Reply<'a, Option<Grant>> {
        call(&self.0, "renew_write", name)
            .argument(write_field(&self.0, renewal.id))
            .millis(renewal.ttl)
            .argument(renewal.count.unwrap_or(0))
            .renew(renewal)
    }

    fn pass<'a>(&'a self, name: &'a str, pass: Pass<'a>) -> Reply<'a, Option<Grant>> {
        call(&self.0, "pass_write", name)
            .argument(write_field(&self.0, pass.from))
            .argument(write_field(&self.0, pass.to.id))
            .millis(pass.to.ttl)
            .pass(pass.to)
    }

    fn force_unlock<'a>(&'a self, name: &'a str) -> Reply<'a, bool> {
        call(&self.0, "force", name).argument("write").force()
    }

    fn inspect<'a>(&'a self, name: &'a str) -> Reply<'a, Option<Duration>> {
        call(&self.0, "inspect", name).argument("write").inspect()
    }
}
