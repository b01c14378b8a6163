//! The contenders of one backend take turns, so that a slow spell of the machine falls on all of them.

use std::time::Duration;

use crate::arena::Arena;
use crate::contender::Contender;
use crate::figures::Figures;
use crate::options::Options;
use crate::standing::{Entry, Standing};
use crate::workload::Workload;
use crate::{Result, report};

pub struct Comparison {
    pub standings: Vec<Standing>,
    /// What a proxy in front of the server added to a `PING`.
    pub added_round_trip: Option<Duration>,
}

pub fn run(contenders: &[Contender], options: &Options) -> Result<Comparison> {
    let mut arena = Arena::default();
    let added_round_trip = arena.servers(contenders[0].setup)?.added_round_trip;
    if let Some(added) = added_round_trip {
        println!("The proxy adds {added:.2?} to the median PING.");
    }
    warm_up_java(&mut arena, contenders, options)?;
    let mut standings = Vec::new();
    for &workload in &options.workloads {
        let mut able = contenders.to_vec();
        able.retain(|contender| contender.is_measured_on(workload.object));
        if able.is_empty() {
            continue;
        }
        let entries = take_turns(&mut arena, &able, workload, options)?;
        let standing = Standing { workload, entries };
        report::print_standing(&standing);
        standings.push(standing);
    }
    report::print_ratios(contenders, &standings);
    Ok(Comparison {
        standings,
        added_round_trip,
    })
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
        if options.measures {
            // Not counted: connection pools, tables and compiled code adapt to this workload.
            arena.measure(contender, workload, length)?;
        }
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
