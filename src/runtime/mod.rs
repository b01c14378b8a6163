//! Where the client's own work runs, and how it is retried.

mod home;
mod job;
mod retry;

pub(crate) use home::Home;
pub(crate) use retry::{backoff, insist};
