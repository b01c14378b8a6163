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
use crate::resp::{GrantKey, Operation, Outcome, Replication, Script, keys, unreadable_reply};

static LOCK_SCRIPT: LazyLock<Script> = LazyLock::new(|| {
    Script::packed(&[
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
    ])
});

impl RedisBackend {
    /// Runs one operation of the script. `read` gets `Ok` with the value of one that was done, or `Err`
    /// with that of one that was refused, and until when a grant counts if the replicas lack it.
    fn run<'a, T>(
        &self,
        request: Request<'a>,
        arguments: impl FnOnce(&mut Operation) -> &mut Operation,
        read: impl FnOnce(Result<i64, i64>, Option<Instant>) -> T + Send + 'a,
    ) -> Reply<'a, T> {
        let Request {
            word,
            name,
            fenced,
            replication,
            grant_key,
            timeout,
        } = request;
        let mut operation =
            Operation::new(&LOCK_SCRIPT, name, replication, timeout).granting(grant_key);
        if fenced {
            operation.key(keys::token(name)).argument("fenced");
        }
        arguments(operation.joined([word]));
        Box::pin(self.session.redis.run(operation).map(
            move |outcome| match outcome?.with_limit() {
                (Outcome::Done(value), limit) => Ok(read(Ok(value), limit)),
                (Outcome::Refused(value), _) => Ok(read(Err(value), None)),
                (Outcome::Foreign(data), _) => Err(wrong_type(name, &data, "a lock")),
                _ => Err(unreadable_reply()),
            },
        ))
    }

    fn request<'a>(&self, word: &'static str, name: &'a str, fenced: bool) -> Request<'a> {
        let timeout = self.session.timing.response_timeout;
        Request {
            word,
            name,
            fenced,
            replication: Replication::Ignored,
            grant_key: None,
            timeout,
        }
    }

    pub(super) fn raise<'a>(&'a self, name: &'a str, id: HoldId, floor: u64) -> Reply<'a, bool> {
        self.run(
            Request {
                replication: Replication::Required,
                ..self.request("raise", name, true)
            },
            |operation| operation.field(self.session.field(id)).argument(floor),
            |reply, _| reply.is_ok(),
        )
    }

    /// Makes the grant for a request that leaves now, from its token. Tokens begin at 1, and 0 is none.
    fn grant(&self, ttl: Duration) -> impl FnOnce(i64) -> Grant + use<> {
        let sent = self.session.background.now();
        move |token| {
            Grant::expiring(
                sent,
                ttl,
                u64::try_from(token).ok().filter(|&token| token > 0),
            )
        }
    }
}

struct Request<'a> {
    word: &'static str,
    name: &'a str,
    fenced: bool,
    replication: Replication,
    grant_key: Option<GrantKey>,
    timeout: Duration,
}

impl Object for RedisBackend {
    fn abilities(&self) -> Abilities {
        Abilities {
            hands_over: true,
            fencing: Fencing::Shared,
            longest_ttl: self.session.quarantine,
            queue: Queue::Local,
        }
    }

    fn take<'a>(&'a self, name: &'a str, claim: &'a Claim) -> Reply<'a, Attempt> {
        let grant = self.grant(claim.ttl);
        self.run(
            Request {
                timeout: claim.timeout,
                replication: Replication::Required,
                grant_key: Some(GrantKey::Expiring(claim.ttl)),
                ..self.request("take", name, claim.fenced)
            },
            |operation| {
                operation
                    .field(self.session.field(claim.id))
                    .millis(claim.ttl)
            },
            move |reply, limit| match reply {
                Ok(token) => Attempt::Granted(grant(token).limited(limit)),
                Err(pttl) => Attempt::Busy(time_left(pttl)),
            },
        )
    }

    fn renew<'a>(&'a self, name: &'a str, renewal: &'a Renewal) -> Reply<'a, Option<Grant>> {
        let (grant, count) = (self.grant(renewal.ttl), renewal.count.unwrap_or(0));
        self.run(
            Request {
                timeout: renewal.timeout,
                replication: replication_of(renewal),
                ..self.request("renew", name, renewal.fenced)
            },
            |operation| {
                operation
                    .field(self.session.field(renewal.id))
                    .millis(renewal.ttl)
                    .argument(count)
            },
            |reply, limit| reply.ok().map(grant).map(|it| it.limited(limit)),
        )
    }

    fn release<'a>(&'a self, name: &'a str, id: HoldId) -> Reply<'a, Option<Released>> {
        self.run(
            Request {
                replication: Replication::Repeated,
                ..self.request("release", name, false)
            },
            |operation| {
                operation
                    .field(self.session.field(id))
                    .joined(keys::channel(name).pieces())
            },
            |reply, _| {
                let listeners = reply.ok()?.try_into().unwrap_or(0);
                Some(Released { listeners })
            },
        )
    }

    fn pass<'a>(&'a self, name: &'a str, pass: Pass<'a>) -> Reply<'a, Option<Grant>> {
        let Pass { from, to, wake, .. } = pass;
        let grant = self.grant(to.ttl);
        self.run(
            Request {
                timeout: to.timeout,
                replication: Replication::Required,
                grant_key: grant_key_of(pass),
                ..self.request("pass", name, to.fenced)
            },
            |operation| {
                operation
                    .field(self.session.field(from))
                    .field(self.session.field(to.id))
                    .millis(to.ttl);
                if wake {
                    operation.joined(keys::channel(name).pieces())
                } else {
                    operation.joined([""])
                }
            },
            |reply, limit| reply.ok().map(grant).map(|it| it.limited(limit)),
        )
    }

    fn force_unlock<'a>(&'a self, name: &'a str) -> Reply<'a, bool> {
        self.run(
            self.request("force", name, false),
            |operation| operation.joined(keys::channel(name).pieces()),
            |reply, _| reply.is_ok(),
        )
    }

    fn inspect<'a>(&'a self, name: &'a str) -> Reply<'a, Option<Duration>> {
        self.run(
            self.request("inspect", name, false),
            |operation| operation,
            |reply, _| reply.ok().map(time_left),
        )
    }

    fn watch(&self, name: &str, listener: Weak<dyn Listener>) -> Watch {
        self.session.subscribe(keys::channel(name), listener)
    }
}
