//! `mysql://`: locks as rows of a MySQL or MariaDB table.
//!
//! A committed record is the lock, so no hold depends on a connection. Other clients wait for it at its
//! gate, a row in a transaction that the holder keeps open. All I/O runs on the client's own thread.

mod connect;
mod errors;
mod findings;
mod gates;
mod heartbeat;
mod link;
mod pool;
mod profile;
mod records;
mod requests;
mod server;
mod sql;
mod status;
mod sweep;
mod watches;

use std::sync::{Arc, Once, Weak};
use std::time::Duration;

use connect::Connector;
use futures_util::future::BoxFuture;
use gates::Gates;
use link::Link;
use pool::{Pool, Purpose};
use records::{Record, Row};
use requests::LockRequest;
use server::CurrentServer;
use sql::Sql;
use tokio::sync::{Semaphore, oneshot};
use tokio::time::{Instant, timeout};
use watches::Watches;

use super::{
    Abilities, Attempt, Backend, Claim, Fencing, Grant, HoldId, Kind, Listener, LockStatus, Object,
    Pass, Released, Renewal, Reply, Support, Watch,
};
use crate::config::{MysqlTarget, Timing};
use crate::failure::Failure;
use crate::finding::Finding;
use crate::runtime::{BackgroundRuntime, HostName, Recheck};

pub(super) struct MysqlBackend(Arc<Shared>);

struct Shared {
    pool: Arc<Pool>,
    gates: Gates,
    watches: Watches,
    /// Limits watchers, the sweep and the heartbeat to half of the connections for commands.
    background_turns: Semaphore,
    /// Limits how many attempts and queries wait for a connection, so that a renewal never queues behind many.
    intake: Semaphore,
    background_tasks: Once,
    sweep_period: Duration,
    client_id: String,
    response_timeout: Duration,
    background: BackgroundRuntime,
}

impl MysqlBackend {
    pub fn new(
        target: MysqlTarget,
        client_id: &str,
        timing: &Timing,
        background: BackgroundRuntime,
        recheck: Recheck,
    ) -> Self {
        let name = HostName::follow(
            target.address.clone(),
            timing.response_timeout,
            &background,
            recheck.clone(),
        );
        let current = CurrentServer::new(name, recheck.clone());
        let connector = Connector::new(&target, client_id, timing.response_timeout, current);
        let sql = Sql::new(&target.settings.table_prefix);
        let limit = target.settings.max_connections;
        let sweep_period = timing.watchdog_timeout;
        Self(Arc::new(Shared {
            pool: Arc::new(Pool::new(connector, sql, limit, recheck)),
            gates: Gates::default(),
            watches: Watches::default(),
            background_turns: Semaphore::new(Purpose::Command.share_of(limit).div_ceil(2)),
            intake: Semaphore::new(Purpose::Command.share_of(limit)),
            background_tasks: Once::new(),
            // Sweeps also keep one connection from the server's `wait_timeout`.
            sweep_period: sweep_period.clamp(Duration::from_secs(1), Duration::from_secs(30)),
            client_id: client_id.to_owned(),
            response_timeout: timing.response_timeout,
            background,
        }))
    }

    /// Runs a request to its end, whatever becomes of the reply.
    fn request<T: Send + 'static, F: Future<Output = Result<T, Failure>> + Send + 'static>(
        &self,
        name: &str,
        timeout: Duration,
        work: impl FnOnce(LockRequest) -> F,
    ) -> Reply<'static, T> {
        let work = work(LockRequest {
            shared: self.0.clone(),
            name: name.into(),
            timeout,
            deadline: self.0.background.now() + timeout,
        });
        let (answer, reply) = oneshot::channel();
        self.0
            .background
            .spawn(async { drop(answer.send(work.await)) });
        let stopped = |_| Err(Failure::stopped().with_unknown_outcome());
        Box::pin(async move { reply.await.unwrap_or_else(stopped) })
    }
}

impl Object for MysqlBackend {
    fn abilities(&self) -> Abilities {
        Abilities {
            hands_over: true,
            fencing: Fencing::Own,
            ..Abilities::LEAST
        }
    }

