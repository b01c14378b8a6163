//! Lock and unlock cycles of ferrisson and other libraries on throw-away servers: `cargo bench -- --help`.
//!
//! Every contender runs with its default settings, in processes of its own, in the same loop.

#[path = "../../src/bin/ferrisson/bench/load.rs"]
mod load;

mod allocations;
mod allocator;
mod arena;
mod calls;
mod chart;
mod comparison;
mod contender;
mod cycle;
mod data;
mod delay;
mod figures;
mod java_waiter;
mod machine;
mod object;
mod occupancy;
mod options;
mod redis_rs;
mod report;
mod results;
mod round;
mod scale;
mod servers;
mod standing;
mod study;
mod table;
mod ways;
mod worker;
mod workload;

use std::process::ExitCode;

use arena::Arena;
use load::Result;
use machine::Machine;
use options::Options;
use results::Results;
use scale::growth;
use servers::Setup;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let outcome = match arguments[..] {
        [worker::FLAG, library, ref urls @ ..] => worker::serve(library, urls),
        [scale::client::FLAG, url] => scale::client::serve(url),
        [growth::process::FLAG, ref case @ ..] => growth::process::serve(case),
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
    println!("{caption} A cycle is a lock and an unlock, or their like.");
    if cfg!(debug_assertions) {
        println!("This build is not optimized: its figures mean nothing.");
    }
    Arena::default().prove_check(&options.workloads)?;
    compare(options, &mut results, &caption)?;
    // A study that shows a fault costs no later one its figures.
    let mut verdict = Ok(());
    for &study in &options.studies {
        println!("\n== {}", study.key());
        let figures = study.run(options)?;
        verdict = verdict.and(study.check(&figures));
        results.add(study.key(), figures)?;
    }
    results.finish()?;
    verdict
}

fn compare(options: &Options, results: &mut Results, caption: &str) -> Result<()> {
    let (mut arena, mut links) = (Arena::default(), Vec::new());
    for &backend in &options.backends {
        let mut contenders = options.contenders_of(&backend);
        contenders.retain(|&each| !options.workloads_of(each).is_empty());
        let Some(&first) = contenders.first() else {
            continue;
        };
        // The distant Redis follows the near one, and takes over its warm JVMs.
        if first.setup != Setup::Distant {
            arena = Arena::default();
        }
        println!("\n== {}: {}", backend.key, backend.title);
        let comparison = comparison::run(&mut arena, backend, &contenders, options)?;
        results.add_backend(&comparison, caption)?;
        println!("No lock was seen with too many holders.");
        if first.setup.is_one_redis() {
            links.push(comparison);
        }
    }
    if !links.is_empty() {
        let table = table::write(&links, caption);
        println!("\n{table}");
        results.add_file("links.md", &table)?;
        results.add_file("links.svg", &chart::draw(&links, caption))?;
    }
    Ok(())
}
