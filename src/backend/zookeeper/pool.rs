//! The leases of a semaphore, and how many there may be.
//!
//! A lease is granted if it is among the earliest so many, once it exists. Of any holders, the latest has
//! therefore counted all the others. Curator counts the later ones too, which is stricter.

use futures_util::future::try_join;
use zookeeper_client::Error;

use super::connection::Connection;
use super::nodes::{Node, Nodes};
use super::order::{self, Role};
use super::paths::LockPath;
use super::receipts::Receipts;
use super::{calls, errors};
use crate::backend::{Claim, Kind, PermitId};
use crate::failure::{Failure, FailureKind};

pub(super) struct Pool {
    /// They wait only during one attempt.
    pub leases: Nodes,
    pub limit: Limit,
    pub receipts: Receipts,
}

pub(super) enum Limit {
    One,
    /// In the znode at this path, as Curator's `SharedCount` has it.
    Stored(String),
}

/// A stored maximum.
#[derive(Clone, Copy)]
pub(super) struct Count {
    pub permits: i32,
    pub version: i32,
}

pub(super) struct Snapshot {
    pub leases: Vec<String>,
    pub limit: Option<Count>,
}

pub(super) fn has_room(leases: usize, wanted: u32, limit: Option<Count>) -> bool {
    limit.is_some_and(|limit| leases as i64 + i64::from(wanted) <= limit.permits.into())
}

impl Limit {
    pub fn path(&self) -> Option<&str> {
        match self {
            Self::One => None,
            Self::Stored(path) => Some(path),
        }
    }

    /// Sends its request at once. `None` if no maximum has been set.
    pub fn read<'a>(
        &'a self,
        connection: &'a Connection,
    ) -> impl Future<Output = Result<Option<Count>, Failure>> + 'a {
        let request = (self.path()).map(|path| (path, connection.client.get_data(path)));
        async move {
            let Some((path, reply)) = request else {
                let (permits, version) = (1, 0);
                return Ok(Some(Count { permits, version }));
            };
            let (data, stat) = match reply.await {
                Ok(found) => found,
                Err(Error::NoNode) => return Ok(None),
                Err(error) => return Err(errors::failure(error, path)),
            };
            let bytes = data.try_into().map_err(|data: Vec<u8>| {
                let size = data.len();
                let cause = format!("{path} has {size} bytes, and a number of permits has 4");
                Failure::new(FailureKind::WrongType, cause)
            })?;
            let (permits, version) = (i32::from_be_bytes(bytes), stat.version);
            Ok(Some(Count { permits, version }))
        }
    }
}

impl Pool {
    pub fn new(kind: Kind, path: LockPath) -> Self {
        Self {
            leases: Nodes::new(path.join("leases"), Role::Lease),
            limit: match kind {
                Kind::Permits => Limit::Stored(path.child("permits")),
                _ => Limit::One,
            },
            receipts: Receipts::new(path),
        }
    }

    pub fn is_tidy(&self) -> bool {
        self.leases.is_tidy() && self.receipts.is_tidy()
    }

    /// Returns the leases that were gone already.
    pub async fn tidy(&mut self, connection: &Connection) -> Result<Vec<String>, Failure> {
        self.receipts.tidy(connection).await?;
        self.leases.tidy(connection).await
    }

    /// The leases and the maximum, as the leader knows them.
    pub async fn snapshot(&mut self, connection: &Connection) -> Result<Snapshot, Failure> {
        let path = &self.leases.path;
        let look = || try_join(calls::list(connection, path), self.limit.read(connection));
        let (children, limit) = calls::caught_up(connection, look).await?;
        let leases = self.leases.rank(connection, children).await?;
        Ok(Snapshot { leases, limit })
    }

    /// Gives all the leases of a claim, or none. Those that it has made in vain are left waiting.
    pub async fn draw(
        &mut self,
        connection: &Connection,
        before: &Snapshot,
        claim: &Claim,
    ) -> Result<Vec<(PermitId, Node)>, Failure> {
        if !has_room(before.leases.len(), claim.permits, before.limit) {
            return Ok(Vec::new());
        }
        let prefix = |index| order::lease_prefix(PermitId::of(claim.id, index));
        let prefixes = (0..claim.permits).map(prefix).collect();
        let path = self.leases.path.clone();
        let look = || try_join(calls::list(connection, &path), self.limit.read(connection));
        let (children, limit) = self.leases.create_then(connection, prefixes, look).await?;
        let all = self.leases.rank(connection, children).await?;
        if order::is_exhausted(&all) {
            return Err(errors::exhausted(path.as_str()));
        }

        let own = &mut self.leases.waiting;
        let last = own.back().filter(|_| own.len() == claim.permits as usize);
        let ahead = last.and_then(|last| all.iter().position(|node| *node == last.name));
        if !ahead.is_some_and(|ahead| has_room(ahead, 1, limit)) {
            return Ok(Vec::new());
        }
        let with_id = |node: Node| Some((order::permit_of(&node.name)?, node));
        Ok(own.drain(..).filter_map(with_id).collect())
    }
}
