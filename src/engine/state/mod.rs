//! The engine's decisions, as plain data.
//!
//! Each method takes an event and a [`Step`](step::Step), which has the time, and adds to the step what should be
//! done. Nothing here has a task, a lock or a socket, or imports the rest of the engine.

pub(crate) mod acquirers;
pub(crate) mod counter;
pub(crate) mod hold;
pub(crate) mod lock;
pub(crate) mod lock_action;
pub(crate) mod lost_holds;
pub(crate) mod queue;
pub(crate) mod renewal;
pub(crate) mod step;
pub(crate) mod turns;
pub(crate) mod waiter;
