//! Small histories whose verdicts are known. Every run checks them first.

use std::time::Duration;

use super::Breach::{self, *};
use super::check;
use crate::history::Record;

const RECOVERY_LIMIT: Duration = Duration::from_nanos(10);
const GOOD_ENDING: &str = "100 0 calm 1, 105 1 recovered a, 110 1 recovered b";

/// What happens before a good ending.
#[rustfmt::skip]
const BEGINNINGS: &[(&str, &str, &[Breach])] = &[
    ("holders take turns",
     "1 1 held a 1 exclusive 5, 2 1 held a 1 exclusive 5, 3 2 held a 1 exclusive 9", &[]),
    ("different locks are held at once",
     "1 1 held a 1 exclusive 9, 2 2 held b 1 exclusive 5, 3 1 held a 1 exclusive 9", &[]),
    ("a holder is seen between two sightings of another",
     "1 1 held a 1 exclusive, 2 2 held a 1 exclusive, 3 1 held a 1 exclusive", &[Overlap]),
    ("two owners of one process hold at once",
     "1 1 held a 1 exclusive, 2 1 held a 2 exclusive, 3 1 held a 1 exclusive", &[Overlap]),
    ("two holders are seen at one instant",
     "1 1 held a 1 exclusive, 1 2 held a 1 exclusive", &[Overlap]),
    ("a long hold spans two others",
     "1 1 held a 1 exclusive, 2 2 held a 1 exclusive, 3 2 held a 2 exclusive, 4 1 held a 1 exclusive",
     &[Overlap, Overlap]),
    ("readers share a lock",
     "1 1 held a 1 read, 2 2 held a 1 read, 3 2 held a 2 read, 4 1 held a 1 read, 5 2 held a 1 read", &[]),
    ("a writer joins a reader",
     "1 1 held a 1 read, 2 2 held a 1 exclusive, 3 1 held a 1 read", &[Overlap]),
    ("a reader joins a writer",
     "1 1 held a 1 exclusive, 2 2 held a 1 read, 3 1 held a 1 exclusive", &[Overlap]),
    ("a writer comes when only the later of two readers has left",
     "1 1 held a 1 read, 2 2 held a 1 read, 3 3 held a 1 exclusive, 4 1 held a 1 read", &[Overlap]),
    ("a writer gets in during a downgrade",
     "1 1 held a 1 exclusive, 2 1 held a 2 read, 3 2 held a 1 exclusive, 4 1 held a 2 read", &[Overlap]),
    ("holders have all the permits",
     "1 1 held a 1 expirable/2/3, 2 2 held a 1 expirable/1/3, 3 3 held a 1 expirable/1/3, \
      4 1 held a 1 expirable/2/3, 120 1 counted a 3 3 3", &[]),
    ("there are more holders than permits",
     "1 1 held a 1 plain/1/2, 2 2 held a 1 plain/1/2, 3 3 held a 1 plain/1/2, \
      4 1 held a 1 plain/1/2, 5 2 held a 1 plain/1/2, 120 1 counted a 2 0 2", &[Overlap]),
    ("two holders have more permits than there are",
     "1 1 held a 1 expirable/2/3, 2 2 held a 1 expirable/2/3, 3 1 held a 1 expirable/2/3, \
      120 1 counted a 3 3 3", &[Overlap]),
    ("a permit was made", "1 1 held a 1 plain/1/3, 120 1 counted a 4 0 3", &[PermitsMade]),
    ("a permit that had to return is lost", "1 1 held a 1 plain/1/3, 120 1 counted a 2 3 3", &[PermitsLost]),
    ("a count ends below zero", "1 1 held a 1 plain/1/3, 120 1 counted a -1 0 3", &[PermitsLost]),
    ("plain permits end with their holder", "1 1 held c 1 plain/3/3, 120 1 counted c 0 0 3", &[]),
    ("expirable permits never come back", "1 1 held c 1 expirable/3/3, 120 1 counted c 3 3 3", &[NoRecovery]),
    ("a read lock never comes back", "1 1 held c 1 read", &[NoRecovery]),
    ("a semaphore is not counted", "1 1 held a 1 plain/1/3, 120 1 counted b 3 3 3", &[Wrong]),
    ("a token is repeated",
     "1 1 held a 1 exclusive 5, 2 2 held a 1 exclusive 5", &[TokenOrder]),
    ("a token falls, past a hold that has none",
     "1 1 held a 1 exclusive 5, 2 2 held a 1 exclusive, 3 2 held a 2 exclusive 4", &[TokenOrder]),
    ("a hold changes its token",
     "1 1 held a 1 exclusive 5, 2 1 held a 1 exclusive 6", &[TokenOrder]),
    ("each write replaces what it read", "1 1 wrote a 0 0, 2 2 wrote a 1 1", &[]),
    ("a write replaces one that it never read", "1 1 wrote a 0 0, 2 2 wrote a 0 1", &[LostUpdate]),
    ("a limiter keeps to its rate",
     "1 1 held c 1 rate/2/3, 9 1 held c 1 rate/2/3, 2 2 held c 1 rate/1/3, 10 2 held c 2 rate/2/3", &[]),
    ("a limiter goes over its rate",
     "1 1 held c 1 rate/2/3, 9 1 held c 1 rate/2/3, 8 2 held c 1 rate/2/3", &[Overlap]),
    ("a latch counts each call", "1 1 latch c 2 2, 2 1 latch c 0 0", &[]),
    ("a latch opens early", "1 1 latch c 0 1", &[LatchCount]),
    ("a latch misses a call", "1 1 latch c 2 1", &[LatchCount]),
    ("a lost hold ends within its bound",
     "1 1 held a 1 exclusive, 2 0 lost 3 9 9 9, 4 2 held a 1 exclusive, 9 1 held a 1 exclusive", &[]),
    ("a lost hold outlasts its bound",
     "1 1 held a 1 exclusive, 2 0 lost 3 9 9 9, 4 2 held a 1 exclusive, 10 1 held a 1 exclusive", &[Overlap]),
    ("a holder is slow to find its loss",
     "1 1 held a 1 exclusive, 2 0 lost 3 9 5 9, 4 2 held a 1 exclusive, 5 2 unreached a, 9 1 held a 1 exclusive", &[Overlap]),
    ("a holder that cannot reach the server goes on while it is valid",
     "1 1 held a 1 exclusive, 2 0 lost 3 9 5 9, 4 2 held a 1 exclusive, 5 1 unreached a, 9 1 held a 1 exclusive", &[]),
    ("an overlap comes before the loss",
     "1 1 held a 1 exclusive, 5 0 lost 6 9 9 9, 4 2 held a 1 exclusive, 9 1 held a 1 exclusive", &[Overlap]),
    ("a second holder enters while the server should refuse",
     "1 1 held a 1 exclusive, 2 0 lost 3 3 9 9, 4 2 held a 1 exclusive, 9 1 held a 1 exclusive", &[Overlap]),
    ("two holds from after the loss meet",
     "2 0 lost 3 9 9 9, 4 1 held a 1 exclusive, 5 2 held a 1 exclusive, 6 1 held a 1 exclusive", &[Overlap]),
    ("the loss is of another lock",
     "1 1 held a 1 exclusive, 2 0 lost 3 9 9 9 b, 4 2 held a 1 exclusive, 9 1 held a 1 exclusive", &[Overlap]),
    ("tokens begin anew after a loss",
     "1 1 held a 1 exclusive 5, 2 0 lost 4 9 9 9, 3 2 held a 1 exclusive 1", &[TokenOrder]),
    ("a lost hold is first seen after its successor",
     "2 0 lost 4 9 9 9, 3 2 held a 1 exclusive 6, 4 1 held a 1 exclusive 5", &[]),
    ("a process reports a leftover", "1 0 fault a kill, 2 0 wrong left over: a key", &[Wrong]),
];

