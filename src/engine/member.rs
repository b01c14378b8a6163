//! The calls on one lock of one client. An `RLock` has one such member, or several.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::acquire::sides::{reader_slots, slot_held_by, slot_to_unlock};
use super::held::renewal::confirm;
use super::limits;
use super::lock_slot::{HoldRef, LockSlot};
use super::release::call::ReleaseOutcome;
use super::release::scopes;
use super::shutdown::EngineHandle;
use super::slot::ChildKey;
use super::state::hold::Level;
use super::state::lock_action::ReleaseMode;
use super::state::renewal::HoldWrite;
use super::state::waiter::AcquireRequest;
use crate::backend::Kind;
use crate::error::{Error, LossReason, Result};
use crate::failure::Failure;
use crate::owner::{Caller, LockKey, Owner};

#[derive(Clone)]
pub(crate) struct Member {
    pub slot: Arc<LockSlot>,
    /// Set by [`RLock::owned_by`](crate::RLock::owned_by).
    pub owner: Option<Owner>,
    pub fenced: bool,
    pub reentrant: bool,
    /// See [`AcquireRequest::polls`].
    pub polls: bool,
    pub engine: EngineHandle,
}

impl Member {
    pub fn new(engine: &EngineHandle, kind: Kind, name: &str, fenced: bool) -> Self {
        Self {
            slot: engine.lock_slot(kind, name),
            owner: None,
            fenced,
            reentrant: kind != Kind::NonReentrant,
            polls: false,
            engine: engine.clone(),
        }
    }

    pub fn key(&self) -> LockKey {
        LockKey::of(self.slot.root())
    }

    pub fn caller(&self) -> Caller {
        Caller::of(self.key(), self.owner)
    }

    pub fn request(&self, caller: Caller, plain: bool, lease: Option<Duration>) -> AcquireRequest {
        AcquireRequest {
            fenced: self.fenced,
            reentrant: self.reentrant,
            polls: self.polls,
            plain,
            ..AcquireRequest::new(caller, lease, self.slot.now())
        }
    }

    /// Whether a block around the running code, or with `counts_plain` a plain call of it, keeps a guard of this kind out.
    pub fn excludes_own_guard(&self, counts_plain: bool) -> bool {
        let caller = Caller::of(self.key(), None);
        let has_level = |slot: &LockSlot| {
            let is_own = |level: &&Level| {
                (counts_plain || !level.plain) && caller.inherits_from(level.owner)
            };
            (slot.valid_hold(|hold| hold.held_levels().find(is_own).map(drop))).is_some()
        };
        let reads =
            |readers: Arc<LockSlot>| reader_slots(&readers, &caller).any(|it| has_level(&it));
        caller.scope.is_some()
            && (has_level(self.slot.root())
                || self.slot.child(ChildKey::ReadSide).is_some_and(reads))
    }

    /// The release is under way when this returns.
    pub fn unlock(&self) -> Result<ReleaseOutcome> {
        limits::check_object(&self.slot)?;
        let caller = self.caller();
        let slot = slot_to_unlock(&self.slot, &caller);
        let (releaser, outcome) = ReleaseOutcome::new(&slot, ReleaseMode::Patient);
        let unlocked = slot.update(|state, step| {
            let unlocked = state.unlock(step, caller.owner, releaser);
            scopes::inform(&slot, state, &caller);
            unlocked
        });
        match unlocked {
            Ok(()) => Ok(outcome),
            Err(Some(reason)) => Err(slot.lost_error(reason)),
            Err(None) if self.engine.is_closing() => Err(Error::closed(&slot)),
            Err(None) => Err(Error::NotHeld {
                name: slot.name.to_string(),
            }),
        }
    }

    pub fn force_unlock(&self) -> BoxFuture<'_, Result<bool>> {
        Box::pin(async move {
            let (slot, caller) = (&self.slot, self.caller());
            limits::prepare_query(slot).await?;
            let with_id =
                |it: Arc<LockSlot>| (it.peek(|state| Some(state.hold.as_ref()?.id())), it);
            let local: Vec<_> = slot.with_descendants().into_iter().map(with_id).collect();
            let forced = self.answer(slot.object().force_unlock(&slot.key).await)?;
            // Read holds stay unless this side was in charge.
            let concerned = if forced { local.len() } else { 1 };
            for (id, slot) in local.into_iter().take(concerned) {
                slot.update(|state, step| {
                    if let Some(id) = id {
                        state.lose(step, id, LossReason::Removed);
                    }
                    state.lost_holds().forget_levels_of(caller.owner);
                    scopes::inform(&slot, state, &caller);
                    state.queue().wake(step.now);
                });
            }
            Ok(forced)
        })
    }

    pub fn time_to_live(&self) -> BoxFuture<'_, Result<Option<Duration>>> {
        Box::pin(async move {
            limits::prepare_query(&self.slot).await?;
            self.answer(self.slot.object().inspect(&self.slot.key).await)
        })
    }

    pub fn last_token(&self) -> BoxFuture<'_, Result<Option<u64>>> {
        Box::pin(async move {
            limits::prepare_query(&self.slot).await?;
            limits::check_fencing(&self.slot)?;
            let token = self.answer(self.engine.backend.last_token(&self.slot.key).await)?;
            Ok((token > 0).then_some(token))
        })
    }

    pub fn hold_count(&self) -> BoxFuture<'_, Result<usize>> {
        Box::pin(async move {
            let caller = self.caller();
            // A holder may ask during a shutdown's grace, to see whether it should unlock.
            let Some(hold) = self.hold_ref(&caller) else {
                return limits::check_open(&self.slot).map(|()| 0);
            };
            self.answer(confirm(&hold, HoldWrite::CHECK).await)?;
            Ok((hold.slot.valid_hold(|it| Some(it.hold_count(&caller)))).unwrap_or(0))
        })
    }

    pub fn hold_ref(&self, caller: &Caller) -> Option<HoldRef> {
        let slot = slot_held_by(&self.slot, caller)?;
        slot.valid_hold(|it| {
            (it.hold_count(caller) > 0).then(|| HoldRef::new(&slot, it.receipt.clone()))
        })
    }

    fn answer<T>(&self, reply: Result<T, Failure>) -> Result<T> {
        reply.map_err(|failure| failure.to_error(&self.slot))
    }
}
