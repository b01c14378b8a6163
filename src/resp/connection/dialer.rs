//! Opening connections: the login, the driver's settings, and the first checks of the server.

use std::collections::HashMap;
use std::convert::Infallible;
use std::future::pending;
use std::net::IpAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use fred::prelude::{Client, Config, ConnectionConfig, ServerConfig, TcpConfig};
use fred::types::ConnectHandle;
use fred::types::config::Server;
use tokio::runtime::Handle;
use tokio::sync::{Notify, SetOnce};
use tokio::time::timeout;

use super::twemproxy;
use super::{CloseOnDrop, Connection};
use crate::config::{Address, Deployment, Login, PubSub, RedisTarget, Timing};
use crate::failure::{Failure, FailureKind};
use crate::resp::errors;
use crate::resp::frames::text;
use crate::resp::primary::Primary;
use crate::resp::primary::uptime::Uptime;
use crate::resp::topology::checks::TopologyChecks;
use crate::runtime::{BackgroundRuntime, HostName, Recheck};

const CLUSTER_STATE_PERIOD: Duration = Duration::from_millis(50);
const SHORTEST_STEP: Duration = Duration::from_millis(250);

pub(crate) struct Dialer {
    pub target: RedisTarget,
    pub timeout: Duration,
    renewal_timeout: Duration,
    pub topology_checks: Arc<TopologyChecks>,
    pub uptime: Uptime,
    pub recheck: Recheck,
    /// Set when the client begins to shut down.
    pub closing: SetOnce<()>,
    /// The addresses that may come to lead to another server. Sentinels and clusters announce such a change.
    host_names: HashMap<Address, Arc<HostName>>,
    connection_name: String,
    /// Whether wake-ups use plain or sharded channels. It is set before the first layout is.
    channels: OnceLock<PubSub>,
    /// Ends all connections to a single address, which may lead to a new primary by now.
    demoted: Notify,
    /// Whether a server has accepted a login from the credentials callback.
    token_accepted: AtomicBool,
    /// Whether a server has accepted the driver's greeting, and so is no twemproxy.
    greeting_accepted: AtomicBool,
    /// Whether a server has shown that it has no users, as before Redis 6.
    has_only_a_password: AtomicBool,
    /// Whether a node has said so, and none has said otherwise since.
    is_cluster_down: AtomicBool,
    background: BackgroundRuntime,
}

pub(crate) enum Purpose {
    Commands {
        primary: Arc<Primary>,
        /// Whether it is on the client's own runtime, which sends the renewals.
        renews: bool,
    },
    WakeUps,
    Sentinel {
        logs_in: bool,
    },
    Other,
}

/// Is dropped when its connection or its runtime ends, and then asks for the topology and the holds to be checked.
struct ConnectionGuard {
    connection: CloseOnDrop,
    dialer: Arc<Dialer>,
    purpose: Purpose,
}

impl Drop for ConnectionGuard {
    fn drop(&mut self) {
        if let Purpose::Commands { .. } = self.purpose {
            self.dialer.topology_checks.request_now();
            if self.connection.0.has_opened() {
                self.dialer.recheck.request();
            }
        }
    }
}

impl Dialer {
    pub fn new(
        target: RedisTarget,
        client_id: &str,
        timing: &Timing,
        background: &BackgroundRuntime,
        recheck: Recheck,
    ) -> Self {
        let timeout = timing.response_timeout;
        let follow = |it: &Address| {
            let name = HostName::follow(it.clone(), timeout, background, recheck.clone());
            (it.clone(), name)
        };
        let host_names = match target.deployment {
            Deployment::Sentinel { .. } | Deployment::Cluster(_) => HashMap::new(),
            _ => target
                .seeds()
                .iter()
                .filter(|it| !it.is_socket())
                .map(follow)
                .collect(),
        };
        let channels = match target.settings.pub_sub {
            PubSub::Auto if target.is_cluster() => OnceLock::new(),
            PubSub::Auto => PubSub::Plain.into(),
            chosen => chosen.into(),
        };
        Self {
            target,
            timeout,
            renewal_timeout: timing.renewal_timeout(),
            topology_checks: Arc::default(),
            recheck,
            closing: SetOnce::new(),
            host_names,
            uptime: Uptime::default(),
            connection_name: format!("ferrisson:{client_id}"),
            channels,
            demoted: Notify::new(),
            token_accepted: AtomicBool::new(false),
            greeting_accepted: AtomicBool::new(false),
            has_only_a_password: AtomicBool::new(false),
            is_cluster_down: AtomicBool::new(false),
            background: background.clone(),
        }
    }

