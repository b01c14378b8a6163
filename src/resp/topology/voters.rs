//! Asking those who decide on a failover, again and again, while writes miss a replica.
//!
//! Such a write is safe for as long as its primary cannot have been replaced. A primary whose replica is dead, and one
//! that is cut off, look alike from its own side. Only the sentinels, or a cluster's other primaries, tell them apart.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::informants::InformantConnections;
use super::votes::{self, FailoverVote};
use crate::config::{Address, Deployment};
use crate::failure::{Failure, FailureKind};
use crate::resp::connection::Connection;
use crate::resp::connection::dialer::Dialer;
use crate::runtime::{BackgroundRuntime, clock};

/// How long the voters are asked after the last write that needed them.
const IDLE_LIMIT: Duration = Duration::from_secs(15);
const SHORTEST_PERIOD: Duration = Duration::from_millis(25);
const LONGEST_PERIOD: Duration = Duration::from_secs(1);
const PERIOD_AFTER_FAILURE: Duration = Duration::from_millis(200);
/// A hold that is valid for less could not be confirmed again in time.
const SHORTEST_VALIDITY: Duration = Duration::from_millis(50);
/// How old a voter's contact with the primary may be. It is shorter than the wait for a lost replica, so the
/// contact came after the loss, and longer than the time from a voter's ping to our question.
const RECENT: Duration = Duration::from_millis(2500);

pub(crate) struct Voters {
    dialer: Arc<Dialer>,
    background: BackgroundRuntime,
    connections: InformantConnections,
    /// Has an entry for each voter that a task is asking.
    answers: watch::Sender<HashMap<Address, VoterState>>,
}

struct VoterState {
    wanted_at: Instant,
    /// It stays true until the times that it names, even if the voter falls silent.
    vote: Option<FailoverVote>,
    failure: Option<Failure>,
}

impl Voters {
    pub fn new(dialer: Arc<Dialer>, background: BackgroundRuntime) -> Arc<Self> {
        Arc::new(Self {
            connections: InformantConnections::new(dialer.clone()),
            answers: watch::Sender::default(),
            dialer,
            background,
        })
    }

    /// The time before which the primary cannot have been replaced. `None` if it is its cluster's only primary, so
    /// that nobody votes.
    ///
    /// A primary that is cut off is not replaced at once. With `needs_recent_contact`, such a primary fails the call.
    pub async fn earliest_failover(
        self: &Arc<Self>,
        primary: &Address,
        patience: Duration,
        needs_recent_contact: bool,
    ) -> Result<Option<Instant>, Failure> {
        let peers = self.dialer.topology_checks.peers();
        if self.dialer.target.is_cluster() && peers.voters == std::slice::from_ref(primary) {
            return Ok(None);
        }
        self.keep_asking(peers.voters.iter().filter(|&voter| voter != primary));
        let (mut answers, mut time) = (self.answers.subscribe(), None);
        let enough = answers.wait_for(|answers| {
            let votes = answers.values().filter_map(|it| it.vote.as_ref());
            let since = clock::now()
                .checked_sub(RECENT)
                .filter(|_| needs_recent_contact);
            time = votes::earliest_failover(votes, primary, since);
            time > Some(clock::now() + SHORTEST_VALIDITY)
        });
        let is_enough = tokio::select! {
            biased;
            enough = enough => enough.is_ok(),
            _ = self.background.pause(patience) => false,
        };
        if is_enough {
            return Ok(time);
        }
        self.dialer.topology_checks.request_now();
        Err(self.refusal(primary))
    }

    fn refusal(&self, primary: &Address) -> Failure {
        let voters = if self.dialer.target.is_cluster() {
            "of the other primaries"
        } else {
            "sentinels"
        };
        let answers = self.answers.borrow();
        let failures =
            (answers.iter()).filter_map(|(voter, it)| Some((voter, it.failure.as_ref()?)));
        let example = (failures.min_by_key(|(_, failure)| failure.is_transient()))
            .map(|(voter, failure)| format!(" ({voter}: {failure})"));
        let cause = format!(
            "a replica of {primary} is missing, and too few {voters} say that they reach that primary{}, so it \
             may be about to be replaced; `replica_acknowledgements(0)` accepts that risk",
            example.unwrap_or_default()
        );
        Failure::new(FailureKind::Unreplicated, cause)
    }

    fn keep_asking<'a>(self: &Arc<Self>, voters: impl Iterator<Item = &'a Address>) {
        let wanted_at = clock::now();
        self.answers.send_if_modified(|answers| {
            for voter in voters {
                if let Some(known) = answers.get_mut(voter) {
                    known.wanted_at = wanted_at;
                    continue;
                }
                let none_yet = VoterState {
                    wanted_at,
                    vote: None,
                    failure: None,
                };
                answers.insert(voter.clone(), none_yet);
                self.background
                    .spawn(self.clone().ask_while_wanted(voter.clone()));
            }
            false
        });
    }

    async fn ask_while_wanted(self: Arc<Self>, voter: Address) {
        let mut is_wanted = true;
        while is_wanted {
            let limit = self.dialer.timeout;
            let vote = timeout(limit, self.ask(&voter)).await;
            let vote = vote.unwrap_or_else(|_| Err(Failure::timed_out(limit)));
            let soonest = vote.iter().flat_map(|vote| vote.reaches.values());
            let soonest = soonest.map(|contact| contact.safe_until).min();
            let period = soonest.map_or(PERIOD_AFTER_FAILURE, |time| (time - clock::now()) / 8);
            self.answers.send_modify(|answers| {
                if let Some(known) = answers.get_mut(&voter) {
                    known.failure = vote.as_ref().err().cloned();
                    known.vote = vote.ok().or(known.vote.take());
                    is_wanted = clock::now() < known.wanted_at + IDLE_LIMIT;
                }
                if !is_wanted {
                    answers.remove(&voter);
                    self.connections.retain(|other| *other != voter);
                }
            });
            sleep(period.clamp(SHORTEST_PERIOD, LONGEST_PERIOD)).await;
        }
    }

    async fn ask(&self, voter: &Address) -> Result<FailoverVote, Failure> {
        let dialer = &self.dialer;
        let question = |connection: Arc<Connection>| async move {
            if let Deployment::Sentinel { service, .. } = &dialer.target.deployment {
                return votes::ask_sentinel(&connection, service).await;
            }
            votes::ask_cluster_node(&connection, &dialer.topology_checks.peers()).await
        };
        self.connections.ask(voter, question).await
    }
}
