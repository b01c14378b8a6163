//! How long one Redisson thread waits for a lock that a ferrisson client keeps saturated.

use std::time::Duration;

use serde_json::{Value, json};

use crate::Result;
use crate::arena::{Arena, Part};
use crate::contender::Contender;
use crate::options::Options;
use crate::workload::Workload;

/// Rust goes on for this long after Java's last request, so that no shorter wait ends for want of rivals.
const OVERTIME: Duration = Duration::from_secs(1);

pub fn run(options: &Options) -> Result<Value> {
    let (mut arena, workload) = (Arena::default(), Workload::HOT);
    arena.warm_up(&[Contender::REDISSON], &[workload], options.warm_up)?;
    let mut contend = |length| {
        let part = |contender, length| Part {
            contender,
            process: 0,
            length,
        };
        let java = part(Contender::JAVA_WAITER, length);
        arena.run_checked(workload, &[java, part(Contender::OURS, length + OVERTIME)])
    };
    if options.measures {
        // Not counted: the JVM has hardly subscribed yet.
        contend(options.round_length)?;
    }
    let length = options.java_wait;
    let mut tallies = contend(length)?;

    let acquisitions = tallies[0].latency_micros.len();
    let [p50, p99, max] = (tallies[0].quantiles([500, 990, 1000])).map(|micros| micros / 1e3);
    let rate = tallies[1].cycles as f64 / (length + OVERTIME).as_secs_f64();
    println!(
        "Redisson got the lock {acquisitions} times in {length:?}: p50 {p50:.1} ms, p99 {p99:.1} ms, max {max:.1} ms.\n\
         ferrisson's {} tasks made {rate:.0} cycles a second meanwhile.",
        workload.tasks
    );
    Ok(json!({
        "seconds": length.as_secs_f64(),
        "acquisitions": acquisitions,
        "p50_ms": p50,
        "p99_ms": p99,
        "max_ms": max,
        "ferrisson_cycles_per_second": rate,
    }))
}
