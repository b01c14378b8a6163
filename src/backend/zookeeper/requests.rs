//! The engine's requests about one object's holds, each over one connection.

use std::collections::HashSet;
use std::time::Duration;

use tokio::time::Instant;

use super::connection::Connection;
use super::holds::HeldNode;
use super::queue::{Queue, WaitCondition};
use super::{calls, errors, order};
use crate::backend::{Attempt, Claim, Grant, HoldId, PermitId, Renewal};
use crate::failure::Failure;
use crate::runtime::clock;

/// A refusal has no time limit, since a znode does not say when its lease ends.
const BUSY: Attempt = Attempt::Busy(Duration::MAX);

fn removed() -> Failure {
    Failure::transient("its node was deleted before it could be granted")
}

impl Queue {
    /// For the first local waiter.
    pub async fn take_in_turn(
        &mut self,
        connection: &Connection,
        claim: &Claim,
        place: HoldId,
    ) -> Result<Attempt, Failure> {
        if let Some(index) = self.served.iter().position(|served| *served == place) {
            self.places.push_front(self.served.swap_remove(index));
        }
        if !self.places.contains(&place) {
            // It has left, and the engine should soon ask for the next.
            return Ok(Attempt::Busy(Duration::ZERO));
        }
        (self.blocker, self.unheard) = (None, false);
        let attempt = self.contend(connection, claim, place).await?;
        if matches!(attempt, Attempt::Granted(_)) {
            self.served.push(place);
        }
        Ok(attempt)
    }

    /// For a claim that does not wait. Its caller must [`Queue::leave`] under the claim's id afterwards.
    pub async fn take_at_once(
        &mut self,
        connection: &Connection,
        claim: &Claim,
    ) -> Result<Attempt, Failure> {
        if self.pool.is_some() {
            // The queue only orders those who wait. In it, attempts would refuse each other with permits to spare.
            self.tidy(connection).await?;
            return self.lease(connection, claim).await;
        }
        // A node that has no chance would cost two writes, and could turn others away.
        let contended =
            self.excludes_itself() || !self.nodes.waiting.is_empty() || self.is_watched();
        if contended {
            let contenders = self.survey(connection).await?;
            if self.nodes.role.blocker(&contenders).is_some() {
                return Ok(BUSY);
            }
        }
        self.places.push_back(claim.id);
        self.contend(connection, claim, claim.id).await
    }

    /// For a reader whose owner has the write node `writer`. `None` if that is gone.
    pub async fn take_beside(
        &mut self,
        connection: &Connection,
        claim: &Claim,
        writer: &str,
    ) -> Result<Option<Grant>, Failure> {
        let sent = clock::now();
        if let Some(node) = self.nodes.create_beside(connection, writer).await? {
            self.holds
                .insert(PermitId::of(claim.id, 0), claim, node, sent);
        }
        Ok(self.grant(connection, claim.id, sent, sent, false))
    }

    fn excludes_itself(&self) -> bool {
        !self.kind.is_shared() && !self.holds.is_empty()
    }

    /// Grants the earliest of this client's waiting nodes, if none is in its way.
    async fn contend(
        &mut self,
        connection: &Connection,
        claim: &Claim,
        place: HoldId,
    ) -> Result<Attempt, Failure> {
        let sent = clock::now();
        self.tidy(connection).await?;
        let wanted = self.places.len();
        let unopposed =
            !self.excludes_itself() && self.nodes.fill_if_unopposed(connection, wanted).await?;
        if !unopposed && let Some(blocker) = self.find_blocker(connection, wanted).await? {
            if claim.place.is_some() {
                self.blocker = Some(WaitCondition::Ahead(blocker));
            }
            return Ok(BUSY);
        }
        if self.pool.is_some() {
            let attempt = self.lease(connection, claim).await?;
            match attempt {
                Attempt::Granted(_) => drop(self.leave(place)),
                Attempt::Busy(_) => self.blocker = Some(WaitCondition::Room(claim.permits)),
            }
            return Ok(attempt);
        }

        let own = &self.nodes.waiting.front().ok_or_else(removed)?.name;
        let written = match connection.recent_write() {
            Some(written) => Some(written),
            None => calls::confirm(connection, &self.nodes.path, &[own]).await?,
        };
        let written = written.ok_or_else(removed)?;
        let node = self.nodes.waiting.pop_front().ok_or_else(removed)?;
        self.places.retain(|other| *other != place);
        // Other readers may still have to hear that their writer is gone.
        if !self.kind.is_shared() {
            self.blocker = None;
        }
        self.holds
            .insert(PermitId::of(claim.id, 0), claim, node, sent);
        let grant = self.grant(connection, claim.id, sent, written, claim.fenced);
        grant.map(Attempt::Granted).ok_or_else(removed)
    }

