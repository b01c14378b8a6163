//! Returning items to a queue exactly once, also if a reply is lost.

use std::sync::atomic::{AtomicU64, Ordering};

use tokio::time::Instant;

use super::End;
use crate::backend::data::{Condition, DataCommand, command, decimal, keys};
use crate::data::object::Object;
use crate::data::pages::in_requests;
use crate::data::replies::passed;
use crate::engine::PendingWork;
use crate::error::{Error, Result};

static NEXT_SERIAL: AtomicU64 = AtomicU64::new(1);

/// A client puts back one lot at a time at each end. A record has the serial number of the last, so a repeat does nothing.
pub(super) struct PutBack {
    /// With their serial numbers. The last is sent first.
    pushes: Vec<(u64, DataCommand)>,
    record: String,
    deadline: Instant,
    _work: PendingWork,
}

impl PutBack {
    /// The items are in the order in which they were taken.
    pub fn new(object: &Object, end: End, client_id: &str, items: Vec<Vec<u8>>) -> Self {
        let name = if end == End::Head { "LPUSH" } else { "RPUSH" };
        let lots = in_requests(items.into_iter().rev().collect(), 1).into_iter();
        let mut pushes = Vec::from_iter(lots.map(|it| {
            (
                NEXT_SERIAL.fetch_add(1, Ordering::Relaxed),
                command(name, it),
            )
        }));
        pushes.reverse();
        Self {
            record: format!(
                "{}:{client_id}:{name}",
                keys::prefixed("redisson_request:", &object.key)
            ),
            deadline: object.engine.background.now() + object.engine.timing.release_patience(),
            _work: PendingWork::new(&object.engine),
            pushes,
        }
    }

    pub fn is_over(&self) -> bool {
        self.pushes.is_empty()
    }

    /// Tries for one response timeout.
    pub async fn send(&mut self, object: &Object) -> Result<()> {
        let Some((serial, push)) = self.pushes.last() else {
            return Ok(());
        };
        let life = decimal(object.engine.timing.release_life().as_millis());
        let commands = [
            command("GET", [])
                .on(&self.record)
                .check(Condition::AtMost(serial - 1)),
            // A full server allows this, and then the writes after it.
            command("PERSIST", []).on(&self.record),
            push.clone(),
            command("SET", [decimal(serial), "PX".into(), life]).on(&self.record),
        ];
        let outcome = match object.read(&commands, passed).await {
            // The name has no hash slot in common with a record, or the user may not write one.
            Err(Error::InvalidArgument { .. } | Error::Config { .. }) => {
                object.change(std::slice::from_ref(push), passed).await
            }
            outcome => outcome,
        };
        match outcome {
            Err(error) if error.may_pass() && object.engine.background.now() < self.deadline => {
                return Err(error);
            }
            Err(error) => {
                tracing::error!(cause = %error, items = push.arguments.len(), "items could not be put back")
            }
            Ok(_) => {
                let (queue, items) = (&*object.name, push.arguments.len());
                tracing::debug!(queue, items, "items were put back")
            }
        }
        self.pushes.pop();
        Ok(())
    }
}

impl Drop for PutBack {
    fn drop(&mut self) {
        if !self.is_over() {
            tracing::error!(
                record = self.record,
                "the client stopped before it could put items back"
            );
        }
    }
}
