//! What the objects of one client have in common.

use std::fmt::Display;
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::requests::Requests;
use crate::backend::{Abilities, HoldId, Listener, Pass, Queue, Renewal, Watch};
use crate::config::Timing;
use crate::failure::{Failure, FailureKind};
use crate::listeners::Signal;
use crate::resp::{GrantKey, Redis, Replication, keys};
use crate::runtime::BackgroundRuntime;

/// The longest sleep of a waiter whose wake-up nobody is sure to send.
pub(super) const RECHECK: Duration = Duration::from_secs(2);

pub(super) struct Session {
    pub redis: Redis,
    pub client_id: String,
    pub requests: Requests,
    pub timing: Timing,
    pub quarantine: Option<Duration>,
    pub background: BackgroundRuntime,
}

impl Session {
    pub fn field(&self, id: HoldId) -> keys::OwnerField<'_> {
        keys::OwnerField(&self.client_id, id.0.get())
    }

    pub fn abilities(&self, queue: Queue) -> Abilities {
        Abilities {
            longest_ttl: self.quarantine,
            queue,
            ..Abilities::LEAST
        }
    }

    pub fn subscribe(&self, channel: impl Display, listener: Weak<dyn Listener>) -> Watch {
        let callback = move |_: Signal<'_>| {
            if let Some(listener) = listener.upgrade() {
                listener.wake();
            }
        };
        Box::new(
            self.redis
                .subscribe(channel.to_string(), Arc::new(callback)),
        )
    }
}

pub(super) fn replication_of(renewal: &Renewal) -> Replication {
    match renewal {
        // A token that the next primary lacks would be drawn again.
        Renewal { fenced: true, .. } => Replication::Required,
        _ if renewal.ttl.is_zero() => Replication::Ignored,
        _ => Replication::Wanted((renewal.validity_left / 3).min(renewal.timeout / 2)),
    }
}

pub(super) fn grant_key_of(pass: Pass<'_>) -> Option<GrantKey> {
    pass.has_holder.then_some(GrantKey::Expiring(pass.to.ttl))
}

/// For a script that found `data` where it expected what `wanted` says.
pub(super) fn wrong_type(name: &str, data: &str, wanted: &str) -> Failure {
    let problem = match data {
        "counter" => format!(
            "its token key {:?} holds something other than a counter",
            keys::token(name).to_string()
        ),
        "string" if wanted.ends_with("lock") => {
            "its key holds a string, such as a `SET NX` lock leaves, and not a lock's hash".into()
        }
        "hash" | "string" => format!("its key holds a {data} of other data, not {wanted}"),
        other => format!("its key holds a {}, not {wanted}", other.escape_debug()),
    };
    Failure::new(FailureKind::WrongType, problem)
}
