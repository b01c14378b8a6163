//! Prints the results.

use crate::contender::Contender;
use crate::figures::Figures;
use crate::standing::{Entry, Standing};

pub fn print_standing(Standing { workload, entries }: &Standing) {
    println!(
        "\n{:<42}{:>9}{:>17}{:>10}{:>10}{:>10}",
        workload.title, "cycles/s", "range", "p50 ms", "p99 ms", "max ms"
    );
    for Entry { contender, rounds } in entries {
        let median = Figures::of_rounds(rounds);
        let rates = || rounds.iter().map(|round| round.rate);
        println!(
            "  {:<40}{:>9.0}{:>17}{:>10.3}{:>10.3}{:>10.1}",
            contender.key,
            median.rate,
            format!("{:.0}-{:.0}", least(rates()), rates().fold(0.0, f64::max)),
            median.p50_micros / 1e3,
            median.p99_micros / 1e3,
            median.max_micros / 1e3,
        );
        if workload.processes > 1 {
            let shares: Vec<_> = median.shares().map(|s| format!("{s:.1}%")).collect();
            println!(
                "    share of the grants: {} (the least in any round: {:.1}%)",
                shares.join(" "),
                least(rounds.iter().flat_map(Figures::shares))
            );
        }
    }
}

/// Compares the first team with each other one.
pub fn print_ratios(contenders: &[Contender], standings: &[Standing]) {
    let mut teams: Vec<_> = contenders.iter().map(|each| each.team()).collect();
    teams.dedup();
    let Some((ours, rivals)) = teams.split_first().filter(|teams| !teams.1.is_empty()) else {
        return;
    };

    print!("\n{:<42}", format!("{ours}'s cycles/s against"));
    rivals.iter().for_each(|rival| print!("{rival:>14}"));
    println!();
    for standing in standings {
        print!("  {:<40}", standing.workload.title);
        for rival in rivals {
            match standing.ratio(ours, rival) {
                Some(ratio) => print!("{ratio:>13.2}x"),
                None => print!("{:>14}", "-"),
            }
        }
        println!();
    }
    println!("Of a library's ways to call it, the faster counts.");
}

/// To three digits, or a dash.
pub fn ratio(ratio: Option<f64>) -> String {
    match ratio {
        Some(ratio @ 100.0..) => format!("{ratio:.0}"),
        Some(ratio @ 10.0..) => format!("{ratio:.1}"),
        Some(ratio) => format!("{ratio:.2}"),
        None => "-".to_owned(),
    }
}

pub fn thousands(number: f64) -> String {
    let mut digits = format!("{number:.0}");
    for place in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(place, ',');
    }
    digits
}

fn least(values: impl Iterator<Item = f64>) -> f64 {
    values.fold(f64::INFINITY, f64::min)
}
