//! What a client knows of one primary: whether it is fit for locks, and whether it has replicas.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use fred::types::Resp3Frame;
use parking_lot::Mutex;

use super::connection::Connection;
use super::frames::Info;
use crate::config::{Address, RedisTarget};
use crate::failure::{Failure, FailureKind};

/// How often a primary that is in use is asked for its replicas.
const CENSUS_PERIOD: Duration = Duration::from_secs(5);
/// How long a replica is still required after it has gone. It may have been promoted, which the
/// sentinels need a moment to announce.
const MOURNING: Duration = Duration::from_secs(3);

pub(super) struct Primary {
    pub address: Address,
    /// From the settings.
    required: Option<u32>,
    has_replica: AtomicBool,
    census: Mutex<Census>,
    warned: AtomicBool,
}

#[derive(Default)]
struct Census {
    /// `None` is at once.
    due: Option<Instant>,
    gone_since: Option<Instant>,
}

impl Primary {
    pub fn new(address: Address, target: &RedisTarget) -> Self {
        Self {
            address,
            required: target.settings.acknowledgements,
            has_replica: AtomicBool::new(false),
            census: Mutex::default(),
            warned: AtomicBool::new(false),
        }
    }

    /// How many replicas must acknowledge a grant.
    pub fn acknowledgements(&self) -> u32 {
        let present = || self.has_replica.load(Ordering::Relaxed).into();
        self.required.unwrap_or_else(present)
    }

    /// A restart ends every connection, so one look for each new connection is enough.
    pub async fn examine(
        &self,
        connection: &Connection,
        target: &RedisTarget,
    ) -> Result<(), Failure> {
        let info = connection.info(None).await?;
        // A replica would answer that a hold is gone which it has yet to hear of. In a cluster it redirects.
        if info.get("role") == Some("slave") && !target.is_cluster() {
            return Err(Failure::transient(format!(
                "{} is a READONLY replica",
                self.address
            )));
        }
        if let Some(quarantine) = target.settings.quarantine {
            check_uptime(&info, quarantine)?;
        }
        if let Some(policy) = info.get("maxmemory_policy")
            && policy != "noeviction"
            && info.get("maxmemory") != Some("0")
            && !self.warned.swap(true, Ordering::Relaxed)
        {
            tracing::warn!(server = %self.address, policy, "the server may evict locks");
        }
        self.census.lock().due = Some(Instant::now() + CENSUS_PERIOD);
        self.count_replicas(connection, &info).await
    }

    /// True for one caller, who must then [recount](Self::recount).
    pub fn is_census_due(&self, now: Instant) -> bool {
        let mut census = self.census.lock();
        let due = self.required.is_none() && census.due.is_none_or(|due| due <= now);
        if due {
            census.due = Some(now + CENSUS_PERIOD);
        }
        due
    }

    pub async fn recount(&self, connection: &Connection) -> Result<(), Failure> {
        let info = connection.info(Some("replication")).await?;
        self.count_replicas(connection, &info).await
    }

    async fn count_replicas(&self, connection: &Connection, info: &Info) -> Result<(), Failure> {
        if self.required.is_some() {
            return Ok(());
        }
        let is_online = |(name, value): (&str, &str)| {
            name.starts_with("slave") && value.contains("state=online")
        };
        let mut found = info.fields().any(is_online);
        if found {
            let trial = connection.send("WAIT", vec![0.into(), 0.into()]).await?;
            found = !matches!(trial, Resp3Frame::SimpleError { .. });
        }
        let mut census = self.census.lock();
        if found {
            census.gone_since = None;
            self.has_replica.store(true, Ordering::Relaxed);
        } else if census.gone_since.get_or_insert_with(Instant::now).elapsed() >= MOURNING
            && self.has_replica.swap(false, Ordering::Relaxed)
        {
            drop(census);
            tracing::warn!(server = %self.address, "no replica is left to acknowledge grants");
        }
        Ok(())
    }
}

fn check_uptime(info: &Info, quarantine: Duration) -> Result<(), Failure> {
    let seconds = info
        .get("uptime_in_seconds")
        .and_then(|text| text.parse().ok());
    let refused = "a restart quarantine needs the uptime from INFO";
    let seconds: u64 = seconds.ok_or_else(|| Failure::new(FailureKind::Config, refused))?;
    // The server subtracts two times that it has rounded, so it may claim up to a second too much.
    let left = (quarantine + Duration::from_secs(1)).saturating_sub(Duration::from_secs(seconds));
    if left.is_zero() {
        return Ok(());
    }
    Err(Failure::transient(format!(
        "it is in its restart quarantine for up to {left:?} more"
    )))
}
