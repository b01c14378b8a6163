//! The local waiters for one name. They are served in order, and only the first, or the first few, ask the backend.

mod attempts;
mod choice;
mod outcomes;
mod overtaking;
mod waiters;

use std::mem;
use std::time::Duration;

use tokio::time::Instant;

use self::attempts::Attempts;
use self::overtaking::Overtaking;
use self::waiters::Waiters;
use super::step::{Rules, Step, Via};
use super::turns::Turns;
use super::waiter::{
    Patience, PendingTake, Placement, QueueAction, QueueSkipping, Recipient, Refusal, Waiter,
    WaiterId,
};
use crate::backend::{HoldId, Queue};
use crate::owner::Owner;

/// How long a subscription and a turn outlast the last waiter, since another usually follows.
const LINGER: Duration = Duration::from_millis(250);
/// After how many acquisitions through one queue more are expected.
const WARM_AFTER: u64 = 16;

/// The actions of a state that has a queue.
pub(crate) trait Actions<R>: From<QueueAction<R>> {}

impl<R, A: From<QueueAction<R>>> Actions<R> for A {}

/// Where a method takes `held`, that says whether this client has the lock, so that nobody need ask for it.
pub(crate) struct WaitQueue<R> {
    waiters: Waiters<R>,
    /// How many have joined so far.
    joined: u64,
    attempts: Attempts,
    /// For a semaphore.
    overtaking: Option<Box<Overtaking>>,
    /// How many releases are in their first try. An attempt would overtake them, and find the lock busy.
    releasing: u32,
    /// Whether an attempt may be sent right behind the only such release, without waiting for its reply.
    may_follow: bool,
    /// Whether one was, since the latest release began.
    has_followed: bool,
    /// The places of listed waiters that have left.
    abandoned: Vec<(WaiterId, HoldId)>,
    /// When to ask again after a refusal, if no wake-up comes.
    next_try: Option<Instant>,
    /// Whether a waiter that polls has joined since the queue was last empty.
    polls: bool,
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
            waiters: Waiters::default(),
            joined: 0,
            attempts: Attempts::default(),
            overtaking: None,
            releasing: 0,
            may_follow: false,
            has_followed: false,
            abandoned: Vec::new(),
            next_try: None,
            polls: false,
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
            self.try_soon();
            self.polls = waiter.request.polls;
        } else if waiter.request.polls && !mem::replace(&mut self.polls, true) {
            // The queue may be in a long sleep.
            self.attempts.wake();
        }
        let place = *waiter.place.insert(HoldId::next());
        // A server's queue has its own order.
        waiter.request.goes_first &= step.rules.abilities.queue == Queue::Local;
        self.joined += 1;
        let waiter_id = self.waiters.add(step.rules.kind, place, waiter);
        let is_soon = (self.last_joined.replace(now)).is_some_and(|last| now < last + LINGER / 4);
        if self.warm_until.is_none() && self.joined > WARM_AFTER && is_soon {
            self.warm_until = Some(step.rules.round_down(now + LINGER, LINGER / 2));
        }
        // A request from this thread could overtake the entry of an earlier waiter.
        if is_first || step.rules.abilities.queue != Queue::Listed {
            self.ask_if_due(step, Via::Caller, held);
        }
        let waits = !self.attempts.is_for(waiter_id);
        Placement::Queued { waiter_id, waits }
    }

    pub fn waiter(&mut self, waiter_id: WaiterId) -> Option<&mut Waiter<R>> {
        self.waiters.get(waiter_id)
    }

    pub fn leave<A>(&mut self, step: &Step<'_, A>, waiter_id: WaiterId) -> Option<Waiter<R>> {
        let waiter = self.waiters.remove(step.rules.kind, waiter_id)?;
        if let Some(place) = waiter.place.filter(|_| waiter.listed) {
            self.abandoned.push((waiter_id, place));
        }
        Some(waiter)
    }

    /// The waiter's time is up. It leaves, unless a request for it is under way.
    pub fn time_out<A>(&mut self, step: &Step<'_, A>, waiter_id: WaiterId) -> Option<Waiter<R>> {
        if !self.attempts.is_for(waiter_id) {
            return self.leave(step, waiter_id);
        }
        self.waiter(waiter_id)?.patience = Patience::LastAttempt;
        None
    }

    /// Removes the waiters for which `verdict` has a refusal.
    fn refuse_where(
        &mut self,
        step: &mut Step<'_, impl Actions<R>>,
        verdict: impl Fn(&Waiter<R>) -> Option<Refusal>,
    ) {
        let verdicts = self.waiters.iter().map(|it| Some((it.0, verdict(it.1)?)));
        for (waiter_id, refusal) in Vec::from_iter(verdicts.flatten()) {
            let waiter = self.leave(step, waiter_id);
            refuse(step, waiter, refusal);
        }
    }

    /// Scopes that queued beside a plain call can now borrow from its owner, which may wait for them.
    pub fn dismiss_heirs(&mut self, step: &mut Step<'_, impl Actions<R>>, owner: Owner) {
        if self.waiters.has_heir_of(owner) {
            self.refuse_where(step, |waiter| {
                (waiter.request.caller.inherits_from(owner)).then_some(Refusal::StartOver)
            });
        }
    }

    pub fn try_soon(&mut self) {
        self.next_try = None;
        self.attempts.forget_refusals();
    }

    pub fn wake(&mut self, now: Instant) {
        self.attempts.wake();
        self.turns.woken(now);
    }

    /// The first waiter, unless an attempt is under way.
    pub fn successor(&self) -> Option<(WaiterId, &Waiter<R>)> {
        self.waiters.first().filter(|_| self.attempts.is_empty())
    }

    pub fn begin_take<A>(
        &mut self,
        step: &Step<'_, A>,
        waiter_id: WaiterId,
    ) -> Option<PendingTake<R>> {
        let waiter = self.waiters.get(waiter_id)?;
        waiter.listed |= step.rules.abilities.queue == Queue::Listed;
        let claim = waiter.claim(step);
        (self.attempts).begin(claim.id, waiter_id, step.rules.asks_in_batches());
        Some(PendingTake {
            claim,
            asked: step.now,
            recipient: Recipient::Queued(waiter_id),
        })
    }

    pub fn undo(&mut self, step: &mut Step<'_, impl Actions<R>>, id: HoldId, ttl: Duration) {
        self.release_begun();
        step.push(QueueAction::Undo(id, ttl));
    }

    pub fn release_begun(&mut self) {
        self.releasing += 1;
        (self.may_follow, self.has_followed) = (false, false);
    }

    /// The release that has just begun goes through the background, in order with what follows it there. So the
    /// caller that has dropped a guard and asks again makes up for the way to that thread.
    pub fn allow_following(&mut self) {
        self.may_follow = self.releasing == 1;
    }

    /// The first try of a release or an undo has ended, well or not.
    pub fn release_tried(&mut self) {
        (self.releasing, self.may_follow) = (self.releasing - 1, false);
    }

    /// This client has freed the lock, and so many clients heard of it.
    pub fn released(&mut self, now: Instant, listeners: usize) {
        // An attempt that has followed the release continues the run. The next release ends it.
        if self.has_followed {
            return;
        }
        let rivals = listeners.saturating_sub(self.watching.into());
        self.turns.released(now, rivals, !self.waiters.is_empty());
    }

    /// Runs after every event. True if a wake-up came although the lock is `held`, so that it may have been forced open.
    pub fn serve(&mut self, step: &mut Step<'_, impl Actions<R>>, held: bool) -> bool {
        if step.closing {
            self.refuse_where(step, |_| Some(Refusal::Closed));
        }
        for (waiter_id, place) in mem::take(&mut self.abandoned) {
            // An entry is removed only after the request that may make it.
            if self.attempts.is_for(waiter_id) {
                self.abandoned.push((waiter_id, place));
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
        held && !self.is_busy() && self.attempts.take_wake_ups()
    }

    /// When [`serve`](Self::serve) has something to do with no other event. It must have just run.
    pub fn next_event(&self, rules: &Rules, held: bool) -> Option<Instant> {
        let next_attempt = || match self.next_below(rules, self.attempts.hopeless_from()) {
            Some(_) => self.turns.not_before(),
            None => self.next_try.into_iter().chain(self.pause_end()).min(),
        };
        let is_idle = !(self.waiters.is_empty() || held || self.is_busy());
        let next = is_idle.then(next_attempt).flatten().or(self.linger_until);
        next.into_iter().chain(self.warm_until).min()
    }

    fn ask_if_due(&mut self, step: &mut Step<'_, impl Actions<R>>, via: Via, held: bool) {
        let follows = self.may_follow && self.turns.may_hand_over(step.now);
        if held || self.releasing > 0 && !follows {
            return;
        }
        let via = if follows { Via::Background } else { via };
        if self.next_try.is_some_and(|time| time <= step.now) {
            self.try_soon();
        }
        if let Some(overtaking) = &mut self.overtaking {
            overtaking.catch_up(step.now);
        }
        while self.turns.not_before() <= Some(step.now)
            && self.attempts.has_room(step.rules.asks_in_batches())
            && let Some(waiter_id) = self.next_below(step.rules, self.attempts.hopeless_from())
            && let Some(take) = self.begin_take(step, waiter_id)
        {
            self.has_followed |= follows;
            step.push(QueueAction::Take(via, take));
        }
    }

    /// Whether nothing would be lost with it but the history of turns.
    pub fn is_idle(&self) -> bool {
        self.waiters.is_empty() && !self.is_busy() && !self.watching && self.warm_until.is_none()
    }

    /// Whether a request is under way whose end will serve the queue.
    fn is_busy(&self) -> bool {
        !self.attempts.is_empty() || self.releasing > 0
    }

    fn linger<A>(&mut self, step: &Step<'_, A>, held: bool) {
        let vacant = !held && !self.is_busy();
        self.failing_since = None;
        self.attempts.take_wake_ups();
        if self.warm_until.is_none() {
            self.waiters = Waiters::default();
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
