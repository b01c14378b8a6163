//! `zookeeper://`: ephemeral sequential nodes, in the layouts of Curator's recipes.
//!
//! Everything runs on the client's own thread: one task keeps the [session], and each object in use has an
//! [actor]. The two sides of a read/write lock have one each.

mod actor;
mod alarm;
mod calls;
mod commands;
mod connection;
mod cool_down;
mod errors;
mod holds;
mod nodes;
mod order;
mod paths;
mod pool;
mod queue;
mod receipts;
mod requests;
mod session;
mod status;
#[cfg(feature = "tls")]
mod tls;

use std::collections::HashMap;
use std::sync::{Arc, Once, Weak};
use std::time::Duration;

use actor::{ActorRequest, Message, ObjectActor, ReplySender};
use connection::Connection;
use futures_util::TryFutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use queue::Note;
use session::{Session, SessionEnd};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::{
    Abilities, Attempt, Backend, Claim, Command, Fencing, Grant, HoldId, Kind, Listener,
    LockStatus, Object, Pass, Queue, Released, Renewal, Reply, Support, Watch, on_drop,
};
use crate::config::{Timing, ZooKeeperTarget};
use crate::failure::Failure;
use crate::finding::Finding;
use crate::runtime::{BackgroundRuntime, Recheck};

/// The backend, and each kind of object.
pub(super) struct ZooKeeperBackend {
    shared: Arc<Shared>,
    kind: Kind,
    response_timeout: Duration,
}

type ObjectActors = HashMap<Arc<str>, mpsc::UnboundedSender<Message>>;

struct Shared {
    root: String,
    session: Arc<Session>,
    started: Once,
    actors: [Mutex<ObjectActors>; Kind::ALL.len()],
    request_life: Duration,
    background: BackgroundRuntime,
}

impl Shared {
    fn start(&self) {
        self.started
            .call_once(|| self.background.spawn(self.session.clone().run()));
    }

    fn post(self: &Arc<Self>, kind: Kind, name: &str, message: Message) {
        let mut actors = self.actors[kind as usize].lock();
        if let Some(actor) = actors.get(name) {
            // This fails only once the client has stopped.
            let _ = actor.send(message);
            return;
        }
        let (name, (actor, inbox)) = (Arc::<str>::from(name), mpsc::unbounded_channel());
        let _ = actor.send(message);
        actors.insert(name.clone(), actor);
        drop(actors);
        self.start();
        let actor = ObjectActor::new(self.clone(), kind, &name);
        self.background.spawn(actor.run(name, inbox));
    }

    /// Lets an actor end, unless it has requests waiting.
    fn retire(&self, kind: Kind, name: &str, inbox: &mpsc::UnboundedReceiver<Message>) -> bool {
        let mut actors = self.actors[kind as usize].lock();
        inbox.is_empty() && actors.remove(name).is_some()
    }
}

impl ZooKeeperBackend {
    pub fn new(
        target: ZooKeeperTarget,
        timing: &Timing,
        background: BackgroundRuntime,
        recheck: Recheck,
    ) -> Self {
        Self {
            shared: Arc::new(Shared {
                session: Arc::new(Session::new(&target, timing, recheck)),
                root: target.root,
                started: Once::new(),
                actors: Default::default(),
                request_life: timing.request_life(),
                background,
            }),
            kind: Kind::Lock,
            response_timeout: timing.response_timeout,
        }
    }

    fn of_kind(&self, kind: Kind) -> Self {
        let shared = self.shared.clone();
        Self {
            shared,
            kind,
            ..*self
        }
    }

    fn ask<T: Send + 'static>(
        &self,
        name: &str,
        limit: Duration,
        request: impl FnOnce(ReplySender<T>) -> ActorRequest,
    ) -> Reply<'static, T> {
        let (answer, answered) = oneshot::channel();
        self.shared
            .post(self.kind, name, Message::Request(request(answer)));
        self.within(limit, async {
            answered.await.unwrap_or_else(|_| Err(Failure::stopped()))
        })
    }

    /// For a request that needs no actor.
    fn on_connection<T: Send + 'static, F: Future<Output = Result<T, Failure>> + Send>(
        &self,
        work: impl FnOnce(Arc<Connection>) -> F + Send + 'static,
    ) -> Reply<'static, T> {
        self.shared.start();
        let session = self.shared.session.clone();
        self.within(self.response_timeout, async move {
            let connection = session.connection().await?;
            let work = async { work(connection.clone()).await };
            connection.guard(work).await
        })
    }

    /// Runs `work` on the client's own thread, since the caller's may have no timer.
    fn within<T: Send + 'static>(
        &self,
        limit: Duration,
        work: impl Future<Output = Result<T, Failure>> + Send + 'static,
    ) -> Reply<'static, T> {
        let (reply, replied) = oneshot::channel();
        self.shared.background.spawn(async move {
            let overdue = |_| Err(Failure::timed_out(limit).with_unknown_outcome());
            let _ = reply.send(timeout(limit, work).await.unwrap_or_else(overdue));
        });
        Box::pin(async {
            let stopped = |_| Err(Failure::stopped().with_unknown_outcome());
            replied.await.unwrap_or_else(stopped)
        })
    }

    /// Posts one note now, and the other when the result is dropped.
    fn note_until_dropped(
        &self,
        name: &str,
        first: Note,
        last: impl Fn() -> Note + Send + 'static,
    ) -> Watch {
        let (shared, kind, name) = (self.shared.clone(), self.kind, name.to_owned());
        shared.post(kind, &name, Message::Note(first));
        on_drop(move || shared.post(kind, &name, Message::Note(last())))
    }
}

