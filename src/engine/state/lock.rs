//! What a client knows about one lock: its hold, its waiters, and the holds that it has lost.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::acquirers::Acquirers;
use super::hold::{Attachments, HoldState, Level, Receipt, Stage, Standing};
use super::lock_action::{Entrance, LockAction, LockStep, Release, ReleaseMode, Releaser};
use super::lost_holds::LostHolds;
use super::queue::{WaitQueue, refuse};
use super::waiter::{Granted, PendingTake, QueueSkipping, Refusal, Waiter};
use crate::backend::{Abilities, Attempt, HoldId, Queue, Released};
use crate::error::LossReason;
use crate::failure::Failure;
use crate::owner::Owner;

/// After about this time, a hold that nobody waits for gives up the memory of its queue.
const SETTLING: Duration = Duration::from_millis(500);

pub(crate) struct LockState<T: Attachments> {
    pub hold: Option<HoldState<T>>,
    callers: Option<Box<Callers<T::Waiter>>>,
}

/// What concerns those who do not hold the lock. It is made when it is needed.
struct Callers<R> {
    queue: WaitQueue<R>,
    lost_holds: LostHolds,
    acquirers: Acquirers,
}

impl<T: Attachments> Default for LockState<T> {
    fn default() -> Self {
        let (hold, callers) = (None, None);
        Self { hold, callers }
    }
}

impl<T: Attachments> LockState<T> {
    fn callers(&mut self) -> &mut Callers<T::Waiter> {
        self.callers.get_or_insert_with(|| {
            Box::new(Callers {
                queue: WaitQueue::default(),
                lost_holds: LostHolds::default(),
                acquirers: Acquirers::default(),
            })
        })
    }

    pub fn queue(&mut self) -> &mut WaitQueue<T::Waiter> {
        &mut self.callers().queue
    }

    pub fn lost_holds(&mut self) -> &mut LostHolds {
        &mut self.callers().lost_holds
    }

    pub fn acquirers(&mut self) -> &mut Acquirers {
        &mut self.callers().acquirers
    }

    pub fn is_watching(&self) -> bool {
        (self.callers.as_ref()).is_some_and(|callers| callers.queue.watching)
    }

    /// Runs before every event, so that a reply that comes late never revives a hold.
    pub fn catch_up(&mut self, step: &mut LockStep<'_, T>) {
        if let Some(hold) = self.hold.as_ref().filter(|it| it.valid_until <= step.now) {
            let reason = hold.renewal.reason_for_expiry(hold.is_renewed());
            self.lose(step, hold.id(), reason);
        }
    }

    /// Runs after every event. Returns when to run again if no other comes.
    pub fn decide(&mut self, step: &mut LockStep<'_, T>) -> Option<Instant> {
        let (now, closing) = (step.now, step.closing);
        // A caller that is not polled must keep nobody out.
        let is_stale =
            |it: &Level| matches!(it.stage, Stage::Offered(end) if end <= now || closing);
        self.release_where(step, Releaser::NOBODY, is_stale);
        let (held, mut next) = (self.hold.is_some(), None);
        if let Some(Callers {
            queue,
            lost_holds,
            acquirers,
        }) = self.callers.as_deref_mut()
        {
            (step.actions).extend(lost_holds.prune().map(LockAction::LostHoldChanged));
            if queue.serve(step, held) {
                self.hold.iter_mut().for_each(|hold| hold.doubt(now));
            }
            next = queue.next_event(step.rules, held);
            if let Some(hold) = self
                .hold
                .as_ref()
                .filter(|_| queue.is_idle() && lost_holds.is_empty())
            {
                next = Some(
                    step.rules
                        .round_down(hold.renewal.since + SETTLING, SETTLING / 4),
                );
                if next.take_if(|time| *time <= now).is_some() && acquirers.is_empty() {
                    self.callers = None;
                }
            }
        }
        next.into_iter()
            .chain(self.hold.as_ref().map(HoldState::next_event))
            .min()
    }

    /// The hold, if it is still this one.
    pub fn hold(&mut self, receipt: &Receipt<T>) -> Option<&mut HoldState<T>> {
        self.hold.as_mut().filter(|hold| hold.has(receipt))
    }

    /// Begins an acquisition. With no `skipping` it only re-enters.
    pub fn enter(
        &mut self,
        step: &mut LockStep<'_, T>,
        waiter: Waiter<T::Waiter>,
        skipping: Option<QueueSkipping>,
    ) -> Entrance<T> {
        let request = &waiter.request;
        if step.closing {
            return Entrance::Closed;
        }
        if let Err(reason) = self.lost_holds().check(&request.caller) {
            return Entrance::Lost(reason);
        }
        let held = self.hold.is_some();
        match (self.hold.as_mut()).map(|hold| (hold.standing(&request.caller), hold)) {
            None | Some((Standing::Stranger, _)) => skipping.map_or(Entrance::Gone, |skipping| {
                Entrance::Placed(self.queue().enter(step, waiter, skipping, held))
            }),
            _ if !request.reentrant => Entrance::NotReentrant,
            Some((Standing::Lent, _)) => Entrance::Lent,
            Some((Standing::MayEnter, hold)) => {
                let serial = hold.push(request, Stage::Asked);
                step.push(LockAction::Reenter(waiter, hold.receipt.clone(), serial));
                Entrance::Reentering(hold.receipt.clone(), serial)
            }
        }
    }

