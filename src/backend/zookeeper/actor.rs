//! The task that acts for one object, one request at a time, for as long as there is anything to keep.

use std::collections::VecDeque;
use std::future::{pending, ready};
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::Instant;
use zookeeper_client::SessionId;

use super::Shared;
use super::alarm::Alarm;
use super::connection::Connection;
use super::paths::LockPath;
use super::queue::{Note, Queue, WaitCondition};
use super::session::Link;
use crate::backend::{Attempt, Claim, Command, Grant, HoldId, Kind, Released, Renewal};
use crate::failure::Failure;
use crate::runtime::clock;

/// How old a hold must be before its own node is watched for a forced unlock. A hot lock is spared that.
const OWN_WATCH_AFTER: Duration = Duration::from_millis(20);
/// The pause after a server has refused background work, such as deleting a node or setting a watch.
const CHORE_PAUSE: Duration = Duration::from_millis(250);

/// Closed once the request is overdue.
pub(super) type ReplySender<T> = oneshot::Sender<Result<T, Failure>>;

pub(super) enum Message {
    Note(Note),
    Request(ActorRequest),
}

pub(super) enum ActorRequest {
    Take(Claim, ReplySender<Attempt>),
    /// Answers with the name of a hold's node.
    NodeOf(HoldId, ReplySender<Option<String>>),
    TakeBeside(Claim, String, ReplySender<Option<Grant>>),
    Renew(Renewal, ReplySender<Option<Grant>>),
    Release(HoldId, ReplySender<Option<Released>>),
    Pass(HoldId, Claim, ReplySender<Option<Grant>>),
    Force(ReplySender<bool>),
    Inspect(ReplySender<Option<Duration>>),
    Command(Command, HoldId, ReplySender<Vec<i64>>),
    /// Answers whether a hold remains.
    Drain(ReplySender<bool>),
}

pub(super) struct ObjectActor {
    shared: Arc<Shared>,
    queue: Queue,
    link: watch::Receiver<Link>,
    /// The connection that was up at the last look.
    connection: Option<Weak<Connection>>,
    /// The owner of the nodes.
    session: Option<SessionId>,
    alarm: Option<Alarm>,
    chores_paused_until: Option<Instant>,
}

/// Answers a request with `$work`, which is not begun if the request is overdue by then.
macro_rules! answer {
    ($actor:ident, $answer:ident, $work:ident($($argument:expr),*)) => {
        match $actor.connect_for(&$answer).await {
            None => {}
            Some(Ok(connection)) => {
                let work = $actor.queue.$work(&connection, $($argument),*);
                let _ = $answer.send(connection.guard(work).await);
            }
            Some(Err(failure)) => drop($answer.send(Err(failure))),
        }
    };
}

impl ObjectActor {
    pub fn new(shared: Arc<Shared>, kind: Kind, name: &str) -> Self {
        Self {
            queue: Queue::new(kind, LockPath::new(&shared.root, name)),
            link: shared.session.link(),
            shared,
            connection: None,
            session: None,
            alarm: None,
            chores_paused_until: None,
        }
    }

    pub async fn run(mut self, name: Arc<str>, mut inbox: mpsc::UnboundedReceiver<Message>) {
        let mut requests = VecDeque::new();
        let mut first = None;
        loop {
            self.follow_link();
            // Notes go ahead, so that a waiter's node and its first request share a round trip.
            while let Some(message) = first.take().or_else(|| inbox.try_recv().ok()) {
                match message {
                    Message::Note(note) => self.queue.note(note),
                    Message::Request(request) if self.is_urgent(&request) => {
                        let urgent = requests.iter().take_while(|each| self.is_urgent(each));
                        requests.insert(urgent.count(), request);
                    }
                    Message::Request(request) => requests.push_back(request),
                }
            }
            if let Some(request) = requests.pop_front() {
                self.serve(request).await;
            }
            let next_chore = self.do_chores().await;
            if requests.is_empty()
                && self.queue.is_idle()
                && self.shared.retire(self.queue.kind, &name, &inbox)
            {
                return;
            }
            tokio::select! {
                biased;
                condition = Alarm::sounded(&mut self.alarm) => match condition {
                    Some(WaitCondition::Ahead(node) | WaitCondition::Held(node)) => self.queue.observe_deletion(&[node]),
                    Some(WaitCondition::Room(_)) => self.queue.unblock(),
                    None => {}
                },
                () = ready(()), if !requests.is_empty() => {}
                message = inbox.recv() => first = message,
                _ = self.link.changed() => {}
                () = until(next_chore) => {}
            }
        }
    }

