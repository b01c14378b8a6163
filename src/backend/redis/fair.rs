//! The fair lock: the ordinary hash, and a queue in which each waiter has an entry and a channel.

use std::sync::{Arc, LazyLock, Weak};
use std::time::Duration;

use dashmap::DashSet;
use tokio::sync::oneshot;
use tokio::time::sleep;

use super::call::Call;
use super::session::{RECHECK, Session};
use crate::backend::{
    Abilities, Attempt, Claim, Grant, HoldId, Listener, Object, Pass, Queue, Released, Renewal,
    Reply, Watch,
};
use crate::resp::{Script, keys};

/// A third of the allowance in `lua/fair/queue.lua`.
const REFRESH: Duration = Duration::from_secs(20);

static SCRIPT: LazyLock<Script> = script![
    "lock/take",
    "lock/renew",
    "lock/pass",
    "lock/inspect",
    "fair/queue",
    "fair/take",
    "fair/wait",
    "fair/release",
    "fair/hold",
];

pub(super) fn queue(name: &str) -> String {
    keys::prefixed("redisson_lock_queue:", name)
}

#[derive(Clone)]
pub(super) struct FairLock {
    session: Arc<Session>,
    /// The places whose entries have yet to be asked for. A waiter's own request takes that over, or else
    /// follows it on the same thread's connection, so no entry is made after its waiter has gone.
    unlisted: Arc<DashSet<HoldId>>,
}

impl FairLock {
    pub fn new(session: Arc<Session>) -> Self {
        let unlisted = Arc::default();
        Self { session, unlisted }
    }

    fn call<'a>(&'a self, word: &'static str, name: &'a str) -> Call<'a> {
        Call::new(&self.session, (&SCRIPT, "a lock"), word, name)
            .key(queue(name))
            .key(keys::prefixed("redisson_lock_timeout:", name))
            .key(keys::prefixed("redisson_lock_unclaimed:", name))
            .argument(keys::channel(name))
    }

    fn with_claim<'a>(&self, call: Call<'a>, claim: &Claim) -> Call<'a> {
        if let Some(place) = &claim.place {
            self.unlisted.remove(place);
        }
        call.argument(self.session.field(claim.id))
            .millis(claim.ttl)
            .optional(claim.place.map(|place| self.waiter(place)))
            .millis(RECHECK)
    }

    fn waiter(&self, place: HoldId) -> String {
        format!("{}:-{place}", self.session.client_id)
    }

    /// If a request fails, the waiter's own attempt makes up for it.
    async fn keep_place(&self, name: &str, place: HoldId) {
        let waiter = &self.waiter(place);
        if self.unlisted.remove(&place).is_some() {
            let _ = self.call("join", name).argument(waiter).command().await;
        }
        loop {
            sleep(REFRESH).await;
            let refresh = self.call("refresh", name).argument(waiter).millis(REFRESH);
            let _ = refresh.command().await;
        }
    }
}

impl Object for FairLock {
    fn abilities(&self) -> Abilities {
        Abilities {
            hands_over: true,
            ..self.session.abilities(Queue::Listed)
        }
    }

    fn take<'a>(&'a self, name: &'a str, claim: &'a Claim) -> Reply<'a, Attempt> {
        self.with_claim(self.call("take", name), claim)
            .take(claim, Duration::MAX)
    }

    fn hand_over<'a>(&'a self, name: &'a str, pass: Pass<'a>) -> Reply<'a, Option<Attempt>> {
        let call = self
            .call("hand_over", name)
            .argument(self.session.field(pass.from));
        self.with_claim(call, pass.to).hand_over(pass.to)
    }

    fn release<'a>(&'a self, name: &'a str, id: HoldId) -> Reply<'a, Option<Released>> {
        self.unlisted.remove(&id);
        self.call("release", name)
            .argument(self.session.field(id))
            .argument(self.waiter(id))
            .release()
    }

    /// Each waiter has a channel of its own.
    fn watch(&self, _: &str, _: Weak<dyn Listener>) -> Watch {
        Box::new(())
    }

    fn renew<'a>(&'a self, name: &'a str, renewal: &'a Renewal) -> Reply<'a, Option<Grant>> {
        self.call("renew", name)
            .argument(self.session.field(renewal.id))
            .millis(renewal.ttl)
            .argument(renewal.count.unwrap_or(0))
            .renew(renewal)
    }

    fn pass<'a>(&'a self, name: &'a str, pass: Pass<'a>) -> Reply<'a, Option<Grant>> {
        self.call("pass", name)
            .argument(self.session.field(pass.from))
            .argument(self.session.field(pass.to.id))
            .millis(pass.to.ttl)
            .pass(pass)
    }

    fn force_unlock<'a>(&'a self, name: &'a str) -> Reply<'a, bool> {
        self.call("force", name).force()
    }

    fn inspect<'a>(&'a self, name: &'a str) -> Reply<'a, Option<Duration>> {
        self.call("inspect", name).inspect()
    }

    fn attend(
        &self,
        name: &str,
        place: HoldId,
        is_new: bool,
        listener: Weak<dyn Listener>,
    ) -> Option<Watch> {
        let (lock, name, waiter) = (self.clone(), name.to_owned(), self.waiter(place));
        let channel = format!("{}:{waiter}", keys::channel(&name));
        let (mut wanted, keep) = oneshot::channel::<()>();
        if is_new {
            self.unlisted.insert(place);
        }
        self.session.background.spawn(async move {
            tokio::select! {
                biased;
                () = wanted.closed() => {}
                () = lock.keep_place(&name, place) => {}
            }
        });
        Some(Box::new((keep, self.session.subscribe(channel, listener))))
    }
}
