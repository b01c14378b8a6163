//! One connection, from dialling to its end.
//!
//! Each has a driver client of its own that never reconnects, since one that does sends commands twice.

use std::net::IpAddr;
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use fred::prelude::{
    Client, ClientLike, Config, ConnectionConfig, PerformanceConfig, ServerConfig, TcpConfig,
};
use fred::types::{ClusterHash, CustomCommand, Resp3Frame, Value};
use tokio::runtime::Handle;
use tokio::sync::SetOnce;
use tokio::task::AbortHandle;

use super::errors;
use super::script::text;
use crate::config::RedisTarget;
use crate::failure::{Failure, FailureKind};

pub(super) struct Dialer {
    target: RedisTarget,
    connection_name: String,
    pub timeout: Duration,
}

pub(super) struct Connection {
    client: Client,
    /// The driver's task, which owns the socket.
    router: OnceLock<AbortHandle>,
    opened: SetOnce<()>,
    closed: SetOnce<Failure>,
}

impl Dialer {
    pub fn new(target: RedisTarget, client_id: &str, timeout: Duration) -> Self {
        let connection_name = format!("ferrisson:{client_id}");
        Self {
            target,
            connection_name,
            timeout,
        }
    }

    /// How long to poll for a reply. On one core that would only keep the server from running.
    pub fn busy_poll(&self) -> Duration {
        let host = &self.target.address.host;
        let is_local = host
            .parse()
            .map_or(host == "localhost", |ip: IpAddr| ip.is_loopback());
        let has_cores = thread::available_parallelism().is_ok_and(|cores| cores.get() > 1);
        if is_local && has_cores {
            self.target.busy_poll
        } else {
            Duration::ZERO
        }
    }

    /// Starts to connect. The connection does its I/O on `runtime`, and closes if that ends.
    pub fn dial(&self, runtime: &Handle) -> Arc<Connection> {
        let connection = Arc::new(Connection {
            client: self.client(),
            router: OnceLock::new(),
            opened: SetOnce::new(),
            closed: SetOnce::new(),
        });
        let (life, name) = (
            CloseOnDrop(connection.clone()),
            self.connection_name.clone(),
        );
        let quarantine = self.target.quarantine;
        runtime.spawn(async move {
            let end = life.0.live(name, quarantine).await;
            life.0.close(end);
        });
        connection
    }

    fn client(&self) -> Client {
        let target = &self.target;
        let config = Config {
            server: ServerConfig::new_centralized(
                target.address.host.as_str(),
                target.address.port,
            ),
            database: (target.database != 0).then_some(target.database),
            username: target.login.username.clone(),
            password: target.login.password.clone(),
            ..Config::default()
        };
        let performance = PerformanceConfig {
            broadcast_channel_capacity: 1024,
            ..PerformanceConfig::default()
        };
        let connection = ConnectionConfig {
            connection_timeout: self.timeout,
            internal_command_timeout: self.timeout,
            max_command_attempts: 1,
            tcp: TcpConfig {
                nodelay: Some(true),
                ..TcpConfig::default()
            },
            ..ConnectionConfig::default()
        };
        Client::new(config, Some(performance), Some(connection), None)
    }
}

struct CloseOnDrop(Arc<Connection>);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.0
            .close(Failure::transient("the connection's runtime has ended"));
    }
}

impl Connection {
    /// Returns why the connection ended.
    async fn live(&self, name: String, quarantine: Option<Duration>) -> Failure {
        // Not cancelled by a close: that would leave the driver's task running, out of reach.
        let mut router = match self.client.init().await {
            Ok(router) => router,
            Err(error) => return errors::from_driver(error),
        };
        let _ = self.router.set(router.abort_handle());
        let greet = async {
            // The name is a courtesy, which a proxy or an ACL may refuse.
            let _ = self
                .send("CLIENT", vec!["SETNAME".into(), name.into()])
                .await;
            if let Some(quarantine) = quarantine
                && let Err(failure) = self.check_uptime(quarantine).await
            {
                return failure;
            }
            let _ = self.opened.set(());
            self.closed().await
        };
        tokio::select! {
            end = greet => end,
            end = &mut router => match end {
                Ok(Err(error)) => errors::from_driver(error),
                _ => Failure::transient("the connection was closed"),
            },
        }
    }

    /// A restart ends every connection, so one look for each connection is enough.
    async fn check_uptime(&self, quarantine: Duration) -> Result<(), Failure> {
        let seconds = self
            .server_info("uptime_in_seconds")
            .await?
            .and_then(|text| text.parse().ok());
        let refused = "a restart quarantine needs the uptime from INFO";
        let seconds: u64 = seconds.ok_or_else(|| Failure::new(FailureKind::Config, refused))?;
        // The server subtracts two times that it has rounded, so it may claim up to a second too much.
        let left =
            (quarantine + Duration::from_secs(1)).saturating_sub(Duration::from_secs(seconds));
        if left.is_zero() {
            return Ok(());
        }
        Err(Failure::transient(format!(
            "it is in its restart quarantine for up to {left:?} more"
        )))
    }

    /// One field of `INFO server`. `None` if the server refuses the command or lacks the field.
    pub async fn server_info(&self, field: &str) -> Result<Option<String>, Failure> {
        let reply = self.send("INFO", vec!["server".into()]).await?;
        let mut fields = text(&reply)
            .unwrap_or("")
            .lines()
            .filter_map(|line| line.split_once(':'));
        Ok(fields
            .find(|entry| entry.0 == field)
            .map(|entry| entry.1.to_owned()))
    }

    pub fn close(&self, cause: Failure) {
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
        if message.contains("READONLY") {
            self.close(failure.clone());
        }
        failure
    }

    pub fn is_open(&self) -> bool {
        self.opened.initialized() && !self.is_closed()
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
            cause = self.closed() => Err(cause),
            _ = self.opened.wait() => Ok(()),
        }
    }

    pub fn driver(&self) -> &Client {
        &self.client
    }

    /// Awaits a call of the driver, which would hang once the connection has ended.
    pub async fn request<T>(
        &self,
        call: impl Future<Output = Result<T, fred::error::Error>>,
    ) -> Result<T, Failure> {
        let failure = tokio::select! {
            biased;
            reply = call => match reply {
                Ok(value) => return Ok(value),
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
        self.request(self.client.custom_raw(command, arguments))
            .await
    }

    pub async fn ping(&self) -> Result<(), Failure> {
        self.opened().await?;
        match self.send("PING", Vec::new()).await? {
            Resp3Frame::SimpleError { data, .. } => Err(errors::from_server(&data)),
            _ => Ok(()),
        }
    }
}
