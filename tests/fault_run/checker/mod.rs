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
    PermitsMade,
    PermitsLost,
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
    /// Those of them that were of a read lock, an expirable semaphore, and a plain one.
    pub shared: [usize; 3],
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
        verdict.count_shared(intervals);
        verdict.exclusion(intervals);
        verdict.token_order(intervals);
    }
    let comes_back =
        |each: &Interval<'_>| !matches!(each.hold.mode, Mode::Permits { expire: false, .. });
    let owed = locks.iter().filter(|(_, all)| all.iter().any(comes_back));
    verdict.recovery(
        history,
        &Vec::from_iter(owed.map(|(name, _)| *name)),
        recovery_limit,
    );
    let has_permits = |each: &Interval<'_>| matches!(each.hold.mode, Mode::Permits { .. });
    for (name, _) in locks.iter().filter(|(_, all)| all.iter().any(has_permits)) {
        verdict.conservation(history, name);
    }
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

    fn count_shared(&mut self, intervals: &[Interval<'_>]) {
        for interval in intervals {
            match interval.hold.mode {
                Mode::Exclusive => {}
                Mode::Read => self.shared[0] += 1,
                Mode::Permits { expire: true, .. } => self.shared[1] += 1,
                Mode::Permits { expire: false, .. } => self.shared[2] += 1,
            }
        }
    }

    fn exclusion(&mut self, intervals: &[Interval<'_>]) {
        let mut inside: Vec<&Interval<'_>> = Vec::new();
        for entering in intervals {
            inside.retain(|other| other.last >= entering.first);
            let permits = |each: &&Interval<'_>| match each.hold.mode {
                Mode::Permits { taken, .. } => taken,
                Mode::Exclusive | Mode::Read => 0,
            };
            let in_use: u32 = inside.iter().chain([&entering]).map(permits).sum();
            let shares = |other: &Interval<'_>| match (other.hold.mode, entering.hold.mode) {
                (Mode::Read, Mode::Read) => true,
                (Mode::Permits { .. }, Mode::Permits { total, .. }) => in_use <= total,
                _ => false,
            };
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

    fn conservation(&mut self, history: &[Record], semaphore: &str) {
        let count = history.iter().find_map(|record| match &record.event {
            Event::Counted {
                name,
                free,
                least,
                total,
            } if name == semaphore => Some((record, *free, i64::from(*least), i64::from(*total))),
            _ => None,
        });
        match count {
            None => self.report(Breach::Wrong, format!("{semaphore} was never counted")),
            Some((record, free, _, total)) if free > total => {
                self.report(Breach::PermitsMade, record)
            }
            Some((record, free, least, _)) if free < least => {
                self.report(Breach::PermitsLost, record)
            }
            Some(_) => {}
        }
    }

    /// Every survivor owes a grant of each of these.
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
