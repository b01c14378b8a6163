//! Refusing the repeats of a request for a while.

use std::sync::Arc;
use std::time::Duration;

use super::handle::{DataClient, Handle};
use super::object::ObjectKind;
use super::replies::passed;
use crate::backend::data::{Condition, command, decimal};
use crate::error::{Error, Result};

static KIND: ObjectKind = ObjectKind::with_one_key("duplicate guard");

/// Lets the first of several equal requests through, and refuses the others for a time. Unlike a lock it never re-enters, and
/// it stays closed after the work.
///
/// ```
/// use std::time::Duration;
///
/// # #[tokio::main] async fn main() -> ferrisson::Result<()> {
/// # let client = ferrisson::Client::connect("memory://").await?;
/// let guard = client.get_duplicate_guard("submit:ann:/orders");
/// assert!(guard.try_mark(Duration::from_secs(5)).await?.is_some());
/// assert!(guard.try_mark(Duration::from_secs(5)).await?.is_none());
/// # Ok(()) }
/// ```
///
/// The mark is a string at the guard's name, as Java's guards set with `SET NX`, so the two refuse each other's repeats. It
/// fails as [`RBucket`](crate::RBucket#errors) does.
#[derive(Clone, Debug)]
pub struct DuplicateGuard(Handle);

/// The mark of one request. It stays until its time is over, also if this is dropped.
#[derive(Debug)]
pub struct Mark {
    handle: Handle,
    value: Vec<u8>,
}

impl DuplicateGuard {
    pub(crate) fn new(client: &Arc<DataClient>, name: &str) -> Self {
        Self(Handle::new(client, &KIND, name))
    }

    /// Sets a mark that lasts for `ttl`. `None` if there is one, and so this request is a repeat.
    pub async fn try_mark(&self, ttl: Duration) -> Result<Option<Mark>> {
        // A number, so that a Java guard can also read it as JSON or increment it.
        let value = decimal(uuid::Uuid::new_v4().as_u128() % 10u128.pow(18) + 1);
        let commands = [
            command("GET", []).check(Condition::EqualOrAbsent(value.clone())),
            command(
                "SET",
                [value.clone(), "PX".into(), decimal(self.0.ttl_millis(ttl)?)],
            ),
        ];
        let is_set = match self.0.change(&commands, passed).await {
            // The value tells this mark from any other, so a repeat settles the doubt.
            Err(unknown @ Error::OutcomeUnknown { .. }) => {
                self.0.read(&commands, passed).await.map_err(|_| unknown)?
            }
            outcome => outcome?,
        };
        Ok(is_set.then(|| Mark {
            handle: self.0.clone(),
            value,
        }))
    }

    /// Runs `work` unless this request is a repeat, which gives `None`. If the work fails, the mark is given back.
    pub async fn try_run<T, E>(
        &self,
        ttl: Duration,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<Option<Result<T, E>>> {
        let Some(mark) = self.try_mark(ttl).await? else {
            return Ok(None);
        };
        let outcome = work.await;
        if outcome.is_err() {
            mark.give_back_or_log().await;
        }
        Ok(Some(outcome))
    }
}

impl Mark {
    /// Removes the mark, so that the request can be tried again at once. False if it had expired: a later request's mark stays.
    pub async fn give_back(self) -> Result<bool> {
        let is_own = command("GET", []).check(Condition::Equal(self.value));
        self.handle
            .read(&[is_own, command("DEL", [])], passed)
            .await
    }

    /// For a caller that has the work's own failure to report.
    pub(crate) async fn give_back_or_log(self) {
        if let Err(error) = self.give_back().await {
            tracing::warn!(cause = %error, "a mark stays until it expires");
        }
    }
}
