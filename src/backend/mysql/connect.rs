//! Opening one connection, and making the tables if they are missing.

use std::time::Duration;

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Error, Opts, OptsBuilder};
use tokio::time::timeout;

use super::errors::{Trouble, failure};
use super::sql::{SESSION, Sql};
use crate::config::MysqlTarget;
use crate::failure::{Failure, FailureKind};

/// Connecting goes on for at least this long, also when the request that began it has given up.
const SHORTEST_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct Connector {
    options: Opts,
    timeout: Duration,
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
            crowded: Trouble::of(&error) == Trouble::Crowded,
            failure: failure(error),
        }
    }
}

impl Connector {
    pub fn new(target: &MysqlTarget, client_id: &str, response_timeout: Duration) -> Self {
        let options = OptsBuilder::default()
            .ip_or_hostname(&target.address.host)
            .tcp_port(target.address.port)
            .user(target.login.username.as_ref())
            .pass(target.login.password.as_ref())
            .db_name(Some(&target.database))
            .connect_attribute("program_name", format!("ferrisson:{client_id}"))
            .prefer_socket(false)
            // A refused claim is told from a new record by its having changed no row.
            .client_found_rows(false)
            // With these two given, the driver does not spend a round trip on asking for them.
            .max_allowed_packet(Some(1 << 20))
            .wait_timeout(Some(60));
        Self {
            options: options.into(),
            timeout: response_timeout.max(SHORTEST_TIMEOUT),
        }
    }

    pub async fn connect(&self, sql: &Sql) -> Result<Conn, Refusal> {
        let connect = async {
            let mut conn = Conn::new(self.options.clone()).await?;
            conn.query_drop(SESSION).await?;
            ensure_tables(&mut conn, sql).await?;
            Ok(conn)
        };
        let outcome = timeout(self.timeout, connect).await;
        outcome.map_err(|_| Failure::timed_out(self.timeout))?
    }
}

/// Looks first, since even `CREATE TABLE IF NOT EXISTS` needs the privilege.
async fn ensure_tables(conn: &mut Conn, sql: &Sql) -> Result<(), Failure> {
    let mut outcome = conn.query_drop(&sql.probe).await;
    if matches!(&outcome, Err(error) if Trouble::of(error) == Trouble::NoTable) {
        outcome = conn.query_drop(sql.schema.trim_end()).await;
    }
    outcome.map_err(|error| match Trouble::of(&error) {
        Trouble::NoPrivilege => {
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
