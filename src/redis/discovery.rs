//! Asking one sentinel or one cluster node for the layout, and one server for its role.

use fred::types::{Resp3Frame, Value};

use super::connection::Connection;
use super::errors;
use super::frames::{items, number, text};
use super::topology::{Layout, announced};
use crate::config::Address;
use crate::failure::{Failure, FailureKind};

pub(super) struct Report {
    pub layout: Layout,
    /// Who else can be asked.
    pub informants: Vec<Address>,
    /// Rises with each failover, for sentinels.
    pub epoch: i64,
}

pub(super) async fn ask_sentinel(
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
    let other = |entry| {
        address(
            field(entry, "ip")?,
            field(entry, "port")?,
            &connection.address,
        )
    };
    Ok(Report {
        layout: Layout::whole(primary),
        informants: items(&others).iter().filter_map(other).collect(),
        epoch: epoch(&about),
    })
}

pub(super) async fn ask_cluster_node(connection: &Connection) -> Result<Report, Failure> {
    let reply = connection.query("CLUSTER", vec!["SLOTS".into()]).await?;
    let mut informants = Vec::new();
    let mut range = |entry| {
        let [first, last, nodes @ ..] = items(entry) else {
            return None;
        };
        let slot = |frame| u16::try_from(number(frame)?).ok();
        informants.extend(nodes.iter().filter_map(|it| node(it, &connection.address)));
        Some((
            slot(first)?..=slot(last)?,
            node(nodes.first()?, &connection.address)?,
        ))
    };
    let ranges: Option<Vec<_>> = items(&reply).iter().map(&mut range).collect();
    let ranges = ranges.ok_or_else(errors::unreadable_reply)?;
    if ranges.is_empty() {
        return Err(Failure::transient("its cluster has no slots assigned"));
    }
    Ok(Report {
        layout: Layout::of(ranges),
        informants,
        epoch: 0,
    })
}

/// A server's word that it is a primary.
pub(super) struct Claim {
    pub address: Address,
    /// Is the same for two addresses of one server.
    run_id: Option<String>,
}

pub(super) async fn ask_role(connection: &Connection) -> Result<Claim, Failure> {
    let info = connection.info(None).await?;
    match info.get("role") {
        Some("master") => Ok(Claim {
            address: connection.address.clone(),
            run_id: info.get("run_id").map(str::to_owned),
        }),
        Some(_) => Err(Failure::transient(
            "it is a replica, and no other node answers as the primary",
        )),
        None => Err(Failure::new(
            FailureKind::Config,
            "finding the primary needs its role from INFO",
        )),
    }
}

impl Claim {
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
fn node(entry: &Resp3Frame, informant: &Address) -> Option<Address> {
    let [host, port, ..] = items(entry) else {
        return None;
    };
    address(host, port, informant)
}

fn address(host: &Resp3Frame, port: &Resp3Frame, informant: &Address) -> Option<Address> {
    let port = number(port)?.try_into().ok()?;
    Some(announced(text(host).unwrap_or(""), port, informant))
}

/// From a list of names and values.
fn field<'a>(entry: &'a Resp3Frame, name: &str) -> Option<&'a Resp3Frame> {
    let mut pairs = items(entry).chunks_exact(2);
    pairs
        .find(|pair| text(&pair[0]) == Some(name))
        .map(|pair| &pair[1])
}
