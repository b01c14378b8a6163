//! Failures of networks, processes and runtimes.
//!
//! `network`, `processes` and `runtimes` run on every backend that has a server. The others aim at single Redis commands.

mod network;
mod processes;
mod renewals;
mod runtimes;
mod slow_link;
mod subscriptions;
#[cfg(target_os = "linux")]
mod suspension;
mod unknown_outcomes;
