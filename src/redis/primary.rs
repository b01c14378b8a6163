//! What a client knows of one primary: whether it is fit for locks, and whether it has replicas.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use fred::types::Resp3Frame;
use parking_lot::Mutex;

use super::connection::Connection;
use super::dialer::Dialer;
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

impl Census {
    /// Notes that there is no replica, and says whether that has been seen for long enough.
    fn has_mourned(&mut self, now: Instant) -> bool {
        // While nobody could look, the replica may have come back and gone again.
        self.gone_since
            .take_if(|since| now > *since + MOURNING + CENSUS_PERIOD);
        let end = *self.gone_since.get_or_insert(now) + MOURNING;
        if now < end {
            self.due = Some(end);
        }
        now >= end
    }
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
        Dialer { target, uptime, .. }: &Dialer,
    ) -> Result<(), Failure> {
        let info = connection.info(None).await?;
        uptime.note(&info);
        // A replica in a cluster redirects.
        if info.get("cluster_enabled") != Some("1") {
            connection.check_role(&info)?;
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

    /// Whether a replica is missed and still required.
    pub fn is_mourning(&self) -> bool {
        self.has_replica.load(Ordering::Relaxed) && self.census.lock().gone_since.is_some()
    }

    pub async fn recount(&self, connection: &Connection) -> Result<(), Failure> {
        let info = connection.info(Some("replication")).await?;
        let role = connection.check_role(&info);
        role.inspect_err(|demoted| connection.close(demoted.clone()))?;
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
        } else if self.has_replica.load(Ordering::Relaxed) && census.has_mourned(Instant::now()) {
            self.has_replica.store(false, Ordering::Relaxed);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replica_that_was_missed_long_ago_is_mourned_anew() {
        let (mut census, start) = (Census::default(), Instant::now());
        assert!(!census.has_mourned(start));
        let later = start + Duration::from_secs(3600);
        assert!(!census.has_mourned(later));
        assert_eq!(census.due, Some(later + MOURNING));
        assert!(census.has_mourned(later + MOURNING));
    }
}
