//! All the slots of one client.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use super::context::Context;
use super::counter::slot::Count;
use super::lock_slot::LockSlot;
use super::slot::{ChildKey, Slot};
use super::table::Table;
use crate::backend::{Kind, Support};

/// Connections often end together, and one check of all holds should serve for them all.
const RECHECK_PAUSE: Duration = Duration::from_millis(100);

pub(crate) struct Engine {
    context: Arc<Context>,
    /// By the number of their kind, as are the counters after them.
    locks: Vec<Arc<Table<LockSlot>>>,
    counters: Vec<Arc<Table<Slot<Count>>>>,
}

impl Deref for Engine {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}

impl Engine {
    pub(super) fn new(context: Context) -> Arc<Self> {
        let context = Arc::new(context);
        let (held, counted): (Vec<_>, Vec<_>) =
            Kind::ALL.into_iter().partition(|it| it.has_holds());
        let engine = Arc::new(Self {
            locks: held.iter().map(|&it| Table::new(&context, it)).collect(),
            counters: counted.iter().map(|&it| Table::new(&context, it)).collect(),
            context,
        });
        // A client that borrows its runtime has no connection to lose.
        if !engine.background.is_borrowed() {
            engine.background.spawn(engine.clone().recheck_holds());
        }
        engine
    }

    pub(super) fn lock_slot(&self, kind: Kind, name: &str) -> Arc<LockSlot> {
        let table = &self.locks[kind as usize];
        match (kind, &table.support) {
            (Kind::Read, _) => {
                (self.lock_slot(Kind::Write, name)).child_in(table, ChildKey::ReadSide)
            }
            (_, Support::AsLock) => Slot::named(&self.locks[Kind::Lock as usize], name),
            _ => Slot::named(table, name),
        }
    }

    pub(super) fn counter_slot(&self, kind: Kind, name: &str) -> Arc<Slot<Count>> {
        Slot::named(&self.counters[kind as usize - self.locks.len()], name)
    }

    pub(super) fn lock_slots(&self) -> Vec<Arc<LockSlot>> {
        let roots = self.locks.iter().flat_map(|table| table.all());
        roots.flat_map(|root| root.with_descendants()).collect()
    }

    pub(super) fn counter_slots(&self) -> Vec<Arc<Slot<Count>>> {
        self.counters.iter().flat_map(|table| table.all()).collect()
    }

    pub fn names_in_use(&self) -> usize {
        let counters = self.counters.iter().map(|table| table.slots.len());
        self.locks
            .iter()
            .map(|table| table.slots.len())
            .chain(counters)
            .sum()
    }

    pub fn held_locks(&self) -> Vec<String> {
        let mut held = self.lock_slots();
        held.retain(|slot| {
            slot.kind().is_lock()
                && slot
                    .valid_hold(|it| it.held_levels().next().map(drop))
                    .is_some()
        });
        let mut names: Vec<String> = held.iter().map(|slot| slot.name.to_string()).collect();
        names.sort();
        names.dedup();
        names
    }

    /// Confirms all holds out of turn whenever the backend says that its server may have lost them.
    async fn recheck_holds(self: Arc<Self>) {
        loop {
            self.recheck.requested().await;
            for slot in self.lock_slots() {
                slot.update(|state, step| state.confirm_hold(step.now));
            }
            sleep(RECHECK_PAUSE).await;
        }
    }
}
