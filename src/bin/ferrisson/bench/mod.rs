//! `bench`: lock and unlock cycles on the user's servers.

mod load;

use std::convert::Infallible;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use clap::builder::RangedU64ValueParser;
use clap::{Arg, ArgMatches, Command};
use ferrisson::{Client, Error};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use load::{Load, Tally, Work};
use serde_json::json;
use tokio::time::sleep;

use crate::failure::{Exit, Result};
use crate::servers::Servers;
use crate::{duration, flag, output, value};

const MOST_TASKS: u64 = 10_000;
/// Every cycle's latency is kept.
const LONGEST_RUN: Duration = Duration::from_secs(300);

struct Options {
    tasks: usize,
    names: usize,
    hold: Duration,
    length: Duration,
}

pub fn command() -> Command {
    let count = |name, help| {
        let option = Arg::new(name).long(name).value_name("N").help(help);
        option.value_parser(RangedU64ValueParser::<usize>::new().range(1..=MOST_TASKS))
    };
    Command::new("bench")
        .about("Measure lock and unlock cycles, on locks of its own")
        .args([
            count("tasks", "How many tasks lock and unlock").default_value("64"),
            count("names", "How many locks they share [default: one each]"),
            duration::option("hold", "How long a task holds its lock").default_value("0"),
            duration::option("duration", "How long to measure, up to 5m").default_value("5s"),
            flag("json", "Print a JSON object"),
        ])
}

impl Options {
    fn of(arguments: &ArgMatches) -> Result<Self> {
        let tasks = *value(arguments, "tasks");
        let options = Self {
            tasks,
            names: arguments.get_one("names").copied().unwrap_or(tasks),
            hold: *value(arguments, "hold"),
            length: *value(arguments, "duration"),
        };
        let problem = if options.names > tasks {
            "--names must not be more than --tasks, since each task keeps to one name"
        } else if options.length > LONGEST_RUN {
            "--duration must be 5m at most"
        } else if options.length <= options.hold {
            "--duration must be longer than --hold"
        } else {
            return Ok(options);
        };
        Err(Exit::Usage.because(problem))
    }
}

pub async fn bench(servers: &Servers, arguments: &ArgMatches) -> Result<()> {
    let options = Options::of(arguments)?;
    let measured = servers.with_client(async |client| measure(client, &options).await);
    let mut tally = measured.await?;
    if tally.overlaps > 0 {
        let problem = format!("{} times, two tasks were inside one lock", tally.overlaps);
        return Err(Exit::Other.because(problem));
    }

    let rate = tally.cycles as f64 / options.length.as_secs_f64();
    let latencies = tally.quantiles([500, 900, 990, 999, 1000]);
    let [p50, p90, p99, p999, max] = latencies.map(|micros| micros / 1000.0);
    let Options {
        tasks,
        names,
        hold,
        length,
    } = options;
    if arguments.get_flag("json") {
        return output::print(json!({
            "tasks": tasks,
            "names": names,
            "hold_ms": hold.as_secs_f64() * 1000.0,
            "seconds": length.as_secs_f64(),
            "cycles": tally.cycles,
            "cycles_per_second": rate,
            "latency_ms": { "p50": p50, "p90": p90, "p99": p99, "p99.9": p999, "max": max },
        }));
    }
    output::print(format_args!(
        "tasks {tasks}, names {names}, hold {hold:?}\n\
         {} cycles in {length:?}: {rate:.0} a second\n\
         ms for a cycle: p50 {p50:.3}, p90 {p90:.3}, p99 {p99:.3}, p99.9 {p999:.3}, max {max:.3}",
        tally.cycles
    ))
}

async fn measure(client: &Client, options: &Options) -> Result<Tally> {
    // Until then, connections are made and scripts are loaded.
    let opens = Instant::now() + (options.length / 5).min(Duration::from_secs(1));
    let closes = opens + options.length;
    let load = Load {
        tasks: options.tasks,
        names: options.names,
        window: opens..closes,
    };
    let holding = Holding {
        time: options.hold,
        closes,
        holders: (0..options.names).map(|_| AtomicUsize::new(0)).collect(),
    };
    // The client's id is random, so these names are nobody else's.
    let lock = |number| client.get_lock(format!("ferrisson-bench:{}:{number}", client.id()));
    tokio::select! {
        tally = load.run(holding, lock) => tally.map_err(|error| match error.downcast::<Error>() {
            Ok(error) => (*error).into(),
            Err(other) => Exit::Other.because(other),
        }),
        never = show_progress(closes) => match never {},
    }
}

/// On standard error, if that is a terminal.
async fn show_progress(closes: Instant) -> Infallible {
    let began = Instant::now();
    let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%");
    let bar = ProgressBar::new((closes - began).as_millis() as u64)
        .with_style(style.expect("the template is valid"))
        .with_finish(ProgressFinish::AndClear);
    loop {
        bar.set_position(began.elapsed().as_millis() as u64);
        sleep(Duration::from_millis(100)).await;
    }
}

struct Holding {
    time: Duration,
    /// Nobody lingers after this, or the end would wait for each task's turn.
    closes: Instant,
    holders: Vec<AtomicUsize>,
}

impl Work for Holding {
    async fn inside(&self, name: usize, _: bool, _: Instant) -> bool {
        let is_alone = self.holders[name].fetch_add(1, SeqCst) == 0;
        if !self.time.is_zero() && Instant::now() < self.closes {
            sleep(self.time).await;
        }
        self.holders[name].fetch_sub(1, SeqCst);
        is_alone
    }
}
