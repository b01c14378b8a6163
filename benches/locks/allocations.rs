//! How often a cycle of plain calls allocates, in all the threads of a client's process.

use std::time::{Duration, Instant};

use ferrisson::{Client, RLock};
use harness::redis_server::RedisServer;
use serde_json::{Value, json};

use crate::load::{Load, Work};
use crate::options::Options;
use crate::workload::Workload;
use crate::{Result, allocator};

/// It runs in the benchmark's own process, which does nothing else meanwhile.
#[tokio::main]
pub async fn run(options: &Options) -> Result<Value> {
    let server = RedisServer::try_start(&[])?;
    let client = Client::connect(server.url()).await?;
    let mut reports = Vec::new();
    for Workload { title, tasks, .. } in [Workload::SINGLE, Workload::NAMES_256] {
        let named = |number| client.get_lock(format!("/bench:allocations:{number}"));
        let locks: Vec<RLock> = (0..tasks).map(named).collect();
        // Not counted: scripts are loaded, and buffers and tables grow.
        cycle(&locks, options.round_length / 4).await?;
        let (cycles, count) = allocator::count_during(cycle(&locks, options.round_length)).await;
        let cycles = cycles?;
        let each = count as f64 / cycles as f64;
        println!("  {title:<26}{each:>6.1} allocations a cycle, in {cycles} cycles");
        reports.push(json!({ "tasks": tasks, "cycles": cycles, "allocations_a_cycle": each }));
    }
    Ok(reports.into())
}

/// Runs a task on each lock, and returns the number of their cycles. The loop itself allocates about ten times a task.
async fn cycle(locks: &[RLock], length: Duration) -> Result<usize> {
    let now = Instant::now();
    let load = Load {
        tasks: locks.len(),
        names: locks.len(),
        window: now..now + length,
    };
    let tally = load.run(Nothing, |name| locks[name].clone()).await?;
    Ok(tally.latency_micros.len())
}

struct Nothing;

impl Work for Nothing {
    async fn inside(&self, _: usize, _: bool, _: Instant) -> bool {
        true
    }
}
