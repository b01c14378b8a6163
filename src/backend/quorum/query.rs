//! Requests that concern no hold of this client.

use std::sync::Arc;
use std::time::Duration;

use super::Quorum;
use super::ballot::Ballot;
use super::take::RETRY_IN_DOUBT;
use crate::failure::Failure;

impl Quorum {
    pub(super) async fn ping_majority(&self) -> Result<(), Failure> {
        let mut ballot = self.ask_all(|member| async move { member.backend.ping().await });
        ballot
            .briefly_until(|ballot| ballot.has_majority(|()| true))
            .await;
        ballot.require_answers()
    }

    pub(super) async fn force_all(&self, name: &str) -> Result<bool, Failure> {
        let name = Arc::<str>::from(name);
        let mut ballot = self.ask_all(|member| {
            let name = name.clone();
            async move { member.backend.force_unlock(&name).await }
        });
        ballot.briefly_until(|_| false).await;
        ballot
            .require_answers()
            .map_err(Failure::with_unknown_outcome)?;
        Ok(!ballot.has_majority(|found| !found))
    }

    /// How long until a majority is free, as far as the members that answer can tell.
    pub(super) async fn time_left(&self, name: &str) -> Result<Option<Duration>, Failure> {
        Ok(self.until_free(&self.survey(name).await?))
    }

    /// The same for a waiter, which must look again soon if silent members could make up a majority.
    pub(super) async fn time_to_wait(&self, name: &str) -> Result<Option<Duration>, Failure> {
        let ballot = self.survey(name).await?;
        let limit = if ballot.has_veto(Option::is_some) {
            Duration::MAX
        } else {
            RETRY_IN_DOUBT
        };
        let soonest = ballot.answers().flatten().min();
        Ok(self
            .until_free(&ballot)
            .and(soonest)
            .map(|left| limit.min(*left)))
    }

    async fn survey(&self, name: &str) -> Result<Ballot<'_, Option<Duration>>, Failure> {
        let name = Arc::<str>::from(name);
        let mut ballot = self.ask_all(|member| {
            let name = name.clone();
            async move { member.backend.inspect(&name).await }
        });
        ballot
            .briefly_until(|ballot| {
                ballot.has_majority(Option::is_none) || ballot.has_veto(Option::is_some)
            })
            .await;
        ballot.require_answers()?;
        Ok(ballot)
    }

    fn until_free(&self, ballot: &Ballot<'_, Option<Duration>>) -> Option<Duration> {
        let mut times: Vec<Option<Duration>> = ballot.answers().copied().collect();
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
