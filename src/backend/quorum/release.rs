//! Releasing a hold on each member, or handing it over there.

use std::pin::pin;
use std::sync::Arc;

use futures_util::future::select;

use super::Quorum;
use super::ballot::Ballot;
use super::member::Member;
use super::member_holds::MemberHolds;
use super::take::MemberTerms;
use crate::backend::{Grant, HoldId, Pass, Released};
use crate::failure::Failure;
use crate::runtime::{BackgroundRuntime, backoff};

impl Quorum {
    pub(super) async fn release_majority(&self, id: HoldId) -> Result<Option<Released>, Failure> {
        let Some(hold) = self.holds.get(id) else {
            return Ok(None);
        };
        let mut ballot = self.vacate(&hold);
        // The next attempt must find enough members free, which after a recent start may be all of them.
        ballot
            .briefly_until(|ballot| self.is_convinced(ballot, Option::is_some))
            .await;
        // The lock is free once a majority is rid of the hold.
        ballot
            .require_answers()
            .map_err(Failure::with_unknown_outcome)?;
        self.holds.remove(id);
        if ballot.has_veto(Option::is_none) {
            return Ok(None);
        }
        let releases = ballot.answers().flatten();
        let listeners = releases.map(|it| it.listeners).max().unwrap_or(0);
        Ok(Some(Released { listeners }))
    }

    /// Forgets a hold, and releases its member holds in the background.
    pub(super) fn abandon(&self, id: HoldId, hold: &Arc<MemberHolds>) {
        self.holds.remove(id);
        self.vacate(hold);
    }

    /// Releases every member hold, also those whose grant was never confirmed.
    pub(super) fn vacate(&self, hold: &Arc<MemberHolds>) -> Ballot<'_, Option<Released>> {
        hold.state().ended = true;
        self.ask_all(|member| {
            let (hold, background) = (hold.clone(), self.background.clone());
            async move {
                let outcome = release_on_member(&member, &hold).await;
                if outcome.is_err() && hold.begin_retrying(member.index) {
                    let retries = retry_release(member, hold, background.clone());
                    background.start_in_background(retries);
                }
                outcome
            }
        })
    }

    pub(super) async fn pass_majority(&self, pass: Pass<'_>) -> Result<Option<Grant>, Failure> {
        let Some(from) = self.holds.get(pass.from) else {
            return Ok(None);
        };
        let to = self.hold_for(&from.name, pass.to);
        let sent = self.background.now();
        let terms = self.terms(pass.to.ttl, pass.to.fenced);
        from.state().ended = true;
        let mut ballot = self.ask_all(|member| {
            let (from, to) = (from.clone(), to.clone());
            pass_on_member(member, from, to, terms, pass.wake, pass.has_holder)
        });
        ballot
            .until(|ballot| ballot.is_decided(Option::is_some))
            .await;
        // After a failure the engine releases both holds.
        let grant = if ballot.has_majority(Option::is_some) {
            let grants = ballot.answers().flatten().copied().collect();
            self.combine(&to, sent, grants)
                .await
                .map_err(Failure::with_unknown_outcome)?
        } else if ballot.has_veto(Option::is_none) {
            None
        } else {
            return Err(ballot.failure().with_unknown_outcome());
        };
        self.abandon(pass.from, &from);
        if grant.is_none() {
            self.abandon(pass.to.id, &to);
        }
        Ok(grant)
    }
}

async fn release_on_member(
    member: &Member,
    hold: &MemberHolds,
) -> Result<Option<Released>, Failure> {
    let _turn = hold.turns[member.index].lock().await;
    let Some(id) = hold.get(member.index).id else {
        return Ok(None);
    };
    let released = member.backend.release(&hold.name, id).await?;
    hold.set(member.index, None, None);
    Ok(released)
}

/// Tries a release again whenever its member is up, until the member hold has expired anyway.
async fn retry_release(member: Arc<Member>, hold: Arc<MemberHolds>, background: BackgroundRuntime) {
    let since = background.now();
    let retries = async {
        while background.pause(backoff(background.now() - since)).await {
            member.until_up().await;
            match release_on_member(&member, &hold).await {
                Err(failure) if failure.is_transient() => member.failed(&failure),
                _ => return,
            }
        }
    };
    let left = hold.state().expired_by - since;
    select(pin!(retries), pin!(background.pause(left))).await;
}

async fn pass_on_member(
    member: Arc<Member>,
    from: Arc<MemberHolds>,
    to: Arc<MemberHolds>,
    terms: MemberTerms,
    wake: bool,
    has_holder: bool,
) -> Result<Option<Grant>, Failure> {
    let index = member.index;
    // The new hold's turn comes first, since requests for it follow as soon as a majority has passed.
    let _turns = (to.turns[index].lock().await, from.turns[index].lock().await);
    // A pass that is repeated keeps its id, and finds its own work done.
    let earlier = to.get(index).id;
    let old = from.get(index).id.or(earlier.map(|_| HoldId::next()));
    let Some(old) = old.filter(|_| !to.state().ended) else {
        return Ok(None);
    };
    let claim = terms.claim(earlier.unwrap_or_else(HoldId::next));
    let pass = Pass {
        from: old,
        to: &claim,
        wake,
        has_holder,
    };
    let outcome = member.backend.pass(&from.name, pass).await;
    match &outcome {
        Ok(grant) => {
            from.set(index, None, None);
            to.set(index, grant.is_some().then_some(claim.id), grant.as_ref());
        }
        Err(failure) if failure.maybe_applied => to.set(index, Some(claim.id), None),
        Err(_) => {}
    }
    outcome
}
