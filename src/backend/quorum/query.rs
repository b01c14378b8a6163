//! Requests that concern no hold of this client.

use std::sync::Arc;
use std::time::Duration;

use super::Quorum;
use super::ballot::Ballot;
use super::member::Member;
use super::take::RETRY_IN_DOUBT;
use crate::failure::Failure;

/// The time that the lock has left on each member.
type Survey<'a> = Ballot<'a, Option<Duration>>;

impl Quorum {
    pub(super) async fn ping_majority(&self) -> Result<(), Failure> {
        let mut ballot = self.ask_all(|member| async move { member.backend.ping().await });
        ballot
            .briefly_until(|ballot| ballot.has_majority(|()| true))
            .await;
        ballot.require_answers()
    }

    pub(super) async fn force_all(&self, name: &str) -> Result<bool, Failure> {
        let survey = self.survey(name, |_| false).await?;
        // Judged now: a holder that notices the first loss releases its other seats, perhaps before they are forced.
        let was_free = survey.has_majority(Option::is_none);
        let free = voted_none(&survey);
        let name = Arc::<str>::from(name);
        // A member that is spared votes `None`.
        let force = |member: Arc<Member>, spared: &[usize]| {
            let (name, is_spared) = (name.clone(), spared.contains(&member.index));
            async move {
                if is_spared {
                    return Ok(None);
                }
                member.backend.force_unlock(&name).await.map(Some)
            }
        };
        // One that arrived late could remove a later hold. So each is waited for, and members that are
        // down get none unless they are needed. Nor do the free ones, which the next holder can win at once.
        let (mut ballot, down) = self.ask_available(|member| force(member, &free));
        ballot.until(|_| false).await;
        if !was_free && !ballot.has_veto(Option::is_some) {
            // The holder may have won them back, and would still have a majority.
            for index in voted_none(&ballot) {
                ballot.ask(&self.members[index], |member| force(member, &[]));
            }
            ballot.until(|_| false).await;
        }
        if !ballot.has_majority(|_| true) {
            down.into_iter()
                .for_each(|member| ballot.ask(member, |member| force(member, &free)));
            ballot.until(|_| false).await;
        }
        ballot
            .require_answers()
            .map_err(Failure::with_unknown_outcome)?;
        Ok(!was_free && ballot.count(|found| *found == Some(true)) > 0)
    }

    /// How long until a majority is free, as far as the members that answer can tell.
    pub(super) async fn time_left(&self, name: &str) -> Result<Option<Duration>, Failure> {
        let ballot = self
            .survey(name, |ballot| ballot.is_decided(Option::is_none))
            .await?;
        Ok(self.until_free(ballot.answers().copied()))
    }

    /// The same for a waiter, which must look again soon if silent members could make up a majority.
    pub(super) async fn time_to_wait(&self, name: &str) -> Result<Option<Duration>, Failure> {
        // Where no member is free, an attempt would split nothing.
        let has_free = |ballot: &Survey<'_>| ballot.count(Option::is_none) > 0;
        let enough = |ballot: &Survey<'_>| {
            self.is_convinced(ballot, Option::is_none)
                || ballot.has_veto(Option::is_some) && has_free(ballot)
        };
        let ballot = self.survey(name, enough).await?;
        if self.is_convinced(&ballot, Option::is_none) {
            return Ok(None);
        }
        if ballot.is_unopposed(Option::is_none) {
            // An attempt waits longer for a member that is only slow.
            let has_failed = ballot.votes().any(|(_, vote)| vote.is_err());
            if has_failed || self.members.iter().any(|member| member.is_down()) {
                return Err(self.doubt(&ballot));
            }
        }
        if !has_free(&ballot) {
            self.contests.settle(name);
        }
        let limit = if ballot.has_veto(Option::is_some) {
            Duration::MAX
        } else {
            RETRY_IN_DOUBT
        };
        let soonest = ballot.answers().flatten().min();
        Ok(soonest.map(|left| limit.min(*left)))
    }

    /// Ends when `enough` is known, or soon after a majority has answered.
    async fn survey(
        &self,
        name: &str,
        enough: impl Fn(&Survey<'_>) -> bool,
    ) -> Result<Survey<'_>, Failure> {
        let name = Arc::<str>::from(name);
        let mut ballot = self.ask_all(|member| {
            let name = name.clone();
            async move { member.backend.inspect(&name).await }
        });
        ballot.briefly_until(enough).await;
        ballot.require_answers()?;
        Ok(ballot)
    }

    /// From the time that the lock has left on each member that has answered.
    pub(super) fn until_free(
        &self,
        times: impl Iterator<Item = Option<Duration>>,
    ) -> Option<Duration> {
        let mut times: Vec<Option<Duration>> = times.collect();
        times.sort_unstable();
        times.truncate(self.majority());
        // A member that stores no expiry says nothing against those that do.
        let known = times
            .iter()
            .flatten()
            .rfind(|left| **left != Duration::MAX)
            .copied();
        known.or(times.pop().flatten())
    }
}

fn voted_none<T: Send + 'static>(ballot: &Ballot<'_, Option<T>>) -> Vec<usize> {
    (ballot.votes())
        .filter(|(_, vote)| matches!(vote, Ok(None)))
        .map(|(member, _)| member.index)
        .collect()
}
