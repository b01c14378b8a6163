//! Lock and unlock cycles of ferrisson and other libraries on throw-away servers: `cargo bench -- --help`.
//!
//! Every contender runs with its default settings, in processes of its own, in the same loop.

#[path = "../../src/bin/ferrisson/bench/load.rs"]
mod load;

mod arena;
mod chart;
mod comparison;
mod contender;
mod cycle;
mod delay;
mod figures;
mod java_waiter;
mod machine;
mod occupancy;
mod options;
mod report;
mod results;
mod round;
mod scale;
mod servers;
mod standing;
mod worker;
mod workload;

use std::process::ExitCode;

use arena::Arena;
use load::Result;
use machine::Machine;
use options::Options;
use results::Results;
use workload::Study;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let outcome = match arguments[..] {
        [worker::FLAG, library, ref urls @ ..] => worker::serve(library, urls),
        [scale::client::FLAG, url] => scale::client::serve(url),
        _ if arguments.contains(&"--help") => {
            println!("{}", options::usage());
            Ok(())
        }
        _ => Options::parse(&arguments).and_then(|options| run(&options)),
    };
    outcome
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(options: &Options) -> Result<()> {
    let machine = Machine::examine()?;
    let mut results = Results::begin(options, &machine)?;
    let (rounds, length) = (options.rounds, options.round_length);
    let caption = format!("Medians of {rounds} rounds of {length:?}. {machine}.");
    println!("{caption} A cycle is a lock and an unlock.");
    if cfg!(debug_assertions) {
        println!("This build is not optimized: its figures mean nothing.");
    }
    Arena::default().prove_check(&options.workloads)?;
    for backend in &options.backends {
        let mut contenders = options.contenders_of(backend);
        contenders.retain(|&each| !options.workloads_of(each).is_empty());
        if !contenders.is_empty() {
            println!("\n== {}: {}", backend.key, backend.title);
            let comparison = comparison::run(&contenders, options)?;
            results.add_backend(backend, &comparison, &caption)?;
            println!("No lock was seen with too many holders.");
        }
    }
    for &study in &options.studies {
        println!("\n== {}", study.key());
        let figures = match study {
            Study::JavaWaiter => java_waiter::run(options)?,
            Study::Held => scale::held::run(options)?,
            Study::Waiters => scale::waiters::run(options)?,
        };
        results.add(study.key(), figures.clone())?;
        if study == Study::Held {
            scale::held::check(&figures)?;
        }
    }
    results.finish()
}
