//! The two sides of the read/write lock.

use std::sync::{Arc, LazyLock, Weak};
use std::time::Duration;

use super::call::Call;
use super::session::Session;
use crate::backend::{
    Abilities, Attempt, Claim, Grant, HoldId, Listener, Object, Pass, Queue, Released, Renewal,
    Reply, Watch,
};
use crate::failure::Failure;
use crate::resp::{RedisValue, Script, keys};

static SCRIPT: LazyLock<Script> = script![
    "lock/renew",
    "lock/pass",
    "shared/holders",
    "read_write/common",
    "read_write/holds",
    "read_write/read",
    "read_write/write",
    "read_write/sides",
    "read_write/sweep",
];

const WANTED: &str = "a read/write lock";

pub(super) struct ReadLock(pub Arc<Session>);
pub(super) struct WriteLock(pub Arc<Session>);

pub(super) fn channel(name: &str) -> String {
    keys::prefixed("redisson_rwlock:", name)
}

/// The arguments with which every operation begins.
fn first_arguments(name: &str) -> [String; 2] {
    [channel(name), keys::suffixed(name, "")]
}

fn call<'a>(session: &'a Session, word: &'static str, name: &'a str) -> Call<'a> {
    let [channel, prefix] = first_arguments(name);
    Call::new(session, (&SCRIPT, WANTED), word, name)
        .argument(channel)
        .argument(prefix)
}

fn writers_key(name: &str) -> String {
    keys::suffixed(name, "rwlock_writers")
}

fn readers_key(name: &str) -> String {
    keys::suffixed(name, "rwlock_readers")
}

/// The key of a read hold's first level.
fn hold_key(session: &Session, name: &str, id: HoldId) -> String {
    keys::suffixed(name, format_args!("{}:rwlock_timeout:1", session.field(id)))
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
            .key(writers_key(name))
            .key(readers_key(name))
            .key(hold_key(&self.0, name, claim.id))
            .argument(self.0.field(claim.id))
            .millis(claim.ttl)
            .optional(claim.under.map(|id| write_field(&self.0, id)))
            .millis(claim.waited)
            .millis(sleep.unwrap_or_default())
            .take(claim, Duration::MAX)
    }

    fn release<'a>(&'a self, name: &'a str, id: HoldId) -> Reply<'a, Option<Released>> {
        call(&self.0, "release_read", name)
            .key(hold_key(&self.0, name, id))
            .argument(self.0.field(id))
            .release()
    }

    fn watch(&self, name: &str, listener: Weak<dyn Listener>) -> Watch {
        self.0.subscribe(channel(name), listener)
    }

    fn renew<'a>(&'a self, name: &'a str, renewal: &'a Renewal) -> Reply<'a, Option<Grant>> {
        call(&self.0, "renew_read", name)
            .key(hold_key(&self.0, name, renewal.id))
            .argument(self.0.field(renewal.id))
            .millis(renewal.ttl)
            .argument(renewal.count.unwrap_or(0))
            .renew(renewal)
    }

    fn pass<'a>(&'a self, name: &'a str, pass: Pass<'a>) -> Reply<'a, Option<Grant>> {
        call(&self.0, "pass_read", name)
            .key(hold_key(&self.0, name, pass.from))
            .key(hold_key(&self.0, name, pass.to.id))
            .argument(self.0.field(pass.from))
            .argument(self.0.field(pass.to.id))
            .millis(pass.to.ttl)
            .pass(pass)
    }

    fn force_unlock<'a>(&'a self, name: &'a str) -> Reply<'a, bool> {
        call(&self.0, "force", name)
            .key(readers_key(name))
            .argument("read")
            .force()
    }

    fn inspect<'a>(&'a self, name: &'a str) -> Reply<'a, Option<Duration>> {
        call(&self.0, "inspect", name).argument("read").inspect()
    }
}

impl WriteLock {
    /// A waiting writer's entry is kept as a hold is: it lasts one watchdog timeout, and each attempt renews it.
    fn try_take<'a>(&'a self, name: &'a str, claim: &Claim, swept: bool) -> Reply<'a, Attempt> {
        call(&self.0, "take_write", name)
            .key(writers_key(name))
            .key(readers_key(name))
            .argument(write_field(&self.0, claim.id))
            .millis(claim.ttl)
            .optional(claim.place.map(|place| self.0.field(place)))
            .millis(self.0.timing.watchdog_timeout)
            .argument(u8::from(swept))
            .take(claim, self.0.timing.renewal_period())
    }

    /// Removes dead readers on a server that lets a script see only the keys that it declares.
    async fn sweep_readers(&self, name: &str, timeout: Duration) -> Result<(), Failure> {
        let (script, arguments) = ((&*SCRIPT, WANTED), first_arguments(name));
        let keys = (self.0).query(script, "hold_keys", (name, &[]), &arguments, timeout);
        let keys = Vec::from_iter(keys.await?.into_iter().filter_map(RedisValue::into_text));
        let sweep = (self.0).query(script, "sweep", (name, &keys), &arguments, timeout);
        sweep.await.map(drop)
    }
}

impl Object for WriteLock {
    fn abilities(&self) -> Abilities {
        self.0.abilities(Queue::Listed)
    }

    fn take<'a>(&'a self, name: &'a str, claim: &'a Claim) -> Reply<'a, Attempt> {
        let first = self.try_take(name, claim, false);
        Box::pin(async move {
            match first.await? {
                // The script cannot see whether the readers are alive.
                Attempt::Busy(Duration::ZERO) => {
                    Box::pin(self.sweep_readers(name, claim.timeout)).await?;
                    self.try_take(name, claim, true).await
                }
                attempt => Ok(attempt),
            }
        })
    }

    fn release<'a>(&'a self, name: &'a str, id: HoldId) -> Reply<'a, Option<Released>> {
        call(&self.0, "release_write", name)
            .key(writers_key(name))
            .key(readers_key(name))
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
            .pass(pass)
    }

    fn force_unlock<'a>(&'a self, name: &'a str) -> Reply<'a, bool> {
        call(&self.0, "force", name)
            .key(readers_key(name))
            .argument("write")
            .force()
    }

    fn inspect<'a>(&'a self, name: &'a str) -> Reply<'a, Option<Duration>> {
        call(&self.0, "inspect", name).argument("write").inspect()
    }
}
