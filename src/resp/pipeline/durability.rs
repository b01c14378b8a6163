//! Deciding how far a write counts, on a primary that could lose it to eviction or in a failover.

use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;
use tokio::time::Instant;

use super::Pipeline;
use super::acknowledge::Acknowledged;
use super::batch::OutcomeSender;
use crate::failure::{Failure, FailureKind};
use crate::resp::connection::Connection;
use crate::resp::script::Outcome;
use crate::resp::script::operation::{DataWrite, GrantKey, Operation, Replication};

/// An operation that has run, with its caller and its reply.
pub(super) type Completed = ((Operation, OutcomeSender), Result<Outcome, Failure>);

/// The earliest time at which a failover could lose a write, if one could.
type CountsUntil = Result<Option<Instant>, Failure>;

/// A write whose reply is held back.
struct HeldReply {
    operation: Operation,
    caller: OutcomeSender,
    outcome: Outcome,
}

/// Those of one list are judged alike.
type Grants = SmallVec<[(Replication, Vec<HeldReply>); 2]>;

impl Pipeline {
    /// Answers each caller as soon as it is known how far its operation counts.
    pub(super) fn answer_when_durable(
        self: &Arc<Self>,
        connection: &Arc<Connection>,
        calls: impl Iterator<Item = Completed>,
    ) {
        let (target, mut patience) = (&self.dialer.target, Duration::MAX);
        let (mut renewals, mut releases) = (Vec::new(), Vec::new());
        let mut grants = Grants::new();
        let has_replicas = self.primary.required_replicas() > 0;
        for ((operation, caller), reply) in calls {
            let reply = reply.and_then(|outcome| self.check_eviction(&operation, outcome));
            let is_done = match &reply {
                Ok(Outcome::Data(replies)) => !replies.is_empty(),
                reply => matches!(reply, Ok(Outcome::Done(_) | Outcome::List(_))),
            };
            match (operation.replication, reply) {
                (replication, Ok(outcome)) if is_done && replication.holds_reply_back() => {
                    let list = match replication {
                        // With `replica_acknowledgements` set, a renewal needs them as a grant does.
                        Replication::Wanted(time) if target.settings.acknowledgements.is_none() => {
                            patience = patience.min(time);
                            &mut renewals
                        }
                        Replication::Wanted(_) => list_for(&mut grants, Replication::Required),
                        _ => list_for(&mut grants, replication),
                    };
                    list.push(HeldReply {
                        operation,
                        caller,
                        outcome,
                    });
                }
                // With a single address the client cannot see a failover, so it keeps no release for one.
                (Replication::Repeated, Ok(outcome)) if has_replicas && !target.is_single() => {
                    let _ = caller.send(Ok(outcome));
                    if is_done {
                        releases.push(operation);
                    } else {
                        // An earlier try may have done it, and no `WAIT` here vouches for that.
                        self.repeat_after_failover(operation);
                    }
                }
                (_, reply) => drop(caller.send(reply)),
            }
        }
        for (replication, grants) in grants {
            let acknowledged = self.acknowledgement(connection);
            (self.background).start(
                self.clone()
                    .confirm_grants(replication, grants, acknowledged),
            );
        }
        if !renewals.is_empty() {
            let acknowledged = self.acknowledgement(connection);
            (self.background).start((self.clone()).confirm_renewals(
                renewals,
                acknowledged,
                patience,
            ));
        }
        if !releases.is_empty() {
            let (acknowledged, pipeline) = (self.acknowledgement(connection), self.clone());
            self.background.start(async move {
                if acknowledged.await.is_err() {
                    (releases.into_iter()).for_each(|it| pipeline.repeat_after_failover(it));
                }
            });
        }
    }

    fn check_eviction(&self, operation: &Operation, outcome: Outcome) -> Result<Outcome, Failure> {
        let key = match (operation.grant_key, &outcome) {
            (Some(GrantKey::Permanent), Outcome::List(values)) if values.len() == 2 => {
                GrantKey::Expiring(Duration::from_millis(values[1].unsigned_abs()))
            }
            (Some(key), Outcome::Done(_) | Outcome::List(_)) => key,
            _ => return Ok(outcome),
        };
        (self.primary.check_eviction(key)).map_err(Failure::with_unknown_outcome)?;
        Ok(outcome)
    }

