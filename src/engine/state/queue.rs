//! The local waiters for one name. They are served in order, and only the first asks the backend.

use std::collections::VecDeque;
use std::mem;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;

use crate::backend::{HoldId, Queue, Watch};
use crate::engine::acquire::attempt::Recipient;
use crate::engine::acquire::request::Request;
use crate::engine::held::level::LevelHandle;
use crate::engine::slot::{Deferred, Slot, Step, Via};
use crate::engine::state::turns::Turns;
use crate::error::{Error, Result};
use crate::failure::Failure;
use crate::runtime::backoff;

/// How long a subscription and a turn outlast the last waiter, since another usually follows.
const LINGER: Duration = Duration::from_millis(250);
/// After how many acquisitions through one slot more are expected.
const WARM_AFTER: u64 = 16;

/// Carries a grant, `None` for busy, or an error. Dropping it tells the caller to start over.
pub(crate) type WaiterReply = oneshot::Sender<Result<Option<LevelHandle>>>;

#[derive(Clone, Copy, Default, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) struct Ticket(u64);

pub(crate) struct Waiter {
    pub request: Request,
    /// Keeps the request's place in the server's queue. It is dropped before the caller hears anything.
    pub reservation: Option<Watch>,
    pub answer: WaiterReply,
    pub patience: Patience,
    /// Whether the server may have an entry for it, which must be removed if it leaves with no grant.
    pub listed: bool,
}

#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Patience {
    /// Waits without limit, but gives up in an outage that lasts past this time.
    Untimed { outage_until: Instant },
    /// Its caller watches the deadline.
    Timed,
    /// Takes the outcome of the attempt that is under way, whatever it is.
    LastAttempt,
}

#[derive(Default)]
pub(crate) struct WaitQueue {
    waiters: VecDeque<(Ticket, Waiter)>,
    last_ticket: Ticket,
    /// The waiter for which a request is under way.
    serving: Option<Ticket>,
    /// The places of listed waiters that have left.
    abandoned: Vec<(Ticket, HoldId)>,
    /// When to ask again if no wake-up comes. `None` is at once.
    next_try: Option<Instant>,
    /// Whether a wake-up has come since the last request left.
    woken: bool,
    failing_since: Option<Instant>,
    watch: Option<Watch>,
    linger_until: Option<Instant>,
    last_joined: Option<Instant>,
    /// Keeps a hot name's timer entry and queue capacity until then, so that each cycle need not allocate them again.
    warm_until: Option<Instant>,
    pub turns: Turns,
}

impl WaitQueue {
    fn join(&mut self, waiter: Waiter) -> Ticket {
        if self.waiters.is_empty() {
            self.waiters.reserve_exact(1);
            self.try_soon();
        }
        self.last_ticket.0 += 1;
        self.waiters.push_back((self.last_ticket, waiter));
        self.last_ticket
    }

    pub fn leave(&mut self, ticket: Ticket) -> Option<Waiter> {
        let index = self
            .waiters
            .binary_search_by_key(&ticket, |entry| entry.0)
            .ok()?;
        let (_, waiter) = self.waiters.remove(index)?;
        let wants_fewer = |next: &(Ticket, Waiter)| next.1.request.permits < waiter.request.permits;
        self.woken |= index == 0 && self.waiters.front().is_some_and(wants_fewer);
        if let Some(place) = waiter.request.place.filter(|_| waiter.listed) {
            self.abandoned.push((ticket, place));
        }
        Some(waiter)
    }

    /// A grant has taken the entry away.
    pub fn unlist(&mut self, ticket: Ticket) {
        self.abandoned.retain(|entry| entry.0 != ticket);
    }

    pub fn is_empty(&self) -> bool {
        self.waiters.is_empty()
    }

    pub fn remove_all(&mut self, matches: impl Fn(&Waiter) -> bool) -> Vec<Waiter> {
        let matching = self.waiters.iter().filter(|entry| matches(&entry.1));
        let tickets: Vec<Ticket> = matching.map(|entry| entry.0).collect();
        tickets
            .into_iter()
            .filter_map(|ticket| self.leave(ticket))
            .collect()
    }

    /// The waiter's time is up. It leaves, unless a request for it is under way.
    pub fn time_out(&mut self, ticket: Ticket) -> Option<Waiter> {
        match self.waiters.front_mut() {
            Some((first, waiter)) if *first == ticket && self.serving == Some(ticket) => {
                waiter.patience = Patience::LastAttempt;
                None
            }
            _ => self.leave(ticket),
        }
    }

    pub fn is_serving(&self, ticket: Ticket) -> bool {
        self.serving == Some(ticket)
    }