    /// The contender for which this client's earliest waiting node has to wait.
    async fn find_blocker(
        &mut self,
        connection: &Connection,
        wanted: usize,
    ) -> Result<Option<String>, Failure> {
        let mut contenders = self.nodes.fill_and_list(connection, wanted).await?;
        if self.nodes.waiting.is_empty() {
            // They were deleted while they waited.
            contenders = self.nodes.fill_and_list(connection, wanted).await?;
        }
        if self.pool.is_none() {
            self.observe(&contenders);
        }
        if order::is_exhausted(&contenders) {
            return Err(errors::exhausted(self.nodes.path.as_str()));
        }
        let own = &self.nodes.waiting.front().ok_or_else(removed)?.name;
        let ahead = contenders.iter().take_while(|node| *node != own).count();
        Ok(self.nodes.role.blocker(&contenders[..ahead]).cloned())
    }

    /// Grants a claim all its leases, if there is room for them.
    async fn lease(&mut self, connection: &Connection, claim: &Claim) -> Result<Attempt, Failure> {
        let sent = clock::now();
        let Some(pool) = &mut self.pool else {
            return Ok(BUSY);
        };
        let snapshot = pool.snapshot(connection).await?;
        let leases = pool.draw(connection, &snapshot, claim).await?;
        self.observe(&snapshot.leases);
        for (permit, node) in leases {
            self.holds.insert(permit, claim, node, sent);
        }
        let grant = self.grant(connection, claim.id, sent, sent, false);
        Ok(grant.map_or(BUSY, Attempt::Granted))
    }

    /// `None` if there is no such hold.
    fn grant(
        &self,
        connection: &Connection,
        id: HoldId,
        sent: Instant,
        written: Instant,
        fenced: bool,
    ) -> Option<Grant> {
        let hold = self.holds.of(id).next()?;
        Some(hold.grant(sent, written, connection.session_timeout(), fenced))
    }

    pub async fn renew(
        &mut self,
        connection: &Connection,
        renewal: Renewal,
    ) -> Result<Option<Grant>, Failure> {
        let Some(sent) = self.confirm(connection, renewal.id).await? else {
            return Ok(None);
        };
        self.holds.prolong(renewal.id, sent, renewal.ttl);
        Ok(self.grant(connection, renewal.id, sent, sent, renewal.fenced))
    }

    /// The node stays, so there is no new token.
    pub async fn pass(
        &mut self,
        connection: &Connection,
        from: HoldId,
        to: &Claim,
    ) -> Result<Option<Grant>, Failure> {
        let repeated = self.holds.of(to.id).next().is_some();
        let id = if repeated { to.id } else { from };
        let Some(sent) = self.confirm(connection, id).await? else {
            return Ok(None);
        };
        for (index, old) in (0..).zip(self.holds.remove(id)) {
            self.holds
                .insert(PermitId::of(to.id, index), to, old.node, sent);
        }
        Ok(self.grant(connection, to.id, sent, sent, false))
    }

    async fn confirm(
        &mut self,
        connection: &Connection,
        id: HoldId,
    ) -> Result<Option<Instant>, Failure> {
        let parent = self.holder_nodes().path.clone();
        let nodes: Vec<&str> = self.holds.of(id).map(|hold| &*hold.node.name).collect();
        if nodes.is_empty() {
            return Ok(None);
        }
        let sent = calls::confirm(connection, &parent, &nodes).await?;
        if sent.is_none() {
            self.revoke(|hold| hold.id == id);
        }
        Ok(sent)
    }

    pub async fn force_unlock(&mut self, connection: &Connection) -> Result<bool, Failure> {
        let contenders = self.survey(connection).await?;
        let holder_nodes = self.holder_nodes();
        let holders = holder_nodes.role.forced(&contenders);
        let mut found = calls::delete(connection, &holder_nodes.path, &holders).await?;
        if found.contains(&false) {
            // A cool-down may have replaced a node by another with the same number.
            let numbers: HashSet<_> = holders.iter().map(|node| order::number(node)).collect();
            let contenders = holder_nodes.survey(connection).await?;
            let mut replacements = holder_nodes.role.forced(&contenders);
            replacements.retain(|node| numbers.contains(&order::number(node)));
            found.extend(calls::delete(connection, &holder_nodes.path, &replacements).await?);
        }
        if !holders.is_empty() {
            self.observe_deletion(&holders);
        }
        Ok(found.contains(&true))
    }

    pub async fn inspect(&mut self, connection: &Connection) -> Result<Option<Duration>, Failure> {
        let contenders = self.survey(connection).await?;
        let holders = self.holder_nodes().role.holders(&contenders);
        let own: HashSet<&String> = self.holds.iter().map(|hold| &hold.node.name).collect();
        if holders.iter().any(|node| !own.contains(node)) {
            return Ok(Some(Duration::MAX));
        }
        let left = |hold: &HeldNode| hold.expiry - clock::now();
        Ok(self.holds.iter().map(left).max())
    }

    /// The contenders among which the holders are.
    pub async fn survey(&mut self, connection: &Connection) -> Result<Vec<String>, Failure> {
        self.tidy(connection).await?;
        let contenders = self.holder_nodes().survey(connection).await?;
        self.observe(&contenders);
        Ok(contenders)
    }
}
