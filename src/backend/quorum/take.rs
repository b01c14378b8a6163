//! Winning a majority, and agreeing on a fencing token.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::Quorum;
use super::ballot::Ballot;
use super::member::Member;
use super::member_holds::{MemberHolds, nth_latest};
use crate::backend::{Attempt, Claim, Grant, HoldId};
use crate::failure::Failure;

/// The longest sleep of a waiter that may have lost only because members did not answer.
pub(super) const RETRY_IN_DOUBT: Duration = Duration::from_millis(500);

const PAUSES_FOR_LOSERS: [Duration; 4] = [
    Duration::from_millis(2),
    Duration::from_millis(8),
    Duration::from_millis(32),
    Duration::from_millis(128),
];

/// What a member is asked for.
#[derive(Clone, Copy)]
pub(super) struct MemberTerms {
    pub ttl: Duration,
    pub fenced: bool,
    pub timeout: Duration,
}

impl MemberTerms {
    pub fn claim(self, id: HoldId) -> Claim {
        Claim {
            fenced: self.fenced,
            ..Claim::new(id, self.ttl, self.timeout)
        }
    }
}

fn is_granted(attempt: &Attempt) -> bool {
    matches!(attempt, Attempt::Granted(_))
}

fn is_refused(ballot: &Ballot<'_, Attempt>) -> bool {
    ballot.has_veto(|attempt| !is_granted(attempt))
}

impl Quorum {
    pub(super) fn terms(&self, ttl: Duration, fenced: bool) -> MemberTerms {
        MemberTerms {
            ttl,
            fenced,
            timeout: self.vote_timeout(ttl),
        }
    }

    pub(super) fn hold_for(&self, name: &str, claim: &Claim) -> Arc<MemberHolds> {
        let lifetime = claim.ttl + self.response_timeout;
        let (members, now) = (self.members.len(), self.background.now());
        (self.holds).get_or_insert(claim.id, name, members, now, lifetime)
    }

    pub(super) async fn take_majority(
        &self,
        name: &str,
        claim: &Claim,
    ) -> Result<Attempt, Failure> {
        if let Some(delay) = self.contests.delay(name) {
            if !delay.is_zero() {
                self.background.pause(delay).await;
            }
            if let Some(left) = self.time_to_wait(name).await? {
                return Ok(Attempt::Busy(left));
            }
        }
        let hold = self.hold_for(name, claim);
        let began = self.background.now();
        let outcome = self.vote(&hold, self.terms(claim.ttl, claim.fenced)).await;
        if outcome.as_ref().is_ok_and(is_granted) {
            self.contests.settle(name);
            return outcome;
        }
        self.abandon(claim.id, &hold);
        if hold.state().won_a_member {
            self.contests.split(name, self.background.now() - began);
        }
        outcome
    }

    async fn vote(&self, hold: &Arc<MemberHolds>, terms: MemberTerms) -> Result<Attempt, Failure> {
        let sent = self.background.now();
        let ballot = self.collect_votes(hold, terms).await;
        let (mut grants, mut busy) = (Vec::new(), Vec::new());
        for attempt in ballot.answers() {
            match attempt {
                Attempt::Granted(grant) => grants.push(*grant),
                Attempt::Busy(left) => busy.push(*left),
            }
        }
        if self.is_convinced(&ballot, is_granted) {
            // The token is the highest only if the member holds that drew it were held at the same time.
            let together = nth_latest(grants.iter().map(|it| it.valid_until), self.majority());
            let grant = self.combine(hold, sent, grants).await?;
            let (grant, together) = (grant.zip(together))
                .ok_or_else(|| Failure::transient("the grant ended before it was complete"))?;
            let valid_until = grant.valid_until.min(together);
            return Ok(Attempt::Granted(Grant {
                valid_until,
                ..grant
            }));
        }
        let left = busy.into_iter().min().unwrap_or(Duration::ZERO);
        if is_refused(&ballot) {
            return Ok(Attempt::Busy(left));
        }
        ballot.require_answers()?;
        if ballot.is_unopposed(is_granted) {
            return Err(self.doubt(&ballot));
        }
        Ok(Attempt::Busy(left.min(RETRY_IN_DOUBT)))
    }