    /// Picks the first waiter for a request, unless one is under way.
    pub fn serve_first(&mut self) -> Option<(Ticket, &Request)> {
        let (ticket, waiter) = self.waiters.front().filter(|_| self.serving.is_none())?;
        (self.serving, self.next_try, self.woken) = (Some(*ticket), None, false);
        Some((*ticket, &waiter.request))
    }

    /// Ends a request. Its waiter leaves if the outcome is `decisive`, or it cannot wait for another.
    pub fn served(&mut self, ticket: Ticket, decisive: bool) -> Option<Waiter> {
        self.serving = None;
        let (_, waiter) = self.waiters.front().filter(|entry| entry.0 == ticket)?;
        (decisive || waiter.patience == Patience::LastAttempt).then(|| self.leave(ticket))?
    }

    /// Removes the first waiter, if it has this ticket and another wants a longer lease, or none.
    pub fn give_way(&mut self, ticket: Ticket) -> Option<Waiter> {
        let (_, first) = self.waiters.front().filter(|entry| entry.0 == ticket)?;
        let short = first.request.lease?;
        let mut leases = self.waiters.iter().map(|entry| entry.1.request.lease);
        let blocks = leases.any(|lease| lease.is_none_or(|lease| lease > short));
        blocks.then(|| self.leave(ticket))?
    }

    pub fn try_soon(&mut self) {
        self.next_try = None;
    }

    pub fn try_at(&mut self, time: Instant) {
        self.next_try = Some(time);
    }

    pub fn wake(&mut self, now: Instant) {
        self.woken = true;
        self.turns.woken(now);
    }

    pub fn backend_answered(&mut self) {
        self.failing_since = None;
    }

    pub fn released(&mut self, now: Instant, listeners: usize) {
        let rivals = listeners.saturating_sub(self.watch.is_some().into());
        self.turns.released(now, rivals, !self.waiters.is_empty());
    }

    fn due_at(&self, now: Instant) -> Instant {
        let next_try = self.next_try.filter(|_| !self.woken);
        next_try
            .into_iter()
            .chain(self.turns.not_before())
            .fold(now, Instant::max)
    }
}

