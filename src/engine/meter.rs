//! Reports to the `metrics` facade. Without that feature, all this is nothing.

use futures_util::FutureExt;

#[cfg(feature = "metrics")]
pub(crate) use on::*;

#[cfg(not(feature = "metrics"))]
pub(crate) use off::*;

#[cfg(feature = "metrics")]
mod on {
    use metrics::{Gauge, Histogram, counter, gauge, histogram};
    use tokio::time::Instant;

    use crate::error::LossReason;

    /// Counts in a gauge while it lives, and then records how long that was.
    pub struct Timed {
        gauge: Gauge,
        times: Histogram,
        since: Instant,
    }

    impl Timed {
        fn new(gauge: Gauge, times: Histogram) -> Self {
            gauge.increment(1);
            let since = Instant::now();
            Self {
                gauge,
                times,
                since,
            }
        }

        pub fn waiting(kind: &'static str) -> Self {
            let times = histogram!("ferrisson_wait_seconds", "kind" => kind);
            Self::new(gauge!("ferrisson_waiters", "kind" => kind), times)
        }

        pub fn holding(kind: &'static str) -> Self {
            let times = histogram!("ferrisson_hold_seconds", "kind" => kind);
            Self::new(gauge!("ferrisson_holders", "kind" => kind), times)
        }
    }

    impl Drop for Timed {
        fn drop(&mut self) {
            self.gauge.decrement(1);
            self.times.record(self.since.elapsed());
        }
    }

    pub fn timed_out(kind: &'static str) {
        counter!("ferrisson_timeouts_total", "kind" => kind).increment(1);
    }

    pub fn renewal_failed(kind: &'static str) {
        counter!("ferrisson_renewal_failures_total", "kind" => kind).increment(1);
    }

    pub fn lost(kind: &'static str, reason: LossReason) {
        let reason = match reason {
            LossReason::Expired => "expired",
            LossReason::Removed => "removed",
            LossReason::Unconfirmed => "unconfirmed",
            LossReason::MaxHoldTime => "max_hold_time",
            LossReason::Shutdown => "shutdown",
        };
        counter!("ferrisson_losses_total", "kind" => kind, "reason" => reason).increment(1);
    }
}

#[cfg(not(feature = "metrics"))]
mod off {
    pub struct Timed;

    impl Timed {
        pub fn waiting(_: &'static str) -> Self {
            Self
        }

        pub fn holding(_: &'static str) -> Self {
            Self
        }
    }

    pub fn timed_out(_: &'static str) {}

    pub fn renewal_failed(_: &'static str) {}

    pub fn lost(_: &'static str, _: crate::error::LossReason) {}
}

/// Meters one acquisition, whose `None` is a timeout.
pub(crate) fn wait<T, E>(
    kind: &'static str,
    acquisition: impl Future<Output = Result<Option<T>, E>>,
) -> impl Future<Output = Result<Option<T>, E>> {
    let waiting = Timed::waiting(kind);
    // An async function would need room for the acquisition twice.
    acquisition.map(move |outcome| {
        let _over = waiting;
        if let Ok(None) = outcome {
            timed_out(kind);
        }
        outcome
    })
}
