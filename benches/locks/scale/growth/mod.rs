//! Whether a cost grows faster than its work, or somebody is stuck: each case at a size, and at ten times that.
//!
//! Each run has a server and a process of its own, so that one that is over the limit can be ended.

pub mod process;

mod multi;
mod permits;
mod queues;
mod trial;

use std::pin::Pin;

use serde_json::{Value, json};

use crate::Result;
use crate::options::Options;
use permits::Kind::{Expirable, Plain};
use process::Outcome;
use trial::Trial;

/// By name, which ends in the unit.
type Figures = Vec<(&'static str, f64)>;
type Running = Pin<Box<dyn Future<Output = Result<Figures>>>>;

pub struct Case {
    /// Selects it on the command line.
    pub key: &'static str,
    pub title: &'static str,
    /// The smaller `n`.
    size: usize,
    run: fn(Trial) -> Running,
}

pub const CASES: &[Case] = &[
    Case {
        key: "queue",
        title: "n lock() waiters on one name are all served",
        size: 6000,
        run: |trial| Box::pin(queues::serve_all(trial)),
    },
    Case {
        key: "fair-timeouts",
        title: "n fair waiters time out together",
        size: 3000,
        run: |trial| Box::pin(queues::time_out_together(trial)),
    },
    Case {
        key: "fair-outage",
        title: "n fair waiters during an outage",
        size: 1000,
        run: |trial| Box::pin(queues::outage(trial, queues::fair_lock)),
    },
    Case {
        key: "write-outage",
        title: "n write waiters during an outage",
        size: 1000,
        run: |trial| Box::pin(queues::outage(trial, queues::write_lock)),
    },
    Case {
        key: "permit-guard",
        title: "one guard for n expirable permits",
        size: 1000,
        run: |trial| Box::pin(permits::one_guard(trial)),
    },
    Case {
        key: "multi",
        title: "a multi-lock of n members",
        size: 200,
        run: |trial| Box::pin(multi::many_members(trial)),
    },
    Case {
        key: "multi-busy",
        title: "a multi-lock of two locks, each saturated by n tasks of its client",
        size: 16,
        run: |trial| Box::pin(multi::over_busy_locks(trial.client.clone(), trial)),
    },
    Case {
        key: "multi-rival",
        title: "a multi-lock of two locks, each saturated by n tasks of another client",
        size: 16,
        run: |trial| Box::pin(multi::over_busy_locks(trial.rival.clone(), trial)),
    },
    Case {
        key: "big-semaphore",
        title: "a waiter for all 8 permits, among n tasks that take one",
        size: 16,
        run: |trial| Box::pin(permits::big_among_small(trial, Plain)),
    },
    Case {
        key: "big-permits",
        title: "a waiter for all 8 expirable permits, among n tasks that take one",
        size: 16,
        run: |trial| Box::pin(permits::big_among_small(trial, Expirable)),
    },
    Case {
        key: "small-semaphore",
        title: "n waiters for one permit, behind a waiter for more than exist",
        size: 100,
        run: |trial| Box::pin(permits::small_behind_big(trial, Plain)),
    },
    Case {
        key: "small-permits",
        title: "n waiters for one expirable permit, behind a waiter for more than exist",
        size: 100,
        run: |trial| Box::pin(permits::small_behind_big(trial, Expirable)),
    },
];

pub fn run(case: &Case, options: &Options) -> Result<Value> {
    println!("{}", case.title);
    let size = if options.measures {
        case.size
    } else {
        (case.size / 100).max(2)
    };
    let mut smaller = Value::Null;
    let measure = |n: usize| {
        let (text, report) = match process::run(case, n, options)? {
            Outcome::Finished(figures) => {
                let text = describe(&figures, &smaller);
                smaller = figures.clone();
                (text, json!({ "n": n, "figures": figures }))
            }
            Outcome::OverLimit(limit) => (
                format!("over the limit of {limit}"),
                json!({ "n": n, "over_the_limit": limit }),
            ),
            Outcome::Failed(error) => (
                format!("failed: {error}"),
                json!({ "n": n, "error": error }),
            ),
        };
        println!("  n = {n:<7}{text}");
        Ok(report)
    };
    [size, 10 * size].into_iter().map(measure).collect()
}

/// Fails if `run` has reported an error.
pub fn check(case: &Case, reports: &Value) -> Result<()> {
    let mut reports = reports.as_array().into_iter().flatten();
    match reports.find_map(|report| report["error"].as_str()) {
        Some(error) => Err(format!("{}: {error}", case.key).into()),
        None => Ok(()),
    }
}

/// Gives each figure also as a multiple of the smaller run's, if there was one.
fn describe(figures: &Value, smaller: &Value) -> String {
    let describe_one = |(name, value): (&String, &Value)| {
        let value = value.as_f64().unwrap_or(f64::NAN);
        match smaller[name].as_f64() {
            Some(before) if before > 0.0 => format!("{name} {value:.1} ({:.1}x)", value / before),
            _ => format!("{name} {value:.1}"),
        }
    };
    let figures = figures.as_object().into_iter().flatten();
    Vec::from_iter(figures.map(describe_one)).join(", ")
}
