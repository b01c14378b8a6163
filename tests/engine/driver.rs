//! Gives a lock's state one event at a time, and puts its decisions in words.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;
use tokio::time::Instant;

use crate::backend::{Abilities, Attempt, Grant, Kind, Released};
use crate::config::Timing;
use crate::engine::state::hold::{Attachments, Receipt, Stage};
use crate::engine::state::lock::LockState;
use crate::engine::state::lock_action::{Entrance, LockAction, LockStep, Release, Releaser};
use crate::engine::state::step::{Rules, Step};
use crate::engine::state::waiter::{
    AcquireRequest, Patience, PendingTake, Placement, QueueAction, QueueSkipping, Recipient,
    Refusal, WaiterId, WaiterState,
};
use crate::failure::Failure;
use crate::owner::{Caller, Owner};

pub(super) const NOTHING: [&str; 0] = [];

pub(super) const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// A waiter is known by the letter of its owner.
pub(super) enum Letters {}

impl Attachments for Letters {
    type Waiter = char;
    type Releaser = ();
    type Receipt = ();
    type Hold = ();
}

pub(super) struct Driver {
    pub state: LockState<Letters>,
    pub rules: Rules,
    pub now: Instant,
    pub closing: bool,
    pub rechecked_at: Option<Instant>,
    /// When the state wants its alarm.
    pub alarm: Option<Instant>,
    /// The requests under way, oldest first.
    pub takes: VecDeque<PendingTake<char>>,
    pub releases: VecDeque<Release<Letters>>,
    /// The level that was offered last.
    pub offer: Option<(Arc<Receipt<Letters>>, u64)>,
    waiter_ids: Vec<(char, WaiterId)>,
}

pub(super) fn owner(letter: char) -> Owner {
    Owner::from_id(letter as i64)
}

impl Driver {
    pub fn new() -> Self {
        let (now, mut abilities) = (Instant::now(), Abilities::LEAST);
        abilities.hands_over = true;
        Self {
            state: LockState::default(),
            rules: Rules {
                kind: Kind::Lock,
                abilities,
                timing: Timing::default(),
                epoch: now,
            },
            now,
            closing: false,
            rechecked_at: None,
            alarm: None,
            takes: VecDeque::new(),
            releases: VecDeque::new(),
            offer: None,
            waiter_ids: Vec::new(),
        }
    }

