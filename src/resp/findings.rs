//! What the servers say about themselves, and what that means for locks.

use std::sync::Arc;
use std::time::SystemTime;

use fred::types::Value;
use tokio::sync::mpsc;

use super::connection::Connection;
use super::frames::{Info, items, number, text};
use super::{Redis, keys};
use crate::config::RedisSettings;
use crate::config::{Deployment, PubSub};
use crate::failure::Failure;
use crate::finding::Finding;
use crate::listeners::Signal;

impl Redis {
    /// `key` is one that the client may use, and that nobody does.
    pub async fn findings(&self, key: &str) -> Result<Vec<Finding>, Failure> {
        let mut pipelines = self.router.all_pipelines()?;
        pipelines.sort_by(|a, b| a.primary.address.cmp(&b.primary.address));
        let mut findings = vec![self.topology(pipelines.len()), self.wake_ups(key).await?];
        for pipeline in &pipelines {
            let found = self.ask_on(pipeline, async |connection| {
                self.examine(connection, key).await
            });
            findings.extend(found.await?.into_iter().map(|mut finding| {
                if pipelines.len() > 1 {
                    finding.message = format!("{}: {}", pipeline.primary.address, finding.message);
                }
                finding
            }));
        }
        Ok(findings)
    }

    fn topology(&self, primaries: usize) -> Finding {
        let message = match &self.router.dialer.target.deployment {
            Deployment::Single(_) => "One address. If a failover moves it, the old primary grants locks until it has moved.".into(),
            Deployment::Sentinel { .. } => "A primary that sentinels watch. The client follows their failovers.".into(),
            Deployment::Cluster(_) => format!("A cluster of {primaries} primaries. The client follows its failovers and slots."),
            Deployment::Replicated(nodes) => format!("The primary among {} listed servers. With two primaries, neither is used.", nodes.len()),
        };
        Finding::fine("topology", message)
    }

    async fn wake_ups(&self, key: &str) -> Result<Finding, Failure> {
        let (channel, (sender, mut signals)) =
            (keys::channel(key).to_string(), mpsc::unbounded_channel());
        let report = move |signal: Signal<'_>| {
            let _ = sender.send(if let Signal::Gap(failure) = signal {
                Err(failure.clone())
            } else {
                Ok(())
            });
        };
        let _subscription = self.subscribe(channel.clone(), Arc::new(report));
        let limit = self.router.dialer.timeout;
        let subscribed = tokio::select! {
            Some(outcome) = signals.recv() => outcome,
            _ = self.router.background.pause(limit) => Err(Failure::timed_out(limit)),
        };
        let command = if self.router.dialer.channels() == PubSub::Sharded {
            "SPUBLISH"
        } else {
            "PUBLISH"
        };
        let publish = async |connection: &Connection| {
            connection
                .query_if_allowed(command, vec![(&channel).into(), 0.into()])
                .await
        };
        Ok(match (subscribed, self.ask(&channel, publish).await?) {
            (Err(cause), _) => Finding::warning(
                "wake-ups",
                format!("Waiters must poll, since subscribing fails: {cause}"),
            ),
            (_, None) => Finding::warning(
                "wake-ups",
                format!(
                    "{command} is refused, so other clients' waiters sleep until a lock's TTL ends."
                ),
            ),
            _ => Finding::fine("wake-ups", "A release wakes the waiters at once."),
        })
    }

    async fn examine(&self, connection: &Connection, key: &str) -> Result<Vec<Finding>, Failure> {
        let ask = async |command, words: &[&str]| {
            connection
                .query_if_allowed(command, words.iter().copied().map(Value::from).collect())
                .await
        };
        let (target, info) = (&self.router.dialer.target, connection.info(None).await?);
        let mut findings = Vec::new();
        if !target.has_failover_votes() {
            findings.push(proxy(
                connection.prove_one_server(key).await?,
                target.settings.single_server,
            ));
        }
        if let Some(version) = info.get("redis_version") {
            let name = info
                .get("valkey_version")
                .map_or(format!("Redis {version}."), |it| format!("Valkey {it}."));
            let sync = ask("CONFIG", &["GET", "appendfsync"]).await?;
            let sync = sync.as_ref().and_then(|it| text(items(it).get(1)?));
            let may_wait = ask("WAIT", &["0", "0"]).await?.is_some()
                && target.settings.acknowledgements != Some(0);
            let eviction = eviction(&info, target.settings.allows_eviction);
            findings.extend([
                Finding::fine("server", name),
                replicas(&info, may_wait, &target.settings),
                eviction,
                durability(&info, sync),
            ]);
        } else {
            let message = "INFO is refused, so the client cannot wait for replicas, or see that the server may evict locks. Allow +info.";
            findings.push(Finding::warning("permissions", message));
        }
        let (asked, time) = (SystemTime::now(), ask("TIME", &[]).await?);
        let part = |index| Some(number(items(time.as_ref()?).get(index)?)? as f64);
        findings.push(match part(0).zip(part(1)) {
            Some((seconds, micros)) => Finding::of_clock(seconds + micros / 1e6, asked),
            None => Finding::warning("clock", "TIME is refused. Fenced locks, fair locks and synchronizers need it in scripts: allow +time."),
        });
        Ok(findings)
    }
}

