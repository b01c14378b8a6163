//! One use of one connection.

use std::sync::Arc;

use mysql_async::prelude::{FromRow, Queryable};
use mysql_async::{Conn, DriverError, Error, Params, Row, from_row_opt};

use super::errors::{Trouble, failure};
use super::pool::{Pool, Share};
use crate::failure::{Failure, FailureKind};

/// Gives its connection back when it is dropped, unless a statement broke it or was abandoned.
pub(super) struct Link {
    pool: Arc<Pool>,
    /// Taken out for each statement, so that it is dropped with one that does not finish.
    conn: Option<Conn>,
    share: Arc<Share>,
    /// False as long as this use has certainly changed nothing.
    pub maybe_wrote: bool,
}

pub(super) struct Written {
    /// Whether a row is different now.
    pub changed: bool,
    pub insert_id: u64,
}

impl Link {
    pub fn new(pool: Arc<Pool>, conn: Conn, share: Arc<Share>) -> Self {
        Self {
            pool,
            conn: Some(conn),
            share,
            maybe_wrote: false,
        }
    }

    pub async fn ping(&mut self) -> Result<(), Failure> {
        let mut conn = self.take().map_err(failure)?;
        let outcome = conn.ping().await;
        self.keep(conn, outcome).map_err(failure)
    }

    /// Runs statements that have no parameters.
    pub async fn run(&mut self, text: &str) -> Result<(), Error> {
        let mut conn = self.take()?;
        let outcome = conn.query_drop(text).await;
        self.keep(conn, outcome)
    }

    pub async fn read<T: FromRow>(
        &mut self,
        statement: &str,
        params: impl Into<Params>,
    ) -> Result<Vec<T>, Failure> {
        let mut conn = self.take().map_err(failure)?;
        let outcome = conn.exec::<Row, _, _>(statement, params.into()).await;
        let rows = self.keep(conn, outcome).map_err(failure)?;
        let decoded: Result<_, _> = rows.into_iter().map(from_row_opt).collect();
        decoded
            .map_err(|_| Failure::new(FailureKind::Config, "its table has columns of other types"))
    }

    /// Runs one statement that commits by itself. The victim of a deadlock has been undone, and runs again.
    pub async fn write(
        &mut self,
        statement: &str,
        params: impl Into<Params>,
    ) -> Result<Written, Failure> {
        let (params, wrote_before) = (params.into(), self.maybe_wrote);
        loop {
            let mut conn = self.take().map_err(failure)?;
            self.maybe_wrote = true;
            let outcome = conn.exec_drop(statement, params.clone()).await;
            let outcome = outcome.map(|()| Written {
                changed: conn.affected_rows() > 0,
                insert_id: conn.last_insert_id().unwrap_or(0),
            });
            self.maybe_wrote = wrote_before
                || match &outcome {
                    Ok(written) => written.changed,
                    Err(error) => Trouble::of(error) == Trouble::Unknown,
                };
            match self.keep(conn, outcome) {
                Err(error) if Trouble::of(&error) == Trouble::Deadlock => {}
                outcome => return outcome.map_err(failure),
            }
        }
    }

    /// Ends the connection, and with it any transaction.
    pub fn discard(mut self) {
        self.conn = None;
    }

    fn take(&mut self) -> Result<Conn, Error> {
        let conn = self.conn.take();
        conn.ok_or(DriverError::ConnectionClosed.into())
    }

    fn keep<T>(&mut self, conn: Conn, outcome: Result<T, Error>) -> Result<T, Error> {
        let trouble = outcome.as_ref().err().map(Trouble::of);
        self.conn = trouble.is_none_or(Trouble::is_harmless).then_some(conn);
        outcome
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.pool.give_back(self.share.purpose, self.conn.take());
    }
}
