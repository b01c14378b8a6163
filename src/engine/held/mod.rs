//! A hold between its grant and its release or loss.

pub(crate) mod hold_ref;
pub(crate) mod level;
pub(crate) mod lost_hold;
pub(crate) mod renewal;
pub(crate) mod renewal_limits;
pub(crate) mod validity;
