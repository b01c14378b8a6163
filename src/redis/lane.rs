//! The way from one runtime to one primary, and the coalescing of operations into batches.
//!
//! An operation leaves at once if little else is under way. Otherwise it joins the next batch, so batches
//! grow with the load and no timer is involved.

use std::collections::VecDeque;
use std::iter;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::time::Instant;

use super::acknowledge::Debt;
use super::batch::{Batch, Caller};
use super::busy_poll::BusyPoll;
use super::connection::Connection;
use super::dialer::{Dialer, Purpose};
use super::errors;
use super::operation::Operation;
use super::primary::Primary;
use super::router::Router;
use super::script::{self, BatchReply, By, Outcome, decode};
use super::topology::{Redirection, hash_slot};
use crate::failure::Failure;
use crate::runtime::Home;

/// How many batches may be under way.
const FLIGHTS: usize = 8;
/// Bounds how long one script call keeps the server from its other clients.
const BATCH_LIMIT: usize = 64;

pub(super) struct Lane {
    pub primary: Arc<Primary>,
    pub router: Weak<Router>,
    pub dialer: Arc<Dialer>,
    pub home: Home,
    pub state: Mutex<State>,
    runtime: Handle,
    /// Whether it is for operations that were redirected by `ASK`. No other may follow an `ASKING`.
    asking: bool,
    busy_poll: Arc<BusyPoll>,
}

#[derive(Default)]
pub(super) struct State {
    queue: VecDeque<(Operation, Caller)>,
    pub flights: [Option<Flight>; FLIGHTS],
    /// How many operations the flights have.
    under_way: usize,
    /// How many batches are sent again with their script's text. A new one could overtake the next.
    repeats: usize,
    /// The first takes the batches. The second is in a `WAIT`, or idle.
    pub connections: [Option<Arc<Connection>>; 2],
    pub debts: Vec<Debt>,
    pub waiting: Option<Flight>,
    /// Whether the server refuses keys of several hash slots in one call, as a cluster and its proxy do.
    checks_slots: bool,
    closed: Option<Failure>,
}

impl State {
    /// A batch leaves beside others once it is as large as they are. A load thus splits in two: the server
    /// works on one part while the client prepares the other.
    fn is_batch_ready(&self) -> bool {
        self.repeats == 0 && self.queue.len() >= self.under_way.clamp(1, BATCH_LIMIT)
    }
}

/// A reply that is awaited.
pub(super) struct Flight {
    pub connection: Arc<Connection>,
    pub since: Instant,
    pub limit: Duration,
}

struct Departure {
    batch: Batch,
    connection: Arc<Connection>,
    since: Instant,
    /// Whether one script call cannot take all of it.
    mixed: bool,
    alone: bool,
}

impl Lane {
    pub fn new(
        router: &Arc<Router>,
        primary: Arc<Primary>,
        runtime: Handle,
        asking: bool,
    ) -> Arc<Self> {
        let dialer = router.dialer.clone();
        Arc::new(Self {
            busy_poll: BusyPoll::new(dialer.busy_poll(&primary.address)),
            state: Mutex::new(State {
                checks_slots: dialer.target.is_cluster(),
                ..State::default()
            }),
            router: Arc::downgrade(router),
            home: router.home.clone(),
            primary,
            dialer,
            runtime,
            asking,
        })
    }

    pub fn submit(self: Arc<Self>, operation: Operation, caller: Caller) {
        let mut state = self.state.lock();
        state.queue.push_back((operation, caller));
        if !state.is_batch_ready() {
            return;
        }
        let Some(flight) = state.flights.iter().position(Option::is_none) else {
            return;
        };
        let first = self.depart(&mut state, flight);
        drop(state);
        self.home.clone().start(self.fly(flight, first));
    }

    /// Gives a flight its next batch, or frees it.
    fn depart(&self, state: &mut State, flight: usize) -> Option<Departure> {
        state.flights[flight] = None;
        if !state.is_batch_ready() {
            return None;
        }
        let size = state.queue.len().min(BATCH_LIMIT);
        let batch: Batch = state.queue.drain(..size).collect();
        let limit = batch
            .operations
            .iter()
            .map(|operation| operation.timeout)
            .min()?;
        state.under_way += size;
        let alone = state.under_way == 1;
        let (connection, since) = (self.connect(state), self.home.now());
        state.flights[flight] = Some(Flight {
            connection: connection.clone(),
            since,
            limit,
        });
        let differ = |pair: &[Operation]| pair[0].script != pair[1].script;
        Some(Departure {
            mixed: size > 1 && (state.checks_slots || batch.operations.windows(2).any(differ)),
            batch,
            connection,
            since,
            alone,
        })
    }

    /// Sends batches until the queue is empty.
    async fn fly(self: Arc<Self>, flight: usize, mut next: Option<Departure>) {
        while let Some(Departure {
            batch,
            connection,
            since,
            mixed,
            alone,
        }) = next
        {
            let size = batch.operations.len();
            self.busy_poll.sent(alone, &self.runtime);
            // The rare paths are boxed, since a lone caller pays for the size of this future.
            if !connection.is_open()
                && let Err(failure) = Box::pin(connection.opened()).await
            {
                // Those that queued meanwhile would only wait for the same failure again.
                batch.fail(failure.clone());
                self.take_queue().fail(failure);
            } else if mixed {
                let by_slot = self.state.lock().checks_slots;
                let parts =
                    batch.split_by(|it| (it.script, by_slot.then(|| hash_slot(it.main_key()))));
                self.send_parts(&connection, parts).await;
            } else if let Some(refused) = self.try_send(&connection, batch).await {
                self.send_parts(&connection, refused.singles()).await;
            }
            self.take_census_if_due(connection, since);
            let in_debt;
            (next, in_debt) = self.land(flight, size);
            if in_debt {
                self.collect_debts();
            }
        }
    }

