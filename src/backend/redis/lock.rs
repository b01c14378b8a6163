//! The ordinary lock, whose script is tuned apart from the others.

use std::sync::{LazyLock, Weak};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::Instant;

use super::RedisBackend;
use super::session::{grant_key_of, replication_of, wrong_type};
use crate::backend::{
    Abilities, Attempt, Claim, Fencing, Grant, HoldId, Listener, Object, Pass, Queue, Released,
    Renewal, Reply, Watch, time_left,
};
use crate::resp::{
    GrantKey, Operation, Outcome, Protocol, Replication, Script, keys, unreadable_reply,
};

static LOCK_SCRIPT: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        Protocol::Packed,
        &[
            include_str!("../../../lua/lock/quick.lua"),
            include_str!("../../../lua/lock/common.lua"),
            include_str!("../../../lua/lock/take.lua"),
            include_str!("../../../lua/lock/renew.lua"),
            include_str!("../../../lua/lock/release.lua"),
            include_str!("../../../lua/lock/pass.lua"),
            include_str!("../../../lua/lock/inspect.lua"),
            include_str!("../../../lua/lock/force.lua"),
            include_str!("../../../lua/lock/raise.lua"),
            include_str!("../../../lua/lock/batch.lua"),
        ],
    )
});

/// The start of an operation, to which the caller adds its own arguments.
fn operation(
    word: &str,
    name: &str,
    fenced: bool,
    replication: Replication,
    timeout: Duration,
) -> Operation {
    let mut operation = Operation::new(&LOCK_SCRIPT, name, replication, timeout);
    if fenced {
        operation.key(keys::token(name)).argument("fenced");
    }
    operation.joined([word]);
    operation
}

impl RedisBackend {
    /// `read` gets `Ok` with the value of an operation that was done, or `Err` with that of one that was
    /// refused, and until when a grant counts if the replicas lack it.
    fn run<'a, T>(
        &self,
        name: &'a str,
        operation: Operation,
        read: impl FnOnce(Result<i64, i64>, Option<Instant>) -> T + Send + 'a,
    ) -> Reply<'a, T> {
        let outcome = self.session.redis.run(operation);
        Box::pin(outcome.map(move |outcome| match outcome?.with_limit() {
            (Outcome::Done(value), limit) => Ok(read(Ok(value), limit)),
            (Outcome::Refused(value), _) => Ok(read(Err(value), None)),
            (Outcome::Foreign(data), _) => Err(wrong_type(name, &data, "a lock")),
            _ => Err(unreadable_reply()),
        }))
    }

    pub(super) fn raise<'a>(&'a self, name: &'a str, id: HoldId, floor: u64) -> Reply<'a, bool> {
        let timeout = self.session.timing.response_timeout;
        let mut raise = operation("raise", name, true, Replication::Required, timeout);
        raise.field(self.session.field(id)).argument(floor);
        self.run(name, raise, |reply, _| reply.is_ok())
    }

    /// Makes the grant for a request that leaves now, from its token. Tokens begin at 1, and 0 is none.
    fn grant(&self, ttl: Duration) -> impl FnOnce(i64) -> Grant + use<> {
        let sent = self.session.background.now();
        move |token| Grant::expiring(sent, ttl, u64::try_from(token).ok().filter(|&it| it > 0))
    }
}

impl Object for RedisBackend {
    fn abilities(&self) -> Abilities {
        Abilities {
            hands_over: true,
            keeps_order: true,
            fencing: Fencing::Shared,
            longest_ttl: self.session.quarantine,
            queue: Queue::Local,
        }
    }

    fn take<'a>(&'a self, name: &'a str, claim: &'a Claim) -> Reply<'a, Attempt> {
        let (grant, replication) = (self.grant(claim.ttl), Replication::Required);
        let mut take = operation("take", name, claim.fenced, replication, claim.timeout)
            .granting(Some(GrantKey::Expiring(claim.ttl)));
        take.field(self.session.field(claim.id)).millis(claim.ttl);
        self.run(name, take, move |reply, limit| match reply {
            Ok(token) => Attempt::Granted(grant(token).limited(limit)),
            Err(pttl) => Attempt::Busy(time_left(pttl)),
        })
    }

    fn renew<'a>(&'a self, name: &'a str, renewal: &'a Renewal) -> Reply<'a, Option<Grant>> {
        let (grant, replication) = (self.grant(renewal.ttl), replication_of(renewal));
        let mut renew = operation("renew", name, renewal.fenced, replication, renewal.timeout);
        renew
            .field(self.session.field(renewal.id))
            .millis(renewal.ttl)
            .argument(renewal.count.unwrap_or(0));
        self.run(name, renew, |reply, limit| {
            Some(grant(reply.ok()?).limited(limit))
        })
    }

    fn release<'a>(&'a self, name: &'a str, id: HoldId) -> Reply<'a, Option<Released>> {
        let timeout = self.session.timing.response_timeout;
        let mut release = operation("release", name, false, Replication::Repeated, timeout);
        release.field(self.session.field(id));
        release.joined(keys::channel(name).pieces());
        self.run(name, release, |reply, _| {
            let listeners = reply.ok()?.try_into().unwrap_or(0);
            Some(Released { listeners })
        })
    }

    fn pass<'a>(&'a self, name: &'a str, pass: Pass<'a>) -> Reply<'a, Option<Grant>> {
        let Pass { from, to, wake, .. } = pass;
        let grant = self.grant(to.ttl);
        let channel = wake.then(|| keys::channel(name).pieces());
        let mut hand_over = operation("pass", name, to.fenced, Replication::Required, to.timeout)
            .granting(grant_key_of(pass));
        hand_over
            .field(self.session.field(from))
            .field(self.session.field(to.id))
            .millis(to.ttl)
            .joined(channel.unwrap_or_default());
        self.run(name, hand_over, |reply, limit| {
            Some(grant(reply.ok()?).limited(limit))
        })
    }

    fn force_unlock<'a>(&'a self, name: &'a str) -> Reply<'a, bool> {
        let timeout = self.session.timing.response_timeout;
        let mut force = operation("force", name, false, Replication::Ignored, timeout);
        force.joined(keys::channel(name).pieces());
        self.run(name, force, |reply, _| reply.is_ok())
    }

    fn inspect<'a>(&'a self, name: &'a str) -> Reply<'a, Option<Duration>> {
        let timeout = self.session.timing.response_timeout;
        let inspect = operation("inspect", name, false, Replication::Ignored, timeout);
        self.run(name, inspect, |reply, _| reply.ok().map(time_left))
    }

    fn watch(&self, name: &str, listener: Weak<dyn Listener>) -> Watch {
        self.session.subscribe(keys::channel(name), listener)
    }
}
