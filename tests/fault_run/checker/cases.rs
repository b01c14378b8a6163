//! Small histories whose verdicts are known. Every run checks them first.

use std::time::Duration;

use super::Breach::{self, *};
use super::Excuse::{self, *};
use super::{Verdict, check};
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

/// What happens after client 1, which survives, has offered item 7 from 10 to 12. Times of 11 digits are beyond any lag.
#[rustfmt::skip]
const QUEUES: &[(&str, &str, &[Breach], &[Excuse])] = &[
    ("an item arrives once", "20 1 queue q got 1 7", &[], &[]),
    ("an item arrives twice", "20 1 queue q got 1 7, 21 2 queue q got 1 7", &[ItemRepeated], &[]),
    ("an item never arrives", "20 1 queue q pop 1, 21 1 queue q left 1", &[ItemLost], &[]),
    ("an item arrives in another queue", "20 1 queue r got 1 7", &[ItemLost, ItemMade], &[]),
    ("a refused item arrives",
     "13 1 queue q offer 8 0, 14 1 queue q refused 8, 20 1 queue q got 1 7, 21 1 queue q got 2 8", &[ItemMade], &[]),
    ("offers of unknown outcome arrive or not",
     "13 1 queue q offer 8 0, 14 1 queue q offer 9 0, 20 1 queue q got 1 7, 21 1 queue q got 2 8", &[], &[]),
    ("a pop of unknown outcome takes an item", "20 1 queue q unknown 1", &[], &[UnknownPop]),
    ("one such pop takes two items",
     "13 1 queue q offer 8 0, 14 1 queue q accepted 8, 20 1 queue q unknown 1", &[ItemLost], &[UnknownPop]),
    ("such a pop is of another queue", "20 1 queue r unknown 1", &[ItemLost], &[]),
    ("such a pop comes long after the queue was empty",
     "20 1 queue q pop 1, 21 1 queue q empty 1, 20000000000 1 queue q unknown 1", &[ItemLost], &[]),
    ("such a pop comes long before the offer",
     "20 1 queue q got 1 7, 21 1 queue q unknown 1, 20000000000 1 queue q offer 8 0, 20000000001 1 queue q accepted 8",
     &[ItemLost], &[]),
    ("a client is killed in a pop", "20 2 queue q pop 1", &[], &[KilledClient]),
    ("a client is killed before it puts an item back", "20 2 queue q pop 1, 21 2 queue q left 1", &[], &[KilledClient]),
    ("a client is killed with nothing to put back",
     "20 2 queue q pop 1, 21 2 queue q left 1, 22 2 queue q pop 2, 23 2 queue q empty 2", &[ItemLost], &[]),
    ("a restart erases an item", "20 0 queue q erased 7", &[], &[Erased]),
    ("a restart erases another item", "20 0 queue q erased 8, 20 0 lost 30 30 30 30", &[ItemLost], &[]),
    ("an item is put back and lost", "20 1 queue q put-back 1", &[ItemLost], &[]),
    ("a server forgets that it has had a put-back",
     "20 1 queue q got 1 7, 21 0 lost 30 30 30 30, 22 1 queue q put-back 1, 40 1 queue q got 2 7", &[ItemRepeated], &[]),
];

/// Panics at a wrong verdict, and otherwise gives the number of cases.
pub fn check_all() -> usize {
    for (case, lines, breaches) in BEGINNINGS {
        expect(case, &format!("{lines}, {GOOD_ENDING}"), breaches);
    }
    for (case, lines, breaches) in ENDINGS {
        expect(case, &format!("1 1 held a 1 exclusive, {lines}"), breaches);
    }
    for (case, lines, breaches, excuses) in QUEUES {
        let lines =
            format!("10 1 queue q offer 7 0, 12 1 queue q accepted 7, {lines}, {GOOD_ENDING}");
        let found = expect(case, &lines, breaches).queues.excuses;
        assert_eq!(found, excuses.iter().map(|&it| (it, 1)).collect(), "{case}");
    }
    BEGINNINGS.len() + ENDINGS.len() + QUEUES.len()
}

fn expect(case: &str, lines: &str, breaches: &[Breach]) -> Verdict {
    let parse = |line| {
        let record = Record::parse(line).expect(line);
        assert_eq!(record.to_string(), line);
        record
    };
    let mut history: Vec<Record> = lines.split(", ").map(parse).collect();
    let judge = |history: &[Record]| {
        let verdict = check(history, |_| RECOVERY_LIMIT);
        let violations = &verdict.violations;
        let found: Vec<Breach> = violations.iter().map(|each| each.breach).collect();
        assert_eq!(found, breaches, "{case}: {violations:#?}");
        verdict
    };
    judge(&history);
    // The order of the records must not matter.
    history.reverse();
    judge(&history)
}
