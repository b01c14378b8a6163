//! Sending operations from one runtime to one primary, in batches.
//!
//! An operation leaves at once if little else is under way. Otherwise it joins the next batch, so batches
//! grow with the load and no timer is involved.

mod acknowledge;
mod batch;
mod busy_poll;
mod durability;
mod gather;
pub(super) mod group;
mod idle;
pub(super) mod router;

use std::collections::VecDeque;
use std::iter;
use std::mem::take;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, join, join_all};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::time::Instant;

use crate::failure::Failure;
use crate::resp::connection::Connection;
use crate::resp::connection::dialer::{Dialer, Purpose};
use crate::resp::errors;
use crate::resp::primary::Primary;
use crate::resp::pubsub::DEFAULT_POLL;
use crate::resp::script::operation::{DataWrite, Grouping, Operation, Replication};
use crate::resp::script::{self, BatchReply, By, Outcome, decode};
use crate::resp::topology::{Redirection, hash_slot};
use crate::runtime::BackgroundRuntime;
use acknowledge::UnreplicatedWrite;
pub(super) use batch::OutcomeSender;
use batch::{BATCH_LIMIT, Batch};
use busy_poll::BusyPoll;
use router::Router;

/// How many batches may be under way.
const MOST_PENDING_REPLIES: usize = 8;
const POLL_MILLIS: i64 = DEFAULT_POLL.as_millis() as i64;

pub(super) struct Pipeline {
    pub primary: Arc<Primary>,
    pub router: Weak<Router>,
    pub dialer: Arc<Dialer>,
    pub background: BackgroundRuntime,
    state: Mutex<State>,
    runtime: Handle,
    /// Whether it is for operations that were redirected by `ASK`. No other may follow an `ASKING`.
    asking: bool,
    busy_poll: Arc<BusyPoll>,
}

