//! `doctor`.

use clap::{ArgMatches, Command};
use ferrisson::{Client, Finding, Severity};
use serde_json::{Value, json};

use crate::failure::{Exit, Result};
use crate::servers::Servers;
use crate::{flag, output};

pub fn command() -> Command {
    Command::new("doctor")
        .about("Check a deployment, and say what it means for locks")
        .arg(flag("strict", "Fail for a warning too"))
        .arg(flag(
            "dry-run",
            "Print the settings as they were read, and do not connect",
        ))
        .arg(flag("json", "Print a JSON array"))
}

/// Returns the exit code.
pub async fn doctor(servers: &Servers, arguments: &ArgMatches) -> Result<u8> {
    let is_dry = arguments.get_flag("dry-run");
    let mut reports = Vec::new();
    for config in &servers.configs {
        let mut reading = config.describe()?;
        if is_dry {
            let url = reading.remove(0).message;
            reports.push((url, reading));
            continue;
        }
        reading.retain(|it| matches!(it.topic, "files" | "profiles" | "keys" | "database"));
        // A URL says all that by itself.
        if !reading.iter().any(|it| it.topic == "files") {
            reading.clear();
        }
        let client = Client::with_config(config.clone()).await?;
        let findings = client.diagnose().await;
        client.shutdown().await;
        reading.extend(findings?);
        reports.push((client.url().to_owned(), reading));
    }
    if reports.len() > 1 && !is_dry {
        // It refuses members that are one server, or whose settings differ.
        servers.with_client(async |_| Ok(())).await?;
    }
    if arguments.get_flag("json") {
        let to_json = |url: &str, it: &Finding| json!({ "url": url, "severity": word(it.severity), "topic": it.topic, "message": it.message });
        let all = reports
            .iter()
            .flat_map(|(url, findings)| findings.iter().map(|it| to_json(url, it)));
        output::print(Value::from_iter(all))?;
    } else {
        for (url, findings) in &reports {
            let row = |it: &Finding| [word(it.severity), it.topic, &it.message].map(String::from);
            output::print(format_args!(
                "{url}\n{}",
                output::table(&Vec::from_iter(findings.iter().map(row)))
            ))?;
        }
    }
    let failing = if arguments.get_flag("strict") {
        Severity::Warning
    } else {
        Severity::Problem
    };
    let fails = reports
        .iter()
        .flat_map(|it| &it.1)
        .any(|it| it.severity >= failing);
    Ok(if fails { Exit::Unfit as u8 } else { 0 })
}

fn word(severity: Severity) -> &'static str {
    match severity {
        Severity::Fine => "ok",
        Severity::Warning => "warning",
        Severity::Problem => "problem",
    }
}