    pub fn conclude(
        &mut self,
        step: &mut LockStep<'_, T>,
        take: PendingTake<T::Waiter>,
        outcome: Result<Attempt, Failure>,
    ) {
        match self.queue().conclude(step, take, outcome) {
            Some(granted) if step.rules.kind.is_shared() => {
                step.push(LockAction::AdmitApart(Box::new(granted)))
            }
            Some(granted) => self.admit(step, granted),
            None => {}
        }
    }

    /// Makes a grant the hold, and offers its first level.
    pub fn admit(&mut self, step: &mut LockStep<'_, T>, granted: Granted<T::Waiter>) {
        let Granted {
            claim,
            grant,
            waiter,
        } = granted;
        let displaced = self.hold.as_ref().map(|old| (old.id(), old.longest_ttl));
        if displaced.is_some() && step.rules.kind.is_shared() {
            // A cancelled call of the same owner has got here first.
            refuse(step, waiter, Refusal::StartOver);
            return self.queue().undo(step, claim.id, claim.ttl);
        }
        // The backend found the lock free, so it was forced open. Which of the two grants is the later one cannot be
        // told, so the old one is cleared away and the new one is checked.
        if let Some((id, ttl)) = displaced {
            self.lose(step, id, LossReason::Removed);
            self.queue().undo(step, id, ttl);
        }
        let Some(waiter) = self.queue().recipient_of(step, &claim, waiter) else {
            return;
        };
        let mut hold = HoldState::new(step.rules, &claim, &grant, waiter.request.lease.is_none());
        // A check of all holds misses one whose grant was still on its way.
        if displaced.is_some() || step.rechecked_at >= Some(grant.sent) {
            hold.doubt(step.now);
        }
        let (receipt, serial) = self.begin_hold(step, hold, &waiter);
        step.push(LockAction::Offer(waiter, receipt, serial));
    }

    /// Its first level is only offered.
    fn begin_hold(
        &mut self,
        step: &LockStep<'_, T>,
        hold: HoldState<T>,
        waiter: &Waiter<T::Waiter>,
    ) -> (Arc<Receipt<T>>, u64) {
        let hold = self.hold.insert(hold);
        let serial = hold.push(&waiter.request, Stage::Offered(step.offer_end()));
        (hold.receipt.clone(), serial)
    }

    /// Has the backend confirm the hold out of turn.
    pub fn confirm_hold(&mut self, now: Instant) {
        if let Some(hold) = &mut self.hold {
            hold.doubt(now);
        }
    }

    pub fn renew_if_due(&mut self, step: &mut LockStep<'_, T>) {
        let Some(hold) = &mut self.hold else { return };
        if let Some(write) = hold.renewal.begin(step.now, hold.is_renewed()) {
            let needs_unlock = hold.held_levels().any(|level| level.plain && level.renewed);
            let age = needs_unlock.then(|| hold.renewal.suspicious_age(step.now));
            step.push(LockAction::Renew(
                hold.receipt.clone(),
                write,
                age.flatten(),
            ));
        }
    }

    /// Gives up the levels that match, and tells the backend. Returns the releaser if there were none.
    pub fn release_where(
        &mut self,
        step: &mut LockStep<'_, T>,
        releaser: Releaser<T>,
        matches: impl Fn(&Level) -> bool,
    ) -> Option<Releaser<T>> {
        if !self.hold.as_mut().is_some_and(|hold| hold.remove(matches)) {
            return Some(releaser);
        }
        step.changed = true;
        let Some(hold) = self.hold.take_if(|hold| hold.levels.is_empty()) else {
            let receipt = self.hold.as_ref()?.receipt.clone();
            step.push(LockAction::Recount(receipt, releaser, step.outage_end()));
            return None;
        };
        let Abilities {
            hands_over, queue, ..
        } = step.rules.abilities;
        let is_local = queue == Queue::Local;
        // A queue on the server decides by itself whose turn it is.
        let hands_over = hands_over
            && !matches!(releaser.mode, ReleaseMode::CoolDown(_))
            && (!is_local || self.queue().turns.may_hand_over(step.now))
            && !step.closing;
        let successor = self.queue().successor().filter(|_| hands_over);
        let next = (successor.filter(|_| is_local))
            .and_then(|it| hold.passed_to(step.rules, step.now, &it.1.request));
        let successor = successor.map(|it| it.0);
        if let Some((next, waiter_id)) = next.zip(successor) {
            let waiter = self.queue().leave(step, waiter_id)?;
            self.queue().turns.granted(step.now);
            let (receipt, serial) = self.begin_hold(step, next, &waiter);
            step.push(LockAction::HandOver(releaser, waiter, receipt, serial));
            return None;
        }
        let successor = successor.and_then(|waiter_id| self.queue().begin_take(step, waiter_id));
        let release = Release {
            id: hold.id(),
            ttl: hold.longest_ttl,
            permits: hold.permits,
            releaser,
            holder: Some((hold.receipt, hold.valid_until)),
        };
        self.queue().release_begun();
        if step.rules.abilities.keeps_order && release.releaser.caller.is_none() {
            self.queue().allow_following();
        }
        step.push(LockAction::Release(release, successor.map(Box::new)));
        None
    }

