//! What many held locks and many waiters cost. Each client has default settings, and a process of its own.

pub mod client;
pub mod held;
pub mod waiters;

mod traffic;

use std::time::Duration;

/// The default. A waiter that hears nothing asks again after this long.
pub const WATCHDOG: Duration = Duration::from_secs(30);

fn name(number: usize) -> String {
    format!("/bench:scale:{number:07}")
}
