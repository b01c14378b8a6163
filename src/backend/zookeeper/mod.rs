//! `zookeeper://`: ephemeral sequential nodes, in the layout of Curator's `InterProcessMutex`.
//!
//! Everything runs on the client's own thread: one task keeps the [session], and each name in use has a
//! [clerk].

mod clerk;
mod connection;
mod errors;
mod nodes;
mod order;
mod paths;
mod queue;
mod requests;
mod session;

use std::collections::HashMap;
use std::sync::{Arc, Once, Weak};
use std::time::Duration;

use clerk::{Answer, Clerk, Message, Request};
use futures_util::TryFutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use queue::Note;
use session::{Farewell, Session};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::{
    Abilities, Attempt, Backend, Claim, Fencing, Grant, HoldId, Kind, Listener, Object, Pass,
    Queue, Released, Renewal, Reply, Support, Watch,
};
use crate::config::{Timing, ZooKeeperTarget};
use crate::failure::Failure;
use crate::runtime::Home;

pub(crate) struct ZooKeeperBackend {
    shared: Arc<Shared>,
    response_timeout: Duration,
}

struct Shared {
    root: String,
    session: Arc<Session>,
    started: Once,
    clerks: Mutex<HashMap<Arc<str>, mpsc::UnboundedSender<Message>>>,
    home: Home,
}

impl Shared {
    fn start(&self) {
        self.started
            .call_once(|| self.home.spawn(self.session.clone().run()));
    }

    fn post(self: &Arc<Self>, name: &str, message: Message) {
        let mut clerks = self.clerks.lock();
        if let Some(clerk) = clerks.get(name) {
            // This fails only once the client has stopped.
            let _ = clerk.send(message);
            return;
        }
        let (name, (clerk, inbox)) = (Arc::<str>::from(name), mpsc::unbounded_channel());
        let _ = clerk.send(message);
        clerks.insert(name.clone(), clerk);
        drop(clerks);
        self.start();
        let clerk = Clerk::new(self.clone(), &name);
        self.home.spawn(clerk.run(name, inbox));
    }

    /// Lets a clerk go, unless it has mail.
    fn retire(&self, name: &str, inbox: &mpsc::UnboundedReceiver<Message>) -> bool {
        let mut clerks = self.clerks.lock();
        inbox.is_empty() && clerks.remove(name).is_some()
    }
}

/// Posts a note when it is dropped.
struct Token {
    shared: Arc<Shared>,
    name: String,
    id: HoldId,
    note: fn(HoldId) -> Note,
}

impl Drop for Token {
    fn drop(&mut self) {
        let note = (self.note)(self.id);
        self.shared.post(&self.name, Message::Note(note));
    }
}

impl ZooKeeperBackend {
    pub fn new(target: ZooKeeperTarget, timing: &Timing, home: Home) -> Self {
        Self {
            shared: Arc::new(Shared {
                session: Arc::new(Session::new(&target, timing)),
                root: target.root,
                started: Once::new(),
                clerks: Mutex::default(),
                home,
            }),
            response_timeout: timing.response_timeout,
        }
    }

    fn ask<T: Send + 'static>(
        &self,
        name: &str,
        limit: Duration,
        request: impl FnOnce(Answer<T>) -> Request,
    ) -> Reply<'static, T> {
        let (answer, answered) = oneshot::channel();
        self.shared.post(name, Message::Request(request(answer)));
        self.within(limit, async {
            answered.await.unwrap_or_else(|_| Err(errors::closed()))
        })
    }

    /// Runs `work` on the client's own thread, since the caller's may have no timer.
    fn within<T: Send + 'static>(
        &self,
        limit: Duration,
        work: impl Future<Output = Result<T, Failure>> + Send + 'static,
    ) -> Reply<'static, T> {
        let (reply, replied) = oneshot::channel();
        self.shared.home.spawn(async move {
            let overdue = |_| Err(Failure::timed_out(limit).with_unknown_outcome());
            let _ = reply.send(timeout(limit, work).await.unwrap_or_else(overdue));
        });
        Box::pin(async {
            let stopped = |_| Err(errors::closed().with_unknown_outcome());
            replied.await.unwrap_or_else(stopped)
        })
    }

    fn token(&self, name: &str, id: HoldId, note: fn(HoldId) -> Note) -> Watch {
        let (shared, name) = (self.shared.clone(), name.to_owned());
        Box::new(Token {
            shared,
            name,
            id,
            note,
        })
    }
}

impl Object for ZooKeeperBackend {
    fn abilities(&self) -> Abilities {
        Abilities {
            fencing: Fencing::Own,
            queue: Queue::Reserved,
            ..Abilities::LEAST
        }
    }

    fn take<'a>(&'a self, name: &'a str, claim: &'a Claim) -> Reply<'a, Attempt> {
        self.ask(name, claim.timeout, |to| Request::Take(claim.clone(), to))
    }

    fn renew<'a>(&'a self, name: &'a str, renewal: &'a Renewal) -> Reply<'a, Option<Grant>> {
        self.ask(name, renewal.timeout, |to| Request::Renew(*renewal, to))
    }

    fn release<'a>(&'a self, name: &'a str, id: HoldId) -> Reply<'a, Option<Released>> {
        self.ask(name, self.response_timeout, |to| Request::Release(id, to))
    }

    fn pass<'a>(&'a self, name: &'a str, pass: Pass<'a>) -> Reply<'a, Option<Grant>> {
        let request = |to| Request::Pass(pass.from, pass.to.clone(), to);
        self.ask(name, pass.to.timeout, request)
    }

    fn force_unlock<'a>(&'a self, name: &'a str) -> Reply<'a, bool> {
        let forced = self.ask(name, self.response_timeout, Request::Force);
        Box::pin(forced.map_err(Failure::with_unknown_outcome))
    }

    fn inspect<'a>(&'a self, name: &'a str) -> Reply<'a, Option<Duration>> {
        self.ask(name, self.response_timeout, Request::Inspect)
    }

    fn watch(&self, name: &str, listener: Weak<dyn Listener>) -> Watch {
        let id = HoldId::next();
        let note = Note::Watch(id, listener);
        self.shared.post(name, Message::Note(note));
        self.token(name, id, Note::Unwatch)
    }

    fn reserve(&self, name: &str, place: HoldId) -> Option<Watch> {
        self.shared.post(name, Message::Note(Note::Reserve(place)));
        Some(self.token(name, place, Note::Leave))
    }
}

impl Backend for ZooKeeperBackend {
    fn support(&self, kind: Kind) -> Support {
        match kind {
            Kind::Fair => Support::AsLock,
            _ => Support::None,
        }
    }

    fn ping(&self) -> Reply<'_, ()> {
        self.shared.start();
        let session = self.shared.session.clone();
        self.within(self.response_timeout, async move {
            let connection = session.connection().await?;
            let synced = async { connection.client.sync("/").await };
            let synced = synced.map_err(|error| errors::failure(error, "/"));
            connection.guard(synced).await
        })
    }

    /// Also ends the session, unless that would free a lock whose work may still be running.
    fn drain(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            let names: Vec<_> = self.shared.clerks.lock().keys().cloned().collect();
            let drain = |name: &Arc<str>| self.ask(name, self.response_timeout, Request::Drain);
            let mut holds = false;
            for drained in names.iter().map(drain).collect::<Vec<_>>() {
                holds |= drained.await.unwrap_or(true);
            }
            if !holds && self.shared.started.is_completed() {
                self.shared.session.end(Farewell::Close);
                self.shared.session.ended().await;
            }
        })
    }

    fn close(&self) {
        self.shared.session.end(Farewell::HangUp);
    }
}
