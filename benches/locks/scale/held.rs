//! One client keeps many locks, renewed by its watchdog.

use std::thread;
use std::time::{Duration, Instant};

use harness::redis_server::RedisServer;
use serde_json::{Value, json};

use super::client::ClientProcess;
use super::traffic::Traffic;
use super::{WATCHDOG, name};
use crate::Result;
use crate::options::Options;
use crate::results::millis;

/// Each size has a server and a client of its own. They acquire one after another, and then hold side by side.
pub fn run(options: &Options) -> Result<Value> {
    let holders = options.held.iter().map(|&locks| Holder::acquire(locks));
    let mut holders = holders.collect::<Result<Vec<_>>>()?;
    let marks = holders.iter_mut().map(Holder::mark);
    let marks = marks.collect::<Result<Vec<_>>>()?;
    eprintln!("Holding for {:?}", options.hold);
    thread::sleep(options.hold);
    let reports = holders.into_iter().zip(marks);
    reports.map(|(holder, mark)| holder.report(mark)).collect()
}

/// Fails if `run` has reported a loss.
pub fn check(reports: &Value) -> Result<()> {
    let kept_all = |report: &Value| report["lost"] == json!({ "by_guards": 0, "by_keys": 0 });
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
    fn acquire(locks: usize) -> Result<Self> {
        let server = RedisServer::try_start(&[])?;
        let mut client = ClientProcess::start(&server.url())?;
        let bytes_before = client.ask("resident-bytes", &[])?;
        let began = Instant::now();
        client.ask("acquire", &[locks])?;
        Ok(Self {
            time_to_acquire: began.elapsed(),
            bytes_acquired: client.ask("resident-bytes", &[])?,
            bytes_before,
            client,
            server,
            locks,
        })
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
        let by_guards = locks - self.client.ask("held", &[])?;
        let by_keys = locks - self.keys_left()?;
        // All but the one that asks.
        let clients: String = self.server.ask(&["CLIENT", "LIST"])?;
        let connections = clients.lines().count() - 1;

        println!(
            "\n{locks} locks, acquired in {time_to_acquire:.2?} and held for {held_for:.1?}
  lost            {by_guards} by the guards, {by_keys} by the server's keys
  bytes a lock    {acquired} once acquired, {at_end} at the end, {peak} at the peak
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
            "bytes_a_lock": { "acquired": acquired, "at_end": at_end, "peak": peak },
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
