//! The local waiters for one name. They are served in order, and only the first asks the backend.

use std::collections::VecDeque;
use std::mem;
use std::time::Duration;

use tokio::time::Instant;

use super::step::{Step, Via};
use super::turns::Turns;
use super::waiter::{
    Granted, Patience, PendingTake, Placement, QueueAction, QueueSkipping, Recipient, Refusal,
    Ticket, Waiter,
};
use crate::backend::{Attempt, Claim, HoldId, Queue};
use crate::failure::Failure;
use crate::runtime::backoff;

/// How long a subscription and a turn outlast the last waiter, since another usually follows.
const LINGER: Duration = Duration::from_millis(250);
/// After how many acquisitions through one queue more are expected.
const WARM_AFTER: u64 = 16;

/// The actions of a state that has a queue.
pub(crate) trait Actions<R>: From<QueueAction<R>> {}

impl<R, A: From<QueueAction<R>>> Actions<R> for A {}

/// Where a method takes `held`, that says whether this client has the lock, so that nobody need ask for it.
pub(crate) struct WaitQueue<R> {
    waiters: VecDeque<(Ticket, Waiter<R>)>,
    last_ticket: Ticket,
    /// The waiter for which a request is under way.
    serving: Option<Ticket>,
    /// How many releases are in their first try. An attempt would overtake them, and find the lock busy.
    releasing: u32,
    /// The places of listed waiters that have left.
    abandoned: Vec<(Ticket, HoldId)>,
    /// When to ask again if no wake-up comes. `None` is at once.
    next_try: Option<Instant>,
    /// Whether a wake-up has come since the last request left.
    woken: bool,
    failing_since: Option<Instant>,
    /// Whether the client should be subscribed to releases.
    pub watching: bool,
    linger_until: Option<Instant>,
    last_joined: Option<Instant>,
    /// Keeps a hot name's timer entry and queue capacity until then, so that each cycle need not allocate them again.
    warm_until: Option<Instant>,
    pub turns: Turns,
}

impl<R> Default for WaitQueue<R> {
    fn default() -> Self {
        Self {
            waiters: VecDeque::new(),
            last_ticket: Ticket::default(),
            serving: None,
            releasing: 0,
            abandoned: Vec::new(),
            next_try: None,
            woken: false,
            failing_since: None,
            watching: false,
            linger_until: None,
            last_joined: None,
            warm_until: None,
            turns: Turns::default(),
        }
    }
}

impl<R> WaitQueue<R> {
    pub fn enter(
        &mut self,
        step: &mut Step<'_, impl Actions<R>>,
        waiter: Waiter<R>,
        skipping: QueueSkipping,
        held: bool,
    ) -> Placement {
        let (kind, queue) = (step.rules.kind, step.rules.abilities.queue);
        let overtakes = queue != Queue::Local || !(kind.admits_all() || self.waiters.is_empty());
        let may_skip = kind.is_shared() && (waiter.request.under.is_some() || !overtakes);
        let placement = match skipping {
            QueueSkipping::Always => Placement::Asked,
            QueueSkipping::IfShared if may_skip => Placement::Tried,
            _ => return self.join(step, waiter, held),
        };
        let take = PendingTake {
            claim: waiter.claim(step),
            asked: step.now,
            recipient: Recipient::Unqueued(waiter),
        };
        step.push(QueueAction::Take(Via::Caller, take));
        placement
    }

    fn join(
        &mut self,
        step: &mut Step<'_, impl Actions<R>>,
        mut waiter: Waiter<R>,
        held: bool,
    ) -> Placement {
        let (now, is_first) = (step.now, self.waiters.is_empty());
        if is_first {
            self.waiters.reserve_exact(1);
            self.try_soon();
        }
        waiter.place = Some(HoldId::next());
        self.last_ticket.0 += 1;
        let ticket = self.last_ticket;
        self.waiters.push_back((ticket, waiter));
        let is_soon = (self.last_joined.replace(now)).is_some_and(|last| now < last + LINGER / 4);
        if self.warm_until.is_none() && ticket.0 > WARM_AFTER && is_soon {
            self.warm_until = Some(step.rules.round_down(now + LINGER, LINGER / 2));
        }
        // A request from this thread could overtake the entry of an earlier waiter.
        if is_first || step.rules.abilities.queue != Queue::Listed {
            self.ask_if_due(step, Via::Caller, held);
        }
        let waits = self.serving != Some(ticket);
        Placement::Queued { ticket, waits }
    }

    fn index_of(&self, ticket: Ticket) -> Option<usize> {
        (self.waiters.binary_search_by_key(&ticket, |entry| entry.0)).ok()
    }

    pub fn waiter(&mut self, ticket: Ticket) -> Option<&mut Waiter<R>> {
        self.index_of(ticket).map(|at| &mut self.waiters[at].1)
    }

    pub fn leave(&mut self, ticket: Ticket) -> Option<Waiter<R>> {
        let index = self.index_of(ticket)?;
        let (_, waiter) = self.waiters.remove(index)?;
        let next = self.waiters.front().filter(|_| index == 0);
        self.woken |= next.is_some_and(|next| next.1.request.permits < waiter.request.permits);
        if let Some(place) = waiter.place.filter(|_| waiter.listed) {
            self.abandoned.push((ticket, place));
        }
        Some(waiter)
    }

