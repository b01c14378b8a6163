//! What the engine and a backend say to each other about one hold.

use std::fmt;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::time::Instant;

use super::Listener;

/// Names one attempt and the hold that it may become, so that a late request meets no other.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) struct HoldId(pub(super) NonZeroU64);

impl HoldId {
    pub fn next() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NonZeroU64::MIN.saturating_add(NEXT.fetch_add(1, Ordering::Relaxed)))
    }

    pub fn number(self) -> i64 {
        self.0.get() as i64
    }
}

impl fmt::Display for HoldId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A request for a new hold.
#[derive(Clone)]
pub(crate) struct Claim {
    pub id: HoldId,
    pub ttl: Duration,
    /// Whether to draw a fencing token.
    pub fenced: bool,
    pub holder: Weak<dyn Listener>,
    /// Names the waiter, which will ask again. A claim without one leaves nothing if it is refused.
    pub place: Option<HoldId>,
    /// How long ago its call began.
    pub waited: Duration,
    /// How many permits it takes, where there are such.
    pub permits: u32,
    /// For a reader, the write hold that its owner has.
    pub under: Option<HoldId>,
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
            waited: Duration::ZERO,
            permits: 1,
            under: None,
            timeout,
        }
    }
}

enum Nobody {}

impl Listener for Nobody {
    fn wake(self: Arc<Self>) {}

    fn revoke(self: Arc<Self>, _: HoldId) {}
}

#[derive(Clone, Copy)]
pub(crate) struct Pass<'a> {
    pub from: HoldId,
    pub to: &'a Claim,
    /// Whether the new hold may end before the old one. Waiters sleep until the expiry that they saw.
    pub wake: bool,
    /// False for a cool-down, which lets nobody in.
    pub has_holder: bool,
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
    /// How long the hold lasts without this renewal.
    pub validity_left: Duration,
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
    /// When to renew, if that is less than the term asked for. That renewal asks for the rest of the term.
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

    /// For a hold that the backend may lose from `limit` on.
    pub fn limited(self, limit: Option<Instant>) -> Self {
        let Some(limit) = limit.filter(|&limit| limit < self.valid_until) else {
            return self;
        };
        let confirm_at = self.sent + (limit - self.sent) / 3;
        Self {
            valid_until: limit,
            confirm_at: Some(self.confirm_at.map_or(confirm_at, |it| it.min(confirm_at))),
            ..self
        }
    }
}

pub(crate) struct Released {
    /// How many clients were woken, this one included. Only a hint of who waits.
    pub listeners: usize,
}
