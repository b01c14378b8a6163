//! Keeping a majority, and winning back the members that have lost the hold.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::Quorum;
use super::member::Member;
use super::member_holds::MemberHolds;
use super::take::take_on_member;
use crate::backend::{Attempt, Grant, Renewal};
use crate::failure::Failure;

impl Quorum {
    pub(super) async fn renew_majority(&self, renewal: Renewal) -> Result<Option<Grant>, Failure> {
        let Some(hold) = self.holds.get(renewal.id) else {
            return Ok(None);
        };
        let sent = self.background.now();
        hold.prolong(sent + renewal.ttl + 2 * self.response_timeout);
        if let Some(count) = renewal.count {
            hold.state().count = count;
        }
        let mut ballot = self.ask_all(|member| renew_on_member(member, hold.clone(), renewal));
        ballot
            .until(|ballot| ballot.is_decided(Option::is_some))
            .await;
        let grant = if ballot.has_majority(Option::is_some) {
            if !renewal.ttl.is_zero() {
                self.retake(&hold, renewal, sent);
            }
            self.combine(&hold, sent, ballot.answers().flatten().copied().collect())
                .await?
        } else if hold
            .valid_until(self.majority())
            .is_some_and(|end| self.background.now() < end)
        {
            // Members that did not answer still vouch for what they confirmed before.
            return Err(ballot.failure().with_unknown_outcome());
        } else {
            None
        };
        // A hold that has ended meanwhile is in the hands of its release.
        if grant.is_none() && !hold.state().ended {
            self.abandon_lost(renewal.id, &hold);
        }
        Ok(grant)
    }

    /// Only for a renewal that a majority has confirmed. Otherwise a holder that has lost the lock could
    /// get it back, and never know that another was inside.
    fn retake(&self, hold: &Arc<MemberHolds>, renewal: Renewal, sent: Instant) {
        let terms = self.terms(renewal.ttl, false);
        let mut ballot = self.ballot();
        // A forced unlock reaches the members one by one, and would fail if each were won back at once.
        let is_due = |member: &Member| hold.may_retake(member, sent, renewal.ttl / 6);
        for member in (self.members.iter()).filter(|member| !member.is_down() && is_due(member)) {
            let hold = hold.clone();
            ballot.ask(member, |member| async move {
                let attempt = take_on_member(member.clone(), hold.clone(), terms).await?;
                let count = hold.state().count;
                if matches!(attempt, Attempt::Granted(_)) && count > 1 {
                    let recount = Renewal {
                        ttl: Duration::ZERO,
                        count: Some(count),
                        fenced: false,
                        ..renewal
                    };
                    renew_on_member(member, hold, recount).await?;
                }
                Ok(())
            });
        }
    }
}

async fn renew_on_member(
    member: Arc<Member>,
    hold: Arc<MemberHolds>,
    renewal: Renewal,
) -> Result<Option<Grant>, Failure> {
    let turn = &hold.turns[member.index];
    let _turn = match turn.try_lock() {
        Ok(turn) => turn,
        // Renewals that queue for a silent member must not each wait for a timeout of their own.
        Err(_) => {
            let turn = turn.lock().await;
            member.outage().map_or(Ok(turn), Err)?
        }
    };
    let Some(id) = hold.get(member.index).id.filter(|_| !hold.state().ended) else {
        return Ok(None);
    };
    let grant = member
        .backend
        .renew(&hold.name, &Renewal { id, ..renewal })
        .await?;
    hold.set(member.index, grant.is_some().then_some(id), grant.as_ref());
    Ok(grant)
}
