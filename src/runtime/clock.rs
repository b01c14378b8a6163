//! The clock that validity is measured by. It goes on while the machine is suspended, as a server's does.
//!
//! The standard clock, which tokio's timers use, stands still meanwhile. So after a suspension the two differ for
//! good: never compare [`now`] with `Instant::now()`, and wait for one of its times only through this module.

use tokio::time::{Instant, Sleep, Timeout, sleep, timeout};

#[cfg(any(target_os = "linux", target_os = "android", target_vendor = "apple"))]
pub(crate) fn now() -> Instant {
    use std::sync::LazyLock;
    use std::time::Duration;

    use super::boot_clock::since_boot;

    static START: LazyLock<(std::time::Instant, Duration)> =
        LazyLock::new(|| (std::time::Instant::now(), since_boot()));
    let (start, at_start) = *START;
    (start + since_boot().saturating_sub(at_start)).into()
}

/// The standard clock of Windows counts suspension.
#[cfg(not(any(target_os = "linux", target_os = "android", target_vendor = "apple")))]
pub(crate) fn now() -> Instant {
    std::time::Instant::now().into()
}

#[cfg_attr(not(feature = "zookeeper"), expect(dead_code))]
pub(crate) fn sleep_until(time: Instant) -> Sleep {
    sleep(time - now())
}

#[cfg_attr(not(feature = "mysql"), expect(dead_code))]
pub(crate) fn timeout_at<F: Future>(time: Instant, future: F) -> Timeout<F> {
    timeout(time - now(), future)
}
