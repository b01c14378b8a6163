//! Following failovers and moving slots, by asking the sentinels or the nodes again and again.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::Layout;
use super::discovery::{PrimaryClaim, Report, ask_cluster_node, ask_role, ask_sentinel};
use super::informants::InformantConnections;
use crate::config::{Address, Deployment};
use crate::failure::Failure;
use crate::resp::connection::Connection;
use crate::resp::connection::dialer::Dialer;

/// A demoted primary takes writes until its clients learn of the new one, while a cluster redirects them.
const SENTINEL_PERIOD: Duration = Duration::from_secs(1);
pub(crate) const CLUSTER_PERIOD: Duration = Duration::from_secs(2);
const SHORTEST_PERIOD: Duration = Duration::from_millis(100);
/// How long one sentinel or node has to answer before the next is asked too.
const HEAD_START: Duration = Duration::from_millis(200);
/// How long reports of a lower epoch are ignored. Not for ever, since rebuilt sentinels count from zero.
const EPOCH_LIFE: Duration = Duration::from_secs(60);

pub(crate) struct TopologyMonitor {
    dialer: Arc<Dialer>,
    /// In the order in which to ask them.
    informants: Vec<Address>,
    connections: InformantConnections,
    epoch: Option<(i64, Instant)>,
}

impl TopologyMonitor {
    pub fn new(dialer: Arc<Dialer>) -> Self {
        Self {
            informants: dialer.target.seeds().to_vec(),
            connections: InformantConnections::new(dialer.clone()),
            dialer,
            epoch: None,
        }
    }

    pub async fn run(mut self, found: impl Fn(Layout)) {
        let checks = self.dialer.topology_checks.clone();
        let is_cluster = self.dialer.target.is_cluster();
        let period = if is_cluster {
            CLUSTER_PERIOD
        } else {
            SENTINEL_PERIOD
        };
        loop {
            let requested = timeout(period, checks.wanted.notified()).await.is_ok();
            // An informant that is cut off from the others goes on telling of the old layout.
            if requested || !is_cluster {
                self.informants.rotate_left(1);
            }
            let outcome = if let Deployment::Replicated(nodes) = &self.dialer.target.deployment {
                self.ask_roles(nodes).await.and_then(|(claim, others)| {
                    let unrivalled = claim.check_against(&others);
                    found(match unrivalled {
                        Ok(()) => Layout::whole(claim.address),
                        Err(_) => Layout::default(),
                    });
                    unrivalled
                })
            } else {
                self.topology_check().await.map(|(informant, report)| {
                    self.learn(informant, &report);
                    found(report.layout);
                })
            };
            if let Err(cause) = &outcome {
                tracing::debug!(%cause, "the primaries could not be looked up");
            }
            drop(checks.latest.send_replace(outcome));
            sleep(SHORTEST_PERIOD).await;
        }
    }

    async fn topology_check(&self) -> Result<(Address, Report), Failure> {
        let limit = self.dialer.timeout;
        let deadline = Instant::now() + limit;
        let (mut unasked, mut asked) = (self.informants.iter(), FuturesUnordered::new());
        let mut failures = Vec::new();
        while Instant::now() < deadline {
            asked.extend(
                unasked
                    .next()
                    .map(|to| async move { (to, self.ask(to).await) }),
            );
            let until = deadline.min(Instant::now() + HEAD_START.min(limit / 4));
            match timeout_at(until, asked.next()).await {
                Ok(Some((informant, Ok(report)))) => return Ok((informant.clone(), report)),
                Ok(Some((informant, Err(failure)))) => failures.push((informant, failure)),
                Ok(None) => break,
                Err(_) => {}
            }
        }
        Err(most_telling(failures, limit))
    }

    /// Asks all the nodes for their roles. Returns the first in the list that is a primary, and any others.
    async fn ask_roles(
        &self,
        nodes: &[Address],
    ) -> Result<(PrimaryClaim, Vec<PrimaryClaim>), Failure> {
        let question = |connection: Arc<Connection>| async move { ask_role(&connection).await };
        let ask = async |node| {
            let claim = self.connections.ask(node, question).await?;
            let replica = "it is a replica, and no other node answers as the primary";
            claim.ok_or_else(|| Failure::transient(replica))
        };
        let (limit, start) = (self.dialer.timeout, Instant::now());
        let mut asked = FuturesUnordered::new();
        for node in nodes {
            asked.push(ask(node).map(move |answer| (node, answer)));
        }
        let (mut claims, mut failures, mut deadline) = (Vec::new(), Vec::new(), start + limit);
        while let Ok(Some((node, answer))) = timeout_at(deadline, asked.next()).await {
            match answer {
                Ok(claim) => {
                    claims.push(claim);
                    // A silent node must leave a caller the time to use the primary.
                    deadline = start + limit / 2;
                }
                Err(failure) => failures.push((node, failure)),
            }
        }
        if claims.is_empty() {
            return Err(most_telling(failures, limit));
        }
        claims.sort_by_key(|claim| nodes.iter().position(|node| *node == claim.address));
        Ok((claims.remove(0), claims))
    }

    async fn ask(&self, informant: &Address) -> Result<Report, Failure> {
        let dialer = &self.dialer;
        let question = |connection: Arc<Connection>| async move {
            if let Deployment::Sentinel { service, .. } = &dialer.target.deployment {
                return ask_sentinel(&connection, service).await;
            }
            let report = ask_cluster_node(&connection).await?;
            dialer.choose_channels(&connection).await?;
            Ok(report)
        };
        let report = self.connections.ask(informant, question).await?;
        match self.epoch {
            Some((epoch, seen)) if report.epoch < epoch && seen.elapsed() < EPOCH_LIFE => {
                Err(Failure::transient("it has not heard of the last failover"))
            }
            _ => Ok(report),
        }
    }

    /// Updates whom to ask. The one that answered comes first, and the others keep their order.
    fn learn(&mut self, informant: Address, report: &Report) {
        self.epoch = Some((report.epoch, Instant::now()));
        let current = || report.informants.iter().chain(self.dialer.target.seeds());
        let mut unlisted: HashSet<&Address> = current().chain([&informant]).collect();
        let position = self.informants.iter().position(|known| *known == informant);
        self.informants.rotate_left(position.unwrap_or(0));
        self.informants.retain(|known| unlisted.remove(known));
        self.informants.extend(unlisted.into_iter().cloned());
        // A cluster may have many nodes.
        let is_cluster = self.dialer.target.is_cluster();
        let kept = &self.informants[..if is_cluster { 1 } else { self.informants.len() }];
        self.connections.retain(|address| kept.contains(address));
        let mut peers = report.peers.clone();
        peers.informant = Some(informant.clone());
        if !is_cluster {
            peers.voters.clone_from(&self.informants);
        }
        *self.dialer.topology_checks.peers.lock() = Arc::new(peers);
    }
}

/// Picks the failure to report. A refusal, such as a wrong password, says more than an outage does.
fn most_telling(failures: Vec<(&Address, Failure)>, limit: Duration) -> Failure {
    match failures.iter().min_by_key(|it| it.1.is_transient()) {
        Some((informant, failure)) if failure.to_string().contains(&informant.to_string()) => {
            failure.clone().with_known_outcome()
        }
        Some((informant, failure)) => Failure::new(failure.kind, format!("{informant}: {failure}")),
        None => Failure::timed_out(limit),
    }
}
