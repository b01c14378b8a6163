//! The slots of an object that has several holders at once.
//!
//! Its common slot has the queue and never a hold, and each hold has a child slot. So all that is said of
//! one hold in one slot stays true. The common slot of a read lock is in turn a child of the write lock's.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::backend::{HoldId, Kind};
use crate::engine::release::Releases;
use crate::engine::slot::Slot;
use crate::owner::Owner;

#[derive(Default)]
pub(crate) struct Family {
    parent: Option<(Arc<Slot>, ChildKey)>,
    /// No slot is dropped while this is locked.
    children: Mutex<HashMap<ChildKey, Weak<Slot>>>,
    /// In the root, those of the whole family.
    pub releases: Mutex<Releases>,
}

/// What a child is to its parent.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub(crate) enum ChildKey {
    ReadSide,
    /// A read hold, by who took it.
    Reader(Owner),
    Permits(HoldId),
}

impl Slot {
    pub fn root(&self) -> &Self {
        self.parent().map_or(self, |parent| parent.root())
    }

    pub fn parent(&self) -> Option<&Arc<Self>> {
        Some(&self.family.as_ref()?.parent.as_ref()?.0)
    }

    pub fn child(&self, child_slot: ChildKey) -> Option<Arc<Self>> {
        self.family
            .as_ref()?
            .children
            .lock()
            .get(&child_slot)?
            .upgrade()
    }

    /// Finds or makes a child.
    pub fn child_slot(self: &Arc<Self>, child_slot: ChildKey) -> Arc<Self> {
        let Some(family) = &self.family else {
            return self.clone();
        };
        let mut children = family.children.lock();
        let entry = children.entry(child_slot).or_default();
        entry.upgrade().unwrap_or_else(|| {
            let kind = match child_slot {
                ChildKey::Permits(_) => self.kind,
                _ => Kind::Read,
            };
            let mut child = Self::new(
                self.engine.clone(),
                kind,
                self.name.clone(),
                self.key.clone(),
            );
            child.family.get_or_insert_default().parent = Some((self.clone(), child_slot));
            let child = Arc::new(child);
            *entry = Arc::downgrade(&child);
            child
        })
    }

    /// This slot, its children and theirs.
    pub fn with_descendants(self: &Arc<Self>) -> Vec<Arc<Self>> {
        let (mut slots, mut next) = (vec![self.clone()], 0);
        while let Some(slot) = slots.get(next).cloned() {
            if let Some(family) = &slot.family {
                slots.extend(family.children.lock().values().filter_map(Weak::upgrade));
            }
            next += 1;
        }
        slots
    }

    /// For a slot that is being dropped. False if it has no parent.
    pub fn leave_parent(&self) -> bool {
        let Some((parent, child_slot)) = self.family.as_ref().and_then(|it| it.parent.as_ref())
        else {
            return false;
        };
        if let Some(family) = &parent.family {
            let mut children = family.children.lock();
            if children
                .get(child_slot)
                .is_some_and(|it| it.strong_count() == 0)
            {
                children.remove(child_slot);
            }
        }
        true
    }
}
