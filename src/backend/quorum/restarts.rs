//! Members that may have forgotten a hold in a restart.
//!
//! Such a member grants a lock that its holder still counts on, for up to one watchdog timeout. Any member of that
//! holder's that did not restart refuses, or is silent. So a majority that needs a recently started member counts
//! only if all members agree, as they do at a first start.

use std::sync::Arc;
use std::time::Duration;

use super::Quorum;
use super::ballot::Ballot;
use super::member::Member;
use super::member_holds::MemberHolds;
use crate::backend::HoldId;
use crate::failure::Failure;

impl Quorum {
    /// For how much longer a holder may count on a vote that this member has forgotten.
    fn doubted_for(&self, member: &Member) -> Option<Duration> {
        let end = member.started_at()? + self.watchdog_timeout;
        Some(end - self.background.now()).filter(|left| !left.is_zero())
    }

    pub(super) fn has_recent_start(&self) -> bool {
        (self.members.iter()).any(|member| self.doubted_for(member).is_some())
    }

    /// Whether the members that say that a lock is free are enough to rule out another holder.
    pub(super) fn is_convinced<T: Send + 'static>(
        &self,
        ballot: &Ballot<'_, T>,
        is_free: impl Fn(&T) -> bool,
    ) -> bool {
        let is_certain = |(member, vote): &(&Member, &Result<T, Failure>)| {
            vote.as_ref().is_ok_and(&is_free) && self.doubted_for(member).is_none()
        };
        match ballot.count(&is_free) {
            free if free < self.majority() => false,
            free if free == self.members.len() => true,
            _ => ballot.votes().filter(is_certain).count() >= self.majority(),
        }
    }

    /// For a majority that does not convince, while the other members do not answer.
    pub(super) fn doubt<T: Send + 'static>(&self, ballot: &Ballot<'_, T>) -> Failure {
        let (mut urls, mut longest) = (Vec::new(), Duration::ZERO);
        for (member, _) in ballot.votes().filter(|(_, vote)| vote.is_ok()) {
            if let Some(left) = self.doubted_for(member) {
                urls.push(member.url.as_str());
                longest = longest.max(left);
            }
        }
        Failure::transient(format!(
            "{} may have forgotten a holder in a recent start, so for up to {} s more all members must agree, \
             unless `trust_restarts` is set ({})",
            urls.join(" and "),
            longest.as_secs() + 1,
            ballot.causes()
        ))
    }

    /// Gives up a hold that has lost its majority. If a restart caused that, its other member holds stay for as long as
    /// they keep rivals out, since the holder's work may be running.
    pub(super) fn abandon_lost(&self, id: HoldId, hold: &Arc<MemberHolds>) {
        let has_restarted = |member: &&Arc<Member>| member.started_at() > Some(hold.since);
        let restarted = self.members.iter().filter(has_restarted);
        let Some(left) = restarted.filter_map(|it| self.doubted_for(it)).max() else {
            return self.abandon(id, hold);
        };
        let (quorum, hold) = (self.clone(), hold.clone());
        self.background.start_in_background(async move {
            if quorum.background.pause(left).await {
                quorum.abandon(id, &hold);
            }
        });
    }
}