    pub fn event<T>(
        &mut self,
        event: impl FnOnce(&mut LockState<Letters>, &mut LockStep<'_, Letters>) -> T,
    ) -> (T, Vec<String>) {
        let mut step = Step {
            rules: &self.rules,
            now: self.now,
            closing: self.closing,
            rechecked_at: self.rechecked_at,
            changed: false,
            actions: SmallVec::new(),
        };
        self.state.catch_up(&mut step);
        let value = event(&mut self.state, &mut step);
        self.alarm = self.state.decide(&mut step);
        let actions = step.actions.into_iter();
        (value, actions.filter_map(|it| self.note(it)).collect())
    }

    fn note(&mut self, action: LockAction<Letters>) -> Option<String> {
        Some(match action {
            LockAction::Queue(QueueAction::Take(_, take)) => format!("take {}", self.keep(take)),
            LockAction::Queue(QueueAction::Refuse(waiter, refusal)) => {
                let why = match refusal {
                    Refusal::Busy => "busy",
                    Refusal::Failed(_) => "failed",
                    Refusal::Closed => "closed",
                    Refusal::StartOver => "start over",
                };
                format!("{}: {why}", waiter.reply)
            }
            LockAction::Queue(QueueAction::Undo(..)) => "undo".into(),
            LockAction::Offer(waiter, receipt, serial) => {
                self.offer = Some((receipt, serial));
                format!("offer {}", waiter.reply)
            }
            LockAction::HandOver(_, waiter, receipt, serial) => {
                self.offer = Some((receipt, serial));
                format!("hand over locally to {}", waiter.reply)
            }
            LockAction::Reenter(waiter, receipt, serial) => {
                self.offer = Some((receipt, serial));
                format!("reenter {}", waiter.reply)
            }
            LockAction::AdmitApart(_) => "admit apart".into(),
            LockAction::Renew(_, write, _) if write.ttl.is_some() => "confirm".into(),
            LockAction::Renew(..) => "renew".into(),
            LockAction::Recount(..) => "recount".into(),
            LockAction::Release(release, successor) => {
                self.releases.push_back(release);
                successor.map_or("release".into(), |it| format!("pass to {}", self.keep(*it)))
            }
            LockAction::Report(_, outcome) => format!("report {outcome:?}"),
            LockAction::AnnounceLoss(_, reason, _) => format!("lost: {reason:?}"),
            LockAction::LostHoldChanged(_) => return None,
        })
    }

    /// Returns for whom it is.
    fn keep(&mut self, take: PendingTake<char>) -> char {
        let letter = match &take.recipient {
            Recipient::Queued(waiter_id) => self.state.queue().waiter(*waiter_id).unwrap().reply,
            Recipient::Unqueued(waiter) => waiter.reply,
        };
        self.takes.push_back(take);
        letter
    }

    pub fn enter(
        &mut self,
        letter: char,
        lease: Option<Duration>,
        skipping: QueueSkipping,
    ) -> (Entrance<Letters>, Vec<String>) {
        let mut request = AcquireRequest::new(Caller::alone(owner(letter)), lease, self.now);
        request.plain = true;
        let patience = Patience::Untimed(self.now + self.rules.timing.outage_timeout);
        let waiter = WaiterState::new(request, letter, patience);
        let entered = self.event(|state, step| state.enter(step, waiter, Some(skipping)));
        if let Entrance::Placed(Placement::Queued { waiter_id, .. }) = entered.0 {
            self.waiter_ids.push((letter, waiter_id));
        }
        entered
    }

    pub fn lock(&mut self, letter: char) -> Vec<String> {
        self.enter(letter, None, QueueSkipping::IfShared).1
    }

    pub fn waiter_id(&self, letter: char) -> WaiterId {
        self.waiter_ids.iter().rfind(|it| it.0 == letter).unwrap().1
    }

    pub fn request_of(&mut self, letter: char) -> &mut AcquireRequest {
        let waiter_id = self.waiter_id(letter);
        &mut self.state.queue().waiter(waiter_id).unwrap().request
    }

    /// Answers the oldest attempt.
    pub fn answer(&mut self, outcome: Result<Attempt, Failure>) -> Vec<String> {
        let take = self.takes.pop_front().unwrap();
        (self.event(|state, step| state.conclude(step, take, outcome))).1
    }

    pub fn grant(&mut self) -> Vec<String> {
        let take = &self.takes[0];
        let grant = Grant::expiring(take.asked, take.claim.ttl, None);
        self.answer(Ok(Attempt::Granted(grant)))
    }

    pub fn collect(&mut self) {
        let (receipt, serial) = self.offer.clone().unwrap();
        let hold = self.state.hold(&receipt).unwrap();
        assert!(hold.advance(serial, Stage::Held));
        assert_eq!(self.event(|_, _| ()).1, NOTHING);
    }

    /// A lock that this owner has taken.
    pub fn held_by(letter: char, lease: Option<Duration>) -> Self {
        let mut driver = Self::new();
        driver.enter(letter, lease, QueueSkipping::IfShared);
        driver.grant();
        driver.collect();
        driver
    }

    pub fn unlock(&mut self, letter: char) -> Vec<String> {
        let (outcome, actions) =
            self.event(|state, step| state.unlock(step, owner(letter), Releaser::NOBODY));
        let error = outcome.err().map(|reason| format!("error {reason:?}"));
        actions.into_iter().chain(error).collect()
    }

    /// Answers the oldest release. `listeners` is `None` if the hold was gone.
    pub fn released(&mut self, listeners: Option<usize>, maybe_applied: bool) -> Vec<String> {
        let release = self.releases.pop_front().unwrap();
        let released = listeners.map(|listeners| Released { listeners });
        let event = self.event(|state, step| {
            state.queue().release_tried();
            state.released(step, release, released, maybe_applied);
        });
        event.1
    }

    pub fn undone(&mut self) -> Vec<String> {
        self.event(|state, _| state.queue().release_tried()).1
    }

    pub fn wake(&mut self) -> Vec<String> {
        self.event(|state, step| state.queue().wake(step.now)).1
    }

    /// Goes from alarm to alarm until something happens. Returns how long that took, too.
    pub fn sleep(&mut self) -> (Duration, Vec<String>) {
        let (before, mut actions) = (self.now, Vec::new());
        while let Some(alarm) = self.alarm.filter(|_| actions.is_empty()) {
            self.now = alarm;
            actions = self.event(LockState::renew_if_due).1;
        }
        (self.now - before, actions)
    }
}
