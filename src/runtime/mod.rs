//! Where the client's own work runs, by which clock, and how it is retried.

pub(crate) mod clock;
mod home;
mod host_name;
mod job;
mod recheck;
mod retry;

pub(crate) use home::Home;
pub(crate) use host_name::HostName;
pub(crate) use recheck::Recheck;
pub(crate) use retry::{backoff, insist};
