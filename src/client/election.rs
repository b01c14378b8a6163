//! Choosing one process to lead.

use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::Client;
use crate::data::RBucket;
use crate::data::codec::StringCodec;
use crate::engine::limits::LONGEST_WAIT;
use crate::error::{Error, LossReason, Result};
use crate::glob;
use crate::lock::{LockGuard, RLock};
use crate::runtime::backoff;

/// With each byte escaped, it must still fit into a znode's name and a lock's.
const LONGEST_ID: usize = 255;

/// An election in which one candidate at a time leads, on any backend. The leader is the holder of the lock of its name, so it
/// has a lock's [guarantees](RLock).
///
/// ```
/// # #[tokio::main] async fn main() -> ferrisson::Result<()> {
/// # let client = ferrisson::Client::connect("memory://").await?;
/// let election = client.get_leader_election("scheduler");
/// let leadership = election.campaign("node-1").await?;
/// assert_eq!(election.leader().await?.as_deref(), Some("node-1"));
///
/// tokio::select! {
///     () = async { /* Lead. */ } => leadership.resign().await?,
///     reason = leadership.lost() => println!("no longer the leader: {reason}"),
/// }
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct LeaderElection {
    client: Client,
    lock: RLock,
}

/// Leads until it resigns, is dropped or is lost.
#[derive(Debug)]
#[must_use = "it resigns when it is dropped"]
pub struct Leadership {
    /// Where the backend stores no data, a second lock has the leader's id in its name.
    id_lock: Option<LockGuard>,
    guard: LockGuard,
}

impl Client {
    /// The election of this name.
    pub fn get_leader_election(&self, name: impl AsRef<str>) -> LeaderElection {
        let lock = if self.engine.backend.data().is_some() {
            self.get_fenced_lock(name)
        } else {
            self.get_lock(name)
        };
        LeaderElection {
            client: self.clone(),
            lock,
        }
    }
}

impl LeaderElection {
    /// Waits until this candidate leads. Others see its `id`, such as a host's name, which has 255 bytes at most.
    ///
    /// It fails and is cancelled as [`RLock::acquire`] is.
    pub async fn campaign(&self, id: &str) -> Result<Leadership> {
        let won = self.try_campaign(id, Duration::MAX).await?;
        won.ok_or_else(|| Error::closed(format_args!("election {:?}", self.lock.name())))
    }

    /// Like [`campaign`](Self::campaign), but `None` if another leads for all of `wait`.
    pub async fn try_campaign(&self, id: &str, wait: Duration) -> Result<Option<Leadership>> {
        if id.len() > LONGEST_ID {
            let problem = format!(
                "a candidate's id has {} bytes, and the limit is {LONGEST_ID}",
                id.len()
            );
            return Err(Error::invalid(
                format_args!("election {:?}", self.lock.name()),
                problem,
            ));
        }
        let engine = &self.client.engine;
        let began = engine.background.now();
        let Some(guard) = self.lock.try_acquire(wait).await? else {
            return Ok(None);
        };
        let won = engine.background.now();
        let limit = match wait > LONGEST_WAIT {
            true => engine.timing.outage_timeout,
            false => wait.saturating_sub(won - began),
        };
        loop {
            let outcome = self.announce(id, &guard).await;
            let spent = engine.background.now() - won;
            match outcome {
                // To announce it twice is harmless.
                Err(error)
                    if (error.may_pass() || matches!(error, Error::OutcomeUnknown { .. }))
                        && spent < limit =>
                {
                    engine
                        .background
                        .pause(backoff(spent).min(limit - spent))
                        .await;
                }
                outcome => return outcome.map(|id_lock| Some(Leadership { id_lock, guard })),
            }
        }
    }

    /// One try to store the leader's id. Gives the lock that does that, where the backend stores no data.
    async fn announce(&self, id: &str, guard: &LockGuard) -> Result<Option<LockGuard>> {
        let record = self.holder_tag().await?.unwrap_or_default() + &escape(id);
        if let Some(token) = guard.token() {
            // With the token, a former leader that was paused cannot overwrite it.
            return self
                .bucket()
                .set_fenced(&record, token)
                .await
                .map(|()| None);
        }
        // Only an earlier try or term of this candidate can have it, and is about to release it.
        let id_lock = self.client.get_lock(self.records_name() + &record);
        id_lock
            .try_acquire(self.client.engine.timing.response_timeout)
            .await
    }

    /// The id of the candidate that leads. `None` if nobody does, or if the winner has yet to say who it is.
    pub async fn leader(&self) -> Result<Option<String>> {
        let Some(tag) = self.holder_tag().await? else {
            return Ok(None);
        };
        Ok(self.records().await?.iter().find_map(|record| {
            let id = percent_decode_str(record.strip_prefix(&tag)?);
            Some(id.decode_utf8_lossy().into_owned())
        }))
    }

    /// How the record of the lock's present holder begins. That of a leader that died or was deposed may outlast its hold.
    async fn holder_tag(&self) -> Result<Option<String>> {
        let status = self.client.lock_status(self.lock.name()).await?;
        Ok(status.holders.first().map(|it| escape(&it.owner) + ":"))
    }

    /// Each is a holder's tag and a candidate's id.
    async fn records(&self) -> Result<Vec<String>> {
        if self.client.engine.backend.data().is_some() {
            return Ok(Vec::from_iter(self.bucket().get().await?));
        }
        let start = self.client.get_lock(self.records_name()).key().to_owned();
        let locks = self.client.list_locks(glob::escape(&start) + "*").await?;
        Ok(Vec::from_iter(locks.iter().filter_map(|it| {
            Some(it.key.strip_prefix(&start)?.to_owned())
        })))
    }

    fn records_name(&self) -> String {
        format!("{}:leader:", self.lock.name())
    }

    fn bucket(&self) -> RBucket<StringCodec> {
        self.client
            .get_bucket(format!("{}:leader", self.lock.name()), StringCodec)
    }
}

fn escape(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

impl Leadership {
    /// Whether it still leads, by the local clock. It does no I/O, and once false it stays false.
    pub fn is_leader(&self) -> bool {
        self.guard.is_held()
    }

    /// Waits until it no longer leads. If its lock is not renewed in time, that is before another can win. It is cancel safe.
    pub async fn lost(&self) -> LossReason {
        self.guard.lost().await
    }

    /// A [fencing token](LockGuard::token) that is higher than any former leader's. Only one Redis and `memory://` give one.
    pub fn token(&self) -> Option<u64> {
        self.guard.token()
    }

    /// Lets another candidate lead. It fails as [`LockGuard::unlock`] does.
    pub async fn resign(self) -> Result<()> {
        if let Some(id_lock) = self.id_lock {
            // It only informs, and its release is retried.
            let _ = id_lock.unlock().await;
        }
        self.guard.unlock().await
    }
}
