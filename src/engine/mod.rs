//! What is true of a lock or a synchronizer on every backend.
//!
//! A client has one [`slot::Slot`] for each name and kind in use. Calls, replies, wake-ups and timers all change its
//! [`state`] through [`slot::Slot::update`]. The state decides what to do next, and [`actions`] has that carried out.
//! No request is part of a caller's future, so cancelling or neglecting one stalls nobody.
//!
//! What a public call awaits is boxed, which keeps callers' futures small and quick to compile.

pub(crate) mod acquire;
mod actions;
mod context;
pub(crate) mod counter;
pub(crate) mod held;
pub(crate) mod limits;
mod lock_slot;
pub(crate) mod member;
pub(crate) mod meter;
pub(crate) mod multi;
pub(crate) mod permits;
pub(crate) mod release;
mod renewal_limits;
mod shutdown;
mod slot;
pub(crate) mod state;
mod status;
pub(crate) mod synchronizer;
mod table;
mod tables;
mod waiting;

pub(crate) use context::{Context, Site};
pub(crate) use lock_slot::HoldRef;
pub(crate) use shutdown::{EngineHandle, PendingWork};
pub(crate) use tables::Engine;
