//! Taking several locks at once, all or none.
//!
//! A caller waits without bound for one member only, while it holds nothing. Then it asks for the others together.
//! For a busy one that sorts after the first, it waits a short, random time, and keeps only the members before that one.
//! If that is in vain, or an earlier member is busy, it lets go of all and starts over at the busy one. So two
//! multi-locks never wait for each other, and callers with another order do so only briefly.
//!
//! Each time that it starts over, it waits longer, and at the front of the local queue. So it gets busy members too.
//! The grants stay offers until all are there, so a caller that is no longer polled keeps none.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::Instant;

use super::acquire::call::{Acquiring, collect, is_busy_for_reader, obtain};
use super::held::renewal::confirm;
use super::limits::LONGEST_WAIT;
use super::lock_slot::LevelHandle;
use super::member::Member;
use super::release::call::Levels;
use super::state::lock_action::ReleaseMode;
use super::state::renewal::HoldWrite;
use super::state::waiter::AcquireRequest;
use crate::backend::{GroupValue, Kind};
use crate::error::{Error, LossReason, Result};
use crate::failure::Failure;

/// How many members are asked for together.
const AT_ONCE: usize = 256;
/// How long a caller that holds some members waits for another at first, in milliseconds.
const BRIEF_WAIT: std::ops::Range<u64> = 100..300;
/// How often in a row a member may be lost before the last is taken.
const LOSSES: u32 = 3;

pub(crate) struct MultiLock {
    pub name: String,
    pub key: String,
    /// In the order in which all Rust clients try first.
    pub members: Vec<Member>,
}

impl MultiLock {
    pub fn new(listed: impl Iterator<Item = Member>) -> Self {
        let mut members: Vec<Member> = listed.collect();
        members.sort_by_key(|it| it.slot.kind());
        members.sort_by(|one, other| place(one).cmp(&place(other)));
        members.dedup_by(|later, kept| {
            let kinds = (kept.slot.kind(), later.slot.kind());
            let covered = place(kept) == place(later)
                && (kinds.0 == kinds.1 || kinds == (Kind::Write, Kind::Read));
            if covered {
                kept.fenced |= later.fenced;
                kept.polls |= later.polls;
                kept.reentrant &= later.reentrant;
            }
            covered
        });
        let join = |text: fn(&Member) -> &str| {
            let mut parts = Vec::from_iter(members.iter().map(|it| match it.slot.kind() {
                Kind::Group => (GroupValue::of(text(it)).group, true),
                _ => (text(it), false),
            }));
            // A group is listed once, however many values it has.
            parts.dedup_by(|later, kept| later == kept && kept.1);
            Vec::from_iter(parts.iter().map(|part| part.0)).join(", ")
        };
        Self {
            name: join(|member| &member.slot.name),
            key: join(|member| &member.slot.key),
            members,
        }
    }

    pub fn check(&self) -> Result<()> {
        let mut pairs = self.members.iter().zip(self.members.iter().skip(1));
        let message = match pairs.find(|pair| place(pair.0) == place(pair.1)) {
            Some((a, b)) => format!("a multi-lock lists one key as {} and as {}", a.slot, b.slot),
            None if self.members.is_empty() => "a multi-lock needs at least one member".to_owned(),
            None => return Ok(()),
        };
        Err(Error::InvalidArgument { message })
    }

    /// There is a request for each member. `None` if some member was busy throughout `wait`.
    pub async fn acquire(
        &self,
        mut requests: Vec<AcquireRequest>,
        wait: Duration,
    ) -> Result<Option<Levels>> {
        self.check()?;
        let mut marks = Vec::new();
        for (member, request) in self.members.iter().zip(&mut requests) {
            marks.push(Acquiring::begin(&member.slot, request)?);
        }
        let deadline = (wait <= LONGEST_WAIT).then(|| self.now() + wait);
        let (mut first, mut losses, mut waits) = (0, 0, 0);
        loop {
            let mut taken = Vec::from_iter(requests.iter().map(|_| None));
            let round = self
                .round(&requests, (first, waits), deadline, &mut taken)
                .await;
            let mut levels = Levels(taken.into_iter().flatten().collect());
            let error = match round {
                Round::Failed(index, error) => {
                    let is_busy = is_busy_for_reader(&self.members[index].slot, &error, wait);
                    return if is_busy { Ok(None) } else { Err(error) };
                }
                Round::Complete => {
                    let mut parts = levels.0.iter().zip(&self.members).zip(&requests);
                    let intact = levels.hold_refs().try_for_each(|it| it.ensure_not_lost());
                    if intact.is_ok() && parts.all(|((level, it), by)| collect(&it.slot, level, by))
                    {
                        return Ok(Some(levels));
                    }
                    losses += 1;
                    // An offer that was withdrawn does not say that its member is busy.
                    if intact.is_ok() && losses < LOSSES {
                        continue;
                    }
                    Some(self.spent(intact.err(), &levels))
                }
                Round::StoppedAt(index, outage) => {
                    waits += u32::from(index > first);
                    (first, losses) = (index, 0);
                    outage
                }
            };
            // After an outage, waiting for the releases too could overrun the deadline.
            if error.is_none() {
                let _ = levels.release(ReleaseMode::Brief).await;
            }
            drop(levels);
            if losses == LOSSES || self.time_left(deadline).is_zero() {
                return error.map_or(Ok(None), Err);
            }
        }
    }

