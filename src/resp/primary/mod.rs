//! What a client knows of one primary: whether it is fit for locks, and which replicas it has.

mod eviction;
mod replicas;
pub(super) mod uptime;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::config::Address;
use crate::failure::{Failure, FailureKind};
use crate::resp::connection::Connection;
use crate::resp::connection::dialer::Dialer;
use crate::resp::frames::Info;
use crate::resp::script::operation::GrantKey;
use crate::runtime::clock;
use eviction::Memory;
use replicas::Replicas;

/// A grant or a renewal rests on no older `INFO` than this.
const INSPECTION_PERIOD: Duration = Duration::from_secs(1);
/// For a server that refuses `INFO`, and may log each refusal.
const PERIOD_AFTER_REFUSAL: Duration = Duration::from_secs(5);
/// For how long grants are not even tried on a server that was found too full. Each try would wake the other waiters.
const PAUSE_WHEN_FULL: Duration = Duration::from_millis(250);

/// Whether a write may have to wait for replicas, or for those who vote on a failover.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum KnownReplicas {
    Possible,
    /// There were none, but it is time to look again. Any write that would wait for them does that.
    NoneEarlier,
    NoneNow,
}

pub(super) struct Primary {
    pub address: Address,
    dialer: Arc<Dialer>,
    watchdog_timeout: Duration,
    facts: Mutex<Facts>,
    /// Whether a write needs more than its own reply to count. It spares a plain server the lock on `facts`.
    needs_checks: AtomicBool,
    warned_of_eviction: AtomicBool,
}

#[derive(Default)]
struct Facts {
    inspected_at: Option<Instant>,
    fresh_until: Option<Instant>,
    replicas: Replicas,
    /// How many replicas the sentinels or the cluster list, or 1 if the primary has a replication backlog.
    replicas_heard_of: u32,
    /// Tried once there is a replica.
    allows_wait: Option<bool>,
    /// How many replicas were required at the last inspection.
    required: u32,
    memory: Option<Arc<Memory>>,
}

impl Primary {
    pub fn new(address: Address, dialer: Arc<Dialer>, watchdog_timeout: Duration) -> Self {
        Self {
            address,
            dialer,
            watchdog_timeout,
            facts: Mutex::default(),
            needs_checks: AtomicBool::new(true),
            warned_of_eviction: AtomicBool::new(false),
        }
    }

    pub fn needs_checks(&self) -> bool {
        self.needs_checks.load(Ordering::Relaxed)
    }

    /// How many replicas must acknowledge a grant.
    pub fn required_replicas(&self) -> u32 {
        let setting = self.dialer.target.settings.acknowledgements;
        setting.unwrap_or_else(|| self.facts.lock().required)
    }

    /// How many replicas must have a write for it to outlive any failover that this client could foresee.
    pub fn possible_successors(&self) -> u32 {
        let target = &self.dialer.target;
        if target.settings.acknowledgements.is_some() || !target.has_failover_votes() {
            return 0;
        }
        let facts = self.facts.lock();
        facts.replicas.known().max(facts.replicas_heard_of)
    }

    pub fn known_replicas(&self, now: Instant) -> KnownReplicas {
        let is_possible = self.needs_checks()
            && (self.required_replicas() > 0
                || self.possible_successors() > 0
                || self.facts.lock().inspected_at.is_none());
        if is_possible {
            KnownReplicas::Possible
        } else if self.is_inspection_due(now) {
            KnownReplicas::NoneEarlier
        } else {
            KnownReplicas::NoneNow
        }
    }

    /// Notes that those who decide on a failover still reach it.
    pub fn is_in_good_standing(&self) {
        (self.facts.lock().replicas).primary_is_in_good_standing(clock::now());
    }

    pub fn check_eviction(&self, key: GrantKey) -> Result<(), Failure> {
        let facts = self.facts.lock();
        let check = |memory: &Arc<Memory>| memory.check(key, self.watchdog_timeout);
        facts.memory.as_ref().map_or(Ok(()), check)
    }

    /// For a grant that has not been sent yet.
    pub fn check_recent_eviction(&self, key: GrantKey) -> Result<(), Failure> {
        let inspected_at = self.facts.lock().inspected_at;
        match inspected_at {
            Some(time) if clock::now() < time + PAUSE_WHEN_FULL => self.check_eviction(key),
            _ => Ok(()),
        }
    }

    /// Checks the server of a new connection. A restart ends every connection, so this notices each one.
    pub async fn examine(&self, connection: &Connection) -> Result<(), Failure> {
        let (asked, info) = (clock::now(), connection.info(None).await?);
        self.dialer.uptime.note(&info);
        check_role(connection, &info)?;
        if let Some(quarantine) = self.dialer.target.settings.quarantine {
            check_uptime(&info, quarantine)?;
        }
        self.try_wait_again();
        self.learn(connection, &info, asked).await
    }

