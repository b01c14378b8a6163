//! A clock that all processes of a machine share, and that counts suspension on Linux and Apple's systems. The
//! command line includes this file too.

use std::time::Duration;

use nix::time::ClockId;

#[cfg(any(target_os = "linux", target_os = "android"))]
const CLOCK: ClockId = ClockId::CLOCK_BOOTTIME;
#[cfg(not(any(target_os = "linux", target_os = "android")))]
const CLOCK: ClockId = ClockId::CLOCK_MONOTONIC;

pub(crate) fn since_boot() -> Duration {
    CLOCK.now().expect("the system has this clock").into()
}
