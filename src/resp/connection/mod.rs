//! One connection, from dialling to its end.
//!
//! Each has a driver client of its own that never reconnects, since one that does sends commands twice.
//!
//! Opening one takes several round trips. Each step has its own timeout, and no caller's timeout ends it. Otherwise a
//! slow link or a starved client would start over for ever.

pub(super) mod dialer;
pub(super) mod keep_alive;
mod one_server;
mod twemproxy;

use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use fred::error::{Error as DriverError, ErrorKind};
use fred::prelude::{Client, ClientLike};
use fred::types::{ClusterHash, ConnectHandle, CustomCommand, Resp3Frame, Value};
use futures_util::future::{poll_immediate, try_join};
use parking_lot::Mutex;
use tokio::sync::{OnceCell, SetOnce};
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep, timeout};

use crate::config::Address;
use crate::failure::Failure;
use crate::resp::errors;
use crate::resp::frames::{Info, bytes};
use crate::runtime::clock;

pub(super) struct Connection {
    pub address: Address,
    /// Whether all keys go to one server, once that has been looked into.
    pub has_one_server: OnceCell<bool>,
    driver: SetOnce<Client>,
    /// The driver's task, which owns the socket.
    router: OnceLock<AbortHandle>,
    opened: SetOnce<()>,
    last_reply: Mutex<Option<Instant>>,
    liveness: keep_alive::Liveness,
    /// How many commands have been given to the driver, and how many of them it has answered.
    sent: AtomicU64,
    answered: AtomicU64,
    /// The scripts that [`Connection::is_first_use`] has been asked about.
    scripts: Mutex<Vec<usize>>,
    /// Set before the driver's task is ended, and so before `closed`.
    cause: OnceLock<Failure>,
    closed: SetOnce<Failure>,
}

pub(super) struct CloseOnDrop(pub Arc<Connection>);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.0
            .close(Failure::transient("the connection's runtime has ended"));
    }
}

impl Connection {
    pub fn new(address: Address) -> Self {
        Self {
            address,
            has_one_server: OnceCell::new(),
            driver: SetOnce::new(),
            router: OnceLock::new(),
            opened: SetOnce::new(),
            last_reply: Mutex::default(),
            liveness: Default::default(),
            sent: AtomicU64::new(0),
            answered: AtomicU64::new(0),
            scripts: Mutex::default(),
            cause: OnceLock::new(),
            closed: SetOnce::new(),
        }
    }

    pub fn failed(address: Address, cause: Failure) -> Arc<Self> {
        let connection = Self::new(address);
        connection.close(cause);
        Arc::new(connection)
    }

    /// Connects and logs in. Returns the driver's task.
    pub async fn connect(
        &self,
        driver: Client,
        name: &str,
        limit: Duration,
    ) -> Result<ConnectHandle, DriverError> {
        let timed_out = || DriverError::new(ErrorKind::Timeout, "Request timed out.");
        // Not cancelled by a close: that would leave the driver's task running, out of reach. That task limits each
        // of its three steps, so this timeout is only for one that has panicked.
        let init = timeout(4 * limit, driver.init()).await;
        let mut router = init.map_err(|_| timed_out())??;
        // The name is a courtesy, which a proxy or an ACL may refuse. But only this shows that the server has hung up
        // on the driver's own greeting, whose errors the driver ignores.
        let command = CustomCommand::new_static("CLIENT", ClusterHash::FirstKey, false);
        let named = tokio::select! {
            reply = driver.custom_raw(command, vec!["SETNAME", name]) => reply.map(drop),
            _ = &mut router => Err(DriverError::new(ErrorKind::IO, "Connection closed.")),
            () = sleep(limit) => Err(timed_out()),
        };
        named.inspect_err(|_| router.abort())?;
        let _ = self.driver.set(driver);
        Ok(router)
    }

    /// Is open once `greeting` has succeeded, and returns why the connection ended.
    pub async fn live(
        &self,
        mut router: ConnectHandle,
        greeting: impl Future<Output = Result<(), Failure>>,
    ) -> Failure {
        let _ = self.router.set(router.abort_handle());
        let serve = async {
            if let Err(failure) = greeting.await {
                return failure;
            }
            let _ = self.opened.set(());
            self.closed().await
        };
        tokio::select! {
            end = serve => end,
            end = &mut router => match end {
                Ok(Err(error)) => errors::from_driver(error),
                _ => Failure::transient("the connection was closed"),
            },
        }
    }

    /// True once for each id of a script.
    pub fn is_first_use(&self, script: usize) -> bool {
        let mut scripts = self.scripts.lock();
        let is_new = !scripts.contains(&script);
        scripts.extend(is_new.then_some(script));
        is_new
    }

    /// When the timeout starts for a request that was made at `asked`. Replies come in order, so the time in
    /// which the server answered earlier requests does not count.
    pub fn silent_since(&self, asked: Instant) -> Instant {
        self.last_reply.lock().map_or(asked, |time| time.max(asked))
    }

    /// Completes when the server has sent no reply for `limit`.
    pub async fn silence(&self, limit: Duration) -> Failure {
        let asked = clock::now();
        loop {
            match self.silent_since(asked) + limit - clock::now() {
                Duration::ZERO => return Failure::timed_out(limit),
                left => sleep(left).await,
            }
        }
    }

