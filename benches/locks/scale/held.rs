//! One client keeps many locks, renewed by its watchdog.
//!
//! Bytes a lock are the growth of the process's resident memory since just before the first, so they include what
//! the allocator wastes and what renewals need. The benchmark keeps no name and no handle: only the guards, in vectors
//! of the exact size. Those are the caller's memory, so the peak is also given without them.

use std::thread;
use std::time::{Duration, Instant};

use ferrisson::LockGuard;
use harness::redis_server::RedisServer;
use serde_json::{Value, json};

use super::client::ClientProcess;
use super::traffic::Traffic;
use super::{WATCHDOG, name};
use crate::Result;
use crate::options::Options;
use crate::results::millis;

/// Under the time for which a process may take to reply.
const ACQUIRE_LIMIT: Duration = Duration::from_secs(40);

/// Each size has a server and a client of its own, and the machine to itself.
pub fn run(options: &Options) -> Result<Value> {
    let hold = |&locks: &usize| {
        let Some(mut holder) = Holder::acquire(locks)? else {
            println!("\n{locks} locks: over the limit of {ACQUIRE_LIMIT:?} to acquire them");
            return Ok(json!({ "locks": locks, "over_the_limit": format!("{ACQUIRE_LIMIT:?}") }));
        };
        let mark = holder.mark()?;
        eprintln!("Holding for {:?}", options.hold);
        thread::sleep(options.hold);
        holder.report(mark)
    };
    options.held.iter().map(hold).collect()
}

/// Fails if `run` has reported a loss.
pub fn check(reports: &Value) -> Result<()> {
    let kept_all = |report: &Value| {
        let lost = report.get("lost");
        lost.is_none_or(|lost| *lost == json!({ "by_guards": 0, "by_keys": 0 }))
    };
    match reports.as_array() {
        Some(reports) if reports.iter().all(kept_all) => Ok(()),
        _ => Err("a client lost locks that it held".into()),
    }
}

struct Holder {
    client: ClientProcess,
    server: RedisServer,
    locks: usize,
    time_to_acquire: Duration,
    bytes_before: usize,
    bytes_acquired: usize,
}

/// From here on, the client only renews.
struct Mark {
    time: Instant,
    cpu_micros: usize,
}

impl Holder {
    /// `None` if that is over the limit.
    fn acquire(locks: usize) -> Result<Option<Self>> {
        let server = RedisServer::try_start(&[])?;
        let mut client = ClientProcess::start(&server.url())?;
        let bytes_before = client.ask("resident-bytes", &[])?;
        let began = Instant::now();
        if client.ask("acquire", &[locks, ACQUIRE_LIMIT.as_millis() as usize])? < locks {
            return Ok(None);
        }
        Ok(Some(Self {
            time_to_acquire: began.elapsed(),
            bytes_acquired: client.ask("resident-bytes", &[])?,
            bytes_before,
            client,
            server,
            locks,
        }))
    }

    fn mark(&mut self) -> Result<Mark> {
        Traffic::reset(&self.server)?;
        Ok(Mark {
            time: Instant::now(),
            cpu_micros: self.client.ask("cpu-micros", &[])?,
        })
    }

    fn report(mut self, mark: Mark) -> Result<Value> {
        let (locks, time_to_acquire) = (self.locks, self.time_to_acquire);
        let held_for = mark.time.elapsed();
        let traffic = Traffic::read(&self.server)?;
        let cpu_micros = self.client.ask("cpu-micros", &[])? - mark.cpu_micros;
        let passes = held_for.div_duration_f64(WATCHDOG / 3);
        let totals = [cpu_micros as u64, traffic.script_calls(), traffic.total()];
        let [cpu, calls, commands] = totals.map(|total| total as f64 / passes);
        let cpu = cpu / 1e3;
        let pass = json!({ "client_cpu_ms": cpu, "script_calls": calls, "commands": commands });

        let [acquired, at_end, peak] = [
            self.bytes_acquired,
            self.client.ask("resident-bytes", &[])?,
            self.client.ask("peak-bytes", &[])?,
        ]
        .map(|bytes| bytes.saturating_sub(self.bytes_before) / locks);
        let guard = size_of::<LockGuard>();
        let without_guard = peak.saturating_sub(guard);
        let by_guards = locks - self.client.ask("held", &[])?;
        let by_keys = locks - self.keys_left()?;
        // All but the one that asks.
        let clients: String = self.server.ask(&["CLIENT", "LIST"])?;
        let connections = clients.lines().count() - 1;

        println!(
            "\n{locks} locks, acquired in {time_to_acquire:.2?} and held for {held_for:.1?}
  lost            {by_guards} by the guards, {by_keys} by the server's keys
  bytes a lock    {acquired} once acquired, {at_end} at the end, {peak} at the peak
                  {without_guard} at the peak without the {guard} of the guard, which the caller keeps
  connections     {connections}"
        );
        if passes >= 1.0 {
            println!(
                "  a renewal pass  {cpu:.1} ms of the client's CPU, {calls:.0} script calls, \
                 {commands:.0} commands with those in scripts"
            );
        }
        Ok(json!({
            "locks": locks,
            "acquire_ms": millis(time_to_acquire),
            "held_ms": millis(held_for),
            "lost": { "by_guards": by_guards, "by_keys": by_keys },
            "bytes_a_lock": {
                "acquired": acquired,
                "at_end": at_end,
                "peak": peak,
                "peak_without_guard": without_guard,
            },
            "connections": connections,
            "renewal_pass": (passes >= 1.0).then_some(pass),
            "commands_while_held": traffic.0,
        }))
    }

    fn keys_left(&self) -> Result<usize> {
        let names: Vec<String> = (0..self.locks).map(name).collect();
        let mut connection = self.server.admin();
        let existing = |names| {
            redis::cmd("EXISTS")
                .arg(names)
                .query::<usize>(&mut connection)
        };
        Ok(names
            .chunks(1000)
            .map(existing)
            .sum::<redis::RedisResult<_>>()?)
    }
}
