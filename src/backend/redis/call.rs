//! One operation of a script that ends with `lua/shared/batch.lua`.

use std::fmt::Display;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::Instant;

use super::session::{Session, grant_key_of, replication_of, wrong_type};
use crate::backend::{Attempt, Claim, Grant, HoldId, Pass, Released, Renewal, Reply, time_left};
use crate::failure::Failure;
use crate::resp::{
    GrantKey, Operation, Outcome, RedisValue, Replication, Script, keys, unreadable_reply,
};

/// How often a new request is sent with the server's own time, if the client's estimate of that was wrong.
const CLOCK_READINGS: usize = 3;

pub(super) struct Call<'a> {
    session: &'a Session,
    script: &'static Script,
    /// What the main key should hold, for errors.
    wanted: &'static str,
    word: &'static str,
    name: &'a str,
    companions: Vec<String>,
    arguments: Vec<String>,
    grant_key: Option<GrantKey>,
    /// Of a change that is made once.
    request: Option<HoldId>,
    /// For how long such a change may be repeated.
    request_life: Duration,
}

impl<'a> Call<'a> {
    pub fn new(
        session: &'a Session,
        (script, wanted): (&'static Script, &'static str),
        word: &'static str,
        name: &'a str,
    ) -> Self {
        Self {
            session,
            script,
            wanted,
            word,
            name,
            companions: Vec::new(),
            arguments: Vec::new(),
            grant_key: None,
            request: None,
            request_life: session.timing.request_life(),
        }
    }

    pub fn key(mut self, key: String) -> Self {
        self.companions.push(key);
        self
    }

    pub fn argument(mut self, argument: impl Display) -> Self {
        self.arguments.push(argument.to_string());
        self
    }

    /// An empty argument stands for none.
    pub fn optional(self, argument: Option<impl Display>) -> Self {
        self.argument(argument.map(|it| it.to_string()).unwrap_or_default())
    }

    pub fn millis(self, time: Duration) -> Self {
        self.argument(time.as_millis())
    }

    /// For an operation that grants on the basis of a count, which the server must not have evicted.
    pub fn trusting_a_count(mut self) -> Self {
        self.grant_key = Some(GrantKey::Permanent);
        self
    }

    /// For an operation that `lua/shared/requests.lua` keeps from being done twice.
    pub fn once(mut self, request: HoldId) -> Self {
        self.request = Some(request);
        self
    }

    /// For an object whose changes are [retried for long](crate::config::Timing::release_patience).
    pub fn long_lived(mut self) -> Self {
        self.request_life = self.session.timing.release_life();
        self
    }

    /// A change that is made once needs the replicas: no expiry or renewal repairs it, if a failover loses it.
    fn unless_permanent(&self, replication: Replication) -> Replication {
        self.request.map_or(replication, |_| Replication::Permanent)
    }

    fn operation(&self, replication: Replication, timeout: Duration) -> Operation {
        let operation = Operation::new(self.script, self.name, replication, timeout);
        framed(
            operation.granting(self.grant_key),
            self.word,
            &self.companions,
            &self.arguments,
        )
    }

    /// Adds the client's records as the last key, and the request's terms as the first argument.
    async fn run_once(
        mut self,
        id: HoldId,
        replication: Replication,
        timeout: Duration,
    ) -> Result<Outcome, Failure> {
        let Session {
            requests,
            redis,
            client_id,
            ..
        } = self.session;
        let start = keys::prefixed("redisson_request:", self.name);
        self.companions.push(format!("{start}:{client_id}"));
        self.arguments.insert(0, String::new());
        for _ in 0..CLOCK_READINGS {
            let request = requests.next_try(id, self.request_life);
            self.arguments[0] = request.to_string();
            match redis.run(self.operation(replication, timeout)).await {
                Ok(Outcome::Clock(_)) if request.is_repeat => {
                    let cause = "its deadline passed before the server confirmed it";
                    return Err(Failure::transient(cause).with_unknown_outcome());
                }
                Ok(Outcome::Clock(time)) => requests.set_clock(time),
                outcome => {
                    let changed_nothing = match &outcome {
                        Ok(reply) => matches!(reply, Outcome::Refused(_) | Outcome::Foreign(_)),
                        Err(failure) => !failure.maybe_applied,
                    };
                    if changed_nothing && !request.is_repeat {
                        requests.forget(id);
                    }
                    return outcome;
                }
            }
            requests.forget(id);
        }
        Err(Failure::transient(
            "it arrives too late, or the server's clock keeps jumping",
        ))
    }

