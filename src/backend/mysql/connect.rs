//! Opening one connection, and making the tables if they are missing.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, DriverError, Error, OptsBuilder};
use tokio::time::timeout;

use super::errors::{ErrorClass, failure, read_only};
use super::profile::Profile;
use super::server::{CurrentServer, Server};
use super::sql::Sql;
use crate::config::MysqlTarget;
use crate::failure::{Failure, FailureKind, certificate_advice};

/// Connecting goes on for at least this long, also when the request that began it has given up.
const SHORTEST_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct Connector {
    pub current: CurrentServer,
    options: OptsBuilder,
    has_tls: bool,
    clients_use_one_node: bool,
    timeout: Duration,
}

pub(super) struct Connection {
    pub conn: Conn,
    pub server: Arc<Server>,
}

pub(super) struct Refusal {
    pub failure: Failure,
    /// Whether the server's limit on connections is the reason.
    pub crowded: bool,
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        let crowded = false;
        Self { failure, crowded }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self {
            crowded: ErrorClass::of(&error) == ErrorClass::Crowded,
            failure: failure(error),
        }
    }
}

impl Connector {
    pub fn new(
        target: &MysqlTarget,
        client_id: &str,
        response_timeout: Duration,
        current: CurrentServer,
    ) -> Self {
        let options = OptsBuilder::default()
            .ip_or_hostname(&target.address.host)
            .tcp_port(target.address.port)
            .user(target.login.username.as_ref())
            .pass(target.login.password.as_ref())
            .db_name(Some(&target.database))
            .connect_attribute("program_name", format!("ferrisson:{client_id}"))
            .prefer_socket(false)
            .socket(target.socket.as_ref())
            // A refused claim is told from a new record by its having changed no row.
            .client_found_rows(false)
            // With these two given, the driver does not spend a round trip on asking for them.
            .max_allowed_packet(Some(1 << 20))
            .wait_timeout(Some(60));
        #[cfg(feature = "tls")]
        let options = options.ssl_opts(target.tls.as_ref().map(tls_options));
        Self {
            current,
            has_tls: target.url_tls.is_on,
            options,
            clients_use_one_node: target.settings.clients_use_one_node == Some(true),
            timeout: response_timeout.max(SHORTEST_TIMEOUT),
        }
    }

    /// Stays with the address of a primary, so that all connections reach it however the name's answers vary.
    pub async fn connect(&self, sql: &Sql) -> Result<Connection, Refusal> {
        let known = self.current.get().filter(|it| !it.profile.is_read_only());
        let mut outcome = Err(Failure::transient("its name has no address").into());
        if let Some(known) = &known {
            outcome = known
                .while_in_use(self.connect_to(known.address, sql))
                .await?;
            if !is_unreachable(&outcome) {
                return outcome;
            }
        }
        for address in self.current.name.resolve().await? {
            let tried = known.as_ref().is_some_and(|it| it.address == address.ip());
            if !tried && is_unreachable(&outcome) {
                outcome = self.connect_to(address.ip(), sql).await;
            }
        }
        outcome
    }

    async fn connect_to(&self, address: IpAddr, sql: &Sql) -> Result<Connection, Refusal> {
        let connect = async {
            let options = self.options.clone().resolved_ips(Some([address]));
            let mut conn = Conn::new(options)
                .await
                .map_err(|error| self.refusal(error))?;
            let (profile, started) = Profile::greet(&mut conn).await?;
            self.check_writers(&profile)?;
            ensure_tables(&mut conn, sql, &profile).await?;
            let server = self.current.reached(address, profile, started);
            Ok(Connection { conn, server })
        };
        let outcome = timeout(self.timeout, connect).await;
        outcome.map_err(|_| Failure::timed_out(self.timeout))?
    }

    /// Adds the cure to an error that may be about TLS.
    fn refusal(&self, error: Error) -> Refusal {
        let advice = match &error {
            // MariaDB denies access, with no word of TLS.
            Error::Server(it) if matches!(it.code, 1045 | 3159) && !self.has_tls => {
                "If the server or this user needs TLS, end the URL with ?sslMode=REQUIRED"
            }
            Error::Driver(DriverError::NoClientSslFlagFromServer) => {
                "The URL asks for TLS, and the server has none"
            }
            _ if self.has_tls && error.to_string().contains("invalid peer certificate") => {
                certificate_advice(&error.to_string())
            }
            _ => return error.into(),
        };
        Failure::new(FailureKind::Config, format!("{}. {advice}", failure(error))).into()
    }

    fn check_writers(&self, profile: &Profile) -> Result<(), Failure> {
        let Some(cluster) = profile
            .multi_writer_cluster()
            .filter(|_| !self.clients_use_one_node)
        else {
            return Ok(());
        };
        let advice = format!(
            "it is one of several writers in {cluster}, where two nodes can grant one lock to two owners. \
             If all clients use one and the same node, set `mysql_clients_use_one_node(true)` or end the \
             URL with ?clients_use_one_node=true"
        );
        Err(Failure::new(FailureKind::Config, advice))
    }
}

#[cfg(feature = "tls")]
fn tls_options(tls: &crate::config::Tls) -> mysql_async::SslOpts {
    crate::config::Tls::ensure_default_provider();
    let identity = |(chain, key): (Vec<u8>, Vec<u8>)| {
        mysql_async::ClientIdentity::new(chain.into(), key.into())
    };
    mysql_async::SslOpts::default()
        // The driver needs some authority, even to check nothing.
        .with_disable_built_in_roots(!tls.roots.is_empty())
        .with_root_certs(tls.roots.iter().map(|it| it.to_vec().into()).collect())
        .with_client_identity(tls.identity.clone().map(identity))
        .with_danger_accept_invalid_certs(tls.verification == crate::TlsVerification::None)
        .with_danger_tls_hostname_override(tls.server_name.clone())
}

/// Whether another of the name's addresses is worth a try.
fn is_unreachable(outcome: &Result<Connection, Refusal>) -> bool {
    matches!(outcome, Err(refusal) if refusal.failure.is_transient() && !refusal.crowded)
}

/// Looks first, since even `CREATE TABLE IF NOT EXISTS` needs the privilege.
async fn ensure_tables(conn: &mut Conn, sql: &Sql, profile: &Profile) -> Result<(), Failure> {
    let mut outcome = conn.query_drop(&sql.probe).await;
    if matches!(&outcome, Err(error) if ErrorClass::of(error) == ErrorClass::NoTable) {
        if profile.is_read_only() {
            return Err(read_only());
        }
        outcome = conn.query_drop(sql.schema.trim_end()).await;
    }
    outcome.map_err(|error| match ErrorClass::of(&error) {
        ErrorClass::NoPrivilege => {
            let advice = format!(
                "{}. The user needs SELECT, INSERT, UPDATE and DELETE on these tables:\n{}",
                failure(error),
                sql.schema
            );
            Failure::new(FailureKind::Config, advice)
        }
        _ => failure(error),
    })
}
