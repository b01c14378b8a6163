//! Requests to the server that keep no state. Those that are not `async` leave at once, so that several
//! share a round trip.

use futures_util::TryFutureExt;
use futures_util::future::try_join;
use tokio::time::Instant;
use zookeeper_client::{CreateMode, Error};

use super::connection::Connection;
use super::errors::failure;
use super::paths::LockPath;
use crate::failure::Failure;
use crate::runtime::clock;

/// How often a node is asked for whose parent the server keeps clearing away.
pub(super) const ROUNDS: usize = 5;
pub(super) const ANY_VERSION: i32 = -1;
/// Keeps a request far below the server's limit of 1 MB.
const CHECKS_AT_ONCE: usize = 50;

pub(super) fn list<'a>(
    connection: &'a Connection,
    path: &'a LockPath,
) -> impl Future<Output = Result<Vec<String>, Failure>> + 'a {
    let children = connection.client.list_children(path.as_str());
    async move {
        match children.await {
            Err(Error::NoNode) => Ok(Vec::new()),
            children => children.map_err(|error| failure(error, path.as_str())),
        }
    }
}

/// Makes `read` see all that the leader has. That adds no round trip.
pub(super) async fn caught_up<T, F: Future<Output = Result<T, Failure>>>(
    connection: &Connection,
    read: impl FnOnce() -> F,
) -> Result<T, Failure> {
    // A server under load may refuse this, and answer the read all the same.
    let synced = connection
        .client
        .sync("/")
        .map_err(|error| failure(error, "/"));
    Ok(try_join(synced, read()).await?.1)
}

/// Creates `path` and its ancestors. A refusal matters only if `path` then proves to be missing.
pub(super) fn make_parents<'a>(
    connection: &'a Connection,
    path: &'a LockPath,
) -> impl Future<Output = Option<Failure>> + 'a {
    let container = CreateMode::Container.with_acls(connection.acls);
    let create = |path| (path, connection.client.create(path, &[], &container));
    let parents: Vec<_> = path.lineage().map(create).collect();
    async move {
        // An ancestor may be refused although it exists, so only the innermost refusal can matter.
        let mut refusal = None;
        for (path, parent) in parents {
            match parent.await {
                Ok(_) | Err(Error::NodeExists) => refusal = None,
                Err(Error::NoNode) => {}
                Err(error) => refusal = Some(failure(error, path)),
            }
        }
        refusal
    }
}

/// Says of each node whether it was there.
pub(super) async fn delete(
    connection: &Connection,
    parent: &LockPath,
    nodes: &[String],
) -> Result<Vec<bool>, Failure> {
    let sent = clock::now();
    let paths: Vec<String> = nodes.iter().map(|node| parent.child(node)).collect();
    let delete = |path| (path, connection.client.delete(path, None));
    let deletions: Vec<_> = paths.iter().map(String::as_str).map(delete).collect();
    let mut found = Vec::with_capacity(nodes.len());
    for (path, deletion) in deletions {
        let deleted = deletion.await;
        found.push(deleted.is_ok());
        match deleted {
            Ok(()) => connection.wrote(sent),
            Err(Error::NoNode) => {}
            Err(error) => return Err(failure(error, path)),
        }
    }
    Ok(found)
}

/// Checks by a write that the nodes exist. Returns when that had not left yet, or `None` if one is gone.
pub(super) async fn confirm(
    connection: &Connection,
    parent: &LockPath,
    nodes: &[&str],
) -> Result<Option<Instant>, Failure> {
    let sent = clock::now();
    let failure = |error| failure(error, parent.as_str());
    let mut checks = Vec::new();
    for nodes in nodes.chunks(CHECKS_AT_ONCE) {
        let mut multi = connection.client.new_multi_writer();
        for node in nodes {
            let path = parent.child(node);
            (multi.add_check_version(&path, ANY_VERSION)).map_err(failure)?;
        }
        checks.push(multi.commit());
    }
    for check in checks {
        match check.await.map_err(Error::from) {
            Ok(_) => connection.wrote(sent),
            Err(Error::NoNode) => return Ok(None),
            Err(error) => return Err(failure(error)),
        }
    }
    Ok(Some(sent))
}