    /// `read` gets `Ok` with the values of an operation that was done, or `Err` with that of a refusal, and until
    /// when a grant counts if the replicas lack it.
    fn send<T>(
        self,
        replication: Replication,
        timeout: Duration,
        read: impl FnOnce(Result<&[i64], i64>, Option<Instant>) -> T + Send + 'a,
    ) -> Reply<'a, T> {
        let (name, wanted) = (self.name, self.wanted);
        let outcome = match self.request {
            None => (self.session.redis.run(self.operation(replication, timeout))).left_future(),
            Some(id) => Box::pin(self.run_once(id, replication, timeout)).right_future(),
        };
        Box::pin(outcome.map(move |outcome| match outcome?.with_limit() {
            (Outcome::Done(value), limit) => Ok(read(Ok(&[value]), limit)),
            (Outcome::List(values), limit) if !values.is_empty() => Ok(read(Ok(&values), limit)),
            (Outcome::Refused(value), _) => Ok(read(Err(value), None)),
            (Outcome::Foreign(what), _) => Err(rejection(name, &what, wanted)),
            _ => Err(unreadable_reply()),
        }))
    }

    /// Makes the grant for a request that leaves now, from its reply. That is 0, or else the TTL of a
    /// read hold, which lasts one watchdog timeout for certain: a Java reader cuts the hash's TTL to that.
    fn grant(&self, ttl: Duration) -> impl FnOnce(&[i64]) -> Grant + use<> {
        let (sent, timing) = (self.session.background.now(), self.session.timing);
        move |reply| match reply {
            // The TTL that it found may be one that no replica has.
            _ if ttl.is_zero() => Grant::expiring(sent, ttl, None),
            [0, ..] | [] => Grant::expiring(sent, ttl, None),
            [left, ..] if time_left(*left) > timing.watchdog_timeout => Grant {
                confirm_at: Some(sent + timing.renewal_period()),
                ..Grant::expiring(sent, timing.watchdog_timeout, None)
            },
            [left, ..] => Grant::expiring(sent, time_left(*left), None),
        }
    }

    /// A waiter that is refused sleeps for `longest_sleep` at most.
    pub fn take(self, claim: &Claim, longest_sleep: Duration) -> Reply<'a, Attempt> {
        self.take_with(claim, longest_sleep, |reply| reply[0])
    }

    /// For an operation whose reply says more. `read` makes of it what [`grant`](Self::grant) expects.
    pub fn take_with(
        mut self,
        claim: &Claim,
        longest_sleep: Duration,
        read: impl FnOnce(&[i64]) -> i64 + Send + 'a,
    ) -> Reply<'a, Attempt> {
        self.grant_key.get_or_insert(GrantKey::Expiring(claim.ttl));
        let grant = self.grant(claim.ttl);
        let replication = self.unless_permanent(Replication::Required);
        self.send(
            replication,
            claim.timeout,
            move |reply, limit| match reply {
                Ok(reply) => Attempt::Granted(grant(&[read(reply)]).limited(limit)),
                Err(left) => Attempt::Busy(time_left(left).min(longest_sleep)),
            },
        )
    }

    /// For an operation that releases and then takes. If it only releases, it lists 0 and the time to sleep.
    pub fn hand_over(mut self, claim: &Claim) -> Reply<'a, Option<Attempt>> {
        self.grant_key = Some(GrantKey::Expiring(claim.ttl));
        let grant = self.grant(claim.ttl);
        self.send(Replication::Required, claim.timeout, |reply, limit| {
            Some(match reply.ok()? {
                [_, sleep] => Attempt::Busy(time_left(*sleep)),
                reply => Attempt::Granted(grant(reply).limited(limit)),
            })
        })
    }

    pub fn renew(self, renewal: &Renewal) -> Reply<'a, Option<Grant>> {
        self.extend(replication_of(renewal), renewal.ttl, renewal.timeout)
    }

    pub fn pass(mut self, pass: Pass<'_>) -> Reply<'a, Option<Grant>> {
        self.grant_key = grant_key_of(pass);
        self.extend(Replication::Required, pass.to.ttl, pass.to.timeout)
    }

    /// For an operation that is refused if its hold is gone.
    fn extend(
        self,
        replication: Replication,
        ttl: Duration,
        timeout: Duration,
    ) -> Reply<'a, Option<Grant>> {
        let grant = self.grant(ttl);
        self.send(replication, timeout, |reply, limit| {
            Some(grant(reply.ok()?).limited(limit))
        })
    }

    pub fn release(self) -> Reply<'a, Option<Released>> {
        let timeout = self.session.timing.response_timeout;
        let replication = self.unless_permanent(Replication::Repeated);
        self.send(replication, timeout, |reply, _| {
            let listeners = (*reply.ok()?.first()?).try_into().unwrap_or(0);
            Some(Released { listeners })
        })
    }

    pub fn force(self) -> Reply<'a, bool> {
        self.ask(|values| !values.is_empty())
    }

    pub fn inspect(self) -> Reply<'a, Option<Duration>> {
        self.ask(|values| values.first().copied().map(time_left))
    }

    pub fn command(self) -> Reply<'a, Vec<i64>> {
        self.ask(<[i64]>::to_vec)
    }

    /// A refusal has no values.
    fn ask<T: 'a>(self, read: fn(&[i64]) -> T) -> Reply<'a, T> {
        let timeout = self.session.timing.response_timeout;
        let replication = self.unless_permanent(Replication::Ignored);
        self.send(replication, timeout, move |reply, _| {
            read(reply.unwrap_or_default())
        })
    }
}

