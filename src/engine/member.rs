//! The calls on one lock of one client. An `RLock` has one such member, or several.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use crate::backend::Kind;
use crate::engine::Anchor;
use crate::engine::acquire::request::Request;
use crate::engine::held::renewal::{Write, confirm};
use crate::engine::held::tenant::Tenant;
use crate::engine::limits;
use crate::engine::release::{Departure, Manner, Parting};
use crate::engine::scope::Caller;
use crate::engine::slot::Slot;
use crate::engine::state::tenancy::Tenancy;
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
    pub anchor: Anchor,
}

impl Member {
    pub fn new(anchor: Anchor, kind: Kind, name: &str, fenced: bool) -> Self {
        Self {
            slot: anchor.slot(kind, name),
            owner: None,
            fenced,
            reentrant: kind != Kind::NonReentrant,
            anchor,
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
    pub fn unlock(&self) -> Result<Departure> {
        limits::check_object(&self.slot)?;
        let caller = self.caller();
        let seat = self.slot.seat_to_unlock(&caller);
        let (parting, departure) = Parting::attended(&seat, Manner::Patient);
        seat.update(|step| step.unlock(&caller, parting))?;
        Ok(departure)
    }

    pub fn force_unlock(&self) -> BoxFuture<'_, Result<bool>> {
        Box::pin(async move {
            let (slot, caller) = (&self.slot, self.caller());
            slot.prepare_query().await?;
            let with_id = |seat: Arc<Slot>| {
                let id = seat.peek(|state| state.tenancy.as_ref().map(Tenancy::id));
                (seat, id)
            };
            let local: Vec<_> = slot.with_descendants().into_iter().map(with_id).collect();
            let forced = self.answer(slot.object().force_unlock(&slot.key).await)?;
            // Read holds stay unless this side was in charge.
            let concerned = if forced { local.len() } else { 1 };
            for (seat, id) in local.into_iter().take(concerned) {
                seat.update(|step| {
                    if let Some(id) = id {
                        step.lose(id, LossReason::Removed);
                    }
                    step.forget_lapses(caller.owner);
                    step.entrust_to_scope(&caller);
                    step.state.line.ring(step.now);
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
            let Some(tenant) = self.tenant(&caller) else {
                return limits::check_open(&self.slot).map(|()| 0);
            };
            self.answer(confirm(&tenant, Write::CHECK).await)?;
            let count = |tenancy: &Tenancy| Some(tenancy.hold_count(&caller));
            Ok(tenant.slot.valid_tenancy(count).unwrap_or(0))
        })
    }

    pub fn tenant(&self, caller: &Caller) -> Option<Tenant> {
        let seat = self.slot.seat_held_by(caller)?;
        seat.valid_tenancy(|tenancy| {
            (tenancy.hold_count(caller) > 0).then(|| Tenant::new(&seat, tenancy))
        })
    }

    fn answer<T>(&self, reply: Result<T, Failure>) -> Result<T> {
        reply.map_err(|failure| failure.to_error(&self.slot))
    }
}