    /// Never `Auto`.
    pub fn channels(&self) -> PubSub {
        self.channels.get().copied().unwrap_or(PubSub::Plain)
    }

    /// Tests for sharded channels with the same command as Redisson, so that both choose the same kind.
    pub async fn choose_channels(&self, node: &Connection) -> Result<(), Failure> {
        if self.channels.get().is_none() {
            let reply = node.query_if_allowed("PUBSUB", vec!["SHARDNUMSUB".into()]);
            let kind = reply.await?.map_or(PubSub::Plain, |_| PubSub::Sharded);
            let _ = self.channels.set(kind);
        }
        Ok(())
    }

    /// How long to poll for a reply. On one core that would only keep the server from running.
    pub fn busy_poll(&self, Address { host, .. }: &Address) -> Duration {
        let is_local = host
            .parse()
            .map_or(host == "localhost", |ip: IpAddr| ip.is_loopback());
        let has_cores = thread::available_parallelism().is_ok_and(|cores| cores.get() > 1);
        if is_local && has_cores {
            self.target.settings.busy_poll
        } else {
            Duration::ZERO
        }
    }

    /// Starts to connect. The connection does its I/O on `runtime`, and closes if that ends.
    pub fn dial(
        self: &Arc<Self>,
        address: &Address,
        purpose: Purpose,
        runtime: &Handle,
    ) -> Arc<Connection> {
        let connection = Arc::new(Connection::new(address.clone()));
        let guard = ConnectionGuard {
            connection: CloseOnDrop(connection.clone()),
            dialer: self.clone(),
            purpose,
        };
        runtime.spawn(async move {
            let guard = guard;
            let (connection, dialer) = (&guard.connection.0, &guard.dialer);
            let end = tokio::select! {
                biased;
                never = dialer.close_at_demotion(connection) => match never {},
                never = connection.keep_alive(dialer.target.settings.ping_interval, dialer.timeout, &dialer.background) => match never {},
                end = dialer.serve(connection, &guard.purpose) => end,
            };
            connection.close(end);
            if errors::is_cluster_down(&connection.closed().await) {
                dialer.is_cluster_down.store(true, Ordering::Relaxed);
            }
            if dialer.target.is_single() && connection.met_demotion() {
                dialer.demoted.notify_waiters();
            }
        });
        connection
    }

    /// How long each step of opening may take. Under a short watchdog timeout, a silent server must be given up while
    /// there is still time to renew over a new connection.
    fn step_timeout(&self, purpose: &Purpose) -> Duration {
        match purpose {
            Purpose::Commands { renews: true, .. } => {
                (self.renewal_timeout.max(SHORTEST_STEP)).min(self.timeout)
            }
            _ => self.timeout,
        }
    }