    /// A holder's requests go before attempts, so that many waiters cannot make it miss a renewal.
    fn is_urgent(&self, request: &ActorRequest) -> bool {
        let (ActorRequest::Renew(Renewal { id, .. }, _)
        | ActorRequest::Release(id, _)
        | ActorRequest::NodeOf(id, _)
        | ActorRequest::Pass(id, ..)) = request
        else {
            return false;
        };
        self.queue.holds.of(*id).next().is_some()
    }

    /// Catches up with what has become of the connection and the session, and gives the connection.
    fn follow_link(&mut self) -> Option<Arc<Connection>> {
        let current = match &*self.link.borrow_and_update() {
            Link::Up(connection) => Some(connection.clone()),
            _ => None,
        };
        let known = self.connection.as_ref().map(Weak::as_ptr);
        if known == current.as_ref().map(Arc::as_ptr) {
            return current;
        }
        self.connection = current.as_ref().map(Arc::downgrade);
        (self.alarm, self.chores_paused_until) = (None, None);
        if let Some(connection) = &current {
            let session = connection.client.session_id();
            if self
                .session
                .replace(session)
                .is_some_and(|id| id != session)
            {
                self.queue.start_anew();
            }
        }
        // Waiters are woken also when the connection breaks, so that they learn of the outage.
        self.queue.wake();
        current
    }

    async fn connect(&mut self) -> Result<Arc<Connection>, Failure> {
        let connection = self.shared.session.connection().await?;
        self.follow_link();
        self.queue.expire();
        Ok(connection)
    }

    /// `None` if the request is overdue.
    async fn connect_for<T>(
        &mut self,
        answer: &ReplySender<T>,
    ) -> Option<Result<Arc<Connection>, Failure>> {
        if answer.is_closed() {
            return None;
        }
        Some(self.connect().await).filter(|_| !answer.is_closed())
    }

    async fn serve(&mut self, request: ActorRequest) {
        use ActorRequest::*;
        match request {
            Take(claim, to) => self.take(claim, to).await,
            NodeOf(id, to) => {
                let hold = self.queue.holds.of(id).next();
                let _ = to.send(Ok(hold.map(|hold| hold.node.name.clone())));
            }
            TakeBeside(claim, writer, to) => answer!(self, to, take_beside(&claim, &writer)),
            Renew(renewal, to) => answer!(self, to, renew(renewal)),
            Pass(from, claim, to) => self.pass(from, &claim, to).await,
            Force(to) => answer!(self, to, force_unlock()),
            Inspect(to) => answer!(self, to, inspect()),
            Release(id, to) => drop(to.send(self.release(id).await)),
            Command(command, id, to) => self.command(command, id, to).await,
            Drain(answer) => {
                self.queue.expire();
                let _ = self.tidy().await;
                let _ = answer.send(Ok(!self.queue.holds.is_empty()));
            }
        }
    }

    async fn take(&mut self, claim: Claim, answer: ReplySender<Attempt>) {
        let attempt = match self.connect_for(&answer).await {
            None => return,
            Some(Ok(connection)) => {
                let attempt = async {
                    match claim.place {
                        Some(place) => self.queue.take_in_turn(&connection, &claim, place).await,
                        None => self.queue.take_at_once(&connection, &claim).await,
                    }
                };
                connection.guard(attempt).await
            }
            Some(Err(failure)) => Err(failure),
        };
        self.queue.leave(claim.id);
        if let Some(pool) = &mut self.queue.pool {
            pool.leases.discard_waiting();
        }
        // The caller's next step must not meet these nodes. If this fails, it becomes a chore.
        if matches!(attempt, Ok(Attempt::Busy(_))) {
            let _ = self.tidy().await;
        }
        let _ = answer.send(attempt);
    }

    async fn pass(&mut self, from: HoldId, to: &Claim, answer: ReplySender<Option<Grant>>) {
        let passed = match self.connect_for(&answer).await {
            None => return,
            Some(Ok(connection)) => self.cool_down(&connection, from, to).await,
            Some(Err(failure)) => Err(failure.with_known_outcome()),
        };
        let _ = answer.send(passed);
    }