    fn land(&self, flight: usize, size: usize) -> (Option<Departure>, bool) {
        let mut state = self.state.lock();
        state.under_way -= size;
        // The next batch must leave a connection alone that is about to wait.
        state.make_way_for_wait();
        (self.depart(&mut state, flight), !state.debts.is_empty())
    }

    fn take_queue(&self) -> Batch {
        self.state.lock().queue.drain(..).collect()
    }

    /// A part that is refused whole is sent again one by one, so that a bad key fails only its own.
    fn send_parts<'a>(
        &'a self,
        connection: &'a Arc<Connection>,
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

    /// Answers or redirects the callers, unless it gives back a refused batch of several.
    async fn try_send(&self, connection: &Arc<Connection>, batch: Batch) -> Option<Batch> {
        let channels = self.dialer.channels();
        let run = |by| script::run(connection, &batch.operations, by, channels, self.asking);
        let mut reply = run(By::Digest).await;
        if let Ok(BatchReply::NoScript) = reply {
            self.state.lock().repeats += 1;
            reply = Box::pin(run(By::Text)).await;
            self.state.lock().repeats -= 1;
        }
        match reply {
            Ok(BatchReply::Ran(replies)) => {
                let replies = replies.iter().map(|reply| match decode(connection, reply) {
                    Ok(outcome) if self.asking => Ok(outcome.unheard()),
                    reply => reply,
                });
                let zeros = iter::repeat_with(|| Ok(Outcome::Done(0)));
                let calls = batch.into_calls().zip(replies.chain(zeros));
                if self.primary.acknowledgements() == 0 {
                    calls.for_each(|((_, caller), reply)| drop(caller.send(reply)));
                } else {
                    let debts = calls
                        .filter_map(|(call, reply)| self.answer_or_owe(connection, call, reply));
                    let mut debts: Vec<Debt> = debts.collect();
                    self.state.lock().debts.append(&mut debts);
                }
            }
            Ok(BatchReply::Refused(message)) => {
                let redirection = Redirection::parse(&message, &self.primary.address);
                match redirection.zip(self.router.upgrade()) {
                    Some((redirection, router)) if self.dialer.target.is_cluster() => {
                        router.redirect(batch, &redirection, &self.runtime);
                    }
                    _ if batch.operations.len() > 1 => {
                        self.state.lock().checks_slots |= errors::is_about_slots(&message);
                        return Some(batch);
                    }
                    _ => batch.fail(connection.refusal(&message)),
                }
            }
            Ok(BatchReply::NoScript) => batch.fail(errors::unreadable_reply()),
            Err(failure) => batch.fail(failure),
        }
        None
    }

    /// The connection for commands, which is a new one if the last has closed.
    pub fn connection(&self) -> Arc<Connection> {
        self.connect(&mut self.state.lock())
    }

    fn connect(&self, state: &mut State) -> Arc<Connection> {
        if let Some(connection) = state.connections[0].as_ref().filter(|it| !it.is_closed()) {
            return connection.clone();
        }
        let address = &self.primary.address;
        let connection = match &state.closed {
            Some(cause) => Connection::failed(address.clone(), cause.clone()),
            None => self.dialer.dial(
                address,
                Purpose::Commands(self.primary.clone()),
                &self.runtime,
            ),
        };
        state.connections[0].insert(connection).clone()
    }

    pub fn is_connected(&self) -> bool {
        let state = self.state.lock();
        state
            .connections
            .iter()
            .flatten()
            .any(|connection| !connection.is_closed())
    }

    /// Replies come in order, so nothing more can be expected from a connection that owes one. What
    /// silenced it has probably hit the other one too.
    pub fn enforce_deadlines(&self) {
        let (now, mut state) = (self.home.now(), self.state.lock());
        // A renewal in the queue cannot wait for as long as the batches before it could.
        let queued = state.queue.iter().map(|call| call.0.timeout).min();
        let batches = state.flights.iter().flatten();
        let overdue = batches
            .map(|flight| (flight, flight.limit.min(queued.unwrap_or(Duration::MAX))))
            .chain(state.waiting.iter().map(|wait| (wait, wait.limit)))
            .find(|(flight, limit)| now > flight.since + *limit && !flight.connection.is_closed());
        if let Some(failure) = overdue.map(|(_, limit)| Failure::timed_out(limit)) {
            let queued: Batch = state.queue.drain(..).collect();
            drop(state);
            self.hang_up(&failure);
            queued.fail(failure);
        }
    }

    pub fn close(&self, cause: Failure) {
        self.state.lock().closed = Some(cause.clone());
        self.hang_up(&cause);
    }

    pub fn hang_up(&self, cause: &Failure) {
        let connections = std::mem::take(&mut self.state.lock().connections);
        connections
            .iter()
            .flatten()
            .for_each(|connection| connection.close(cause.clone()));
    }
}
