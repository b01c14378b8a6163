//! What is true of a lock on every backend.
//!
//! A client has one [`slot::Slot`] for each name and kind in use. It is a state machine: calls, replies, wake-ups
//! and timers all change it through [`slot::Slot::update`], which then decides what to send next. No
//! request is carried by a caller's future, so cancelling or neglecting one stalls nobody.
//!
//! What a public call awaits is boxed, which keeps callers' futures small and quick to compile.

mod acquire;
mod attempt;
mod block;
mod counter;
mod ending;
mod engine;
mod entrance;
mod family;
mod glob;
mod guard;
mod hold;
mod lapse;
mod level;
mod limits;
mod line;
mod member;
mod meter;
mod multi;
mod read_write;
mod release;
mod renewal;
mod renewal_limits;
mod request;
mod rlock;
mod scope;
mod shutdown;
mod sides;
mod slot;
mod status;
mod tenancy;
mod tenant;
mod timetable;
mod turns;
mod validity;

pub(crate) use counter::{Counter, Loan, Taken};
pub(crate) use engine::{Anchor, Engine, Site};
pub use guard::LockGuard;
pub use hold::Hold;
pub(crate) use limits::check_names;
pub use read_write::RReadWriteLock;
pub use rlock::RLock;
pub(crate) use scope::OpenScope;
pub use validity::Validity;
