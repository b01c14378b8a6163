//! Failures of networks, processes and runtimes.
//!
//! `renewals`, `subscriptions` and `unknown_outcomes` aim at single Redis commands. The others know no protocol.

mod network;
mod processes;
mod renewals;
mod runtimes;
mod slow_link;
mod subscriptions;
#[cfg(target_os = "linux")]
mod suspension;
mod unknown_outcomes;
