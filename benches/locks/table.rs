//! A Markdown table of ferrisson's and Redisson's rates: a row for each workload, three columns for each backend.

use crate::comparison::{Comparison, workloads_in};
use crate::report::{self, thousands};
use crate::standing::Standing;

pub fn write(backends: &[Comparison], caption: &str) -> String {
    let mut table = "| Cycles a second |".to_owned();
    for backend in backends {
        table += &format!(" {}: ferrisson | Redisson | Ratio |", backend.heading());
    }
    table += &format!("\n|---|{}\n", "--:|".repeat(3 * backends.len()));
    for workload in workloads_in(backends) {
        table += &format!("| {} |", workload.title);
        for backend in backends {
            table += &cells(backend.standing(workload));
        }
        table += "\n";
    }
    format!("{table}\n{caption}\n")
}

fn cells(standing: Option<&Standing>) -> String {
    let [ours, theirs] = ["ferrisson", "redisson"].map(|team| {
        let rate = standing.and_then(|standing| standing.rate(team));
        rate.map_or("-".to_owned(), thousands)
    });
    let ratio = standing.and_then(|standing| standing.ratio("ferrisson", "redisson"));
    format!(" {ours} | {theirs} | {} |", report::ratio(ratio))
}
