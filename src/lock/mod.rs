//! What is true of a lock on every backend.
//!
//! A client has one [`slot::Slot`] for each name in use. It is a state machine: calls, replies, wake-ups
//! and timers all change it through [`slot::Slot::update`], which then decides what to send next. No
//! request is carried by a caller's future, so cancelling or neglecting one stalls nobody.

mod acquire;
mod attempt;
mod block;
mod ending;
mod engine;
mod guard;
mod hold;
mod lapse;
mod limits;
mod line;
mod release;
mod renewal;
mod rlock;
mod scope;
mod shutdown;
mod slot;
mod tenancy;
mod timetable;
mod turns;

pub(crate) use engine::{Anchor, Engine};
pub use guard::LockGuard;
pub use hold::Hold;
pub use rlock::RLock;
