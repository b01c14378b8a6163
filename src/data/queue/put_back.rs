//! Returning items to a queue exactly once, also if a reply is lost.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::time::Instant;

use super::End;
use crate::backend::data::{Condition, DataCommand, command, decimal, keys};
use crate::data::object::{Object, Repeat};
use crate::data::pages::in_requests;
use crate::data::replies::passed;
use crate::engine::PendingWork;
use crate::error::{Error, Result};

const PAUSE: Duration = Duration::from_millis(100);

static NEXT_SERIAL: AtomicU64 = AtomicU64::new(1);

/// A client puts back one lot at a time at each end. A record has the serial number of the last, so a repeat does nothing.
pub(super) struct PutBack {
    /// With their serial numbers. The last is sent first.
    pushes: Vec<(u64, DataCommand)>,
    record: String,
    /// Whether a try of the next push may have been made.
    is_in_doubt: bool,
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
            is_in_doubt: false,
            pushes,
        }
    }

    pub fn is_over(&self) -> bool {
        self.pushes.is_empty()
    }

    /// Makes one try, and pauses if that fails.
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
        let mut outcome = object.run(Repeat::Never, &commands, passed).await;
        let mut may_repeat = true;
        if !self.is_in_doubt && outcome.as_ref().is_err_and(rules_out_a_record) {
            outcome = object
                .run(Repeat::Never, std::slice::from_ref(push), passed)
                .await;
            may_repeat = false;
        }
        let is_unknown = matches!(outcome, Err(Error::OutcomeUnknown { .. }));
        let background = &object.engine.background;
        match outcome {
            Err(error)
                if (error.may_pass() || is_unknown && may_repeat)
                    && background.now() < self.deadline =>
            {
                self.is_in_doubt |= is_unknown;
                background.pause(PAUSE).await;
                // A repeat settles the doubt, so the takers need not hear of it.
                return if is_unknown { Ok(()) } else { Err(error) };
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
        self.is_in_doubt = false;
        Ok(())
    }
}

/// The name has no hash slot in common with a record, the user may not write one, or the slot is moving.
fn rules_out_a_record(error: &Error) -> bool {
    matches!(error, Error::InvalidArgument { .. } | Error::Config { .. })
        || error.may_pass() && error.to_string().contains("TRYAGAIN")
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
