//! The waiters of one queue, in order. No operation on one of them takes longer for there being many.

use std::collections::{BTreeSet, HashMap, VecDeque};

use crate::backend::{HoldId, Kind};
use crate::engine::state::waiter::{AcquireRequest, Waiter, WaiterId};
use crate::owner::Owner;

pub(super) struct Waiters<R> {
    /// One that leaves from the middle leaves a gap. The first entry is never a gap.
    entries: VecDeque<(WaiterId, Option<Waiter<R>>)>,
    count: usize,
    indexes: Option<Box<Indexes>>,
}

#[derive(Default)]
struct Indexes {
    /// For a semaphore, by the permits that they want.
    by_size: BTreeSet<(u32, WaiterId)>,
    /// How many waiters could borrow a hold of each owner.
    heirs: HashMap<Owner, usize>,
}

impl<R> Default for Waiters<R> {
    fn default() -> Self {
        Self {
            entries: VecDeque::new(),
            count: 0,
            indexes: None,
        }
    }
}

impl<R> Waiters<R> {
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// `place` must be new. Since it makes the waiter's id, a stale one meets no waiter of a later queue.
    pub fn add(&mut self, kind: Kind, place: HoldId, waiter: Waiter<R>) -> WaiterId {
        let (request, number) = (&waiter.request, place.number());
        let waiter_id = WaiterId(if request.goes_first { -number } else { number });
        if kind.is_semaphore() {
            let indexes = self.indexes.get_or_insert_default();
            indexes.by_size.insert((request.permits, waiter_id));
        }
        for owner in lenders(kind, request) {
            let indexes = self.indexes.get_or_insert_default();
            *indexes.heirs.entry(owner).or_default() += 1;
        }
        if self.entries.capacity() == 0 {
            self.entries.reserve_exact(1);
        }
        self.count += 1;
        match request.goes_first {
            true => self.entries.push_front((waiter_id, Some(waiter))),
            false => self.entries.push_back((waiter_id, Some(waiter))),
        }
        waiter_id
    }

    pub fn remove(&mut self, kind: Kind, waiter_id: WaiterId) -> Option<Waiter<R>> {
        let index = self.index_of(waiter_id)?;
        let waiter = self.entries[index].1.take()?;
        self.count -= 1;
        while self.entries.front().is_some_and(|entry| entry.1.is_none()) {
            self.entries.pop_front();
        }
        if self.entries.len() > 2 * self.count {
            self.entries.retain(|entry| entry.1.is_some());
        }
        if let Some(Indexes { by_size, heirs }) = self.indexes.as_deref_mut() {
            by_size.remove(&(waiter.request.permits, waiter_id));
            for owner in lenders(kind, &waiter.request) {
                if let Some(count @ 2..) = heirs.remove(&owner) {
                    heirs.insert(owner, count - 1);
                }
            }
        }
        Some(waiter)
    }

    fn index_of(&self, waiter_id: WaiterId) -> Option<usize> {
        match self.entries.front()?.0 == waiter_id {
            true => Some(0),
            false => (self.entries.binary_search_by_key(&waiter_id, |it| it.0)).ok(),
        }
    }

    pub fn get(&mut self, waiter_id: WaiterId) -> Option<&mut Waiter<R>> {
        let index = self.index_of(waiter_id)?;
        self.entries[index].1.as_mut()
    }

    pub fn iter(&self) -> impl Iterator<Item = (WaiterId, &Waiter<R>)> {
        (self.entries.iter()).filter_map(|entry| Some((entry.0, entry.1.as_ref()?)))
    }

    pub fn first(&self) -> Option<(WaiterId, &Waiter<R>)> {
        self.iter().next()
    }

    pub fn has_heir_of(&self, owner: Owner) -> bool {
        (self.indexes.as_ref()).is_some_and(|indexes| indexes.heirs.contains_key(&owner))
    }

    /// For a semaphore: those that want just so many permits.
    pub fn wanting(&self, permits: u32) -> impl Iterator<Item = WaiterId> {
        let range = (permits, WaiterId(i64::MIN))..=(permits, WaiterId(i64::MAX));
        let sizes = self.indexes.iter().map(|indexes| &indexes.by_size);
        (sizes.flat_map(move |sizes| sizes.range(range.clone()))).map(|entry| entry.1)
    }

    /// For a semaphore: each number of permits that someone wants, in rising order.
    pub fn sizes(&self) -> impl Iterator<Item = u32> {
        let above = |size: u32| {
            let sizes = &self.indexes.as_ref()?.by_size;
            Some(sizes.range((size, WaiterId(i64::MAX))..).next()?.0)
        };
        std::iter::successors(above(0), move |&size| above(size))
    }
}

/// The owners whose hold, of this lock or of its other side, would let a waiter in.
fn lenders(kind: Kind, request: &AcquireRequest) -> impl Iterator<Item = Owner> {
    let has_sides = matches!(kind, Kind::Read | Kind::Write);
    let may_borrow = request.caller.scope.is_some() || request.plain && has_sides;
    (may_borrow
        .then(|| request.caller.original_lineage())
        .into_iter())
    .flatten()
}
