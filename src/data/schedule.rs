//! Work that a client does in rounds for one object, such as moving the items of a delayed queue.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, SetOnce};
use tokio::time::{Instant, timeout};

use super::object::Object;
use super::replies::number;
use crate::backend::data::DataCommand;
use crate::runtime::BackgroundRuntime;

const AFTER_AN_OUTAGE: Duration = Duration::from_secs(1);

/// When the next round is due.
pub(super) struct Schedule {
    background: BackgroundRuntime,
    due: Mutex<Option<Instant>>,
    moved: Notify,
    pub stopped: SetOnce<()>,
}

impl Schedule {
    pub fn new(object: &Object) -> Arc<Self> {
        Arc::new(Self {
            background: object.engine.background.clone(),
            due: Mutex::default(),
            moved: Notify::new(),
            stopped: SetOnce::new(),
        })
    }

    pub fn run_within(&self, time: Duration) {
        let (time, mut due) = (self.background.now() + time, self.due.lock());
        if due.is_none_or(|due| time < due) {
            *due = Some(time);
            self.moved.notify_one();
        }
    }

    /// Runs a round when it is due, or after `longest_pause`. It replies with the milliseconds until there is more to do.
    /// Returns that time, or `None` if nothing is left or the server refuses.
    pub async fn next_round(
        &self,
        longest_pause: Duration,
        object: &Object,
        round: &DataCommand,
    ) -> Option<Duration> {
        self.run_within(longest_pause);
        while let Some(left) = self.time_left() {
            let _ = timeout(left, self.moved.notified()).await;
        }
        *self.due.lock() = None;
        match object
            .read(std::slice::from_ref(round), number::<i64>)
            .await
        {
            Ok(millis) => millis.try_into().ok().map(Duration::from_millis),
            Err(error) if error.may_pass() => Some(AFTER_AN_OUTAGE),
            Err(error) => {
                tracing::warn!(cause = %error, "{} failed", round.name);
                None
            }
        }
    }

    fn time_left(&self) -> Option<Duration> {
        let left = (*self.due.lock())? - self.background.now();
        (!left.is_zero()).then_some(left)
    }
}
