//! The engine's requests about one lock, each over one connection.

use std::time::Duration;

use tokio::time::Instant;
use zookeeper_client::Error;

use super::connection::Connection;
use super::queue::{Hold, Queue};
use super::{errors, order};
use crate::backend::{Attempt, Claim, Grant, HoldId, Renewal};
use crate::failure::Failure;

/// No node says when its lease ends.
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
        // A node that has no chance would cost two writes, and could turn others away.
        let contended = self.hold.is_some() || !self.nodes.waiting.is_empty() || self.is_watched();
        if contended && self.holder(connection).await?.is_some() {
            return Ok(BUSY);
        }
        self.places.push_back(claim.id);
        self.contend(connection, claim, claim.id).await
    }

    /// Grants the earliest of this client's waiting nodes, if that is the first of all.
    async fn contend(
        &mut self,
        connection: &Connection,
        claim: &Claim,
        place: HoldId,
    ) -> Result<Attempt, Failure> {
        let sent = Instant::now();
        self.nodes.tidy(connection).await?;
        let wanted = self.places.len();
        let unopposed =
            self.hold.is_none() && self.nodes.fill_if_unopposed(connection, wanted).await?;
        if !unopposed && let Some(predecessor) = self.predecessor(connection, wanted).await? {
            if claim.place.is_some() {
                self.blocker = Some(predecessor);
            }
            return Ok(BUSY);
        }

        let own = &self.nodes.waiting.front().ok_or_else(removed)?.name;
        let written = match connection.recent_write() {
            Some(written) => Some(written),
            None => self.nodes.confirm(connection, own).await?,
        };
        let written = written.ok_or_else(removed)?;
        let node = self.nodes.waiting.pop_front().ok_or_else(removed)?;
        self.places.retain(|other| *other != place);
        self.blocker = None;
        let hold = self.hold.insert(Hold::new(claim, node, sent));
        let grant = hold.grant(sent, written, connection.session_timeout(), claim.fenced);
        Ok(Attempt::Granted(grant))
    }

    /// The contender just before this client's earliest waiting node.
    async fn predecessor(
        &mut self,
        connection: &Connection,
        wanted: usize,
    ) -> Result<Option<String>, Failure> {
        let mut contenders = self.nodes.fill_and_list(connection, wanted).await?;
        if self.nodes.waiting.is_empty() {
            // They were deleted while they waited.
            contenders = self.nodes.fill_and_list(connection, wanted).await?;
        }
        self.observe(&contenders);
        if order::is_exhausted(&contenders) {
            return Err(errors::exhausted(self.nodes.path.as_str()));
        }
        let own = &self.nodes.waiting.front().ok_or_else(removed)?.name;
        Ok(contenders.into_iter().take_while(|node| node != own).last())
    }

    pub async fn renew(
        &mut self,
        connection: &Connection,
        renewal: Renewal,
    ) -> Result<Option<Grant>, Failure> {
        let sent = self.confirm(connection, renewal.id).await?;
        Ok(sent.zip(self.hold.as_mut()).map(|(sent, hold)| {
            hold.prolong(sent, renewal.ttl);
            hold.grant(sent, sent, connection.session_timeout(), renewal.fenced)
        }))
    }

    /// The node stays, so there is no new token.
    pub async fn pass(
        &mut self,
        connection: &Connection,
        from: HoldId,
        to: &Claim,
    ) -> Result<Option<Grant>, Failure> {
        let repeated = self.hold.as_ref().is_some_and(|hold| hold.id == to.id);
        let id = if repeated { to.id } else { from };
        let Some(sent) = self.confirm(connection, id).await? else {
            return Ok(None);
        };
        self.hold = self.hold.take().map(|old| Hold::new(to, old.node, sent));
        let grant = |hold: &Hold| hold.grant(sent, sent, connection.session_timeout(), false);
        Ok(self.hold.as_ref().map(grant))
    }

    async fn confirm(
        &mut self,
        connection: &Connection,
        id: HoldId,
    ) -> Result<Option<Instant>, Failure> {
        let Some(hold) = self.hold.as_ref().filter(|hold| hold.id == id) else {
            return Ok(None);
        };
        let sent = self.nodes.confirm(connection, &hold.node.name).await?;
        if sent.is_none() {
            self.revoke();
        }
        Ok(sent)
    }

    pub async fn force_unlock(&mut self, connection: &Connection) -> Result<bool, Failure> {
        let Some(holder) = self.holder(connection).await? else {
            return Ok(false);
        };
        let path = self.nodes.path.child(&holder);
        let deleted = match connection.client.delete(&path, None).await {
            Ok(()) => true,
            Err(Error::NoNode) => false,
            Err(error) => return Err(errors::failure(error, &path)),
        };
        self.observe_deletion(&holder);
        Ok(deleted)
    }

    pub async fn inspect(&mut self, connection: &Connection) -> Result<Option<Duration>, Failure> {
        let holder = self.holder(connection).await?;
        let left = |hold: &Hold| hold.expiry - Instant::now();
        Ok(holder.map(|_| self.hold.as_ref().map_or(Duration::MAX, left)))
    }

    async fn holder(&mut self, connection: &Connection) -> Result<Option<String>, Failure> {
        self.nodes.tidy(connection).await?;
        let contenders = self.nodes.survey(connection).await?;
        self.observe(&contenders);
        Ok(contenders.into_iter().next())
    }
}
