//! One stay of this client in a lock, from the grant to the last release, with its re-entries.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use smallvec::SmallVec;
use tokio::time::Instant;

use super::renewal::{HoldWrite, RenewalState};
use super::step::Rules;
use super::waiter::AcquireRequest;
use crate::backend::{Claim, Grant, HoldId, Renewal};
use crate::error::LossReason;
use crate::owner::{Caller, Owner};

/// What a lock's state keeps for the code that drives it, and never looks into.
pub(crate) trait Attachments {
    /// The way to answer a waiter.
    type Waiter;
    /// The way to answer a caller that releases.
    type Releaser;
    type Receipt: Default;
    type Hold: Default;
}

/// The part of a hold that its holders keep, and that outlasts it.
pub(crate) struct Receipt<T: Attachments> {
    /// Holds that follow each other with no request between them share it.
    pub id: HoldId,
    pub token: OnceLock<u64>,
    pub loss: OnceLock<LossReason>,
    pub attached: T::Receipt,
}

pub(crate) struct HoldState<T: Attachments> {
    pub receipt: Arc<Receipt<T>>,
    /// Oldest first, and never empty. The last one's owner is inside; those before it have lent it.
    pub levels: SmallVec<[Level; 1]>,
    pub valid_until: Instant,
    /// The longest TTL ever asked for, which bounds how long the backend may keep the hold.
    pub longest_ttl: Duration,
    pub renewal: RenewalState,
    /// For a write hold, whether its owner has asked for the read lock, whose TTL it may then have got.
    pub has_had_reader: bool,
    /// Whether the backend has just what it granted: no write has been sent, and nothing has put it in doubt.
    pub is_as_granted: bool,
    pub permits: u32,
    pub attached: T::Hold,
    /// Whether its levels exclude nobody, so that nothing is lent.
    shared: bool,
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
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Standing {
    Stranger,
    MayEnter,
    /// It or the code around it holds the lock, but a scope has borrowed it.
    Lent,
}

impl<T: Attachments> HoldState<T> {
    /// The watchdog keeps it if it is `renewed`.
    pub fn new(rules: &Rules, claim: &Claim, grant: &Grant, renewed: bool) -> Self {
        let mut renewal = RenewalState::new(grant.sent);
        renewal.granted(grant, grant.sent + claim.ttl);
        if renewed {
            renewal.renewed(rules, claim.ttl, grant);
        }
        Self {
            receipt: Arc::new(Receipt {
                id: claim.id,
                token: grant.token.map_or_else(OnceLock::new, OnceLock::from),
                loss: OnceLock::new(),
                attached: Default::default(),
            }),
            levels: SmallVec::new(),
            valid_until: grant.valid_until,
            longest_ttl: claim.ttl,
            renewal,
            has_had_reader: false,
            is_as_granted: grant.confirm_at.is_none(),
            permits: claim.permits,
            attached: Default::default(),
            shared: rules.kind.is_shared(),
            levels_made: 0,
        }
    }

    pub fn has(&self, receipt: &Receipt<T>) -> bool {
        std::ptr::eq(&*self.receipt, receipt)
    }

    pub fn id(&self) -> HoldId {
        self.receipt.id
    }

    /// The hold of the next local owner, if that can begin under what the backend has granted to this one.
    ///
    /// No write for this owner must be able to reach the next, and the backend must not keep the hold for longer than
    /// the next has asked for.
    pub fn passed_to(&self, rules: &Rules, now: Instant, request: &AcquireRequest) -> Option<Self> {
        let (ttl, left) = (request.ttl(rules), self.valid_until - now);
        if !self.is_as_granted || request.fenced || ttl != self.longest_ttl || left < ttl / 4 * 3 {
            return None;
        }
        let grant = Grant {
            sent: self.valid_until - self.renewal.latest_term,
            valid_until: self.valid_until,
            confirm_at: None,
            token: None,
        };
        let claim = Claim::new(self.id(), ttl, Duration::ZERO);
        let mut hold = Self::new(rules, &claim, &grant, request.lease.is_none());
        // A regular renewal makes up for the time that has passed.
        let has_end = request.lease.is_some() || ttl < rules.timing.watchdog_timeout;
        hold.renewal
            .begin_late(now, has_end.then_some(now + ttl), left);
        Some(hold)
    }

    /// Has the backend confirm it out of turn.
    pub fn doubt(&mut self, now: Instant) {
        self.is_as_granted = false;
        self.renewal.confirm_at(now);
    }