    async fn confirm_grants(
        self: Arc<Self>,
        replication: Replication,
        grants: Vec<HeldReply>,
        acknowledged: impl Future<Output = Acknowledged>,
    ) {
        let ends_at_closing = replication == Replication::Reported(DataWrite::Undoable);
        let counts_until = async {
            let count = self.count_for(replication, acknowledged.await);
            self.counts_until(&grants, count).await
        };
        let limit = tokio::select! {
            biased;
            limit = counts_until => limit,
            _ = self.dialer.closing.wait(), if ends_at_closing => Err(Failure::stopped()),
        };
        answer(grants, limit);
    }

    /// Passes over missing replicas where a refusal would be worse, or is not wanted.
    fn count_for(&self, replication: Replication, acknowledged: Acknowledged) -> Acknowledged {
        let settings = &self.dialer.target.settings;
        let is_lenient = !settings.checks_replicas && settings.acknowledgements.is_none();
        let may_lose_records = replication.relies_on_a_record()
            && (self
                .primary
                .check_eviction(GrantKey::Expiring(Duration::ZERO)))
            .is_err();
        match acknowledged {
            Err(failure)
                if (is_lenient || may_lose_records)
                    && failure.kind == FailureKind::Unreplicated =>
            {
                Ok(0)
            }
            count => count,
        }
    }

    /// A slow replica must cost no holder its lock, so it is waited for only briefly.
    async fn confirm_renewals(
        self: Arc<Self>,
        renewals: Vec<HeldReply>,
        acknowledged: impl Future<Output = Acknowledged>,
        patience: Duration,
    ) {
        let (lock, count) = (renewals[0].operation.name().into_owned(), renewals.len());
        let mut acknowledged = std::pin::pin!(acknowledged);
        let early = match self.primary.possible_successors() {
            0 => None,
            _ => tokio::select! {
                biased;
                outcome = &mut acknowledged => Some(outcome),
                _ = self.background.pause(patience) => None,
            },
        };
        let replicas = early.clone().and_then(Result::ok).unwrap_or(0);
        let limit = self.counts_until(&renewals, Ok(replicas)).await;
        answer(renewals, limit);
        let outcome = match early {
            Some(outcome) => outcome,
            None => acknowledged.await,
        };
        if let Err(cause) = outcome {
            let server = &self.primary.address;
            tracing::warn!(%server, lock, count, %cause, "renewal was not replicated");
        }
    }

    async fn counts_until(&self, writes: &[HeldReply], replicas: Acknowledged) -> CountsUntil {
        if replicas? >= self.primary.possible_successors() {
            return Ok(None);
        }
        let timeouts = writes.iter().map(|write| write.operation.timeout);
        let patience = timeouts.min().unwrap_or_default() / 2;
        let is_permanent = writes[0].operation.replication.is_permanent();
        self.earliest_failover(patience, is_permanent).await
    }

    async fn earliest_failover(&self, patience: Duration, is_permanent: bool) -> CountsUntil {
        let router = self.router.upgrade().ok_or_else(Failure::stopped)?;
        let time = (router.voters).earliest_failover(&self.primary.address, patience, is_permanent);
        let time = time.await?;
        self.primary.is_in_good_standing();
        Ok(time)
    }

    fn repeat_after_failover(&self, operation: Operation) {
        if let Some(router) = self.router.upgrade() {
            router.repeat_after_failover((self.background.now(), self.primary.clone(), operation));
        }
    }
}

fn list_for(grants: &mut Grants, replication: Replication) -> &mut Vec<HeldReply> {
    let index = grants.iter().position(|it| it.0 == replication);
    let index = index.unwrap_or_else(|| {
        grants.push((replication, Vec::new()));
        grants.len() - 1
    });
    &mut grants[index].1
}

fn answer(writes: Vec<HeldReply>, limit: CountsUntil) {
    for write in writes {
        let _ = write.caller.send(match &limit {
            Ok(None) => Ok(write.outcome),
            Ok(Some(limit)) => Ok(Outcome::Unreplicated(Box::new(write.outcome), *limit)),
            Err(failure) => (write.operation.replication).unconfirmed(Ok(write.outcome), failure),
        });
    }
}
