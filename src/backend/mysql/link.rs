//! One use of one connection.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use mysql_async::prelude::{FromRow, Queryable};
use mysql_async::{Conn, DriverError, Error, Params, Row, from_row_opt};
use tokio::runtime::Handle;
use tokio::time::{Instant, timeout_at};

use super::errors::{Trouble, failure};
use super::pool::{Pool, Share};
use crate::failure::{Failure, FailureKind};

/// Gives its connection back when it is dropped, unless a statement broke it.
pub(super) struct Link {
    pool: Arc<Pool>,
    conn: Option<Conn>,
    /// The statement that has the connection, and when it began.
    running: Option<(BoxFuture<'static, Finished>, Instant)>,
    share: Arc<Share>,
    /// How long a statement may take before its connection is given up, once nobody waits for it.
    patience: Duration,
    /// False as long as this use has certainly changed nothing.
    pub maybe_wrote: bool,
}

enum Statement {
    Ping,
    Text(String),
    Prepared(String, Params),
}

/// The connection, if it is still good, and the outcome.
type Finished = (Option<Conn>, Result<Answer, Error>);

pub(super) struct Answer {
    rows: Vec<Row>,
    /// Whether a row is different now.
    pub changed: bool,
    pub insert_id: u64,
}

impl Statement {
    async fn run(self, mut conn: Conn) -> Finished {
        let rows = match self {
            Self::Ping => conn.ping().await.map(|()| Vec::new()),
            Self::Text(text) => conn.query_drop(text).await.map(|()| Vec::new()),
            Self::Prepared(text, params) => conn.exec(text, params).await,
        };
        let outcome = rows.map(|rows| Answer {
            rows,
            changed: conn.affected_rows() > 0,
            insert_id: conn.last_insert_id().unwrap_or(0),
        });
        let trouble = outcome.as_ref().err().map(Trouble::of);
        let good = trouble.is_none_or(Trouble::is_harmless);
        (good.then_some(conn), outcome)
    }
}

impl Link {
    pub fn new(pool: Arc<Pool>, conn: Conn, share: Arc<Share>) -> Self {
        Self {
            pool,
            conn: Some(conn),
            running: None,
            share,
            patience: Duration::ZERO,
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

    /// Runs one statement that commits by itself. The victim of a deadlock has been undone, and runs again.
    pub async fn write(
        &mut self,
        text: &str,
        params: impl Into<Params>,
    ) -> Result<Answer, Failure> {
        let (params, wrote_before) = (params.into(), self.maybe_wrote);
        loop {
            self.maybe_wrote = true;
            let statement = Statement::Prepared(text.to_owned(), params.clone());
            let outcome = self.send(statement).await;
            self.maybe_wrote = wrote_before
                || match &outcome {
                    Ok(answer) => answer.changed,
                    Err(error) => Trouble::of(error) == Trouble::Unknown,
                };
            match outcome {
                Err(error) if Trouble::of(&error) == Trouble::Deadlock => {}
                outcome => return outcome.map_err(failure),
            }
        }
    }

    /// Ends the connection, and with it any transaction.
    pub fn discard(mut self) {
        (self.conn, self.running) = (None, None);
    }

    async fn send(&mut self, statement: Statement) -> Result<Answer, Error> {
        let conn = self.conn.take().ok_or(DriverError::ConnectionClosed)?;
        let running = self
            .running
            .insert((Box::pin(statement.run(conn)), Instant::now()));
        let (conn, outcome) = running.0.as_mut().await;
        (self.conn, self.running) = (conn, None);
        outcome
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        let running = self.running.take();
        if let Some((statement, began)) = running.filter(|run| run.1.elapsed() < self.patience)
            && let Ok(runtime) = Handle::try_current()
        {
            let (pool, share, end) = (self.pool.clone(), self.share.clone(), began + self.patience);
            runtime.spawn(async move {
                let finished = timeout_at(end, statement).await.ok();
                pool.give_back(share.purpose, finished.and_then(|(conn, _)| conn));
            });
        } else {
            self.pool.give_back(self.share.purpose, self.conn.take());
        }
    }
}
