//! A look at a mutex or a read/write lock, and a walk through the tree for all of them.

use std::sync::Arc;

use zookeeper_client::Error;

use super::connection::Connection;
use super::nodes::Nodes;
use super::order::{self, Role};
use super::paths::{LockPath, NAMES};
use super::{ZooKeeperBackend, calls, errors};
use crate::backend::{LockHolder, LockKind, LockStatus, Reply};
use crate::failure::Failure;

/// How many znodes are listed in one round trip, and so within one response timeout.
const LISTS_AT_ONCE: usize = 100;
/// Curator writes its address into a node, unless the application gives it other data.
const LONGEST_ADDRESS: usize = 64;

impl ZooKeeperBackend {
    pub(super) fn describe(&self, key: &str) -> Reply<'static, LockStatus> {
        let (path, free) = (LockPath::new(&self.shared.root, key), LockStatus::free(key));
        self.look(|connection| async move { describe(&connection, &path, free).await })
    }

    /// Leaves out the branches in which no name can begin with `prefix`.
    pub(super) async fn walk(&self, prefix: &str) -> Result<Vec<String>, Failure> {
        let (mut keys, mut unlisted) = (Vec::new(), vec![String::new()]);
        let escaped_names = format!("/{NAMES}");
        while !unlisted.is_empty() {
            let parents = unlisted.split_off(unlisted.len().saturating_sub(LISTS_AT_ONCE));
            let whole = |parent| format!("{}{parent}", self.shared.root);
            let paths: Vec<String> = parents.iter().map(whole).collect();
            let lists = self.look(|connection| async move { list(&connection, &paths).await });
            for (parent, children) in parents.iter().zip(lists.await?) {
                if children.iter().any(|node| order::number(node).is_some()) {
                    keys.extend(LockPath::name_at(parent));
                }
                for child in children {
                    let path = format!("{parent}/{child}");
                    let is_of_interest =
                        |name: String| name.starts_with(prefix) || prefix.starts_with(&name);
                    if path == escaped_names || LockPath::name_at(&path).is_some_and(is_of_interest)
                    {
                        unlisted.push(path);
                    }
                }
            }
        }
        Ok(keys)
    }

    fn look<T: Send + 'static, F: Future<Output = Result<T, Failure>> + Send>(
        &self,
        work: impl FnOnce(Arc<Connection>) -> F + Send + 'static,
    ) -> Reply<'static, T> {
        self.on_connection(|connection| async move {
            calls::caught_up(&connection, || work(connection.clone())).await
        })
    }
}

/// Other applications' znodes may be closed to this client, and count as empty.
async fn list(connection: &Connection, paths: &[String]) -> Result<Vec<Vec<String>>, Failure> {
    let (mut requests, mut lists) = (Vec::new(), Vec::new());
    for path in paths {
        let path = if path.is_empty() { "/" } else { path };
        requests.push((path, connection.client.list_children(path)));
    }
    for (path, request) in requests {
        lists.push(match request.await {
            Err(Error::NoNode | Error::NoAuth) => Vec::new(),
            children => children.map_err(|error| errors::failure(error, path))?,
        });
    }
    Ok(lists)
}

async fn describe(
    connection: &Connection,
    path: &LockPath,
    mut status: LockStatus,
) -> Result<LockStatus, Failure> {
    let children = calls::list(connection, path).await?;
    status.waiters = Some(0);
    for (kind, roles) in [
        (LockKind::Ordinary, &[Role::Mutex][..]),
        (LockKind::ReadWrite, &[Role::Write, Role::Read]),
    ] {
        let mut nodes = Nodes::new(path.clone(), roles[0]);
        let contenders = nodes.rank(connection, children.clone()).await?;
        if contenders.is_empty() {
            continue;
        }
        let mut holders = Vec::new();
        for &role in roles {
            for node in role.holders(&contenders) {
                let data = connection.client.get_data(&path.child(&node));
                holders.push((node, role == Role::Read, data));
            }
        }
        status.kind = kind;
        status.waiters = Some(contenders.len().saturating_sub(holders.len()));
        for (node, is_reader, data) in holders {
            let owner = match data.await {
                Ok((address, _)) if (1..=LONGEST_ADDRESS).contains(&address.len()) => {
                    format!("{node}@{}", String::from_utf8_lossy(&address))
                }
                _ => node,
            };
            status.holders.push(LockHolder::uncounted(owner, is_reader));
        }
        break;
    }
    Ok(status)
}
