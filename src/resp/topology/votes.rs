//! Asking a sentinel or a cluster's primary how soon it could vote for a failover, and adding up their answers.

use std::collections::HashMap;
use std::time::Duration;

use fred::types::Value;
use futures_util::future::try_join3;
use tokio::time::Instant;

use super::discovery::{Peers, address_in, has_flag, node, sentinels_in_touch};
use crate::config::Address;
use crate::failure::Failure;
use crate::resp::connection::Connection;
use crate::resp::errors;
use crate::resp::frames::{field, items, number, text};
use crate::runtime::clock;

/// From a sentinel's finding that a primary is down to naming another, its timer ticks at least four times.
const QUICKEST_SENTINEL_FAILOVER: Duration = Duration::from_millis(200);
/// A cluster's replica waits this long before it asks for votes.
const QUICKEST_CLUSTER_FAILOVER: Duration = Duration::from_millis(500);
/// For a node that does not tell its own.
const ASSUMED_NODE_TIMEOUT: Duration = Duration::from_secs(1);

/// One voter's answer.
pub(super) struct FailoverVote {
    /// Is the same for two addresses of one voter.
    voter: String,
    /// Rises with each failover, for sentinels.
    epoch: i64,
    /// How many voters must reach a primary for the others to be unable to replace it.
    needed: usize,
    /// The primaries that it reaches.
    pub reaches: HashMap<Address, Contact>,
}

#[derive(Clone, Copy)]
pub(super) struct Contact {
    /// When the voter last had no reason to doubt the primary.
    heard_at: Option<Instant>,
    /// The earliest time at which it could have helped to replace the primary.
    pub safe_until: Instant,
}

impl Contact {
    /// For a voter that doubts a primary after a silence of `timeout`, and then needs `delay` to replace it.
    fn new(asked: Instant, silence: Duration, timeout: Duration, delay: Duration) -> Self {
        let left = (timeout.saturating_sub(silence) + delay).min(crate::config::LONGEST);
        Self {
            heard_at: asked.checked_sub(silence),
            // The voter's clock may run a little faster than ours.
            safe_until: asked + (left - left / 100),
        }
    }
}

/// The time before which the primary cannot have been replaced, if enough voters reach it, and have heard from it
/// `since` then.
pub(super) fn earliest_failover<'a>(
    votes: impl Iterator<Item = &'a FailoverVote> + Clone,
    primary: &Address,
    since: Option<Instant>,
) -> Option<Instant> {
    let epoch = votes.clone().map(|vote| vote.epoch).max()?;
    let (mut by_voter, mut needed) = (HashMap::new(), 1);
    for vote in votes.filter(|vote| vote.epoch == epoch) {
        needed = vote.needed.max(needed);
        let contact = vote.reaches.get(primary).filter(|it| it.heard_at >= since);
        by_voter.extend(contact.map(|it| (&vote.voter, it.safe_until)));
    }
    let mut times: Vec<Instant> = by_voter.into_values().collect();
    times.sort_unstable_by(|a, b| b.cmp(a));
    times.get(needed - 1).copied()
}

pub(super) async fn ask_sentinel(
    connection: &Connection,
    service: &str,
) -> Result<FailoverVote, Failure> {
    let ask =
        |what: &'static str| connection.query("SENTINEL", vec![Value::from(what), service.into()]);
    let asked = clock::now();
    let questions = try_join3(
        ask("MASTER"),
        ask("GET-MASTER-ADDR-BY-NAME"),
        ask("SENTINELS"),
    );
    let (about, named, others) = questions.await?;
    let value = |name| {
        let value = field(&about, name).and_then(number);
        let value = value.and_then(|value| u64::try_from(value).ok());
        value.ok_or_else(errors::unreadable_reply)
    };
    let named = node(&named, &connection.address).ok_or_else(errors::unreadable_reply)?;
    let silence = if address_in(&about, &connection.address).as_ref() != Some(&named) {
        // It leads the failover to this primary, and begins to watch that only afterwards.
        Some(0)
    } else if has_flag(&about, &["s_down", "o_down", "failover_in_progress"]) {
        None
    } else {
        Some(value("last-ok-ping-reply")?)
    };
    let down_after = Duration::from_millis(value("down-after-milliseconds")?);
    let contact = (silence.map(Duration::from_millis))
        .map(|silence| Contact::new(asked, silence, down_after, QUICKEST_SENTINEL_FAILOVER));

    // A failover needs the votes of most sentinels. One that reaches the primary gives its vote all the same, if
    // as many as the quorum, among those that it hears from, do not.
    let half = (items(&others).len() + 1).div_ceil(2);
    let quorum = usize::try_from(value("quorum")?).unwrap_or(usize::MAX);
    let ids = items(&others).iter();
    let mut ids: Vec<&str> = ids.filter_map(|it| text(field(it, "runid")?)).collect();
    ids.sort_unstable();
    Ok(FailoverVote {
        // Each lists all but itself. Its own id would need a further permission.
        voter: ids.join(" "),
        epoch: field(&about, "config-epoch").and_then(number).unwrap_or(0),
        needed: half.max((sentinels_in_touch(&others) + 1).saturating_sub(quorum)),
        reaches: contact.map(|it| (named, it)).into_iter().collect(),
    })
}

