//! A hold between its grant and its release or loss.

pub(crate) mod loss;
pub(crate) mod renewal;
pub(crate) mod validity;
