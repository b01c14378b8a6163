//! The slot's side of an acquisition: whether it re-enters, queues, or goes straight to the server.

use tokio::time::Instant;

use crate::backend::Queue;
use crate::engine::acquire::attempt::Recipient;
use crate::engine::acquire::request::Request;
use crate::engine::held::level::LevelHandle;
use crate::engine::held::renewal::{Term, Write, confirm};
use crate::engine::slot::{Step, Via};
use crate::engine::state::hold_state::{Stage, Standing};
use crate::engine::state::queue::{Patience, Ticket, Waiter, WaiterReply};
use crate::error::{Error, Result};
use crate::failure::Failure;
use crate::runtime::insist;

/// When a caller may go to the server without queueing behind local waiters.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum QueueSkipping {
    /// It has no time to wait.
    Unqueued,
    /// If holders do not exclude each other, and it overtakes nobody by that.
    Eager,
    /// It has just done so in vain.
    Refused,
}

pub(crate) enum Path {
    /// A scope has borrowed the caller's own hold.
    Lent,
    /// The hold that it wanted to enter is gone.
    Astray,
    Queued {
        ticket: Ticket,
        waits: bool,
    },
    /// A refusal is not final.
    Tried {
        under_write_hold: bool,
    },
    Asked,
    /// The caller shares the new level with its request until that is answered. A cancelled call thus
    /// removes it at once, and the owner's last unlock releases the lock.
    Reentering(LevelHandle),
}

impl Step<'_> {
    /// With no `skipping` it only re-enters.
    pub fn enter(
        &mut self,
        request: Request,
        answer: WaiterReply,
        deadline: Option<Instant>,
        skipping: Option<QueueSkipping>,
    ) -> Result<Path> {
        if self.engine.is_closing() {
            return Err(Error::closed(self.slot));
        }
        self.check_lost_holds(&request.caller)?;
        let outage_until = self.now + self.engine.timing.outage_timeout;
        let standing = self
            .state
            .hold_state
            .as_ref()
            .map(|hold_state| hold_state.standing(&request.caller));
        let patience = deadline.map_or(Patience::Untimed { outage_until }, |_| Patience::Timed);
        let waiter = Waiter {
            request,
            answer,
            patience,
            reservation: None,
            listed: false,
        };
        Ok(match (standing, skipping) {
            (Some(Standing::Lent | Standing::MayEnter), _) if !waiter.request.reentrant => {
                let name = &self.slot.name;
                let message = format!("non-reentrant lock {name:?} is held by this owner already");
                return Err(Error::WouldDeadlock { message });
            }
            (Some(Standing::Lent), _) => Path::Lent,
            (Some(Standing::MayEnter), _) => self.reenter(waiter, deadline.unwrap_or(outage_until)),
            (_, None) => Path::Astray,
            (_, Some(QueueSkipping::Unqueued)) => {
                self.ask_past_queue(waiter);
                Path::Asked
            }
            (_, Some(skipping)) if self.may_skip_queue(&waiter.request, skipping) => {
                let under_write_hold = waiter.request.under.is_some();
                self.ask_past_queue(waiter);
                Path::Tried { under_write_hold }
            }
            _ => {
                let ticket = self.join_queue(waiter);
                let waits = !self.state.queue.is_serving(ticket);
                Path::Queued { ticket, waits }
            }
        })
    }

    fn may_skip_queue(&self, request: &Request, skipping: QueueSkipping) -> bool {
        let kind = self.slot.kind;
        let overtakes = self.slot.abilities().queue != Queue::Local
            || !(kind.admits_all() || self.state.queue.is_empty());
        kind.is_shared()
            && skipping == QueueSkipping::Eager
            && (request.under.is_some() || !overtakes)
    }

    fn ask_past_queue(&mut self, waiter: Waiter) {
        let claim = waiter.request.claim(self.slot, self.now);
        self.attempt(Via::Caller, claim, Recipient::Unqueued(waiter));
    }

    fn reenter(
        &mut self,
        Waiter {
            request, answer, ..
        }: Waiter,
        deadline: Instant,
    ) -> Path {
        let Some(hold_state) = &mut self.state.hold_state else {
            return Path::Astray;
        };
        let serial = hold_state.push(
            request.caller.owner,
            request.lease.is_none(),
            request.plain,
            Stage::Asked,
        );
        let level = LevelHandle::new(self.slot, hold_state, serial);
        let callers_share = LevelHandle::new(self.slot, hold_state, serial);
        let write = Write {
            term: request.lease.map_or(Term::Watchdog, Term::AtLeast),
            count: true,
            fenced: request.fenced,
            ..Write::CHECK
        };
        self.start(Via::Caller, move |slot| async move {
            let wanted = |_: &Failure| !answer.is_closed() && !slot.engine.is_closing();
            let written = insist(
                &slot.engine.background,
                deadline,
                || confirm(level.hold_ref(), write),
                wanted,
            )
            .await;
            // If the hold was lost or the client closes, the caller finds that out by starting over.
            match written {
                Ok(()) if level.offer() => drop(answer.send(Ok(Some(level)))),
                Err(failure) if level.hold_ref().is_held() && !slot.engine.is_closing() => {
                    drop(level);
                    drop(answer.send(Err(failure.to_error(&*slot))));
                }
                _ => drop(level),
            }
        });
        Path::Reentering(callers_share)
    }
}