#[derive(Default)]
struct State {
    queue: VecDeque<(Operation, OutcomeSender)>,
    pending_replies: [Option<PendingReply>; MOST_PENDING_REPLIES],
    /// How many operations have been sent and not yet answered.
    under_way: usize,
    /// How many batches are sent again with their script's text. A new one could overtake the next.
    repeats: usize,
    /// Whether the latest batch had several operations.
    was_shared: bool,
    /// Whether a task is going to send the queue after a [pause](gather).
    is_gathering: bool,
    /// The first takes the batches. The second is in a `WAIT`, or idle.
    connections: [Option<Arc<Connection>>; 2],
    unreplicated_writes: Vec<UnreplicatedWrite>,
    waiting: Option<PendingReply>,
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
struct PendingReply {
    connection: Arc<Connection>,
    since: Instant,
    limit: Duration,
}

struct ReadyBatch {
    batch: Batch,
    connection: Arc<Connection>,
    limit: Duration,
    fits_one_call: bool,
    alone: bool,
}

/// An `INFO` that is sent right behind a batch. The batch's callers are answered only after its reply.
type Inspection<'a> = Shared<BoxFuture<'a, Result<(), Failure>>>;

impl Pipeline {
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
            background: router.background.clone(),
            primary,
            dialer,
            runtime,
            asking,
        })
    }

    pub fn submit(self: Arc<Self>, operation: Operation, caller: OutcomeSender) {
        if let Some(key) = operation.grant_key.filter(|_| self.primary.needs_checks())
            && let Err(failure) = self.primary.check_recent_eviction(key)
        {
            return drop(caller.send(Err(failure)));
        }
        match operation.replication {
            Replication::Reported(DataWrite::Final) => self.gather(operation, caller),
            _ => self.submit_all([(operation, caller)]),
        }
    }

    fn submit_all(self: Arc<Self>, calls: impl IntoIterator<Item = (Operation, OutcomeSender)>) {
        let mut state = self.state.lock();
        state.queue.extend(calls);
        if !state.is_batch_ready() {
            return;
        }
        let Some(pending_reply) = state.pending_replies.iter().position(Option::is_none) else {
            return;
        };
        let first = self.next_batch(&mut state, pending_reply);
        drop(state);
        self.background
            .clone()
            .start(self.send_batches(pending_reply, first));
    }

    /// Takes the next batch from the queue, and notes at this index that its reply is awaited.
    fn next_batch(&self, state: &mut State, pending_reply: usize) -> Option<ReadyBatch> {
        state.pending_replies[pending_reply] = None;
        if !state.is_batch_ready() {
            return None;
        }
        let mut size = state.queue.len().min(BATCH_LIMIT);
        while size < state.queue.len() && state.queue[size - 1].0.grouping == Grouping::WithNext {
            size += 1;
        }
        let batch: Batch = state.queue.drain(..size).collect();
        let limit = batch
            .operations
            .iter()
            .map(|operation| operation.timeout)
            .min()?;
        let (connection, since) = (self.connect(state), self.background.now());
        state.under_way += size;
        state.was_shared = size > 1;
        let alone = state.under_way == 1;
        state.pending_replies[pending_reply] = Some(PendingReply {
            connection: connection.clone(),
            since,
            limit,
        });
        let fits_one_call = match &batch.operations[..] {
            _ if self.has_one_server(&connection) == Some(true) && !state.checks_slots => {
                batch.is_one_call()
            }
            [first, others @ ..] => {
                !first.has_keys_in_several_slots()
                    && others.iter().all(|it| it.has_keys_of(first))
                    && batch.is_one_call()
            }
            [] => false,
        };
        Some(ReadyBatch {
            fits_one_call,
            batch,
            connection,
            limit,
            alone,
        })
    }

    /// Whether all keys go to one server, and not through a sharding proxy. `None` until that is known.
    fn has_one_server(&self, connection: &Connection) -> Option<bool> {
        let target = &self.dialer.target;
        (target.has_failover_votes().then_some(true))
            .or(target.settings.single_server)
            .or_else(|| connection.has_one_server.get().copied())
    }

    /// Sends batches until the queue is empty.
    async fn send_batches(self: Arc<Self>, pending_reply: usize, mut next: Option<ReadyBatch>) {
        while let Some(ReadyBatch {
            batch,
            mut connection,
            limit,
            mut fits_one_call,
            alone,
        }) = next
        {
            let size = batch.operations.len();
            self.busy_poll.sent(alone, &self.runtime);
            // The rare paths are boxed, since a lone caller pays for the size of this future.
            if connection.is_in_doubt()
                && let Some(new) =
                    Box::pin(self.replace_if_dead(&connection, pending_reply, limit)).await
            {
                (connection, fits_one_call) = (new, false);
            }
            if !connection.is_open()
                && let Err(failure) = Box::pin(self.await_opening(&connection, limit)).await
            {
                // Those that queued meanwhile would only wait for the same failure again.
                batch.fail(failure.clone());
                self.take_queue().fail(failure);
            } else if !fits_one_call || self.needs_inspection(&batch) {
                Box::pin(self.split_and_send(&connection, batch)).await;
            } else if let Some(refused) = self.try_send(&connection, batch, None).await {
                self.send_parts(&connection, refused.singles(), None).await;
            }
            let has_unreplicated_writes;
            (next, has_unreplicated_writes) = self.finish_batch(pending_reply, size);
            if has_unreplicated_writes {
                self.start_wait();
            }
        }
    }

    /// The connection goes on opening after `limit`, for the next try.
    async fn await_opening(&self, connection: &Connection, limit: Duration) -> Result<(), Failure> {
        tokio::select! {
            biased;
            opened = connection.opened() => opened,
            _ = self.background.pause(limit) => Err(self.dialer.unreachable(&connection.address, Failure::timed_out(limit))),
        }
    }

    fn finish_batch(&self, pending_reply: usize, size: usize) -> (Option<ReadyBatch>, bool) {
        let mut state = self.state.lock();
        state.under_way -= size;
        // The next batch must leave a connection alone that is about to wait.
        state.make_way_for_wait();
        (
            self.next_batch(&mut state, pending_reply),
            !state.unreplicated_writes.is_empty(),
        )
    }

    fn take_queue(&self) -> Batch {
        self.state.lock().queue.drain(..).collect()
    }

    /// Is asked just before a batch leaves, since its connection may have taken long to open.
    fn needs_inspection(&self, batch: &Batch) -> bool {
        batch.operations.iter().any(Operation::depends_on_primary)
            && self.primary.is_inspection_due(self.background.now())
    }

    async fn split_and_send(self: &Arc<Self>, connection: &Arc<Connection>, batch: Batch) {
        let parts = self.split(connection, batch).await;
        if parts.iter().any(|part| self.needs_inspection(part)) {
            let inspection = self.primary.inspect(connection).boxed().shared();
            let sending = self.send_parts(connection, parts, Some(inspection.clone()));
            let _ = join(sending, inspection).await;
        } else {
            self.send_parts(connection, parts, None).await;
        }
    }

    /// Makes parts that one script call can take each.
    async fn split(&self, connection: &Arc<Connection>, mut batch: Batch) -> Vec<Batch> {
        let mut has_one_server = self.has_one_server(connection);
        let is_split = Operation::has_keys_in_several_slots;
        if has_one_server != Some(true)
            && let Some(first) = batch.operations.iter().find(|it| is_split(it))
        {
            let finding = match has_one_server {
                Some(known) => Ok(known),
                None => connection.prove_one_server(&first.name()).await,
            };
            has_one_server = finding.as_ref().ok().copied();
            match finding {
                Ok(true) => {}
                Ok(false) => batch
                    .extract(is_split)
                    .fail(errors::split_name_behind_proxy()),
                Err(failure) => batch.extract(is_split).fail(failure.with_known_outcome()),
            }
        }
        if has_one_server == Some(true) {
            let by_slot = self.state.lock().checks_slots;
            return batch.split_by(|it| by_slot.then(|| hash_slot(it.main_key())));
        }
        let parts = batch.split_by(|it| it.main_key().to_vec());
        if let (None, [first, _, ..]) = (has_one_server, &parts[..]) {
            let (connection, name) = (connection.clone(), first.operations[0].name().into_owned());
            (self.background).start(async move { drop(connection.prove_one_server(&name).await) });
        }
        parts
    }

    /// A part that is refused whole is sent again one by one, so that a bad key fails only its own.
    fn send_parts<'a>(
        self: &'a Arc<Self>,
        connection: &'a Arc<Connection>,
        parts: Vec<Batch>,
        inspection: Option<Inspection<'a>>,
    ) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            let inspection = &inspection;
            let send = |part| async move {
                if let Some(refused) = self.try_send(connection, part, inspection.as_ref()).await {
                    let singles = refused.singles();
                    self.send_parts(connection, singles, inspection.clone())
                        .await;
                }
            };
            join_all(parts.into_iter().map(send)).await;
        })
    }

    /// After a lost connection or a failover the server may lack the scripts. A `NOSCRIPT` would cost each batch a round
    /// trip and hold up the others, just when holders must find out whether their locks are gone.
    fn how_to_call(&self, connection: &Connection, batch: &Batch) -> By {
        let may_be_missing = self.dialer.recheck.latest().is_some()
            && (batch.script()).is_some_and(|it| connection.is_first_use(it.id()));
        if may_be_missing || batch.keeps_order {
            By::Text
        } else {
            By::Digest
        }
    }

    /// Answers or redirects the callers, unless it gives back a refused batch of several.
    async fn try_send(
        self: &Arc<Self>,
        connection: &Arc<Connection>,
        batch: Batch,
        inspection: Option<&Inspection<'_>>,
    ) -> Option<Batch> {
        let channels = self.dialer.channels();
        let run = |by| script::run(connection, &batch.operations, by, channels, self.asking);
        let mut reply = run(self.how_to_call(connection, &batch)).await;
        if let Ok(BatchReply::NoScript) = reply {
            self.state.lock().repeats += 1;
            reply = Box::pin(run(By::Text)).await;
            self.state.lock().repeats -= 1;
        }
        match reply {
            Ok(BatchReply::Ran(replies)) => {
                let inspected = match inspection {
                    Some(inspection) => inspection.clone().await,
                    None => Ok(()),
                };
                let action = batch.operations.first()?.action;
                let replies = replies
                    .iter()
                    .map(|reply| match decode(connection, action, reply) {
                        // The key has left its slot's primary, where its sharded messages are heard. So waiters poll.
                        Ok(Outcome::Refused(left))
                            if self.asking && !(0..POLL_MILLIS).contains(&left) =>
                        {
                            Ok(Outcome::Refused(POLL_MILLIS))
                        }
                        reply => reply,
                    });
                let zeros = iter::repeat_with(|| Ok(Outcome::Done(0)));
                let calls = batch.into_calls().zip(replies.chain(zeros));
                let calls = calls.map(|(call, reply)| match &inspected {
                    Err(failure) if call.0.depends_on_primary() => {
                        let reply = call.0.replication.unconfirmed(reply, failure);
                        (call, reply)
                    }
                    _ => (call, reply),
                });
                if self.primary.needs_checks() {
                    self.answer_when_durable(connection, calls);
                } else {
                    calls.for_each(|((_, caller), reply)| drop(caller.send(reply)));
                }
            }
            Ok(BatchReply::Refused(message)) => {
                let redirection = Redirection::parse(&message, &self.primary.address);
                match redirection.zip(self.router.upgrade()) {
                    // Before Redis 7, `ASK` means that any of the keys is missing. The others must not be made anew elsewhere.
                    Some((redirection, _)) if redirection.asking && batch.operations.len() > 1 => {
                        return Some(batch);
                    }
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
        self.close_forgotten(state);
        if let Some(connection) = state.connections[0].as_ref().filter(|it| !it.is_closed()) {
            return connection.clone();
        }
        let address = &self.primary.address;
        let connection = match &state.closed {
            Some(cause) => Connection::failed(address.clone(), cause.clone()),
            None => {
                let primary = self.primary.clone();
                let renews = self.background.runtime_id() == Some(self.runtime.id());
                let purpose = Purpose::Commands { primary, renews };
                self.dialer.dial(address, purpose, &self.runtime)
            }
        };
        state.connections[0].insert(connection).clone()
    }

    pub fn is_connected(&self) -> bool {
        let connections = &self.state.lock().connections;
        connections.iter().flatten().any(|it| !it.is_closed())
    }

    /// Closes the connections if a reply is overdue. Replies come in order, so no later one can arrive, and what
    /// silenced one connection has probably hit the other too.
    pub fn enforce_deadlines(&self) {
        let (now, mut state) = (self.background.now(), self.state.lock());
        // A renewal in the queue cannot wait for as long as the batches before it could.
        let queued = state.queue.iter().map(|call| call.0.timeout).min();
        let batches = state.pending_replies.iter().flatten();
        let overdue = batches
            .map(|pending| (pending, pending.limit.min(queued.unwrap_or(Duration::MAX))))
            .chain(state.waiting.iter().map(|wait| (wait, wait.limit)))
            .find(|(pending, limit)| {
                let connection = &pending.connection;
                now > connection.silent_since(pending.since) + *limit && !connection.is_closed()
            });
        let Some((pending, limit)) = overdue else {
            return;
        };
        let (was_open, failure) = (pending.connection.has_opened(), Failure::timed_out(limit));
        let queued: Batch = state.queue.drain(..).collect();
        drop(state);
        if was_open {
            self.hang_up(&failure);
            return queued.fail(failure);
        }
        queued.fail(self.dialer.unreachable(&self.primary.address, failure));
    }

    pub fn close(&self, cause: Failure) {
        self.state.lock().closed = Some(cause.clone());
        self.hang_up(&cause);
    }

    pub fn hang_up(&self, cause: &Failure) {
        let connections = take(&mut self.state.lock().connections);
        for connection in connections.iter().flatten() {
            connection.close(cause.clone());
        }
    }
}
