//! The znodes that this client has under one lock's path, and the requests that change them.
//!
//! A connection can break at any await. So a node is noted before it is asked for, and forgotten only
//! once the server has said that it is gone.

use std::collections::VecDeque;

use tokio::time::Instant;
use zookeeper_client::{CreateMode, Error};

use super::connection::Connection;
use super::errors::failure;
use super::order;
use super::paths::LockPath;
use crate::failure::Failure;

/// How often a node is asked for whose parent the server keeps clearing away.
const ROUNDS: usize = 5;

pub(super) struct Node {
    pub name: String,
    /// The transaction that created it. Unlike its sequence number, this never starts anew.
    pub zxid: u64,
}

pub(super) struct Nodes {
    pub path: LockPath,
    /// Those that wait for the lock, earliest first.
    pub waiting: VecDeque<Node>,
    /// Those to delete.
    litter: Vec<String>,
    /// The prefixes of those that may or may not have been created.
    unsure: Vec<String>,
    /// Up to this transaction, all contenders were seen to be this client's. Nobody can get in before them.
    unopposed_until: u64,
}

impl Nodes {
    pub fn new(path: LockPath) -> Self {
        Self {
            path,
            waiting: VecDeque::new(),
            litter: Vec::new(),
            unsure: Vec::new(),
            unopposed_until: 0,
        }
    }

    pub fn discard(&mut self, node: Node) {
        self.litter.push(node.name);
    }

    pub fn is_tidy(&self) -> bool {
        self.litter.is_empty() && self.unsure.is_empty()
    }

    /// For when their session has expired.
    pub fn forget_all(&mut self) {
        self.waiting.clear();
        self.litter.clear();
        self.unsure.clear();
    }

    /// Deletes what is not needed. Returns the nodes that were gone already.
    pub async fn tidy(&mut self, connection: &Connection) -> Result<Vec<String>, Failure> {
        if !self.unsure.is_empty() {
            let mut orphans = self.children(connection).await?;
            orphans.retain(|node| self.unsure.iter().any(|prefix| node.starts_with(prefix)));
            self.litter.append(&mut orphans);
            self.unsure.clear();
        }
        let sent = Instant::now();
        let paths: Vec<String> = self.litter.iter().map(|n| self.path.child(n)).collect();
        let delete = |path| connection.client.delete(path, None);
        let deletions: Vec<_> = paths.iter().map(String::as_str).map(delete).collect();
        let mut missing = Vec::new();
        for (index, deletion) in deletions.into_iter().enumerate() {
            match deletion.await {
                Ok(()) => connection.wrote(sent),
                Err(Error::NoNode) => missing.push(self.litter[index].clone()),
                Err(error) => return Err(failure(error, &paths[index])),
            }
        }
        self.litter.clear();
        Ok(missing)
    }

    /// Creates nodes until `wanted` wait.
    pub async fn fill(&mut self, connection: &Connection, wanted: usize) -> Result<(), Failure> {
        self.fill_then(connection, wanted, || async { Ok(()) })
            .await
    }

    /// Like [`Nodes::fill`], and lists the contenders in the same round trip.
    pub async fn fill_and_list(
        &mut self,
        connection: &Connection,
        wanted: usize,
    ) -> Result<Vec<String>, Failure> {
        let path = self.path.as_str().to_owned();
        let list = || list(connection, &path);
        let children = self.fill_then(connection, wanted, list).await?;
        self.rank(connection, children).await
    }

    /// Like [`Nodes::fill`], and true if the first waiting node is known to lead once this client holds nothing.
    /// That spares a hot lock the list of all its waiters.
    pub async fn fill_if_unopposed(
        &mut self,
        connection: &Connection,
        wanted: usize,
    ) -> Result<bool, Failure> {
        let Some(first) = self
            .waiting
            .front()
            .filter(|node| node.zxid <= self.unopposed_until)
        else {
            return Ok(false);
        };
        let path = &self.path.child(&first.name);
        let exists = || {
            let stat = connection.client.check_stat(path);
            async move { Ok(stat.await.map_err(|error| failure(error, path))?.is_some()) }
        };
        self.fill_then(connection, wanted, exists).await
    }