    pub fn is_inspection_due(&self, now: Instant) -> bool {
        self.facts.lock().fresh_until.is_none_or(|end| end <= now)
    }

    pub async fn inspect(&self, connection: &Connection) -> Result<(), Failure> {
        let (asked, info) = (clock::now(), connection.info(None).await?);
        if info.0.is_empty() && self.facts.lock().replicas.required(asked) > 0 {
            // An unknown error is no word that the replicas have gone. A new connection asks afresh.
            let failure = Failure::transient("it has stopped answering INFO");
            connection.close(failure.clone());
            return Err(failure);
        }
        check_role(connection, &info).inspect_err(|demoted| connection.close(demoted.clone()))?;
        self.learn(connection, &info, asked).await
    }

    /// Makes the next inspection find out anew whether `WAIT` is allowed.
    pub fn try_wait_again(&self) {
        self.facts.lock().allows_wait = None;
    }

    async fn learn(
        &self,
        connection: &Connection,
        info: &Info,
        asked: Instant,
    ) -> Result<(), Failure> {
        let memory = self.read_memory(connection, info).await?;
        let period = match &memory {
            Some(memory) => INSPECTION_PERIOD.min(memory.stays_safe_for(self.watchdog_timeout)),
            None if info.0.is_empty() => PERIOD_AFTER_REFUSAL,
            None => INSPECTION_PERIOD,
        };
        let required = self.count_replicas(connection, info).await?;
        // A primary keeps its backlog for an hour after its last replica has gone, and after its own promotion.
        let has_backlog = info.get("repl_backlog_active") == Some("1");
        let announced = (self.dialer.topology_checks.peers()).replicas_of(&self.address);
        let is_full = memory.as_ref().is_some_and(Memory::is_full);

        let mut facts = self.facts.lock();
        let required_before = std::mem::replace(&mut facts.required, required);
        facts.replicas_heard_of = announced.max(has_backlog.into());
        facts.memory = memory.map(Arc::new);
        let has_replicas = facts.replicas.known().max(facts.replicas_heard_of) > 0;
        let must_wait = self.dialer.target.settings.acknowledgements > Some(0);
        (self.needs_checks).store(is_full || has_replicas || must_wait, Ordering::Relaxed);
        (facts.inspected_at, facts.fresh_until) = (Some(asked), Some(asked + period));
        drop(facts);
        if required == 0 && required_before > 0 {
            tracing::warn!(server = %self.address, "no replica is left to acknowledge grants");
        }
        Ok(())
    }

    async fn read_memory(
        &self,
        connection: &Connection,
        info: &Info,
    ) -> Result<Option<Memory>, Failure> {
        let (earlier, target) = (self.facts.lock().memory.clone(), &self.dialer.target);
        let Some(mut memory) = Memory::of(info, earlier.as_deref()) else {
            return Ok(None);
        };
        if !self.warned_of_eviction.swap(true, Ordering::Relaxed) {
            let (server, policy) = (&self.address, &*memory.policy);
            tracing::warn!(%server, policy, "the server may evict locks");
        }
        if target.settings.allows_eviction {
            return Ok(None);
        }
        memory.sample(connection, info, target.database).await?;
        Ok(Some(memory))
    }

    /// Returns how many are required.
    async fn count_replicas(&self, connection: &Connection, info: &Info) -> Result<u32, Failure> {
        if self.dialer.target.settings.acknowledgements.is_some() {
            return Ok(0);
        }
        let (required, allows_wait) = {
            let (now, mut facts) = (clock::now(), self.facts.lock());
            facts.replicas.update(info, now);
            (facts.replicas.required(now), facts.allows_wait)
        };
        let allows_wait = match allows_wait {
            Some(known) => known,
            None if required == 0 => return Ok(0),
            None => {
                let trial = connection.query_if_allowed("WAIT", vec![0.into(), 0.into()]);
                let is_allowed = trial.await?.is_some();
                *self.facts.lock().allows_wait.insert(is_allowed)
            }
        };
        Ok(if allows_wait { required } else { 0 })
    }
}

/// Refuses a replica, except in a cluster, where it redirects commands to its primary.
fn check_role(connection: &Connection, info: &Info) -> Result<(), Failure> {
    match info.get("cluster_enabled") {
        Some("1") => Ok(()),
        _ => connection.check_role(info),
    }
}

fn check_uptime(info: &Info, quarantine: Duration) -> Result<(), Failure> {
    let seconds = info.number("uptime_in_seconds");
    let refused = "a restart quarantine needs the uptime from INFO";
    let seconds = seconds.ok_or_else(|| Failure::new(FailureKind::Config, refused))?;
    // The server subtracts two times that it has rounded, so it may claim up to a second too much.
    let left = (quarantine + Duration::from_secs(1)).saturating_sub(Duration::from_secs(seconds));
    if left.is_zero() {
        return Ok(());
    }
    Err(Failure::transient(format!(
        "it is in its restart quarantine for up to {left:?} more"
    )))
}
