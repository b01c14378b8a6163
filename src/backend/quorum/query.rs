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
        // Free members are spared: the next holder can win them as soon as the first member is forced.
        let survey = self.survey(name, |_| false).await?;
        let name = Arc::<str>::from(name);
        let force = |member: Arc<Member>| {
            let name = name.clone();
            let is_free = (survey.votes())
                .any(|(voter, vote)| voter.index == member.index && matches!(vote, Ok(None)));
            async move { Ok(!is_free && member.backend.force_unlock(&name).await?) }
        };
        // One that arrived late could remove a later hold. So each is waited for, and members that are
        // down get none unless they are needed.
        let (mut ballot, down) = self.ask_available(force);
        ballot.until(|_| false).await;
        if !ballot.has_majority(|_| true) {
            down.into_iter()
                .for_each(|member| ballot.ask(member, force));
            ballot.until(|_| false).await;
        }
        ballot
            .require_answers()
            .map_err(Failure::with_unknown_outcome)?;
        // A holder that notices the first loss releases its other seats, perhaps before they are forced.
        Ok(!survey.has_majority(Option::is_none) && ballot.count(|found| *found) > 0)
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
        let enough = |ballot: &Survey<'_>| ballot.is_decided(Option::is_none) && has_free(ballot);
        let ballot = self.survey(name, enough).await?;
        if !has_free(&ballot) {
            self.contests.settle(name);
        }
        let limit = if ballot.has_veto(Option::is_some) {
            Duration::MAX
        } else {
            RETRY_IN_DOUBT
        };
        let soonest = ballot.answers().flatten().min();
        Ok(self
            .until_free(ballot.answers().copied())
            .and(soonest)
            .map(|left| limit.min(*left)))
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
