//! A caller that wants something, and what its queue can decide about it.

use std::time::Duration;

use tokio::time::Instant;

use super::step::{Rules, Step, Via};
use crate::backend::{Claim, Grant, HoldId};
use crate::failure::Failure;
use crate::owner::Caller;

#[derive(Clone)]
pub(crate) struct AcquireRequest {
    pub caller: Caller,
    pub lease: Option<Duration>,
    pub fenced: bool,
    /// Whether `unlock()` will release it, and not a guard or a block.
    pub plain: bool,
    pub reentrant: bool,
    /// Whether the holder may release without a wake-up, as that of a Java spin lock does.
    pub polls: bool,
    /// Whether it joins the local queue at its front, since it has waited elsewhere already.
    pub goes_first: bool,
    pub permits: u32,
    pub began: Instant,
    /// For a reader, the write hold that its owner has.
    pub under: Option<HoldId>,
}

impl AcquireRequest {
    pub fn new(caller: Caller, lease: Option<Duration>, began: Instant) -> Self {
        Self {
            caller,
            lease,
            fenced: false,
            plain: false,
            reentrant: true,
            polls: false,
            goes_first: false,
            permits: 1,
            began,
            under: None,
        }
    }

    pub fn ttl(&self, rules: &Rules) -> Duration {
        (self.lease).unwrap_or_else(|| rules.watchdog_term(Duration::ZERO))
    }
}

/// It is boxed, since it is moved a dozen times on its way through a queue.
pub(crate) type Waiter<R> = Box<WaiterState<R>>;

pub(crate) struct WaiterState<R> {
    pub request: AcquireRequest,
    /// The way to answer it.
    pub reply: R,
    pub patience: Patience,
    /// Its name in the server's queue.
    pub place: Option<HoldId>,
    /// Whether the server may have an entry for it, which must be removed if it leaves with no grant.
    pub listed: bool,
}

impl<R> WaiterState<R> {
    pub fn new(request: AcquireRequest, reply: R, patience: Patience) -> Waiter<R> {
        Box::new(Self {
            request,
            reply,
            patience,
            place: None,
            listed: false,
        })
    }

    pub fn claim<A>(&self, step: &Step<'_, A>) -> Claim {
        let (request, rules) = (&self.request, step.rules);
        let ttl = request.ttl(rules);
        Claim {
            fenced: request.fenced,
            place: self.place,
            waited: step.now - request.began,
            permits: request.permits,
            under: request.under,
            ..Claim::new(HoldId::next(), ttl, rules.timing.response_timeout)
        }
    }
}

#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Patience {
    /// It waits without limit, but gives up in an outage that lasts past this time.
    Untimed(Instant),
    /// Its caller watches this deadline.
    Timed(Instant),
    /// It takes the outcome of the attempt that is under way, whatever that is.
    LastAttempt,
}

/// A waiter's number in the local queue.
#[derive(Clone, Copy, Default, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) struct WaiterId(pub(super) i64);

/// When a caller may go to the server without queueing behind local waiters.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum QueueSkipping {
    /// It has no time to wait.
    Always,
    /// If holders do not exclude each other, and it overtakes nobody by that.
    IfShared,
    /// It has just done so in vain.
    Never,
}

/// What became of a new waiter.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Placement {
    /// It went past the queue, and takes any answer.
    Asked,
    /// It went past the queue, and should join it if it is refused.
    Tried,
    Queued {
        waiter_id: WaiterId,
        waits: bool,
    },
}

pub(crate) enum QueueAction<R> {
    Take(Via, PendingTake<R>),
    Refuse(Waiter<R>, Refusal),
    /// Release an id that nobody holds, but that the backend may keep for this long.
    Undo(HoldId, Duration),
}

pub(crate) enum Refusal {
    Busy,
    Failed(Failure),
    Closed,
    /// The caller should look at the object anew.
    StartOver,
}

/// One attempt, whose outcome the queue awaits.
pub(crate) struct PendingTake<R> {
    pub claim: Claim,
    pub asked: Instant,
    pub recipient: Recipient<R>,
}

pub(crate) enum Recipient<R> {
    Queued(WaiterId),
    Unqueued(Waiter<R>),
}

pub(crate) struct Granted<R> {
    pub claim: Claim,
    pub grant: Grant,
    /// `None` if it has left meanwhile.
    pub waiter: Option<Waiter<R>>,
}
