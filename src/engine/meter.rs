//! Reports to the `metrics` facade. Without that feature, all this is nothing.

use futures_util::FutureExt;

#[cfg(feature = "metrics")]
pub(crate) use on::*;

#[cfg(not(feature = "metrics"))]
pub(crate) use off::*;

#[cfg(feature = "metrics")]
mod on {
    use metrics::{Gauge, Histogram, IntoF64, Key, Level, Metadata, counter, with_recorder};
    use tokio::time::Instant;

    use crate::error::LossReason;

    /// The keys of a gauge and a histogram. To make them costs more than to report.
    pub struct Series([Key; 2]);

    /// Counts in a gauge while it lives, and then records how long that was.
    pub struct Timed {
        gauge: Gauge,
        times: Histogram,
        since: Since,
    }

    /// As a value it is the seconds until now, so the clock is read only for a recorder.
    #[derive(Clone, Copy)]
    struct Since(Instant);

    impl Series {
        pub fn new(kind: &'static str, names: [&'static str; 2]) -> Self {
            Self(names.map(|name| Key::from_parts(name, &[("kind", kind)])))
        }

        pub fn begin(&self) -> Timed {
            static ORIGIN: Metadata =
                Metadata::new(module_path!(), Level::INFO, Some(module_path!()));
            let Self([gauge, times]) = self;
            let (gauge, times) = with_recorder(|it| {
                (
                    it.register_gauge(gauge, &ORIGIN),
                    it.register_histogram(times, &ORIGIN),
                )
            });
            gauge.increment(1);
            let since = Since(Instant::now());
            Timed {
                gauge,
                times,
                since,
            }
        }
    }

    impl IntoF64 for Since {
        fn into_f64(self) -> f64 {
            self.0.elapsed().as_secs_f64()
        }
    }

    impl Drop for Timed {
        fn drop(&mut self) {
            self.gauge.decrement(1);
            self.times.record(self.since);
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

    pub struct Series;

    impl Series {
        pub fn new(_: &'static str, _: [&'static str; 2]) -> Self {
            Self
        }

        pub fn begin(&self) -> Timed {
            Timed
        }
    }

    pub fn timed_out(_: &'static str) {}

    pub fn renewal_failed(_: &'static str) {}

    pub fn lost(_: &'static str, _: crate::error::LossReason) {}
}

/// What each acquisition of one kind reports to.
pub(crate) struct Meter {
    kind: &'static str,
    waits: Series,
    pub holds: Series,
}

impl Meter {
    pub fn new(kind: &'static str) -> Self {
        Self {
            waits: Series::new(kind, ["ferrisson_waiters", "ferrisson_wait_seconds"]),
            holds: Series::new(kind, ["ferrisson_holders", "ferrisson_hold_seconds"]),
            kind,
        }
    }

    /// Meters one acquisition, whose `None` is a timeout.
    pub fn wait<T, E>(
        &self,
        acquisition: impl Future<Output = Result<Option<T>, E>>,
    ) -> impl Future<Output = Result<Option<T>, E>> {
        let waiting = self.waits.begin();
        // An async function would need room for the acquisition twice.
        acquisition.map(move |outcome| {
            let _over = waiting;
            if let Ok(None) = outcome {
                timed_out(self.kind);
            }
            outcome
        })
    }
}
