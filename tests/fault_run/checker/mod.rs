//! Decides from a history alone whether the promises were kept. It knows no backend and excuses no fault.

pub mod cases;

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::time::Duration;

use crate::history::{Event, Hold, Mode, Record};

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Breach {
    Overlap,
    TokenOrder,
    LostUpdate,
    NoRecovery,
    /// A process reported it.
    Wrong,
}

#[derive(Debug)]
pub struct Violation {
    pub breach: Breach,
    pub evidence: String,
}

#[derive(Debug, Default)]
pub struct Verdict {
    pub violations: Vec<Violation>,
    /// The holds that were seen valid.
    pub grants: usize,
    /// From the end of the faults until every client had had every lock.
    pub recovery: Duration,
}

/// A hold from its first sighting to its last. It was valid throughout, since a lost hold never comes back.
struct Interval<'a> {
    process: u32,
    hold: &'a Hold,
    first: Duration,
    last: Duration,
}

impl fmt::Display for Interval<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (process, first, last) = (self.process, self.first.as_nanos(), self.last.as_nanos());
        write!(f, "{:?} of client {process}, {first} to {last}", self.hold)
    }
}

pub fn check(history: &[Record], recovery_limit: Duration) -> Verdict {
    let mut verdict = Verdict::default();
    let locks = verdict.intervals(history);
    for intervals in locks.values() {
        verdict.grants += intervals.len();
        verdict.exclusion(intervals);
        verdict.token_order(intervals);
    }
    verdict.recovery(history, &Vec::from_iter(locks.into_keys()), recovery_limit);
    for record in history {
        match record.event {
            Event::Wrote { read, replaced, .. } if read != replaced => {
                verdict.report(Breach::LostUpdate, record);
            }
            Event::Wrong(_) => verdict.report(Breach::Wrong, record),
            _ => {}
        }
    }
    verdict
}

impl Verdict {
    pub fn count(&self, breach: Breach) -> usize {
        let found = self.violations.iter().filter(|v| v.breach == breach);
        found.count()
    }

    fn report(&mut self, breach: Breach, evidence: impl fmt::Display) {
        let evidence = evidence.to_string();
        self.violations.push(Violation { breach, evidence });
    }

    /// By name, and then by their start.
    fn intervals<'a>(&mut self, history: &'a [Record]) -> BTreeMap<&'a str, Vec<Interval<'a>>> {
        let mut holds = HashMap::new();
        for record @ Record { at, process, event } in history {
            let Event::Held(hold) = event else { continue };
            let interval = holds.entry((*process, hold.serial)).or_insert(Interval {
                process: *process,
                hold,
                first: *at,
                last: *at,
            });
            interval.first = interval.first.min(*at);
            interval.last = interval.last.max(*at);
            if interval.hold.token != hold.token {
                let evidence = format!("{interval} changed its token: {record}");
                self.report(Breach::TokenOrder, evidence);
            }
        }
        let mut locks = BTreeMap::<_, Vec<_>>::new();
        for interval in holds.into_values() {
            locks
                .entry(&*interval.hold.name)
                .or_default()
                .push(interval);
        }
        for intervals in locks.values_mut() {
            intervals.sort_by_key(|interval| (interval.first, interval.last));
        }
        locks
    }

    fn exclusion(&mut self, intervals: &[Interval<'_>]) {
        let mut inside: Vec<&Interval<'_>> = Vec::new();
        for entering in intervals {
            inside.retain(|other| other.last >= entering.first);
            let admits = |hold: &Hold| match hold.mode {
                Mode::Exclusive => false,
                Mode::Shared { capacity } => inside.len() < capacity,
            };
            let shares = |other: &Interval<'_>| admits(other.hold) && admits(entering.hold);
            if let Some(other) = inside.iter().find(|other| !shares(other)) {
                self.report(Breach::Overlap, format!("{entering} met {other}"));
            }
            inside.push(entering);
        }
    }

    fn token_order(&mut self, intervals: &[Interval<'_>]) {
        let fenced = || intervals.iter().filter(|each| each.hold.token.is_some());
        for (earlier, later) in fenced().zip(fenced().skip(1)) {
            if later.hold.token <= earlier.hold.token {
                self.report(Breach::TokenOrder, format!("{later} came after {earlier}"));
            }
        }
    }

    /// Every survivor owes a grant of every lock that was ever held.
    fn recovery(&mut self, history: &[Record], names: &[&str], limit: Duration) {
        let (mut calm, mut recovered) = (Vec::new(), HashMap::new());
        for record in history {
            match &record.event {
                Event::Calm { survivor } => calm.push((*survivor, record.at)),
                Event::Recovered { name } => {
                    recovered.insert((record.process, &**name), record.at);
                }
                _ => {}
            }
        }
        if calm.is_empty() {
            self.report(Breach::NoRecovery, "the faults never ended");
        }
        for (survivor, since) in calm {
            for &name in names {
                let at = recovered.get(&(survivor, name));
                let took = at.and_then(|at| at.checked_sub(since));
                self.recovery = self.recovery.max(took.unwrap_or_default());
                if took.is_none_or(|took| took > limit) {
                    let when = took.map_or("never".into(), |took| format!("after {took:?}"));
                    let evidence = format!("client {survivor} got {name} {when}");
                    self.report(Breach::NoRecovery, evidence);
                }
            }
        }
    }
}
