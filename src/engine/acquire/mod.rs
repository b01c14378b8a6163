//! Taking a lock.

pub(crate) mod attempt;
pub(crate) mod call;
pub(crate) mod sides;
