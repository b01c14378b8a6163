//! Proof that a command has run: an ephemeral node that is created in the same transaction.

use std::collections::HashMap;

use futures_util::TryFutureExt;
use tokio::time::Instant;
use uuid::Uuid;
use zookeeper_client::{CreateMode, Error, MultiWriter, SessionId};

use super::calls;
use super::connection::Connection;
use super::errors::failure;
use super::paths::LockPath;
use crate::backend::{HoldId, PermitId};
use crate::failure::Failure;

pub(super) struct Receipts {
    pub path: LockPath,
    /// The commands that may have run and may come again.
    open: HashMap<HoldId, Open>,
    litter: Vec<String>,
}

struct Open {
    session: SessionId,
    until: Instant,
}

fn name_of(request: HoldId) -> String {
    format!("_c_{}-done", Uuid::from_u128(PermitId::of(request, 0).0))
}

impl Receipts {
    pub fn new(path: LockPath) -> Self {
        Self {
            path,
            open: HashMap::new(),
            litter: Vec::new(),
        }
    }

    pub async fn has_run(&self, connection: &Connection, request: HoldId) -> Result<bool, Failure> {
        let Some(open) = self.open.get(&request) else {
            return Ok(false);
        };
        if open.session != connection.client.session_id() {
            let cause = "the session expired before it was known whether the change was made";
            return Err(Failure::transient(cause).with_unknown_outcome());
        }
        let path = self.path.child(&name_of(request));
        let stat = || {
            connection
                .client
                .check_stat(&path)
                .map_err(|error| failure(error, &path))
        };
        Ok(calls::caught_up(connection, stat).await?.is_some())
    }

    /// Commits `change` with a receipt that is kept `until` then at most. False if someone else was faster.
    pub async fn commit(
        &mut self,
        connection: &Connection,
        mut change: MultiWriter<'_>,
        request: HoldId,
        until: Instant,
    ) -> Result<bool, Failure> {
        let failure = |error| failure(error, self.path.as_str());
        let receipt = CreateMode::Ephemeral.with_acls(connection.acls);
        let path = self.path.child(&name_of(request));
        change.add_create(&path, &[], &receipt).map_err(failure)?;
        let session = connection.client.session_id();
        self.open.insert(request, Open { session, until });
        match change.commit().await.map_err(Error::from) {
            Ok(_) => Ok(true),
            Err(Error::NoNode | Error::NodeExists | Error::BadVersion) => Ok(false),
            Err(error) => Err(failure(error)),
        }
    }

    pub fn discard(&mut self, request: HoldId) {
        if self.open.remove(&request).is_some() {
            self.litter.push(name_of(request));
        }
    }

    pub fn expire(&mut self, now: Instant) {
        let over = self.open.extract_if(|_, open| open.until <= now);
        self.litter
            .extend(over.map(|(request, _)| name_of(request)));
    }

    pub fn next_expiry(&self) -> Option<Instant> {
        self.open.values().map(|open| open.until).min()
    }

    pub fn is_tidy(&self) -> bool {
        self.litter.is_empty()
    }

    pub async fn tidy(&mut self, connection: &Connection) -> Result<(), Failure> {
        calls::delete(connection, &self.path, &self.litter).await?;
        self.litter.clear();
        Ok(())
    }
}
