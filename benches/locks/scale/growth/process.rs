//! Both ends of the process in which a case runs once. It tells the benchmark what to do, and then how it ended.

use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use ferrisson::Client;
use harness::peer::{PATIENCE, Peer};
use harness::redis_server::RedisServer;
use serde_json::Value;

use super::trial::Trial;
use super::{CASES, Case};
use crate::Result;
use crate::options::Options;
use crate::results::millis;
use crate::scale::usage;

/// The first argument of the process. The arguments of `serve` follow.
pub const FLAG: &str = "--growth-case";
const MOST_GIGABYTES: usize = 2;
const LOOK_EVERY: Duration = Duration::from_millis(50);

pub enum Outcome {
    Finished(Value),
    /// Says which.
    OverLimit(String),
    Failed(String),
}

pub fn run(case: &Case, n: usize, options: &Options) -> Result<Outcome> {
    let mut server = RedisServer::try_start(&[])?;
    let limit = options.limit + options.stay;
    let mut command = Command::new(std::env::current_exe()?);
    command.args([FLAG, case.key, &server.url(), &n.to_string()]);
    command.args([options.stay, limit].map(|time| time.as_millis().to_string()));
    let mut process = Peer::spawn(&mut command);
    loop {
        let reply = match process.outcome_within(limit + PATIENCE) {
            Ok(reply) => reply,
            Err(error) => return Ok(Outcome::Failed(error)),
        };
        match reply.split_once('\t') {
            Some(("server", "freeze")) => server.freeze(),
            Some(("server", "thaw")) => server.thaw(),
            Some(("over", limit)) => return Ok(Outcome::OverLimit(limit.to_owned())),
            Some(("figures", figures)) => return Ok(Outcome::Finished(figures.parse()?)),
            _ => return Err(format!("not a reply: {reply}").into()),
        }
    }
}

/// Has the benchmark freeze the server for this long.
pub async fn freeze_server(time: Duration) {
    println!("ok\tserver\tfreeze");
    tokio::time::sleep(time).await;
    println!("ok\tserver\tthaw");
}

#[tokio::main]
pub async fn serve(arguments: &[&str]) -> Result<()> {
    let &[key, url, n, stay, limit] = arguments else {
        return Err(format!("not a case: {arguments:?}").into());
    };
    let case = CASES
        .iter()
        .find(|case| case.key == key)
        .ok_or("no such case")?;
    let trial = Trial {
        client: Client::connect(url).await?,
        rival: Client::connect(url).await?,
        n: n.parse()?,
        stay: Duration::from_millis(stay.parse()?),
    };
    let limit = Duration::from_millis(limit.parse()?);
    println!("ok\tready");
    // On a thread of its own, since a case that is stuck may keep all of tokio's busy.
    thread::spawn(move || end_over_limit(limit));
    match measure(case, trial.clone()).await {
        Ok(figures) => println!("ok\tfigures\t{figures}"),
        Err(error) => println!("error\t{error}"),
    }
    // Some cases leave their waiters behind, and nobody needs those to end in order.
    std::process::exit(0)
}

async fn measure(case: &Case, trial: Trial) -> Result<Value> {
    let (bytes_before, cpu_before) = (usage::resident_bytes()?, usage::cpu_time()?);
    let mut figures = (case.run)(trial).await?;
    let growth = usage::peak_bytes()?.saturating_sub(bytes_before);
    figures.push(("peak_growth_mb", growth as f64 / 1e6));
    figures.push(("process_cpu_ms", millis(usage::cpu_time()? - cpu_before)));
    Ok(Value::from_iter(figures))
}

fn end_over_limit(limit: Duration) {
    let began = Instant::now();
    let exceeded = loop {
        thread::sleep(LOOK_EVERY);
        if began.elapsed() > limit {
            break format!("{limit:?}");
        }
        if usage::resident_bytes().is_ok_and(|bytes| bytes >> 30 >= MOST_GIGABYTES) {
            break format!("{MOST_GIGABYTES} GiB");
        }
    };
    println!("ok\tover\t{exceeded}");
    std::process::exit(0)
}