impl Step<'_> {
    pub fn join_queue(&mut self, mut waiter: Waiter) -> Ticket {
        let place = HoldId::next();
        let queue = self.slot.abilities().queue;
        waiter.request.place = Some(place);
        if queue == Queue::Reserved {
            waiter.reservation = self.slot.object().reserve(&self.slot.key, place);
        }
        let is_first = self.state.queue.is_empty();
        let ticket = self.state.queue.join(waiter);
        self.keep_warm();
        // A request from this thread could overtake the entry of an earlier waiter.
        if is_first || queue != Queue::Listed {
            self.ask_for_first(Via::Caller);
        }
        if !self.state.queue.is_serving(ticket) {
            self.attend(ticket, true);
        }
        ticket
    }

    /// Setting and clearing an alarm for each hold is dear, and one that is too early does no harm.
    fn keep_warm(&mut self) {
        let (now, queue) = (self.now, &mut self.state.queue);
        let previous = queue.last_joined.replace(now);
        if queue.warm_until.is_none()
            && queue.last_ticket.0 > WARM_AFTER
            && previous.is_some_and(|previous| now < previous + LINGER / 4)
        {
            // On a grid, so that the timer wakes once for all names.
            queue.warm_until = Some(self.engine.timers.round_down(now + LINGER, LINGER / 2));
        }
    }

    /// For the first or the last waiter, which has to wait.
    pub fn attend(&mut self, ticket: Ticket, is_new: bool) {
        let (slot, waiters) = (self.slot, &mut self.state.queue.waiters);
        let entry = if is_new {
            waiters.back_mut()
        } else {
            waiters.front_mut()
        };
        if slot.abilities().queue == Queue::Listed
            && let Some((_, waiter)) = entry.filter(|entry| entry.0 == ticket)
            && let (None, Some(place)) = (&waiter.reservation, waiter.request.place)
        {
            let listener: Weak<Slot> = Arc::downgrade(slot);
            waiter.reservation = slot.object().attend(&slot.key, place, is_new, listener);
            waiter.listed |= waiter.reservation.is_some();
        }
    }

    /// An entry is removed only after the request that may make it.
    fn remove_abandoned(&mut self) {
        let queue = &mut self.state.queue;
        let (later, now): (Vec<_>, _) = (mem::take(&mut queue.abandoned).into_iter())
            .partition(|entry| queue.serving == Some(entry.0));
        queue.abandoned = later;
        for (_, place) in now {
            self.undo(place, self.engine.timing.watchdog_timeout);
        }
    }

    pub fn answer(&mut self, waiter: Waiter, outcome: Result<Option<LevelHandle>>) {
        match outcome {
            // A scope may be the last to refer to a slot, so it is not dropped under the lock of one.
            Ok(Some(level))
                if waiter.reservation.is_none() && !waiter.request.caller.is_scope() =>
            {
                self.deferred.push(Deferred::Grant(waiter.answer, level));
            }
            outcome => self.defer(move || {
                drop((waiter.reservation, waiter.request));
                drop(waiter.answer.send(outcome));
            }),
        }
    }

    /// Makes the callers of these waiters look at the lock anew.
    pub fn dismiss(&mut self, waiters: impl IntoIterator<Item = Waiter>) {
        waiters
            .into_iter()
            .for_each(|waiter| self.defer(move || drop(waiter)));
    }

    /// Runs after every change.
    pub fn serve_queue(&mut self) {
        if self.engine.is_closing() {
            for waiter in self.state.queue.remove_all(|_| true) {
                self.answer(waiter, Err(Error::closed(self.slot)));
            }
        }
        if !self.state.queue.abandoned.is_empty() {
            self.remove_abandoned();
        }
        let is_over = |until: &mut Instant| *until <= self.now || self.engine.is_closing();
        self.state.queue.warm_until.take_if(is_over);
        if self.state.queue.waiters.is_empty() {
            return self.linger();
        }
        self.state.queue.linger_until = None;
        if self.ask_for_first(Via::Background) || self.is_queue_busy() {
            return;
        }
        let state = &mut *self.state;
        // While this client holds the lock, a wake-up may mean that it was forced open.
        if let Some(hold_state) = &mut state.hold_state
            && mem::take(&mut state.queue.woken)
        {
            hold_state.renewal_state.confirm_at(self.now);
        }
        if state.queue.watch.is_none() {
            let listener: Weak<Slot> = Arc::downgrade(self.slot);
            state.queue.watch = Some(self.slot.object().watch(&self.slot.key, listener));
        }
    }

    /// Starts an attempt for the first waiter, if it is time for one.
    fn ask_for_first(&mut self, via: Via) -> bool {
        if self.next_attempt().is_none_or(|time| time > self.now) {
            return false;
        }
        let queue = &mut self.state.queue;
        if let Some((_, first)) = queue.waiters.front_mut() {
            first.listed = self.slot.abilities().queue == Queue::Listed;
        }
        let Some((ticket, request)) = queue.serve_first() else {
            return false;
        };
        let claim = request.claim(self.slot, self.now);
        self.attempt(via, claim, Recipient::First(ticket));
        true
    }

    /// Whether a request is under way whose end will serve the queue.
    fn is_queue_busy(&self) -> bool {
        self.state.queue.serving.is_some() || self.state.releases.under_way()
    }

    fn next_attempt(&self) -> Option<Instant> {
        let idle = self.state.queue.waiters.is_empty()
            || self.state.hold_state.is_some()
            || self.is_queue_busy();
        (!idle).then(|| self.state.queue.due_at(self.now))
    }

    pub fn next_queue_event(&self) -> Option<Instant> {
        let queue = &self.state.queue;
        let next = self.next_attempt().or(queue.linger_until);
        next.into_iter().chain(queue.warm_until).min()
    }

    fn linger(&mut self) {
        let vacant = self.state.hold_state.is_none() && !self.is_queue_busy();
        let queue = &mut self.state.queue;
        queue.failing_since = None;
        if queue.warm_until.is_none() {
            queue.waiters = VecDeque::new();
        }
        if queue.watch.is_none() && !(vacant && queue.turns.is_active()) {
            queue.linger_until = None;
        } else if *queue.linger_until.get_or_insert(self.now + LINGER) <= self.now
            || self.engine.is_closing()
        {
            (queue.linger_until, queue.watch) = (None, None);
            if vacant {
                queue.turns = Turns::default();
            }
        }
    }

    /// An attempt that began at `asked` has failed in a way that may pass. It stands for all waiters.
    pub fn ride_outage(&mut self, asked: Instant, failure: &Failure) {
        let (now, queue) = (self.now, &mut self.state.queue);
        let since = *queue.failing_since.get_or_insert(asked);
        let limit = since + self.engine.timing.outage_timeout;
        let retry = now + backoff(now - since);
        queue.try_at(if now < limit { retry.min(limit) } else { retry });
        let overdue = |waiter: &Waiter| matches!(waiter.patience, Patience::Untimed { outage_until } if outage_until <= now);
        if limit <= now {
            for waiter in queue.remove_all(overdue) {
                self.answer(waiter, Err(failure.to_error(self.slot)));
            }
        }
    }
}
