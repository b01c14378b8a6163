//! Lock and unlock cycles of ferrisson and other libraries on throw-away servers: `cargo bench -- --help`.
//!
//! Every contender runs with its default settings, in processes of its own, in the same loop. They take turns round by
//! round, so that a slow spell of the machine falls on all of them.

#[path = "../../src/bin/ferrisson/bench/load.rs"]
mod load;
#[cfg(feature = "mysql")]
#[allow(dead_code)]
#[path = "../../tests/support/mysql_server.rs"]
mod mysql_server;
#[path = "../../tests/interop/peer.rs"]
mod peer;
#[allow(dead_code)]
#[path = "../../tests/support/redis_server.rs"]
mod redis_server;
#[cfg(feature = "zookeeper")]
#[allow(dead_code)]
#[path = "../../tests/support/zookeeper_server.rs"]
mod zookeeper_server;

mod arena;
mod contender;
mod cycle;
mod figures;
mod occupancy;
mod options;
mod report;
mod round;
mod servers;
mod worker;
mod workload;

use std::process::ExitCode;

use arena::Arena;
use contender::Contender;
use figures::Figures;
use load::Result;
use options::Options;
#[cfg(any(feature = "mysql", feature = "zookeeper"))]
use redis_server::process;
use report::Entry;
use workload::Workload;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let outcome = match arguments[..] {
        [worker::FLAG, library, ref urls @ ..] => worker::serve(library, urls),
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
    println!(
        "Redis {} on loopback, {} cores. Medians of {} rounds of {:?}; a cycle is a lock and an unlock.",
        servers::redis_version()?,
        std::thread::available_parallelism()?,
        options.rounds,
        options.round_length,
    );
    if cfg!(debug_assertions) {
        println!("This build is not optimized: its figures mean nothing.");
    }
    Arena::default().prove_check(&options.workloads)?;
    for backend in &options.backends {
        let mut contenders = options.contenders_of(backend);
        contenders.retain(|&each| !options.workloads_of(each).is_empty());
        if !contenders.is_empty() {
            println!("\n== {}", backend.key);
            compare(&contenders, options)?;
        }
    }
    println!("\nNo lock was seen with too many holders.");
    Ok(())
}

fn compare(contenders: &[Contender], options: &Options) -> Result<()> {
    let mut arena = Arena::default();
    warm_up_java(&mut arena, contenders, options)?;
    let mut results = Vec::new();
    for &workload in &options.workloads {
        let mut able = contenders.to_vec();
        able.retain(|contender| contender.is_measured_on(workload.object));
        if able.is_empty() {
            continue;
        }
        let entries = take_turns(&mut arena, &able, workload, options)?;
        report::print_workload(workload, &entries);
        results.push((workload, entries));
    }
    report::print_ratios(contenders, &results);
    Ok(())
}

fn warm_up_java(arena: &mut Arena, contenders: &[Contender], options: &Options) -> Result<()> {
    let mut styles = contenders.to_vec();
    styles.retain(|contender| contender.is_java());
    if styles.is_empty() || options.warm_up.is_zero() {
        return Ok(());
    }
    let workloads = options.workloads_of(styles[0]);
    let processes = workloads.iter().map(|workload| workload.processes);
    let jvms = processes.max().unwrap_or(0);
    for jvm in 0..jvms {
        let time = options.warm_up;
        eprintln!("Warming up JVM {} of {jvms} for {time:?}", jvm + 1);
        arena.warm_up(&styles, &workloads, jvm, time)?;
    }
    Ok(())
}

fn take_turns(
    arena: &mut Arena,
    contenders: &[Contender],
    workload: Workload,
    options: &Options,
) -> Result<Vec<Entry>> {
    let length = options.round_length;
    let mut entries = Vec::new();
    for &contender in contenders {
        // Not counted: connection pools, tables and compiled code adapt to this workload.
        arena.measure(contender, workload, length)?;
        let rounds = Vec::new();
        entries.push(Entry { contender, rounds });
    }
    for round in 0..options.rounds {
        // Each round has another contender go first.
        for turn in round..round + entries.len() {
            let entry = &mut entries[turn % contenders.len()];
            let tallies = arena.measure(entry.contender, workload, length)?;
            entry.rounds.push(Figures::of_round(tallies, length));
        }
    }
    Ok(entries)
}
