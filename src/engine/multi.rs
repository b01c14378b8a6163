//! Taking several locks at once, all or none.
//!
//! A caller waits without bound for one member only, while it holds nothing. For those that sort after it, it
//! waits a short, random time, and those before it it asks once. If one is busy, it lets go of all and starts
//! over at that one. So two multi-locks never wait for each other, and callers with another order do so only
//! briefly. The grants stay offers until all are there, so a caller that is no longer polled keeps none.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::Instant;

use super::acquire::call::{Acquiring, collect, obtain};
use super::held::renewal::confirm;
use super::limits::LONGEST_WAIT;
use super::member::Member;
use super::release::call::Levels;
use super::state::lock_action::ReleaseMode;
use super::state::renewal::HoldWrite;
use super::state::waiter::AcquireRequest;
use crate::backend::Kind;
use crate::error::{Error, LossReason, Result};
use crate::failure::Failure;

/// How long a caller that holds some members waits for another, in milliseconds.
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
                kept.reentrant &= later.reentrant;
            }
            covered
        });
        let join = |text: fn(&Member) -> &str| Vec::from_iter(members.iter().map(text)).join(", ");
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
        let (mut first, mut losses) = (0, 0);
        loop {
            let mut levels = Levels::default();
            let error = match self.round(&requests, first, deadline, &mut levels).await? {
                Round::Complete => {
                    levels.0.rotate_right(first);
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

    async fn round(
        &self,
        requests: &[AcquireRequest],
        first: usize,
        deadline: Option<Instant>,
        levels: &mut Levels,
    ) -> Result<Round> {
        let lease = requests[first].lease;
        let periods = (self.members.iter()).map(|it| it.engine.timing.renewal_period());
        let random = Duration::from_millis(fastrand::u64(BRIEF_WAIT));
        // Neither an offer nor a lease may end meanwhile.
        let brief = (periods.chain(lease).map(|time| time / 2)).fold(random, Duration::min);
        let mut holding_since = None;
        for index in (first..requests.len()).chain(0..first) {
            let brief = if index < first { Duration::ZERO } else { brief };
            let patience = holding_since.map(|since| since + brief);
            let wait = self.time_left(deadline).min(self.time_left(patience));
            match obtain(&self.members[index].slot, &requests[index], wait, false).await {
                Ok(Some(level)) => levels.0.push(level),
                Ok(None) => return Ok(Round::StoppedAt(index, None)),
                // As the first it will have all the time to ride out the outage.
                Err(error) if error.may_pass() && index != first => {
                    return Ok(Round::StoppedAt(index, Some(error)));
                }
                Err(error) => return Err(error),
            }
            holding_since.get_or_insert(self.now());
        }
        // The lease counts from the last grant.
        if let Some((lease, since)) = lease.zip(holding_since)
            && self.now() - since > lease / 20
        {
            let write = HoldWrite::at_least(lease);
            join_all(levels.hold_refs().map(|hold_ref| confirm(hold_ref, write))).await;
        }
        Ok(Round::Complete)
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
}

fn place(member: &Member) -> (&str, &str) {
    (&member.slot.key, &member.engine.site.store)
}
