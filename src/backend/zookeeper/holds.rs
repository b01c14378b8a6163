//! The nodes that this client holds under one name, and when each ends.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Weak;
use std::time::Duration;

use tokio::time::Instant;

use super::nodes::Node;
use crate::backend::{Claim, Grant, HoldId, Listener, PermitId};
use crate::runtime::clock;

/// A hold on a lock, or one permit of a hold.
pub(super) struct HeldNode {
    pub id: HoldId,
    pub node: Node,
    pub since: Instant,
    /// When to delete the node.
    pub expiry: Instant,
    /// Until when the holder may rely on its term, which is a little sooner.
    term_end: Instant,
    /// The latest request to set a permit's lease. No renewal lengthens it after that.
    leased_by: Option<HoldId>,
    pub holder: Weak<dyn Listener>,
}

impl HeldNode {
    fn set_term(&mut self, sent: Instant, ttl: Duration) {
        self.expiry = clock::now() + ttl;
        self.term_end = Grant::expiring(sent, ttl, None).valid_until;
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

#[derive(Default)]
pub(super) struct HeldNodes {
    /// The keys of one id are adjacent. A lock's is that of a first permit.
    by_key: BTreeMap<PermitId, HeldNode>,
    by_expiry: BTreeSet<(Instant, PermitId)>,
}

impl HeldNodes {
    pub fn is_empty(&self) -> bool {
        self.by_key.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &HeldNode> {
        self.by_key.values()
    }

    pub fn permit(&self, key: PermitId) -> Option<&HeldNode> {
        self.by_key.get(&key)
    }

    pub fn of(&self, id: HoldId) -> impl Iterator<Item = &HeldNode> {
        self.entries(id).map(|(_, hold)| hold)
    }

    fn entries(&self, id: HoldId) -> impl Iterator<Item = (&PermitId, &HeldNode)> {
        let from_first = self.by_key.range(PermitId::of(id, 0)..);
        from_first.take_while(move |(_, hold)| hold.id == id)
    }

    fn keys(&self, id: HoldId) -> Vec<PermitId> {
        self.entries(id).map(|(key, _)| *key).collect()
    }

    pub fn insert(&mut self, key: PermitId, claim: &Claim, node: Node, sent: Instant) {
        let since = clock::now();
        let hold = HeldNode {
            id: claim.id,
            node,
            since,
            expiry: since + claim.ttl,
            term_end: Grant::expiring(sent, claim.ttl, None).valid_until,
            leased_by: None,
            holder: claim.holder.clone(),
        };
        self.by_expiry.insert((hold.expiry, key));
        self.by_key.insert(key, hold);
    }

    fn reschedule(&mut self, key: PermitId, change: impl FnOnce(&mut HeldNode)) {
        if let Some(hold) = self.by_key.get_mut(&key) {
            self.by_expiry.remove(&(hold.expiry, key));
            change(hold);
            self.by_expiry.insert((hold.expiry, key));
        }
    }

    pub fn prolong(&mut self, id: HoldId, sent: Instant, ttl: Duration) {
        for key in self.keys(id) {
            self.reschedule(key, |hold| {
                if hold.leased_by.is_none() && hold.expiry < clock::now() + ttl {
                    let term_end = hold.term_end;
                    hold.set_term(sent, ttl);
                    hold.term_end = hold.term_end.max(term_end);
                }
            });
        }
    }

    pub fn set_lease(&mut self, key: PermitId, lease: Duration, request: HoldId) {
        self.reschedule(key, |hold| {
            if hold.leased_by.replace(request) != Some(request) {
                hold.set_term(clock::now(), lease);
            }
        });
    }

    /// For a lock, whose hold has one node.
    pub fn rename_node(&mut self, id: HoldId, name: String) {
        if let Some(hold) = self.by_key.get_mut(&PermitId::of(id, 0)) {
            hold.node.name = name;
        }
    }

    fn remove_permit(&mut self, key: PermitId) -> Option<HeldNode> {
        let hold = self.by_key.remove(&key)?;
        self.by_expiry.remove(&(hold.expiry, key));
        Some(hold)
    }

    pub fn remove(&mut self, id: HoldId) -> Vec<HeldNode> {
        let keys = self.keys(id).into_iter();
        keys.filter_map(|key| self.remove_permit(key)).collect()
    }

    pub fn remove_where(&mut self, matches: impl Fn(&HeldNode) -> bool) -> Vec<HeldNode> {
        let matching = self.by_key.iter().filter(|(_, hold)| matches(hold));
        let keys: Vec<PermitId> = matching.map(|(key, _)| *key).collect();
        let keys = keys.into_iter();
        keys.filter_map(|key| self.remove_permit(key)).collect()
    }

    pub fn next_expiry(&self) -> Option<Instant> {
        Some(self.by_expiry.first()?.0)
    }

    pub fn pop_expired(&mut self, now: Instant) -> Option<HeldNode> {
        let &(_, key) = self.by_expiry.first().filter(|entry| entry.0 <= now)?;
        self.remove_permit(key)
    }
}