    async fn collect_votes(
        &self,
        hold: &Arc<MemberHolds>,
        terms: MemberTerms,
    ) -> Ballot<'_, Attempt> {
        let began = self.background.now();
        let request = |member, terms| {
            let (hold, contests) = (hold.clone(), self.contests.clone());
            let background = self.background.clone();
            async move {
                let attempt = take_on_member(member, hold.clone(), terms).await?;
                // A member hold that is won after the attempt has been lost splits the vote too.
                if is_granted(&attempt) && hold.is_first_vote_of_a_lost_attempt() {
                    contests.split(&hold.name, background.now() - began);
                }
                Ok(attempt)
            }
        };
        let is_decided = |ballot: &Ballot<'_, Attempt>| {
            self.is_convinced(ballot, is_granted) || is_refused(ballot)
        };
        let (mut ballot, excused) = self.ask_available(|member| request(member, terms));
        // While all members must agree, a late vote for an attempt that has lost would refuse the next one.
        let is_final = |ballot: &Ballot<'_, Attempt>| {
            is_decided(ballot) && !(is_refused(ballot) && self.has_recent_start())
        };
        ballot.briefly_until(is_final).await;
        if is_decided(&ballot) {
            return ballot;
        }
        // They may be back already. Both rounds together must end before the caller's own limit.
        let later_terms = || {
            let left =
                (self.response_timeout * 3 / 4).saturating_sub(self.background.now() - began);
            let timeout = terms.timeout.min(left);
            (!left.is_zero()).then_some(MemberTerms { timeout, ..terms })
        };
        let needs_more = !ballot.has_majority(|_| true) || ballot.is_unopposed(is_granted);
        if let Some(terms) = later_terms().filter(|_| needs_more) {
            for member in excused {
                ballot.ask(member, |member| request(member, terms));
            }
            ballot.briefly_until(is_decided).await;
        }
        // A majority that does not convince needs the other members, however slow they are.
        ballot
            .until(|ballot| is_decided(ballot) || !ballot.is_unopposed(is_granted))
            .await;
        // Those that refuse may have voted for an attempt that has lost to this one, and is about to be undone.
        // Giving up too would leave a free lock to nobody.
        for pause in PAUSES_FOR_LOSERS {
            let is_opposed = ballot.has_majority(is_granted) && !is_decided(&ballot);
            if !is_opposed || !self.background.pause(pause).await {
                break;
            }
            let Some(terms) = later_terms() else { break };
            let refusing: Vec<usize> = (ballot.votes())
                .filter(|(_, vote)| matches!(vote, Ok(Attempt::Busy(_))))
                .map(|(member, _)| member.index)
                .collect();
            if refusing.is_empty() {
                break;
            }
            for index in refusing {
                ballot.ask(&self.members[index], |member| request(member, terms));
            }
            ballot.until(is_decided).await;
        }
        ballot
    }

    /// Makes one grant of those of a majority. `None` if no majority vouches for the hold any more.
    pub(super) async fn combine(
        &self,
        hold: &Arc<MemberHolds>,
        sent: Instant,
        grants: Vec<Grant>,
    ) -> Result<Option<Grant>, Failure> {
        let token = grants.iter().filter_map(|grant| grant.token).max();
        // The next majority shares a member with any that has this token, and so draws a higher one.
        if let Some(token) = token
            && grants.iter().filter(|it| it.token == Some(token)).count() < self.majority()
            && !self.spread_token(hold, token).await?
        {
            return Ok(None);
        }
        let (majority, now) = (self.majority(), self.background.now());
        Ok(hold.valid_until(majority).map(|valid_until| Grant {
            sent,
            valid_until,
            confirm_at: hold.confirm_at(majority, now, self.response_timeout),
            token,
        }))
    }

    /// False if the hold is gone.
    async fn spread_token(&self, hold: &Arc<MemberHolds>, token: u64) -> Result<bool, Failure> {
        let mut ballot = self.ask_all(|member| {
            let hold = hold.clone();
            async move {
                let _turn = hold.turns[member.index].lock().await;
                let Some(id) = hold.get(member.index).id else {
                    return Ok(false);
                };
                let name = &hold.name;
                member.backend.raise_token(name, id, token).await
            }
        });
        ballot
            .until(|ballot| ballot.is_decided(|raised| *raised))
            .await;
        match ballot.has_majority(|raised| *raised) {
            false if !ballot.has_veto(|raised| !raised) => Err(ballot.failure()),
            raised => Ok(raised),
        }
    }
}

/// One attempt on one member, unless that has the hold already, or the hold has ended.
pub(super) async fn take_on_member(
    member: Arc<Member>,
    hold: Arc<MemberHolds>,
    terms: MemberTerms,
) -> Result<Attempt, Failure> {
    let _turn = hold.turns[member.index].lock().await;
    if hold.state().ended || hold.get(member.index).id.is_some() {
        return Ok(Attempt::Busy(Duration::ZERO));
    }
    let claim = terms.claim(HoldId::next());
    let outcome = member.backend.take(&hold.name, &claim).await;
    match &outcome {
        Ok(Attempt::Granted(grant)) => hold.set(member.index, Some(claim.id), Some(grant)),
        Err(failure) if failure.maybe_applied => hold.set(member.index, Some(claim.id), None),
        _ => {}
    }
    outcome
}
