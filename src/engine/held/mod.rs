//! A hold between its grant and its release or loss.

pub(crate) mod lapse;
pub(crate) mod level;
pub(crate) mod renewal;
pub(crate) mod renewal_limits;
pub(crate) mod tenant;
pub(crate) mod validity;