    fn take<'a>(&'a self, name: &'a str, claim: &'a Claim) -> Reply<'a, Attempt> {
        self.request(name, claim.timeout, |request| request.take(claim.clone()))
    }

    fn renew<'a>(&'a self, name: &'a str, renewal: &'a Renewal) -> Reply<'a, Option<Grant>> {
        self.request(name, renewal.timeout, |request| request.renew(*renewal))
    }

    fn release<'a>(&'a self, name: &'a str, id: HoldId) -> Reply<'a, Option<Released>> {
        self.request(name, self.0.response_timeout, |request| request.release(id))
    }

    fn pass<'a>(&'a self, name: &'a str, pass: Pass<'a>) -> Reply<'a, Option<Grant>> {
        self.request(name, pass.to.timeout, |request| {
            request.pass(pass.from, pass.to.clone(), pass.wake)
        })
    }

    fn force_unlock<'a>(&'a self, name: &'a str) -> Reply<'a, bool> {
        self.request(name, self.0.response_timeout, LockRequest::force_unlock)
    }

    fn inspect<'a>(&'a self, name: &'a str) -> Reply<'a, Option<Duration>> {
        self.request(name, self.0.response_timeout, LockRequest::inspect)
    }

    fn watch(&self, name: &str, listener: Weak<dyn Listener>) -> Watch {
        self.0.watches.add(&self.0, name, listener)
    }
}

impl Backend for MysqlBackend {
    fn support(&self, kind: Kind) -> Support {
        match kind {
            Kind::NonReentrant => Support::AsLock,
            _ => Support::None,
        }
    }

    fn ping(&self) -> Reply<'_, ()> {
        self.request("", self.0.response_timeout, LockRequest::ping)
    }

    fn findings<'a>(&'a self, key: &'a str) -> Reply<'a, Vec<Finding>> {
        self.request(key, self.0.response_timeout, LockRequest::findings)
    }

    fn status<'a>(&'a self, key: &'a str) -> Reply<'a, LockStatus> {
        self.request(key, self.0.response_timeout, LockRequest::status)
    }

    fn keys<'a>(&'a self, prefix: &'a str) -> Reply<'a, Vec<String>> {
        self.request(prefix, self.0.response_timeout, LockRequest::keys)
    }

    fn last_token<'a>(&'a self, name: &'a str) -> Reply<'a, u64> {
        self.request(name, self.0.response_timeout, LockRequest::last_token)
    }

    /// Is given even for a durable server, which may have had other settings before, or have lost its data.
    fn started_at(&self) -> Option<Instant> {
        self.0.pool.connector.current.started_at()
    }

    fn drain(&self) -> BoxFuture<'_, ()> {
        let done = self.request("", Duration::ZERO, |request| async move {
            request.shared.gates.open_all();
            request.shared.pool.hang_up().await;
            Ok(())
        });
        Box::pin(async { drop(done.await) })
    }

    fn close(&self) {
        self.0.gates.open_all();
        self.0.pool.close();
    }
}

impl Shared {
    /// What a record calls one of this client's holds.
    fn holder(&self, id: HoldId) -> String {
        format!("{}:{id}", self.client_id)
    }

    fn is_own(&self, record: &Record) -> bool {
        record.holder.starts_with(self.client_id.as_bytes())
    }

    fn row<'a>(&'a self, link: &'a mut Link, name: &'a str) -> Row<'a> {
        let sql = &self.pool.sql;
        Row { link, sql, name }
    }

    /// Starts the sweep and the heartbeat, at the client's first hold.
    fn start_background_tasks(self: &Arc<Self>) {
        self.background_tasks.call_once(|| {
            self.background.spawn(self.clone().sweep());
            self.background.spawn(self.clone().heartbeat());
        });
    }

    /// Runs `work` on a connection for commands, when it is the background's turn.
    async fn in_background<T>(
        &self,
        work: impl AsyncFnOnce(&mut Link) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let _turn = self.background_turns.acquire().await;
        self.in_time(async { work(&mut self.pool.command(self.response_timeout).await?).await })
            .await
    }

    /// Limits background work, which has no caller's deadline, to one response timeout.
    async fn in_time<T>(
        &self,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let outcome = timeout(self.response_timeout, work).await;
        outcome.unwrap_or_else(|_| Err(Failure::timed_out(self.response_timeout)))
    }
}
