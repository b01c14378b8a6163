//! Which code carries out each decision of a lock's state.

use std::sync::Arc;

use tokio::time::Instant;

use super::acquire::attempt;
use super::held::{loss, renewal};
use super::lock_slot::{HoldRef, LevelHandle, Live, LockSlot};
use super::release::job;
use super::slot::{Sends, StateMachine};
use super::state::lock::LockState;
use super::state::lock_action::{LockAction, LockStep};
use super::state::queue::WaitQueue;
use super::state::waiter::QueueAction;
use super::waiting::{self, WaiterReply};
use crate::backend::HoldId;
use crate::error::LossReason;

impl StateMachine for LockState<Live> {
    type Action = LockAction<Live>;
    type Reply = WaiterReply<LevelHandle>;

    fn queue(&mut self) -> &mut WaitQueue<Self::Reply> {
        LockState::queue(self)
    }

    fn is_watching(&self) -> bool {
        LockState::is_watching(self)
    }

    fn before(&mut self, step: &mut LockStep<'_, Live>) {
        self.catch_up(step);
    }

    fn after(&mut self, step: &mut LockStep<'_, Live>) -> Option<Instant> {
        self.decide(step)
    }

    fn on_alarm(&mut self, step: &mut LockStep<'_, Live>) {
        self.renew_if_due(step);
    }

    fn on_revoked(&mut self, step: &mut LockStep<'_, Live>, id: HoldId) {
        self.lose(step, id, LossReason::Removed);
    }

    fn request_of(action: &Self::Action) -> Option<Sends> {
        use LockAction::*;
        match action {
            Queue(QueueAction::Undo(..)) => Some(Sends::BackgroundRelease),
            Release(it, _) if it.releaser.caller.is_none() => Some(Sends::BackgroundRelease),
            Release(..) => Some(Sends::Release),
            Queue(QueueAction::Take(..)) | Reenter(..) | Renew(..) | Recount(..) => {
                Some(Sends::Request)
            }
            Queue(QueueAction::Refuse(..)) | Offer(..) | HandOver(..) | AdmitApart(_) => None,
            Report(..) | AnnounceLoss(..) | LostHoldChanged(_) => None,
        }
    }

    fn perform(slot: &Arc<LockSlot>, action: Self::Action) {
        use LockAction::*;
        let hold = |receipt| HoldRef::new(slot, receipt);
        let level = |receipt, serial| LevelHandle::new(slot, receipt, serial);
        match action {
            Queue(QueueAction::Take(via, take)) => attempt::take(slot, via, take),
            Queue(QueueAction::Refuse(waiter, refusal)) => waiting::refuse(slot, waiter, refusal),
            Queue(QueueAction::Undo(id, ttl)) => job::undo(slot, id, ttl),
            Offer(waiter, receipt, serial) => {
                waiting::answer(waiter, Ok(Some(level(receipt, serial))))
            }
            HandOver(mut releaser, waiter, receipt, serial) => {
                waiting::log_hand_over(slot);
                // The successor is woken last, which makes tokio run it first.
                releaser.report(Ok(()));
                waiting::answer(waiter, Ok(Some(level(receipt, serial))))
            }
            AdmitApart(granted) => attempt::admit_in_child(slot, *granted),
            Reenter(waiter, receipt, serial) => {
                attempt::reenter(slot, waiter, level(receipt, serial))
            }
            Renew(receipt, write, age) => renewal::renew(slot, hold(receipt), write, age),
            Recount(receipt, releaser, until) => job::recount(slot, hold(receipt), releaser, until),
            Release(release, successor) => job::release(slot, release, successor.map(|it| *it)),
            Report(mut releaser, outcome) => {
                releaser.report(outcome.map_err(|it| slot.lost_error(it)))
            }
            AnnounceLoss(receipt, reason, expected) => {
                loss::announce(&hold(receipt), reason, expected)
            }
            LostHoldChanged(id) => loss::update_index(slot, id),
        }
    }
}