    /// Returns the level's serial number.
    pub fn push(&mut self, request: &AcquireRequest, stage: Stage) -> u64 {
        self.levels_made += 1;
        self.levels.push(Level {
            serial: self.levels_made,
            owner: request.caller.owner,
            renewed: request.lease.is_none(),
            plain: request.plain,
            stage,
        });
        self.levels_made
    }

    /// False if the level is gone.
    pub fn advance(&mut self, serial: u64, stage: Stage) -> bool {
        let level = self.levels.iter_mut().rfind(|level| level.serial == serial);
        level.map(|level| level.stage = stage).is_some()
    }

    /// Removes the levels that match, and says whether there were any.
    pub fn remove(&mut self, matches: impl Fn(&Level) -> bool) -> bool {
        let before = self.levels.len();
        self.levels.retain(|level| !matches(level));
        self.levels.len() < before
    }

    pub fn held_levels(&self) -> impl DoubleEndedIterator<Item = &Level> {
        (self.levels.iter()).filter(|level| level.stage == Stage::Held)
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
        let is_inherited = |it: &Level| it.stage == Stage::Held && caller.inherits_from(it.owner);
        match self.levels.last() {
            _ if self.shared && self.held_levels().next().is_some() => Standing::MayEnter,
            _ if !self.levels.iter().any(is_inherited) => Standing::Stranger,
            Some(last) if last.owner == caller.owner || is_inherited(last) => Standing::MayEnter,
            _ => Standing::Lent,
        }
    }

    /// The caller's levels and those of the code around it. None while a sibling has borrowed them.
    pub fn hold_count(&self, caller: &Caller) -> usize {
        let is_inherited = |level: &&Level| caller.inherits_from(level.owner);
        let is_inside = self.shared
            || self
                .held_levels()
                .next_back()
                .filter(is_inherited)
                .is_some()
            || self.held_levels().any(|level| level.owner == caller.owner);
        let levels = self.held_levels().filter(|_| is_inside);
        levels.filter(is_inherited).count()
    }

    /// Whether the end of the scope `owner` changes this hold. A lease that is not borrowed just runs out.
    pub fn concerns_scope(&self, owner: Owner) -> bool {
        let borrowed = self.levels.first().is_some_and(|it| it.owner != owner);
        let mut levels = self.held_levels();
        levels.any(|level| level.plain && level.owner == owner && (level.renewed || borrowed))
    }

    /// Gives the leases of a scope that ends back to the owner from which it borrowed the hold, and returns that.
    pub fn return_leases(&mut self, scope: &Caller) -> Option<Owner> {
        let below = self.levels.iter().take_while(|it| it.owner != scope.owner);
        let lenders = below.filter(|it| it.stage == Stage::Held && scope.inherits_from(it.owner));
        let (lender, mut heir) = (lenders.last()?.owner, None);
        for level in &mut self.levels {
            if level.is_unlocked_by(scope.owner) && !level.renewed {
                (level.owner, heir) = (lender, Some(lender));
            }
        }
        heir
    }

    /// The request that carries out `write`.
    pub fn begin_write(&mut self, rules: &Rules, now: Instant, write: HoldWrite) -> Renewal {
        let ttl = self.renewal.ttl_of(write, rules, now);
        self.longest_ttl = self.longest_ttl.max(ttl);
        self.is_as_granted = false;
        Renewal {
            id: self.id(),
            ttl,
            count: write.count.then_some(self.levels.len()),
            fenced: write.fenced && self.receipt.token.get().is_none(),
            validity_left: self.valid_until - now,
            timeout: match write.scheduled {
                true => rules.timing.renewal_timeout(),
                false => rules.timing.response_timeout,
            },
        }
    }

    /// The backend has confirmed a write that asked for a term until `end`.
    pub fn confirmed(&mut self, grant: &Grant, end: Instant) {
        self.valid_until = self.valid_until.max(grant.valid_until);
        if let Some(token) = grant.token {
            let _ = self.receipt.token.set(token);
        }
        self.renewal.granted(grant, end);
    }

    pub fn next_event(&self) -> Instant {
        let offers = self.levels.iter().filter_map(|level| match level.stage {
            Stage::Offered(until) => Some(until),
            _ => None,
        });
        let events = offers.chain(self.renewal.next(self.is_renewed()));
        events.fold(self.valid_until, Instant::min)
    }
}

impl Level {
    pub fn is_unlocked_by(&self, owner: Owner) -> bool {
        self.plain && self.owner == owner && self.stage == Stage::Held
    }
}
