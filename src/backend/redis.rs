//! Locks on one Redis, stored as Redisson stores them.

use std::sync::{Arc, LazyLock, Weak};
use std::time::Duration;

use super::{Attempt, Backend, Claim, Grant, HoldId, Listener, Released, Renewal, Reply, Watch};
use crate::config::{RedisTarget, Timing};
use crate::failure::{Failure, FailureKind};
use crate::redis::{Operation, Outcome, Redis, Script, keys};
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
        include_str!("../../lua/lock/batch.lua"),
    ])
});

pub(crate) struct RedisBackend {
    redis: Redis,
    client_id: String,
    response_timeout: Duration,
    home: Home,
}

impl RedisBackend {
    /// Connects at the first request.
    pub fn new(target: RedisTarget, client_id: &str, timing: &Timing, home: Home) -> Self {
        Self {
            redis: Redis::new(target, client_id, &LOCK_SCRIPT, timing, home.clone()),
            client_id: client_id.to_owned(),
            response_timeout: timing.response_timeout,
            home,
        }
    }

    fn field(&self, id: HoldId) -> String {
        keys::owner_field(&self.client_id, id)
    }

    fn operation(&self, word: &'static str, name: &str, fenced: bool) -> Operation {
        let operation = Operation::new(name, self.response_timeout);
        if fenced {
            return operation.key(keys::token(name)).word("fenced").word(word);
        }
        operation.word(word)
    }

    /// `Ok` with the value of an operation that was done, `Err` with that of one that was refused.
    async fn run(&self, name: &str, operation: Operation) -> Result<Result<i64, i64>, Failure> {
        match self.redis.run(operation).await? {
            Outcome::Done(value) => Ok(Ok(value)),
            Outcome::Refused(value) => Ok(Err(value)),
            Outcome::Foreign(data) => Err(wrong_type(name, &data)),
        }
    }

    async fn grant(
        &self,
        name: &str,
        operation: Operation,
        ttl: Duration,
    ) -> Result<Result<Grant, i64>, Failure> {
        let sent = self.home.now();
        let reply = self.run(name, operation).await?;
        // Tokens begin at 1, and 0 stands for none.
        Ok(reply.map(|token| {
            Grant::expiring(
                sent,
                ttl,
                u64::try_from(token).ok().filter(|&token| token > 0),
            )
        }))
    }
}

fn wrong_type(name: &str, data: &str) -> Failure {
    let problem = match data {
        "counter" => format!(
            "its token key {:?} holds something other than a counter",
            keys::token(name)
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
    fn take<'a>(&'a self, name: &'a str, claim: &'a Claim) -> Reply<'a, Attempt> {
        Box::pin(async move {
            let operation = self
                .operation("take", name, claim.fenced)
                .text(self.field(claim.id))
                .millis(claim.ttl);
            let reply = self.grant(name, operation, claim.ttl).await?;
            Ok(reply.map_or_else(|pttl| Attempt::Busy(time_left(pttl)), Attempt::Granted))
        })
    }

    fn renew<'a>(&'a self, name: &'a str, renewal: &'a Renewal) -> Reply<'a, Option<Grant>> {
        Box::pin(async move {
            let operation = self
                .operation("renew", name, renewal.fenced)
                .text(self.field(renewal.id))
                .millis(renewal.ttl)
                .text(renewal.count.unwrap_or(0).to_string())
                .within(renewal.timeout);
            Ok(self.grant(name, operation, renewal.ttl).await?.ok())
        })
    }

    fn release<'a>(&'a self, name: &'a str, id: HoldId) -> Reply<'a, Option<Released>> {
        Box::pin(async move {
            let operation = self
                .operation("release", name, false)
                .text(self.field(id))
                .text(keys::channel(name));
            let listeners = self.run(name, operation).await?.ok();
            Ok(listeners.map(|count| Released {
                listeners: count.try_into().unwrap_or(0),
            }))
        })
    }

    fn pass<'a>(&'a self, name: &'a str, from: HoldId, to: &'a Claim) -> Reply<'a, Option<Grant>> {
        Box::pin(async move {
            let operation = self
                .operation("pass", name, to.fenced)
                .text(self.field(from))
                .text(self.field(to.id))
                .millis(to.ttl)
                .text(keys::channel(name));
            Ok(self.grant(name, operation, to.ttl).await?.ok())
        })
    }

    fn force_unlock<'a>(&'a self, name: &'a str) -> Reply<'a, bool> {
        Box::pin(async move {
            let operation = self
                .operation("force", name, false)
                .text(keys::channel(name));
            Ok(self.run(name, operation).await?.is_ok())
        })
    }

    fn inspect<'a>(&'a self, name: &'a str) -> Reply<'a, Option<Duration>> {
        Box::pin(async move {
            let operation = self.operation("inspect", name, false);
            Ok(self.run(name, operation).await?.ok().map(time_left))
        })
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
        Box::new(self.redis.subscribe(keys::channel(name), Arc::new(bell)))
    }

    fn close(&self) {
        self.redis.close();
    }
}
