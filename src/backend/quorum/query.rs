//! Requests that concern no hold of this client.

use std::sync::Arc;
use std::time::Duration;

use super::Quorum;
use super::ballot::Ballot;
use super::take::RETRY_IN_DOUBT;
use crate::failure::Failure;

/// The time that the lock has left on each member.
pub(super) type Survey<'a> = Ballot<'a, Option<Duration>>;

impl Quorum {
    pub(super) async fn ping_majority(&self) -> Result<(), Failure> {
        let mut ballot = self.ask_all(|member| async move { member.backend.ping().await });
        ballot
            .briefly_until(|ballot| ballot.has_majority(|()| true))
            .await;
        ballot.require_answers()
    }

    /// A token is stored on a majority before it is used, so any majority has the last one.
    pub(super) async fn highest_token(&self, name: &str) -> Result<u64, Failure> {
        let name = Arc::<str>::from(name);
        let mut ballot = self.ask_all(|member| {
            let name = name.clone();
            async move { member.backend.last_token(&name).await }
        });
        ballot
            .briefly_until(|ballot| ballot.has_majority(|_| true))
            .await;
        ballot.require_answers()?;
        Ok(ballot.answers().copied().max().unwrap_or(0))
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
    pub(super) async fn survey(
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
