//! The figures of a run, as Markdown.

use std::collections::BTreeMap;

use crate::board::Tally;
use crate::trial::Outcome;

const TALLIES: [(&str, Tally); 6] = [
    ("Re-entries", Tally::Reentries),
    ("Busy", Tally::Busy),
    ("Cancelled", Tally::Cancelled),
    ("Unavailable", Tally::Unavailable),
    ("Lost", Tally::Lost),
    ("Fenced off", Tally::FencedOff),
];

pub fn print(outcomes: &[(&str, Outcome)]) {
    let tallies = TALLIES.map(|(title, _)| title).join(" | ");
    println!(
        "\n| Backend | Grants | Reads | Expirable | Plain | Faults | {tallies} | Recovery | Violations |"
    );
    println!("|---|{}", "--:|".repeat(TALLIES.len() + 7));
    let (mut all_grants, mut all_faults) = (0, BTreeMap::<&str, u64>::new());
    for (key, outcome) in outcomes {
        let (verdict, faults) = (&outcome.verdict, outcome.faults.values().sum::<u64>());
        let tallies = TALLIES.map(|(_, tally)| outcome.board.total(tally).to_string());
        println!(
            "| {key} | {} | {} | {faults} | {} | {:.2} s | {} |",
            verdict.grants,
            verdict.shared.map(|count| count.to_string()).join(" | "),
            tallies.join(" | "),
            verdict.recovery.as_secs_f64(),
            verdict.violations.len(),
        );
        all_grants += verdict.grants;
        for (kind, count) in &outcome.faults {
            *all_faults.entry(kind).or_default() += count;
        }
    }
    let total: u64 = all_faults.values().sum();
    println!("\n{all_grants} grants and {total} faults: {all_faults:?}");
}
