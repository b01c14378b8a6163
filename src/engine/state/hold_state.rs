//! One stay of this client in a lock, from the grant to the last release, with its re-entries.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use smallvec::SmallVec;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::backend::{Grant, HoldId};
use crate::engine::held::renewal::RenewalState;
use crate::engine::meter::Timed;
use crate::engine::scope::Caller;
use crate::error::LossReason;
use crate::owner::Owner;

/// The part of a hold that its holders keep, and that outlasts it.
pub(crate) struct Receipt {
    pub id: HoldId,
    pub token: OnceLock<u64>,
    pub loss: OnceLock<LossReason>,
    pub loss_noticed: Notify,
    /// Held while the re-entry count is written, so that counts arrive in order. Most holds need none.
    pub counting: OnceLock<Box<tokio::sync::Mutex<()>>>,
}

pub(crate) struct HoldState {
    pub receipt: Arc<Receipt>,
    /// Oldest first, and never empty. The last one's owner is inside; those before it have lent it.
    pub levels: SmallVec<[Level; 1]>,
    pub valid_until: Instant,
    /// The longest TTL ever asked for, which bounds how long the backend may keep the hold.
    pub longest_ttl: Duration,
    pub renewal_state: RenewalState,
    /// Whether its levels exclude nobody, so that nothing is lent.
    pub shared: bool,
    /// For a write hold, whether its owner has asked for the read lock, whose TTL it may then have got.
    pub has_had_reader: bool,
    /// Unless the client forgets it at once.
    pub timed: Option<Timed>,
    levels_made: u64,
}

/// One acquisition or re-entry.
#[derive(Clone, Copy)]
pub(crate) struct Level {
    pub serial: u64,
    pub owner: Owner,
    /// Whether the watchdog keeps it, for want of a lease.
    pub renewed: bool,
    /// Whether `unlock()` releases it. The others belong to a guard or a block.
    pub plain: bool,
    pub stage: Stage,
}

#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Stage {
    /// A re-entry that the backend has not confirmed yet.
    Asked,
    /// Granted, and withdrawn if its caller has not been polled by this time.
    Offered(Instant),
    Held,
}

/// How a caller stands to the present holders.
pub(crate) enum Standing {
    Stranger,
    MayEnter,
    /// It or the code around it holds the lock, but a scope has borrowed it.
    Lent,
}

impl HoldState {
    pub fn new(id: HoldId, ttl: Duration, grant: &Grant, renewal_state: RenewalState) -> Self {
        Self {
            receipt: Arc::new(Receipt {
                id,
                token: grant.token.map_or_else(OnceLock::new, OnceLock::from),
                loss: OnceLock::new(),
                loss_noticed: Notify::new(),
                counting: OnceLock::new(),
            }),
            levels: SmallVec::new(),
            valid_until: grant.valid_until,
            longest_ttl: ttl,
            renewal_state,
            shared: false,
            has_had_reader: false,
            timed: None,
            levels_made: 0,
        }
    }

    pub fn id(&self) -> HoldId {
        self.receipt.id
    }

    /// Returns the level's serial number.
    pub fn push(&mut self, owner: Owner, renewed: bool, plain: bool, stage: Stage) -> u64 {
        self.levels_made += 1;
        let serial = self.levels_made;
        self.levels.push(Level {
            serial,
            owner,
            renewed,
            plain,
            stage,
        });
        serial
    }

    pub fn level(&mut self, serial: u64) -> Option<&mut Level> {
        self.levels.iter_mut().rfind(|level| level.serial == serial)
    }

    /// Removes the levels that match, and says whether there were any.
    pub fn remove(&mut self, matches: impl Fn(&Level) -> bool) -> bool {
        let before = self.levels.len();
        self.levels.retain(|level| !matches(level));
        self.levels.len() < before
    }

    pub fn held_levels(&self) -> impl DoubleEndedIterator<Item = &Level> {
        self.levels
            .iter()
            .filter(|level| level.stage == Stage::Held)
    }

    pub fn is_renewed(&self) -> bool {
        self.held_levels().any(|level| level.renewed)
    }

    /// The serial number of the level that `owner`'s next `unlock()` releases.
    pub fn latest_plain(&self, owner: Owner) -> Option<u64> {
        let is_own = |level: &&Level| level.plain && level.owner == owner;
        Some(self.held_levels().rfind(is_own)?.serial)
    }

    pub fn standing(&self, caller: &Caller) -> Standing {
        if self.shared && self.held_levels().next().is_some() {
            return Standing::MayEnter;
        }
        if !self
            .held_levels()
            .any(|level| caller.inherits_from(level.owner))
        {
            return Standing::Stranger;
        }
        match self.levels.last() {
            Some(last) if last.owner == caller.owner => Standing::MayEnter,
            Some(last) if last.stage == Stage::Held && caller.inherits_from(last.owner) => {
                Standing::MayEnter
            }
            _ => Standing::Lent,
        }
    }

    /// The caller's levels and those of the code around it. None while a sibling has borrowed them.
    pub fn hold_count(&self, caller: &Caller) -> usize {
        let inside = self.shared
            || self
                .held_levels()
                .next_back()
                .is_some_and(|last| caller.inherits_from(last.owner));
        if !inside && !self.held_levels().any(|level| level.owner == caller.owner) {
            return 0;
        }
        self.held_levels()
            .filter(|level| caller.inherits_from(level.owner))
            .count()
    }

    pub fn next_event(&self) -> Instant {
        let offers = self.levels.iter().filter_map(|level| match level.stage {
            Stage::Offered(until) => Some(until),
            _ => None,
        });
        offers
            .chain(self.next_renewal())
            .fold(self.valid_until, Instant::min)
    }
}