impl Object for ZooKeeperBackend {
    fn abilities(&self) -> Abilities {
        Abilities {
            fencing: match self.kind {
                Kind::Lock => Fencing::Own,
                _ => Fencing::None,
            },
            queue: Queue::Reserved,
            ..Abilities::LEAST
        }
    }

    fn take<'a>(&'a self, name: &'a str, claim: &'a Claim) -> Reply<'a, Attempt> {
        let take = |to| ActorRequest::Take(claim.clone(), to);
        let in_line = move || self.ask(name, claim.timeout, take);
        let Some(write_hold) = claim.under else {
            return in_line();
        };
        let node_of = |to| ActorRequest::NodeOf(write_hold, to);
        let writer = self.of_kind(Kind::Write).ask(name, claim.timeout, node_of);
        Box::pin(async move {
            if let Some(writer) = writer.await? {
                let beside = |to| ActorRequest::TakeBeside(claim.clone(), writer, to);
                if let Some(grant) = self.ask(name, claim.timeout, beside).await? {
                    return Ok(Attempt::Granted(grant));
                }
            }
            in_line().await
        })
    }

    fn renew<'a>(&'a self, name: &'a str, renewal: &'a Renewal) -> Reply<'a, Option<Grant>> {
        let request = |to| ActorRequest::Renew(*renewal, to);
        self.ask(name, renewal.timeout, request)
    }

    fn release<'a>(&'a self, name: &'a str, id: HoldId) -> Reply<'a, Option<Released>> {
        let request = |to| ActorRequest::Release(id, to);
        self.ask(name, self.response_timeout, request)
    }

    fn pass<'a>(&'a self, name: &'a str, pass: Pass<'a>) -> Reply<'a, Option<Grant>> {
        // It does not hand over, so every pass is a cool-down.
        let request = |to| ActorRequest::Pass(pass.from, pass.to.clone(), to);
        self.ask(name, pass.to.timeout, request)
    }

    fn force_unlock<'a>(&'a self, name: &'a str) -> Reply<'a, bool> {
        let forced = self.ask(name, self.response_timeout, ActorRequest::Force);
        Box::pin(forced.map_err(Failure::with_unknown_outcome))
    }

    fn inspect<'a>(&'a self, name: &'a str) -> Reply<'a, Option<Duration>> {
        self.ask(name, self.response_timeout, ActorRequest::Inspect)
    }

    fn watch(&self, name: &str, listener: Weak<dyn Listener>) -> Watch {
        let id = HoldId::next();
        self.note_until_dropped(name, Note::Watch(id, listener), move || Note::Unwatch(id))
    }

    fn reserve(&self, name: &str, place: HoldId) -> Option<Watch> {
        Some(self.note_until_dropped(name, Note::Reserve(place), move || Note::Leave(place)))
    }

    fn command<'a>(&'a self, name: &'a str, command: Command, id: HoldId) -> Reply<'a, Vec<i64>> {
        let request = |to| ActorRequest::Command(command, id, to);
        self.ask(name, self.response_timeout, request)
    }
}

impl Backend for ZooKeeperBackend {
    fn support(&self, kind: Kind) -> Support {
        match kind {
            Kind::Fair => Support::AsLock,
            Kind::NonReentrant | Kind::Write | Kind::Read | Kind::Permits => {
                Support::Own(Box::new(self.of_kind(kind)))
            }
            _ => Support::None,
        }
    }

    fn ping(&self) -> Reply<'_, ()> {
        self.on_connection(|connection| async move {
            let synced = connection.client.sync("/").await;
            synced.map_err(|error| errors::failure(error, "/"))
        })
    }

    fn findings<'a>(&'a self, _: &'a str) -> Reply<'a, Vec<Finding>> {
        self.on_connection(|connection| async move {
            let (host, timeout) = (&connection.host, connection.session_timeout());
            Ok(vec![
                Finding::fine("topology", format!("A ZooKeeper ensemble, through {host}. A majority has each lock before it is granted.")),
                Finding::fine("session", format!("The servers grant {timeout:?}. The locks of a client that dies stay closed for that long.")),
            ])
        })
    }

    fn status<'a>(&'a self, key: &'a str) -> Reply<'a, LockStatus> {
        self.describe(key)
    }

    fn keys<'a>(&'a self, prefix: &'a str) -> Reply<'a, Vec<String>> {
        Box::pin(self.walk(prefix))
    }

    /// Also ends the session, unless that would free a lock whose work may still be running.
    fn drain(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            let mut drains = Vec::new();
            for (kind, actors) in Kind::ALL.into_iter().zip(&self.shared.actors) {
                let names: Vec<_> = actors.lock().keys().cloned().collect();
                let object = self.of_kind(kind);
                let drain =
                    |name: &Arc<str>| object.ask(name, self.response_timeout, ActorRequest::Drain);
                drains.extend(names.iter().map(drain));
            }
            let mut holds = false;
            for drained in drains {
                holds |= drained.await.unwrap_or(true);
            }
            if !holds && self.shared.started.is_completed() {
                self.shared.session.end(SessionEnd::Close);
                self.shared.session.ended().await;
            }
        })
    }

    fn close(&self) {
        self.shared.session.end(SessionEnd::HangUp);
    }
}
