//! Waiting for replicas.
//!
//! `WAIT` vouches only for what was written on its own connection, and blocks that. So a lane has two:
//! while one waits, the other takes the commands, and its next `WAIT` covers all of them.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::connection::Connection;
use super::errors;
use super::frames::number;
use super::lane::{Flight, Lane, State};
use crate::failure::{Failure, FailureKind};

/// How many replicas have a write, unless they are fewer than required.
pub(super) type Acknowledged = Result<u32, Failure>;

/// Writes that the replicas have yet to acknowledge.
pub(super) struct Debt {
    connection: Arc<Connection>,
    acknowledged: oneshot::Sender<Acknowledged>,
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
    /// For what has been written on this connection so far. The `WAIT` follows when the present batch ends.
    pub(super) fn acknowledgement(
        &self,
        connection: &Arc<Connection>,
    ) -> impl Future<Output = Acknowledged> + use<> {
        let (acknowledged, answer) = oneshot::channel();
        let is_needed = self.primary.required_replicas() > 0;
        if is_needed {
            self.state.lock().debts.push(Debt {
                connection: connection.clone(),
                acknowledged,
            });
        } else {
            let _ = acknowledged.send(Ok(0));
        }
        async { answer.await.unwrap_or_else(|_| Err(Failure::stopped())) }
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
        let count = self.wait(&connection).await;
        let mut outcome = self.check_count(count.clone());
        if outcome.is_err() {
            self.dialer.surveys.prod();
            if count.is_err() {
                self.primary.try_wait_again();
            }
            // The replica that was missed may be required no longer.
            if self.primary.inspect(&connection).await.is_ok() {
                outcome = self.check_count(count);
            }
        }
        self.state.lock().waiting = None;
        for debt in debts {
            let _ = debt.acknowledged.send(outcome.clone());
        }
        self.collect_debts();
    }

    async fn wait(&self, connection: &Connection) -> Result<u32, Failure> {
        let limit = self.dialer.target.settings.replica_timeout.as_millis() as i64;
        let arguments = vec![self.primary.required_replicas().into(), limit.into()];
        let count = number(&connection.query("WAIT", arguments).await?);
        let count = count.and_then(|count| count.try_into().ok());
        count.ok_or_else(errors::unreadable_reply)
    }

    fn check_count(&self, count: Result<u32, Failure>) -> Acknowledged {
        let (count, required) = (count?, self.primary.required_replicas());
        if count >= required {
            return Ok(count);
        }
        let limit = self.dialer.target.settings.replica_timeout;
        let cause = format!("{count} of {required} replicas acknowledged within {limit:?}");
        Err(Failure::new(FailureKind::Unreplicated, cause))
    }
}