    async fn serve(&self, connection: &Connection, purpose: &Purpose) -> Failure {
        let has_token = self.target.settings.credentials.is_some()
            && !matches!(purpose, Purpose::Sentinel { .. });
        let greeting = async {
            self.greeting_accepted.store(true, Ordering::Relaxed);
            self.token_accepted.fetch_or(has_token, Ordering::Relaxed);
            tokio::select! {
                biased;
                greeted = self.greet(connection, purpose) => greeted,
                silence = connection.silence(self.step_timeout(purpose)) => Err(silence),
            }
        };
        let mut connected = self.connect(connection, purpose).await;
        let refuses_users = |failure: &Failure| {
            failure
                .to_string()
                .to_lowercase()
                .contains(errors::ONE_AUTH_ARGUMENT)
        };
        if connected.as_ref().is_err_and(refuses_users) {
            self.has_only_a_password.store(true, Ordering::Relaxed);
            connected = self.connect(connection, purpose).await;
        }
        let mut end = match connected {
            Ok((router, None)) => connection.live(router, greeting).await,
            Ok((router, Some((name, ip)))) => tokio::select! {
                biased;
                end = connection.live(router, greeting) => end,
                moved = name.moved_from(ip) => moved,
            },
            Err(failure) => self.unreachable(&connection.address, failure),
        };
        // The token may have rotated since the callback gave it.
        if has_token
            && self.token_accepted.load(Ordering::Relaxed)
            && end.to_string().contains("WRONGPASS")
        {
            end.kind = FailureKind::Transient;
        }
        end
    }

    /// Adds to a failure to connect where that was, and what may cure it.
    pub fn unreachable(&self, address: &Address, failure: Failure) -> Failure {
        if !failure.is_transient() {
            return failure;
        }
        if self.is_cluster_down.load(Ordering::Relaxed) {
            return Failure::transient(format!(
                "CLUSTERDOWN The cluster is down, so {address} serves nothing: {failure}"
            ));
        }
        let (reachable, cause) = (self.reachable(address), failure.to_string());
        let mut message = format!(
            "cannot connect to {reachable}: {}",
            cause.trim_end_matches('.')
        );
        let informant = self.topology_checks.peers().informant.clone();
        if let Some(informant) = informant.filter(|_| !self.target.seeds().contains(address)) {
            message += &format!(
                ". {informant} announced it as {address}; if that address does not work from here, map it with `nat_map` or --nat-map"
            );
        } else if cause.contains("reset")
            && !self.target.url_tls.is_on
            && !self.greeting_accepted.load(Ordering::Relaxed)
        {
            message += ". If the server needs TLS, begin the URL with rediss";
        }
        Failure::transient(message)
    }

    fn reachable(&self, address: &Address) -> Address {
        match self.target.seeds().contains(address) {
            true => address.clone(),
            false => self.target.settings.nat.reachable(address),
        }
    }

    /// Returns the driver's task and, for a name that is followed, which of its addresses has answered.
    async fn connect(
        &self,
        connection: &Connection,
        purpose: &Purpose,
    ) -> Result<(ConnectHandle, Option<(&HostName, IpAddr)>), Failure> {
        let (address, mut login) = (
            &self.reachable(&connection.address),
            self.login(purpose).await?,
        );
        (login.username)
            .take_if(|name| name == "default" && self.has_only_a_password.load(Ordering::Relaxed));
        let connect = |ip| {
            let server = self.server(address, ip);
            let driver = self.driver(server, login.clone(), purpose);
            connection.connect(driver, &self.connection_name, self.step_timeout(purpose))
        };
        let Some(name) = self.host_names.get(address) else {
            return Ok((connect(None).await.map_err(errors::from_driver)?, None));
        };
        let mut failure = Failure::stopped();
        for socket in name.resolve().await? {
            let error = match connect(Some(socket.ip())).await {
                Ok(router) => return Ok((router, Some((name, socket.ip())))),
                Err(error) => error,
            };
            if !self.target.url_tls.is_on && !self.greeting_accepted.load(Ordering::Relaxed) {
                twemproxy::rule_out(socket, &error, self.timeout).await?;
            }
            failure = errors::from_driver(error);
            if !failure.is_transient() {
                break;
            }
        }
        Err(failure)
    }

    async fn close_at_demotion(&self, connection: &Connection) -> Infallible {
        self.demoted.notified().await;
        connection.close(errors::demoted());
        pending().await
    }

