//! What a slot knows: who holds it, who waits, and whose turn it is.

pub(crate) mod hold_state;
pub(crate) mod queue;
pub(crate) mod turns;
