//! The contenders of one backend take turns, so that a slow spell of the machine falls on all of them.

use crate::arena::Arena;
use crate::contender::{Backend, Contender};
use crate::delay::Added;
use crate::figures::Figures;
use crate::options::Options;
use crate::standing::{Entry, Standing};
use crate::workload::Workload;
use crate::{Result, report};

pub struct Comparison {
    pub backend: Backend,
    pub standings: Vec<Standing>,
    /// By a proxy in front of the server.
    pub added: Option<Added>,
}

impl Comparison {
    /// Names its column in a chart or a table.
    pub fn heading(&self) -> String {
        match self.added {
            Some(added) => format!("+{:.1} ms", added.to_ping.as_secs_f64() * 1e3),
            None if self.backend.contenders[0].setup.is_one_redis() => "Loopback".to_owned(),
            None => format!("On {}", self.backend.title),
        }
    }

    pub fn standing(&self, workload: Workload) -> Option<&Standing> {
        self.standings.iter().find(|each| each.workload == workload)
    }
}

/// Those that ran in any of them.
pub fn workloads_in(comparisons: &[Comparison]) -> impl Iterator<Item = Workload> {
    let ran = |&workload: &Workload| {
        comparisons
            .iter()
            .any(|each| each.standing(workload).is_some())
    };
    Workload::ALL.into_iter().filter(ran)
}

pub fn run(
    arena: &mut Arena,
    backend: Backend,
    contenders: &[Contender],
    options: &Options,
) -> Result<Comparison> {
    let added = arena.servers(contenders[0].setup)?.added;
    if let Some(added) = added {
        println!("{added}");
    }
    let mut java = contenders.to_vec();
    java.retain(|contender| contender.is_java());
    if let Some(&first) = java.first() {
        arena.warm_up(&java, &options.workloads_of(first), options.warm_up)?;
    }
    let mut standings = Vec::new();
    for &workload in &options.workloads {
        let mut able = contenders.to_vec();
        able.retain(|contender| contender.is_measured_on(workload.object));
        if able.is_empty() {
            continue;
        }
        let standing = take_turns(arena, &able, workload, options)?;
        report::print_standing(&standing);
        standings.push(standing);
    }
    report::print_ratios(contenders, &standings);
    Ok(Comparison {
        backend,
        standings,
        added,
    })
}

pub fn take_turns(
    arena: &mut Arena,
    contenders: &[Contender],
    workload: Workload,
    options: &Options,
) -> Result<Standing> {
    let length = options.round_length;
    let mut entries = Vec::new();
    for &contender in contenders {
        if options.measures {
            // Not counted: connection pools, tables and compiled code adapt to this workload.
            arena.measure(contender, workload, length / 2)?;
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
    Ok(Standing { workload, entries })
}