    /// `waits` says how often the caller has waited in vain while it held members.
    async fn round(
        &self,
        requests: &[AcquireRequest],
        (first, waits): (usize, u32),
        deadline: Option<Instant>,
        levels: &mut [Option<LevelHandle>],
    ) -> Round {
        let ask =
            |index: usize, request, wait| obtain(&self.members[index].slot, request, wait, false);
        match ask(first, &requests[first], self.time_left(deadline)).await {
            Ok(Some(level)) => levels[first] = Some(level),
            Ok(None) => return Round::StoppedAt(first, None),
            Err(error) => return Round::Failed(first, error),
        }
        let (lease, since) = (requests[first].lease, self.now());
        let periods = (self.members.iter()).map(|it| it.engine.timing.renewal_period());
        let random = Duration::from_millis(fastrand::u64(BRIEF_WAIT) << waits.min(16));
        // Neither an offer nor a lease may end meanwhile.
        let brief = (periods.chain(lease).map(|time| time / 2)).fold(random, Duration::min);
        let patience = || (self.time_left(deadline)).min(self.time_left(Some(since + brief)));
        let mut from = 0;
        loop {
            let missing = (from..levels.len()).filter(|&index| levels[index].is_none());
            let missing = Vec::from_iter(missing.take(AT_ONCE));
            from = missing.first().copied().unwrap_or(from);
            let (index, refusal) = match missing[..] {
                [] => break,
                [last] if last > first => (last, None),
                _ => {
                    let attempts = missing
                        .iter()
                        .map(|&it| ask(it, &requests[it], Duration::ZERO));
                    let outcomes = join_all(Vec::from_iter(attempts)).await;
                    let mut stop = None;
                    for (index, outcome) in missing.into_iter().zip(outcomes) {
                        match outcome {
                            Err(error) if !error.may_pass() => return Round::Failed(index, error),
                            Ok(Some(level)) => levels[index] = Some(level),
                            outcome => drop(stop.get_or_insert((index, Some(outcome.err())))),
                        }
                    }
                    let Some(stop) = stop else { continue };
                    stop
                }
            };
            if let Some(outage) = refusal.filter(|_| index < first || patience().is_zero()) {
                return Round::StoppedAt(index, outage);
            }
            levels[index..].fill_with(|| None);
            let request = AcquireRequest {
                goes_first: waits > 0,
                ..requests[index].clone()
            };
            match obtain(&self.members[index].slot, &request, patience(), false).await {
                Ok(Some(level)) => levels[index] = Some(level),
                Err(error) if !error.may_pass() => return Round::Failed(index, error),
                // As the first it will have all the time to ride out an outage.
                outcome => return Round::StoppedAt(index, outcome.err()),
            }
        }
        // The lease counts from the last grant.
        if let Some(lease) = lease.filter(|&lease| self.now() - since > lease / 20) {
            let write = HoldWrite::at_least(lease);
            join_all(Vec::from_iter(
                levels.iter().flatten().map(|it| confirm(&it.hold, write)),
            ))
            .await;
        }
        Round::Complete
    }

    /// The caller has lost nothing, unless it held the member before this call.
    fn spent(&self, loss: Option<Error>, levels: &Levels) -> Error {
        let mut re_entries = levels.0.iter().filter(|level| level.serial > Some(1));
        if let Err(lost) = re_entries.try_for_each(|level| level.hold.ensure_not_lost()) {
            return lost;
        }
        let subject = format!("multi-lock {:?}", self.name);
        if matches!(&loss, Some(Error::Lost { reason, .. }) if *reason == LossReason::Shutdown) {
            return Error::closed(subject);
        }
        let cause = loss.map_or("its grant waited too long".into(), |it| it.to_string());
        Failure::transient(format!("a member ended before the last was taken: {cause}"))
            .to_error(subject)
    }

    fn now(&self) -> Instant {
        self.members[0].slot.now()
    }

    fn time_left(&self, deadline: Option<Instant>) -> Duration {
        deadline.map_or(Duration::MAX, |deadline| deadline - self.now())
    }
}

enum Round {
    Complete,
    /// At a member that is busy, or else away.
    StoppedAt(usize, Option<Error>),
    /// At a member whose error ends the call.
    Failed(usize, Error),
}

fn place(member: &Member) -> (&str, &str) {
    (&member.slot.key, &member.engine.site.store)
}
