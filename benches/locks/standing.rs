//! How the contenders did on one workload, and how they compare.

use crate::contender::Contender;
use crate::figures::Figures;
use crate::workload::Workload;

/// One contender's rounds of one workload.
pub struct Entry {
    pub contender: Contender,
    pub rounds: Vec<Figures>,
}

impl Entry {
    pub fn median(&self) -> Figures {
        Figures::of_rounds(&self.rounds)
    }
}

/// Has at least one entry. The others are compared with the first.
pub struct Standing {
    pub workload: Workload,
    pub entries: Vec<Entry>,
}

impl Standing {
    /// Each team's fastest contender, and its median rate.
    pub fn teams(&self) -> Vec<(Contender, f64)> {
        let teams = (self.entries).chunk_by(|a, b| a.contender.team() == b.contender.team());
        let fastest = |team: &[Entry]| {
            let rates = team.iter().map(|each| (each.contender, each.median().rate));
            rates.max_by(|a, b| a.1.total_cmp(&b.1))
        };
        teams.filter_map(fastest).collect()
    }

    pub fn rate(&self, team: &str) -> Option<f64> {
        Some(self.teams().iter().find(|each| each.0.team() == team)?.1)
    }

    /// One team's rate over another's, if both ran and the second finished a cycle.
    pub fn ratio(&self, ours: &str, rival: &str) -> Option<f64> {
        Some(self.rate(ours)? / self.rate(rival)?).filter(|ratio| ratio.is_finite())
    }
}
