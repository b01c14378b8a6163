//! When the server behind a client's connections last started.
//!
//! A restart ends every connection, and a new one carries no command before its greeting has been noted here.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::resp::frames::Info;
use crate::runtime::clock;

/// Keeps the latest start among the servers that a client has greeted.
#[derive(Default)]
pub(crate) struct Uptime(Mutex<Option<Start>>);

struct Start {
    run_id: Option<String>,
    no_later_than: Instant,
}

impl Uptime {
    /// For a reply that has just arrived. A server that does not tell its uptime may have started a moment ago.
    pub fn note(&self, info: &Info) {
        let Some(no_later_than) = clock::now().checked_sub(at_least(info).unwrap_or_default())
        else {
            return;
        };
        let (run_id, mut latest) = (info.get("run_id"), self.0.lock());
        // Uptime comes in whole seconds, so a second look at one process could suggest a later start.
        let is_covered = |known: &Start| {
            known.no_later_than >= no_later_than
                || run_id.is_some() && known.run_id.as_deref() == run_id
        };
        if !latest.as_ref().is_some_and(is_covered) {
            *latest = Some(Start {
                run_id: run_id.map(str::to_owned),
                no_later_than,
            });
        }
    }

    pub fn started_at(&self) -> Option<Instant> {
        self.0.lock().as_ref().map(|start| start.no_later_than)
    }
}

/// The server subtracts two times that it has rounded, so it may claim up to a second too much.
fn at_least(info: &Info) -> Option<Duration> {
    let seconds = info.number("uptime_in_seconds")?;
    Some(Duration::from_secs(seconds.saturating_sub(1)))
}
