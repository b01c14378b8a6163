//! Keeping a hold alive, and every other write to one that goes on.

use std::sync::Arc;
use std::time::Duration;

use crate::engine::lock_slot::{HoldRef, LockSlot};
use crate::engine::meter;
use crate::engine::state::renewal::HoldWrite;
use crate::engine::state::step::Via;
use crate::error::{LossReason, Result};
use crate::failure::Failure;
use crate::runtime::insist;

/// Makes one attempt at `write`. `Ok` also if the hold is gone, which its receipt then says.
pub(crate) async fn confirm(hold: &HoldRef, write: HoldWrite) -> Result<(), Failure> {
    let HoldRef { slot, receipt } = hold;
    let _in_order = match write.count {
        true => Some(hold.signals().counting.lock().await),
        false => None,
    };
    let begun = slot.update(|state, step| {
        let hold = state.hold(receipt)?;
        Some((hold.begin_write(step.rules, step.now, write), step.now))
    });
    let Some((renewal, asked)) = begun else {
        return Ok(());
    };
    let grant = slot.object().renew(&slot.key, &renewal).await?;
    slot.update(|state, step| match grant.zip(state.hold(receipt)) {
        Some((grant, hold)) => {
            hold.confirmed(&grant, asked + renewal.ttl);
            if write.ttl.is_none() {
                hold.renewal.renewed(step.rules, renewal.ttl, &grant);
            }
        }
        None => state.lose(step, receipt.id, LossReason::Removed),
    });
    Ok(())
}

/// Makes the hold last at least `lease` from now, trying through an outage.
pub(crate) async fn extend(hold: &HoldRef, lease: Duration) -> Result<()> {
    let (context, write) = (hold.slot.context(), HoldWrite::at_least(lease));
    let deadline = hold.slot.now() + context.timing.outage_timeout;
    let written = insist(
        &context.background,
        deadline,
        || confirm(hold, write),
        |_| true,
    )
    .await;
    written.map_err(|failure| failure.to_error(&hold.slot))
}

pub(crate) fn renew(
    slot: &Arc<LockSlot>,
    hold: HoldRef,
    write: HoldWrite,
    suspicious_age: Option<Duration>,
) {
    slot.start(Via::Background, move |slot| async move {
        let (context, lock) = (slot.context(), &*slot.name);
        if let Some(age) = suspicious_age {
            tracing::warn!(lock, ?age, "lock held for long: is an `unlock` missing?");
        }
        let server = context.backend.server_of(&slot.key);
        let turn = context.renewal_limits.turn_on(server).await;
        // Boxed, so that a renewal is small while it waits for its turn.
        let outcome = Box::pin(confirm(&hold, write)).await;
        drop(turn);
        if let Err(failure) = &outcome {
            tracing::warn!(lock, cause = %failure, "renewal failed");
            meter::renewal_failed(slot.kind().noun());
        }
        slot.update(|state, step| {
            let hold = state.hold(&hold.receipt);
            hold.map(|hold| hold.renewal.end(step.rules, step.now, outcome.is_ok()))
        });
    });
}