    /// Gives up the level of a guard, a block or a cancelled call.
    pub fn release_level(
        &mut self,
        step: &mut LockStep<'_, T>,
        (receipt, serial): (&Receipt<T>, u64),
        releaser: Releaser<T>,
    ) {
        let is_current = self.hold(receipt).is_some();
        let unused = self.release_where(step, releaser, |it| is_current && it.serial == serial);
        if let Some((releaser, &reason)) = unused.zip(receipt.loss.get()) {
            // Only the first level is sure to have no lender that is still at work.
            if serial == 1 {
                self.clear_remains(step, receipt.id, reason);
            }
            step.push(LockAction::Report(releaser, Err(reason)));
        }
    }

    /// Gives up the owner's latest plain level. It fails with the reason if that was lost, or with none if there is no such level.
    pub fn unlock(
        &mut self,
        step: &mut LockStep<'_, T>,
        owner: Owner,
        releaser: Releaser<T>,
    ) -> Result<(), Option<LossReason>> {
        let latest = self.hold.as_ref().and_then(|hold| hold.latest_plain(owner));
        if self
            .release_where(step, releaser, |it| Some(it.serial) == latest)
            .is_none()
        {
            return Ok(());
        }
        let (reason, ended) = self.lost_holds().unlock(owner).ok_or(None)?;
        if let Some(id) = ended {
            self.clear_remains(step, id, reason);
        }
        Err(Some(reason))
    }

    /// The backend has answered a release. `maybe_applied` says that an earlier try may have done the work.
    pub fn released(
        &mut self,
        step: &mut LockStep<'_, T>,
        release: Release<T>,
        released: Option<Released>,
        maybe_applied: bool,
    ) {
        self.queue().try_soon();
        let mut outcome = Ok(());
        match (released, release.holder) {
            (Some(Released { listeners }), _) => self.queue().released(step.now, listeners),
            // Neither this release nor expiry explains its absence.
            (None, Some((receipt, valid_until))) if !maybe_applied && step.now < valid_until => {
                announce_loss(step, receipt, LossReason::Removed, false);
                outcome = Err(LossReason::Removed);
            }
            (None, _) => {}
        }
        step.push(LockAction::Report(release.releaser, outcome));
    }

    /// Ends the hold, if it is still this one.
    pub fn lose(&mut self, step: &mut LockStep<'_, T>, id: HoldId, reason: LossReason) {
        let Some(hold) = self.hold.take_if(|hold| hold.id() == id) else {
            return;
        };
        step.changed = true;
        self.queue().try_soon();
        let has_expired = reason == LossReason::Expired;
        let expected = has_expired && hold.levels.iter().all(|level| level.plain);
        announce_loss(step, hold.receipt.clone(), reason, expected);
        if has_expired && hold.has_had_reader {
            self.clear_remains(step, id, reason);
        }
        let levels = Vec::from_iter(hold.held_levels().filter(|level| level.plain).copied());
        if !levels.is_empty() {
            self.lost_holds().remember(id, reason, levels);
            step.push(LockAction::LostHoldChanged(id));
        }
    }

    /// For a lost hold whose work has ended. The backend keeps a hold a little longer than its holder trusts it, and
    /// much longer if a renewal arrived but its reply did not.
    fn clear_remains(&mut self, step: &mut LockStep<'_, T>, id: HoldId, reason: LossReason) {
        // The removal of one permit leaves the hold's others.
        let may_remain = reason != LossReason::Removed || !step.rules.kind.is_lock();
        if may_remain && !step.closing {
            self.queue()
                .undo(step, id, step.rules.timing.watchdog_timeout);
        }
    }
}

fn announce_loss<T: Attachments>(
    step: &mut LockStep<'_, T>,
    receipt: Arc<Receipt<T>>,
    reason: LossReason,
    expected: bool,
) {
    let _ = receipt.loss.set(reason);
    step.push(LockAction::AnnounceLoss(receipt, reason, expected));
}
