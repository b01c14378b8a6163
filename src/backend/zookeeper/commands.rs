//! A semaphore's requests that concern no hold.

use tokio::time::Instant;
use zookeeper_client::{CreateMode, MultiWriter};

use super::calls::{self, ROUNDS};
use super::connection::Connection;
use super::errors::failure;
use super::order::permit_of;
use super::pool::{Pool, Snapshot};
use super::queue::Queue;
use crate::backend::{Command, HoldId, PermitId};
use crate::failure::{Failure, FailureKind};
use crate::runtime::clock;

fn unsupported(cause: &'static str) -> Failure {
    Failure::new(FailureKind::Unsupported, cause)
}

impl Snapshot {
    fn lease(&self, permit: PermitId) -> Option<&String> {
        (self.leases.iter()).find(|node| permit_of(node) == Some(permit))
    }

    fn permits(&self) -> i64 {
        self.limit.map_or(0, |limit| limit.permits.into())
    }
}

impl Queue {
    /// A command that changes the server is known by its `request` `until` then.
    pub async fn command(
        &mut self,
        connection: &Connection,
        command: Command,
        request: HoldId,
        until: Instant,
    ) -> Result<Vec<i64>, Failure> {
        self.tidy(connection).await?;
        let Some(pool) = &mut self.pool else {
            return Err(unsupported("a lock takes no commands"));
        };
        if !command.is_query() && !matches!(command, Command::SetLease(..)) {
            let changed = pool.change(connection, command, request, until).await?;
            if changed && matches!(command, Command::Delete | Command::GiveBack(_)) {
                let snapshot = pool.snapshot(connection).await?;
                self.observe(&snapshot.leases);
            }
            return Ok(vec![changed.into()]);
        }

        let snapshot = pool.snapshot(connection).await?;
        self.observe(&snapshot.leases);
        let in_use = snapshot.leases.len() as i64;
        Ok(match command {
            Command::TimeToLive => vec![snapshot.limit.map_or(-2, |_| -1)],
            Command::Lease(permit) if snapshot.lease(permit).is_none() => Vec::new(),
            Command::Lease(permit) => {
                let left = (self.holds.permit(permit)).map(|hold| hold.expiry - clock::now());
                vec![left.map_or(-1, |left| left.as_millis() as i64)]
            }
            Command::SetLease(permit, _) if snapshot.lease(permit).is_none() => vec![0],
            Command::SetLease(permit, _) if self.holds.permit(permit).is_none() => {
                let cause = "on ZooKeeper, only the client that took a permit can change its lease";
                return Err(unsupported(cause));
            }
            Command::SetLease(permit, lease) => {
                self.holds.set_lease(permit, lease, request);
                vec![1]
            }
            _ => vec![snapshot.permits() - in_use, in_use],
        })
    }
}

impl Pool {
    /// False if the command has nothing to change.
    async fn change(
        &mut self,
        connection: &Connection,
        command: Command,
        request: HoldId,
        until: Instant,
    ) -> Result<bool, Failure> {
        let mut rounds_without_parent = 0;
        // Each further round follows a change by someone else.
        while !self.receipts.has_run(connection, request).await? {
            let snapshot = self.snapshot(connection).await?;
            let Some(change) = self.plan(connection, command, &snapshot)? else {
                return Ok(false);
            };
            let mut refusal = None;
            if snapshot.limit.is_none() && snapshot.leases.is_empty() {
                refusal = calls::make_parents(connection, &self.receipts.path).await;
                rounds_without_parent += 1;
            }
            if (self.receipts.commit(connection, change, request, until)).await? {
                break;
            }
            refusal.map_or(Ok(()), Err)?;
            if rounds_without_parent == ROUNDS || until <= clock::now() {
                return Err(Failure::transient("others keep changing it"));
            }
        }
        if matches!(command, Command::Delete) {
            // Only with the maximum gone is no further lease granted.
            let snapshot = self.snapshot(connection).await?;
            if snapshot.limit.is_none() {
                calls::delete(connection, &self.leases.path, &snapshot.leases).await?;
            }
        }
        Ok(true)
    }

    /// The transaction that carries a command out, provided that the `snapshot` is still true.
    fn plan<'a>(
        &self,
        connection: &'a Connection,
        command: Command,
        snapshot: &Snapshot,
    ) -> Result<Option<MultiWriter<'a>>, Failure> {
        let path = self.limit.path().unwrap_or_default();
        let mut multi = connection.client.new_multi_writer();
        let mut store = |permits: i64| {
            let bytes = i32::try_from(permits).map(i32::to_be_bytes).map_err(|_| {
                let cause =
                    format!("on ZooKeeper its permits must fit in an `i32`, unlike {permits}");
                Failure::new(FailureKind::BadArgument, cause)
            })?;
            let persistent = CreateMode::Persistent.with_acls(connection.acls);
            Ok(match snapshot.limit {
                Some(old) => multi.add_set_data(path, &bytes, Some(old.version)),
                None => multi.add_create(path, &bytes, &persistent),
            })
        };
        let added = match (command, snapshot.limit) {
            (Command::TrySet(_), Some(_)) | (Command::Delete, None) => return Ok(None),
            (Command::TrySet(permits) | Command::SetTotal(permits), _) => store(permits.into())?,
            (Command::Add(more), _) => store(snapshot.permits().saturating_add(more))?,
            (Command::Delete, Some(_)) => multi.add_delete(path, None),
            (Command::GiveBack(permit), _) => match snapshot.lease(permit) {
                Some(lease) => multi.add_delete(&self.leases.path.child(lease), None),
                None => return Ok(None),
            },
            _ => return Err(unsupported("ZooKeeper does not support this command")),
        };
        added.map_err(|error| failure(error, path))?;
        Ok(Some(multi))
    }
}
