//! What the `metrics` facade gets.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use ferrisson::{Client, Result};
use metrics::{
    Counter, CounterFn, Gauge, GaugeFn, Histogram, HistogramFn, Key, KeyName, Metadata, Recorder,
    SharedString, Unit,
};
use parking_lot::Mutex;
use tokio::time::sleep;

/// Adds up all that each series gets.
#[derive(Clone, Default)]
struct Sums(Arc<Mutex<BTreeMap<String, f64>>>);

struct Series(Sums, String);

impl Sums {
    fn series(&self, key: &Key) -> Arc<Series> {
        let words = [key.name()]
            .into_iter()
            .chain(key.labels().map(|it| it.value()));
        Arc::new(Series(self.clone(), Vec::from_iter(words).join(" ")))
    }

    fn of(&self, series: &str) -> i64 {
        self.0
            .lock()
            .get(series)
            .map_or(0, |sum| sum.round() as i64)
    }
}

impl HistogramFn for Series {
    fn record(&self, value: f64) {
        *self.0.0.lock().entry(self.1.clone()).or_default() += value;
    }
}

impl CounterFn for Series {
    fn increment(&self, value: u64) {
        self.record(value as f64);
    }

    fn absolute(&self, _: u64) {
        panic!("two clients would overwrite each other");
    }
}

impl GaugeFn for Series {
    fn increment(&self, value: f64) {
        self.record(value);
    }

    fn decrement(&self, value: f64) {
        self.record(-value);
    }

    fn set(&self, _: f64) {
        panic!("two clients would overwrite each other");
    }
}

impl Recorder for Sums {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        Counter::from_arc(self.series(key))
    }

    fn register_gauge(&self, key: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::from_arc(self.series(key))
    }

    fn register_histogram(&self, key: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::from_arc(self.series(key))
    }
}

#[tokio::test(start_paused = true)]
async fn waits_holds_and_losses_are_reported_with_no_name() -> Result<()> {
    let sums = Sums::default();
    let _recording = metrics::set_default_local_recorder(&sums);
    let gauges = || ["ferrisson_holders lock", "ferrisson_waiters lock"].map(|it| sums.of(it));
    let client = Client::connect("memory://").await?;
    let lock = client.get_lock("orders");

    let guard = lock.acquire().await?;
    let look = async {
        sleep(Duration::from_secs(1)).await;
        gauges()
    };
    let (busy, meanwhile) = tokio::join!(lock.try_lock_for(Duration::from_secs(5)), look);
    assert_eq!((busy?, meanwhile), (false, [1, 1]));
    sleep(Duration::from_secs(2)).await;
    guard.unlock().await?;
    assert_eq!(sums.of("ferrisson_timeouts_total lock"), 1);
    assert_eq!(sums.of("ferrisson_wait_seconds lock"), 5);
    assert_eq!(sums.of("ferrisson_hold_seconds lock"), 7);

    let guard = lock.acquire().await?;
    client.memory().unwrap().set_available(false);
    guard.lost().await;
    assert!(sums.of("ferrisson_renewal_failures_total lock") > 0);
    assert_eq!(sums.of("ferrisson_losses_total lock unconfirmed"), 1);
    assert_eq!(gauges(), [0, 0]);
    assert!(
        sums.0
            .lock()
            .keys()
            .all(|series| !series.contains("orders"))
    );
    Ok(())
}
