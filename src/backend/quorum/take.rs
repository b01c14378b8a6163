//! Winning a majority, and agreeing on a fencing token.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::Quorum;
use super::ballot::Ballot;
use super::member::Member;
use super::seats::Seats;
use crate::backend::{Attempt, Claim, Grant, HoldId};
use crate::failure::Failure;

/// The longest sleep of a waiter that may have lost only because members did not answer.
pub(super) const RETRY_IN_DOUBT: Duration = Duration::from_millis(500);

/// What a member is asked for.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub ttl: Duration,
    pub fenced: bool,
    pub timeout: Duration,
}

impl Terms {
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

impl Quorum {
    pub(super) fn terms(&self, ttl: Duration, fenced: bool) -> Terms {
        Terms {
            ttl,
            fenced,
            timeout: self.vote_timeout(ttl),
        }
    }

    pub(super) fn seats_for(&self, name: &str, claim: &Claim) -> Arc<Seats> {
        let lifetime = claim.ttl + self.response_timeout;
        self.holds.get_or_insert(
            claim.id,
            name,
            self.members.len(),
            self.home.now(),
            lifetime,
        )
    }

    pub(super) async fn take_majority(
        &self,
        name: &str,
        claim: &Claim,
    ) -> Result<Attempt, Failure> {
        if let Some(delay) = self.contests.delay(name) {
            self.home.pause(delay).await;
            if let Some(left) = self.time_to_wait(name).await? {
                return Ok(Attempt::Busy(left));
            }
        }
        let seats = self.seats_for(name, claim);
        let outcome = self.vote(&seats, self.terms(claim.ttl, claim.fenced)).await;
        if outcome.as_ref().is_ok_and(is_granted) {
            self.contests.won(name);
        } else {
            self.holds.remove(claim.id);
            self.vacate(&seats);
        }
        outcome
    }

    async fn vote(&self, seats: &Arc<Seats>, terms: Terms) -> Result<Attempt, Failure> {
        let sent = self.home.now();
        let request = |member| take_seat(member, seats.clone(), terms);
        let decisive = |ballot: &Ballot<'_, Attempt>| {
            ballot.has_majority(is_granted) || ballot.has_veto(|attempt| !is_granted(attempt))
        };
        let (mut ballot, mut excused) = (self.ballot(), Vec::new());
        for member in self.members.iter() {
            match member.excuse() {
                Some(excuse) => {
                    ballot.skip(member, excuse);
                    excused.push(member);
                }
                None => ballot.ask(member, request),
            }
        }
        ballot.briefly_until(decisive).await;
        if !decisive(&ballot) && !ballot.has_majority(|_| true) {
            // They may be back already.
            excused
                .into_iter()
                .for_each(|member| ballot.ask(member, request));
            ballot.briefly_until(decisive).await;
        }

        if ballot.has_majority(is_granted) {
            let grants = ballot.answers().filter_map(|attempt| match attempt {
                Attempt::Granted(grant) => Some(*grant),
                Attempt::Busy(_) => None,
            });
            let grant = self.combine(seats, sent, grants.collect()).await?;
            return grant
                .map(Attempt::Granted)
                .ok_or_else(|| Failure::transient("the grant ended before it was complete"));
        }
        // Votes that are still to come may be won too, and are given back like the others.
        if ballot.count(|attempt| !is_granted(attempt)) < self.members.len() {
            self.contests.split(&seats.name, self.home.now() - sent);
        }
        let certain = decisive(&ballot);
        if !certain {
            ballot.require_answers()?;
        }
        let busy = ballot.answers().filter_map(|attempt| match attempt {
            Attempt::Busy(left) => Some(*left),
            Attempt::Granted(_) => None,
        });
        let left = busy.min().unwrap_or(Duration::ZERO);
        Ok(Attempt::Busy(if certain {
            left
        } else {
            left.min(RETRY_IN_DOUBT)
        }))
    }

    /// Makes one grant of those of a majority. `None` if no majority vouches for the hold any more.
    pub(super) async fn combine(
        &self,
        seats: &Arc<Seats>,
        sent: Instant,
        grants: Vec<Grant>,
    ) -> Result<Option<Grant>, Failure> {
        let token = grants.iter().filter_map(|grant| grant.token).max();
        // The next majority shares a member with any that has this token, and so draws a higher one.
        if let Some(token) = token
            && grants
                .iter()
                .filter(|grant| grant.token == Some(token))
                .count()
                < self.majority()
            && !self.spread_token(seats, token).await?
        {
            return Ok(None);
        }
        let confirm_at = grants.iter().filter_map(|grant| grant.confirm_at).min();
        let valid_until = seats.valid_until(self.majority());
        Ok(valid_until.map(|valid_until| Grant {
            sent,
            valid_until,
            confirm_at,
            token,
        }))
    }

    /// False if the hold is gone.
    async fn spread_token(&self, seats: &Arc<Seats>, token: u64) -> Result<bool, Failure> {
        let mut ballot = self.ask_all(|member| {
            let seats = seats.clone();
            async move {
                let _turn = seats.turns[member.index].lock().await;
                match seats.get(member.index).id {
                    Some(id) => member.backend.raise_token(&seats.name, id, token).await,
                    None => Ok(false),
                }
            }
        });
        ballot
            .until(|ballot| {
                ballot.has_majority(|raised| *raised) || ballot.has_veto(|raised| !raised)
            })
            .await;
        match ballot.has_majority(|raised| *raised) {
            false if !ballot.has_veto(|raised| !raised) => Err(ballot.failure()),
            raised => Ok(raised),
        }
    }
}

/// One attempt on one member, unless the hold has a seat there or has ended.
pub(super) async fn take_seat(
    member: Arc<Member>,
    seats: Arc<Seats>,
    terms: Terms,
) -> Result<Attempt, Failure> {
    let _turn = seats.turns[member.index].lock().await;
    if seats.state().ended || seats.get(member.index).id.is_some() {
        return Ok(Attempt::Busy(Duration::ZERO));
    }
    let claim = terms.claim(HoldId::next());
    let outcome = member.backend.take(&seats.name, &claim).await;
    match &outcome {
        Ok(Attempt::Granted(grant)) => seats.set(member.index, Some(claim.id), Some(grant)),
        Err(failure) if failure.maybe_applied => seats.set(member.index, Some(claim.id), None),
        _ => {}
    }
    outcome
}
