//! Asking one sentinel or one cluster node for the layout, and one server for its role.

use std::collections::HashMap;

use fred::types::{Resp3Frame, Value};

use super::{Layout, announced};
use crate::config::Address;
use crate::failure::{Failure, FailureKind};
use crate::resp::connection::Connection;
use crate::resp::errors;
use crate::resp::frames::{field, items, number, text};

pub(crate) struct Report {
    pub layout: Layout,
    /// The other sentinels or nodes, which can be asked next time.
    pub informants: Vec<Address>,
    /// Rises with each failover, for sentinels.
    pub epoch: i64,
    pub peers: Peers,
}

/// Who could replace a primary, and who would decide on that.
#[derive(Clone, Default)]
pub(crate) struct Peers {
    /// Who said so.
    pub informant: Option<Address>,
    /// The sentinels, or a cluster's primaries.
    pub voters: Vec<Address>,
    /// A cluster's nodes by their ids.
    pub nodes: HashMap<String, Address>,
    /// How many replicas each primary has for certain. The lists also have some that are gone for good.
    replicas: HashMap<Address, u32>,
}

impl Peers {
    pub fn replicas_of(&self, primary: &Address) -> u32 {
        self.replicas.get(primary).copied().unwrap_or(0)
    }
}

pub(crate) async fn ask_sentinel(
    connection: &Connection,
    service: &str,
) -> Result<Report, Failure> {
    let ask =
        |what: &'static str| connection.query("SENTINEL", vec![Value::from(what), service.into()]);
    let about = ask("MASTER").await.map_err(|failure| {
        if failure.to_string().contains("No such master") {
            Failure::new(
                FailureKind::Config,
                format!("it knows no primary named {service:?}"),
            )
        } else {
            failure
        }
    })?;
    let primary = ask("GET-MASTER-ADDR-BY-NAME").await?;
    let primary = node(&primary, &connection.address).ok_or_else(errors::unreadable_reply)?;
    let epoch = |about: &Resp3Frame| field(about, "config-epoch").and_then(number).unwrap_or(0);
    if epoch(&ask("MASTER").await?) != epoch(&about) {
        return Err(Failure::transient("it is in the middle of a failover"));
    }
    let others = ask("SENTINELS").await?;
    let other = |entry| address_in(entry, &connection.address);
    let listed = field(&about, "num-slaves").and_then(number).unwrap_or(0);
    let listed = u32::try_from(listed).unwrap_or(0);
    // A sentinel that is cut off together with the primary cannot tell what has become of the other replicas.
    let is_cut_off = 2 * sentinels_in_touch(&others) <= items(&others).len() + 1;
    let replicas = if is_cut_off { listed } else { listed.min(1) };
    Ok(Report {
        peers: Peers {
            replicas: HashMap::from([(primary.clone(), replicas)]),
            ..Peers::default()
        },
        layout: Layout::whole(primary),
        informants: items(&others).iter().filter_map(other).collect(),
        epoch: epoch(&about),
    })
}

/// How many sentinels the one that listed these others can reach, itself included.
pub(crate) fn sentinels_in_touch(others: &Resp3Frame) -> usize {
    let is_in_touch = |other: &&Resp3Frame| !has_flag(other, &["s_down", "disconnected"]);
    1 + items(others).iter().filter(is_in_touch).count()
}

/// For an entry of a sentinel's lists.
pub(crate) fn has_flag(entry: &Resp3Frame, any_of: &[&str]) -> bool {
    let flags = field(entry, "flags").and_then(text).unwrap_or("");
    flags.split(',').any(|flag| any_of.contains(&flag))
}

/// For an entry of a sentinel's lists.
pub(crate) fn address_in(entry: &Resp3Frame, informant: &Address) -> Option<Address> {
    address(field(entry, "ip")?, field(entry, "port")?, informant)
}

pub(crate) async fn ask_cluster_node(connection: &Connection) -> Result<Report, Failure> {
    let reply = connection.query("CLUSTER", vec!["SLOTS".into()]).await?;
    let mut peers = Peers::default();
    let mut informants = Vec::new();
    let mut range = |entry| {
        let [first, last, nodes @ ..] = items(entry) else {
            return None;
        };
        let slot = |frame| u16::try_from(number(frame)?).ok();
        for entry in nodes {
            let (address, id) = (node(entry, &connection.address), items(entry).get(2));
            informants.extend(address.clone());
            (peers.nodes).extend(id.and_then(text).map(str::to_owned).zip(address));
        }
        let primary = node(nodes.first()?, &connection.address)?;
        (peers.replicas).insert(primary.clone(), (nodes.len() > 1).into());
        Some((slot(first)?..=slot(last)?, primary))
    };
    let ranges: Option<Vec<_>> = items(&reply).iter().map(&mut range).collect();
    let ranges = ranges.ok_or_else(errors::unreadable_reply)?;
    if ranges.is_empty() {
        return Err(Failure::transient("its cluster has no slots assigned"));
    }
    peers.voters = peers.replicas.keys().cloned().collect();
    Ok(Report {
        peers,
        layout: Layout::of(ranges),
        informants,
        epoch: 0,
    })
}

/// A server's own statement that it is a primary.
pub(crate) struct PrimaryClaim {
    pub address: Address,
    /// Is the same for two addresses of one server.
    run_id: Option<String>,
}

/// `None` for a replica.
pub(crate) async fn ask_role(connection: &Connection) -> Result<Option<PrimaryClaim>, Failure> {
    let info = connection.info(None).await?;
    match info.get("role") {
        Some("master") => Ok(Some(PrimaryClaim {
            address: connection.address.clone(),
            run_id: info.get("run_id").map(str::to_owned),
        })),
        Some(_) => Ok(None),
        None => Err(Failure::new(
            FailureKind::Config,
            "finding the primary needs its role from INFO",
        )),
    }
}

impl PrimaryClaim {
    /// Two primaries would each grant the same lock, and nothing tells which one other clients use.
    pub fn check_against(&self, others: &[Self]) -> Result<(), Failure> {
        let is_rival = |other: &&Self| {
            other.address != self.address && (self.run_id.is_none() || other.run_id != self.run_id)
        };
        others.iter().find(is_rival).map_or(Ok(()), |rival| {
            Err(Failure::transient(format!(
                "both {} and {} are primaries, so neither is used",
                self.address, rival.address
            )))
        })
    }
}

/// From a list that begins with a host and a port.
pub(crate) fn node(entry: &Resp3Frame, informant: &Address) -> Option<Address> {
    let [host, port, ..] = items(entry) else {
        return None;
    };
    address(host, port, informant)
}

fn address(host: &Resp3Frame, port: &Resp3Frame, informant: &Address) -> Option<Address> {
    let port = number(port)?.try_into().ok()?;
    Some(announced(text(host).unwrap_or(""), port, informant))
}
