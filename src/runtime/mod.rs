//! Where the client's own work runs, by which clock, and how it is retried.

mod background;
#[cfg(any(target_os = "linux", target_os = "android", target_vendor = "apple"))]
mod boot_clock;
pub(crate) mod clock;
mod host_name;
mod job;
mod recheck;
mod retry;
mod timers;

pub(crate) use background::BackgroundRuntime;
pub(crate) use host_name::HostName;
pub(crate) use recheck::Recheck;
pub(crate) use retry::{backoff, insist};
pub(crate) use timers::{AlarmKey, AlarmTarget, Timers};
