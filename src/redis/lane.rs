//! The command connection of one runtime, and the coalescing of operations into batches.
//!
//! An operation leaves at once if a flight is free. Otherwise it joins the next batch, so batches grow
//! with the load and no timer is involved.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::busy_poll::BusyPoll;
use super::connection::{Connection, Dialer};
use super::errors;
use super::operation::Operation;
use super::script::{BatchReply, Outcome, Script, decode};
use crate::failure::Failure;
use crate::runtime::Home;

/// With two, the server works on one batch while the client prepares the next.
const FLIGHTS: usize = 2;
/// Bounds how long one script call keeps the server from its other clients.
const BATCH_LIMIT: usize = 64;

type Caller = oneshot::Sender<Result<Outcome, Failure>>;

pub(super) struct Lane {
    runtime: Handle,
    dialer: Arc<Dialer>,
    script: &'static Script,
    home: Home,
    busy_poll: Arc<BusyPoll>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    queue: VecDeque<(Operation, Caller)>,
    flights: [Flight; FLIGHTS],
    connection: Option<Arc<Connection>>,
    /// Whether the server has refused keys of several hash slots in one call, as a cluster's proxy does.
    checks_slots: bool,
    closed: bool,
}

#[derive(Default)]
enum Flight {
    #[default]
    Free,
    Starting,
    Waiting {
        connection: Arc<Connection>,
        since: Instant,
        limit: Duration,
    },
}

#[derive(Default)]
struct Batch {
    operations: Vec<Operation>,
    callers: Vec<Caller>,
}

impl Batch {
    fn push(&mut self, (operation, caller): (Operation, Caller)) {
        self.operations.push(operation);
        self.callers.push(caller);
    }

    fn split_by<K: Eq + std::hash::Hash>(self, key: impl Fn(usize, &Operation) -> K) -> Vec<Self> {
        let mut parts = HashMap::<K, Self>::new();
        for (index, call) in self.operations.into_iter().zip(self.callers).enumerate() {
            parts.entry(key(index, &call.0)).or_default().push(call);
        }
        parts.into_values().collect()
    }

    fn singles(self) -> Vec<Self> {
        self.split_by(|index, _| index)
    }

    fn answer(self, replies: impl IntoIterator<Item = Result<Outcome, Failure>>) {
        for (caller, reply) in self.callers.into_iter().zip(replies) {
            let _ = caller.send(reply);
        }
    }

    fn fail(self, failure: Failure) {
        self.answer(std::iter::repeat_with(|| Err(failure.clone())));
    }
}

impl Lane {
    pub fn new(
        runtime: Handle,
        dialer: Arc<Dialer>,
        script: &'static Script,
        home: Home,
    ) -> Arc<Self> {
        let state = Mutex::default();
        Arc::new(Self {
            busy_poll: BusyPoll::new(dialer.busy_poll()),
            runtime,
            dialer,
            script,
            home,
            state,
        })
    }

    pub fn submit(self: Arc<Self>, operation: Operation, caller: Caller) {
        if let Some(flight) = self.enqueue(operation, caller) {
            self.home.clone().start(self.fly(flight));
        }
    }

    /// Returns a flight to start, if one was free.
    fn enqueue(&self, operation: Operation, caller: Caller) -> Option<usize> {
        let mut state = self.state.lock();
        state.queue.push_back((operation, caller));
        let free = state
            .flights
            .iter()
            .position(|flight| matches!(flight, Flight::Free))?;
        state.flights[free] = Flight::Starting;
        Some(free)
    }

    /// Sends batches until the queue is empty.
    async fn fly(self: Arc<Self>, flight: usize) {
        while let Some((batch, checks_slots)) = self.next_batch(flight) {
            let connection = self.connection();
            let limit = batch
                .operations
                .iter()
                .map(|operation| operation.timeout)
                .min();
            self.state.lock().flights[flight] = Flight::Waiting {
                connection: connection.clone(),
                since: self.home.now(),
                limit: limit.unwrap_or(self.dialer.timeout),
            };
            // The rare paths are boxed, since a lone caller pays for the size of this future.
            if !connection.is_open()
                && let Err(failure) = Box::pin(connection.opened()).await
            {
                // Those that queued meanwhile would only wait for the same failure again.
                batch.fail(failure.clone());
                self.take_queue().fail(failure);
            } else if checks_slots {
                let parts = batch.split_by(|_, operation| operation.hash_slot());
                self.send_parts(&connection, parts).await;
            } else if let Some(refused) = self.try_send(&connection, batch).await {
                self.send_parts(&connection, refused.singles()).await;
            }
        }
    }