    async fn cool_down(
        &mut self,
        connection: &Arc<Connection>,
        from: HoldId,
        to: &Claim,
    ) -> Result<Option<Grant>, Failure> {
        let (queue, session) = (&mut self.queue, &self.shared.session);
        // This only checks the nodes on the server, so if it fails it has changed nothing.
        let passed = connection.guard(queue.pass(connection, from, to)).await;
        let Some(grant) = passed.map_err(Failure::with_known_outcome)? else {
            return Ok(None);
        };
        let secured = queue.secure_cool_down(session, connection, to).await;
        let secured = secured.map_err(Failure::with_unknown_outcome)?;
        // Another server may not have the new node yet, and a hold that seems gone is deleted. Reads wait for this.
        if let Some(other) = self.follow_link().filter(|it| !Arc::ptr_eq(it, connection)) {
            drop(other.client.sync("/"));
        }
        Ok(secured.then_some(grant))
    }

    async fn command(&mut self, command: Command, request: HoldId, answer: ReplySender<Vec<i64>>) {
        let outcome = match self.connect_for(&answer).await {
            None => return,
            Some(Ok(connection)) => {
                let until = clock::now() + self.shared.request_life;
                let work = self.queue.command(&connection, command, request, until);
                // It has several steps, and any but the first may fail after the change.
                (connection.guard(work).await).map_err(Failure::with_unknown_outcome)
            }
            Some(Err(failure)) => Err(failure),
        };
        // The engine repeats no command whose answer has reached it.
        let is_final = !outcome.as_ref().is_err_and(Failure::is_transient);
        if let (Ok(()), true, Some(pool)) = (answer.send(outcome), is_final, &mut self.queue.pool) {
            pool.receipts.discard(request);
        }
    }

    /// The nodes are given up at once, so they are deleted in the end whatever becomes of this request.
    async fn release(&mut self, id: HoldId) -> Result<Option<Released>, Failure> {
        let holds = self.queue.holds.remove(id).into_iter();
        let nodes: Vec<String> = holds.map(|hold| hold.node.name).collect();
        for node in &nodes {
            self.queue.holder_nodes().discard(node.clone());
        }
        let session = self.session;
        let missing = self.tidy().await.map_err(Failure::with_unknown_outcome)?;
        let is_whole = !nodes.is_empty() && !missing.iter().any(|node| nodes.contains(node));
        let released = is_whole && session == self.session;
        // The server's queue is fair, so the engine need not pause for other clients' waiters.
        Ok(released.then_some(Released { listeners: 0 }))
    }

    async fn tidy(&mut self) -> Result<Vec<String>, Failure> {
        if self.queue.is_tidy() {
            return Ok(Vec::new());
        }
        let connection = self.connect().await?;
        connection.guard(self.queue.tidy(&connection)).await
    }

    /// Does what no request waits for. Returns when there will be more of that.
    async fn do_chores(&mut self) -> Option<Instant> {
        let connection = self.follow_link();
        self.queue.expire();
        let now = clock::now();
        self.chores_paused_until.take_if(|until| *until <= now);
        let (watched, watch_from) = self.condition(now);
        self.alarm
            .take_if(|alarm| Some(&alarm.condition) != watched.as_ref());
        if let Some(connection) = connection.filter(|_| self.chores_paused_until.is_none()) {
            let chores = async {
                let queue = &mut self.queue;
                queue.tidy(&connection).await?;
                queue.nodes.fill(&connection, queue.places.len()).await?;
                if let Some(condition) = watched.filter(|_| self.alarm.is_none()) {
                    self.alarm = Some(Alarm::set(&connection, queue, condition).await?);
                }
                Ok(())
            };
            if connection.guard(chores).await.is_err() {
                self.chores_paused_until = Some(clock::now() + CHORE_PAUSE);
                // The waiter's own request will meet the failure, and report it.
                self.queue.wake();
            }
        }
        let times = [
            self.queue.next_expiry(),
            watch_from,
            self.chores_paused_until,
        ];
        times.into_iter().flatten().min()
    }

    /// What to set a watch for now, or else the time at which to set one.
    fn condition(&self, now: Instant) -> (Option<WaitCondition>, Option<Instant>) {
        let sole_hold = (self.queue.holds.iter().next()).filter(|_| !self.queue.kind.is_shared());
        match sole_hold {
            _ if !self.queue.is_watched() => (None, None),
            Some(hold) if now < hold.since + OWN_WATCH_AFTER => {
                (None, Some(hold.since + OWN_WATCH_AFTER))
            }
            Some(hold) => (Some(WaitCondition::Held(hold.node.name.clone())), None),
            None => (self.queue.blocker.clone(), None),
        }
    }
}

async fn until(time: Option<Instant>) {
    match time {
        Some(time) => clock::sleep_until(time).await,
        None => pending().await,
    }
}