fn proxy(is_proved: bool, setting: Option<bool>) -> Finding {
    match (is_proved, setting) {
        (true, _) => Finding::fine(
            "proxy",
            "All keys go to one server, so calls can share a request.",
        ),
        (false, Some(true)) => Finding::warning(
            "proxy",
            "It may be a sharding proxy, on which `single_server(true)` gives locks two holders.",
        ),
        _ => Finding::fine(
            "proxy",
            "It may be a sharding proxy, so each object gets a request of its own. That is safe, and slower under load.",
        ),
    }
}

fn replicas(info: &Info, may_wait: bool, settings: &RedisSettings) -> Finding {
    let needs_all = |count| {
        (settings.acknowledgements).map_or(settings.checks_replicas, |it| count <= it.into())
    };
    match info.number("connected_slaves").unwrap_or(0) {
        0 => Finding::fine(
            "replicas",
            "None. While this server is down, nobody gets a lock.",
        ),
        count if may_wait && !needs_all(count) => Finding::warning(
            "replicas",
            format!(
                "{count} connected, but the settings let a grant count that one of them lacks. A failover can give a lock two holders."
            ),
        ),
        count if may_wait => Finding::fine(
            "replicas",
            format!("{count} connected. A grant waits for them, so a failover keeps it."),
        ),
        count => Finding::warning(
            "replicas",
            format!(
                "{count} connected, but WAIT is refused or turned off. A failover can give a lock two holders."
            ),
        ),
    }
}

fn eviction(info: &Info, is_allowed: bool) -> Finding {
    let policy = info
        .get("maxmemory_policy")
        .filter(|policy| *policy != "noeviction");
    let Some((policy, limit)) = policy.zip(info.number("maxmemory").filter(|limit| *limit > 0))
    else {
        return Finding::fine("eviction", "The server evicts nothing.");
    };
    let share = info.number("used_memory").unwrap_or(0) as f64 / limit as f64 * 100.0;
    let meaning = if is_allowed {
        "a lock can get two holders"
    } else {
        "the client may refuse to take locks"
    };
    let message = format!(
        "The policy is {policy}, and the memory is {share:.0}% full. When it is full, {meaning}. Set `maxmemory-policy noeviction`."
    );
    Finding::warning("eviction", message)
}

fn durability(info: &Info, sync: Option<&str>) -> Finding {
    let loss = match (info.get("aof_enabled"), sync) {
        (Some("1"), Some("always")) => {
            return Finding::fine(
                "durability",
                "Each write is synced, so locks outlast a crash.",
            );
        }
        (Some("1"), _) => "A crash can lose the latest locks",
        _ => "There is no append-only file. A restart forgets the locks",
    };
    let message = format!(
        "{loss}, which can then get a second holder. Use fencing tokens, `restart_quarantine`, or `appendfsync always`."
    );
    Finding::warning("durability", message)
}