    fn next_batch(&self, flight: usize) -> Option<(Batch, bool)> {
        let mut state = self.state.lock();
        let size = state.queue.len().min(BATCH_LIMIT);
        if size == 0 {
            state.flights[flight] = Flight::Free;
            return None;
        }
        state.flights[flight] = Flight::Starting;
        let (operations, callers) = state.queue.drain(..size).unzip();
        let under_way = state
            .flights
            .iter()
            .filter(|flight| !matches!(flight, Flight::Free));
        let (alone, checks_slots) = (size == 1 && under_way.count() == 1, state.checks_slots);
        drop(state);
        self.busy_poll.sent(alone, &self.runtime);
        Some((
            Batch {
                operations,
                callers,
            },
            checks_slots,
        ))
    }

    fn take_queue(&self) -> Batch {
        let (operations, callers) = self.state.lock().queue.drain(..).unzip();
        Batch {
            operations,
            callers,
        }
    }

    /// A part that is refused whole is sent again one by one, so that a bad key fails only its own.
    fn send_parts<'a>(
        &'a self,
        connection: &'a Connection,
        parts: Vec<Batch>,
    ) -> BoxFuture<'a, ()> {
        let send = move |part| async move {
            if let Some(refused) = self.try_send(connection, part).await {
                self.send_parts(connection, refused.singles()).await;
            }
        };
        Box::pin(async move {
            join_all(parts.into_iter().map(send)).await;
        })
    }

    /// Answers the callers, unless it gives back a refused batch of several.
    async fn try_send(&self, connection: &Connection, batch: Batch) -> Option<Batch> {
        match self.script.run(connection, &batch.operations).await {
            Ok(BatchReply::Ran(replies)) => {
                batch.answer(replies.iter().map(|reply| decode(connection, reply)))
            }
            Ok(BatchReply::Refused(message)) if batch.callers.len() > 1 => {
                self.state.lock().checks_slots |= message.contains("CROSSSLOT");
                return Some(batch);
            }
            Ok(BatchReply::Refused(message)) => batch.fail(connection.refusal(&message)),
            Err(failure) => batch.fail(failure),
        }
        None
    }

    /// The present connection, or a new one if that has closed.
    pub fn connection(&self) -> Arc<Connection> {
        let mut state = self.state.lock();
        if let Some(connection) = state
            .connection
            .as_ref()
            .filter(|connection| !connection.is_closed())
        {
            return connection.clone();
        }
        let connection = self.dialer.dial(&self.runtime);
        if state.closed {
            connection.close(errors::stopped());
        }
        state.connection.insert(connection).clone()
    }

    pub fn is_connected(&self) -> bool {
        self.state
            .lock()
            .connection
            .as_ref()
            .is_some_and(|connection| !connection.is_closed())
    }

    /// Replies come in order, so nothing more can be expected from a connection that owes one.
    pub fn enforce_deadlines(&self) {
        let now = self.home.now();
        let overdue = self
            .state
            .lock()
            .flights
            .iter()
            .find_map(|flight| match flight {
                Flight::Waiting {
                    connection,
                    since,
                    limit,
                } if now > *since + *limit && !connection.is_closed() => {
                    Some((connection.clone(), *limit))
                }
                _ => None,
            });
        if let Some((connection, limit)) = overdue {
            let queued = self.take_queue();
            connection.close(Failure::timed_out(limit));
            queued.fail(Failure::timed_out(limit));
        }
    }

    pub fn close(&self) {
        let connection = {
            let mut state = self.state.lock();
            state.closed = true;
            state.connection.take()
        };
        if let Some(connection) = connection {
            connection.close(errors::stopped());
        }
    }
}