    async fn fill_then<T, F: Future<Output = Result<T, Failure>>>(
        &mut self,
        connection: &Connection,
        wanted: usize,
        then: impl Fn() -> F,
    ) -> Result<T, Failure> {
        let client = &connection.client;
        let container = CreateMode::Container.with_acls(connection.acls);
        let contender = CreateMode::EphemeralSequential.with_acls(connection.acls);
        for round in 0..ROUNDS {
            let lineage = self.path.lineage().filter(|_| round > 0);
            let create_parent = |path| (path, client.create(path, &[], &container));
            let parents: Vec<_> = lineage.map(create_parent).collect();

            let sent = Instant::now();
            let prefixes = (self.waiting.len()..wanted).map(|_| order::new_prefix());
            let prefixes: Vec<String> = prefixes.collect();
            self.unsure.extend_from_slice(&prefixes);
            let paths: Vec<String> = prefixes.iter().map(|p| self.path.child(p)).collect();
            let create = |path| client.create(path, &[], &contender);
            let creations: Vec<_> = paths.iter().map(String::as_str).map(create).collect();
            let last = then();

            // An ancestor may be refused although it exists, so only the innermost refusal can matter.
            let mut refusal = None;
            for (path, parent) in parents {
                match parent.await {
                    Ok(_) | Err(Error::NodeExists) => refusal = None,
                    Err(Error::NoNode) => {}
                    Err(error) => refusal = Some(failure(error, path)),
                }
            }
            for (prefix, creation) in prefixes.iter().zip(creations) {
                match creation.await {
                    Ok((stat, number)) => {
                        connection.wrote(sent);
                        let (name, zxid) = (format!("{prefix}{number}"), stat.czxid as u64);
                        self.waiting.push_back(Node { name, zxid });
                    }
                    Err(Error::NoNode) => {}
                    Err(error) => {
                        let failure = failure(error, self.path.as_str());
                        if failure.is_transient() {
                            return Err(failure);
                        }
                        refusal = Some(failure);
                    }
                }
                self.unsure.retain(|unsure| unsure != prefix);
            }
            if self.waiting.len() >= wanted {
                return last.await;
            }
            refusal.map_or(Ok(()), Err)?;
        }
        Err(failure(Error::NoNode, self.path.as_str()))
    }

    /// The contenders as the leader knows them.
    pub async fn survey(&mut self, connection: &Connection) -> Result<Vec<String>, Failure> {
        let children = self.children(connection).await?;
        self.rank(connection, children).await
    }

    async fn children(&self, connection: &Connection) -> Result<Vec<String>, Failure> {
        drop(connection.client.sync("/"));
        list(connection, self.path.as_str()).await
    }

    /// Sorts the contenders out of `children`, and gives up the waiting nodes that are not among them.
    async fn rank(
        &mut self,
        connection: &Connection,
        children: Vec<String>,
    ) -> Result<Vec<String>, Failure> {
        let mut contenders = order::contenders(children);
        // These are either another library's contenders, or the lasting parents of other locks.
        let strangers = contenders.iter().filter(|node| !order::is_protected(node));
        let paths: Vec<_> = strangers.map(|n| (n.clone(), self.path.child(n))).collect();
        let stat = |(_, path): &(String, String)| connection.client.check_stat(path);
        let stats: Vec<_> = paths.iter().map(stat).collect();
        for ((name, path), stat) in paths.iter().zip(stats) {
            let stat = stat.await.map_err(|error| failure(error, path))?;
            if stat.is_none_or(|stat| stat.ephemeral_owner == 0) {
                contenders.retain(|node| node != name);
            }
        }

        // Both are in the same order.
        let mut rest = contenders.as_slice();
        self.waiting.retain(|node| {
            let index = rest.iter().position(|name| *name == node.name);
            match index {
                Some(index) => rest = &rest[index + 1..],
                None => self.litter.push(node.name.clone()),
            }
            index.is_some()
        });
        let leading =
            (self.waiting.iter().zip(&contenders)).take_while(|(own, name)| own.name == **name);
        self.unopposed_until = leading.last().map_or(0, |(own, _)| own.zxid);
        Ok(contenders)
    }

    /// Checks by a write that the node exists. Returns when that had not left yet, or `None` if it is gone.
    pub async fn confirm(
        &self,
        connection: &Connection,
        node: &str,
    ) -> Result<Option<Instant>, Failure> {
        let (sent, path) = (Instant::now(), self.path.child(node));
        let mut multi = connection.client.new_multi_writer();
        let any_version = -1;
        let checked = match multi.add_check_version(&path, any_version) {
            Ok(()) => multi.commit().await.map_err(Error::from),
            Err(error) => Err(error),
        };
        match checked {
            Ok(_) => {
                connection.wrote(sent);
                Ok(Some(sent))
            }
            Err(Error::NoNode) => Ok(None),
            Err(error) => Err(failure(error, &path)),
        }
    }
}

/// Sends its request at once.
fn list<'a>(
    connection: &'a Connection,
    path: &'a str,
) -> impl Future<Output = Result<Vec<String>, Failure>> + 'a {
    let children = connection.client.list_children(path);
    async move {
        match children.await {
            Err(Error::NoNode) => Ok(Vec::new()),
            children => children.map_err(|error| failure(error, path)),
        }
    }
}
