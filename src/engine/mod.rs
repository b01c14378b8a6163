//! What is true of a lock on every backend.
//!
//! A client has one [`slot::Slot`] for each name and kind in use. It is a state machine: calls, replies, wake-ups
//! and timers all change it through [`slot::Slot::update`], which then decides what to send next. No
//! request is carried by a caller's future, so cancelling or neglecting one stalls nobody.
//!
//! What a public call awaits is boxed, which keeps callers' futures small and quick to compile.

pub(crate) mod acquire;
pub(crate) mod counter;
mod family;
mod glob;
pub(crate) mod held;
pub(crate) mod limits;
pub(crate) mod member;
pub(crate) mod meter;
pub(crate) mod release;
pub(crate) mod scope;
mod shutdown;
mod slot;
mod state;
mod status;
mod timers;

use std::fmt::Display;
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use dashmap::DashMap;

use crate::backend::{Abilities, Backend, Kind, Object, Support};
use crate::config::{NameMapper, Timing};
use crate::engine::family::ChildKey;
use crate::engine::held::lost_hold::LostHoldIndex;
use crate::engine::held::renewal_limits::RenewalLimits;
use crate::engine::shutdown::InFlightRequests;
use crate::engine::slot::Slot;
use crate::engine::timers::Timers;
use crate::error::Error;
use crate::runtime::{BackgroundRuntime, Recheck};

pub(crate) struct Engine {
    pub backend: Box<dyn Backend>,
    pub site: Site,
    pub timing: Timing,
    names: NameMapper,
    pub background: BackgroundRuntime,
    pub(crate) recheck: Recheck,
    pub(crate) timers: Timers,
    pub(crate) renewal_limits: RenewalLimits,
    pub(crate) lost_holds: LostHoldIndex,
    pub(crate) in_flight: InFlightRequests,
    pub(crate) closing: AtomicBool,
    /// By the number of their kind.
    tables: [KindTable; Kind::ALL.len()],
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

/// The objects of one kind.
struct KindTable {
    support: Support,
    abilities: Abilities,
    /// A slot removes itself when nothing refers to it any more.
    slots: DashMap<Arc<str>, Weak<Slot>>,
}

impl KindTable {
    fn new(backend: &dyn Backend, kind: Kind) -> Self {
        let support = match kind {
            Kind::Lock => Support::AsLock,
            _ => backend.support(kind),
        };
        let abilities = match &support {
            Support::Own(object) => object.abilities(),
            _ => backend.abilities(),
        };
        Self {
            support,
            abilities,
            slots: DashMap::new(),
        }
    }
}

/// Keeps a client running. Its own tasks refer to the engine directly, so they do not.
#[derive(Clone)]
pub(crate) struct EngineHandle(Arc<CloseOnDrop>);

struct CloseOnDrop(Arc<Engine>);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        // Nothing is left that could unlock.
        self.0.close(Duration::ZERO);
        self.0.block_for_releases();
    }
}

impl Deref for EngineHandle {
    type Target = Arc<Engine>;

    fn deref(&self) -> &Arc<Engine> {
        &self.0.0
    }
}

impl Engine {
    pub fn start(
        backend: Box<dyn Backend>,
        site: Site,
        timing: Timing,
        names: NameMapper,
        background: BackgroundRuntime,
        recheck: Recheck,
    ) -> EngineHandle {
        let engine = Arc::new(Self {
            tables: Kind::ALL.map(|kind| KindTable::new(&*backend, kind)),
            backend,
            site,
            timing,
            names,
            timers: Timers::new(background.now()),
            background,
            recheck,
            renewal_limits: RenewalLimits::default(),
            lost_holds: LostHoldIndex::default(),
            in_flight: InFlightRequests::default(),
            closing: AtomicBool::new(false),
        });
        // A client that borrows its runtime has no connection to lose.
        if !engine.background.is_borrowed() {
            engine
                .background
                .spawn(engine.clone().recheck_holds_on_request());
        }
        EngineHandle(Arc::new(CloseOnDrop(engine)))
    }

    pub fn is_closing(&self) -> bool {
        self.closing.load(Ordering::SeqCst)
    }

    pub fn has_stopped(&self) -> bool {
        self.background.has_stopped()
    }

    pub fn key_of(&self, name: &Arc<str>) -> Arc<str> {
        self.names
            .key_of(name)
            .map_or_else(|| name.clone(), Arc::from)
    }

    pub fn names_in_use(&self) -> usize {
        self.tables.iter().map(|table| table.slots.len()).sum()
    }

    pub fn held_locks(&self) -> Vec<String> {
        let slots = self.slots().into_iter();
        let held = slots.filter(|slot| slot.kind.is_lock() && slot.is_held());
        let mut names: Vec<String> = held.map(|slot| slot.name.to_string()).collect();
        names.sort();
        names.dedup();
        names
    }

    fn table(&self, kind: Kind) -> &KindTable {
        &self.tables[kind as usize]
    }

    pub(crate) fn supports(&self, kind: Kind) -> bool {
        !matches!(self.table(kind).support, Support::None)
    }

    pub(crate) fn abilities(&self, kind: Kind) -> &Abilities {
        &self.table(kind).abilities
    }

    /// For a kind that it [supports](Self::supports).
    pub(crate) fn object(&self, kind: Kind) -> &dyn Object {
        match &self.table(kind).support {
            Support::Own(object) => &**object,
            _ => &*self.backend,
        }
    }

    pub(crate) fn slot(self: &Arc<Self>, kind: Kind, name: &str) -> Arc<Slot> {
        let kind = match (kind, &self.table(kind).support) {
            (Kind::Read, _) => return self.slot(Kind::Write, name).child_slot(ChildKey::ReadSide),
            (_, Support::AsLock) => Kind::Lock,
            _ => kind,
        };
        let slots = &self.table(kind).slots;
        if let Some(slot) = slots.get(name).and_then(|slot| slot.upgrade()) {
            return slot;
        }
        let name = Arc::from(name);
        let key = self.key_of(&name);
        let mut entry = slots.entry(name.clone()).or_default();
        entry.upgrade().unwrap_or_else(|| {
            let slot = Arc::new(Slot::new(self.clone(), kind, name, key));
            *entry = Arc::downgrade(&slot);
            slot
        })
    }

    pub(crate) fn slots(&self) -> Vec<Arc<Slot>> {
        let entries = self.tables.iter().flat_map(|table| &table.slots);
        // Collected first, since a slot that is dropped needs its table.
        let roots: Vec<Arc<Slot>> = entries.filter_map(|slot| slot.upgrade()).collect();
        roots.iter().flat_map(Slot::with_descendants).collect()
    }

    /// Forgets a name, unless it has a new slot already.
    pub(crate) fn forget(&self, kind: Kind, name: &str) {
        let slots = &self.table(kind).slots;
        slots.remove_if(name, |_, slot| slot.strong_count() == 0);
    }
}