/// What happens after a hold of `a`.
#[rustfmt::skip]
const ENDINGS: &[(&str, &str, &[Breach])] = &[
    ("a lock comes back in time", "100 0 calm 1, 110 1 recovered a", &[]),
    ("a lock comes back late", "100 0 calm 1, 111 1 recovered a", &[NoRecovery]),
    ("a lock never comes back", "100 0 calm 1, 101 1 recovered b", &[NoRecovery]),
    ("a lock was had only before the end", "99 1 recovered a, 100 0 calm 1", &[NoRecovery]),
    ("one client of two is stuck", "100 0 calm 1, 100 0 calm 2, 101 1 recovered a", &[NoRecovery]),
    ("the history stops short", "101 1 recovered a", &[NoRecovery]),
];

/// Panics at a wrong verdict, and otherwise gives the number of cases.
pub fn check_all() -> usize {
    for (case, lines, breaches) in BEGINNINGS {
        expect(case, &format!("{lines}, {GOOD_ENDING}"), breaches);
    }
    for (case, lines, breaches) in ENDINGS {
        expect(case, &format!("1 1 held a 1 exclusive, {lines}"), breaches);
    }
    BEGINNINGS.len() + ENDINGS.len()
}

fn expect(case: &str, lines: &str, breaches: &[Breach]) {
    let parse = |line| {
        let record = Record::parse(line).expect(line);
        assert_eq!(record.to_string(), line);
        record
    };
    let mut history: Vec<Record> = lines.split(", ").map(parse).collect();
    // The order of the records must not matter.
    for _ in 0..2 {
        let violations = check(&history, |_| RECOVERY_LIMIT).violations;
        let found: Vec<Breach> = violations.iter().map(|each| each.breach).collect();
        assert_eq!(found, breaches, "{case}: {violations:#?}");
        history.reverse();
    }
}
