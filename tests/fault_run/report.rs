//! The figures of a run, as Markdown.

use std::collections::BTreeMap;

use crate::board::Tally::{self, *};
use crate::checker::Excuse;
use crate::pace::*;
use crate::trial::Outcome;

type Column = (&'static str, fn(&Outcome) -> String);

const COVERAGE: &[Column] = &[
    ("Grants", |it| it.verdict.grants.to_string()),
    ("Reads", |it| it.verdict.kinds[0].to_string()),
    ("Expirable", |it| it.verdict.kinds[1].to_string()),
    ("Plain", |it| it.verdict.kinds[2].to_string()),
    ("Limiter", |it| it.verdict.kinds[3].to_string()),
    ("Java", |it| it.verdict.kinds[4].to_string()),
    ("Fair", |it| tally(it, FairLocks)),
    ("Multi", |it| tally(it, MultiLocks)),
    ("Latches", |it| tally(it, Latches)),
    ("Local", |it| tally(it, HandOvers)),
    ("Re-entries", |it| tally(it, Reentries)),
    ("Busy", |it| tally(it, Busy)),
    ("Cancelled", |it| tally(it, Cancelled)),
];

const FINDINGS: &[Column] = &[
    ("Faults", |it| it.faults.values().sum::<u64>().to_string()),
    ("Quick failovers", |it| tally(it, QuickFailovers)),
    ("Slow failovers", |it| tally(it, SlowFailovers)),
    ("Unavailable", |it| tally(it, Unavailable)),
    ("Lost", |it| tally(it, Lost)),
    ("Fenced off", |it| tally(it, FencedOff)),
    ("Bounded overlaps", bounded_overlaps),
    ("Recovery", |it| {
        format!("{:.1} s", it.verdict.recovery.as_secs_f64())
    }),
    ("Violations", |it| it.verdict.violations.len().to_string()),
];

/// From the fifth on, they count the items that were excused.
const QUEUES: &[Column] = &[
    ("Offers", |it| tally(it, Offers)),
    ("Items", |it| it.verdict.queues.items.to_string()),
    ("Delayed", |it| it.verdict.queues.delayed.to_string()),
    ("Put back", |it| it.verdict.queues.put_back.to_string()),
    ("Unknown pop", |it| excused(it, Excuse::UnknownPop)),
    ("Killed client", |it| excused(it, Excuse::KilledClient)),
    ("Erased", |it| excused(it, Excuse::Erased)),
];

fn excused(outcome: &Outcome, excuse: Excuse) -> String {
    let count = outcome.verdict.queues.excuses.get(&excuse);
    count.unwrap_or(&0).to_string()
}

fn tally(outcome: &Outcome, tally: Tally) -> String {
    outcome.board.total(tally).to_string()
}

fn bounded_overlaps(outcome: &Outcome) -> String {
    let overlaps = &outcome.verdict.bounded_overlaps;
    let longest = overlaps.iter().max();
    longest.map_or("0".into(), |it| {
        format!("{}, up to {} ms", overlaps.len(), it.as_millis())
    })
}

pub fn print(outcomes: &[(&str, Outcome)]) {
    println!(
        "Settings: the defaults, with these times divided by {SCALE}: watchdog {LEASE:?}, response \
         {RESPONSE_TIMEOUT:?}, outage {OUTAGE_TIMEOUT:?}, replicas {REPLICA_TIMEOUT:?}."
    );
    for columns in [COVERAGE, FINDINGS, QUEUES] {
        let titles = Vec::from_iter(columns.iter().map(|(title, _)| *title));
        println!("\n| Backend | {} |", titles.join(" | "));
        println!("|---|{}", "--:|".repeat(columns.len()));
        for (key, outcome) in outcomes {
            let cells = Vec::from_iter(columns.iter().map(|(_, cell)| cell(outcome)));
            println!("| {key} | {} |", cells.join(" | "));
        }
    }
    let mut faults = BTreeMap::<&str, u64>::new();
    for (kind, count) in outcomes.iter().flat_map(|(_, outcome)| &outcome.faults) {
        *faults.entry(kind).or_default() += count;
    }
    let grants: usize = outcomes.iter().map(|(_, it)| it.verdict.grants).sum();
    println!(
        "\n{grants} grants and {} faults: {faults:?}",
        faults.values().sum::<u64>()
    );
}
