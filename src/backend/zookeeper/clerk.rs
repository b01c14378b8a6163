//! The task that acts for one name, one request at a time, for as long as there is anything to keep.

use std::collections::VecDeque;
use std::future::{pending, ready};
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, sleep_until};
use zookeeper_client::{Error, EventType, SessionId};

use super::connection::Connection;
use super::paths::LockPath;
use super::queue::{Note, Queue};
use super::session::Link;
use super::{Shared, errors};
use crate::backend::{Attempt, Claim, Grant, HoldId, Released, Renewal};
use crate::failure::Failure;

/// How old a hold must be before its own node is watched for a forced unlock. A hot lock is spared that.
const OWN_WATCH_AFTER: Duration = Duration::from_millis(20);
/// The pause after a server has refused a chore.
const CHORE_PAUSE: Duration = Duration::from_millis(250);

/// Closed once the request is overdue.
pub(super) type Answer<T> = oneshot::Sender<Result<T, Failure>>;

pub(super) enum Message {
    Note(Note),
    Request(Request),
}

pub(super) enum Request {
    Take(Claim, Answer<Attempt>),
    Renew(Renewal, Answer<Option<Grant>>),
    Release(HoldId, Answer<Option<Released>>),
    Pass(HoldId, Claim, Answer<Option<Grant>>),
    Force(Answer<bool>),
    Inspect(Answer<Option<Duration>>),
    /// Answers whether a hold remains.
    Drain(Answer<bool>),
}

/// A watch on one node.
struct Alarm {
    node: String,
    /// Says whether the node was deleted.
    event: BoxFuture<'static, bool>,
}

pub(super) struct Clerk {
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
    ($clerk:ident, $answer:ident, |$connection:ident| $work:expr) => {
        match $clerk.connect_for(&$answer).await {
            None => {}
            Some(Ok($connection)) => drop($answer.send($connection.guard($work).await)),
            Some(Err(failure)) => drop($answer.send(Err(failure))),
        }
    };
}

impl Clerk {
    pub fn new(shared: Arc<Shared>, name: &str) -> Self {
        Self {
            queue: Queue::new(LockPath::new(&shared.root, name)),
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
            if requests.is_empty() && self.queue.is_idle() && self.shared.retire(&name, &inbox) {
                return;
            }
            tokio::select! {
                biased;
                (node, deleted) = sounded(&mut self.alarm) => if deleted {
                    self.queue.observe_deletion(&node);
                },
                () = ready(()), if !requests.is_empty() => {}
                message = inbox.recv() => first = message,
                _ = self.link.changed() => {}
                () = until(next_chore) => {}
            }
        }
    }

