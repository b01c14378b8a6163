//! The calls on one lock of one client. An `RLock` has one such member, or several.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use crate::backend::Kind;
use crate::engine::EngineHandle;
use crate::engine::acquire::request::Request;
use crate::engine::held::hold_ref::HoldRef;
use crate::engine::held::renewal::{Write, confirm};
use crate::engine::limits;
use crate::engine::release::{PendingRelease, ReleaseMode, ReleaseOutcome};
use crate::engine::scope::Caller;
use crate::engine::slot::Slot;
use crate::engine::state::hold_state::HoldState;
use crate::error::{LossReason, Result};
use crate::failure::Failure;
use crate::owner::Owner;

#[derive(Clone)]
pub(crate) struct Member {
    pub slot: Arc<Slot>,
    /// Set by [`RLock::owned_by`](crate::RLock::owned_by).
    pub owner: Option<Owner>,
    pub fenced: bool,
    pub reentrant: bool,
    pub engine_handle: EngineHandle,
}

impl Member {
    pub fn new(engine_handle: EngineHandle, kind: Kind, name: &str, fenced: bool) -> Self {
        Self {
            slot: engine_handle.slot(kind, name),
            owner: None,
            fenced,
            reentrant: kind != Kind::NonReentrant,
            engine_handle,
        }
    }

    pub fn caller(&self) -> Caller {
        Caller::of(&self.slot, self.owner)
    }

    pub fn request(&self, caller: Caller, plain: bool, lease: Option<Duration>) -> Request {
        Request {
            fenced: self.fenced,
            reentrant: self.reentrant,
            plain,
            ..Request::new(&self.slot, caller, lease)
        }
    }

    /// The release is under way when this returns.
    pub fn unlock(&self) -> Result<ReleaseOutcome> {
        limits::check_object(&self.slot)?;
        let caller = self.caller();
        let child_slot = self.slot.child_slot_to_unlock(&caller);
        let (pending_release, outcome) =
            PendingRelease::attended(&child_slot, ReleaseMode::Patient);
        child_slot.update(|step| step.unlock(&caller, pending_release))?;
        Ok(outcome)
    }

    pub fn force_unlock(&self) -> BoxFuture<'_, Result<bool>> {
        Box::pin(async move {
            let (slot, caller) = (&self.slot, self.caller());
            slot.prepare_query().await?;
            let with_id = |child_slot: Arc<Slot>| {
                let id = child_slot.peek(|state| state.hold_state.as_ref().map(HoldState::id));
                (child_slot, id)
            };
            let local: Vec<_> = slot.with_descendants().into_iter().map(with_id).collect();
            let forced = self.answer(slot.object().force_unlock(&slot.key).await)?;
            // Read holds stay unless this side was in charge.
            let concerned = if forced { local.len() } else { 1 };
            for (child_slot, id) in local.into_iter().take(concerned) {
                child_slot.update(|step| {
                    if let Some(id) = id {
                        step.lose(id, LossReason::Removed);
                    }
                    step.forget_lost_holds(caller.owner);
                    step.entrust_to_scope(&caller);
                    step.state.queue.wake(step.now);
                });
            }
            Ok(forced)
        })
    }

    pub fn time_to_live(&self) -> BoxFuture<'_, Result<Option<Duration>>> {
        Box::pin(async move {
            self.slot.prepare_query().await?;
            self.answer(self.slot.object().inspect(&self.slot.key).await)
        })
    }

    pub fn hold_count(&self) -> BoxFuture<'_, Result<usize>> {
        Box::pin(async move {
            let caller = self.caller();
            // A holder may ask during a shutdown's grace, to see whether it should unlock.
            let Some(hold_ref) = self.hold_ref(&caller) else {
                return limits::check_open(&self.slot).map(|()| 0);
            };
            self.answer(confirm(&hold_ref, Write::CHECK).await)?;
            let count = |hold_state: &HoldState| Some(hold_state.hold_count(&caller));
            Ok(hold_ref.slot.valid_hold_state(count).unwrap_or(0))
        })
    }

    pub fn hold_ref(&self, caller: &Caller) -> Option<HoldRef> {
        let child_slot = self.slot.child_slot_held_by(caller)?;
        child_slot.valid_hold_state(|hold_state| {
            (hold_state.hold_count(caller) > 0).then(|| HoldRef::new(&child_slot, hold_state))
        })
    }

    fn answer<T>(&self, reply: Result<T, Failure>) -> Result<T> {
        reply.map_err(|failure| failure.to_error(&self.slot))
    }
}
