//! Waiting for replicas.
//!
//! `WAIT` vouches only for what was written on its own connection, and blocks that. So a lane has two:
//! while one waits, the other takes the commands, and its next `WAIT` covers all of them.

use std::sync::Arc;

use tokio::time::Instant;

use super::batch::Caller;
use super::connection::Connection;
use super::errors;
use super::frames::number;
use super::lane::{Flight, Lane, State};
use super::operation::{Operation, Replication};
use super::script::Outcome;
use crate::failure::{Failure, FailureKind};

/// A write that the replicas have yet to acknowledge.
pub(super) struct Debt {
    connection: Arc<Connection>,
    operation: Operation,
    /// The reply, if it is held back until then.
    reply: Option<(Caller, Outcome)>,
}

impl State {
    /// Takes the connection that is to wait next out of use, and returns it.
    pub(super) fn make_way_for_wait(&mut self) -> Option<Arc<Connection>> {
        let next = &self
            .debts
            .first()
            .filter(|_| self.waiting.is_none())?
            .connection;
        if self.connections[0]
            .as_ref()
            .is_some_and(|used| Arc::ptr_eq(used, next))
        {
            self.connections.swap(0, 1);
        }
        Some(next.clone())
    }
}

impl Lane {
    /// Answers a caller, unless its operation must reach the replicas first.
    pub(super) fn answer_or_owe(
        &self,
        connection: &Arc<Connection>,
        (operation, caller): (Operation, Caller),
        reply: Result<Outcome, Failure>,
    ) -> Option<Debt> {
        let replication = match reply {
            Ok(Outcome::Done(_)) => operation.replication,
            // An earlier try may have done it, and no `WAIT` here vouches for that.
            Ok(Outcome::Refused(_)) if operation.replication == Replication::Repeated => {
                self.doubt(operation.clone());
                Replication::Ignored
            }
            _ => Replication::Ignored,
        };
        let reply = match (replication, reply) {
            (Replication::Required, Ok(outcome)) => Some((caller, outcome)),
            (_, reply) => {
                let _ = caller.send(reply);
                None
            }
        };
        let matters = match replication {
            Replication::Ignored => false,
            // Behind one address, a failover cannot be seen.
            Replication::Repeated => !self.dialer.target.is_single(),
            Replication::Required | Replication::Wanted => true,
        };
        matters.then(|| Debt {
            connection: connection.clone(),
            operation,
            reply,
        })
    }

    /// Starts a `WAIT` for the oldest debts, once no batch is under way on their connection.
    pub(super) fn collect_debts(self: &Arc<Self>) {
        let mut state = self.state.lock();
        let Some(connection) = state.make_way_for_wait() else {
            return;
        };
        let is_it = |other: &Arc<Connection>| Arc::ptr_eq(other, &connection);
        if state
            .flights
            .iter()
            .flatten()
            .any(|flight| is_it(&flight.connection))
        {
            return;
        }
        let debts: Vec<Debt> = state
            .debts
            .extract_if(.., |debt| is_it(&debt.connection))
            .collect();
        state.waiting = Some(Flight {
            connection: connection.clone(),
            since: self.home.now(),
            limit: self.dialer.target.settings.replica_timeout + self.dialer.timeout,
        });
        drop(state);
        self.home.start(self.clone().collect(connection, debts));
    }

    async fn collect(self: Arc<Self>, connection: Arc<Connection>, debts: Vec<Debt>) {
        let outcome = self.wait(&connection).await;
        if let Err(failure) = &outcome {
            self.dialer.surveys.prod();
            let renewed = debts
                .iter()
                .filter(|debt| debt.operation.replication == Replication::Wanted);
            if let Some(first) = renewed.clone().next() {
                let (lock, count) = (&*first.operation.name(), renewed.count());
                let server = &self.primary.address;
                tracing::warn!(%server, lock, count, cause = %failure, "renewal was not replicated");
            }
            let _ = self.primary.recount(&connection).await;
        }
        self.state.lock().waiting = None;
        for Debt {
            operation, reply, ..
        } in debts
        {
            if let Some((caller, granted)) = reply {
                let reply = outcome.clone().map(|()| granted);
                let _ = caller.send(reply.map_err(Failure::with_unknown_outcome));
            } else if outcome.is_err() && operation.replication == Replication::Repeated {
                self.doubt(operation);
            }
        }
        self.collect_debts();
    }

    fn doubt(&self, operation: Operation) {
        if let Some(router) = self.router.upgrade()
            && !self.dialer.target.is_single()
        {
            router.repeat_after_failover((self.home.now(), self.primary.clone(), operation));
        }
    }

    pub(super) fn take_census_if_due(&self, connection: Arc<Connection>, now: Instant) {
        if connection.is_open() && self.primary.is_census_due(now.into_std()) {
            let primary = self.primary.clone();
            self.home
                .start(async move { drop(primary.recount(&connection).await) });
        }
    }

    /// So that an idle client, too, learns whether a missing replica has come back.
    pub(super) fn look_for_missed_replica(&self) {
        if self.primary.is_mourning() {
            let connections = self.state.lock().connections.clone();
            for connection in connections.into_iter().flatten() {
                self.take_census_if_due(connection, self.home.now());
            }
        }
    }

    async fn wait(&self, connection: &Connection) -> Result<(), Failure> {
        let (needed, limit) = (
            self.primary.acknowledgements(),
            self.dialer.target.settings.replica_timeout,
        );
        let arguments = vec![needed.into(), (limit.as_millis() as i64).into()];
        let reply = connection.query("WAIT", arguments).await?;
        let count = number(&reply).ok_or_else(errors::unreadable_reply)?;
        if count >= needed.into() {
            return Ok(());
        }
        let cause = format!("{count} of {needed} replicas acknowledged within {limit:?}");
        Err(Failure::new(FailureKind::Unreplicated, cause))
    }
}
