//! On whose behalf a call is made, and which owners that inherits from.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use smallvec::SmallVec;
use tokio::sync::oneshot;

use super::identity::Owner;
use crate::error::Result;

tokio::task_local! {
    pub(super) static CURRENT: Arc<Scope>;
}

pub(crate) struct Scope {
    pub(super) owner: Owner,
    /// The code in which the scope was first polled.
    pub(super) around: Caller,
    /// The code around it has gone on without it, so the scope no longer inherits that code's holds.
    pub(super) is_abandoned: AtomicBool,
    /// For a block on an `owned_by` handle: the owner that the handle names, for each of its locks.
    pub(super) named_owners: SmallVec<[(Owner, LockKey); 1]>,
    /// The locks in which the scope's end has something to do.
    pub locks: Mutex<HashMap<LockKey, Arc<dyn ScopedLock>>>,
}

/// A lock that a scope has to leave when it ends.
pub(crate) trait ScopedLock: Send + Sync {
    fn key(&self) -> LockKey;

    /// Answers or drops `done` after one try.
    fn end_scope(self: Arc<Self>, scope: Caller, done: Option<oneshot::Sender<Result<()>>>);
}

/// Tells a lock from all others while it lives.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub(crate) struct LockKey(usize);

impl LockKey {
    pub fn of<T>(lock: &T) -> Self {
        Self(std::ptr::from_ref(lock).addr())
    }
}

#[derive(Clone)]
pub(crate) struct Caller {
    pub owner: Owner,
    /// The scope that is `owner`, if it is one.
    pub scope: Option<Arc<Scope>>,
    /// The lock that is called, where that matters.
    pub(super) lock: Option<LockKey>,
}

impl Caller {
    /// An owner that inherits nothing.
    pub fn alone(owner: Owner) -> Self {
        Self {
            owner,
            scope: None,
            lock: None,
        }
    }

    pub(super) fn in_scope(scope: &Arc<Scope>, lock: Option<LockKey>) -> Self {
        let (owner, scope) = (scope.owner, Some(scope.clone()));
        Self { owner, scope, lock }
    }

    pub(super) fn current() -> Self {
        let scoped = CURRENT.try_with(|scope| Self::in_scope(scope, None));
        scoped.unwrap_or_else(|_| Self::alone(Owner::of_task()))
    }

    /// The running code, or the owner that a handle names. Inside a block on such a handle, the block
    /// stands in for that owner, which would otherwise wait for the hold that it has lent.
    pub fn of(lock: LockKey, named: Option<Owner>) -> Self {
        let mut current = Self::current();
        current.lock = Some(lock);
        let has_stand_in =
            |owner| (current.scopes()).any(|it| it.named_owners.contains(&(owner, lock)));
        match named {
            Some(owner) if !has_stand_in(owner) => Self::alone(owner),
            _ => current,
        }
    }

    /// Whether `owner` is this caller, or code around it.
    pub fn inherits_from(&self, owner: Owner) -> bool {
        self.lineage().any(|ancestor| ancestor == owner)
    }

    /// This caller and the code around it, innermost first.
    pub fn lineage(&self) -> impl Iterator<Item = Owner> {
        self.lineage_through(self.scopes())
    }

    /// The lineage before any scope was abandoned, which never changes.
    pub fn original_lineage(&self) -> impl Iterator<Item = Owner> {
        self.lineage_through(self.original_scopes())
    }

    fn lineage_through<'a>(
        &'a self,
        scopes: impl Iterator<Item = &'a Scope>,
    ) -> impl Iterator<Item = Owner> {
        let around = scopes.flat_map(|scope| {
            let named = scope
                .named_owners
                .iter()
                .filter(|it| Some(it.1) == self.lock);
            named.map(|it| it.0).chain([scope.around.owner])
        });
        std::iter::once(self.owner).chain(around)
    }

    /// The scope in its lineage that is `owner`.
    pub fn scope_of(&self, owner: Owner) -> Option<&Scope> {
        self.original_scopes().find(|scope| scope.owner == owner)
    }

    /// Those that inherit from the code around them.
    fn scopes(&self) -> impl Iterator<Item = &Scope> {
        (self.original_scopes()).take_while(|scope| !scope.is_abandoned.load(Ordering::SeqCst))
    }

    fn original_scopes(&self) -> impl Iterator<Item = &Scope> {
        std::iter::successors(self.scope.as_deref(), |scope| scope.around.scope.as_deref())
    }
}