pub(super) async fn ask_cluster_node(
    connection: &Connection,
    peers: &Peers,
) -> Result<FailoverVote, Failure> {
    let asked = clock::now();
    let setting = vec!["GET".into(), "cluster-node-timeout".into()];
    let (nodes, time, setting) = try_join3(
        connection.query("CLUSTER", vec!["NODES".into()]),
        connection.query("TIME", Vec::new()),
        connection.query_if_allowed("CONFIG", setting),
    )
    .await?;
    let whole = |frame| u64::try_from(number(frame)?).ok();
    let node_timeout = setting.as_ref().and_then(|it| whole(items(it).get(1)?));
    let node_timeout = node_timeout.map_or(ASSUMED_NODE_TIMEOUT, Duration::from_millis);
    let parts: Vec<u64> = items(&time).iter().filter_map(whole).collect();
    let (&[seconds, micros], Some(nodes)) = (&parts[..], text(&nodes)) else {
        return Err(errors::unreadable_reply());
    };
    let now = Duration::from_secs(seconds).saturating_add(Duration::from_micros(micros));

    let mut reaches = HashMap::new();
    for line in nodes.lines() {
        let words: Vec<&str> = line.split(' ').collect();
        let [id, _, flags, _, ping_sent, _, _, _, _first_slots, ..] = words[..] else {
            continue;
        };
        let has = |flag| flags.split(',').any(|it| it == flag);
        let is_other_primary = has("master") && !has("myself") && !has("fail") && !has("fail?");
        // A node is suspected once a ping has gone unanswered for the node timeout.
        let silence = match ping_sent.parse().map_err(|_| errors::unreadable_reply())? {
            0 => Duration::ZERO,
            millis => now.saturating_sub(Duration::from_millis(millis)),
        };
        let contact = Contact::new(asked, silence, node_timeout, QUICKEST_CLUSTER_FAILOVER);
        let address = peers.nodes.get(id).filter(|_| is_other_primary);
        reaches.extend(address.map(|address| (address.clone(), contact)));
    }
    Ok(FailoverVote {
        voter: connection.address.to_string(),
        epoch: 0,
        needed: peers.voters.len().saturating_sub(1) / 2 + 1,
        reaches,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failover_is_as_far_off_as_enough_different_and_informed_voters_say() {
        let (host, start) = ("primary".to_owned(), Instant::now());
        let primary = Address { host, port: 1 };
        let at = |seconds| start + Duration::from_secs(seconds);
        let contact = |until| {
            let contact = Contact {
                heard_at: Some(start),
                safe_until: at(until),
            };
            (primary.clone(), contact)
        };
        let earliest = |votes: &[(&str, i64, Option<u64>)]| {
            let vote = |&(voter, epoch, until): &(&str, i64, Option<u64>)| FailoverVote {
                voter: voter.to_owned(),
                epoch,
                needed: 2,
                reaches: until.into_iter().map(contact).collect(),
            };
            let votes = Vec::from_iter(votes.iter().map(vote));
            assert_eq!(earliest_failover(votes.iter(), &primary, Some(at(1))), None);
            earliest_failover(votes.iter(), &primary, None)
        };
        let (a, b) = (("a", 1, Some(9)), ("b", 1, Some(5)));
        assert_eq!(earliest(&[a, b, ("c", 1, Some(1))]), Some(at(5)));
        assert_eq!(earliest(&[a, b, ("c", 0, None)]), Some(at(5)));
        assert_eq!(earliest(&[a, b, ("c", 2, None)]), None);
        assert_eq!(earliest(&[a, a, ("c", 1, None)]), None);
        assert_eq!(earliest(&[]), None);
    }
}