    pub async fn info(&self, section: Option<&'static str>) -> Result<Info, Failure> {
        let section = section.into_iter().map(Value::from).collect();
        let reply = self.query_if_allowed("INFO", section).await?;
        let text = reply.as_ref().and_then(bytes).unwrap_or_default();
        Ok(Info(String::from_utf8_lossy(text).into_owned()))
    }

    pub fn close(&self, cause: Failure) {
        let cause = self.cause.get_or_init(|| cause).clone();
        // First, so that a command that is still queued is not written after it was given up.
        if let Some(router) = self.router.get() {
            router.abort();
        }
        let _ = self.closed.set(cause);
    }

    /// Interprets an error that the server answered.
    pub fn refusal(&self, message: &str) -> Failure {
        let failure = errors::from_server(message);
        // A primary that was demoted keeps its clients, while its name may lead to the new one.
        if errors::is_from_a_replica(message) {
            self.close(failure.clone());
        }
        failure
    }

    /// Refuses a replica. It would report a hold as gone that has not reached it yet, and may miss releases.
    pub fn check_role(&self, info: &Info) -> Result<(), Failure> {
        match info.get("role") {
            Some("slave") => Err(Failure::transient(format!(
                "{} is a READONLY replica",
                self.address
            ))),
            _ => Ok(()),
        }
    }

    /// Whether it ended because its server turned into a replica.
    pub fn met_demotion(&self) -> bool {
        let says_so = |cause: &Failure| cause.to_string().contains("READONLY");
        self.has_opened() && self.closed.get().is_some_and(says_so)
    }

    pub fn has_opened(&self) -> bool {
        self.opened.initialized()
    }

    pub fn is_open(&self) -> bool {
        self.has_opened() && !self.is_closed()
    }

    pub fn is_closed(&self) -> bool {
        self.closed.initialized()
    }

    pub async fn closed(&self) -> Failure {
        self.closed.wait().await.clone()
    }

    pub async fn opened(&self) -> Result<(), Failure> {
        tokio::select! {
            biased;
            // Whatever the greeting met, the caller's command has not left.
            cause = self.closed() => Err(cause.with_known_outcome()),
            _ = self.opened.wait() => Ok(()),
        }
    }

    pub async fn driver(&self) -> &Client {
        self.driver.wait().await
    }

    /// Awaits a call of the driver, which would hang once the connection has ended.
    pub async fn request<T>(
        &self,
        call: impl Future<Output = Result<T, DriverError>>,
    ) -> Result<T, Failure> {
        let failure = tokio::select! {
            biased;
            reply = call => match reply {
                Ok(value) => {
                    *self.last_reply.lock() = Some(clock::now());
                    return Ok(value);
                }
                // After a close, all that the driver knows is that its task is gone.
                Err(_) if self.cause.get().is_some() => self.closed().await,
                Err(error) => errors::from_driver(error),
            },
            cause = self.closed() => cause,
        };
        self.close(failure.clone());
        Err(failure.with_unknown_outcome())
    }

    /// An error that the server answers is a frame like any other.
    pub async fn send(
        &self,
        command: &'static str,
        arguments: Vec<Value>,
    ) -> Result<Resp3Frame, Failure> {
        let command = CustomCommand::new_static(command, ClusterHash::FirstKey, false);
        let driver = self.driver.get().ok_or_else(Failure::stopped)?;
        // The driver's future is large, and would be copied with each that it is part of.
        let mut reply = pin!(self.request(Box::pin(driver.custom_raw(command, arguments))));
        let before = self.sent.fetch_add(1, Ordering::SeqCst);
        let none_awaited = self.answered.load(Ordering::SeqCst) == before;
        let at_once = poll_immediate(&mut reply).await;
        let is_first_in_line = none_awaited && self.sent.load(Ordering::SeqCst) == before + 1;
        let outcome = match at_once {
            Some(outcome) => outcome,
            None => reply.await,
        };
        self.answered.fetch_add(1, Ordering::SeqCst);
        match outcome {
            // At this refusal the driver hangs up, and gives the same error to the commands behind it.
            Err(failure) if is_first_in_line && errors::is_cluster_down(&failure) => {
                Err(failure.with_known_outcome())
            }
            outcome => outcome,
        }
    }

    /// For a slot that is on its way to this node.
    pub async fn send_asking(
        &self,
        command: &'static str,
        arguments: Vec<Value>,
    ) -> Result<Resp3Frame, Failure> {
        let asking = self.send("ASKING", Vec::new());
        Ok(try_join(asking, self.send(command, arguments)).await?.1)
    }

    /// Like [`Connection::send`], but an error that the server answers is a failure.
    pub async fn query(
        &self,
        command: &'static str,
        arguments: Vec<Value>,
    ) -> Result<Resp3Frame, Failure> {
        match self.send(command, arguments).await? {
            Resp3Frame::SimpleError { data, .. } => Err(errors::from_server(&data)),
            reply => Ok(reply),
        }
    }

    /// For a command that a proxy or an ACL may refuse, which is `None`. A server that is only busy fails.
    pub async fn query_if_allowed(
        &self,
        command: &'static str,
        arguments: Vec<Value>,
    ) -> Result<Option<Resp3Frame>, Failure> {
        match self.send(command, arguments).await? {
            Resp3Frame::SimpleError { data, .. } if errors::is_passing(&data) => {
                Err(errors::from_server(&data))
            }
            Resp3Frame::SimpleError { .. } => Ok(None),
            reply => Ok(Some(reply)),
        }
    }

    pub async fn ping(&self) -> Result<(), Failure> {
        self.query("PING", Vec::new()).await.map(drop)
    }
}
