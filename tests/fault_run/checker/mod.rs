//! Decides from a history alone whether the promises were kept. It knows no backend. Where a server has lost data,
//! it holds each overlap to the bounds that were recorded for that.

pub mod cases;
mod queues;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::time::Duration;

use crate::history::{Event, Hold, Loss, Mode, Record};
use crate::java;
use crate::pace::RECONNECTION;
pub use queues::Excuse;

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Breach {
    Overlap,
    TokenOrder,
    LostUpdate,
    PermitsMade,
    PermitsLost,
    LatchCount,
    /// It arrived, but was never offered, or its offer was refused.
    ItemMade,
    ItemRepeated,
    ItemLost,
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
    /// Those of them that were of a read lock, an expirable semaphore, a plain one, a rate limiter, and of Java.
    pub kinds: [usize; 5],
    /// How long each overlap lasted that stayed within the bounds of a loss.
    pub bounded_overlaps: Vec<Duration>,
    /// From the end of the faults until every client had had every lock.
    pub recovery: Duration,
    pub queues: queues::Figures,
}

/// A hold from its first sighting to its last. It was valid throughout, since a lost hold never comes back.
struct Interval<'a> {
    process: u32,
    hold: &'a Hold,
    first: Duration,
    last: Duration,
    /// Whether its client failed to reach the server about this object, shortly before `last`.
    was_cut_off: bool,
}

impl Interval<'_> {
    /// One of the holds `inside`, if this one may not join them.
    fn conflict<'a>(&self, inside: &[&'a Self]) -> Option<&'a Self> {
        let taken = |each: &Self| each.hold.mode.permits().map_or(0, |(taken, _)| taken);
        let in_use = taken(self) + inside.iter().copied().map(taken).sum::<u32>();
        let shares = |other: &Self| match (other.hold.mode, self.hold.mode.permits()) {
            (mode, Some((_, total))) => mode.permits().is_some() && in_use <= total,
            (mode, None) => mode == Mode::Read && self.hold.mode == Mode::Read,
        };
        inside.iter().copied().find(|other| !shares(other))
    }

    fn may_be_lost_in(&self, loss: &Loss) -> bool {
        let bound = if self.was_cut_off {
            loss.ends_by
        } else {
            loss.found_by
        };
        self.first <= loss.granted_by && self.last <= bound
    }

    /// Whether it begins in the time that follows a loss for which `condition` holds.
    fn begins_after_any(
        &self,
        losses: &[(Duration, &Loss)],
        condition: impl Fn(&Loss) -> bool,
    ) -> bool {
        (losses.iter())
            .any(|&(at, loss)| (at..=loss.begins_by).contains(&self.first) && condition(loss))
    }
}

impl fmt::Display for Interval<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (process, first, last) = (self.process, self.first.as_nanos(), self.last.as_nanos());
        write!(f, "{:?} of client {process}, {first} to {last}", self.hold)
    }
}

/// `recovery_limit` is asked for each name.
pub fn check(history: &[Record], recovery_limit: impl Fn(&str) -> Duration) -> Verdict {
    let losses = Vec::from_iter(history.iter().filter_map(|record| match &record.event {
        Event::Lost(loss) => Some((record.at, loss)),
        _ => None,
    }));
    let mut verdict = Verdict::default();
    let locks = verdict.intervals(history);
    for (&name, intervals) in &locks {
        let concerns = |(_, loss): &(_, &Loss)| loss.name.as_ref().is_none_or(|it| it == name);
        let losses = Vec::from_iter(losses.iter().copied().filter(concerns));
        verdict.grants += intervals.len();
        verdict.count_kinds(intervals);
        verdict.exclusion(intervals, &losses);
        verdict.token_order(intervals, &losses);
    }
    let comes_back = |each: &Interval<'_>| {
        !matches!(
            each.hold.mode,
            Mode::Permits { expire: false, .. } | Mode::Rate { .. }
        )
    };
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
    verdict.queues(history);
    for record in history {
        match record.event {
            Event::Wrote { read, replaced, .. } if read != replaced => {
                verdict.report(Breach::LostUpdate, record);
            }
            Event::Latch {
                count, expected, ..
            } if count != expected => verdict.report(Breach::LatchCount, record),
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

    pub fn report(&mut self, breach: Breach, evidence: impl fmt::Display) {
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
                was_cut_off: false,
            });
            interval.first = interval.first.min(*at);
            interval.last = interval.last.max(*at);
            if interval.hold.token != hold.token {
                let evidence = format!("{interval} changed its token: {record}");
                self.report(Breach::TokenOrder, evidence);
            }
        }
        let mut locks = BTreeMap::<_, Vec<_>>::new();
        let failures = BTreeSet::from_iter(history.iter().filter_map(|it| match &it.event {
            Event::Unreached { name } => Some((it.process, &**name, it.at)),
            _ => None,
        }));
        for mut interval in holds.into_values() {
            let at = |time| (interval.process, &*interval.hold.name, time);
            let lately = at(interval.last.saturating_sub(RECONNECTION))..=at(interval.last);
            interval.was_cut_off = failures.range(lately).next().is_some();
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

    fn count_kinds(&mut self, intervals: &[Interval<'_>]) {
        for interval in intervals {
            match interval.hold.mode {
                Mode::Exclusive => {}
                Mode::Read => self.kinds[0] += 1,
                Mode::Permits { expire: true, .. } => self.kinds[1] += 1,
                Mode::Permits { expire: false, .. } => self.kinds[2] += 1,
                Mode::Rate { .. } => self.kinds[3] += 1,
            }
            self.kinds[4] += usize::from(interval.process >= java::FIRST_NUMBER);
        }
    }

    fn exclusion(&mut self, intervals: &[Interval<'_>], losses: &[(Duration, &Loss)]) {
        let mut inside: Vec<&Interval<'_>> = Vec::new();
        for entering in intervals {
            inside.retain(|other| other.last >= entering.first);
            if let Some(other) = entering.conflict(&inside) {
                let explains = |loss: &Loss| {
                    let kept = inside.iter().copied().filter(|it| !it.may_be_lost_in(loss));
                    entering.may_be_lost_in(loss)
                        || entering.conflict(&Vec::from_iter(kept)).is_none()
                };
                if entering.begins_after_any(losses, explains) {
                    self.bounded_overlaps
                        .push(other.last.min(entering.last) - entering.first);
                } else {
                    self.report(Breach::Overlap, format!("{entering} met {other}"));
                }
            }
            inside.push(entering);
        }
    }

    fn token_order(&mut self, intervals: &[Interval<'_>], losses: &[(Duration, &Loss)]) {
        let mut fenced = intervals.iter().filter(|each| each.hold.token.is_some());
        let Some(mut earlier) = fenced.next() else {
            return;
        };
        for later in fenced {
            // The holder of a lost hold may first look at it when its successor is inside already.
            let is_seen_late = later.hold.token < earlier.hold.token
                && earlier.begins_after_any(losses, |loss| later.may_be_lost_in(loss));
            if later.hold.token <= earlier.hold.token && !is_seen_late {
                self.report(Breach::TokenOrder, format!("{later} came after {earlier}"));
            }
            earlier = later;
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
    fn recovery(&mut self, history: &[Record], names: &[&str], limit: impl Fn(&str) -> Duration) {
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
                if took.is_none_or(|took| took > limit(name)) {
                    let when = took.map_or("never".into(), |took| format!("after {took:?}"));
                    let evidence = format!("client {survivor} got {name} {when}");
                    self.report(Breach::NoRecovery, evidence);
                }
            }
        }
    }
}