    /// The holder goes ahead, so that no crowd of attempts costs it its lock.
    fn is_urgent(&self, request: &Request) -> bool {
        let (Request::Renew(Renewal { id, .. }, _)
        | Request::Release(id, _)
        | Request::Pass(id, ..)) = request
        else {
            return false;
        };
        self.queue.hold.as_ref().is_some_and(|hold| hold.id == *id)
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
                self.queue.revoke();
                self.queue.nodes.forget_all();
            }
        }
        // Also when it breaks: that is how a waiter learns of an outage.
        self.queue.ring();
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
        answer: &Answer<T>,
    ) -> Option<Result<Arc<Connection>, Failure>> {
        if answer.is_closed() {
            return None;
        }
        Some(self.connect().await).filter(|_| !answer.is_closed())
    }

    async fn serve(&mut self, request: Request) {
        match request {
            Request::Take(claim, answer) => match claim.place {
                Some(place) => answer!(self, answer, |connection| {
                    self.queue.take_in_turn(&connection, &claim, place)
                }),
                None => self.take_at_once(claim, answer).await,
            },
            Request::Renew(renewal, answer) => answer!(self, answer, |connection| {
                self.queue.renew(&connection, renewal)
            }),
            Request::Pass(from, to, answer) => answer!(self, answer, |connection| {
                self.queue.pass(&connection, from, &to)
            }),
            Request::Force(answer) => answer!(self, answer, |connection| {
                self.queue.force_unlock(&connection)
            }),
            Request::Inspect(answer) => answer!(self, answer, |connection| {
                self.queue.inspect(&connection)
            }),
            Request::Release(id, answer) => drop(answer.send(self.release(id).await)),
            Request::Drain(answer) => {
                self.queue.expire();
                let _ = self.tidy().await;
                let _ = answer.send(Ok(self.queue.hold.is_some()));
            }
        }
    }

    async fn take_at_once(&mut self, claim: Claim, answer: Answer<Attempt>) {
        let attempt = match self.connect_for(&answer).await {
            None => return,
            Some(Ok(connection)) => {
                let attempt = self.queue.take_at_once(&connection, &claim);
                connection.guard(attempt).await
            }
            Some(Err(failure)) => Err(failure),
        };
        // The caller's next step must not meet the node. If this fails, it becomes a chore.
        if self.queue.leave(claim.id).is_some() && attempt.is_ok() {
            let _ = self.tidy().await;
        }
        let _ = answer.send(attempt);
    }

    /// The node is given up at once, so it is deleted in the end whatever becomes of this request.
    async fn release(&mut self, id: HoldId) -> Result<Option<Released>, Failure> {
        let node = self.queue.hold.take_if(|hold| hold.id == id).map(|hold| {
            let name = hold.node.name.clone();
            self.queue.nodes.discard(hold.node);
            name
        });
        let session = self.session;
        let missing = self.tidy().await.map_err(Failure::with_unknown_outcome)?;
        let released = node.is_some_and(|node| !missing.contains(&node) && session == self.session);
        // The server's queue is fair, so there is nobody to stand back for.
        Ok(released.then_some(Released { listeners: 0 }))
    }

    async fn tidy(&mut self) -> Result<Vec<String>, Failure> {
        if self.queue.nodes.is_tidy() {
            return Ok(Vec::new());
        }
        let connection = self.connect().await?;
        connection.guard(self.queue.nodes.tidy(&connection)).await
    }

    /// Does what no request waits for. Returns when there will be more of that.
    async fn do_chores(&mut self) -> Option<Instant> {
        let connection = self.follow_link();
        self.queue.expire();
        let now = Instant::now();
        self.chores_paused_until.take_if(|until| *until <= now);
        let (watched, watch_from) = self.node_to_watch(now);
        self.alarm
            .take_if(|alarm| Some(&alarm.node) != watched.as_ref());
        if let Some(connection) = connection.filter(|_| self.chores_paused_until.is_none()) {
            let chores = async {
                let nodes = &mut self.queue.nodes;
                nodes.tidy(&connection).await?;
                nodes.fill(&connection, self.queue.places.len()).await?;
                match watched.filter(|_| self.alarm.is_none()) {
                    Some(node) => self.set_alarm(&connection, node).await,
                    None => Ok(()),
                }
            };
            if connection.guard(chores).await.is_err() {
                self.chores_paused_until = Some(Instant::now() + CHORE_PAUSE);
                // The waiter's own request will meet the failure, and report it.
                self.queue.ring();
            }
        }
        let expiry = self.queue.hold.as_ref().map(|hold| hold.expiry);
        let times = [expiry, watch_from, self.chores_paused_until];
        times.into_iter().flatten().min()
    }

    /// Or else when there will be one.
    fn node_to_watch(&self, now: Instant) -> (Option<String>, Option<Instant>) {
        match &self.queue.hold {
            _ if !self.queue.is_watched() => (None, None),
            Some(hold) if now < hold.since + OWN_WATCH_AFTER => {
                (None, Some(hold.since + OWN_WATCH_AFTER))
            }
            Some(hold) => (Some(hold.node.name.clone()), None),
            None => (self.queue.blocker.clone(), None),
        }
    }

    async fn set_alarm(
        &mut self,
        connection: &Arc<Connection>,
        node: String,
    ) -> Result<(), Failure> {
        let path = self.queue.nodes.path.child(&node);
        let event: BoxFuture<'static, bool> =
            match connection.client.get_and_watch_data(&path).await {
                Ok((_, _, watcher)) => {
                    let connection = connection.clone();
                    Box::pin(async move {
                        let event = connection.guard(async { Ok(watcher.changed().await) });
                        let is_deletion = |kind| kind == EventType::NodeDeleted;
                        event.await.is_ok_and(|event| is_deletion(event.event_type))
                    })
                }
                Err(Error::NoNode) => Box::pin(ready(true)),
                Err(error) => return Err(errors::failure(error, &path)),
            };
        self.alarm = Some(Alarm { node, event });
        Ok(())
    }
}

/// Waits for the alarm's event, and then removes it.
async fn sounded(alarm: &mut Option<Alarm>) -> (String, bool) {
    let Some(Alarm { node, event }) = alarm else {
        return pending().await;
    };
    let deleted = event.await;
    let node = std::mem::take(node);
    *alarm = None;
    (node, deleted)
}

async fn until(time: Option<Instant>) {
    match time {
        Some(time) => sleep_until(time).await,
        None => pending().await,
    }
}
