//! `unlock`: frees one lock, or all that match a pattern.

use clap::{Arg, ArgGroup, ArgMatches, Command};
use ferrisson::{Client, LockKind};

use crate::failure::Result;
use crate::servers::Servers;
use crate::{flag, locks, name_argument, output, value};

pub fn command() -> Command {
    let force = flag("force", "Confirms that the holder may still be at work");
    let pattern = Arg::new("pattern").long("pattern").value_name("PATTERN");
    Command::new("unlock")
        .about("Free a lock, whoever holds it")
        .args([
            name_argument().required(false),
            pattern.help("In place of a name: free every lock that `list PATTERN` shows"),
            force.required(true),
        ])
        .group(
            ArgGroup::new("locks")
                .args(["name", "pattern"])
                .required(true),
        )
}

pub async fn unlock(servers: &Servers, arguments: &ArgMatches) -> Result<()> {
    let work = async |client: &Client| match arguments.get_one::<String>("pattern") {
        Some(pattern) => free_matching(servers, client, pattern).await,
        None => free_named(client, value::<String>(arguments, "name")).await,
    };
    servers.with_client(work).await
}

async fn free_named(client: &Client, name: &str) -> Result<()> {
    if !free(client, name).await? && name.contains(['*', '?', '[']) {
        output::complain(format_args!(
            "{name:?} was taken as one name; to free the locks that match it, put --pattern before it"
        ));
    }
    Ok(())
}

async fn free_matching(servers: &Servers, client: &Client, pattern: &str) -> Result<()> {
    let held = locks::matching(servers, client, pattern).await?;
    if held.is_empty() {
        return output::print(format_args!("no held lock matches {pattern:?}"));
    }
    // A config file may set the prefix too, and only the client knows that one.
    let sample = client.get_lock("x");
    let prefix = sample.key().strip_suffix('x').unwrap_or_default();
    for key in held.iter().map(|status| &status.key) {
        if let Some(name) = key.strip_prefix(prefix) {
            free(client, name).await?;
        } else {
            output::complain(format_args!(
                "warning: lock {key:?} stays held, since it lacks the name prefix {prefix:?}"
            ));
        }
    }
    Ok(())
}

/// Prints whether the lock was held, and returns that.
async fn free(client: &Client, name: &str) -> Result<bool> {
    // Each kind wakes its waiters in its own way.
    let status = client.lock_status(name).await?;
    let lock = match (status.kind, status.holders.first()) {
        (LockKind::ReadWrite, Some(holder)) if holder.is_reader => {
            client.get_read_write_lock(name).read_lock()
        }
        (LockKind::ReadWrite, _) => client.get_read_write_lock(name).write_lock(),
        (LockKind::Fair, _) => client.get_fair_lock(name),
        _ => client.get_lock(name),
    };
    let was_held = lock.force_unlock().await?;
    let outcome = if was_held {
        "was forced open"
    } else {
        "was not held"
    };
    output::print(format_args!("lock {name:?} {outcome}"))?;
    Ok(was_held)
}
