//! The znodes that this client has under one parent, and the requests that change them.
//!
//! A connection can break at any await. So a node is noted before it is asked for, and forgotten only
//! once the server has said that it is gone.

use std::collections::{HashSet, VecDeque};

use uuid::Uuid;
use zookeeper_client::{CreateMode, Error};

use super::calls::{self, ANY_VERSION, ROUNDS};
use super::connection::Connection;
use super::errors::failure;
use super::order::{self, Role};
use super::paths::LockPath;
use crate::failure::Failure;
use crate::runtime::clock;

pub(super) struct Node {
    pub name: String,
    /// The transaction that created it. Unlike its sequence number, this never starts anew.
    pub zxid: u64,
}

pub(super) struct Nodes {
    pub path: LockPath,
    pub role: Role,
    /// Those that are not granted yet, earliest first.
    pub waiting: VecDeque<Node>,
    /// The names of the nodes to delete.
    litter: Vec<String>,
    /// The prefixes of those that may or may not have been created.
    unsure: HashSet<String>,
    /// Up to this transaction, no other client was seen in the way of this one's nodes. None can get there.
    unopposed_until: u64,
}

impl Nodes {
    pub fn new(path: LockPath, role: Role) -> Self {
        Self {
            path,
            role,
            waiting: VecDeque::new(),
            litter: Vec::new(),
            unsure: HashSet::new(),
            unopposed_until: 0,
        }
    }

    pub fn discard(&mut self, node: String) {
        self.litter.push(node);
    }

    pub fn discard_waiting(&mut self) {
        let names = self.waiting.drain(..).map(|node| node.name);
        self.litter.extend(names);
    }

    pub fn is_tidy(&self) -> bool {
        self.litter.is_empty() && self.unsure.is_empty()
    }

    /// For when their session has expired.
    pub fn forget_all(&mut self) {
        // An ensemble that was restored gives out lower zxids.
        self.unopposed_until = 0;
        self.waiting.clear();
        self.litter.clear();
        self.unsure.clear();
    }

    /// Deletes what is not needed. Returns the nodes that were gone already.
    pub async fn tidy(&mut self, connection: &Connection) -> Result<Vec<String>, Failure> {
        if !self.unsure.is_empty() {
            let mut orphans = self.children(connection).await?;
            orphans
                .retain(|node| order::prefix_of(node).is_some_and(|it| self.unsure.contains(it)));
            self.litter.append(&mut orphans);
            self.unsure.clear();
        }
        let found = calls::delete(connection, &self.path, &self.litter).await?;
        let missing = self.litter.drain(..).zip(found).filter(|(_, found)| !found);
        Ok(missing.map(|(node, _)| node).collect())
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
        let path = self.path.clone();
        let list = || calls::list(connection, &path);
        let children = self.fill_then(connection, wanted, list).await?;
        self.rank(connection, children).await
    }

    /// Like [`Nodes::fill`], and true if the first waiting node is known to wait for no other client.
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
        let prefixes = (self.waiting.len()..wanted).map(|_| self.role.prefix(Uuid::new_v4()));
        self.create_then(connection, prefixes.collect(), then).await
    }

    /// Adds a waiting node for each prefix. `then` must send its request at once, to share the round trip.
    pub async fn create_then<T, F: Future<Output = Result<T, Failure>>>(
        &mut self,
        connection: &Connection,
        mut prefixes: Vec<String>,
        then: impl Fn() -> F,
    ) -> Result<T, Failure> {
        let contender = CreateMode::EphemeralSequential.with_acls(connection.acls);
        for round in 0..ROUNDS {
            let parents = (round > 0).then(|| calls::make_parents(connection, &self.path));
            let sent = clock::now();
            self.unsure.extend(prefixes.iter().cloned());
            let paths: Vec<String> = prefixes.iter().map(|p| self.path.child(p)).collect();
            let create = |path| connection.client.create(path, &[], &contender);
            let creations: Vec<_> = paths.iter().map(String::as_str).map(create).collect();
            let last = then();

            let mut refusal = match parents {
                Some(parents) => parents.await,
                None => None,
            };
            for (prefix, creation) in std::mem::take(&mut prefixes).into_iter().zip(creations) {
                let created = match creation.await {
                    Ok(created) => Some(created),
                    Err(Error::NoNode) => None,
                    Err(error) => {
                        let failure = failure(error, self.path.as_str());
                        if failure.maybe_applied {
                            return Err(failure);
                        }
                        refusal = Some(failure);
                        None
                    }
                };
                self.unsure.remove(&prefix);
                let Some((stat, number)) = created else {
                    prefixes.push(prefix);
                    continue;
                };
                connection.wrote(sent);
                let (name, zxid) = (format!("{prefix}{number}"), stat.czxid as u64);
                self.waiting.push_back(Node { name, zxid });
            }
            if prefixes.is_empty() {
                return last.await;
            }
            refusal.map_or(Ok(()), Err)?;
        }
        Err(failure(Error::NoNode, self.path.as_str()))
    }

    /// Creates a node with the number of `original`, and so in its place. `None` if that is gone.
    pub async fn create_beside(
        &mut self,
        connection: &Connection,
        original: &str,
    ) -> Result<Option<Node>, Failure> {
        let (prefix, name) = self.role.name_beside(original);
        let failure = |error| failure(error, self.path.as_str());
        let mut multi = connection.client.new_multi_writer();
        let copy = CreateMode::Ephemeral.with_acls(connection.acls);
        (multi.add_check_version(&self.path.child(original), ANY_VERSION)).map_err(failure)?;
        (multi.add_create(&self.path.child(&name), &[], &copy)).map_err(failure)?;

        let sent = clock::now();
        self.unsure.insert(prefix.clone());
        let node = match multi.commit().await.map_err(Error::from) {
            // Only the ordinary lock gives tokens.
            Ok(_) => Some(Node { name, zxid: 0 }),
            Err(Error::NoNode) => None,
            Err(error) => return Err(failure(error)),
        };
        self.unsure.remove(&prefix);
        Ok(node.inspect(|_| connection.wrote(sent)))
    }

    /// The contenders as the leader knows them.
    pub async fn survey(&mut self, connection: &Connection) -> Result<Vec<String>, Failure> {
        let children = self.children(connection).await?;
        self.rank(connection, children).await
    }

    async fn children(&self, connection: &Connection) -> Result<Vec<String>, Failure> {
        calls::caught_up(connection, || calls::list(connection, &self.path)).await
    }

    /// Sorts the contenders out of `children`, and gives up the waiting nodes that are not among them.
    pub async fn rank(
        &mut self,
        connection: &Connection,
        children: Vec<String>,
    ) -> Result<Vec<String>, Failure> {
        let mut contenders = self.role.contenders(children);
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
        let own = self.waiting.iter().map(|node| node.name.as_str());
        let last = self.role.unopposed(own, &contenders).checked_sub(1);
        let last = last.filter(|_| !order::is_exhausted(&contenders));
        self.unopposed_until = last.map_or(0, |index| self.waiting[index].zxid);
        Ok(contenders)
    }
}
