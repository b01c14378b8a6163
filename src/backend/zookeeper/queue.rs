//! This client's part in one lock: its places in the queue, its hold, and whom it waits for.

use std::collections::VecDeque;
use std::sync::Weak;
use std::time::Duration;

use tokio::time::Instant;

use super::nodes::{Node, Nodes};
use super::paths::LockPath;
use crate::backend::{Claim, Grant, HoldId, Listener};

/// What the engine says without waiting for an answer.
pub(super) enum Note {
    Reserve(HoldId),
    Leave(HoldId),
    Watch(HoldId, Weak<dyn Listener>),
    Unwatch(HoldId),
}

pub(super) struct Hold {
    pub id: HoldId,
    pub node: Node,
    pub since: Instant,
    /// When to delete the node.
    pub expiry: Instant,
    /// Until when the holder may rely on its term, which is a little sooner.
    term_end: Instant,
    holder: Weak<dyn Listener>,
}

impl Hold {
    pub fn new(claim: &Claim, node: Node, sent: Instant) -> Self {
        let since = Instant::now();
        Self {
            id: claim.id,
            node,
            since,
            expiry: since + claim.ttl,
            term_end: Grant::expiring(sent, claim.ttl, None).valid_until,
            holder: claim.holder.clone(),
        }
    }

    pub fn prolong(&mut self, sent: Instant, ttl: Duration) {
        self.expiry = self.expiry.max(Instant::now() + ttl);
        let term_end = Grant::expiring(sent, ttl, None).valid_until;
        self.term_end = self.term_end.max(term_end);
    }

    /// Vouches for two thirds of the session timeout from the time of a write. The rest allows for
    /// clocks, and for the time that a server takes to tell its leader of a sign of life.
    pub fn grant(&self, sent: Instant, written: Instant, session: Duration, fenced: bool) -> Grant {
        let vouched = written + session * 2 / 3;
        Grant {
            sent,
            valid_until: vouched.min(self.term_end),
            confirm_at: (vouched < self.term_end).then(|| written + session / 3),
            token: fenced.then_some(self.node.zxid),
        }
    }
}

pub(super) struct Queue {
    pub nodes: Nodes,
    /// The waiters that need a node. They have the waiting nodes in order, whoever each was made for.
    pub places: VecDeque<HoldId>,
    /// Those that got a grant. One that came too late makes its waiter ask again.
    pub served: Vec<HoldId>,
    pub hold: Option<Hold>,
    /// The node whose end the engine waits for: the predecessor, or for a quorum the holder.
    pub blocker: Option<String>,
    /// False for a quorum's member, whose waiters have no places.
    pub has_line: bool,
    /// Whether there was cause to ring while nobody listened.
    pub unheard: bool,
    listeners: Vec<(HoldId, Weak<dyn Listener>)>,
}

impl Queue {
    pub fn new(path: LockPath) -> Self {
        Self {
            nodes: Nodes::new(path),
            places: VecDeque::new(),
            served: Vec::new(),
            hold: None,
            blocker: None,
            has_line: false,
            unheard: true,
            listeners: Vec::new(),
        }
    }

    pub fn is_watched(&self) -> bool {
        !self.listeners.is_empty()
    }

    pub fn is_idle(&self) -> bool {
        self.places.is_empty()
            && self.served.is_empty()
            && self.hold.is_none()
            && self.nodes.is_tidy()
            && !self.is_watched()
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
                    self.ring();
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
            self.nodes.discard(node);
        }
        Some(index)
    }

    pub fn ring(&mut self) {
        self.unheard = !self.is_watched();
        let listeners = self.listeners.iter().filter_map(|entry| entry.1.upgrade());
        listeners.for_each(Listener::ring);
    }

    pub fn unblock(&mut self) {
        self.blocker = None;
        self.ring();
    }

    /// Learns from a list of the contenders.
    pub fn observe(&mut self, contenders: &[String]) {
        let is_gone = |node: &String| !contenders.contains(node);
        if self.held_node().is_some_and(is_gone) {
            self.revoke();
        }
        if !self.has_line {
            if self.blocker.as_ref().is_some_and(is_gone) {
                self.ring();
            }
            self.blocker = contenders.first().cloned();
        }
    }

    pub fn observe_deletion(&mut self, node: &str) {
        if self.held_node().is_some_and(|held| held == node) {
            self.revoke();
        } else {
            self.unblock();
        }
    }

    pub fn held_node(&self) -> Option<&String> {
        self.hold.as_ref().map(|hold| &hold.node.name)
    }

    /// Ends a hold whose node someone else has removed.
    pub fn revoke(&mut self) {
        if let Some(hold) = self.hold.take() {
            self.nodes.discard(hold.node);
            if let Some(holder) = hold.holder.upgrade() {
                holder.revoke(hold.id);
            }
            self.unblock();
        }
    }

    /// The server knows nothing of leases, so they end here.
    pub fn expire(&mut self) {
        if let Some(hold) = self.hold.take_if(|hold| hold.expiry <= Instant::now()) {
            self.nodes.discard(hold.node);
            self.unblock();
        }
    }
}
