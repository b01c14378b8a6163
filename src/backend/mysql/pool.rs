//! A client's connections, and who may use how many.
//!
//! Gates and waiters keep a connection for long. Each kind has a share of its own, and neither takes the
//! last connection that is left to commands, so a release or a renewal never waits for them.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{OptionFuture, join_all};
use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinHandle;
use tokio::time::Instant;

use super::connect::{Connection, Connector};
use super::link::Link;
use super::sql::Sql;
use crate::failure::Failure;
use crate::runtime::Recheck;

/// A connection that has been idle for longer is pinged first, since a request on a dead one is not repeated.
const TRUSTED_IDLE: Duration = Duration::from_secs(1);
const LONGEST_IDLE: Duration = Duration::from_secs(20);
/// How long to make do with the open connections after the server has refused one more.
const RESTRAINT: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Purpose {
    Command,
    Gate,
    Wait,
}

/// The right to use one connection.
pub(super) struct Share {
    pub purpose: Purpose,
    _permit: OwnedSemaphorePermit,
}

pub(super) struct Pool {
    pub sql: Sql,
    /// Asks the gates for their connections, when the server has none left for commands.
    pub needed: Notify,
    pub recheck: Recheck,
    pub connector: Connector,
    limit: usize,
    shares: [Arc<Semaphore>; 3],
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    /// With the time of their last use, the latest last.
    idle: Vec<(Connection, Instant)>,
    commanding: usize,
    /// In use by gates and waiters.
    aside: usize,
    opening: usize,
    /// Given up while the server may still be running a statement on them.
    abandoned: usize,
    refused: Option<(Instant, Failure)>,
    closed: bool,
}

impl State {
    fn for_commands(&self) -> usize {
        self.idle.len() + self.commanding
    }

    fn in_use(&mut self, purpose: Purpose) -> &mut usize {
        match purpose {
            Purpose::Command => &mut self.commanding,
            Purpose::Gate | Purpose::Wait => &mut self.aside,
        }
    }
}

enum Next {
    Use(Connection, Instant),
    Open,
    Wait,
}

impl Purpose {
    pub fn share_of(self, limit: usize) -> usize {
        match self {
            Self::Command => limit - 2 * (limit / 3),
            Self::Gate | Self::Wait => limit / 3,
        }
    }
}

impl Pool {
    pub fn new(connector: Connector, sql: Sql, limit: usize, recheck: Recheck) -> Self {
        Self {
            sql,
            needed: Notify::new(),
            recheck,
            connector,
            limit,
            shares: [Purpose::Command, Purpose::Gate, Purpose::Wait]
                .map(|purpose| Arc::new(Semaphore::new(purpose.share_of(limit)))),
            state: Mutex::default(),
            changed: Notify::new(),
        }
    }

    pub async fn share(&self, purpose: Purpose) -> Result<Share, Failure> {
        let permit = self.shares[purpose as usize].clone().acquire_owned().await;
        let _permit = permit.map_err(|_| Failure::stopped())?;
        Ok(Share { purpose, _permit })
    }

    pub fn try_share(&self, purpose: Purpose) -> Option<Share> {
        let permit = self.shares[purpose as usize].clone().try_acquire_owned();
        permit.ok().map(|_permit| Share { purpose, _permit })
    }

    /// A connection for commands, on which a statement may take as long as `patience`.
    pub async fn command(self: &Arc<Self>, patience: Duration) -> Result<Link, Failure> {
        let link = self.link(self.share(Purpose::Command).await?).await?;
        Ok(link.with_patience(patience))
    }

