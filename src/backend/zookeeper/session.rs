//! Keeping a session: connecting, moving to another server, and starting anew after it has expired.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{SetOnce, watch};
use tokio::time::{Instant, sleep, timeout};
use zookeeper_client::{Acls, Client, Connector, Error, SessionInfo};

use super::connection::{Connection, Driver};
use super::errors;
use crate::config::{Timing, ZooKeeperTarget};
use crate::failure::Failure;
use crate::runtime::{Recheck, backoff};

#[derive(Clone)]
pub(super) enum Link {
    Connecting,
    Up(Arc<Connection>),
    /// Published anew after each round of the servers.
    Down(Failure),
    Closed,
}

/// How the driver is told to encrypt.
const TLS_SCHEME: &str = "tcp+tls://";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum SessionEnd {
    /// Ends the session, and with it all its nodes.
    Close,
    /// Leaves the session to expire.
    HangUp,
}

pub(super) struct Session {
    hosts: Vec<String>,
    connector: Connector,
    acls: Acls<'static>,
    connection_timeout: Duration,
    link: watch::Sender<Link>,
    session_end: SetOnce<SessionEnd>,
    ended: SetOnce<()>,
    recheck: Recheck,
}

impl Session {
    pub fn new(target: &ZooKeeperTarget, timing: &Timing, recheck: Recheck) -> Self {
        let connection_timeout = target.connection_timeout(timing.response_timeout);
        // The driver's timeout is also for how long it bears with a connection that has gone silent.
        // It must leave time to move to another server before the holds run out.
        let session_timeout = target.session_timeout(timing.watchdog_timeout);
        let silence = connection_timeout.max(timing.response_timeout);
        let mut connector = Client::connector()
            .with_session_timeout(session_timeout)
            .with_connection_timeout(silence.min(session_timeout * 2 / 5));
        if let (Some(user), Some(password)) = (&target.login.username, &target.login.password) {
            connector = connector.with_auth("digest", format!("{user}:{password}").as_bytes());
        }
        #[cfg(feature = "tls")]
        if let Some(tls) = &target.tls {
            connector = connector.with_tls(super::tls::options(tls));
        }
        let scheme = if target.url_tls.is_on { TLS_SCHEME } else { "" };
        let mut hosts = Vec::from_iter(target.hosts.iter().map(|host| format!("{scheme}{host}")));
        fastrand::shuffle(&mut hosts);
        Self {
            hosts,
            connector,
            acls: if target.settings.private_nodes {
                Acls::creator_all()
            } else {
                Acls::anyone_all()
            },
            connection_timeout,
            link: watch::Sender::new(Link::Connecting),
            session_end: SetOnce::new(),
            ended: SetOnce::new(),
            recheck,
        }
    }

    pub fn link(&self) -> watch::Receiver<Link> {
        self.link.subscribe()
    }

    /// The present connection, or else the outcome of the next try.
    pub async fn connection(&self) -> Result<Arc<Connection>, Failure> {
        let mut link = self.link();
        let mut fresh = false;
        loop {
            match &*link.borrow_and_update() {
                Link::Up(connection) => return Ok(connection.clone()),
                Link::Down(failure) if fresh => return Err(failure.clone()),
                Link::Closed => return Err(Failure::stopped()),
                Link::Connecting | Link::Down(_) => fresh = true,
            }
            link.changed().await.map_err(|_| Failure::stopped())?;
        }
    }

    /// Opens a second session, which nothing keeps alive. The server may grant it a shorter timeout.
    pub async fn open_another(
        &self,
        host: &str,
        session_timeout: Duration,
    ) -> Result<(Connection, Driver), Failure> {
        // The protocol has 31 bits for the milliseconds.
        let session_timeout = session_timeout.min(Duration::from_millis(i32::MAX as u64));
        let connector = self.connector.clone().with_session_timeout(session_timeout);
        let opened = Connection::open(connector, host, self.acls).await;
        opened.map_err(|error| errors::failure(error, host))
    }

    /// Only the first call counts.
    pub fn end(&self, session_end: SessionEnd) {
        let _ = self.session_end.set(session_end);
    }

    pub async fn ended(&self) {
        self.ended.wait().await;
    }

    pub async fn run(self: Arc<Self>) {
        let mut driver = None;
        let session_end = tokio::select! {
            biased;
            session_end = self.session_end.wait() => *session_end,
            never = self.stay_connected(&mut driver) => match never {},
        };
        self.link.send_replace(Link::Closed);
        if let Some(mut driver) = driver.filter(|_| session_end == SessionEnd::Close) {
            // It closes the session once everyone has let go of the connection.
            driver.run_until_broken().await;
        }
        let _ = self.ended.set(());
    }

    async fn stay_connected(&self, driver: &mut Option<Driver>) -> std::convert::Infallible {
        let mut hosts = self.hosts.iter().cycle();
        let mut session = None;
        let (mut down_since, mut was_up) = (Instant::now(), false);
        loop {
            let round = hosts.by_ref().take(self.hosts.len());
            match self.connect_to_any(round, &mut session).await {
                Ok((connection, opened)) => {
                    session = Some(connection.client.session().clone());
                    self.link.send_replace(Link::Up(Arc::new(connection)));
                    if mem::replace(&mut was_up, true) {
                        self.recheck.request();
                    }
                    driver.insert(opened).run_until_broken().await;
                    *driver = None;
                    self.link.send_replace(Link::Connecting);
                    down_since = Instant::now();
                }
                Err(failure) => {
                    self.link.send_replace(Link::Down(failure));
                    let jitter = 1.0 - fastrand::f64() / 4.0;
                    sleep(backoff(down_since.elapsed()).mul_f64(jitter)).await;
                }
            }
        }
    }

    async fn connect_to_any(
        &self,
        hosts: impl Iterator<Item = &String>,
        session: &mut Option<SessionInfo>,
    ) -> Result<(Connection, Driver), Failure> {
        let mut causes = Vec::new();
        for host in hosts {
            let limit = self.connection_timeout;
            causes.push(match timeout(limit, self.connect(host, session)).await {
                Ok(Ok(opened)) => return Ok(opened),
                Ok(Err(Error::AuthFailed)) => return Err(errors::failure(Error::AuthFailed, host)),
                // The driver keeps the reason to itself.
                Ok(Err(Error::NoHosts)) if host.starts_with(TLS_SCHEME) => {
                    format!("{host} is unreachable, not serving, or failed the check of a certificate; see tls_ca and tls_client_certificate")
                }
                Ok(Err(Error::NoHosts)) => format!("{host} is unreachable or not serving"),
                Ok(Err(error)) => format!("{host}: {error}"),
                Err(_) => format!("{host} did not answer within {limit:?}"),
            });
        }
        Err(Failure::transient(causes.join("; ")))
    }

    /// Only a server can say that a session has expired: one that restarts gives each a new term.
    async fn connect(
        &self,
        host: &str,
        session: &mut Option<SessionInfo>,
    ) -> Result<(Connection, Driver), Error> {
        if let Some(known) = session.clone() {
            let connector = self.connector.clone().with_session(known);
            match Connection::open(connector, host, self.acls).await {
                Err(Error::SessionExpired) => *session = None,
                outcome => return outcome,
            }
            tracing::warn!(host, "ZooKeeper session expired");
        }
        Connection::open(self.connector.clone(), host, self.acls).await
    }
}
