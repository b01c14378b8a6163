//! What each request does to the record, the gate and the watch of its lock.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::SemaphorePermit;
use tokio::time::Instant;

use super::Shared;
use super::link::Link;
use super::records::Row;
use crate::backend::{Attempt, Claim, Grant, HoldId, Released, Renewal};
use crate::failure::Failure;
use crate::runtime::clock::{self, timeout_at};

type Result<T> = std::result::Result<T, Failure>;

/// How long a release waits to hear that its gate has opened.
const GATE_PATIENCE: Duration = Duration::from_millis(100);

/// One request about one name, on the client's own thread.
pub(super) struct LockRequest {
    pub shared: Arc<Shared>,
    pub name: Arc<str>,
    pub timeout: Duration,
    pub deadline: Instant,
}

impl LockRequest {
    pub async fn take(self, claim: Claim) -> Result<Attempt> {
        let Self { shared, name, .. } = &self;
        let _turn = self.turn().await?;
        let attempt = self
            .on_row(async |mut row| {
                let sent = shared.background.now();
                match row.take(&shared.holder(claim.id), claim.ttl).await? {
                    Some(left) => Ok(Attempt::Busy(left)),
                    None => self.grant(row, &claim, sent).await.map(Attempt::Granted),
                }
            })
            .await?;
        // After a grant that came too late, the gate may be a later hold's.
        if matches!(&attempt, Attempt::Granted(grant) if grant.valid_until > shared.background.now())
        {
            shared.gates.shut(shared, name, claim.id, claim.ttl);
            shared.start_background_tasks();
        }
        shared.watches.nudge(name);
        Ok(attempt)
    }

    pub async fn renew(self, renewal: Renewal) -> Result<Option<Grant>> {
        let Self { shared, name, .. } = &self;
        let Renewal { id, ttl, .. } = renewal;
        let grant = self
            .on_row(async |mut row| {
                let (holder, sent) = (shared.holder(id), shared.background.now());
                let grant = |token| Grant::expiring(sent, ttl, token);
                Ok(match row.prolong(&holder, ttl).await? {
                    true if renewal.fenced => row.draw_token(&holder).await?.map(Some).map(grant),
                    held => held.then(|| grant(None)),
                })
            })
            .await?;
        match grant {
            Some(_) => shared.gates.prolong(name, id, ttl),
            None => drop(shared.gates.open(name, id)),
        }
        Ok(grant)
    }

    pub async fn release(self, id: HoldId) -> Result<Option<Released>> {
        let Self { shared, name, .. } = &self;
        let deleted = self
            .on_row(async |mut row| row.delete(&shared.holder(id)).await)
            .await;
        // Also after a failure, since the next try may need the gate's connection.
        let opened = shared.gates.open(name, id);
        let Some(rivals) = deleted? else {
            return Ok(None);
        };
        if let Some(opened) = opened.filter(|_| rivals > 0) {
            // This client's next attempt then has no head start on theirs, however far away the server is.
            let _ = timeout_at(self.deadline.min(clock::now() + GATE_PATIENCE), opened).await;
        }
        shared.watches.nudge(name);
        let listeners = rivals + usize::from(shared.watches.has(name));
        Ok(Some(Released { listeners }))
    }

    pub async fn pass(self, from: HoldId, to: Claim, wake: bool) -> Result<Option<Grant>> {
        let Self { shared, name, .. } = &self;
        self.on_row(async |mut row| {
            let (old, new) = (shared.holder(from), shared.holder(to.id));
            let sent = shared.background.now();
            let Some(ttl) = row.pass(&old, &new, to.ttl).await? else {
                shared.gates.open(name, from);
                return Ok(None);
            };
            shared.gates.pass(name, from, to.id, ttl);
            if wake {
                shared.watches.nudge(name);
            }
            self.grant(row, &Claim { ttl, ..to }, sent).await.map(Some)
        })
        .await
    }

    pub async fn force_unlock(self) -> Result<bool> {
        let Self { shared, name, .. } = &self;
        let own = shared.gates.hold_of(name);
        let forced = self.on_row(async |mut row| row.force().await).await?;
        if let Some(id) = own {
            shared.gates.open(name, id);
        }
        shared.watches.nudge(name);
        Ok(forced)
    }

    pub async fn inspect(self) -> Result<Option<Duration>> {
        let _turn = self.turn().await?;
        let record = self.on_row(async |mut row| row.read().await).await?;
        if record.is_some() {
            self.shared.watches.nudge(&self.name);
        }
        Ok(record.map(|record| record.left))
    }

    pub async fn ping(self) -> Result<()> {
        self.on_row(async |row| row.link.ping().await).await
    }

    /// Waits for `intake`, but not into the last quarter of the timeout: so late a grant would have to be undone.
    pub async fn turn(&self) -> Result<SemaphorePermit<'_>> {
        let turn = timeout_at(
            self.deadline - self.timeout / 4,
            self.shared.intake.acquire(),
        );
        let turn = turn.await.ok().and_then(|permit| permit.ok());
        turn.ok_or_else(|| Failure::timed_out(self.timeout))
    }

    /// Completes a hold whose record was written by a statement that left after `sent`.
    async fn grant(&self, mut row: Row<'_>, claim: &Claim, sent: Instant) -> Result<Grant> {
        let mut token = None;
        if claim.fenced {
            let drawn = row.draw_token(&self.shared.holder(claim.id)).await?;
            let gone = || Failure::transient("the hold ended before it had its token");
            token = Some(drawn.ok_or_else(gone)?);
        }
        Ok(Grant::expiring(sent, claim.ttl, token))
    }

    pub async fn on_row<T>(&self, work: impl AsyncFnOnce(Row<'_>) -> Result<T>) -> Result<T> {
        let Self { shared, name, .. } = self;
        let mut used: Option<Link> = None;
        let request = async {
            let link = used.insert(shared.pool.command(self.timeout).await?);
            work(shared.row(link, name)).await
        };
        let outcome = timeout_at(self.deadline, request).await;
        let outcome = outcome.unwrap_or_else(|_| Err(Failure::timed_out(self.timeout)));
        outcome.map_err(|mut failure| {
            failure.maybe_applied = used.is_some_and(|link| link.maybe_wrote);
            failure
        })
    }
}
