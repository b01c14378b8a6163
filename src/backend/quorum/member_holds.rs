//! What each member has of one hold.

use std::collections::HashMap;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use tokio::time::Instant;

use super::member::Member;
use crate::backend::{Grant, HoldId};

pub(super) struct MemberHolds {
    pub name: String,
    /// When the first member hold was asked for.
    pub since: Instant,
    /// One for each member. Held during a request, so that a release never overtakes its grant.
    pub turns: Box<[tokio::sync::Mutex<()>]>,
    state: Mutex<State>,
}

pub(super) struct State {
    pub members: Box<[MemberHold]>,
    pub count: usize,
    /// Whether the hold is being given up, so that no member hold may be taken for it.
    pub ended: bool,
    pub won_a_member: bool,
    /// When no member can have it any more.
    pub expired_by: Instant,
}

#[derive(Clone, Copy, Default)]
pub(super) struct MemberHold {
    /// The id under which the member has the hold, or may have it. Each member hold has its own, so a server
    /// that stands in the quorum twice refuses its second vote.
    pub id: Option<HoldId>,
    pub valid_until: Option<Instant>,
    pub confirm_at: Option<Instant>,
    /// Whether a release that failed is being retried.
    is_retried: bool,
    /// When a renewal last asked for this member hold.
    sought: Option<Instant>,
}

impl MemberHolds {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn get(&self, member: usize) -> MemberHold {
        self.state().members[member]
    }

    pub fn set(&self, member: usize, id: Option<HoldId>, grant: Option<&Grant>) {
        let entry = &mut self.state().members[member];
        let earlier = entry.valid_until.filter(|_| entry.id == id);
        (entry.id, entry.valid_until) = (id, earlier.max(grant.map(|grant| grant.valid_until)));
        entry.confirm_at = grant.and_then(|grant| grant.confirm_at);
    }

    /// Notes that members may be told to keep the hold until `time`.
    pub fn prolong(&self, time: Instant) {
        let expired_by = &mut self.state().expired_by;
        *expired_by = time.max(*expired_by);
    }

    /// True at most once in `interval`, and once after each interruption of the member.
    pub fn may_retake(&self, member: &Member, now: Instant, interval: Duration) -> bool {
        let entry = &mut self.state().members[member.index];
        let sought = entry.sought.unwrap_or(self.since);
        let due = now >= sought + interval || member.was_interrupted_since(sought);
        if due {
            entry.sought = Some(now);
        }
        due
    }

    /// For a release that has failed. False if it is being retried already.
    pub fn begin_retrying(&self, member: usize) -> bool {
        !mem::replace(&mut self.state().members[member].is_retried, true)
    }

    /// Notes that a member hold was granted. True if it is the first, and its attempt has been given up.
    pub fn is_first_vote_of_a_lost_attempt(&self) -> bool {
        let mut state = self.state();
        !mem::replace(&mut state.won_a_member, true) && state.ended
    }

    /// Until when `majority` members vouch for the hold.
    pub fn valid_until(&self, majority: usize) -> Option<Instant> {
        let holds = &self.state().members;
        nth_latest(holds.iter().filter_map(|it| it.valid_until), majority)
    }

    /// When to ask again, if the hold needs a member that vouches for only a part of its term. The ends of
    /// one term differ among members by up to `slack`.
    pub fn confirm_at(&self, majority: usize, now: Instant, slack: Duration) -> Option<Instant> {
        let valid_until = self.valid_until(majority)?;
        let holds = &self.state().members;
        let asked = holds.iter().filter_map(|it| it.confirm_at).min()?;
        let whole = holds.iter().filter(|it| it.confirm_at.is_none());
        let whole = whole.filter_map(|it| it.valid_until);
        let ends = nth_latest(whole.clone(), majority).zip(whole.max());
        let is_whole = ends.is_some_and(|(of_majority, latest)| of_majority + slack >= latest);
        // That member may be down, and its time long past.
        (!is_whole).then(|| asked.max(now + (valid_until - now) / 4))
    }
}

/// Counts from 1.
pub(super) fn nth_latest(times: impl Iterator<Item = Instant>, n: usize) -> Option<Instant> {
    let mut times: Vec<Instant> = times.collect();
    times.sort_unstable();
    times.into_iter().nth_back(n - 1)
}

/// The holds of one client, by the id that the engine knows.
#[derive(Default)]
pub(super) struct QuorumHolds(Mutex<HoldsById>);

#[derive(Default)]
struct HoldsById {
    holds: HashMap<HoldId, Arc<MemberHolds>>,
    /// Holds that expire are never released, so they are swept out, at a constant cost for each new one.
    inserts_until_sweep: usize,
}

impl QuorumHolds {
    pub fn get(&self, id: HoldId) -> Option<Arc<MemberHolds>> {
        self.0.lock().holds.get(&id).cloned()
    }

    pub fn get_or_insert(
        &self,
        id: HoldId,
        name: &str,
        members: usize,
        now: Instant,
        lifetime: Duration,
    ) -> Arc<MemberHolds> {
        let table = &mut *self.0.lock();
        if table.inserts_until_sweep == 0 {
            table.holds.retain(|_, hold| now < hold.state().expired_by);
            table.inserts_until_sweep = table.holds.len().max(64);
            table.holds.shrink_to(2 * table.inserts_until_sweep);
        }
        table.inserts_until_sweep -= 1;
        let new = || {
            Arc::new(MemberHolds {
                name: name.to_owned(),
                since: now,
                turns: (0..members).map(|_| tokio::sync::Mutex::new(())).collect(),
                state: Mutex::new(State {
                    members: vec![MemberHold::default(); members].into(),
                    count: 1,
                    ended: false,
                    won_a_member: false,
                    expired_by: now + lifetime,
                }),
            })
        };
        table.holds.entry(id).or_insert_with(new).clone()
    }

    pub fn remove(&self, id: HoldId) {
        self.0.lock().holds.remove(&id);
    }
}
