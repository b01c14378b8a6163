//! A forced unlock, and what the members' replies prove about the lock that it met.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Quorum;
use super::ballot::Ballot;
use super::member::Member;
use super::query::Survey;
use crate::failure::{Failure, FailureKind};

/// Whether each member had a hold to remove. One that was spared votes `None`.
type Removals<'a> = Ballot<'a, Option<bool>>;

impl Quorum {
    pub(super) async fn force_all(&self, name: &str) -> Result<bool, Failure> {
        // A holder that notices the first loss releases its other member holds, perhaps before they are forced. So only
        // this look can tell it from a minority, and a slow member that decides it is waited for.
        let mut survey = self.survey(name, |_| false).await?;
        survey.until(|it| it.is_decided(Option::is_none)).await;
        let was_free = survey.has_majority(Option::is_none);
        let free: Vec<usize> = members_where(&survey, Option::is_none).collect();
        let removals = self.remove_holds(name, &free, was_free).await;
        if was_free {
            return removals.require_answers().map(|()| false);
        }
        self.was_held(&survey, &removals)
    }

    /// A request that arrived late could remove a later hold. So each is waited for, and members that are down
    /// get none unless they are needed. Nor do the `free` ones, which the next holder can win at once.
    async fn remove_holds(&self, name: &str, free: &[usize], was_free: bool) -> Removals<'_> {
        let name = Arc::<str>::from(name);
        let force = |member: Arc<Member>, spared: &[usize]| {
            let (name, is_spared) = (name.clone(), spared.contains(&member.index));
            async move {
                if is_spared {
                    return Ok(None);
                }
                member.backend.force_unlock(&name).await.map(Some)
            }
        };
        let mut spared = free;
        let (mut ballot, down) = self.ask_available(|member| force(member, spared));
        ballot.until(|_| false).await;
        if !was_free && !ballot.has_veto(Option::is_some) {
            // The holder may have won them back, and would still have a majority.
            spared = &[];
            for index in members_where(&ballot, Option::is_none).collect::<Vec<_>>() {
                ballot.ask(&self.members[index], |member| force(member, spared));
            }
            ballot.until(|_| false).await;
        }
        if !ballot.has_majority(|_| true) {
            down.into_iter()
                .for_each(|member| ballot.ask(member, |member| force(member, spared)));
            ballot.until(|_| false).await;
        }
        ballot
    }

    /// The answer for a lock that the survey did not find free.
    fn was_held(&self, survey: &Survey<'_>, removals: &Removals<'_>) -> Result<bool, Failure> {
        let removed: Vec<usize> = members_where(removals, |it| *it == Some(true)).collect();
        let mut failures = removals.votes().filter_map(|(_, vote)| vote.as_ref().err());
        if removed.is_empty() && !failures.any(|failure| failure.maybe_applied) {
            // The holder has released it meanwhile.
            return removals.require_answers().map(|()| false);
        }
        if let Err(mut failure) = removals.require_answers() {
            if failure.is_transient() {
                failure.kind = FailureKind::Interrupted;
            }
            return Err(failure.with_unknown_outcome());
        }
        let mut held: BTreeSet<usize> = members_where(survey, Option::is_some).collect();
        held.extend(&removed);
        let causes = if self.members.len() - held.len() >= self.majority() {
            survey.causes()
        } else if removed.is_empty() {
            removals.causes()
        } else {
            return Ok(true);
        };
        let cause = format!(
            "the lock was freed, but too few members answered to tell whether anyone held it ({causes})"
        );
        Err(Failure::new(FailureKind::Interrupted, cause).with_unknown_outcome())
    }
}

fn members_where<T: Send + 'static>(
    ballot: &Ballot<'_, T>,
    matches: impl Fn(&T) -> bool,
) -> impl Iterator<Item = usize> {
    (ballot.votes())
        .filter(move |(_, vote)| vote.as_ref().is_ok_and(&matches))
        .map(|(member, _)| member.index)
}
