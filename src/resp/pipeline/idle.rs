//! What a pipeline does about connections that have been idle, and may have ended unnoticed.

use std::sync::Arc;
use std::time::Duration;

use super::{Pipeline, State};
use crate::failure::Failure;
use crate::resp::connection::Connection;

impl State {
    /// The connections on which nothing is awaited.
    fn idle_connections(&self) -> impl Iterator<Item = &Arc<Connection>> {
        let [first, second] = &self.connections;
        let is_waiting = self.waiting.is_some() || !self.unreplicated_writes.is_empty();
        let first = first
            .as_ref()
            .filter(|_| self.under_way == 0 && !is_waiting);
        first
            .into_iter()
            .chain(second.as_ref().filter(|_| !is_waiting))
    }
}

impl Pipeline {
    pub fn signal_idle_connections(&self) {
        self.state
            .lock()
            .idle_connections()
            .for_each(|it| it.signal_if_idle());
    }

    /// A request on such a connection could go unanswered until its timeout.
    pub(super) fn close_forgotten(&self, state: &State) {
        let interval = self.dialer.target.settings.ping_interval;
        for connection in state
            .idle_connections()
            .filter(|it| it.has_missed_a_ping(interval))
        {
            connection.close(Failure::transient("the connection was idle for too long"));
        }
    }

    /// Tests a connection that is in doubt, before a batch leaves on it. Gives another if it has ended.
    pub(super) async fn replace_if_dead(
        &self,
        connection: &Connection,
        pending_reply: usize,
        limit: Duration,
    ) -> Option<Arc<Connection>> {
        connection.check(limit / 2, &self.background).await;
        if !connection.is_closed() {
            return None;
        }
        let mut state = self.state.lock();
        let new = self.connect(&mut state);
        if let Some(pending) = &mut state.pending_replies[pending_reply] {
            (pending.connection, pending.since) = (new.clone(), self.background.now());
        }
        Some(new)
    }
}
