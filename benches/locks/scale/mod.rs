//! What many held locks and many waiters cost. Each client has default settings, and a process of its own.

pub mod client;
pub mod growth;
pub mod held;
pub mod waiters;

mod traffic;
mod usage;

use std::time::Duration;

/// The default. A waiter that hears nothing asks again after this long.
pub const WATCHDOG: Duration = Duration::from_secs(30);
/// Outlasts a measurement, and needs no renewal.
const LONG_LEASE: Duration = Duration::from_secs(600);

fn name(number: usize) -> String {
    format!("/bench:scale:{number:07}")
}
