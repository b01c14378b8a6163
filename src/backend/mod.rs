//! What a store must do to carry a lock.
//!
//! A backend makes single attempts and never repeats a request. Waiting, retrying, re-entry and
//! renewal are the business of [`crate::lock`]. Every request ends within a bounded time, and running
//! one twice must be harmless.

pub(crate) mod memory;
#[cfg(feature = "mysql")]
mod mysql;
mod open;
pub(crate) mod quorum;
mod redis;
#[cfg(feature = "zookeeper")]
mod zookeeper;

use std::fmt;
use std::future::ready;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::time::Instant;

use crate::failure::{Failure, FailureKind};
pub(crate) use open::open;

pub(crate) type Reply<'a, T> = BoxFuture<'a, Result<T, Failure>>;

/// Listens until it is dropped.
pub(crate) type Watch = Box<dyn Send>;

pub(crate) trait Backend: Send + Sync {
    fn abilities(&self) -> Abilities;

    /// Takes the lock if it is free.
    fn take<'a>(&'a self, name: &'a str, claim: &'a Claim) -> Reply<'a, Attempt>;

    /// Confirms a hold and makes it last at least its new term. `None` if it is gone.
    fn renew<'a>(&'a self, name: &'a str, renewal: &'a Renewal) -> Reply<'a, Option<Grant>>;

    /// Ends a hold and wakes the waiters. `None` if it is gone.
    fn release<'a>(&'a self, name: &'a str, id: HoldId) -> Reply<'a, Option<Released>>;

    /// Replaces a hold by another, with no gap in which the lock is free. `None` if it is gone.
    fn pass<'a>(&'a self, name: &'a str, pass: Pass<'a>) -> Reply<'a, Option<Grant>>;

    /// Ends whatever hold there is and wakes the waiters. False if there was none.
    fn force_unlock<'a>(&'a self, name: &'a str) -> Reply<'a, bool>;

    /// The time that the lock has left: `None` if it is free, `Duration::MAX` if it never expires.
    fn inspect<'a>(&'a self, name: &'a str) -> Reply<'a, Option<Duration>>;

    fn ping(&self) -> Reply<'_, ()>;

    /// Rings `listener` once releases are certain to be heard, at each release, and whenever one may
    /// have been missed. It is never rung from inside this call or the drop of a watch.
    fn watch(&self, name: &str, listener: Weak<dyn Listener>) -> Watch;

    /// Gives a waiter an entry of its own in the server's queue, if the backend has one. The entry stays
    /// until the result is dropped, or a claim that names it is granted. Calls come in the waiters' order.
    fn reserve(&self, _name: &str, _place: HoldId) -> Option<Watch> {
        None
    }

    /// Raises the fencing counter to `floor`, for [`Fencing::Shared`]. False if the hold is gone.
    fn raise_token<'a>(&'a self, _name: &'a str, _id: HoldId, _floor: u64) -> Reply<'a, bool> {
        let failure = Failure::new(FailureKind::Config, "its fencing counters cannot be raised");
        Box::pin(ready(Err(failure)))
    }

    /// Something that tells this server from all others, under whatever name it is reached.
    fn identity(&self) -> Reply<'_, Option<String>> {
        Box::pin(ready(Ok(None)))
    }

    /// Waits for the clean-up that the backend does after it has answered a request.
    fn drain(&self) -> BoxFuture<'_, ()> {
        Box::pin(ready(()))
    }

    /// Drops all connections. Requests under way and later ones fail.
    fn close(&self);
}

#[derive(Clone, Copy)]
pub(crate) struct Abilities {
    /// Whether a release may pass the lock straight to a local waiter.
    pub hands_over: bool,
    pub fencing: Fencing,
    /// The restart quarantine, which no hold may outlast.
    pub longest_ttl: Option<Duration>,
}

#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) enum Fencing {
    None,
    /// Its tokens rise, but cannot be brought in step with another server's.
    Own,
    Shared,
}

/// The client's side of one name.
pub(crate) trait Listener: Send + Sync {
    /// The lock may be free.
    fn ring(self: Arc<Self>);

    /// This hold is gone. A backend that cannot tell leaves that to the next renewal.
    fn revoke(self: Arc<Self>, id: HoldId);
}

/// Names one attempt and the hold that it may become, so that a late request meets no other.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) struct HoldId(u64);

impl HoldId {
    pub fn next() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

impl fmt::Display for HoldId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A request for a new hold.
pub(crate) struct Claim {
    pub id: HoldId,
    pub ttl: Duration,
    /// Whether to draw a fencing token.
    pub fenced: bool,
    pub holder: Weak<dyn Listener>,
    /// The waiter's entry, from [`Backend::reserve`]. A claim without one leaves nothing if it is refused.
    #[cfg_attr(not(feature = "zookeeper"), allow(dead_code))]
    pub place: Option<HoldId>,
    /// How long to wait for the reply.
    pub timeout: Duration,
}

impl Claim {
    /// For a hold that has no holder to tell of its loss.
    pub fn new(id: HoldId, ttl: Duration, timeout: Duration) -> Self {
        let holder = Weak::<Nobody>::new();
        Self {
            id,
            ttl,
            fenced: false,
            holder,
            place: None,
            timeout,
        }
    }
}

enum Nobody {}

impl Listener for Nobody {
    fn ring(self: Arc<Self>) {}

    fn revoke(self: Arc<Self>, _: HoldId) {}
}

#[derive(Clone, Copy)]
pub(crate) struct Pass<'a> {
    pub from: HoldId,
    pub to: &'a Claim,
    /// Whether the new hold may end before the old one. Waiters sleep until the expiry that they saw.
    pub wake: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Renewal {
    pub id: HoldId,
    /// Zero only confirms the hold.
    pub ttl: Duration,
    /// The re-entry count to store.
    pub count: Option<usize>,
    /// Whether to draw a fencing token.
    pub fenced: bool,
    /// How long to wait for the reply.
    pub timeout: Duration,
}

pub(crate) enum Attempt {
    Granted(Grant),
    /// With the time that the holder has left.
    Busy(Duration),
}

#[derive(Clone, Copy)]
pub(crate) struct Grant {
    /// A time at which the request had not left yet.
    pub sent: Instant,
    /// Until when the backend vouches for the hold.
    pub valid_until: Instant,
    /// When to renew, if that is less than the term asked for. A renewal of zero then vouches for more of it.
    pub confirm_at: Option<Instant>,
    pub token: Option<u64>,
}

impl Grant {
    /// For a hold that expires by the server's clock, which may run a little faster than ours.
    pub fn expiring(sent: Instant, ttl: Duration, token: Option<u64>) -> Self {
        let drift = ttl / 100 + (ttl / 10).min(Duration::from_millis(2));
        Self {
            sent,
            valid_until: sent + (ttl - drift),
            confirm_at: None,
            token,
        }
    }
}

pub(crate) struct Released {
    /// How many clients were woken, this one included. Only a hint of who waits.
    pub listeners: usize,
}
