//! One use of one connection.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::BoxFuture;
use mysql_async::prelude::{FromRow, Queryable};
use mysql_async::{Conn, DriverError, Error, Params, Row, from_row_opt};
use tokio::runtime::Handle;
use tokio::time::{Instant, timeout_at};

use super::connect::Connection;
use super::errors::{ErrorClass, failure};
use super::pool::{Pool, Share};
use super::server::Server;
use super::sql::LONGEST_LOCK_WAIT;
use crate::failure::{Failure, FailureKind};

/// Gives its connection back when it is dropped, unless a statement broke it.
pub(super) struct Link {
    pool: Arc<Pool>,
    pub server: Arc<Server>,
    conn: Option<Conn>,
    /// The statement that has the connection, and when it began.
    running: Option<(BoxFuture<'static, Finished>, Instant)>,
    share: Arc<Share>,
    /// How long a statement may take before its connection is given up, once nobody waits for it.
    patience: Duration,
    /// Set when nobody waits for the running statement any more.
    dropped: Arc<AtomicBool>,
    /// False as long as this use has certainly changed nothing.
    pub maybe_wrote: bool,
}

enum Statement {
    Ping,
    Text(String),
    Prepared(String, Params),
}

/// The connection, if it is still good, and the outcome.
type Finished = (Option<Conn>, Result<StatementResult, Error>);

pub(super) struct StatementResult {
    rows: Vec<Row>,
    /// Whether a row is different now.
    pub changed: bool,
    pub insert_id: u64,
}

impl Statement {
    async fn run(self, mut conn: Conn, dropped: Arc<AtomicBool>) -> Finished {
        let rows = match self {
            Self::Ping => conn.ping().await.map(|()| Vec::new()),
            Self::Text(text) => conn.query_drop(text).await.map(|()| Vec::new()),
            Self::Prepared(text, params) => match conn.prep(text).await {
                // Preparing can wait for a lock too, and a write must not begin after its request has failed.
                Ok(_) if dropped.load(Ordering::Relaxed) => Ok(Vec::new()),
                Ok(prepared) => conn.exec(prepared, params).await,
                Err(error) => Err(error),
            },
        };
        let outcome = rows.map(|rows| StatementResult {
            rows,
            changed: conn.affected_rows() > 0,
            insert_id: conn.last_insert_id().unwrap_or(0),
        });
        let class = outcome.as_ref().err().map(ErrorClass::of);
        let good = class.is_none_or(ErrorClass::is_harmless);
        (good.then_some(conn), outcome)
    }
}

impl Link {
    pub fn new(pool: Arc<Pool>, connection: Connection, share: Arc<Share>) -> Self {
        Self {
            pool,
            server: connection.server,
            conn: Some(connection.conn),
            running: None,
            share,
            patience: Duration::ZERO,
            dropped: Arc::default(),
            maybe_wrote: false,
        }
    }

    /// Lets a statement that is abandoned finish within this time. In a long queue every request gets its
    /// connection just before its deadline, and each would otherwise cost one.
    pub fn with_patience(mut self, patience: Duration) -> Self {
        self.patience = patience;
        self
    }

    pub async fn ping(&mut self) -> Result<(), Failure> {
        self.send(Statement::Ping).await.map(drop).map_err(failure)
    }

    /// Runs statements that have no parameters.
    pub async fn run(&mut self, text: String) -> Result<(), Error> {
        self.send(Statement::Text(text)).await.map(drop)
    }

    pub async fn read<T: FromRow>(
        &mut self,
        text: &str,
        params: impl Into<Params>,
    ) -> Result<Vec<T>, Failure> {
        let statement = Statement::Prepared(text.to_owned(), params.into());
        let rows = self.send(statement).await.map_err(failure)?.rows;
        let decoded: Result<_, _> = rows.into_iter().map(from_row_opt).collect();
        decoded
            .map_err(|_| Failure::new(FailureKind::Config, "its table has columns of other types"))
    }

    /// Runs one statement that commits by itself. One that was undone to end a deadlock runs again.
    pub async fn write(
        &mut self,
        text: &str,
        params: impl Into<Params>,
    ) -> Result<StatementResult, Failure> {
        let (params, wrote_before) = (params.into(), self.maybe_wrote);
        loop {
            self.maybe_wrote = true;
            let statement = Statement::Prepared(text.to_owned(), params.clone());
            let outcome = self.send(statement).await;
            let class = outcome
                .as_ref()
                .err()
                .map(|error| self.class_of_write(error));
            let changed = outcome.as_ref().is_ok_and(|answer| answer.changed);
            self.maybe_wrote =
                wrote_before || changed || class.is_some_and(|it| !it.changed_nothing());
            if class != Some(ErrorClass::Deadlock) {
                return outcome.map_err(failure);
            }
        }
    }

    /// A cluster's node also reports a deadlock for a write that it sent to its peers before it lost them.
    fn class_of_write(&self, error: &Error) -> ErrorClass {
        match ErrorClass::of(error) {
            ErrorClass::Deadlock if self.server.profile.multi_writer_cluster().is_some() => {
                ErrorClass::Unknown
            }
            class => class,
        }
    }

    /// Ends the connection, and with it any transaction.
    pub fn discard(&mut self) {
        // With no patience, the connection of a running statement is not used again either.
        (self.conn, self.patience) = (None, Duration::ZERO);
    }

    async fn send(&mut self, statement: Statement) -> Result<StatementResult, Error> {
        let conn = self.conn.take().ok_or(DriverError::ConnectionClosed)?;
        let statement = Box::pin(statement.run(conn, self.dropped.clone()));
        let running = self.running.insert((statement, Instant::now()));
        let finished = self.server.while_in_use(running.0.as_mut()).await;
        let (conn, outcome) =
            finished.unwrap_or_else(|cause| (None, Err(Error::Other(cause.to_string().into()))));
        (self.conn, self.running) = (conn, None);
        if matches!(&outcome, Err(error) if ErrorClass::of(error) == ErrorClass::Disconnected) {
            self.pool.recheck.request();
        }
        outcome
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.dropped.store(true, Ordering::Relaxed);
        let server = self.server.clone();
        let (Some((mut statement, began)), Ok(runtime)) =
            (self.running.take(), Handle::try_current())
        else {
            let connection = self.conn.take().map(|conn| Connection { conn, server });
            return self.pool.give_back(self.share.purpose, connection);
        };
        let (pool, share, due) = (self.pool.clone(), self.share.clone(), began + self.patience);
        runtime.spawn(async move {
            if Instant::now() < due
                && let Ok((conn, _)) = timeout_at(due, &mut statement).await
            {
                return pool.give_back(share.purpose, conn.map(|conn| Connection { conn, server }));
            }
            let ended = timeout_at(began + LONGEST_LOCK_WAIT, server.while_in_use(statement));
            pool.abandon(share, async { drop(ended.await) }).await;
        });
    }
}