    /// The waiter's time is up. It leaves, unless a request for it is under way.
    pub fn time_out(&mut self, ticket: Ticket) -> Option<Waiter<R>> {
        if self.serving != Some(ticket) {
            return self.leave(ticket);
        }
        self.waiter(ticket)?.patience = Patience::LastAttempt;
        None
    }

    /// Removes the waiters for which `verdict` has a refusal.
    pub fn refuse_where(
        &mut self,
        step: &mut Step<'_, impl Actions<R>>,
        verdict: impl Fn(&Waiter<R>) -> Option<Refusal>,
    ) {
        let verdicts = self.waiters.iter().map(|it| Some((it.0, verdict(&it.1)?)));
        for (ticket, refusal) in Vec::from_iter(verdicts.flatten()) {
            refuse(step, self.leave(ticket), refusal);
        }
    }

    pub fn try_soon(&mut self) {
        self.next_try = None;
    }

    pub fn wake(&mut self, now: Instant) {
        self.woken = true;
        self.turns.woken(now);
    }

    /// Begins an attempt for the first waiter, unless one is under way.
    pub fn take_for_first<A>(&mut self, step: &Step<'_, A>) -> Option<PendingTake<R>> {
        let (ticket, waiter) = self.waiters.front().filter(|_| self.serving.is_none())?;
        (self.serving, self.next_try, self.woken) = (Some(*ticket), None, false);
        Some(PendingTake {
            claim: waiter.claim(step),
            asked: step.now,
            recipient: Recipient::First(*ticket),
        })
    }

    /// Ends an attempt. Its waiter leaves if the outcome is `decisive`, or it cannot wait for another.
    pub fn end_take(&mut self, recipient: Recipient<R>, decisive: bool) -> Option<Waiter<R>> {
        let ticket = match recipient {
            Recipient::First(ticket) => ticket,
            Recipient::Unqueued(waiter) => return Some(waiter),
        };
        self.serving = None;
        let is_last = self.waiter(ticket)?.patience == Patience::LastAttempt;
        (decisive || is_last).then(|| self.leave(ticket))?
    }

    /// Takes the outcome of an attempt. What follows from a grant is left to the caller.
    pub fn conclude(
        &mut self,
        step: &mut Step<'_, impl Actions<R>>,
        take: PendingTake<R>,
        outcome: Result<Attempt, Failure>,
    ) -> Option<Granted<R>> {
        let (claim, rules) = (take.claim, step.rules);
        // An attempt that went past the queue says little about it, since the queue may have seen a later state.
        let ticket = match take.recipient {
            Recipient::First(ticket) => Some(ticket),
            Recipient::Unqueued(_) => None,
        };
        let failure = match outcome {
            Ok(Attempt::Granted(grant)) if step.now < grant.valid_until => {
                let waiter = self.end_take(take.recipient, true);
                self.failing_since = None;
                // The grant has taken its entry away.
                self.abandoned.retain(|entry| Some(entry.0) != ticket);
                let is_local = rules.abilities.queue == Queue::Local;
                if !rules.kind.is_shared() {
                    self.turns.granted(step.now);
                } else if ticket.is_some() && rules.kind.admits_all() && is_local {
                    // The others all ask at once, without queueing.
                    self.refuse_where(step, |_| Some(Refusal::StartOver));
                }
                return Some(Granted {
                    claim,
                    grant,
                    waiter,
                });
            }
            Ok(Attempt::Busy(left)) => {
                self.failing_since = None;
                refuse(step, self.end_take(take.recipient, false), Refusal::Busy);
                if ticket.is_some() {
                    // A lock that expires sends no message, and one that never expires may still be deleted.
                    let sleep = left.min(rules.timing.longest_sleep()) + Duration::from_millis(1);
                    self.next_try = Some(step.now + sleep);
                    self.turns.refused();
                }
                return None;
            }
            Ok(Attempt::Granted(_)) => {
                let ttl = claim.ttl;
                let spent = format!("the grant took longer to arrive than its lease of {ttl:?}");
                Failure::transient(spent).with_unknown_outcome()
            }
            Err(failure) => failure,
        };
        let waiter = self.end_take(take.recipient, !failure.is_transient());
        if failure.maybe_applied {
            self.undo(step, claim.id, claim.ttl);
        }
        if let Some(ticket) = ticket.filter(|_| failure.is_transient()) {
            self.ride_out_outage(step, take.asked, &failure);
            if step.now - take.asked >= claim.ttl / 2 {
                refuse(step, self.give_way(ticket), Refusal::StartOver);
            }
        }
        refuse(step, waiter, Refusal::Failed(failure));
        None
    }

