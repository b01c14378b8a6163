//! Locks on Redis, stored as Redisson stores them.

use std::fmt::Display;
use std::sync::{Arc, LazyLock, Weak};
use std::time::Duration;

use futures_util::FutureExt;

use super::{
    Abilities, Attempt, Backend, Claim, Fencing, Grant, HoldId, Listener, Pass, Released, Renewal,
    Reply, Watch,
};
use crate::config::{RedisTarget, Timing};
use crate::failure::{Failure, FailureKind};
use crate::redis::{Operation, Outcome, Redis, Replication, Script, keys};
use crate::runtime::Home;

static LOCK_SCRIPT: LazyLock<Script> = LazyLock::new(|| {
    Script::new(&[
        include_str!("../../lua/lock/common.lua"),
        include_str!("../../lua/lock/take.lua"),
        include_str!("../../lua/lock/renew.lua"),
        include_str!("../../lua/lock/release.lua"),
        include_str!("../../lua/lock/pass.lua"),
        include_str!("../../lua/lock/inspect.lua"),
        include_str!("../../lua/lock/force.lua"),
        include_str!("../../lua/lock/raise.lua"),
        include_str!("../../lua/lock/batch.lua"),
    ])
});

pub(crate) struct RedisBackend {
    redis: Redis,
    client_id: String,
    response_timeout: Duration,
    quarantine: Option<Duration>,
    home: Home,
}

impl RedisBackend {
    /// Connects at the first request.
    pub fn new(target: RedisTarget, client_id: &str, timing: &Timing, home: Home) -> Self {
        Self {
            quarantine: target.settings.quarantine,
            redis: Redis::new(target, client_id, timing, home.clone()),
            client_id: client_id.to_owned(),
            response_timeout: timing.response_timeout,
            home,
        }
    }

    fn field(&self, id: HoldId) -> impl Display {
        keys::owner_field(&self.client_id, id)
    }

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
        arguments(operation.argument(word));
        Box::pin(
            self.redis
                .run(operation)
                .map(move |outcome| match outcome? {
                    Outcome::Done(value) => Ok(read(Ok(value))),
                    Outcome::Refused(value) => Ok(read(Err(value))),
                    Outcome::Foreign(data) => Err(wrong_type(name, &data)),
                }),
        )
    }

    fn request<'a>(&self, word: &'static str, name: &'a str, fenced: bool) -> Request<'a> {
        let timeout = self.response_timeout;
        Request {
            word,
            name,
            fenced,
            replication: Replication::Ignored,
            timeout,
        }
    }

    /// Makes the grant for a request that leaves now, from its token. Tokens begin at 1, and 0 is none.
    fn grant(&self, ttl: Duration) -> impl FnOnce(i64) -> Grant + use<> {
        let sent = self.home.now();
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

fn wrong_type(name: &str, data: &str) -> Failure {
    let problem = match data {
        "counter" => format!(
            "its token key {:?} holds something other than a counter",
            keys::token(name).to_string()
        ),
        "string" => {
            "its key holds a string, such as a `SET NX` lock leaves, and not a lock's hash".into()
        }
        "hash" => "its key holds a hash of other data, not a lock".into(),
        other => format!(
            "its key holds a {}, not a lock's hash",
            other.escape_debug()
        ),
    };
    Failure::new(FailureKind::WrongType, problem)
}

/// A negative PTTL means that the key never expires.
fn time_left(pttl: i64) -> Duration {
    u64::try_from(pttl).map_or(Duration::MAX, Duration::from_millis)
}

impl Backend for RedisBackend {
    fn abilities(&self) -> Abilities {
        Abilities {
            hands_over: true,
            fencing: Fencing::Shared,
            longest_ttl: self.quarantine,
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
            |operation| operation.argument(self.field(claim.id)).millis(claim.ttl),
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
                replication: match renewal {
                    // A token that the next primary lacks would be drawn again.
                    Renewal { fenced: true, .. } => Replication::Required,
                    _ if renewal.ttl.is_zero() => Replication::Ignored,
                    _ => Replication::Wanted,
                },
                ..self.request("renew", name, renewal.fenced)
            },
            |operation| {
                operation
                    .argument(self.field(renewal.id))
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
                    .argument(self.field(id))
                    .argument(keys::channel(name))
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
                    .argument(self.field(from))
                    .argument(self.field(to.id))
                    .millis(to.ttl);
                if wake {
                    operation.argument(keys::channel(name))
                } else {
                    operation.argument("")
                }
            },
            |reply| reply.ok().map(grant),
        )
    }

    fn force_unlock<'a>(&'a self, name: &'a str) -> Reply<'a, bool> {
        self.run(
            self.request("force", name, false),
            |operation| operation.argument(keys::channel(name)),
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

    fn ping(&self) -> Reply<'_, ()> {
        Box::pin(self.redis.ping())
    }

    fn watch(&self, name: &str, listener: Weak<dyn Listener>) -> Watch {
        let bell = move || {
            if let Some(listener) = listener.upgrade() {
                listener.ring();
            }
        };
        Box::new(
            self.redis
                .subscribe(keys::channel(name).to_string(), Arc::new(bell)),
        )
    }

    fn raise_token<'a>(&'a self, name: &'a str, id: HoldId, floor: u64) -> Reply<'a, bool> {
        self.run(
            Request {
                replication: Replication::Required,
                ..self.request("raise", name, true)
            },
            |operation| operation.argument(self.field(id)).argument(floor),
            |reply| reply.is_ok(),
        )
    }

    fn identity(&self) -> Reply<'_, Option<String>> {
        Box::pin(self.redis.run_id())
    }

    fn close(&self) {
        self.redis.close();
    }
}
