//! One request to the members, and their replies as they come in.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::Quorum;
use super::member::Member;
use crate::failure::{Failure, FailureKind};

/// How long a question that a majority has answered, but not decided, waits for the rest.
const GRACE: Duration = Duration::from_millis(250);

type MemberReply<T> = (usize, Result<T, Failure>);

pub(super) struct Ballot<'a, T> {
    quorum: &'a Quorum,
    /// `None` while a member has not replied.
    votes: Vec<Option<Result<T, Failure>>>,
    sender: UnboundedSender<MemberReply<T>>,
    receiver: UnboundedReceiver<MemberReply<T>>,
}

/// Tells the ballot of a request that is dropped unanswered, as when the client stops.
struct Voter<T>(usize, Option<UnboundedSender<MemberReply<T>>>);

impl<T> Voter<T> {
    fn cast(&mut self, vote: Result<T, Failure>) {
        if let Some(sender) = self.1.take() {
            let _ = sender.send((self.0, vote));
        }
    }
}

impl<T> Drop for Voter<T> {
    fn drop(&mut self) {
        if self.1.is_some() {
            self.cast(Err(Failure::stopped()));
        }
    }
}

impl Quorum {
    pub(super) fn ballot<T>(&self) -> Ballot<'_, T> {
        let (sender, receiver) = unbounded_channel();
        let votes = self.members.iter().map(|_| None).collect();
        Ballot {
            quorum: self,
            votes,
            sender,
            receiver,
        }
    }

    /// Each request runs to its end, also if the ballot is dropped.
    pub(super) fn ask_all<T, F>(&self, request: impl Fn(Arc<Member>) -> F) -> Ballot<'_, T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Failure>> + Send + 'static,
    {
        let mut ballot = self.ballot();
        self.members
            .iter()
            .for_each(|member| ballot.ask(member, &request));
        ballot
    }

    /// Like `ask_all`, but leaves out the members that are down or overloaded, and returns them.
    pub(super) fn ask_available<T, F>(
        &self,
        request: impl Fn(Arc<Member>) -> F,
    ) -> (Ballot<'_, T>, Vec<&Arc<Member>>)
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Failure>> + Send + 'static,
    {
        let (mut ballot, mut excused) = (self.ballot(), Vec::new());
        for member in self.members.iter() {
            match member.excuse() {
                Some(excuse) => {
                    ballot.votes[member.index] = Some(Err(excuse));
                    excused.push(member);
                }
                None => ballot.ask(member, &request),
            }
        }
        (ballot, excused)
    }
}

impl<T: Send + 'static> Ballot<'_, T> {
    pub fn ask<F>(&mut self, member: &Arc<Member>, request: impl FnOnce(Arc<Member>) -> F)
    where
        F: Future<Output = Result<T, Failure>> + Send + 'static,
    {
        self.votes[member.index] = None;
        let mut voter = Voter(member.index, Some(self.sender.clone()));
        let (member, request) = (member.begin_request(), request(member.clone()));
        self.quorum.background.start(async move {
            let vote = request.await;
            if let Err(failure) = &vote {
                member.0.failed(failure);
            }
            voter.cast(vote);
        });
    }

    /// Collects replies until they are `decisive`, or all are in.
    pub async fn until(&mut self, decisive: impl Fn(&Self) -> bool) {
        while self.pending() > 0 && !decisive(self) {
            if let Some((index, vote)) = self.receiver.recv().await {
                self.votes[index] = Some(vote);
            }
        }
    }

    /// Like `until`, but once a majority has answered it waits only briefly, and not for members that
    /// are down. It also ends when no majority can answer.
    pub async fn briefly_until(&mut self, decisive: impl Fn(&Self) -> bool) {
        let quorum = self.quorum;
        self.until(|ballot| ballot.has_majority(|_| true) || !ballot.may_reach_majority(|_| true))
            .await;
        let enough = |ballot: &Self| {
            let mut silent = quorum
                .members
                .iter()
                .filter(|member| ballot.votes[member.index].is_none());
            decisive(ballot) || silent.all(|member| member.is_down())
        };
        if !enough(self) {
            futures_util::future::select(
                pin!(self.until(enough)),
                pin!(quorum.background.pause(GRACE)),
            )
            .await;
        }
    }

    pub fn answers(&self) -> impl Iterator<Item = &T> {
        self.votes.iter().flatten().flatten()
    }

    /// Each member that has replied.
    pub fn votes(&self) -> impl Iterator<Item = (&Member, &Result<T, Failure>)> {
        let votes = self.quorum.members.iter().zip(&self.votes);
        votes.filter_map(|(member, vote)| Some((&**member, vote.as_ref()?)))
    }

    pub fn count(&self, matches: impl Fn(&T) -> bool) -> usize {
        self.answers().filter(|answer| matches(answer)).count()
    }

    fn pending(&self) -> usize {
        self.votes.iter().filter(|vote| vote.is_none()).count()
    }

    pub fn has_majority(&self, matches: impl Fn(&T) -> bool) -> bool {
        self.count(matches) >= self.quorum.majority()
    }

    fn may_reach_majority(&self, matches: impl Fn(&T) -> bool) -> bool {
        self.count(matches) + self.pending() >= self.quorum.majority()
    }

    /// Whether so many answers match that the other members are no majority.
    pub fn has_veto(&self, matches: impl Fn(&T) -> bool) -> bool {
        self.votes.len() - self.count(matches) < self.quorum.majority()
    }

    /// Whether a majority has answered, and every answer matches.
    pub fn is_unopposed(&self, matches: impl Fn(&T) -> bool) -> bool {
        self.has_majority(&matches) && self.answers().all(matches)
    }

    /// Whether a majority is in favour, or none can be any more.
    pub fn is_decided(&self, in_favour: impl Fn(&T) -> bool) -> bool {
        self.has_majority(&in_favour) || self.has_veto(|answer| !in_favour(answer))
    }

    /// Fails unless a majority has answered.
    pub fn require_answers(&self) -> Result<(), Failure> {
        if self.has_majority(|_| true) {
            Ok(())
        } else {
            Err(self.failure())
        }
    }

    /// Gives the cause of each member that has not answered. It is lasting if waiting cannot cure it.
    pub fn failure(&self) -> Failure {
        let (size, majority) = (self.votes.len(), self.quorum.majority());
        let failures = self.votes().filter_map(|(_, vote)| vote.as_ref().err());
        let lasting: Vec<FailureKind> = failures
            .filter(|failure| !failure.is_transient())
            .map(|failure| failure.kind)
            .collect();
        let kind = lasting.first().filter(|_| size - lasting.len() < majority);
        let causes = self.causes();
        let message = format!("{majority} of {size} members must agree ({causes})");
        Failure::new(kind.copied().unwrap_or(FailureKind::Transient), message)
    }

    /// Names each member that has not answered, and says why.
    pub fn causes(&self) -> String {
        let votes = self.quorum.members.iter().zip(&self.votes);
        let causes = votes.filter_map(|(member, vote)| match vote {
            Some(Ok(_)) => None,
            Some(Err(failure)) => Some(format!("{}: {failure}", member.url)),
            None => Some(format!("{}: no reply yet", member.url)),
        });
        causes.collect::<Vec<_>>().join("; ")
    }
}
