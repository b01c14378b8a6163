//! The names on which this client's waiters have split the vote.
//!
//! A loser gives back its votes, which wakes every waiter, itself too. If each then took the free members
//! again, they would wake each other for as long as a bare majority holds the lock. So after a split a
//! client waits for a random time and looks, without writing, before it asks.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::backend::{Watch, on_drop};

const SHORTEST_SPREAD: Duration = Duration::from_millis(3);
const LONGEST_SPREAD: Duration = Duration::from_millis(100);

/// Has an entry only while a name is watched.
#[derive(Default)]
pub(super) struct Contests(Mutex<HashMap<String, Contest>>);

#[derive(Default)]
struct Contest {
    watches: usize,
    /// The range of the random delay, since the last split.
    spread: Option<Duration>,
    /// Whether that delay is still to be made.
    owes_delay: bool,
}

impl Contests {
    pub fn watch(self: &Arc<Self>, name: &str) -> Watch {
        let (contests, name) = (self.clone(), name.to_owned());
        self.0.lock().entry(name.clone()).or_default().watches += 1;
        on_drop(move || {
            let mut contests = contests.0.lock();
            if let Some(contest) = contests.get_mut(&name) {
                contest.watches -= 1;
                if contest.watches == 0 {
                    contests.remove(&name);
                }
            }
        })
    }

    /// An attempt that `took` this long won some votes, but too few.
    pub fn split(&self, name: &str, took: Duration) {
        if let Some(contest) = self.0.lock().get_mut(name) {
            let spread = contest.spread.unwrap_or(took).saturating_mul(2);
            contest.spread = Some(spread.clamp(SHORTEST_SPREAD, LONGEST_SPREAD));
            contest.owes_delay = true;
        }
    }

    pub fn settle(&self, name: &str) {
        if let Some(contest) = self.0.lock().get_mut(name) {
            contest.spread = None;
        }
    }

    /// `Some` while the client must look before it asks.
    pub fn delay(&self, name: &str) -> Option<Duration> {
        let mut contests = self.0.lock();
        let contest = contests.get_mut(name)?;
        let share = if std::mem::take(&mut contest.owes_delay) {
            fastrand::f64()
        } else {
            0.0
        };
        Some(contest.spread?.mul_f64(share))
    }
}
