//! Returning items to a queue once, also if a reply is lost or the primary is replaced.

use std::fmt::Display;
use std::slice;
use std::time::Duration;

use tokio::time::Instant;

use super::end::End;
use super::ticket::{Ticket, rules_out_a_ticket};
use crate::backend::data::{Data, DataCommand, DataWrite, RedisValue, command};
use crate::data::object::Object;
use crate::data::pages::in_requests;
use crate::engine::PendingWork;
use crate::error::Result;
use crate::failure::{Failure, FailureKind};

const PAUSE: Duration = Duration::from_millis(100);

pub(super) struct PutBack {
    /// The last is sent first.
    pushes: Vec<DataCommand>,
    ticket: Ticket,
    stage: Stage,
    began: Instant,
    _work: PendingWork,
}

/// Where the next push stands. That decides what it means if the server lacks the ticket.
#[derive(Clone, Copy, Eq, PartialEq)]
enum Stage {
    NeedsTicket,
    /// A missing ticket was evicted or erased.
    HasTicket,
    /// A try may have been made, so a missing ticket may have been spent first.
    InDoubt,
    /// The ticket is the pop's own. If it is missing, a failover has undone the pop.
    UndoesPop,
    /// It is sent with no ticket, and so only once.
    Alone,
}

impl PutBack {
    /// The items are in the order in which they were taken.
    pub fn new(ticket: Ticket, items: Vec<Vec<u8>>) -> Self {
        let (engine, end) = (&ticket.queue.object.engine, ticket.queue.end);
        let name = if end == End::Head { "LPUSH" } else { "RPUSH" };
        let lots = in_requests(items.into_iter().rev().collect(), 1).into_iter();
        Self {
            pushes: lots.rev().map(|it| command(name, it)).collect(),
            began: engine.background.now(),
            _work: PendingWork::new(engine),
            stage: Stage::NeedsTicket,
            ticket,
        }
    }

    /// For the items of the pop that wrote this ticket.
    pub fn of_pop(ticket: Ticket, items: Vec<Vec<u8>>) -> Self {
        let mut put_back = Self::new(ticket, items);
        put_back.stage = Stage::UndoesPop;
        put_back
    }

    pub fn is_over(&self) -> bool {
        self.pushes.is_empty()
    }

    /// Sends one request, and pauses if that fails.
    pub async fn send(&mut self) -> Result<()> {
        let object = &*self.ticket.queue.object.clone();
        let store = object.store().inspect_err(|it| self.give_up(it))?;
        let Err(failure) = self.step(object, store).await else {
            return Ok(());
        };
        let (background, timing) = (&object.engine.background, &object.engine.timing);
        let age = background.now() - self.began;
        let is_unknown = failure.maybe_applied && failure.kind != FailureKind::Unreplicated;
        let may_repeat = match self.stage {
            Stage::Alone => failure.is_transient() && !failure.maybe_applied,
            _ => failure.is_transient() || failure.kind == FailureKind::Interrupted,
        };
        if self.stage == Stage::HasTicket && failure.maybe_applied {
            self.stage = Stage::InDoubt;
        }
        let tries_again = may_repeat && age < timing.release_patience();
        let is_unsent = matches!(self.stage, Stage::NeedsTicket | Stage::HasTicket);
        if is_unsent && (rules_out_a_ticket(&failure) || !tries_again) {
            self.stage = Stage::Alone;
        } else if tries_again {
            background.pause(PAUSE).await;
            if !is_unknown {
                return Err(failure.to_error(object));
            }
            // A repeat settles the doubt, so it is no concern of the takers. They hear only that they are being held up.
            if age >= timing.response_timeout {
                return Err(Failure::transient(failure.cause()).to_error(object));
            }
        } else {
            self.give_up(&failure);
        }
        Ok(())
    }

    async fn step(&mut self, object: &Object, store: &dyn Data) -> Result<(), Failure> {
        let Some(push) = self.pushes.last() else {
            return Ok(());
        };
        let (queue, items) = (&*object.name, push.arguments.len());
        let expiry = self.ticket.queue.restore_expiry(items);
        if self.stage == Stage::NeedsTicket {
            confirmed(object, store, &self.ticket.write()).await?;
            self.stage = Stage::HasTicket;
            return Ok(());
        } else if self.stage == Stage::Alone {
            let commands = [slice::from_ref(push), &expiry].concat();
            store.run(&object.key, &commands).await?;
            self.stage = Stage::NeedsTicket;
        } else {
            let commands = [&self.ticket.spend_on(push.clone())[..], &expiry].concat();
            let replies = confirmed(object, store, &commands).await?;
            if !self.ticket.was_honoured(&replies) {
                match self.stage {
                    Stage::UndoesPop => {
                        tracing::warn!(
                            queue,
                            items,
                            "the server has no record of a pop, so it counts as undone"
                        );
                        self.pushes.clear();
                    }
                    Stage::InDoubt => self.give_up("the server has lost the record of a put-back"),
                    _ => self.stage = Stage::Alone,
                }
                return Ok(());
            }
            self.stage = Stage::HasTicket;
        }
        tracing::debug!(queue, items, "items were put back");
        self.ticket.advance();
        self.pushes.pop();
        Ok(())
    }

    fn give_up(&mut self, cause: impl Display) {
        let (queue, pushes) = (&*self.ticket.queue.object.name, self.pushes.drain(..));
        let items: usize = pushes.map(|it| it.arguments.len()).sum();
        tracing::warn!(queue, items, %cause, "items may be lost");
    }
}

/// Fails while the replicas may lack the writes, unless a later try could do no better.
async fn confirmed(
    object: &Object,
    store: &dyn Data,
    commands: &[DataCommand],
) -> Result<Vec<RedisValue>, Failure> {
    let request = store.run_replicated(&object.key, commands, DataWrite::Undoable);
    let (replies, unconfirmed) = request.await?;
    let unconfirmed = unconfirmed.filter(|it| it.is_transient() && !object.engine.is_closing());
    unconfirmed.map_or(Ok(replies), Err)
}

impl Drop for PutBack {
    fn drop(&mut self) {
        if !self.is_over() {
            self.give_up("the client stopped before it could put them back");
        }
    }
}