    /// Takes whichever comes first: a new connection, or one that another request has finished with.
    pub async fn link(self: &Arc<Self>, share: Share) -> Result<Link, Failure> {
        let (purpose, share) = (share.purpose, Arc::new(share));
        let mut opening: Option<JoinHandle<Result<(), Failure>>> = None;
        loop {
            let changed = self.changed.notified();
            match self.next(purpose, opening.is_none())? {
                Next::Use(conn, since) => {
                    let mut link = Link::new(self.clone(), conn, share.clone());
                    if since.elapsed() < TRUSTED_IDLE || link.ping().await.is_ok() {
                        return Ok(link);
                    }
                    continue;
                }
                Next::Open => opening = Some(tokio::spawn(self.clone().open())),
                Next::Wait => {}
            }
            tokio::select! {
                biased;
                Some(opened) = OptionFuture::from(opening.as_mut()) => {
                    opening = None;
                    let opened = opened.map_err(|_| Failure::stopped())?;
                    if purpose != Purpose::Command || self.state.lock().for_commands() == 0 {
                        opened?;
                    }
                }
                () = changed => {}
            }
        }
    }

    fn next(&self, purpose: Purpose, may_open: bool) -> Result<Next, Failure> {
        let state = &mut *self.state.lock();
        if state.closed {
            return Err(Failure::stopped());
        }
        state.idle.retain(|(idle, _)| !idle.server.is_left());
        let is_command = purpose == Purpose::Command;
        if (is_command || state.for_commands() > 1)
            && let Some((conn, since)) = state.idle.pop()
        {
            *state.in_use(purpose) += 1;
            return Ok(Next::Use(conn, since));
        }
        let refused = state.refused.as_ref();
        let hold_back = match refused.filter(|(time, _)| time.elapsed() < RESTRAINT) {
            Some((_, failure)) if !is_command => return Err(failure.clone()),
            Some(_) => state.for_commands() > 0,
            None => !is_command && state.opening > 0,
        };
        let all = state.for_commands() + state.aside + state.opening + state.abandoned;
        if hold_back || !may_open || all >= self.limit {
            return Ok(Next::Wait);
        }
        state.opening += 1;
        Ok(Next::Open)
    }

    async fn open(self: Arc<Self>) -> Result<(), Failure> {
        let outcome = self.connector.connect(&self.sql).await;
        let state = &mut *self.state.lock();
        state.opening -= 1;
        self.changed.notify_waiters();
        match outcome {
            Ok(conn) => {
                state.idle.push((conn, Instant::now()));
                state.refused = None;
                Ok(())
            }
            Err(refusal) => {
                if refusal.crowded && state.for_commands() == 0 {
                    self.needed.notify_waiters();
                }
                state.refused = Some((Instant::now(), refusal.failure.clone()));
                Err(refusal.failure)
            }
        }
    }

    /// Ends a use. `None` is a connection that broke, and what broke it has probably hit the idle ones too.
    pub fn give_back(&self, purpose: Purpose, conn: Option<Connection>) {
        let mut state = self.state.lock();
        *state.in_use(purpose) -= 1;
        let mut doubtful = Vec::new();
        match conn.filter(|_| !state.closed) {
            Some(conn) => state.idle.push((conn, Instant::now())),
            None => doubtful = mem::take(&mut state.idle),
        }
        drop(state);
        drop(doubtful);
        self.changed.notify_waiters();
    }

    /// Ends a use whose statement is overdue. Its connection counts towards the limit until `ended` is done, since
    /// one opened in its place would only wait beside it on the server.
    pub async fn abandon(&self, share: Arc<Share>, ended: impl Future<Output = ()>) {
        self.state.lock().abandoned += 1;
        self.give_back(share.purpose, None);
        drop(share);
        ended.await;
        self.state.lock().abandoned -= 1;
        self.changed.notify_waiters();
    }

    pub fn trim(&self) {
        let idle = &mut self.state.lock().idle;
        idle.retain(|(_, since)| since.elapsed() < LONGEST_IDLE);
    }

    /// Disconnects cleanly once the gates are done, since a server logs each connection that is only dropped.
    pub async fn hang_up(&self) {
        let all = Purpose::Gate.share_of(self.limit) as u32;
        let _gates = self.shares[Purpose::Gate as usize].acquire_many(all).await;
        let idle = mem::take(&mut self.state.lock().idle);
        join_all(idle.into_iter().map(|(idle, _)| idle.conn.disconnect())).await;
    }

    pub fn close(&self) {
        let mut state = self.state.lock();
        state.closed = true;
        state.idle.clear();
        self.changed.notify_waiters();
    }
}
