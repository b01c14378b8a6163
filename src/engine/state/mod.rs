//! What a slot knows: who holds it, who waits, and whose turn it is.

pub(crate) mod line;
pub(crate) mod tenancy;
pub(crate) mod turns;