    async fn login(&self, purpose: &Purpose) -> Result<Login, Failure> {
        let settings = &self.target.settings;
        match (purpose, &settings.credentials) {
            (Purpose::Sentinel { logs_in: true }, _) => Ok(settings.sentinel_login.clone()),
            (Purpose::Sentinel { logs_in: false }, _) => Ok(Login::default()),
            (_, None) => Ok(self.target.login.clone()),
            (_, Some(provide)) => {
                let late = |_| Err(format!("no answer within {:?}", self.timeout).into());
                let login = timeout(self.timeout, provide()).await.unwrap_or_else(late);
                login.map_err(|cause| {
                    Failure::transient(format!("the credentials callback failed: {cause}"))
                })
            }
        }
    }

    async fn greet(&self, connection: &Connection, purpose: &Purpose) -> Result<(), Failure> {
        match purpose {
            Purpose::Commands { primary, .. } => {
                self.until_cluster_is_up(connection).await?;
                primary.examine(connection).await
            }
            Purpose::WakeUps if self.target.is_single() => {
                connection.check_role(&connection.info(Some("replication")).await?)
            }
            _ => Ok(()),
        }
    }

    /// The driver hangs up at each `CLUSTERDOWN`. So after one, a new connection takes no commands until that is over.
    async fn until_cluster_is_up(&self, connection: &Connection) -> Result<(), Failure> {
        let mut is_down = self.is_cluster_down.load(Ordering::Relaxed);
        while is_down {
            let state = connection
                .query_if_allowed("CLUSTER", vec!["INFO".into()])
                .await?;
            is_down = state
                .as_ref()
                .and_then(text)
                .is_some_and(|it| it.contains("cluster_state:fail"));
            self.is_cluster_down.store(is_down, Ordering::Relaxed);
            if is_down && !self.background.pause(CLUSTER_STATE_PERIOD).await {
                return Err(Failure::stopped());
            }
        }
        Ok(())
    }

    fn driver(&self, server: ServerConfig, login: Login, purpose: &Purpose) -> Client {
        let has_data = !matches!(purpose, Purpose::Sentinel { .. });
        let config = Config {
            server,
            database: Some(self.target.database).filter(|&database| database != 0 && has_data),
            username: login.username,
            password: login.password,
            #[cfg(feature = "tls")]
            tls: (self.target.tls.as_ref()).map(|tls| (*tls.client).clone().into()),
            ..Config::default()
        };
        let connection = ConnectionConfig {
            connection_timeout: self.step_timeout(purpose),
            internal_command_timeout: self.step_timeout(purpose),
            max_command_attempts: 1,
            tcp: TcpConfig {
                nodelay: Some(true),
                ..TcpConfig::default()
            },
            ..ConnectionConfig::default()
        };
        Client::new(config, None, Some(connection), None)
    }

    fn server(&self, address: &Address, ip: Option<IpAddr>) -> ServerConfig {
        #[cfg(unix)]
        if address.is_socket() && self.target.seeds().contains(address) {
            return ServerConfig::new_unix_socket(&address.host);
        }
        let host = ip.map_or_else(|| address.host.clone(), |ip| ip.to_string());
        #[cfg(not(feature = "tls"))]
        let server = Server::new(host, address.port);
        #[cfg(feature = "tls")]
        let server = Server::new_with_tls(host, address.port, Some(self.certified_name(address)));
        ServerConfig::Centralized { server }
    }

    /// Managed clusters announce bare IP addresses, and have certificates for the name in their URL.
    #[cfg(feature = "tls")]
    fn certified_name(&self, address: &Address) -> String {
        let is_ip = |address: &Address| address.host.parse::<IpAddr>().is_ok();
        let seeds = self.target.seeds();
        let named = seeds
            .first()
            .filter(|&seed| !is_ip(seed) && is_ip(address) && !seeds.contains(address));
        let chosen = self
            .target
            .tls
            .as_ref()
            .and_then(|tls| tls.server_name.clone());
        chosen.unwrap_or_else(|| named.unwrap_or(address).host.clone())
    }
}
