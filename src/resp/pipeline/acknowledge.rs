//! Waiting for replicas.
//!
//! `WAIT` vouches only for what was written on its own connection, and blocks that. So a pipeline has two:
//! while one waits, the other takes the commands, and its next `WAIT` covers all of them.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::{PendingReply, Pipeline, State};
use crate::failure::{Failure, FailureKind};
use crate::resp::connection::Connection;
use crate::resp::errors;
use crate::resp::frames::number;

/// How many replicas have a write, unless they are fewer than required.
pub(super) type Acknowledged = Result<u32, Failure>;

/// The writes of one batch, which wait for a `WAIT` on their connection.
pub(super) struct UnreplicatedWrite {
    connection: Arc<Connection>,
    acknowledged: oneshot::Sender<Acknowledged>,
}

impl State {
    /// Takes the connection that is to wait next out of use, and returns it.
    pub(super) fn make_way_for_wait(&mut self) -> Option<Arc<Connection>> {
        let oldest = self.unreplicated_writes.first();
        let next = &oldest.filter(|_| self.waiting.is_none())?.connection;
        if matches!(&self.connections[0], Some(used) if Arc::ptr_eq(used, next)) {
            self.connections.swap(0, 1);
        }
        Some(next.clone())
    }
}

impl Pipeline {
    /// For what has been written on this connection so far. The `WAIT` follows when the present batch ends.
    pub(super) fn acknowledgement(
        &self,
        connection: &Arc<Connection>,
    ) -> impl Future<Output = Acknowledged> + use<> {
        let (acknowledged, answer) = oneshot::channel();
        if self.primary.required_replicas() > 0 {
            let writes = &mut self.state.lock().unreplicated_writes;
            writes.push(UnreplicatedWrite {
                connection: connection.clone(),
                acknowledged,
            });
        } else {
            let _ = acknowledged.send(Ok(0));
        }
        async { answer.await.unwrap_or_else(|_| Err(Failure::stopped())) }
    }

    /// Starts a `WAIT` for the oldest unreplicated writes, once no batch is under way on their connection.
    pub(super) fn start_wait(self: &Arc<Self>) {
        let mut state = self.state.lock();
        let Some(connection) = state.make_way_for_wait() else {
            return;
        };
        let is_it = |other: &Arc<Connection>| Arc::ptr_eq(other, &connection);
        if (state.pending_replies.iter().flatten()).any(|pending| is_it(&pending.connection)) {
            return;
        }
        let writes = (state.unreplicated_writes).extract_if(.., |write| is_it(&write.connection));
        let writes = writes.collect();
        state.waiting = Some(PendingReply {
            connection: connection.clone(),
            since: self.background.now(),
            limit: self.dialer.target.settings.replica_timeout + self.dialer.timeout,
        });
        drop(state);
        (self.background).start(self.clone().wait_and_answer(connection, writes));
    }

    async fn wait_and_answer(
        self: Arc<Self>,
        connection: Arc<Connection>,
        writes: Vec<UnreplicatedWrite>,
    ) {
        let count = self.wait(&connection).await;
        let mut outcome = self.check_count(count.clone());
        if outcome.is_err() {
            self.dialer.topology_checks.request_now();
            if count.is_err() {
                self.primary.try_wait_again();
            }
            // The replica that was missed may be required no longer.
            if self.primary.inspect(&connection).await.is_ok() {
                outcome = self.check_count(count);
            }
        }
        self.state.lock().waiting = None;
        for write in writes {
            let _ = write.acknowledged.send(outcome.clone());
        }
        self.start_wait();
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
