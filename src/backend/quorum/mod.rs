//! A lock that is held on a majority of independent backends.
//!
//! Every request goes to all members at once, and is answered as soon as their replies decide it. The
//! slower members' requests run on in the background.

mod ballot;
mod check;
mod contest;
mod force;
mod member;
mod member_holds;
mod query;
mod release;
mod renew;
mod restarts;
mod status;
mod take;

use std::fmt;
use std::sync::{Arc, Weak};
use std::time::Duration;

use contest::Contests;
use futures_util::future::BoxFuture;
use member::Member;
pub(crate) use member::MemberSetup;
use member_holds::QuorumHolds;

use super::{
    Abilities, Attempt, Backend, Claim, Fencing, Grant, HoldId, Listener, LockStatus, Object, Pass,
    Queue, Released, Renewal, Reply, Watch,
};
use crate::config::Timing;
use crate::runtime::{BackgroundRuntime, Recheck};

#[derive(Clone)]
pub(crate) struct Quorum {
    members: Arc<[Arc<Member>]>,
    holds: Arc<QuorumHolds>,
    contests: Arc<Contests>,
    response_timeout: Duration,
    watchdog_timeout: Duration,
    background: BackgroundRuntime,
}

impl Quorum {
    /// `recheck` is the engine's.
    pub fn new(
        members: impl Iterator<Item = MemberSetup>,
        timing: &Timing,
        background: BackgroundRuntime,
        recheck: &Recheck,
    ) -> Self {
        let member =
            |(index, setup)| Member::start(index, setup, background.clone(), recheck.clone());
        Self {
            members: members.enumerate().map(member).collect(),
            holds: Arc::default(),
            contests: Arc::default(),
            response_timeout: timing.response_timeout,
            watchdog_timeout: timing.watchdog_timeout,
            background,
        }
    }

    fn majority(&self) -> usize {
        self.members.len() / 2 + 1
    }

    /// How long one member has to vote. A late vote would use up the lease, while a limit that is too
    /// short would fail a member for a pause of this process. It ends before the caller's own limit, so
    /// that the error can name the members.
    fn vote_timeout(&self, ttl: Duration) -> Duration {
        (ttl / 10)
            .max(Duration::from_millis(250))
            .min(self.response_timeout / 2)
    }
}

impl Object for Quorum {
    fn abilities(&self) -> Abilities {
        let all = || self.members.iter().map(|member| member.backend.abilities());
        let shared = all().all(|member| member.fencing == Fencing::Shared);
        Abilities {
            hands_over: all().all(|member| member.hands_over),
            keeps_order: false,
            fencing: if shared { Fencing::Own } else { Fencing::None },
            longest_ttl: all().filter_map(|member| member.longest_ttl).min(),
            queue: Queue::Local,
        }
    }

    fn take<'a>(&'a self, name: &'a str, claim: &'a Claim) -> Reply<'a, Attempt> {
        Box::pin(self.take_majority(name, claim))
    }

    fn renew<'a>(&'a self, _: &'a str, renewal: &'a Renewal) -> Reply<'a, Option<Grant>> {
        Box::pin(self.renew_majority(*renewal))
    }

    fn release<'a>(&'a self, _: &'a str, id: HoldId) -> Reply<'a, Option<Released>> {
        Box::pin(self.release_majority(id))
    }

    fn pass<'a>(&'a self, _: &'a str, pass: Pass<'a>) -> Reply<'a, Option<Grant>> {
        Box::pin(self.pass_majority(pass))
    }

    fn force_unlock<'a>(&'a self, name: &'a str) -> Reply<'a, bool> {
        Box::pin(self.force_all(name))
    }

    fn inspect<'a>(&'a self, name: &'a str) -> Reply<'a, Option<Duration>> {
        Box::pin(self.time_left(name))
    }

    fn watch(&self, name: &str, listener: Weak<dyn Listener>) -> Watch {
        let watch = |member: &Arc<Member>| member.backend.watch(name, listener.clone());
        let watches = Vec::from_iter(self.members.iter().map(watch));
        Box::new((watches, self.contests.watch(name)))
    }
}

impl Backend for Quorum {
    fn ping(&self) -> Reply<'_, ()> {
        Box::pin(self.ping_majority())
    }

    fn status<'a>(&'a self, key: &'a str) -> Reply<'a, LockStatus> {
        Box::pin(self.status_of_majority(key))
    }

    fn keys<'a>(&'a self, prefix: &'a str) -> Reply<'a, Vec<String>> {
        Box::pin(self.keys_of_majority(prefix))
    }

    fn last_token<'a>(&'a self, name: &'a str) -> Reply<'a, u64> {
        Box::pin(self.highest_token(name))
    }

    fn drain(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            for member in self.members.iter() {
                member.drain().await;
            }
        })
    }

    fn close(&self) {
        self.members.iter().for_each(|member| member.close());
    }
}

impl fmt::Display for Quorum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let urls: Vec<&str> = self
            .members
            .iter()
            .map(|member| member.url.as_str())
            .collect();
        write!(f, "quorum of {}", urls.join(", "))
    }
}
