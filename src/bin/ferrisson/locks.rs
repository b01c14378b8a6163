//! `status` and `list`.

use std::time::Duration;

use clap::{Arg, ArgMatches, Command};
use ferrisson::{Client, LockHolder, LockKind, LockStatus};
use serde_json::{Value, json};

use crate::failure::Result;
use crate::servers::Servers;
use crate::{flag, name_argument, output, value};

const HEADINGS: [&str; 6] = ["STATE", "HOLDER", "COUNT", "TTL", "WAITERS", "NAME"];

pub fn status_command() -> Command {
    Command::new("status")
        .about("Show who holds a lock, for how long, and how many wait")
        .args([name_argument(), flag("json", "Print a JSON object")])
}

pub fn list_command() -> Command {
    let pattern = Arg::new("pattern").value_name("PATTERN").default_value("*");
    Command::new("list")
        .about("Show the locks that are held")
        .arg(pattern.help("A glob for their names, with *, ?, [a-z] and \\"))
        .arg(flag("json", "Print a JSON array"))
}

pub async fn status(servers: &Servers, arguments: &ArgMatches) -> Result<()> {
    let name: &String = value(arguments, "name");
    let ask = servers.with_client(async |client| Ok(client.lock_status(name).await?));
    let status = ask.await?;
    if arguments.get_flag("json") {
        return output::print(to_json(name, &status));
    }
    print_table(rows(name, &status))
}

pub async fn list(servers: &Servers, arguments: &ArgMatches) -> Result<()> {
    let (prefix, pattern) = (&servers.name_prefix, value::<String>(arguments, "pattern"));
    let ask = servers.with_client(async |client| matching(servers, client, pattern).await);
    let locks = ask.await?;
    let named =
        (locks.iter()).filter_map(|status| Some((status.key.strip_prefix(prefix)?, status)));
    if arguments.get_flag("json") {
        return output::print(Value::from_iter(named.map(|(name, it)| to_json(name, it))));
    }
    print_table(named.flat_map(|(name, status)| rows(name, status)))
}

/// The held locks whose names match. The name prefix counts as plain text.
pub async fn matching(
    servers: &Servers,
    client: &Client,
    pattern: &str,
) -> Result<Vec<LockStatus>> {
    let plain_prefix = (servers.name_prefix.chars()).flat_map(|character| ['\\', character]);
    let pattern: String = plain_prefix.chain(pattern.chars()).collect();
    Ok(client.list_locks(pattern).await?)
}

fn print_table(rows: impl IntoIterator<Item = [String; 6]>) -> Result<()> {
    let rows: Vec<_> = [HEADINGS.map(String::from)]
        .into_iter()
        .chain(rows)
        .collect();
    output::print(output::table(&rows))
}

/// One for each holder, or one for a free lock.
fn rows(name: &str, status: &LockStatus) -> Vec<[String; 6]> {
    let ttl = status.time_to_live.map(|left| match left {
        Duration::MAX => "never".to_owned(),
        left => format!("{:.1}s", left.as_secs_f64()),
    });
    let row = |holder: Option<&LockHolder>| {
        let state = match holder {
            None => "free",
            Some(holder) if holder.is_reader => "read",
            Some(_) if status.kind == LockKind::ReadWrite => "write",
            Some(_) => "held",
        };
        let cells = [
            Some(state.to_owned()),
            holder.map(|holder| holder.owner.clone()),
            holder.and_then(|holder| Some(holder.count?.to_string())),
            ttl.clone(),
            status.waiters.map(|waiters| waiters.to_string()),
            Some(name.to_owned()),
        ];
        cells.map(|cell| cell.unwrap_or_else(|| "-".to_owned()))
    };
    match &status.holders[..] {
        [] => vec![row(None)],
        holders => holders.iter().map(Some).map(row).collect(),
    }
}

fn to_json(name: &str, status: &LockStatus) -> Value {
    let holder =
        |it: &LockHolder| json!({ "owner": it.owner, "count": it.count, "reader": it.is_reader });
    let kind = match status.kind {
        LockKind::Fair => "fair",
        LockKind::ReadWrite => "read-write",
        _ => "ordinary",
    };
    json!({
        "name": name,
        "key": status.key,
        "kind": kind,
        "locked": status.is_locked(),
        "holders": Value::from_iter(status.holders.iter().map(holder)),
        // As in Redis, -1 is no expiry.
        "ttl_ms": status.time_to_live.map(|left| i64::try_from(left.as_millis()).unwrap_or(-1)),
        "waiters": status.waiters,
    })
}
