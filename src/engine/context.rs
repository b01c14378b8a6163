//! What all the names of one client share.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::renewal_limits::RenewalLimits;
use crate::backend::{Backend, GroupValue, HoldId, Kind};
use crate::config::{NameMapper, Timing};
use crate::error::Error;
use crate::runtime::{BackgroundRuntime, Recheck, Timers};

/// Keeps the slot that remembers a lost hold, and makes it forget that when it is called.
pub(super) type ForgetLostHold = Box<dyn FnOnce() + Send>;

pub(crate) struct Context {
    pub backend: Box<dyn Backend>,
    pub site: Site,
    pub timing: Timing,
    pub background: BackgroundRuntime,
    pub names: NameMapper,
    pub(super) recheck: Recheck,
    pub(super) timers: Arc<Timers>,
    pub(super) renewal_limits: RenewalLimits,
    /// Oldest first.
    pub(super) lost_holds: Mutex<BTreeMap<HoldId, ForgetLostHold>>,
    pub(super) in_flight: RequestCount,
    /// Those of the requests that need no runtime but the client's own.
    pub(super) in_background: RequestCount,
    pub(super) closing: AtomicBool,
}

/// Where a client keeps its locks.
pub(crate) struct Site {
    /// Without the login.
    pub url: String,
    /// The same for clients that are known to share their locks.
    pub store: String,
}

impl Site {
    pub fn lacks(&self, object: impl Display) -> Error {
        Error::unsupported(object, format_args!("{} has no such object", self.url))
    }
}

impl Context {
    pub fn new(
        backend: Box<dyn Backend>,
        site: Site,
        timing: Timing,
        names: NameMapper,
        background: BackgroundRuntime,
        recheck: Recheck,
    ) -> Self {
        Self {
            timers: Timers::new(background.clone(), timing.renewal_period() / 2),
            backend,
            site,
            timing,
            background,
            names,
            recheck,
            renewal_limits: RenewalLimits::default(),
            lost_holds: Mutex::default(),
            in_flight: RequestCount::default(),
            in_background: RequestCount::default(),
            closing: AtomicBool::new(false),
        }
    }

    pub fn is_closing(&self) -> bool {
        self.closing.load(Ordering::SeqCst)
    }

    pub fn has_stopped(&self) -> bool {
        self.background.has_stopped()
    }

    pub fn key_of(&self, name: &Arc<str>) -> Arc<str> {
        (self.names.key_of(name)).map_or_else(|| name.clone(), Arc::from)
    }

    /// Of a group's value, the mapper sees only the group.
    pub(super) fn slot_key(&self, kind: Kind, name: &Arc<str>) -> Arc<str> {
        if kind != Kind::Group {
            return self.key_of(name);
        }
        let value = GroupValue::of(name);
        let group = &self.key_of(&value.group.into());
        GroupValue { group, ..value }.to_string().into()
    }
}

/// Counts the requests that a shutdown has to wait for. All threads write it, so it shares no cache line.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct RequestCount {
    value: AtomicUsize,
    none_left: Notify,
}

impl RequestCount {
    pub fn add(&self) {
        self.value.fetch_add(1, Ordering::SeqCst);
    }

    pub fn remove(&self, context: &Context) {
        if self.value.fetch_sub(1, Ordering::SeqCst) == 1 && context.is_closing() {
            self.none_left.notify_one();
        }
    }

    pub fn is_zero(&self) -> bool {
        self.value.load(Ordering::SeqCst) == 0
    }

    /// For a client that is closing.
    pub async fn until_zero(&self) {
        while !self.is_zero() {
            self.none_left.notified().await;
        }
    }
}
