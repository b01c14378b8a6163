//! The ordinary lock, whose script is tuned apart from the others.

use std::sync::{LazyLock, Weak};
use std::time::Duration;

use futures_util::FutureExt;

use super::RedisBackend;
use super::session::{replication_of, wrong_type};
use crate::backend::{
    Abilities, Attempt, Claim, Fencing, Grant, HoldId, Listener, Object, Pass, Queue, Released,
    Renewal, Reply, Watch, time_left,
};
use crate::redis::{Operation, Outcome, Replication, Script, keys, unreadable_reply};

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
    /// with that of one that was refused.
    fn run<'a, T>(
        &self,
        request: Request<'a>,
        arguments: impl FnOnce(&mut Operation) -> &mut Operation,
        read: impl FnOnce(Result<i64, i64>) -> T + Send + 'a,
    ) -> Reply<'a, T> {
        let Request {
            word,
            name,
            fenced,
            replication,
            timeout,
        } = request;
        let mut operation = Operation::new(&LOCK_SCRIPT, name, replication, timeout);
        if fenced {
            operation.key(keys::token(name)).argument("fenced");
        }
        arguments(operation.joined([word]));
        Box::pin(
            self.session
                .redis
                .run(operation)
                .map(move |outcome| match outcome? {
                    Outcome::Done(value) => Ok(read(Ok(value))),
                    Outcome::Refused(value) => Ok(read(Err(value))),
                    Outcome::Foreign(data) => Err(wrong_type(name, &data, "a lock")),
                    Outcome::List(_) | Outcome::Data(..) => Err(unreadable_reply()),
                }),
        )
    }

    fn request<'a>(&self, word: &'static str, name: &'a str, fenced: bool) -> Request<'a> {
        let timeout = self.session.timing.response_timeout;
        Request {
            word,
            name,
            fenced,
            replication: Replication::Ignored,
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
            |reply| reply.is_ok(),
        )
    }

    /// Makes the grant for a request that leaves now, from its token. Tokens begin at 1, and 0 is none.
    fn grant(&self, ttl: Duration) -> impl FnOnce(i64) -> Grant + use<> {
        let sent = self.session.home.now();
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
                ..self.request("take", name, claim.fenced)
            },
            |operation| {
                operation
                    .field(self.session.field(claim.id))
                    .millis(claim.ttl)
            },
            |reply| match reply {
                Ok(token) => Attempt::Granted(grant(token)),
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
            |reply| reply.ok().map(grant),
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
            |reply| {
                let listeners = reply.ok()?.try_into().unwrap_or(0);
                Some(Released { listeners })
            },
        )
    }

    fn pass<'a>(&'a self, name: &'a str, pass: Pass<'a>) -> Reply<'a, Option<Grant>> {
        let Pass { from, to, wake } = pass;
        let grant = self.grant(to.ttl);
        self.run(
            Request {
                timeout: to.timeout,
                replication: Replication::Required,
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
            |reply| reply.ok().map(grant),
        )
    }

    fn force_unlock<'a>(&'a self, name: &'a str) -> Reply<'a, bool> {
        self.run(
            self.request("force", name, false),
            |operation| operation.joined(keys::channel(name).pieces()),
            |reply| reply.is_ok(),
        )
    }

    fn inspect<'a>(&'a self, name: &'a str) -> Reply<'a, Option<Duration>> {
        self.run(
            self.request("inspect", name, false),
            |operation| operation,
            |reply| reply.ok().map(time_left),
        )
    }

    fn watch(&self, name: &str, listener: Weak<dyn Listener>) -> Watch {
        self.session.subscribe(keys::channel(name), listener)
    }
}
