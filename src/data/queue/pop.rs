//! Removing items from a queue, so that no failover brings them back.

use std::sync::Arc;

use super::end::{End, QueueEnd};
use super::put_back::PutBack;
use super::ticket::{Ticket, rules_out_a_ticket};
use crate::backend::data::{
    Condition, Data, DataCommand, DataWrite, KnownReplicas, RedisValue, Replicated, command,
    decimal, is_together,
};
use crate::data::object::Repeat;
use crate::data::replies::strings;
use crate::error::{Error, Result};
use crate::failure::Failure;

pub(super) enum Popped {
    /// The items in the order in which they were taken, and how many the queue still has.
    Items(Vec<Vec<u8>>, usize),
    /// The replicas may still have the items, so no caller may get them.
    ToPutBack(PutBack, Error),
}

pub(super) async fn pop(queue: &Arc<QueueEnd>, count: usize) -> Result<Popped> {
    let outcome = try_pop(queue, count).await;
    // A taker that has been dropped or has timed out gets no error.
    if let Err(cause @ Error::OutcomeUnknown { .. }) = &outcome {
        let queue = &*queue.object.name;
        tracing::warn!(queue, items = count, %cause, "items may be lost");
    }
    outcome
}

async fn try_pop(queue: &Arc<QueueEnd>, count: usize) -> Result<Popped> {
    let count = count as i64;
    let (taken, kept) = match queue.end {
        End::Head => ([0, count - 1], [count, -1]),
        End::Tail => ([-count, -1], [0, -count - 1]),
    };
    // The removal is last, since a node that is giving its slot away fails any command on a key that has gone.
    let commands = [
        command("LLEN", []),
        command("PTTL", []),
        command("LRANGE", taken.map(decimal)),
        command("LTRIM", kept.map(decimal)),
    ];
    let object = &*queue.object;
    let request = object.request(Repeat::IfNotApplied, |store| {
        Box::pin(send(store, queue, &commands))
    });
    let ((replies, unconfirmed), ticket) = request.await?;
    let (length, time_to_live, mut items) = object.expect(Repeat::IfNotApplied, read(replies))?;
    if !items.is_empty() {
        queue.note_pop(time_to_live, items.len() == length);
    }
    if queue.end == End::Tail {
        items.reverse();
    }
    Ok(
        match unconfirmed.zip(ticket).filter(|_| !items.is_empty()) {
            Some((failure, ticket)) => {
                Popped::ToPutBack(PutBack::of_pop(ticket, items), failure.to_error(object))
            }
            // With no ticket they could not be put back safely either, and a failover is the rarer cause of a missing `WAIT`.
            None => {
                let left = length.saturating_sub(items.len());
                Popped::Items(items, left)
            }
        },
    )
}

/// Writes a ticket with the pop, where that is needed and possible.
async fn send(
    store: &dyn Data,
    queue: &Arc<QueueEnd>,
    commands: &[DataCommand],
) -> Result<(Replicated, Option<Ticket>), Failure> {
    let (key, write) = (&*queue.object.key, DataWrite::Undoable);
    let has_items = || [command("LLEN", []).check(Condition::Outside(0..=0))];
    let is_in_batch = is_together();
    let mut replicas = store.replicas_of(key);
    // One may have joined. A request that changes nothing finds that out, but a pop in a batch cannot wait for it.
    if replicas == KnownReplicas::NoneEarlier && !is_in_batch {
        let asked = store.run_replicated(key, &has_items(), write).await;
        let confirmed = asked.and_then(|(_, unconfirmed)| unconfirmed.map_or(Ok(()), Err));
        confirmed.map_err(Failure::with_known_outcome)?;
        replicas = store.replicas_of(key);
    }
    if replicas == KnownReplicas::Possible {
        let ticket = Ticket::new(queue);
        let commands = [&has_items(), &ticket.write()[..], commands].concat();
        match store.run_replicated(key, &commands, write).await {
            // A second request would fall behind the later calls of a batch that has left.
            Err(failure)
                if !failure.maybe_applied
                    && rules_out_a_ticket(&failure)
                    && is_in_batch == is_together() => {}
            outcome => return Ok((outcome?, Some(ticket))),
        }
    }
    Ok((store.run_replicated(key, commands, write).await?, None))
}

/// The length and the `PTTL` before the pop, and the items.
fn read(mut replies: Vec<RedisValue>) -> Option<(usize, i64, Vec<Vec<u8>>)> {
    if replies.pop().is_none() {
        return Some((0, 0, Vec::new()));
    }
    let items = strings(replies.pop()?)?;
    let time_to_live = replies.pop()?.as_integer()?;
    let length = replies.pop()?.as_integer()?.try_into().ok()?;
    Some((length, time_to_live, items))
}
