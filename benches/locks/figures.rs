//! Turns tallies into the figures of a round, and rounds into medians.

use crate::load::Tally;
use std::time::Duration;

pub struct Figures {
    /// Cycles a second.
    pub rate: f64,
    pub p50_micros: f64,
    pub p99_micros: f64,
    pub max_micros: f64,
    /// The cycles of each process.
    pub grants: Vec<u64>,
}

impl Figures {
    pub fn of_round(tallies: Vec<Tally>, length: Duration) -> Self {
        let grants = tallies.iter().map(|tally| tally.cycles).collect();
        let mut total = Tally::default();
        tallies.into_iter().for_each(|tally| total.add(tally));
        let [p50_micros, p99_micros, max_micros] = total.quantiles([500, 990, 1000]);
        Self {
            rate: total.cycles as f64 / length.as_secs_f64(),
            p50_micros,
            p99_micros,
            max_micros,
            grants,
        }
    }

    /// The median of each figure, and the sum of each process's grants.
    pub fn of_rounds(rounds: &[Self]) -> Self {
        let median = |figure: fn(&Self) -> f64| {
            let mut values: Vec<f64> = rounds.iter().map(figure).collect();
            values.sort_by(f64::total_cmp);
            values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
        };
        let grants_of = |process: usize| rounds.iter().map(|round| round.grants[process]).sum();
        Self {
            rate: median(|round| round.rate),
            p50_micros: median(|round| round.p50_micros),
            p99_micros: median(|round| round.p99_micros),
            max_micros: median(|round| round.max_micros),
            grants: (0..rounds[0].grants.len()).map(grants_of).collect(),
        }
    }

    /// Each process's part of the grants, in percent.
    pub fn shares(&self) -> impl Iterator<Item = f64> {
        let total = self.grants.iter().sum::<u64>().max(1) as f64;
        self.grants.iter().map(move |&n| 100.0 * n as f64 / total)
    }
}
