//! What the locks of one client share.

use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use dashmap::DashMap;

use super::lapse::LapseIndex;
use super::shutdown::Errands;
use super::slot::Slot;
use super::timetable::Timetable;
use crate::backend::{Abilities, Backend};
use crate::config::{NameMapper, Timing};
use crate::runtime::Home;

pub(crate) struct Engine {
    pub backend: Box<dyn Backend>,
    pub(super) abilities: Abilities,
    pub(super) timing: Timing,
    names: NameMapper,
    pub(super) home: Home,
    pub(super) timetable: Timetable,
    pub(super) lapses: LapseIndex,
    pub(super) errands: Errands,
    pub(super) closing: AtomicBool,
    /// A slot removes itself when nothing refers to it any more.
    slots: DashMap<Arc<str>, Weak<Slot>>,
}

/// Keeps a client running. Its own tasks refer to the engine directly, so they do not.
#[derive(Clone)]
pub(crate) struct Anchor(Arc<CloseOnDrop>);

struct CloseOnDrop(Arc<Engine>);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        // Nothing is left that could unlock.
        self.0.close(Duration::ZERO);
    }
}

impl Deref for Anchor {
    type Target = Arc<Engine>;

    fn deref(&self) -> &Arc<Engine> {
        &self.0.0
    }
}

impl Engine {
    pub fn start(
        backend: Box<dyn Backend>,
        timing: Timing,
        names: NameMapper,
        home: Home,
    ) -> Anchor {
        Anchor(Arc::new(CloseOnDrop(Arc::new(Self {
            abilities: backend.abilities(),
            backend,
            timing,
            names,
            timetable: Timetable::new(home.now()),
            home,
            lapses: LapseIndex::default(),
            errands: Errands::default(),
            closing: AtomicBool::new(false),
            slots: DashMap::new(),
        }))))
    }

    pub fn is_closing(&self) -> bool {
        self.closing.load(Ordering::SeqCst)
    }

    pub fn names_in_use(&self) -> usize {
        self.slots.len()
    }

    pub fn held_locks(&self) -> Vec<String> {
        let held = self.slots().into_iter().filter(|slot| slot.is_held());
        let mut names: Vec<String> = held.map(|slot| slot.name.to_string()).collect();
        names.sort();
        names
    }

    pub(super) fn slot(self: &Arc<Self>, name: &str) -> Arc<Slot> {
        if let Some(slot) = self.slots.get(name).and_then(|slot| slot.upgrade()) {
            return slot;
        }
        let key = self.names.key_of(name);
        let mut entry = self.slots.entry(name.into()).or_default();
        entry.upgrade().unwrap_or_else(|| {
            let name = entry.key().clone();
            let key = key.map_or_else(|| name.clone(), Arc::from);
            let slot = Arc::new(Slot::new(self.clone(), name, key));
            *entry = Arc::downgrade(&slot);
            slot
        })
    }

    pub(super) fn slots(&self) -> Vec<Arc<Slot>> {
        self.slots
            .iter()
            .filter_map(|slot| slot.upgrade())
            .collect()
    }

    /// Forgets a name, unless it has a new slot already.
    pub(super) fn forget(&self, name: &str) {
        self.slots
            .remove_if(name, |_, slot| slot.strong_count() == 0);
    }
}