impl Session {
    /// Runs an operation that concerns no hold, and so waits for no replica. Returns the replies that it lists.
    pub async fn query(
        &self,
        (script, wanted): (&'static Script, &str),
        word: &str,
        (name, companions): (&str, &[String]),
        arguments: &[impl AsRef<[u8]>],
        timeout: Duration,
    ) -> Result<Vec<RedisValue>, Failure> {
        let operation = Operation::new(script, name, Replication::Ignored, timeout);
        let operation = framed(operation, word, companions, arguments);
        match self.redis.run(operation).await? {
            Outcome::Data(replies) => Ok(replies),
            Outcome::Foreign(what) => Err(rejection(name, &what, wanted)),
            _ => Err(unreadable_reply()),
        }
    }
}

/// Completes an operation that has its main key, in the form that the script's loop reads.
fn framed(
    mut operation: Operation,
    word: &str,
    companions: &[String],
    arguments: &[impl AsRef<[u8]>],
) -> Operation {
    for key in companions {
        operation.key(key);
    }
    operation
        .argument(word)
        .argument(companions.len() + 1)
        .argument(arguments.len());
    for argument in arguments {
        operation.bytes(argument.as_ref());
    }
    operation
}

fn rejection(name: &str, what: &str, wanted: &str) -> Failure {
    match what {
        "no rate" => Failure::no_rate(),
        "above the rate" => Failure::above_the_rate(),
        "unknown grants" => Failure::unknown_grants(),
        data => wrong_type(name, data, wanted),
    }
}
