//! A Markdown table of ferrisson's rates and its rivals': a row for each workload, and columns for each backend.

use crate::comparison::{Comparison, workloads_in};
use crate::report::{self, thousands};
use crate::standing::Standing;

pub fn write(backends: &[Comparison], caption: &str) -> String {
    let (mut table, mut rule) = ("| Cycles a second |".to_owned(), "|---|".to_owned());
    for backend in backends {
        table += &format!(" {}: ferrisson |", backend.heading());
        rule += "--:|";
        for (_, title) in rivals(backend) {
            table += &format!(" {title} | Ratio |");
            rule += "--:|--:|";
        }
    }
    table += &format!("\n{rule}\n");
    for workload in workloads_in(backends) {
        table += &format!("| {} |", workload.title);
        for backend in backends {
            table += &cells(backend.standing(workload), &rivals(backend));
        }
        table += "\n";
    }
    format!("{table}\n{caption}\n")
}

/// The team and the title of each. redis-rs has few workloads, so it has columns only where it ran.
fn rivals(backend: &Comparison) -> Vec<(&'static str, &'static str)> {
    let has_run = |standing: &Standing| standing.rate("redis-rs").is_some();
    let mut rivals = vec![("redisson", "Redisson")];
    if backend.standings.iter().any(has_run) {
        rivals.push(("redis-rs", "redis-rs"));
    }
    rivals
}

fn cells(standing: Option<&Standing>, rivals: &[(&str, &str)]) -> String {
    let rate = |team| {
        let rate = standing.and_then(|standing| standing.rate(team));
        rate.map_or("-".to_owned(), thousands)
    };
    let mut cells = format!(" {} |", rate("ferrisson"));
    for &(team, _) in rivals {
        let ratio = standing.and_then(|standing| standing.ratio("ferrisson", team));
        cells += &format!(" {} | {} |", rate(team), report::ratio(ratio));
    }
    cells
}
