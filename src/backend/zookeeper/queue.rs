//! This client's part in one object: its places in the queue, its holds, and what it waits for.

use std::collections::{HashSet, VecDeque};
use std::sync::Weak;

use tokio::time::Instant;

use super::connection::Connection;
use super::holds::{HeldNode, HeldNodes};
use super::nodes::Nodes;
use super::order::Role;
use super::paths::LockPath;
use super::pool::Pool;
use crate::backend::{HoldId, Kind, Listener};
use crate::failure::Failure;
use crate::runtime::clock;

/// A message from the engine that has no reply.
pub(super) enum Note {
    Reserve(HoldId),
    Leave(HoldId),
    Watch(HoldId, Weak<dyn Listener>),
    Unwatch(HoldId),
}

/// What a waiter can wait for.
#[derive(Clone, PartialEq)]
pub(super) enum WaitCondition {
    /// The end of this node in the queue.
    Ahead(String),
    /// The end of this client's hold.
    Held(String),
    /// Room for so many leases.
    Room(u32),
}

pub(super) struct Queue {
    pub kind: Kind,
    /// Those in the queue. In a lock, they are also the nodes of the holds.
    pub nodes: Nodes,
    /// In a semaphore, where the head of the queue gets its leases.
    pub pool: Option<Pool>,
    /// The waiters that need a node. They have the waiting nodes in order, whoever each was made for.
    pub places: VecDeque<HoldId>,
    /// Those that got a grant. One that came too late makes its waiter ask again.
    pub served: Vec<HoldId>,
    pub holds: HeldNodes,
    /// What the first waiter waits for. For a quorum that is the holder.
    pub blocker: Option<WaitCondition>,
    /// False for a quorum's member, whose waiters have no places.
    pub has_line: bool,
    /// Whether there was cause to wake while nobody listened.
    pub unheard: bool,
    listeners: Vec<(HoldId, Weak<dyn Listener>)>,
}

impl Queue {
    pub fn new(kind: Kind, path: LockPath) -> Self {
        let (nodes, pool) = match kind {
            Kind::NonReentrant | Kind::Permits => {
                let line = Nodes::new(path.join("locks"), Role::Mutex);
                (line, Some(Pool::new(kind, path)))
            }
            Kind::Write => (Nodes::new(path, Role::Write), None),
            Kind::Read => (Nodes::new(path, Role::Read), None),
            _ => (Nodes::new(path, Role::Mutex), None),
        };
        Self {
            kind,
            nodes,
            pool,
            places: VecDeque::new(),
            served: Vec::new(),
            holds: HeldNodes::default(),
            blocker: None,
            has_line: kind != Kind::Lock,
            unheard: true,
            listeners: Vec::new(),
        }
    }

    /// Where the nodes of the holds are.
    pub fn holder_nodes(&mut self) -> &mut Nodes {
        match &mut self.pool {
            Some(pool) => &mut pool.leases,
            None => &mut self.nodes,
        }
    }

    pub fn is_watched(&self) -> bool {
        !self.listeners.is_empty()
    }

    pub fn is_tidy(&self) -> bool {
        self.nodes.is_tidy() && self.pool.as_ref().is_none_or(Pool::is_tidy)
    }

    pub fn is_idle(&self) -> bool {
        self.places.is_empty()
            && self.served.is_empty()
            && self.next_expiry().is_none()
            && self.is_tidy()
            && !self.is_watched()
    }

    /// Deletes what is not needed. Returns the nodes that were gone already.
    pub async fn tidy(&mut self, connection: &Connection) -> Result<Vec<String>, Failure> {
        let mut missing = self.nodes.tidy(connection).await?;
        if let Some(pool) = &mut self.pool {
            missing.append(&mut pool.tidy(connection).await?);
        }
        Ok(missing)
    }

    pub fn note(&mut self, note: Note) {
        match note {
            Note::Reserve(place) => {
                self.has_line = true;
                self.places.push_back(place);
            }
            Note::Leave(place) => {
                self.served.retain(|served| *served != place);
                // The next waiter has another predecessor.
                if self.leave(place) == Some(0) {
                    self.unblock();
                }
            }
            Note::Watch(id, listener) => {
                self.listeners.push((id, listener));
                if self.unheard || !self.has_line {
                    self.wake();
                }
            }
            Note::Unwatch(id) => self.listeners.retain(|entry| entry.0 != id),
        }
    }

    /// Gives up a place with its node, so that those behind it overtake nobody. Returns its index.
    pub fn leave(&mut self, place: HoldId) -> Option<usize> {
        let index = self.places.iter().position(|other| *other == place)?;
        self.places.remove(index);
        if let Some(node) = self.nodes.waiting.remove(index) {
            self.nodes.discard(node.name);
        }
        Some(index)
    }

    pub fn wake(&mut self) {
        self.unheard = !self.is_watched();
        let listeners = self.listeners.iter().filter_map(|entry| entry.1.upgrade());
        listeners.for_each(Listener::wake);
    }

    pub fn unblock(&mut self) {
        self.blocker = None;
        self.wake();
    }

    /// Learns from a list of the contenders among which the holds should be.
    pub fn observe(&mut self, contenders: &[String]) {
        if !self.holds.is_empty() {
            let present: HashSet<&String> = contenders.iter().collect();
            self.revoke(|hold| !present.contains(&hold.node.name));
        }
        if !self.has_line {
            if matches!(&self.blocker, Some(WaitCondition::Ahead(node)) if !contenders.contains(node))
            {
                self.wake();
            }
            self.blocker = contenders.first().cloned().map(WaitCondition::Ahead);
        }
    }

    pub fn observe_deletion(&mut self, nodes: &[String]) {
        self.revoke(|hold| nodes.contains(&hold.node.name));
        self.unblock();
    }

    /// Ends the holds whose nodes someone else has removed.
    pub fn revoke(&mut self, is_gone: impl Fn(&HeldNode) -> bool) {
        let gone = self.holds.remove_where(is_gone);
        if gone.is_empty() {
            return;
        }
        let mut told = None;
        for hold in gone {
            self.holder_nodes().discard(hold.node.name);
            if told.replace(hold.id) != Some(hold.id)
                && let Some(holder) = hold.holder.upgrade()
            {
                holder.revoke(hold.id);
            }
        }
        self.unblock();
    }

    /// For when the session has expired, and all its nodes with it.
    pub fn start_anew(&mut self) {
        self.revoke(|_| true);
        self.nodes.forget_all();
        self.holder_nodes().forget_all();
    }

    /// The server knows nothing of leases, so they end here.
    pub fn expire(&mut self) {
        let (now, mut any) = (clock::now(), false);
        while let Some(hold) = self.holds.pop_expired(now) {
            self.holder_nodes().discard(hold.node.name);
            any = true;
        }
        if any {
            self.unblock();
        }
        if let Some(pool) = &mut self.pool {
            pool.receipts.expire(now);
        }
    }

    pub fn next_expiry(&self) -> Option<Instant> {
        let receipt = (self.pool.as_ref()).and_then(|pool| pool.receipts.next_expiry());
        self.holds.next_expiry().into_iter().chain(receipt).min()
    }
}