    /// An attempt that began at `asked` has failed in a way that may pass. It stands for all waiters.
    fn ride_out_outage(
        &mut self,
        step: &mut Step<'_, impl Actions<R>>,
        asked: Instant,
        failure: &Failure,
    ) {
        let (now, since) = (step.now, *self.failing_since.get_or_insert(asked));
        let (limit, retry) = (
            since + step.rules.timing.outage_timeout,
            now + backoff(now - since),
        );
        self.next_try = Some(if now < limit { retry.min(limit) } else { retry });
        if limit <= now {
            self.refuse_where(step, |waiter| {
                let is_overdue = matches!(waiter.patience, Patience::Untimed(end) if end <= now);
                is_overdue.then(|| Refusal::Failed(failure.clone()))
            });
        }
    }

    /// A lease that is too short for the backend's delay would hold up the whole queue. So its waiter leaves if
    /// another wants a longer one.
    fn give_way(&mut self, ticket: Ticket) -> Option<Waiter<R>> {
        let short = self.waiter(ticket)?.request.lease?;
        let mut leases = self.waiters.iter().map(|entry| entry.1.request.lease);
        let blocks = leases.any(|lease| lease.is_none_or(|lease| lease > short));
        blocks.then(|| self.leave(ticket))?
    }

    /// Returns the waiter if it can still use a grant, and otherwise undoes that.
    pub fn recipient_of(
        &mut self,
        step: &mut Step<'_, impl Actions<R>>,
        claim: &Claim,
        waiter: Option<Waiter<R>>,
    ) -> Option<Waiter<R>> {
        if waiter.is_some() && !step.closing {
            return waiter;
        }
        refuse(step, waiter, Refusal::Closed);
        self.undo(step, claim.id, claim.ttl);
        None
    }

    pub fn undo(&mut self, step: &mut Step<'_, impl Actions<R>>, id: HoldId, ttl: Duration) {
        self.release_begun();
        step.push(QueueAction::Undo(id, ttl));
    }

    pub fn release_begun(&mut self) {
        self.releasing += 1;
    }

    /// The first try of a release or an undo has ended, well or not.
    pub fn release_tried(&mut self) {
        self.releasing -= 1;
    }

    /// This client has freed the lock, and so many clients heard of it.
    pub fn released(&mut self, now: Instant, listeners: usize) {
        let rivals = listeners.saturating_sub(self.watching.into());
        self.turns.released(now, rivals, !self.waiters.is_empty());
    }

    /// Runs after every event. True if a wake-up came although the lock is `held`, so that it may have been forced open.
    pub fn serve(&mut self, step: &mut Step<'_, impl Actions<R>>, held: bool) -> bool {
        if step.closing {
            self.refuse_where(step, |_| Some(Refusal::Closed));
        }
        for (ticket, place) in mem::take(&mut self.abandoned) {
            // An entry is removed only after the request that may make it.
            if self.serving == Some(ticket) {
                self.abandoned.push((ticket, place));
            } else {
                self.undo(step, place, step.rules.timing.watchdog_timeout);
            }
        }
        (self.warm_until).take_if(|until| *until <= step.now || step.closing);
        if self.waiters.is_empty() {
            self.linger(step, held);
            return false;
        }
        self.linger_until = None;
        self.ask_if_due(step, Via::Background, held);
        self.watching |= !self.is_busy();
        held && !self.is_busy() && mem::take(&mut self.woken)
    }

    /// When [`serve`](Self::serve) has something to do with no other event.
    pub fn next_event(&self, now: Instant, held: bool) -> Option<Instant> {
        let next = self.next_attempt(now, held).or(self.linger_until);
        next.into_iter().chain(self.warm_until).min()
    }

    fn ask_if_due(&mut self, step: &mut Step<'_, impl Actions<R>>, via: Via, held: bool) {
        if self.next_attempt(step.now, held) == Some(step.now)
            && let Some(take) = self.take_for_first(step)
        {
            self.waiters[0].1.listed = step.rules.abilities.queue == Queue::Listed;
            step.push(QueueAction::Take(via, take));
        }
    }

    fn next_attempt(&self, now: Instant, held: bool) -> Option<Instant> {
        let next_try = self.next_try.filter(|_| !self.woken).into_iter();
        let due = next_try.chain(self.turns.not_before());
        (!(self.waiters.is_empty() || held || self.is_busy())).then(|| due.fold(now, Instant::max))
    }

    /// Whether a request is under way whose end will serve the queue.
    fn is_busy(&self) -> bool {
        self.serving.is_some() || self.releasing > 0
    }

    fn linger<A>(&mut self, step: &Step<'_, A>, held: bool) {
        let vacant = !held && !self.is_busy();
        self.failing_since = None;
        if self.warm_until.is_none() {
            self.waiters = VecDeque::new();
        }
        if !(self.watching || vacant && self.turns.is_active()) {
            self.linger_until = None;
        } else if *self.linger_until.get_or_insert(step.now + LINGER) <= step.now || step.closing {
            (self.linger_until, self.watching) = (None, false);
            if vacant {
                self.turns = Turns::default();
            }
        }
    }
}

pub(crate) fn refuse<R>(
    step: &mut Step<'_, impl Actions<R>>,
    waiter: Option<Waiter<R>>,
    refusal: Refusal,
) {
    if let Some(waiter) = waiter {
        step.push(QueueAction::Refuse(waiter, refusal));
    }
}
